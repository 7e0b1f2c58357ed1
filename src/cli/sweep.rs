//! `rankfall sweep`

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};

use super::options::{BudgetArgs, JobsArgs, ScenarioArgs};
use super::{Status, output};
use crate::search::sweep::{Axis, Method, ParameterSpace, Sweep};
use crate::search::workers::Workers;
use crate::{Error, files};

const EXAMPLES: &str = "\
Values:
  2..32  0..100+10  64..4096*2    A range with both ends: every value, in steps, or multiplied
  1KiB..1GiB*4  10s..60s+10s      Sizes, times, rates and shares have ranges too
  tcp,verbs  '[\"rc,sm\", \"tcp\"]'   A list, or a TOML array

A run fails unless its job completes. A point that is invalid or over budget is marked, and the sweep goes on.

Examples:
  rankfall sweep disconnect-above-ten-nodes --vary cluster.nodes=2..32 --plot edge.svg
  rankfall sweep mine.toml --vary cluster.nodes=2..100000 --bisect
  rankfall sweep mine.toml --vary 'cluster.nodes=2..64*2' --vary job.env.FI_PROVIDER=tcp,verbs";

/// Find where a job breaks: its failure rate over one or two keys, the edge, and the resource behind it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// Search a long range for its edge, without running every value
    #[arg(long)]
    bisect: bool,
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
    /// A dotted key and its values; give it once or twice
    #[arg(long, value_name = "KEY=VALUES", required = true, num_args = 1)]
    vary: Vec<String>,
    /// Runs at each point, from the scenario's seed on [default: 20; with --bisect 8, at the edge]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub(super) seeds: Option<u32>,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) scenario: ScenarioArgs,
}

/// Where the results go.
#[derive(clap::Args)]
pub struct ResultArgs {
    /// Print the result as JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Write a row for each point
    #[arg(long, value_name = "FILE")]
    pub(super) csv: Option<PathBuf>,
    /// Write an SVG figure: a curve for one key, a heat map for two
    #[arg(long, value_name = "FILE")]
    pub(super) plot: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        let plan = self.plan.plan(if self.bisect { Method::Bisect } else { Method::Grid })?;
        self.results.vet()?;
        let workers = Workers::new(self.jobs.pool()?, self.budget.budget());
        let progress = progress((!self.bisect).then(|| plan.units()));
        let sweep = plan.run_all(&workers, &|| progress.inc(1));
        progress.finish_and_clear();
        self.results.give(&sweep)
    }
}

impl PlanArgs {
    pub(super) fn plan(&self, method: Method) -> Result<ParameterSpace, Error> {
        let axes = self.vary.iter().map(|argument| Axis::parse(argument)).collect::<Result<_, _>>()?;
        ParameterSpace::new(self.scenario.open()?, axes, self.seeds(method), method)
    }

    pub(super) fn seeds(&self, method: Method) -> u32 {
        self.seeds.unwrap_or(if method == Method::Bisect { 8 } else { 20 })
    }
}

impl ResultArgs {
    /// A slip in a path should not cost a long sweep.
    pub(super) fn vet(&self) -> Result<(), Error> {
        self.csv.iter().chain(&self.plot).try_for_each(|path| files::reserve(path, None))?;
        let ending = self.plot.as_ref().and_then(|path| path.extension()?.to_str()).map(str::to_lowercase);
        match ending.as_deref() {
            Some(ending @ ("png" | "pdf" | "jpg" | "jpeg" | "eps")) => {
                Err(Error::input(format!("--plot writes SVG, not .{ending}"))
                    .help("name a .svg file, and convert it with rsvg-convert or Inkscape"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn give(&self, sweep: &Sweep) -> Result<Status, Error> {
        sweep.vet()?;
        let breaches = sweep.breaches();
        output::warn(sweep.warnings());
        output::warn(&breaches);
        if self.json {
            output::print_json(&sweep.json())?;
        } else {
            let mut page = output::page();
            sweep.chart(&mut page);
            output::print_page(&page)?;
        }
        if let Some(path) = &self.csv {
            files::write_whole(path, sweep.csv().map_err(Error::input)?)?;
        }
        if let Some(path) = &self.plot {
            files::write_whole(path, sweep.svg())?;
        }
        Ok(match (breaches.is_empty(), sweep.ran_out_of_budget()) {
            (false, _) => Status::Failed,
            (true, true) => Status::Incomplete,
            (true, false) => Status::Done,
        })
    }
}

/// It shows only on a terminal.
pub(super) fn progress(runs: Option<u64>) -> ProgressBar {
    let (bar, template) = match runs {
        Some(runs) => (ProgressBar::new(runs), "{bar:40} {human_pos}/{human_len} runs, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {human_pos} runs in {elapsed}"),
    };
    bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(std::time::Duration::from_millis(200));
    bar
}
