//! `rankfall check`

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use indicatif::ProgressBar;
use rankfall_models::{Budget, Owner, Vocabulary};

use super::options::{BudgetArgs, JobsArgs, ScenarioArgs, positive, words};
use super::{Status, junit, output, sweep};
use crate::Error;
use crate::search::check::{Observer, Search, Settings, Summary, bufferings};
use crate::search::workers::Workers;

pub const USUAL_OUT: &str = "findings";

const EXAMPLES: &str = "\
The scenario's [check] table has `kinds`, `max_faults`, `deadline` and `allow`; --set changes those too.
Ctrl-C ends the search and keeps its findings. A second one ends the command at once.

Examples:
  rankfall check two-networks
  rankfall check two-networks --set job.stack=reference --runs 100000
  rankfall check mine.toml --systematic --set 'check.kinds=[\"kill\", \"link-down\"]'
  rankfall check mine.toml --only program --buffering any
  rankfall check mine.toml --allow names-the-cause --junit check.xml";

/// Search for faults and orders of matching under which a job hangs, lies or dies for no reason, and save the smallest cases
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    budget: BudgetArgs,
}

/// What to run.
#[derive(clap::Args, serde::Serialize, serde::Deserialize)]
pub struct PlanArgs {
    /// How many runs to make [default: 3000; with --systematic, all]
    #[arg(long, value_name = "N", value_parser = positive)]
    runs: Option<u64>,
    /// The same seed gives the same search [default: the scenario's]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    /// Try every single choice, and every single fault at every distinct protocol point, in place of random plans
    #[arg(long)]
    systematic: bool,
    /// Accept that this property breaks, or breaks after this cause; repeat it, or give a list with commas
    #[arg(long, value_name = "PROPERTY[:CAUSE]", value_delimiter = ',')]
    allow: Vec<String>,
    /// Fail only on the findings of this owner, and report the others
    #[arg(long, value_name = "OWNER", value_parser = words::<Owner>())]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    only: Option<String>,
    /// Whether a standard send may end before its receive; `any` tries every way [default: the scenario's]
    #[arg(long, value_name = "HOW", value_parser = PossibleValuesParser::new(bufferings()))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    buffering: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) scenario: ScenarioArgs,
}

/// Where the results go.
#[derive(clap::Args)]
pub struct ResultArgs {
    /// The folder for the findings
    #[arg(long, value_name = "DIR", default_value = USUAL_OUT)]
    pub(super) out: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Write JUnit XML, with a test case for each property
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        self.results.vet()?;
        let search = self.plan.plan(self.budget.budget())?;
        output::warn(search.warnings());
        let workers = Workers::new(self.jobs.pool()?, self.budget.budget());
        let terminal = Terminal::new(search.units())?;
        let tally = search.run(0..search.units(), &workers, &terminal);
        terminal.show_shrinking();
        let summary = search.conclude(&tally, &workers, &terminal);
        terminal.bar.finish_and_clear();
        self.results.give(summary)
    }
}

impl PlanArgs {
    pub(super) fn plan(&self, budget: Budget) -> Result<Search, Error> {
        let Self { runs, seed, systematic, .. } = *self;
        let settings = Settings {
            runs,
            seed,
            systematic,
            allow: self.allow.clone(),
            buffering: self.buffering.clone(),
            only: self.only.as_deref().and_then(Owner::from_name),
            ..Settings::default()
        };
        Search::new(self.scenario.load()?, &settings, budget)
    }
}

impl ResultArgs {
    /// A slip in a path should not cost a long search.
    pub(super) fn vet(&self) -> Result<(), Error> {
        if let Some(file) = self.out.ancestors().find(|path| path.exists()).filter(|path| !path.is_dir()) {
            return Err(Error::input(format!("--out needs a folder, and {} is a file", file.display())));
        }
        let folder = self.junit.as_ref().and_then(|path| path.parent());
        match folder.filter(|&folder| folder != Path::new("") && folder != self.out && !folder.is_dir()) {
            Some(folder) => Err(Error::input(format!("--junit: there is no folder {}", folder.display()))),
            None => Ok(()),
        }
    }

    /// What was found is printed even if it cannot be saved.
    pub(super) fn give(&self, mut summary: Summary) -> Result<Status, Error> {
        let saved = summary.save(&self.out);
        if self.json {
            output::print_json(&summary.json())?;
        } else {
            let mut page = output::page();
            summary.tell(&mut page);
            output::print_page(&page)?;
        }
        saved?;
        if let Some(path) = &self.junit {
            if path.parent() == Some(&self.out) {
                crate::files::make_folder(&self.out)?;
            }
            junit::write(path, "rankfall check", &cases(&summary))?;
        }
        Ok(match (summary.has_failed(), summary.is_complete()) {
            (true, _) => Status::Failed,
            (false, false) => Status::Incomplete,
            (false, true) => Status::Done,
        })
    }
}

fn cases(summary: &Summary) -> Vec<junit::Case> {
    let case = |name: &str, fault: Option<Status>, lines: Vec<String>| junit::Case {
        suite: summary.scenario.arguments(),
        name: name.into(),
        status: fault.unwrap_or(Status::Done),
        lines,
        took: Duration::ZERO,
    };
    let mut cases = Vec::new();
    for result in &summary.properties {
        let findings = summary.findings_of(result.property);
        let lines = findings.flat_map(|finding| [finding.title()].into_iter().chain(finding.lines()));
        cases.push(case(result.property, result.has_failed().then_some(Status::Failed), lines.collect()));
    }
    let divergence = summary.divergence();
    cases.push(case(
        "deterministic",
        divergence.as_ref().map(|_| Status::Failed),
        divergence.into_iter().collect(),
    ));
    cases.push(case(
        "complete",
        (!summary.is_complete()).then_some(Status::Incomplete),
        summary.shortfalls(),
    ));
    cases
}

/// The progress bar, and Ctrl-C.
struct Terminal {
    bar: ProgressBar,
}

static INTERRUPTED: OnceLock<Instant> = OnceLock::new();

impl Terminal {
    /// Shrinking may go on so long after a signal: a CI that cancels a job kills it soon after.
    const GRACE: Duration = Duration::from_secs(3);

    fn new(runs: u64) -> Result<Self, Error> {
        const AS_IF_KILLED: i32 = 130;
        let on_signal = || match INTERRUPTED.get() {
            // `timeout` signals both the command and its group, which is one request and not two.
            Some(first) if first.elapsed() > Duration::from_millis(100) => std::process::exit(AS_IF_KILLED),
            _ => _ = INTERRUPTED.set(Instant::now()),
        };
        ctrlc::set_handler(on_signal)
            .map_err(|cause| Error::input(format!("cannot watch for Ctrl-C: {cause}")))?;
        Ok(Self { bar: sweep::progress(Some(runs)) })
    }

    fn show_shrinking(&self) {
        self.bar.set_style(indicatif::ProgressStyle::default_spinner());
        self.bar.set_message("shrinking the findings");
    }
}

impl Observer for Terminal {
    fn ran(&self) {
        self.bar.inc(1);
    }

    fn stops_search(&self) -> bool {
        INTERRUPTED.get().is_some()
    }

    fn stops_shrinking(&self) -> bool {
        INTERRUPTED.get().is_some_and(|signalled| signalled.elapsed() > Self::GRACE)
    }
}
