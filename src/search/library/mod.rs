//! The search, as a user's tests call it.

mod findings;
mod plan;
mod regressions;
#[cfg(feature = "proptest")]
mod strategy;

use std::path::PathBuf;

use rankfall_models::faults::FaultKind;
use rankfall_models::spec::ErrorMode;
use rankfall_models::{Budget, Vocabulary};

pub use self::findings::{Finding, Findings};
pub use self::plan::FaultPlan;
use self::regressions::Regressions;
#[cfg(feature = "proptest")]
pub use self::strategy::FaultPlans;
use crate::error::cut_short;
use crate::program::rust::MOST_LATE_POLLS;
use crate::search::check::{self, Search, Settings, Tally};
use crate::search::workers::Workers;
use crate::text::{quote, suggest};
use crate::{Error, Outcome, Scenario};

/// A run may take as many events as so many runs with no fault.
const USUAL_RUNS_PER_RUN: u64 = 100;
/// Enough for a transport's timers to run to the deadline.
const FOR_RETRIES: u64 = 10_000_000;
/// Enough for a rank to be seen to fail for ever. A program's events are slow, so it gets no more than it needs.
const FOR_EACH_RANK: u64 = 50_000;
/// The same where each failure may be followed by an agreement, with all its messages.
const FOR_EACH_SURVIVOR: u64 = 200_000;
const FIRST_BATCH: u64 = 8;

/// A search for faults and orders of matching under which a property breaks, as `rankfall check` makes it.
///
/// What is not set here comes from the scenario's `[check]`. The same settings always give the same result.
///
/// ```
/// use rankfall::Scenario;
///
/// let job = "cluster.nodes = 2\njob.stack = 'reference'\nstep = [{ op = 'allreduce', size = 8 }]";
/// Scenario::parse(job)?.check().runs(100).kinds(["kill", "link-down"]).assert();
/// # Ok::<(), rankfall::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is checked until `assert` or `run` is called"]
pub struct Check {
    scenario: Scenario,
    settings: Settings,
    kinds: Option<Vec<String>>,
    jobs: usize,
    max_events: Option<u64>,
    regressions: Regressions,
}

impl Scenario {
    /// Prepares a search for faults that break a property. They are added to the scenario's own.
    pub fn check(&self) -> Check {
        Check {
            scenario: self.clone(),
            settings: Settings::default(),
            kinds: None,
            jobs: 0,
            max_events: None,
            regressions: Regressions::default(),
        }
    }
}

impl Check {
    /// How many runs to make; 3,000 by default. The first adds no fault.
    pub fn runs(mut self, runs: u64) -> Self {
        self.settings.runs = Some(runs);
        self
    }

    /// Another seed gives other runs.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// The most faults to add to one run; 3 by default. With 0, only the timing and what MPI leaves open vary.
    pub fn max_faults(mut self, faults: usize) -> Self {
        self.settings.max_faults = Some(faults);
        self
    }

    /// Tries only these kinds of fault, such as `kill` and `link-down`; `rankfall list faults` has them all.
    pub fn kinds(self, kinds: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { kinds: Some(kinds.into_iter().map(Into::into).collect()), ..self }
    }

    /// Tries every single fault at every distinct protocol point, and every single other answer to a wildcard
    /// or a wait for any request, in place of random plans.
    pub fn systematic(mut self) -> Self {
        self.settings.systematic = true;
        self
    }

    /// Whether a standard send may end before its receive: `zero` for never, `infinite` for always, `stack` for as
    /// the stack's eager limits have it, or `any` to try them all. By default it is the scenario's `job.buffering`.
    ///
    /// ```
    /// let job = "job = { stack = 'reference', ranks = 2 }
    ///            step = [{ op = 'send', peer = 'next' }, { op = 'recv', peer = 'prev' }]";
    /// let found = rankfall::Scenario::parse(job)?.check().runs(10).buffering("any").run()?;
    /// assert_eq!(found.findings()[0].property(), "no-deadlock");
    /// # Ok::<(), rankfall::Error>(())
    /// ```
    pub fn buffering(mut self, buffering: &str) -> Self {
        self.settings.buffering = Some(buffering.into());
        self
    }

    /// Lets a finding have fewer ranks and steps than the scenario, though it runs your code.
    ///
    /// Call it if your program, transport and properties are right for a job of any size. Otherwise a finding could
    /// fail for its size alone, and go on failing once the bug is mended.
    pub fn shrink_job(mut self) -> Self {
        self.settings.shrinks_own_job = true;
        self
    }

    /// Lets this property break, or with `PROPERTY:CAUSE`, break after that cause. It may be called again for another.
    pub fn allow(mut self, property: &str) -> Self {
        self.settings.allow.push(property.into());
        self
    }

