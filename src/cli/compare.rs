//! `rankfall compare`

use rankfall_models::{Owner, Property, Vocabulary};
use rankfall_stacks::profiles;
use serde_json::{Map, Value, json};

use super::options::{BudgetArgs, JobsArgs, ScenarioArgs, positive};
use super::{Status, output, sweep};
use crate::Error;
use crate::report::JSON_FORMAT;
use crate::search::check::{Observer, Search, Settings, Tally, USUAL_RUNS};
use crate::search::workers::Workers;

const EXAMPLES: &str = "\
A stack breaks a property if any run does. `rankfall check --set job.stack=NAME` shows how.

Examples:
  rankfall compare two-networks
  rankfall compare mine.toml --stack intel-2021.11,openmpi-5.0 --json";

/// Search one job on each stack, and print a Markdown table of the properties that each keeps
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this stack; repeat it, or give a list with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    stack: Vec<String>,
    /// How many fault plans to try on each
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = USUAL_RUNS)]
    runs: u64,
    /// The same seed gives the same searches [default: the scenario's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Print the counts of runs as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    budget: BudgetArgs,
}

struct Row {
    stack: String,
    tally: Tally,
}

impl Observer for indicatif::ProgressBar {
    fn ran(&self) {
        self.inc(1);
    }
}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        let plans = self.searches()?;
        let workers = Workers::new(self.jobs.pool()?, self.budget.budget());
        let progress = sweep::progress(Some(self.runs.saturating_mul(plans.len() as u64)));
        let search = |(stack, search): (String, Search)| Row {
            stack,
            tally: search.run(0..self.runs, &workers, &progress),
        };
        let rows: Vec<Row> = plans.into_iter().map(search).collect();
        progress.finish_and_clear();
        if self.json {
            let stacks: Map<_, _> = rows.iter().map(|row| (row.stack.clone(), row.json())).collect();
            output::print_json(&json!({ "format": JSON_FORMAT, "runs": self.runs, "stacks": stacks }))?;
        } else {
            output::print(&table(&rows))?;
        }
        Ok(rows.iter().map(Row::status).max().unwrap_or(Status::Done))
    }

    /// A stack that cannot run the job is left out, unless it was asked for.
    fn searches(&self) -> Result<Vec<(String, Search)>, Error> {
        let scenario = self.scenario.open()?;
        scenario.checked()?;
        let settings = Settings { runs: Some(self.runs), seed: self.seed, ..Settings::default() };
        let all: Vec<String> = profiles::names().into_iter().map(String::from).collect();
        let mut plans = Vec::new();
        for name in if self.stack.is_empty() { &all } else { &self.stack } {
            let scenario = scenario.clone().set("job.stack", name);
            let checked = match scenario.checked() {
                Err(error) if self.stack.is_empty() => {
                    output::warn([format!("{name} is left out: {}", error.message())]);
                    continue;
                }
                checked => checked?,
            };
            let search = Search::new(scenario.clone(), &settings, self.budget.budget())?;
            output::warn(
                checked.warnings.iter().chain(search.warnings()).map(|text| format!("{name}: {text}")),
            );
            plans.push((checked.model.spec().job.stack.clone(), search));
        }
        Ok(plans)
    }
}

impl Row {
    /// For all these properties together.
    fn word(&self, properties: &[Property]) -> &'static str {
        let records = || properties.iter().map(|property| self.tally.record(property.name()));
        match (records().any(|record| record.broken() > 0), records().any(|record| record.held > 0)) {
            (true, _) => "broken",
            (false, true) => "kept",
            (false, false) => "untested",
        }
    }

    fn json(&self) -> Value {
        let counts = |property: &Property| (property.to_string(), self.tally.record(property.name()).json());
        Vec::from_iter(Property::usual()).iter().map(counts).collect::<Map<_, _>>().into()
    }

    fn status(&self) -> Status {
        let mut safety = Property::ALL.iter().filter(|property| property.is_safety());
        if safety.any(|property| self.tally.record(property.name()).broken() > 0) {
            Status::Failed
        } else if self.tally.is_over_budget() {
            output::warn([format!("{}: some runs passed --max-events or --max-memory", self.stack)]);
            Status::Incomplete
        } else {
            Status::Done
        }
    }
}

/// The safety properties share a column, since every stack must keep them all.
fn table(rows: &[Row]) -> String {
    let of_the_stack = Property::ALL.iter().filter(|it| it.owner() == Owner::Stack);
    let (safety, degradation): (Vec<Property>, Vec<_>) = of_the_stack.partition(|it| it.is_safety());
    let columns =
        [("safety", safety)].into_iter().chain(degradation.into_iter().map(|it| (it.name(), vec![it])));
    let mut cells = vec![["stack"].into_iter().chain(rows.iter().map(|row| &*row.stack)).collect::<Vec<_>>()];
    cells.extend(
        columns.map(|(title, of)| [title].into_iter().chain(rows.iter().map(|row| row.word(&of))).collect()),
    );
    let line = |cell: &dyn Fn(&[&str], usize) -> String| {
        let width = |column: &[&str]| column.iter().map(|text| text.len()).max().unwrap_or(0);
        format!(
            "| {} |\n",
            cells.iter().map(|column| cell(column, width(column))).collect::<Vec<_>>().join(" | ")
        )
    };
    let mut lines: Vec<_> =
        (0..=rows.len()).map(|row| line(&|column, width| format!("{:width$}", column[row]))).collect();
    lines.insert(1, line(&|_, width| "-".repeat(width)));
    lines.concat()
}
