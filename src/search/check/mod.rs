//! The search for faults under which a property breaks.
//!
//! A [`Search`] numbers its runs, and the number alone decides a run's seed and faults. Any range of them runs on
//! its own, on any thread or machine, and gives a [`Tally`]. Tallies merge in any order to the same one, from
//! which [`Search::conclude`] shrinks the findings.

mod case;
mod fault_space;
mod finding;
mod json;
mod random;
mod shrink;
mod summary;
mod survey;
mod swarm;
mod systematic;
mod tally;
mod wording;

use std::ops::Range;
use std::sync::Arc;

use rankfall_models::spec::{Fault, FaultKind, Trigger};
use rankfall_models::{Budget, Outcome, OverBudget, Vocabulary};
use rayon::prelude::*;

pub(crate) use self::case::{Case, Job};
use self::fault_space::FaultSpace;
pub(crate) use self::finding::{Finding, file_name};
#[cfg(feature = "proptest")]
pub(crate) use self::shrink::simpler_plans;
pub(crate) use self::summary::Summary;
use self::survey::Survey;
use self::swarm::Swarm;
use self::systematic::Systematic;
pub(crate) use self::tally::Tally;
use super::workers::Workers;
use crate::error::over_budget;
use crate::text::{quote, series, suggest};
use crate::{Error, Scenario};

pub(crate) const USUAL_RUNS: u64 = 3_000;
/// One run in so many is made twice, to prove that it repeats.
const RERUN_EVERY: u64 = 50;

/// What is not given comes from the scenario.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// For a systematic search, the most to make.
    pub runs: Option<u64>,
    pub seed: Option<u64>,
    pub systematic: bool,
    pub max_faults: Option<usize>,
    pub kinds: Option<Vec<FaultKind>>,
    /// Besides those of `[check]`.
    pub allow: Vec<String>,
}

/// Hears how a search goes, and may end it early.
pub(crate) trait Observer: Sync {
    fn ran(&self) {}

    fn stops_search(&self) -> bool {
        false
    }

    /// What is not yet shrunk is then kept as it is.
    fn stops_shrinking(&self) -> bool {
        false
    }
}

impl Observer for () {}

pub(crate) struct Search {
    /// As the user gave it.
    scenario: Scenario,
    /// With the scenario's own faults, and the search's seed.
    own: Case,
    /// How that run ends, and after how many events.
    baseline: (Outcome, u64),
    space: FaultSpace,
    method: Method,
    runs: u64,
    allowed: Vec<&'static str>,
    warnings: Vec<String>,
}

enum Method {
    Swarm(Swarm),
    Systematic(Systematic),
}

impl Search {
    /// It runs the scenario once, to learn what there is to aim at.
    pub fn new(scenario: Scenario, settings: &Settings, budget: Budget) -> Result<Self, Error> {
        let checked = scenario.checked()?;
        let allowed = allowed(&scenario, settings)?;
        let faults: Vec<Fault> =
            checked.faults.iter().filter(|fault| fault.trigger != Trigger::Never).cloned().collect();
        let own =
            Case { job: Arc::new(Job::of(&scenario)?), seed: settings.seed.unwrap_or(checked.seed), faults };
        let (survey, report) = Survey::of(&own, budget).map_err(over_budget)?;
        let wanted = settings.kinds.as_ref().or(checked.search.kinds.as_ref());
        let space = FaultSpace::new(
            own.job.model.clone(),
            &survey,
            &report.run,
            wanted.map(Vec::as_slice),
            &checked.search.signals,
        );
        let mut warnings = idle_kinds(wanted, &space)?;
        if report.run.outcome != Outcome::Completed {
            let cause = report.cause().map(|cause| format!(" ({cause})")).unwrap_or_default();
            warnings.push(format!(
                "with no fault added the job ends as `{}`{cause}, so the search reaches only that far",
                report.run.outcome
            ));
        }
        let (method, runs) = if settings.systematic {
            let list = Systematic::new(&space, &survey);
            let runs = settings.runs.unwrap_or(u64::MAX).min(list.len() + 1);
            (Method::Systematic(list), runs)
        } else {
            let max_faults = settings.max_faults.unwrap_or(checked.search.max_faults);
            (Method::Swarm(Swarm { survey, max_faults }), settings.runs.unwrap_or(USUAL_RUNS))
        };
        let baseline = (report.run.outcome, report.run.stats.events);
        Ok(Self { scenario, own, baseline, space, method, runs, allowed, warnings })
    }

