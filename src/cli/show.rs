//! `rankfall show`

use super::options::ScenarioArgs;
use super::{Status, output};
use crate::Error;

const EXAMPLES: &str = "\
Examples:
  rankfall show cma-peer-death > mine.toml
  rankfall show recv-disconnect --variant one-node --set job.stack=mpich-4.0";

/// Print a scenario as TOML, to copy and edit
///
/// Changes are written into it. The expectations and variants of the unchanged scenario are then left out.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Print it as JSON, with sizes in bytes, times in nanoseconds and ranks as numbers
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        let scenario = self.scenario.load()?;
        if self.json {
            output::print_json(&scenario.definition().to_json()?)?;
        } else {
            output::print(&scenario.to_document()?.to_string())?;
        }
        Ok(Status::Done)
    }
}
