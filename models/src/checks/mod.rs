//! The properties, one to a file. They see only what is observed, and never ask a machine what it believes.

mod cleans_up;
mod delivery;
mod falls_back;
mod intact;
mod legal_transitions;
pub mod names_the_cause;
mod no_hang;
mod no_leaks;
mod no_silent_failure;
mod reachability;
mod survives_transients;
#[cfg(test)]
mod tests;

use rankfall_sim::Time;

use crate::spec::{Fault, Spec};
use crate::{FaultId, Observation, Outcome, Property, Rank, Run, Transitions, Verdict, Vocabulary};

pub struct Checks {
    delivery: delivery::Ledger,
    intact: intact::Watch,
    transitions: legal_transitions::Watch,
    leaks: no_leaks::Balances,
    progress: no_hang::Progress,
    cleaning: cleans_up::Watch,
    is_split: bool,
    has_bootstrapped: bool,
    fired: Vec<Fired>,
}

#[derive(Clone, Copy)]
struct Fired {
    id: FaultId,
    at: Time,
    heals: Option<Time>,
    after_bootstrap: bool,
}

/// A finished run, and the means to ask what other faults would have done.
pub struct Hindsight<'a> {
    pub run: &'a Run,
    /// `None` if the job was still going when its budget ran out.
    pub rerun: &'a dyn Fn(&[Fault]) -> Option<Outcome>,
}

impl Checks {
    pub fn new(spec: &Spec) -> Self {
        Self::sized(spec.job.ranks as usize, spec.deadline)
    }

    fn sized(ranks: usize, deadline: rankfall_sim::Span) -> Self {
        Self {
            delivery: delivery::Ledger::new(ranks),
            intact: intact::Watch::default(),
            transitions: legal_transitions::Watch::new(ranks),
            leaks: no_leaks::Balances::new(ranks),
            progress: no_hang::Progress::new(deadline),
            cleaning: cleans_up::Watch::default(),
            is_split: false,
            has_bootstrapped: false,
            fired: Vec::new(),
        }
    }

    /// Inlined, so that each caller keeps only the arm for its own observation.
    #[inline(always)]
    pub fn observe(&mut self, now: Time, observation: &Observation) {
        match *observation {
            Observation::Moved(_, transition) => self.transitions.moved(transition),
            Observation::Passed(..) => self.progress.note(now, now),
            Observation::Called { rank, at, .. } => {
                self.transitions.acted(rank, "made a call");
                self.progress.note(now, at);
            }
            Observation::Sent(envelope) => {
                self.transitions.acted(envelope.from, "sent a message");
                self.delivery.sent(&envelope);
            }
            Observation::Matched { envelope, wanted } => {
                self.transitions.acted(envelope.to, "matched a message");
                self.delivery.matched(&envelope, wanted);
            }
            Observation::Received { envelope, bytes } => self.intact.received(&envelope, bytes),
            Observation::Redelivered { to, .. } => self.delivery.redelivered(to),
            Observation::Acquired(rank, resource, amount) => self.leaks.add(rank, resource, amount),
            Observation::Released(rank, resource, amount) => {
                self.leaks.add(rank, resource, amount.wrapping_neg())
            }
            Observation::Alone(_) => self.is_split = true,
            Observation::Finalized(rank) => self.leaks.settle(rank),
            Observation::Died(rank) => {
                self.transitions.died(rank);
                self.progress.note(now, now);
                self.cleaning.died(rank, now);
            }
            Observation::BusyUntil(time) => self.progress.note(now, time),
            Observation::Fired { fault: id, heals } => {
                self.progress.fault(now, heals);
                self.fired.push(Fired { id, at: now, heals, after_bootstrap: self.has_bootstrapped });
            }
            Observation::Bootstrapped => self.has_bootstrapped = true,
        }
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        self.progress.is_overdue(now)
    }

    #[inline]
    pub fn warm(&self, rank: Rank) {
        self.delivery.warm(rank);
    }

    pub fn has_fired(&self, id: FaultId) -> bool {
        self.fired.iter().any(|fired| fired.id == id)
    }

    pub fn transitions(&self) -> Transitions {
        self.transitions.seen
    }

    pub fn judge(&self, hindsight: &Hindsight) -> Vec<(Property, Verdict)> {
        let run = hindsight.run;
        let verdict = |property| match property {
            Property::ExactlyOnce => self.delivery.exactly_once(),
            Property::InOrder => self.delivery.in_order(),
            Property::Intact => self.intact.verdict(),
            Property::LegalTransitions => self.transitions.verdict(),
            Property::NoLeaks => self.leaks.verdict(run.outcome),
            Property::NoHang => self.progress.verdict(hindsight),
            Property::NoSilentFailure => no_silent_failure::verdict(run, self.is_split),
            Property::SurvivesTransients => survives_transients::verdict(hindsight, &self.fired),
            Property::FallsBack => falls_back::verdict(hindsight, &self.fired),
            Property::NamesTheCause => names_the_cause::verdict(run),
            Property::CleansUp => self.cleaning.verdict(run),
        };
        Property::ALL.iter().map(|&property| (property, verdict(property))).collect()
    }
}

impl Hindsight<'_> {
    fn fault(&self, fired: &Fired) -> &Fault {
        &self.run.plan[fired.id.0 as usize]
    }

    /// For a property which promises that some faults do not fail a job that completes with only `others`.
    fn must_complete<'f>(
        &self,
        others: impl Iterator<Item = &'f Fired>,
        how: impl Fn() -> String,
    ) -> Verdict {
        let completes_with = |ids: &[FaultId]| {
            let faults: Vec<Fault> = ids.iter().map(|id| self.run.plan[id.0 as usize].clone()).collect();
            (self.rerun)(&faults).is_none_or(|outcome| outcome == Outcome::Completed)
        };
        // A fault that this run did not get to may fail the other run, or under ULFM kill the rank that would.
        let would_complete = || {
            let (others, unfired): (Vec<_>, _) = (others.map(|fired| fired.id).collect(), &self.run.unfired);
            completes_with(&others)
                && (unfired.is_empty() || completes_with(&[&others[..], unfired].concat()))
        };
        match self.run.outcome {
            Outcome::Completed => Verdict::Held,
            Outcome::TimedOut => Verdict::NotApplicable,
            _ if would_complete() => Verdict::Broken(how()),
            _ => Verdict::NotApplicable,
        }
    }
}

fn held_unless(breach: Option<String>) -> Verdict {
    breach.map_or(Verdict::Held, Verdict::Broken)
}
