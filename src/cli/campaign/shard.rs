//! `rankfall campaign shard`

use indicatif::ProgressBar;

use super::Folder;
use super::work::Runs;
use crate::Error;
use crate::cli::options::JobsArgs;
use crate::cli::{Status, output, sweep};
use crate::search::campaign::{Campaign, Origin, Shard};
use crate::search::check::Observer;
use crate::search::workers::Workers;
use crate::text::{count, thousands};

/// Run what is left of one shard, here. What its runs found is for `merge` to say
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    folder: Folder,
    /// Which shard, from 1
    #[arg(value_name = "N")]
    shard: u32,
    #[command(flatten)]
    jobs: JobsArgs,
}

impl Args {
    pub fn run(self) -> Result<Status, Error> {
        let ((campaign, work, origin), shard) = (self.folder.open()?, Shard(self.shard));
        if let Origin::FinishedBy(_) = origin {
            campaign.layout.vet(shard)?;
            return tell(&campaign, shard, 0);
        }
        let plan = work.plan_of(&campaign)?;
        let workers = Workers::new(self.jobs.pool()?, work.budget());
        let waiting = || output::warn([format!("another process is running shard {shard}; waiting for it")]);
        let remainder = campaign.claim(shard, waiting)?;
        let left = remainder.runs();
        let bar = Bar(sweep::progress(Some(left)));
        let finished = match &plan {
            Runs::Sweep(plan) => remainder.finish(self.jobs.count(), |numbers| {
                plan.run(&numbers.map(|number| plan.unit(number)).collect::<Vec<_>>(), &workers, &|| {
                    bar.ran()
                })
            }),
            Runs::Check(plan) => {
                remainder.finish(self.jobs.count(), |numbers| plan.run(numbers, &workers, &bar))
            }
        };
        bar.0.finish_and_clear();
        finished?;
        tell(&campaign, shard, left)
    }
}

/// `made` of the shard's runs were made just now.
fn tell(campaign: &Campaign, shard: Shard, made: u64) -> Result<Status, Error> {
    let all = campaign.layout.runs_of(shard);
    let earlier =
        if made < all { format!(", after {} earlier", thousands(all - made)) } else { String::new() };
    let shards = campaign.layout.shard_count();
    output::print(&format!("Shard {shard} of {shards} is done: {}{earlier}.\n", count(made, "run")))?;
    Ok(Status::Done)
}

struct Bar(ProgressBar);

impl Observer for Bar {
    fn ran(&self) {
        self.0.inc(1);
    }
}
