//! All that is kept of a finished run. It holds typed happenings, and no words.

use rankfall_sim::{CauseId, Causes, Dense, Time};

use crate::happening::Happening;
use crate::launcher::Ending;
use crate::mpi::Waiter;
use crate::spec::Fault;
use crate::{Choices, End, FaultId, Inputs, Outcome, Rank, Stats, Transitions, Usage};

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
    pub printed: Vec<CauseId>,
    pub rank_ends: Dense<Rank, End>,
    pub launcher_end: Option<Ending>,
    /// The last link of the chain, if anything went wrong.
    pub last: Option<CauseId>,
    pub waiters: Vec<Waiter>,
}

impl History {
    /// Whether it hangs by the program's own calls, with no fault to blame.
    pub fn is_deadlocked(&self) -> bool {
        self.last.is_some_and(|last| matches!(self.causes[last].what, Happening::Deadlock))
    }

    /// What repeats the run.
    pub fn inputs(&self) -> Inputs<'_> {
        Inputs { seed: self.seed, faults: &self.plan, choices: &self.choices }
    }
}
