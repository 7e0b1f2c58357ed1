//! `survives-transients`

use rankfall_sim::{Span, Time};

use super::{Fired, Hindsight};
use crate::spec::{Effect, Fault};
use crate::{Breach, Odds, Verdict};

/// For all the transients of a run together, since one after another they are one long outage.
const GRACE: Span = Span::secs(30);

pub fn verdict(hindsight: &Hindsight, fired: &[Fired]) -> Verdict {
    let length = |fired: &Fired| transient_length(hindsight.fault(fired), fired);
    let transients = fired.iter().filter_map(length);
    let mut others = fired.iter().filter(|fired| length(fired).is_none());
    // A delay moves where any other fault strikes, so the job without it would prove nothing.
    let is_fixed = |fired: &Fired| {
        let is_lossy =
            matches!(hindsight.fault(fired).effect, Effect::LinkDegraded(.., by) if by.loss > Odds::NEVER);
        fired.at == Time::LAUNCH && fired.heals.is_none() && !is_lossy
    };
    match transients.reduce(|sum, length| sum + length) {
        Some(total) if total <= GRACE && others.clone().all(is_fixed) => {
            hindsight.must_complete(&mut others, Breach::FailedByTransient(total))
        }
        _ => Verdict::NotApplicable,
    }
}

fn transient_length(fault: &Fault, fired: &Fired) -> Option<Span> {
    match fault.effect {
        Effect::ConnectionReset(_) => Some(Span::ZERO),
        // A library queries its adapters only once.
        Effect::DriverMismatch(_) => None,
        _ => fault.effect.network().and(fired.heals).map(|heals| heals - fired.at),
    }
}
