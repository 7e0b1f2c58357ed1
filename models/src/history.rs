//! All that is kept of a finished run. It holds typed happenings, and no words.

use rankfall_sim::{CauseId, Causes, Dense, Time};

use crate::happening::Happening;
use crate::launcher::Ending;
use crate::mpi::Waiter;
use crate::spec::Fault;
use crate::{Choices, End, FaultId, Inputs, Outcome, Property, Rank, Stats, Transitions, Usage, Verdict};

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
    pub verdicts: Vec<(Property, Verdict)>,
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
    /// What repeats the run.
    pub fn inputs(&self) -> Inputs<'_> {
        Inputs { seed: self.seed, faults: &self.plan, choices: &self.choices }
    }
}
