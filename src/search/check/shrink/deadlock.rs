//! Keeping a deadlock of steps the same one. Almost any job deadlocks once it has lost a send, so that a smaller job
//! still does proves little.

use std::collections::BTreeSet;

use rankfall_models::{Budget, Buffering, Call, Choices, CutShort, Observation, Outcome, StepId};

use super::Shrinker;
use super::job::{self, Cut};
use crate::Report;
use crate::search::check::Case;

impl Shrinker<'_> {
    /// Whether the cut leaves every other send and receive its counterpart.
    pub(super) fn keeps_pairs(&mut self, cut: &Cut, case: &Case) -> bool {
        let spec = case.job.model.spec();
        let Some(steps) = cut.steps(spec) else { return cut.keeps_roles(spec) };
        let changes_all_alike = !matches!(cut, Cut::Steps(_))
            && spec.steps.entries().all(|(id, step)| steps.contains(&id) || !job::is_one_sided(step));
        if changes_all_alike {
            return true;
        }
        let Some(job) = job::with_only(&case.job, &steps) else { return false };
        let choices = Choices { buffering: Buffering::Infinite, ..Choices::default() };
        let alone = Case { job, seed: case.seed, faults: Vec::new(), choices };
        self.spend(&alone, |budget| is_closed(&alone, budget)) == Some(true)
    }

    /// Whether ranks of the smaller job wait only in steps in which they waited before.
    pub(super) fn waits_alike(&mut self, cut: &Cut, larger: &Case, smaller: &Case) -> bool {
        let [Some(before), Some(after)] =
            [larger, smaller].map(|case| self.spend(case, |budget| unfinished_steps(case, budget)))
        else {
            return false;
        };
        let before: BTreeSet<_> = before.into_iter().filter_map(|step| cut.new_place(step)).collect();
        after.is_subset(&before)
    }
}

/// Whether the job completes, and receives all that it sends.
fn is_closed(case: &Case, budget: Budget) -> Result<(Report, bool), CutShort> {
    let (mut sent, mut matched) = (0u64, 0u64);
    let mut count = |_, observation: &Observation| match observation {
        Observation::Sent(_) => sent += 1,
        Observation::Matched { .. } => matched += 1,
        _ => {}
    };
    let report = case.record(budget, Some(&mut count))?;
    let is_closed = report.run.outcome == Outcome::Completed && sent == matched;
    Ok((report, is_closed))
}

/// The steps in which some rank is when the run ends.
fn unfinished_steps(case: &Case, budget: Budget) -> Result<(Report, BTreeSet<StepId>), CutShort> {
    let mut steps = vec![None; case.job.model.spec().job.ranks as usize];
    let mut follow = |_, observation: &Observation| match *observation {
        Observation::Called { rank, call: Call::Reach(step), .. } => steps[rank.0 as usize] = Some(step),
        Observation::Called { rank, call: Call::Finalize, .. } => steps[rank.0 as usize] = None,
        _ => {}
    };
    let report = case.record(budget, Some(&mut follow))?;
    Ok((report, steps.into_iter().flatten().collect()))
}
