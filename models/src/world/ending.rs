//! How a run ended, and what led there.

use std::hash::Hasher;

use rankfall_sim::CauseId;

use super::{Halt, Inputs, World};
use crate::happening::{Happening, Trouble};
use crate::monitors::Monitors;
use crate::mpi::RankState;
use crate::spec::ErrorMode;
use crate::{End, FaultId, History, Outcome, Rank, Stats};

impl World<'_> {
    pub(super) fn conclude(mut self, halt: Halt, inputs: Inputs) -> (History, Monitors) {
        let (spec, ending) = (self.site.cx.spec, self.launcher.ending);
        let exit = ending.and_then(|ending| ending.status);
        let outcome = match (exit, halt) {
            (Some(0), _) if self.is_work_done() => Outcome::Completed,
            (Some(_), _) | (None, Halt::Over) => Outcome::Aborted,
            (None, Halt::NothingLeft) => Outcome::Hung,
            (None, Halt::OutOfTime) => Outcome::TimedOut,
        };
        let time = match (outcome, ending) {
            (Outcome::TimedOut, _) => self.time_limit,
            (_, Some(ending)) if exit.is_some() => ending.time,
            _ => self.time,
        };
        let waits = self.waits(outcome, inputs.faults);
        let last = match outcome {
            Outcome::Completed => self.launcher.first_failure().or_else(|| self.singleton()),
            Outcome::Aborted => ending.map(|ending| self.unexplained(ending.cause)),
            Outcome::Hung | Outcome::TimedOut if !waits.cycle.is_empty() => None,
            Outcome::Hung | Outcome::TimedOut => waits.obstacles.first().copied(),
        };
        let events = self.counted_events();
        let failed_in = |state| {
            let is_so = |&rank: &Rank| self.site.os.cause(rank).is_some() && self.mpi.state(rank) == state;
            self.ranks().filter(is_so).collect()
        };
        let (uninitialized, finalized) = (failed_in(RankState::Starting), failed_in(RankState::Finalized));
        let (cx, os) = (self.site.cx, self.site.os);
        let run = History {
            seed: inputs.seed,
            choices: inputs.choices.clone(),
            plan: inputs.faults.to_vec(),
            digest: self.digest.finish(),
            outcome,
            exit,
            time,
            stats: Stats { ranks: spec.job.ranks, messages: self.mpi.engine.matched, events },
            resources: os.usage(),
            unfired: (0..inputs.faults.len() as u32)
                .map(FaultId)
                .filter(|&id| !cx.monitors.has_fired(id))
                .collect(),
            transitions: cx.monitors.transitions(),
            causes: cx.causes,
            callers: cx.callers,
            printed: self.launcher.printed,
            rank_ends: (0..spec.job.ranks).map(|rank| os.end(Rank(rank))).collect(),
            uninitialized,
            finalized,
            launcher_end: ending,
            last,
            waits,
        };
        (run, cx.monitors)
    }

    pub(super) fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.site.cx.spec.job.ranks).map(Rank)
    }

    fn is_work_done(&self) -> bool {
        let is_ulfm = self.site.cx.spec.job.errors == ErrorMode::Ulfm;
        let has_finalized = |rank| self.launcher.has_finalized(rank);
        let is_excused = |rank| is_ulfm && matches!(self.site.os.end(rank), End::Signalled(_) | End::Lost);
        let is_done =
            |rank| has_finalized(rank) || is_excused(rank) || self.mpi.is_declared(rank) && !self.quit(rank);
        self.ranks().any(has_finalized) && self.ranks().all(is_done)
    }

    /// A rank that was given up with its node is no survivor, however it ended where nobody could hear of it.
    fn quit(&self, rank: Rank) -> bool {
        let is_with_its_node = |cause| matches!(self.site.cx.causes[cause].what, Happening::ProxyLost { .. });
        matches!(self.site.os.end(rank), End::Exited(_))
            && self.site.os.cause(rank).is_some()
            && !self.mpi.declaration(rank).is_some_and(is_with_its_node)
    }

    /// A launcher that saw nothing wrong may still have ended a job that was not done.
    fn unexplained(&self, end: CauseId) -> CauseId {
        let summary = &self.site.cx.causes[end];
        let is_clueless = summary.parent.is_none() && matches!(summary.what, Happening::Summary(_));
        let first_death = || self.ranks().filter_map(|rank| self.site.os.cause(rank)).min();
        is_clueless.then(first_death).flatten().unwrap_or(end)
    }

    fn singleton(&self) -> Option<CauseId> {
        let is_alone = |what: &Happening| matches!(what, Happening::Trouble { trouble: Trouble::NoPmi, .. });
        self.site.cx.causes.entries().find(|(_, cause)| is_alone(&cause.what)).map(|(id, _)| id)
    }
}
