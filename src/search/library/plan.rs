//! One run, written out, as a user holds it.

use std::fmt;

use rankfall_models::Budget;

use crate::error::cut_short;
use crate::search::check::Case;
use crate::{Error, Report};

/// A job, a seed, faults and choices: all that decides one run. It keeps the Rust code of the scenario that it came from.
#[derive(Clone)]
pub struct FaultPlan {
    pub(super) case: Box<Case>,
    pub(super) budget: Budget,
}

impl FaultPlan {
    /// Makes the run.
    ///
    /// # Errors
    ///
    /// When it passes the limit on [events](crate::Check::max_events) or memory.
    pub fn run(&self) -> Result<Report, Error> {
        self.case.run(self.budget).map_err(cut_short)
    }

    /// Each fault in a line, such as `kill: rank 1, on in-collective`.
    pub fn faults(&self) -> Vec<String> {
        self.case.fault_lines()
    }

    /// How it answers what MPI leaves open, such as whose message a wildcard receive meets, in a sentence each.
    pub fn choices(&self) -> Vec<String> {
        self.case.choice_lines()
    }

    /// A scenario file that repeats the run: load it, give it the same code, and [replay](crate::Scenario::replay) it.
    pub fn to_toml(&self) -> String {
        self.case.to_toml("A fault plan")
    }
}

/// As a scenario file, so that a failed test shows what to replay.
impl fmt::Debug for FaultPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}", self.to_toml())
    }
}
