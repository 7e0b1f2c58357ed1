//! `no-hang`

use super::Hindsight;
use crate::{Outcome, Verdict};

pub fn verdict(hindsight: &Hindsight) -> Verdict {
    let (run, progress) = (hindsight.run, &hindsight.monitors.progress);
    let how = match (run.outcome, progress.silence(run.time)) {
        _ if !progress.has_met_fault() => return Verdict::NotApplicable,
        (Outcome::Hung, _) => "The job waits for ever: nothing fails it, and nothing ends it.".into(),
        // The time limit came before the deadline, so nobody knows whether the wait would have ended.
        (Outcome::TimedOut, None) if !progress.is_busy_at(run.time) => return Verdict::NotApplicable,
        (Outcome::Completed, _) | (_, None) => return Verdict::Held,
        (_, Some(length)) => {
            let deadline = hindsight.setup.spec.deadline;
            format!("The job stood still for {length}, which is past the deadline of {deadline}.")
        }
    };
    match (hindsight.rerun)(&[]) {
        Some(Outcome::Hung) => Verdict::NotApplicable,
        _ => Verdict::Broken(how),
    }
}
