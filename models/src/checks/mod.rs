//! The verdicts on a finished run, one property to a file. None asks a machine what it believes.

mod cleans_up;
mod falls_back;
mod no_deadlock;
mod no_hang;
mod no_silent_failure;
mod reachability;
mod survives_transients;

use crate::monitors::{Fired, Monitors};
use crate::spec::Fault;
use crate::{
    Breach, FaultId, History, Machine, Outcome, Property, Setup, Transitions, Verdict, Verdicts, Vocabulary,
};

/// A finished run, and the means to ask what other faults would have done.
pub struct Hindsight<'a> {
    pub setup: &'a Setup,
    pub run: &'a History,
    pub monitors: &'a Monitors,
    /// `None` if the job was still going when its budget ran out.
    pub rerun: &'a dyn Fn(&[Fault]) -> Option<Outcome>,
}

impl Hindsight<'_> {
    /// `names-the-cause` is about the words of the log, so whoever has those judges it.
    pub fn verdicts(&self) -> Verdicts {
        let Self { run, monitors, .. } = self;
        let verdict = |property| match property {
            Property::ExactlyOnce => monitors.delivery.exactly_once(),
            Property::InOrder => monitors.delivery.in_order(),
            Property::Intact => monitors.intact.verdict(),
            Property::LegalTransitions => monitors.transitions.verdict(Transitions::legal(Machine::ALL)),
            Property::NoLeaks => monitors.leaks.verdict(run.outcome),
            Property::NoHang => no_hang::verdict(self),
            Property::NoSilentFailure => no_silent_failure::verdict(run, monitors.is_split),
            Property::SurvivesTransients => survives_transients::verdict(self, &monitors.fired),
            Property::FallsBack => falls_back::verdict(self, &monitors.fired),
            Property::NamesTheCause => Verdict::NotApplicable,
            Property::CleansUp => cleans_up::verdict(self),
            Property::NoDeadlock => no_deadlock::verdict(run),
        };
        Property::ALL.iter().map(|&property| (property, verdict(property))).collect()
    }

    fn fault(&self, fired: &Fired) -> &Fault {
        &self.run.plan[fired.id.0 as usize]
    }

    /// For a property which promises that some faults do not fail a job that completes with only `others`.
    fn must_complete<'f>(&self, others: impl Iterator<Item = &'f Fired>, breach: Breach) -> Verdict {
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
            _ if would_complete() => Verdict::Broken(breach),
            _ => Verdict::NotApplicable,
        }
    }
}
