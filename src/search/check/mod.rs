//! The search for faults and choices under which a property breaks.
//!
//! A [`Search`] numbers its runs, and the number alone decides a run's seed, faults and choices. Any range of them runs on
//! its own, on any thread or machine, and gives a [`Tally`]. Tallies merge in any order to the same one, from
//! which [`Search::conclude`] shrinks the findings.

mod case;
mod choice_space;
mod decisions;
mod fault_space;
mod finding;
mod hiding;
mod json;
mod orders;
mod program;
mod random;
mod shrink;
mod summary;
mod survey;
mod swarm;
mod systematic;
mod tally;
mod violation;
mod wording;

use std::ops::Range;

use rankfall_models::faults::FaultKind;
use rankfall_models::{Budget, Buffering, CutShort, Outcome, Owner, Vocabulary};
use rayon::prelude::*;

pub(crate) use self::case::{Case, Job};
use self::choice_space::ChoiceSpace;
use self::fault_space::FaultSpace;
pub(crate) use self::finding::{Finding, file_name};
use self::program::Reach;
use self::random::Random;
#[cfg(feature = "proptest")]
pub(crate) use self::shrink::simpler_plans;
pub(crate) use self::summary::Summary;
use self::survey::Survey;
use self::swarm::Swarm;
use self::systematic::Systematic;
pub(crate) use self::tally::Tally;
use super::workers::Workers;
use crate::error::cut_short;
use crate::scenario::{Allowance, Unknown};
use crate::text::{quote, series, suggest};
use crate::{Error, Report, Scenario};

pub(crate) const USUAL_RUNS: u64 = 3_000;
/// One run in so many is made twice, to prove that it repeats.
const RERUN_EVERY: u64 = 50;
/// So many single deviations come before any combination. Later ones take turns with those.
const EARLY_SINGLES: u64 = 256;
/// The word for trying every way of buffering.
const ANY_BUFFERING: &str = "any";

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
    /// The name of a [`Buffering`], or `any`.
    pub buffering: Option<String>,
    /// Findings with another owner do not fail the search.
    pub only: Option<Owner>,
    /// Whether a job that runs the user's own code is shrunk as any other.
    pub shrinks_own_job: bool,
    /// Whether it will be [performed](Search::perform) in one piece, and so may plan as it goes.
    pub is_whole: bool,
}

/// Hears how a search goes, and may end it early.
pub(crate) trait Observer: Sync {
    fn ran(&self) {}

    fn stops_search(&self) -> bool {
        false
    }

    /// The search has then done what was asked of it.
    fn is_out_of_time(&self) -> bool {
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
    choices: ChoiceSpace,
    method: Method,
    /// The first runs. So many of them are the plain one and a program's extremes.
    listed: Vec<Case>,
    roots: usize,
    runs: u64,
    most_runs: u64,
    varies_buffering: bool,
    depends_on_time: bool,
    reach: Reach,
    returned_errors: u64,
    allowed: Vec<Allowance>,
    only: Option<Owner>,
    shrinks_own_job: bool,
    warnings: Vec<String>,
}

enum Method {
    Swarm(Swarm),
    Systematic(Systematic, Survey),
}

impl Search {
    /// It runs the scenario once, to learn what there is to aim at.
    pub fn new(scenario: Scenario, settings: &Settings, budget: Budget) -> Result<Self, Error> {
        let (scenario, mut varies_buffering) = with_buffering(scenario, settings.buffering.as_deref())?;
        let checked = scenario.checked()?;
        let allowed = allowed(&scenario, settings)?;
        let own = Case::of(&scenario)?.with_seed(settings.seed.unwrap_or(checked.seed));
        let is_program = own.job.is_program();
        varies_buffering |= is_program && !own.job.gives("job", "buffering");
        let (survey, report) = Survey::of(&own, budget).map_err(cut_short)?;
        let wanted = settings.kinds.as_ref().or(checked.search.kinds.as_ref());
        let space = FaultSpace::new(
            own.job.model.clone(),
            &survey,
            &report.run,
            wanted.map(Vec::as_slice),
            &checked.search.signals,
        );
        let choices = match is_program && (settings.is_whole || !survey.asks_order) {
            true => ChoiceSpace::closed(&own),
            false => ChoiceSpace::new(&own, &survey, varies_buffering, budget).map_err(cut_short)?,
        };
        let mut warnings = idle_kinds(wanted, &space)?;
        let conduct = &report.run.conduct;
        let mut listed = vec![own.clone()];
        listed.extend(
            program::extremes(&own, &survey, conduct, varies_buffering).into_iter().filter(|_| is_program),
        );
        let roots = listed.len();
        listed.extend(program::slow_ranks(&own, conduct));
        listed.extend(program::kills(&own, conduct));
        if report.run.outcome != Outcome::Completed && (!is_program || report.violations().is_empty()) {
            let cause = report.cause().map(|cause| format!(" ({cause})")).unwrap_or_default();
            warnings.push(format!(
                "with no fault added the job ends as `{}`{cause}, so the search reaches only that far",
                report.run.outcome
            ));
        }
        let adds_faults = !is_program || wanted.is_some();
        let (method, most_runs) = if settings.systematic && adds_faults {
            (Method::Systematic(Systematic::new(&space, &survey), survey), settings.runs.unwrap_or(u64::MAX))
        } else {
            let max_faults =
                settings.max_faults.unwrap_or(checked.search.max_faults) * usize::from(adds_faults);
            (Method::Swarm(Swarm { survey, max_faults }), settings.runs.unwrap_or(USUAL_RUNS))
        };
        let Settings { only, shrinks_own_job, .. } = *settings;
        let mut search = Self {
            scenario,
            own,
            baseline: (report.run.outcome, report.run.stats.events),
            space,
            choices,
            method,
            listed,
            roots,
            runs: 0,
            most_runs,
            varies_buffering,
            depends_on_time: program::depends_on_time(conduct),
            reach: Reach::Sample,
            returned_errors: conduct.returned_errors,
            allowed,
            only,
            shrinks_own_job,
            warnings,
        };
        search.runs = search.planned_runs();
        if !search.survey().asks_order && !search.depends_on_time && search.runs >= search.listed.len() as u64
        {
            search.reach = Reach::Everything;
        }
        Ok(search)
    }

