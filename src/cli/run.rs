//! `rankfall run`

use std::path::PathBuf;

use clap::ValueHint;

use super::options::{BudgetArgs, BufferingArgs, ScenarioArgs};
use super::{Status, output};
use crate::error::over_budget;
use crate::report::Detail;
use crate::report::page::{BAD, PLAIN};
use crate::{Error, files, replay};

const EXAMPLES: &str = "\
Examples:
  rankfall run cma-peer-death
  rankfall run recv-disconnect --seed 7 --full
  rankfall run recv-disconnect --html replay.html
  rankfall run disconnect-above-ten-nodes --set cluster.nodes=10
  rankfall run mine.toml --unset fault --env FI_PROVIDER=tcp --json";

/// Run a job once: its log as the real stack prints it, then what really happened
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The same seed gives the same run [default: the scenario's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Fold nothing: show every line of the log and every step of the chain
    #[arg(long)]
    full: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Also write a page that replays the run in a browser
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,
    /// Also write a trace that Perfetto opens
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    trace: Option<PathBuf>,
    #[command(flatten)]
    buffering: BufferingArgs,
    #[command(flatten)]
    budget: BudgetArgs,
}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        let scenario = self.buffering.apply(self.scenario.load()?);
        let checked = scenario.checked()?;
        let inputs = checked.inputs(self.seed.unwrap_or(checked.seed));
        let report =
            scenario.attempt(&checked.model, inputs, self.budget.budget(), None).map_err(over_budget)?;
        let unmet = checked.unmet(&report.run);
        if let Some(path) = &self.html {
            files::write_whole(path, replay::html(&report, self.budget.budget())?)?;
        }
        if let Some(path) = &self.trace {
            let trace = replay::trace(&report, self.budget.budget())?;
            files::write_whole(path, trace.json)?;
            output::warn(trace.left_out);
        }
        if self.json {
            output::print_json(&report.json())?;
        } else {
            let mut page = output::page();
            report.tell(&mut page, if self.full { Detail::Full } else { Detail::Screen });
            if !unmet.is_empty() {
                page.heading("Unmet expectations");
                unmet.iter().for_each(|miss| page.item((BAD, "  - "), (PLAIN, &miss.to_string())));
            }
            output::print_page(&page)?;
        }
        Ok(if unmet.is_empty() { Status::Done } else { Status::Failed })
    }
}
