//! `rankfall import`

use std::path::PathBuf;

use clap::ValueHint;

use super::{Status, output};
use crate::import::{File, import};
use crate::{Error, files};

const FORMATS: &str = "\
Each file is known by what it holds:
  slurm.conf and topology.conf    Nodes, their CPUs and memory, partitions, switches
  The output of ibnetdiscover     Hosts, switches, cables and their rate
  Open MPI, Hydra, PBS hostfiles  The job's hosts and their slots
  A Slurm or PBS batch script     The job's size, MPI library, variables and launcher. It is never run
  The output of `ulimit -a`       nofile and memlock

Examples:
  rankfall import /etc/slurm/slurm.conf /etc/slurm/topology.conf job.sh -o mine.toml
  ulimit -a | rankfall import hostfile - > mine.toml";

/// Turn a cluster's own files and a batch script into a scenario that runs
#[derive(clap::Args)]
#[command(after_help = FORMATS)]
pub struct Args {
    /// The files, in any order; - is standard input
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// Write the scenario to this file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the counts, the warnings and the scenario as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        let inputs = self.files.iter().map(|path| File::read(path)).collect::<Result<Vec<_>, _>>()?;
        let imported = import(&inputs)?;
        if let Some(path) = &self.out {
            files::write_whole(path, &imported.toml)?;
        }
        output::warn(&imported.warnings);
        if self.json {
            output::print_json(&serde_json::json!(imported))?;
        } else if self.out.is_none() {
            output::print(&imported.toml)?;
        }
        Ok(Status::Done)
    }
}