    /// How many runs it has, numbered from 0.
    pub fn units(&self) -> u64 {
        self.runs
    }

    /// How many numbers give a case, unless all do.
    #[cfg(feature = "proptest")]
    pub fn distinct_cases(&self) -> Option<u64> {
        matches!(self.method, Method::Systematic(_)).then_some(self.runs)
    }

    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    pub fn allowed(&self) -> &[&'static str] {
        &self.allowed
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The events of the run to which nothing is added.
    pub fn usual_events(&self) -> u64 {
        self.baseline.1
    }

    /// Run 0 adds no fault. Making a case may run the job, to aim a fault at what follows another.
    pub fn case(&self, number: u64, budget: Budget) -> Result<Case, OverBudget> {
        match &self.method {
            _ if number == 0 => Ok(self.own.clone()),
            Method::Swarm(swarm) => swarm.case(&self.own, &self.space, number, budget),
            Method::Systematic(list) => Ok(self.own.and(list.fault(number - 1))),
        }
    }

    pub fn run(&self, numbers: Range<u64>, workers: &Workers, observer: &dyn Observer) -> Tally {
        let one = |mut tally: Tally, number| {
            self.run_one(number, workers, &mut tally);
            observer.ran();
            tally
        };
        workers.install(|| {
            let numbers = numbers.into_par_iter().take_any_while(|_| !observer.stops_search());
            numbers.fold(Tally::default, one).reduce(Tally::default, Tally::merged)
        })
    }

    fn run_one(&self, number: u64, workers: &Workers, tally: &mut Tally) {
        let result = workers.within(&self.own.job.model, |budget| {
            let case = self.case(number, budget)?;
            let again =
                if number.is_multiple_of(RERUN_EVERY) { Some(case.run(budget)?.fingerprint()) } else { None };
            let report = case.run(budget)?;
            tally.add(number, &report, again.map(|fingerprint| fingerprint == report.fingerprint()));
            Ok(())
        });
        if let Err(cause) = result {
            tally.add_over_budget(number, &cause);
        }
    }
}

fn allowed(scenario: &Scenario, settings: &Settings) -> Result<Vec<&'static str>, Error> {
    let known = scenario.properties();
    let plain = |name: &str| name.trim().to_lowercase().replace('_', "-");
    let find = |name: &String| {
        known.iter().copied().find(|known| plain(known) == plain(name)).ok_or_else(|| {
            Error::input(format!("cannot allow {}: it is not a property", quote(name)))
                .help(suggest(name, &known))
        })
    };
    let own = scenario.checked()?.search.allow.iter().map(|property| Ok(property.name()));
    settings.allow.iter().map(find).chain(own).collect()
}

/// A search that can try nothing must not pass for one that found nothing.
fn idle_kinds(wanted: Option<&Vec<FaultKind>>, space: &FaultSpace) -> Result<Vec<String>, Error> {
    let idle = wanted.into_iter().flatten().filter(|kind| !space.kinds.contains(kind));
    let idle = series(idle.map(|kind| format!("`{kind}`")), "or");
    let message = format!("this job has nothing that a fault of kind {idle} could act on");
    match (idle.is_empty(), space.kinds.is_empty()) {
        (true, true) => Err(Error::input("the list of fault kinds to try is empty")),
        (false, true) => Err(Error::input(message).help(
            "network faults need two nodes, CMA faults two ranks on one, and `unmap` a step that sends",
        )),
        (false, false) => Ok(vec![message]),
        (true, false) => Ok(Vec::new()),
    }
}
