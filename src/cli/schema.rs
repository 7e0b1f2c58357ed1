//! `rankfall schema`

use super::{Status, output};
use crate::Error;
use crate::scenario::json_schema;

const EXAMPLES: &str = "\
Example:
  rankfall schema > rankfall.schema.json
Then start a scenario with the line `#:schema rankfall.schema.json`.";

/// Print the JSON Schema of a scenario, for an editor
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        output::print_json(&json_schema())?;
        Ok(Status::Done)
    }
}
