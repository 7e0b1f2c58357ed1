//! `no-hang`

use super::Hindsight;
use crate::{Breach, CauseKind, Outcome, Verdict};

pub fn verdict(hindsight: &Hindsight) -> Verdict {
    let (run, progress) = (hindsight.run, &hindsight.monitors.progress);
    let root = run.last.map(|last| &run.causes[run.causes[last].root].what);
    if run.outcome == Outcome::Hung && root.and_then(|it| it.kind(&run.plan)) == Some(CauseKind::LibraryBug) {
        return Verdict::Broken(Breach::WaitsForEver);
    }
    let breach = match (run.outcome, progress.silence(run.time)) {
        _ if !progress.has_met_fault() => return Verdict::NotApplicable,
        (Outcome::Hung, _) => Breach::WaitsForEver,
        // The time limit came before the deadline, so nobody knows whether the wait would have ended.
        (Outcome::TimedOut, None) if !progress.is_busy_at(run.time) => return Verdict::NotApplicable,
        (Outcome::Completed, _) | (_, None) => return Verdict::Held,
        (_, Some(length)) => Breach::StoodStill(length),
    };
    let hangs_anyway = || hindsight.reruns.with(&[]).is_some_and(|run| run.outcome == Outcome::Hung);
    if run.is_deadlocked() || hangs_anyway() { Verdict::NotApplicable } else { Verdict::Broken(breach) }
}
