//! All that is kept of a finished run. It holds typed happenings, and no words.

use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Causes, Dense, Time};

use crate::faults::Fault;
use crate::happening::{Happening, Killer};
use crate::launcher::Ending;
use crate::wait_graph::Waits;
use crate::{Caller, Choices, End, FaultId, Inputs, Outcome, Rank, RankSet, Stats, Transitions, Usage};

#[derive(Clone, Debug)]
pub struct History {
    pub seed: u64,
    pub plan: Vec<Fault>,
    pub choices: Choices,
    pub digest: u64,
    pub outcome: Outcome,
    pub exit: Option<u8>,
    pub time: Time,
    pub stats: Stats,
    pub resources: Vec<Usage>,
    pub unfired: Vec<FaultId>,
    pub transitions: Transitions,
    pub causes: Causes<Happening>,
    /// For the happenings of a real program's calls.
    pub callers: BTreeMap<CauseId, Caller>,
    pub printed: Vec<CauseId>,
    pub rank_ends: Dense<Rank, End>,
    /// Of those that ended badly: who did so before `MPI_Init`, and who after `MPI_Finalize`.
    pub uninitialized: RankSet,
    pub finalized: RankSet,
    pub launcher_end: Option<Ending>,
    /// The last link of the chain, if anything went wrong.
    pub last: Option<CauseId>,
    pub waits: Waits,
}

impl History {
    /// Whether ranks wait for each other, or for one that left with status 0, with no fault to blame.
    pub fn is_deadlocked(&self) -> bool {
        let Some(last) = self.last.map(|last| &self.causes[last]) else { return false };
        match last.what {
            Happening::Deadlock => true,
            Happening::Hang => {
                matches!(
                    self.causes[last.root].what,
                    Happening::Died { end: End::Exited(0), by: Killer::Itself, .. }
                )
            }
            _ => false,
        }
    }

    /// Whether ULFM has told the survivors of every death, and they wait for each other with nothing in their way.
    pub fn hangs_past_declared_deaths(&self) -> bool {
        let Waits { waiters, has_declared_deaths, stopped, silent_proxies, obstructed, .. } = &self.waits;
        let is_clear = stopped.is_empty() && silent_proxies.is_empty() && obstructed.is_empty();
        self.outcome == Outcome::Hung && *has_declared_deaths && is_clear && !waiters.is_empty()
    }

    /// The injected fault that the chain starts from.
    pub fn blamed(&self) -> Option<FaultId> {
        self.fault_behind(self.last?)
    }

    pub fn fault_behind(&self, id: CauseId) -> Option<FaultId> {
        match self.causes[self.causes[id].root].what {
            Happening::Fault(fault) => Some(fault),
            _ => None,
        }
    }

    /// The faults that fired, oldest first, each with its record.
    pub fn fired(&self) -> impl Iterator<Item = (FaultId, CauseId)> {
        self.causes.entries().filter_map(|(id, cause)| match cause.what {
            Happening::Fault(fault) => Some((fault, id)),
            _ => None,
        })
    }

    /// What repeats the run.
    pub fn inputs(&self) -> Inputs<'_> {
        Inputs { seed: self.seed, faults: &self.plan, choices: &self.choices }
    }
}