    /// How many threads to use; by default, or with 0, one for each core.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// A run that needs more events, or more calls of your program, ends the search and fails it: your code may be
    /// in an endless loop.
    /// By default it is 100 times those of a run with no fault added, with a floor for small jobs.
    pub fn max_events(self, events: u64) -> Self {
        Self { max_events: Some(events), ..self }
    }

    /// Saves each shrunk failure in this folder as a scenario, and replays all that it holds before any new run.
    /// Give each test a folder of its own, and commit it.
    pub fn regressions(self, folder: impl Into<PathBuf>) -> Self {
        Self { regressions: Regressions(Some(folder.into())), ..self }
    }

    /// Searches, and shrinks what it finds.
    ///
    /// # Errors
    ///
    /// When the scenario or a setting is invalid, or a regression cannot be read or saved. Also when the search
    /// would pass and prove nothing: the job fails with no fault at all, or never uses your transport.
    pub fn run(&self) -> Result<Findings, Error> {
        let (search, budget) = self.search()?;
        let recurred = self.regressions.recurring(&self.scenario, search.allowed(), budget)?;
        if !recurred.is_empty() {
            return Ok(Findings::recurred(recurred));
        }
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.jobs).build();
        let workers = Workers::new(
            threads.map_err(|cause| Error::input(format!("cannot start threads: {cause}")))?,
            budget,
        );
        let mut tally = Tally::default();
        // Batches grow, so that an endless loop costs few whole budgets.
        while tally.runs < search.units() && !tally.is_over_budget() {
            let batch = tally.runs..search.units().min(tally.runs.saturating_mul(2).max(FIRST_BATCH));
            tally = tally.merged(search.run(batch, &workers, &()));
        }
        let mut summary = search.conclude(&tally, &workers, &());
        for bug in &mut summary.findings {
            self.save(bug)?;
            bug.duplicates.iter_mut().try_for_each(|duplicate| self.save(duplicate))?;
        }
        let findings = Findings::searched(summary, budget);
        if findings.passed() {
            refuse_vacuous(&search, budget)?;
        }
        Ok(findings)
    }

    /// Searches, and panics with the shrunk plan unless the search [passed](Findings::passed).
    #[track_caller]
    pub fn assert(&self) {
        match self.run() {
            Ok(findings) => assert!(findings.passed(), "\n{findings}"),
            Err(error) => panic!("\n{error}"),
        }
    }

    fn save(&self, finding: &mut check::Finding) -> Result<(), Error> {
        if finding.replays {
            finding.file =
                self.regressions.save(&finding.violation.case, &finding.title(), &finding.to_toml())?;
        }
        Ok(())
    }

    fn search(&self) -> Result<(Search, Budget), Error> {
        if self.settings.runs == Some(0) {
            return Err(Error::input("a check needs at least one run"));
        }
        let kinds = self.kinds.as_ref().map(|names| names.iter().map(|name| fault_kind(name)).collect());
        let settings = Settings { kinds: kinds.transpose()?, ..self.settings.clone() };
        let whole = Budget::default();
        let budget = |usual| Budget { events: self.max_events.unwrap_or(usual), ..whole };
        let search = Search::new(self.scenario.clone(), &settings, budget(whole.events))?;
        let (code, job) = (self.scenario.code(), &self.scenario.checked()?.model.spec().job);
        let each = if job.errors == ErrorMode::Ulfm { FOR_EACH_SURVIVOR } else { FOR_EACH_RANK };
        let ranks = u64::from(job.ranks);
        let least = match code.has_program() && !code.has_transport() {
            true => (each * ranks).max(MOST_LATE_POLLS + FOR_EACH_RANK * ranks).min(FOR_RETRIES),
            false => FOR_RETRIES,
        };
        let events = search.usual_events().saturating_mul(USUAL_RUNS_PER_RUN).max(least);
        Ok((search, budget(events)))
    }
}

fn fault_kind(name: &str) -> Result<FaultKind, Error> {
    let names = FaultKind::ALL.iter().map(|kind| kind.name());
    let unknown =
        || Error::input(format!("{} is not a kind of fault", quote(name))).help(suggest(name, names));
    FaultKind::from_name(name).ok_or_else(unknown)
}

fn refuse_vacuous(search: &Search, budget: Budget) -> Result<(), Error> {
    let healthy = search.case(0, budget).and_then(|case| case.plain().run(budget)).map_err(cut_short)?;
    if healthy.outcome() != Outcome::Completed {
        let error = Error::input(format!(
            "with no fault at all the job ends as `{}`, so a check proves nothing",
            healthy.run.outcome
        ));
        return Err(healthy.chain().iter().take(3).fold(error, Error::help));
    }
    if search.scenario().code().has_transport() && !healthy.notes.has_carried {
        return Err(Error::input("the job sends nothing over your transport, so a check proves nothing")
            .help("it needs two nodes or more, and steps or a program that send messages between them"));
    }
    Ok(())
}
