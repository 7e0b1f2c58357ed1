//! `rankfall campaign`

mod merge;
mod shard;
mod status;
mod stored_check;
mod submit;
mod work;

use std::path::PathBuf;

use clap::{Subcommand, ValueHint};

use self::work::Work;
use super::{Status, output};
use crate::Error;
use crate::search::campaign::{Campaign, Origin};

const EXAMPLES: &str = "\
Examples:
  rankfall campaign submit edge --shards 32 sweep mine.toml --vary cluster.nodes=2..512 -- -p batch -c 16
  rankfall campaign submit hunt --shards 100 check mine.toml --runs 10000000 -- --time=2:00:00
  rankfall campaign status edge
  rankfall campaign resume edge -- --time=4:00:00
  rankfall campaign merge edge --plot edge.svg

Without Slurm, as in a CI matrix:
  rankfall campaign plan hunt --shards 2 check mine.toml
  rankfall campaign shard hunt 1
  rankfall campaign shard hunt 2
  rankfall campaign merge hunt --junit check.xml";

/// Spread a check or a sweep over a Slurm job array
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    Submit(submit::Submit),
    Status(status::Args),
    Resume(submit::Resume),
    Merge(merge::Args),
    Plan(submit::Prepare),
    Shard(shard::Args),
}

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        match self.verb {
            Verb::Submit(args) => args.run(),
            Verb::Status(args) => args.run(),
            Verb::Resume(args) => args.run(),
            Verb::Merge(args) => args.run(),
            Verb::Plan(args) => args.run(),
            Verb::Shard(args) => args.run(),
        }
    }
}

#[derive(clap::Args)]
struct Folder {
    /// The campaign's folder, on a file system that the nodes share
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

impl Folder {
    fn open(&self) -> Result<(Campaign, Work, Origin), Error> {
        take_up(Campaign::open(&self.folder)?)
    }
}

/// Warns if another version has had a hand in it.
fn take_up(campaign: Campaign) -> Result<(Campaign, Work, Origin), Error> {
    let mut work: Work = campaign.work()?;
    work.scenario().read_from(campaign.scenario.clone());
    let (campaign, origin) = campaign.for_this_version(&work, || Ok(work.plan()?.runs()))?;
    output::warn(origin.warnings(&campaign));
    Ok((campaign, work, origin))
}
