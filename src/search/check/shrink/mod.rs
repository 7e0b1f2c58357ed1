//! Making a failing run small: fewer faults and choices, plainer triggers, and fewer ranks, steps and bytes.
//!
//! Each move offers only cases that are simpler than the one in hand, so shrinking ends.

mod choices;
mod deadlock;
mod faults;
mod job;

use rankfall_models::{Answer, Budget, Buffering, Choices, CutShort, Outcome, Owner};

pub(super) use self::faults::tidied;
use self::job::Cut;
pub(super) use self::job::named_ranks;
use super::decisions::Decisions;
use super::violation::Violation;
use super::{Case, Observer, Search};
use crate::search::workers::Workers;
use crate::{Report, files};

const MOST_ATTEMPTS: u64 = 2_000;
/// A finding may cost as many events as so many runs of the whole job, or else as many as these.
const WHOLE_RUNS: u64 = 40;
const LEAST_EVENTS: u64 = 20_000_000;
/// A simpler case changes the timing, so a race gets so many seeds in which to come back.
const RACE_SEEDS: u64 = 8;

/// Those with fewer choices, with a fault fewer, and then with one fault plainer.
pub(crate) fn simpler_plans(case: &Case) -> Vec<Case> {
    choices::fewer(case).chain(faults::simpler(case)).collect()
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
        let search = self.search;
        self.spend(&search.own, |budget| {
            let (case, report) = search.attempt(number, budget)?;
            let violation = Violation::of(case, &report, property);
            Ok((report, violation))
        })?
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
                None => break,
            }
        }
        // A fault may have done no more than to hold one message up.
        let may_be_an_order = best.owner == Owner::Program && !best.case.faults.is_empty();
        let pinned = may_be_an_order.then(|| self.pinned(&best.case)).flatten();
        pinned.and_then(|case| self.attempt(case.with_faults(Vec::new()), best.property)).unwrap_or(best)
    }

    /// Ever smaller cases, from the one that it is given. The property and the kind of cause stay as they are.
    pub fn shrink(&mut self, mut best: Violation) -> Vec<Violation> {
        let mut larger = Vec::new();
        let mut adopt = |best: &mut Violation, smaller| larger.push(std::mem::replace(best, smaller));
        while let Some(simpler) = self.first_alike(choices::fewer(&best.case), &best) {
            adopt(&mut best, simpler);
        }
        if best.case.job.is_program() {
            // A choice for the whole run may have done no more than to change which message came first.
            let (Choices { buffering, manner, .. }, usual) =
                (best.case.choices.clone(), best.case.plain().choices);
            let pinned = ((buffering, manner) != (usual.buffering, usual.manner))
                .then(|| self.pinned(&best.case))
                .flatten();
            let pinned = pinned.map(|case| case.with_buffering(usual.buffering).with_manner(usual.manner));
            if let Some(plainer) = self.first_alike(pinned, &best) {
                adopt(&mut best, plainer);
            }
            // Nothing says for which other jobs it is right, and each run of it is dear.
            while let Some(simpler) = self.first_alike(simpler_plans(&best.case), &best) {
                adopt(&mut best, simpler);
            }
            return larger.into_iter().chain([best]).collect();
        }
        let needs_choices = best.case.has_choices() && self.completes_by_the_clock(&best.case);
        self.seeds = if self.repeats(&best, 3) == 3 { 0 } else { RACE_SEEDS };
        // The job goes first: it makes every later attempt cheap.
        loop {
            let before = self.attempts;
            let mut last_gain = before;
            while let Some(smaller) = self.smaller_job(&best, needs_choices) {
                adopt(&mut best, smaller);
                last_gain = self.attempts;
            }
            while let Some(simpler) = self.first_alike(simpler_plans(&best.case), &best) {
                adopt(&mut best, simpler);
                last_gain = self.attempts;
            }
            if last_gain == before {
                break;
            }
        }
        let low_seeds = (1..best.case.seed.min(RACE_SEEDS)).map(|seed| best.case.with_seed(seed));
        self.seeds = 0;
        if let Some(plainer) = self.first_alike(low_seeds, &best) {
            adopt(&mut best, plainer);
        }
        larger.push(best);
        larger
    }

    /// A race of messages that the seed decided, with the fewest choices that make it break with so many seeds.
    pub fn without_race(&mut self, racy: &Violation, seeds: u64) -> Option<Violation> {
        let pinned = self.pinned(&racy.case)?;
        let mut always_breaks = |case: Case| {
            let mut breaks = |offset| {
                let found = self.attempt(case.with_seed(case.seed.wrapping_add(offset)), racy.property);
                found.filter(|found| found.is_like(racy))
            };
            let own = breaks(0)?;
            (1..seeds).all(|offset| breaks(offset).is_some()).then_some(own)
        };
        let mut best = always_breaks(pinned)?;
        loop {
            let fewer = choices::fewer(&best.case).find_map(&mut always_breaks);
            let Some(fewer) = fewer else { return Some(best) };
            best = fewer;
        }
    }

    /// With how many of its own seed and those after it the property breaks.
    pub fn repeats(&mut self, violation: &Violation, seeds: u64) -> u64 {
        let case = |offset| violation.case.with_seed(violation.case.seed.wrapping_add(offset));
        let others = (1..seeds).filter_map(|offset| self.attempt(case(offset), violation.property));
        1 + others.filter(|other| other.cause == violation.cause).count() as u64
    }

    /// Whether a case with no fault would complete, and keep the property, if no send waited for its receive.
    pub fn passes_when_buffered(&mut self, Violation { case, property, .. }: &Violation) -> bool {
        let passes = |report: &Report| {
            report.run.outcome == Outcome::Completed
                && report.violations().iter().all(|(name, _)| name != property)
        };
        let mut buffered = case.with_buffering(Buffering::Infinite);
        buffered.choices.made.retain(|choice| choice.answer != Answer::Buffered(false));
        case.faults.is_empty()
            && buffered.choices != case.choices
            && self.run(&buffered, passes) == Some(true)
    }

    /// What a scenario file does when it is loaded and run, as a user would.
    pub fn replay(&mut self, toml: String, like: &Violation) -> Option<Violation> {
        let scenario = &like.case.job.scenario;
        files::within_limit(toml.len(), "the finding").ok()?;
        let case = Case::of(&scenario.rewritten(scenario.name(), toml)).ok()?;
        let replayed = self.run(&case, |report| Violation::of(like.case.clone(), report, like.property))?;
        replayed.filter(|replayed| replayed.is_like(like))
    }

    /// Whether it stopped for want of time, and not of simpler cases.
    pub fn is_spent(&self) -> bool {
        self.attempts == 0 || self.events == 0 || self.observer.stops_shrinking()
    }

    /// With every question of order answered as its run answered it. `None` if it has none.
    fn pinned(&mut self, case: &Case) -> Option<Case> {
        if !self.search.has_open_questions() || self.is_spent() {
            return None;
        }
        let decisions = self.workers.within(&case.job.model, |budget| Decisions::of(case, budget)).ok()?;
        let mut pinned = case.clone();
        pinned.choices.made.extend(decisions.of_order.iter().map(|decision| decision.made));
        (pinned.choices != case.choices).then_some(pinned)
    }

    fn smaller_job(&mut self, best: &Violation, needs_choices: bool) -> Option<Violation> {
        let (spec, code) = (best.case.job.model.spec(), best.case.job.scenario.code());
        let is_of_steps = best.is_deadlock && !code.has_program();
        for cut in job::cuts(spec) {
            if self.is_spent() {
                return None;
            }
            // Nothing says for which other jobs the user's code is right.
            let would_mislead =
                if let Cut::Layout { .. } = cut { !code.is_empty() } else { code.judges_steps() };
            if would_mislead && !self.search.shrinks_own_job {
                continue;
            }
            let Some(case) = cut.apply(&best.case) else { continue };
            // Counts, times and limits were those of the larger job.
            let refitted: Vec<_> =
                faults::refitted(&case).into_iter().chain(choices::refitted(&case)).collect();
            let Some(found) = self.first_alike([case].into_iter().chain(refitted), best) else { continue };
            let is_same_bug = (!is_of_steps
                || self.keeps_pairs(&cut, &best.case) && self.waits_alike(&cut, &best.case, &found.case))
                && (!needs_choices || self.completes_by_the_clock(&found.case))
                && self.is_as_healthy(&found.case);
            if is_same_bug {
                return Some(found);
            }
        }
        None
    }

    /// With no fault and no choice, in several seeds. A cut that ends this has added a race of its own.
    fn completes_by_the_clock(&mut self, case: &Case) -> bool {
        let plain = case.plain();
        let mut seeds = (0..RACE_SEEDS).map(|offset| case.seed.wrapping_add(offset));
        seeds.all(|seed| {
            self.run(&plain.with_seed(seed), |report| report.run.outcome) == Some(Outcome::Completed)
        })
    }

    /// A cut must not make a job fail by itself, as dropping a send and keeping its receive would.
    fn is_as_healthy(&mut self, case: &Case) -> bool {
        if case.job.scenario.has_own_code() {
            // The user's code may be written for one size of job, and break in a new way at another.
            let is_sound =
                |report: &Report| report.run.outcome == Outcome::Completed && report.violations().is_empty();
            return self.run(&case.plain(), is_sound) == Some(true);
        }
        let (usual, has_own_faults) = (self.search.baseline.0, !self.search.own.faults.is_empty());
        let is_no_worse = |outcome| outcome == Outcome::Completed || outcome == usual && !has_own_faults;
        case.faults.is_empty()
            || self.run(&case.with_faults(Vec::new()), |report| report.run.outcome).is_some_and(is_no_worse)
    }

    fn first_alike(&mut self, cases: impl IntoIterator<Item = Case>, like: &Violation) -> Option<Violation> {
        cases.into_iter().find_map(|case| {
            [case.seed].into_iter().chain(1..=self.seeds).find_map(|seed| {
                self.attempt(case.with_seed(seed), like.property).filter(|violation| violation.is_like(like))
            })
        })
    }

    fn attempt(&mut self, case: Case, property: &'static str) -> Option<Violation> {
        if self.is_spent() {
            return None;
        }
        self.attempts -= 1;
        self.spend(&case, |budget| {
            let (case, report) = case.clone().run_as_granted(budget)?;
            let violation = Violation::of(case, &report, property);
            Ok((report, violation))
        })?
    }

    pub fn run<T: Send>(&mut self, case: &Case, keep: impl Fn(&Report) -> T + Sync) -> Option<T> {
        self.spend(case, |budget| {
            let report = case.run(budget)?;
            let kept = keep(&report);
            Ok((report, kept))
        })
    }

    /// Makes a run of the case's job, and charges its events to this finding.
    fn spend<T: Send>(
        &mut self,
        case: &Case,
        run: impl Fn(Budget) -> Result<(Report, T), CutShort> + Sync,
    ) -> Option<T> {
        let run = |budget: Budget| run(budget).map(|(report, kept)| (report.run.stats.events, kept));
        let (events, kept) = match self.workers.within(&case.job.model, run) {
            Ok((events, kept)) => (events, Some(kept)),
            Err(CutShort::Events { limit, .. }) => (limit, None),
            Err(_) => (0, None),
        };
        self.events = self.events.saturating_sub(events);
        kept
    }
}
