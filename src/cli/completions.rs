//! `rankfall completions`

use clap::CommandFactory;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use super::{Cli, Status, output};
use crate::Error;
use crate::scenario::BUILT_INS;

const EXAMPLES: &str = "\
Examples:
  source <(rankfall completions bash)
  rankfall completions zsh > ~/.zfunc/_rankfall
  rankfall completions fish > ~/.config/fish/completions/rankfall.fish";

/// Print a script that completes rankfall's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        let mut command = Cli::command();
        // Only bash falls back to files when no word fits; the others would offer the words alone.
        if self.shell == Shell::Bash {
            command = command.mut_subcommands(|subcommand| subcommand.mut_args(offer_built_ins));
        }
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "rankfall", &mut script);
        output::print(&String::from_utf8_lossy(&script))?;
        Ok(Status::Done)
    }
}

fn offer_built_ins(arg: clap::Arg) -> clap::Arg {
    let names = || PossibleValuesParser::new(BUILT_INS.iter().map(|built_in| built_in.name));
    if arg.get_id().as_str().starts_with("scenario") { arg.value_parser(names()) } else { arg }
}