    /// A program in which nothing more is open needs only the runs that are listed.
    fn planned_runs(&self) -> u64 {
        let listed = self.listed.len() as u64;
        self.most_runs.min(match &self.method {
            Method::Systematic(list, _) => listed + self.choices.singles() + list.len(),
            Method::Swarm(Swarm { max_faults: 0, .. })
                if self.own.job.is_program() && self.choices.singles() == 0 =>
            {
                listed
            }
            Method::Swarm(_) => u64::MAX,
        })
    }

    fn survey(&self) -> &Survey {
        let (Method::Swarm(Swarm { survey, .. }) | Method::Systematic(_, survey)) = &self.method;
        survey
    }

    fn has_open_questions(&self) -> bool {
        self.choices.singles() > 0 || self.own.job.is_program() && self.survey().asks_order
    }

    /// How many runs it has, numbered from 0.
    pub fn units(&self) -> u64 {
        self.runs
    }

    /// How many numbers give a case, unless all do.
    #[cfg(feature = "proptest")]
    pub fn distinct_cases(&self) -> Option<u64> {
        matches!(self.method, Method::Systematic(..)).then_some(self.runs)
    }

    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    pub fn allowed(&self) -> &[Allowance] {
        &self.allowed
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The events of the run to which nothing is added.
    pub fn usual_events(&self) -> u64 {
        self.baseline.1
    }

    /// Run 0 adds nothing. Making a case may run the job, to see what follows a fault or a choice.
    pub fn case(&self, number: u64, budget: Budget) -> Result<Case, CutShort> {
        let Some(earlier) = number.checked_sub(self.listed.len() as u64) else {
            return Ok(self.listed[number as usize].clone());
        };
        match &self.method {
            Method::Systematic(list, _) => {
                let with_fault = || self.own.and(list.fault(earlier - self.choices.singles()));
                Ok(self.choices.single(&self.own, earlier).unwrap_or_else(with_fault))
            }
            Method::Swarm(swarm) => match self.place_among_choices(swarm, earlier) {
                Some(place) => self.case_with_choices(swarm, number, place, budget),
                None => swarm.case(&self.own, &self.space, number, budget),
            },
        }
    }

    /// Where something is open, every other run varies it, or every run if no fault may be added.
    fn place_among_choices(&self, swarm: &Swarm, earlier: u64) -> Option<u64> {
        let every = if swarm.max_faults == 0 { 1 } else { 2 };
        (self.choices.singles() > 0 && earlier.is_multiple_of(every)).then_some(earlier / every)
    }

    fn case_with_choices(
        &self,
        swarm: &Swarm,
        number: u64,
        place: u64,
        budget: Budget,
    ) -> Result<Case, CutShort> {
        let single = match place.checked_sub(EARLY_SINGLES) {
            None => Some(place),
            Some(later) => later.is_multiple_of(2).then_some(EARLY_SINGLES + later / 2),
        };
        if let Some(case) = single.and_then(|single| self.choices.single(&self.own, single)) {
            return Ok(case);
        }
        // A stream apart from that of the faults.
        let mut random = Random::new(!self.own.seed, number);
        let case = match random.one_in(3) {
            true => swarm.case(&self.own, &self.space, number, budget)?,
            false => self.own.with_seed(random.seed()),
        };
        self.choices.combination(&case, &mut random, budget)
    }

    /// The run of this number, and the case that repeats it.
    fn attempt(&self, number: u64, budget: Budget) -> Result<(Case, Report), CutShort> {
        let case = self.case(number, budget)?;
        if number == 0 { case.run(budget).map(|report| (case, report)) } else { case.run_as_granted(budget) }
    }

    /// All of its runs.
    pub fn perform(&mut self, workers: &Workers, observer: &dyn Observer) -> Tally {
        if self.own.job.is_program() {
            return self.explore(workers, observer);
        }
        let tally = self.run(0..self.runs, workers, observer);
        if observer.is_out_of_time() {
            self.runs = tally.runs;
        }
        tally
    }

    pub fn run(&self, numbers: Range<u64>, workers: &Workers, observer: &dyn Observer) -> Tally {
        let one = |mut tally: Tally, number| {
            self.run_one(number, workers, &mut tally, |budget| self.attempt(number, budget));
            observer.ran();
            tally
        };
        workers.install(|| {
            let numbers = numbers.into_par_iter().take_any_while(|&number| {
                !observer.stops_search() && (number == 0 || !observer.is_out_of_time())
            });
            numbers.fold(Tally::default, one).reduce(Tally::default, Tally::merged)
        })
    }

    fn run_one(
        &self,
        number: u64,
        workers: &Workers,
        tally: &mut Tally,
        mut attempt: impl FnMut(Budget) -> Result<(Case, Report), CutShort> + Send,
    ) {
        let result = workers.within(&self.own.job.model, |budget| {
            let first =
                number.is_multiple_of(RERUN_EVERY).then(|| self.attempt(number, budget)).transpose()?;
            let first = first.map(|(_, report)| report.fingerprint());
            let (case, report) = attempt(budget)?;
            tally.add(number, &report, first.map(|first| first == report.fingerprint()));
            let is_reordered =
                !case.job.is_program() && case.faults.is_empty() && case.choices != self.own.choices;
            if is_reordered && (self.baseline.0, report.run.outcome) == (Outcome::Completed, Outcome::Aborted)
            {
                tally.add_reordered_abort(number, &case, &report);
            }
            Ok(())
        });
        if let Err(cause) = result {
            tally.add_over_budget(number, &cause);
        }
    }
}

/// A fixed buffering becomes the scenario's. The flag says whether the search is to vary it.
fn with_buffering(scenario: Scenario, word: Option<&str>) -> Result<(Scenario, bool), Error> {
    let Some(word) = word else { return Ok((scenario, false)) };
    match Buffering::from_name(word) {
        Some(fixed) => Ok((scenario.set("job.buffering", fixed), false)),
        None if word.trim().eq_ignore_ascii_case(ANY_BUFFERING) => Ok((scenario, true)),
        None => Err(Error::input(format!("{} is not a way of buffering", quote(word)))
            .help(suggest(word, bufferings()))),
    }
}

/// The words that [`Settings::buffering`] takes.
pub(crate) fn bufferings() -> impl Iterator<Item = &'static str> {
    Buffering::ALL.iter().map(|buffering| buffering.name()).chain([ANY_BUFFERING])
}

fn allowed(scenario: &Scenario, settings: &Settings) -> Result<Vec<Allowance>, Error> {
    let known = scenario.properties();
    let find = |text: &String| {
        Allowance::among(&known, text).map_err(|Unknown { word, expected, help }| {
            let subject = if word == *text { "it".into() } else { quote(&word) };
            Error::input(format!("cannot allow {}: {subject} is not {expected}", quote(text))).help(help)
        })
    };
    settings.allow.iter().map(find).chain(scenario.checked()?.search.allow.iter().copied().map(Ok)).collect()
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
