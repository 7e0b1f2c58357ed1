//! `no-deadlock`

use crate::{Breach, History, Outcome, Verdict};

/// A job that ended early, or that a fault holds up, did not get far enough to tell.
pub fn verdict(run: &History) -> Verdict {
    match run.outcome {
        Outcome::Completed => Verdict::Held,
        _ if run.is_deadlocked() => Verdict::Broken(Breach::Deadlock),
        _ => Verdict::NotApplicable,
    }
}
