//! The verdicts on a finished run, one property to a file. None asks a machine what it believes.

mod cleans_up;
mod falls_back;
mod no_deadlock;
mod no_hang;
mod no_silent_failure;
mod reachability;
mod survives_transients;

use crate::blame::{self, Reruns};
use crate::faults::{Fault, Trigger};
use crate::monitors::{Fired, Monitors};
use crate::{
    FaultId, History, Machine, Outcome, Property, Setup, Transitions, Verdict, Verdicts, Vocabulary,
};

/// A finished run, and the means to ask what other faults would have done.
pub struct Hindsight<'a, 'm> {
    pub setup: &'a Setup,
    pub run: &'a History,
    pub monitors: &'a Monitors,
    pub reruns: &'a Reruns<'a, 'm>,
}

impl Hindsight<'_, '_> {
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
            Property::SurvivesTransients => survives_transients::verdict(self),
            Property::FallsBack => falls_back::verdict(self),
            Property::CleansUp => cleans_up::verdict(self),
            Property::NoDeadlock => no_deadlock::verdict(run),
            _ => Verdict::NotApplicable,
        };
        Property::usual().map(|property| (property, verdict(property))).collect()
    }

    fn fault(&self, fired: &Fired) -> &Fault {
        &self.run.plan[fired.id.0 as usize]
    }

    fn blamed(&self) -> Option<&Fired> {
        let blamed = self.run.blamed()?;
        self.monitors.fired.iter().find(|fired| fired.id == blamed)
    }

    /// The faults that a property takes its premise from: those that the failure needs, or without one, all.
    fn faults_that_mattered(&self) -> Vec<Fired> {
        let mut fired = self.monitors.fired.clone();
        if fired.len() > 1 && self.run.outcome != Outcome::Completed {
            let culprits = blame::culprits(self.run, self.reruns);
            fired.retain(|fired| culprits.contains(&fired.id));
        }
        fired
    }

    /// Whether the job failed, and completes with only those faults that pass the test.
    fn fails_but_completes_with(&self, test: impl Fn(&Fired) -> bool) -> bool {
        let completes_with = |faults: &[FaultId]| match self.reruns.are_forbidden {
            // All that is known is that the chain starts at a fault.
            true => faults.is_empty() && self.blamed().is_some(),
            false => self.reruns.with(faults).is_none_or(|run| run.outcome == Outcome::Completed),
        };
        let others = self.fired_where(test);
        // One whose time never came had no part in the failure.
        let is_timed = |id: &FaultId| matches!(self.run.plan[id.0 as usize].trigger, Trigger::At(_));
        let unfired: Vec<_> = self.run.unfired.iter().copied().filter(|id| !is_timed(id)).collect();
        matches!(self.run.outcome, Outcome::Aborted | Outcome::Hung)
            && !self.run.is_deadlocked()
            && completes_with(&others)
            // A program that fails by itself may complete when a fault kills the rank that would fail it.
            && (self.blamed().is_some() || completes_with(&[]))
            // A fault that this run did not get to may fail the other run, or under ULFM kill the rank that would.
            && (unfired.is_empty() || completes_with(&[&others[..], &unfired].concat()))
            && !self.struck_only_by_delay()
    }

    /// Whether the job would have been over before the blamed fault's time, but for faults that had healed by then.
    /// The failure is then the work of neither.
    fn struck_only_by_delay(&self) -> bool {
        let Some(blamed) = self.blamed().filter(|it| matches!(self.fault(it).trigger, Trigger::At(_))) else {
            return false;
        };
        let unhealed =
            self.fired_where(|it| it.id == blamed.id || it.heals.is_none_or(|time| time > blamed.at));
        unhealed.len() < self.monitors.fired.len()
            && self.reruns.with(&unhealed).is_some_and(|run| run.unfired.contains(&blamed.id))
    }

    fn fired_where(&self, test: impl Fn(&Fired) -> bool) -> Vec<FaultId> {
        self.monitors.fired.iter().filter(|fired| test(fired)).map(|fired| fired.id).collect()
    }
}
