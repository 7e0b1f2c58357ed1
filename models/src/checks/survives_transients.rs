//! `survives-transients`

use rankfall_sim::{Span, Time};

use super::{Fired, Hindsight};
use crate::faults::{Blocks, Fault};
use crate::{Breach, Outcome, Verdict};

/// For all the transients of a run together, since one after another they are one long outage.
const GRACE: Span = Span::secs(30);

pub fn verdict(hindsight: &Hindsight) -> Verdict {
    let length = |fired: &Fired| transient_length(hindsight.fault(fired), fired);
    let is_brief = |fired: &Fired| length(fired).is_some_and(|length| length <= GRACE);
    // A delay moves where any other fault strikes, so the job without it would prove nothing.
    let is_fixed = |fired: &Fired| {
        let is_lossy = hindsight.fault(fired).effect.is_lossy();
        fired.at == Time::LAUNCH && fired.heals.is_none() && !is_lossy
    };
    let is_covered = |fired: &Fired| is_brief(fired) || is_fixed(fired);
    let outage = |faults: &[Fired]| {
        let total = faults.iter().filter_map(length).reduce(|sum, length| sum + length);
        total.filter(|&total| total <= GRACE && faults.iter().all(is_covered))
    };
    let fired = &hindsight.monitors.fired;
    if hindsight.run.outcome == Outcome::Completed {
        return outage(fired).map_or(Verdict::NotApplicable, |_| Verdict::Held);
    }
    let may_be_broken = fired.iter().any(is_brief)
        && hindsight.blamed().is_none_or(is_covered)
        && hindsight.fails_but_completes_with(|fired| !is_brief(fired));
    let total = may_be_broken.then(|| outage(&hindsight.faults_that_mattered())).flatten();
    total.map_or(Verdict::NotApplicable, |total| Verdict::Broken(Breach::FailedByTransient(total)))
}

fn transient_length(fault: &Fault, fired: &Fired) -> Option<Span> {
    match fault.effect.traits().blocks {
        Blocks::OpenConnections => Some(Span::ZERO),
        Blocks::DeviceQueries => None,
        _ => fault.effect.network().and(fired.heals).map(|heals| heals - fired.at),
    }
}
