//! `cleans-up`

use super::Hindsight;
use crate::{Breach, End, FaultId, Rank, RankSet, Verdict};

pub fn verdict(hindsight: &Hindsight) -> Verdict {
    let (run, spec) = (hindsight.run, &hindsight.setup.spec);
    let Some(due) = run.launcher_end.map(|ending| ending.time + spec.deadline) else {
        return Verdict::NotApplicable;
    };
    if run.outcome == crate::Outcome::TimedOut && run.time < due {
        return Verdict::NotApplicable;
    }
    let fired = run.plan.iter().zip(0..).filter(|&(_, id)| !run.unfired.contains(&FaultId(id)));
    let stoppers: Vec<_> = fired.map(|(fault, _)| fault).filter(|fault| fault.effect.stops_proxy()).collect();
    let running = run.rank_ends.entries().filter(|(_, end)| **end == End::Running).map(|(rank, _)| rank);
    let late = hindsight.monitors.last_death.filter(|&(_, time)| time > due).map(|(rank, _)| rank);
    let has_a_proxy = |&rank: &Rank| !stoppers.iter().any(|fault| fault.covers(spec.node_of(rank)));
    let orphans: RankSet = running.chain(late).filter(has_a_proxy).collect();
    Verdict::held_unless((!orphans.is_empty()).then_some(Breach::Orphans(orphans)))
}
