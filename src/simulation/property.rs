//! The properties that come with the user's own code.

use std::fmt::Display;
use std::sync::Arc;

use rankfall_models::spec::ErrorMode;
use rankfall_models::{Outcome, Owner, Property, Verdict, Vocabulary};

use super::UserCode;
use crate::program::guard::{guarded, in_one_line};
use crate::text::{quote, thousands};
use crate::{Error, Report};

const NO_PANIC: &str = "no-panic";
const RECOVERS: &str = "recovers";
/// Of the groups of ranks that wait in a hang, so many are told.
const MOST_WAITS: usize = 3;

pub(super) type Judge = Arc<dyn Fn(&Report) -> Verdict<String> + Send + Sync>;

/// What a [property](crate::Scenario::property) may give.
///
/// | Type | It holds | It is broken | It does not apply |
/// |---|---|---|---|
/// | `()` | if nothing panics | | |
/// | `bool` | `true` | `false` | |
/// | `Result<(), impl Display>` | `Ok` | `Err`, which says how | |
/// | `Option` of any of these | | | `None` |
pub trait Judgement: sealed::Sealed {}

impl<J: sealed::Sealed> Judgement for J {}

mod sealed {
    pub trait Sealed {
        fn judgement(self) -> Option<Result<(), String>>;
    }
}

impl sealed::Sealed for () {
    fn judgement(self) -> Option<Result<(), String>> {
        Some(Ok(()))
    }
}

impl sealed::Sealed for bool {
    fn judgement(self) -> Option<Result<(), String>> {
        self.then_some(()).ok_or("It gave false.").judgement()
    }
}

impl<E: Display> sealed::Sealed for Result<(), E> {
    fn judgement(self) -> Option<Result<(), String>> {
        Some(self.map_err(|how| in_one_line(&how.to_string())))
    }
}

impl<J: Judgement> sealed::Sealed for Option<J> {
    fn judgement(self) -> Option<Result<(), String>> {
        self?.judgement()
    }
}

pub(super) fn judge<J: Judgement>(judge: impl Fn(&Report) -> J + Send + Sync + 'static) -> Judge {
    Arc::new(move |report| match guarded(|| judge(report).judgement()) {
        Ok(Some(Ok(()))) => Verdict::Held,
        Ok(Some(Err(how))) => Verdict::Broken(how),
        Ok(None) => Verdict::NotApplicable,
        Err(panicked) => Verdict::Broken(format!("It {panicked}")),
    })
}

impl UserCode {
    /// Those that it adds to the simulator's.
    pub fn properties(&self) -> impl Iterator<Item = &'static str> {
        let implied = [self.acts().then_some(NO_PANIC), self.has_program().then_some(RECOVERS)];
        implied.into_iter().flatten().chain(self.properties.iter().map(|&(name, _)| name))
    }

    /// Whether runs are judged by this one of the simulator's. A deadlock of the user's own code breaks `no-hang`,
    /// and a property of theirs may take the name of one of the program's.
    pub fn is_judged_by(&self, property: Property) -> bool {
        let is_replaced = || self.properties.iter().any(|&(name, _)| name == property.name());
        property.owner() == Owner::Stack || !self.acts() && !is_replaced()
    }

    /// Who has to mend a property that broke in this run.
    pub fn owner(&self, name: &str, report: &Report) -> Owner {
        let notes = &report.notes;
        match Property::ALL.iter().find(|property| property.name() == name) {
            // A program that has been told of a failure is the one to get past it.
            Some(Property::NoHang)
                if self.has_program()
                    && (report.run.is_deadlocked() || notes.has_met_error || notes.spun.is_some()) =>
            {
                Owner::Program
            }
            Some(Property::NoHang) if report.run.hangs_past_declared_deaths() => Owner::Program,
            Some(property) => property.owner(),
            None => Owner::Program,
        }
    }

    /// Whether a property of the user's may rely on what the scenario's steps do.
    pub fn judges_steps(&self) -> bool {
        !self.properties.is_empty() && !self.has_program()
    }

    pub fn vet(&self) -> Result<(), Error> {
        let of_the_stack = Property::ALL.iter().filter(|property| property.owner() == Owner::Stack);
        let mut taken: Vec<_> = of_the_stack.map(|property| property.name()).collect();
        taken.extend([NO_PANIC, RECOVERS]);
        for &(name, _) in &self.properties {
            if name.trim().is_empty() {
                return Err(Error::input("a property needs a name"));
            }
            if taken.contains(&name) {
                return Err(Error::input(format!("two properties are named {}", quote(name))));
            }
            taken.push(name);
        }
        Ok(())
    }

    /// Gives the report a verdict for each of [`Self::properties`].
    pub fn judge(&self, report: &mut Report) {
        let held_unless = |breach: &Option<String>| Verdict::held_unless(breach.clone());
        report.run.verdicts.retain(|&(property, _)| self.is_judged_by(property));
        if self.acts() {
            judge_hang(report);
            report.own_verdicts.push((NO_PANIC, held_unless(&report.notes.panicked)));
        }
        if self.has_program() {
            let verdict = match report.run.model.spec().job.errors {
                ErrorMode::Ulfm if report.notes.has_met_error => held_unless(&report.notes.gave_up),
                _ => Verdict::NotApplicable,
            };
            report.own_verdicts.push((RECOVERS, verdict));
        }
        for (name, judge) in &self.properties {
            let verdict = judge(report);
            report.own_verdicts.push((name, verdict));
        }
    }
}

/// A deadlock that needs no fault is not held against a stack, but here the code that made it is under test.
fn judge_hang(Report { run, notes, .. }: &mut Report) {
    if run.outcome != Outcome::Hung && notes.spun.is_none() {
        return;
    }
    let waits = run.waiting().into_iter().take(MOST_WAITS).map(|wait| wait.text);
    let first = notes.spun.clone().unwrap_or_else(|| "The job waits for ever.".into());
    let assumed = notes.polling.first_key_value().map(|(rank, &polls)| {
        format!("Rank {rank}'s loop is taken to be endless, after {} polls in vain.", thousands(polls))
    });
    let how = [first].into_iter().chain(waits).chain(assumed).collect::<Vec<_>>().join(" ");
    run.set_verdict(Property::NoHang, Verdict::Broken(how));
}
