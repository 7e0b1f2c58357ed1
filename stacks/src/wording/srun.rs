//! The words of Slurm's `srun` and `slurmstepd`.

use std::collections::BTreeMap;
use std::fmt;

use rankfall_sim::CauseId;

use super::Suspect;
use super::date::Date;
use super::names::described;
use super::page::{Page, say};
use rankfall_models::happening::{Happening, LaunchFailure};
use rankfall_models::spec::Signal;
use rankfall_models::{End, NodeId, Rank, RankSet, Resource};

pub fn speak(page: &mut Page, id: CauseId) {
    let (run, job) = (page.run, page.run.job_id());
    match run.causes[id].what {
        Happening::LaunchAbandoned { node, why } => {
            let host = run.node_name(node);
            let why = match why {
                LaunchFailure::UnknownHost => "Can't find an address, check slurm.conf",
                LaunchFailure::Silent => "Socket timed out on send/recv operation",
                _ => "Communication connection failure",
            };
            page.accuse(Suspect::Node(node));
            say!(page, "srun: error: Task launch for StepId={job}.0 failed on node {host}: {why}");
            say!(page, "srun: error: Application launch failed: {why}");
        }
        Happening::ProxyLost { node, .. } => {
            page.accuse(Suspect::Node(node));
            say!(page, "srun: error: Node failure on {}", run.node_name(node));
        }
        Happening::CleanUp { node: None, signal } => {
            let reason = run.causes[id].parent.map(|parent| &run.causes[parent].what);
            match reason {
                Some(Happening::CleanUp { .. }) if signal == Signal::Kill => return,
                Some(Happening::Heard { .. }) => say!(page, "srun: Terminating StepId={job}.0"),
                _ => page.line("srun: Job step aborted: Waiting up to 32 seconds for job step to finish."),
            }
            let why = match reason {
                Some(Happening::ProxyLost { .. }) => " DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS",
                _ => "",
            };
            let (host, date) = (run.node_name(NodeId::HEAD), Date::from(page.clock().0));
            say!(page, "slurmstepd: error: *** STEP {job}.0 ON {host} CANCELLED AT {date}{why} ***");
        }
        _ => {}
    }
}

/// Tasks that were heard of together, and ended alike on one node, share a line.
pub fn ends(page: &mut Page, heard: &[CauseId]) {
    let (run, job) = (page.run, page.run.job_id());
    let mut alike: BTreeMap<(NodeId, End, bool), (CauseId, Vec<Rank>)> = BTreeMap::new();
    for &id in heard {
        if let Happening::Heard { rank, end } = run.causes[id].what {
            let for_memory = matches!(run.limit_behind(id, rank), Some((Resource::Memory, ..)));
            alike.entry((run.spec.node_of(rank), end, for_memory)).or_insert((id, Vec::new())).1.push(rank);
        }
    }
    let mut alike = Vec::from_iter(alike);
    alike.sort_by_key(|&(_, (first, _))| first);
    for ((node, end, for_memory), (first, ranks)) in alike {
        if !matches!(end, End::Exited(1..) | End::Signalled(_)) {
            continue;
        }
        page.turn_to(first);
        if for_memory {
            let events = if ranks.len() == 1 { "event" } else { "events" };
            page.accuse(Suspect::Limit(Resource::Memory));
            let found = format_args!("Detected {} oom_kill {events} in StepId={job}.0", ranks.len());
            say!(page, "slurmstepd: error: {found}. Some of the step tasks have been OOM Killed.");
        }
        page.accuse(Suspect::Rank(ranks[0]));
        page.accuse(Suspect::Node(node));
        let how = fmt::from_fn(|f| match end {
            _ if for_memory => f.write_str("Out Of Memory"),
            End::Exited(code) => write!(f, "Exited with exit code {code}"),
            End::Signalled(signal) if signal.is_trap() || signal == Signal::Abrt => {
                write!(f, "{} (core dumped)", described(signal).1)
            }
            End::Signalled(signal) => f.write_str(described(signal).1),
            _ => Ok(()),
        });
        let tasks = if ranks.len() == 1 { "task" } else { "tasks" };
        say!(page, "srun: error: {}: {tasks} {}: {how}", run.node_name(node), RankSet::from_iter(ranks));
    }
}
