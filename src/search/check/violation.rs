//! A case that breaks a property, and what tells one bug from another.

use std::mem::{Discriminant, discriminant};

use rankfall_models::happening::{Happening, Trouble};
use rankfall_models::{CauseKind, Outcome, Owner, Property, Vocabulary};
use rankfall_stacks::{CallSite, Conduct};

use super::Case;
use crate::Report;
use crate::scenario::{NO_CAUSE, question_id};

#[derive(Clone)]
pub struct Violation {
    pub case: Case,
    pub property: &'static str,
    pub cause: &'static str,
    pub owner: Owner,
    /// How it broke.
    pub text: String,
    /// The guilty one first.
    pub calls: Vec<CallSite>,
    pub conduct: Conduct,
    /// See [`is_endless`].
    pub is_endless: bool,
    pub is_deadlock: bool,
    /// Every property that the run broke.
    pub broken: Vec<&'static str>,
    outcome: Outcome,
    first_error: Option<ErrorSite>,
}

/// Where in the stack a failure first became an error, whichever fault led there.
#[derive(Clone, Copy, PartialEq)]
enum ErrorSite {
    Library(Discriminant<Trouble>),
    Launch,
    LostProxy,
}

impl Violation {
    /// `None` if the case's run did not break the property.
    pub fn of(case: Case, report: &Report, property: &'static str) -> Option<Self> {
        let (violations, run) = (report.violations(), &report.run);
        let &(_, text) = violations.iter().find(|&&(name, _)| name == property)?;
        let first_error = run.chain().iter().find_map(|link| match &run.causes[link.id].what {
            Happening::Trouble { trouble, .. } => Some(ErrorSite::Library(discriminant(trouble))),
            Happening::LaunchFailed { .. } => Some(ErrorSite::Launch),
            Happening::ProxyLost { .. } => Some(ErrorSite::LostProxy),
            _ => None,
        });
        Some(Self {
            property,
            cause: report.cause().unwrap_or(NO_CAUSE),
            owner: case.job.scenario.code().owner(property, report),
            text: text.into(),
            calls: report.calls_behind(property),
            conduct: run.conduct.clone(),
            is_endless: is_endless(report, property),
            is_deadlock: run.is_deadlocked(),
            broken: violations.iter().map(|&(name, _)| name).collect(),
            outcome: run.outcome,
            first_error,
            case,
        })
    }

    /// Whether its cause would tell nothing.
    pub fn is_unprovoked(&self) -> bool {
        self.cause == NO_CAUSE
            || self.case.job.is_program()
                && CauseKind::from_name(self.cause).is_some_and(CauseKind::is_of_the_program)
    }

    /// A real program's bug may break one property in this order, and another in that.
    fn has_same_root(&self, other: &Self) -> bool {
        let is_apart = |it: &Self| {
            it.owner == Owner::Stack
                || !it.case.faults.is_empty()
                || it.property == Property::FreesHandles.name()
        };
        let shares_call = |call: &CallSite| {
            other.calls.iter().any(|it| {
                (it.function, &it.place) == (call.function, &call.place)
                    && (call.place.is_some() || it.rank == call.rank)
            })
        };
        let askers = |it: &Self| {
            Vec::from_iter(it.case.choices.made.iter().map(question_id).map(|(rank, kind, _)| (rank, kind)))
        };
        let shares_question = askers(self).iter().any(|asker| askers(other).contains(asker));
        self.case.job.is_program()
            && !is_apart(self)
            && !is_apart(other)
            && (shares_question || self.calls.iter().any(shares_call))
    }

    /// Whether it may stand for the larger case that it was shrunk from.
    pub fn is_like(&self, larger: &Self) -> bool {
        (self.cause, self.is_deadlock) == (larger.cause, larger.is_deadlock)
            && (self.is_endless || !larger.is_endless)
            && (self.outcome == larger.outcome || !larger.case.faults.is_empty())
    }

    /// Whether its run shows the other's bug too: it breaks that property, and fails in the same way.
    pub fn shows(&self, other: &Self) -> bool {
        let is_same_cause = self.cause == other.cause;
        let fails_alike = match self.owner {
            Owner::Program if self.property == other.property => self.text == other.text,
            Owner::Program => is_same_cause,
            Owner::Stack => {
                self.first_error == other.first_error && (is_same_cause || self.first_error.is_some())
            }
        };
        (self.owner, self.outcome) == (other.owner, other.outcome)
            && self.broken.contains(&other.property)
            && fails_alike
            || self.has_same_root(other)
    }
}

/// A wait for ever tells more than one that is only past the deadline, so it is not traded for that.
pub fn is_endless(report: &Report, property: &str) -> bool {
    property == Property::NoHang.name() && report.run.outcome == Outcome::Hung
}
