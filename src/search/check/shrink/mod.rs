//! Making a failing run small: fewer faults, plainer triggers, and fewer ranks, steps and bytes.
//!
//! Each move offers only cases that are simpler than the one in hand, so shrinking ends.

mod faults;
mod job;

use rankfall_models::{Budget, Outcome, OverBudget, Property, Verdict, Vocabulary};

pub(crate) use self::faults::simpler_plans;
pub(super) use self::faults::tidied;
pub(super) use self::job::named_ranks;
use super::tally::NO_CAUSE;
use super::{Case, Observer, Search};
use crate::Report;
use crate::search::workers::Workers;

const MOST_ATTEMPTS: u64 = 2_000;
/// A finding may cost as many events as so many runs of the whole job, or else as many as these.
const WHOLE_RUNS: u64 = 40;
const LEAST_EVENTS: u64 = 20_000_000;
/// A simpler case changes the timing, so a race gets so many seeds in which to come back.
const RACE_SEEDS: u64 = 8;

/// A case that breaks a property.
#[derive(Clone)]
pub struct Violation {
    pub case: Case,
    pub property: &'static str,
    pub cause: &'static str,
    /// How it broke.
    pub text: String,
    /// See [`is_endless`].
    pub is_endless: bool,
}

impl Violation {
    fn is_like(&self, other: &Self) -> bool {
        self.cause == other.cause && (self.is_endless || !other.is_endless)
    }
}

/// A wait for ever tells more than one that is only past the deadline, so it is not traded for that.
pub fn is_endless(report: &Report, property: &str) -> bool {
    property == Property::NoHang.name() && report.run.outcome == Outcome::Hung
}

pub struct Shrinker<'a> {
    search: &'a Search,
    workers: &'a Workers,
    observer: &'a dyn Observer,
    attempts: u64,
    events: u64,
    /// Besides a case's own.
    seeds: u64,
}

impl<'a> Shrinker<'a> {
    pub fn new(search: &'a Search, workers: &'a Workers, observer: &'a dyn Observer) -> Self {
        let events = LEAST_EVENTS.max(search.usual_events().saturating_mul(WHOLE_RUNS));
        Self { search, workers, observer, attempts: MOST_ATTEMPTS, events, seeds: 0 }
    }

    /// `None` if the run no longer breaks it, which only a program that is not deterministic can do.
    pub fn witness(&mut self, number: u64, property: &'static str) -> Option<Violation> {
        let case = self.workers.within(&self.search.own.job.model, |budget| self.search.case(number, budget));
        self.violation(case.ok()?, property)
    }

    /// Drops every fault without which the property still breaks. What is left may have another cause.
    pub fn drop_faults(&mut self, mut best: Violation) -> Violation {
        loop {
            let fewer: Vec<_> = faults::fewer(&best.case).collect();
            let still: Vec<_> =
                fewer.into_iter().filter_map(|case| self.attempt(case, best.property)).collect();
            match still
                .into_iter()
                .min_by_key(|violation| (violation.cause != best.cause, !violation.is_endless))
            {
                Some(violation) => best = violation,
                None => return best,
            }
        }
    }

    /// The property and the kind of cause stay as they are.
    pub fn shrink(&mut self, mut best: Violation) -> Violation {
        self.seeds = if self.repeats(&best, 3) == 3 { 0 } else { RACE_SEEDS };
        // The job goes first: it makes every later attempt cheap.
        loop {
            let before = self.attempts;
            let mut last_gain = before;
            while let Some(smaller) = self.smaller_job(&best) {
                (best, last_gain) = (smaller, self.attempts);
            }
            while let Some(simpler) = self.first_alike(simpler_plans(&best.case), &best) {
                (best, last_gain) = (simpler, self.attempts);
            }
            if last_gain == before {
                break;
            }
        }
        let low_seeds = (1..best.case.seed.min(RACE_SEEDS)).map(|seed| Case { seed, ..best.case.clone() });
        self.seeds = 0;
        self.first_alike(low_seeds, &best).unwrap_or(best)
    }

    /// With how many of its own seed and those after it the property breaks.
    pub fn repeats(&mut self, violation: &Violation, seeds: u64) -> u64 {
        let case = |offset| Case { seed: violation.case.seed.wrapping_add(offset), ..violation.case.clone() };
        let others = (1..seeds).filter_map(|offset| self.attempt(case(offset), violation.property));
        1 + others.filter(|other| other.cause == violation.cause).count() as u64
    }

    /// Whether it stopped for want of time, and not of simpler cases.
    pub fn is_spent(&self) -> bool {
        self.attempts == 0 || self.events == 0 || self.observer.stops_shrinking()
    }

    fn smaller_job(&mut self, best: &Violation) -> Option<Violation> {
        for cut in job::cuts(best.case.job.model.spec()) {
            if self.is_spent() {
                return None;
            }
            let Some(case) = cut.apply(&best.case) else { continue };
            // Counts, times and limits were those of the larger job.
            let refitted = faults::refitted(&case);
            let found = self.first_alike([case].into_iter().chain(refitted), best);
            if let Some(found) = found.filter(|found| self.is_as_healthy(&found.case)) {
                return Some(found);
            }
        }
        None
    }

    /// A cut must not make a job fail by itself, as dropping a send and keeping its receive would.
    fn is_as_healthy(&mut self, case: &Case) -> bool {
        if case.job.scenario.has_own_code() {
            // The user's code may be written for one size of job, and break in a new way at another.
            let is_sound =
                |report: &Report| report.run.outcome == Outcome::Completed && report.violations().is_empty();
            return self.run(&case.with_faults(Vec::new()), is_sound) == Some(true);
        }
        let healthy = case.faults.is_empty()
            || self.search.baseline.0 != Outcome::Completed && self.search.own.faults.is_empty();
        healthy
            || self.run(&case.with_faults(Vec::new()), |report| report.run.outcome)
                == Some(Outcome::Completed)
    }

    fn first_alike(&mut self, cases: impl IntoIterator<Item = Case>, like: &Violation) -> Option<Violation> {
        cases.into_iter().find_map(|case| {
            [case.seed].into_iter().chain(1..=self.seeds).find_map(|seed| {
                self.attempt(Case { seed, ..case.clone() }, like.property)
                    .filter(|violation| violation.is_like(like))
            })
        })
    }

    fn attempt(&mut self, case: Case, property: &'static str) -> Option<Violation> {
        if self.is_spent() {
            return None;
        }
        self.attempts -= 1;
        self.violation(case, property)
    }

    fn violation(&mut self, case: Case, property: &'static str) -> Option<Violation> {
        let judge = |report: &Report| match report.verdicts().find(|&(name, _)| name == property)? {
            (_, Verdict::Broken(text)) => {
                Some((report.cause().unwrap_or(NO_CAUSE), text.clone(), is_endless(report, property)))
            }
            _ => None,
        };
        let (cause, text, is_endless) = self.run(&case, judge)??;
        Some(Violation { case, property, cause, text, is_endless })
    }

    fn run<T: Send>(&mut self, case: &Case, keep: impl Fn(&Report) -> T + Sync) -> Option<T> {
        let run = |budget: Budget| case.run(budget).map(|report| (report.run.stats.events, keep(&report)));
        let (events, kept) = match self.workers.within(&case.job.model, run) {
            Ok((events, kept)) => (events, Some(kept)),
            Err(OverBudget::Events { limit, .. }) => (limit, None),
            Err(_) => (0, None),
        };
        self.events = self.events.saturating_sub(events);
        kept
    }
}
