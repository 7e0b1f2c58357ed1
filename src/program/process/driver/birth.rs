//! What a rank is told when it is forked, and when it has joined the job.

use rankfall_libmpi::ERROR_CLASSES;
use rankfall_libmpi::protocol::{self, Identity, Limits, Note, Tear, Welcome};
use rankfall_models::spec::ErrorMode;
use rankfall_models::{CommId, Communicators, Polls, Rank};
use rankfall_sim::Time;

use super::super::listener::Listener;
use super::super::variables;
use super::Driver;

impl Driver {
    pub(super) fn birth(&mut self, rank: Rank, now: Time) -> Note {
        let (spec, (pid, launched)) = (self.model.spec(), self.model.pid_and_date(self.seed, rank));
        let host = spec.host(spec.node_of(rank));
        let launched = launched + self.wishes.later;
        let identity =
            Identity { rank: rank.0, pid: pid as i32, seed: self.seed, launched, started: now.0, host };
        let (variables, is_debugged) = (variables::of(spec, &identity), self.wishes.debugged == Some(rank));
        let listener = self.wishes.listens.then(|| Listener::new(self.wishes.result.clone())).transpose();
        let listener = listener
            .map_err(|cause| self.stop(format!("cannot read rank {rank}'s output: {cause}")))
            .unwrap_or_default();
        let output = listener.as_ref().map(Listener::path);
        self.listeners.extend(listener.map(|listener| (rank, listener)));
        Note::Birth { variables, keeps_input: rank == Rank(0), output, is_debugged }
    }

    pub(super) fn welcome(&mut self, rank: Rank, world: CommId, comms: &Communicators) {
        let (spec, process) = (self.model.spec(), &mut self.processes[rank]);
        let (own, library) = (self.watches.iter().filter(|it| it.0 == rank), &self.model.profile().library);
        let lag = self.manner.slow.filter(|&(slow, _)| slow == rank).map(|(_, span)| span);
        let exhausted = ERROR_CLASSES.iter().position(|class| class.name == library.out_of_communicators);
        let welcome = Welcome {
            first: comms.member(world, 0).0,
            size: comms.size(world),
            node: spec.node_of(rank).0,
            command: process.part as u32,
            returns_errors: spec.job.errors == ErrorMode::Return,
            deadline: spec.deadline.0,
            is_in_step: self.has_faults,
            watched: own.clone().map(|(_, moment, _)| moment.function).collect(),
            tear: own.clone().find_map(|&(_, after, offset)| Some(Tear { after, offset: offset? })),
            tells_of_files: self.wishes.follows_files,
            synchronizes: self.manner.synchronizes,
            lag: lag.map_or(0, |span| span.0),
            polls: match self.manner.polls.or(lag.map(|_| Polls::Late)) {
                None => protocol::Polls::Prompt,
                Some(Polls::Late) => protocol::Polls::Late,
                Some(Polls::Early) => protocol::Polls::Early,
            },
            limits: Limits {
                largest_tag: library.largest_tag,
                communicators: library.communicators,
                exhausted: exhausted.unwrap_or_default() as u16,
            },
        };
        process.may_tear = welcome.tear.is_some();
        process.add_comm(Some(world));
        process.tell(Note::Welcome { welcome });
    }
}
