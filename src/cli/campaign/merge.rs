//! `rankfall campaign merge`

use std::path::PathBuf;

use super::work::{Runs, Work};
use super::{Folder, stored_check};
use crate::Error;
use crate::cli::options::JobsArgs;
use crate::cli::{Status, check, output, sweep};
use crate::search::campaign::Origin;
use crate::search::check::Tally;
use crate::search::sweep::{Sample, Sweep};
use crate::search::workers::Workers;

/// Give the result and the status that one machine would have given; 3 if a run is missing
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    folder: Folder,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: JobsArgs,
    /// Write a row for each point
    #[arg(long, value_name = "FILE", help_heading = "For a sweep")]
    csv: Option<PathBuf>,
    /// Write an SVG figure
    #[arg(long, value_name = "FILE", help_heading = "For a sweep")]
    plot: Option<PathBuf>,
    /// The folder for the findings [default: findings]
    #[arg(long, value_name = "DIR", help_heading = "For a check")]
    out: Option<PathBuf>,
    /// Write JUnit XML, with a test case for each property
    #[arg(long, value_name = "FILE", help_heading = "For a check")]
    junit: Option<PathBuf>,
    /// For a check: write SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Status, Error> {
        let (campaign, mut work, origin) = self.folder.open()?;
        if let (Work::Check(_), Origin::FinishedBy(version)) = (&work, &origin) {
            return stored_check::give(&campaign, version, &work.scenario().open()?, &self.check_results()?);
        }
        let progress = campaign.progress()?;
        match work.plan_of(&campaign)? {
            Runs::Sweep(plan) => {
                refuse([("--out", &self.out), ("--junit", &self.junit), ("--sarif", &self.sarif)], "sweep")?;
                let results = sweep::ResultArgs { json: self.json, csv: self.csv, plot: self.plot };
                results.vet()?;
                let mut sweep = Sweep::new(&plan);
                progress.results(|numbers, samples: Vec<Sample>| {
                    numbers.zip(samples).for_each(|(number, sample)| sweep.add(plan.unit(number), sample));
                })?;
                results.give(&sweep)
            }
            Runs::Check(plan) => {
                let results = self.check_results()?;
                output::warn(plan.warnings());
                let mut tally = Tally::default();
                progress.results(|_, more| tally = std::mem::take(&mut tally).merged(more))?;
                results.give(plan.conclude(&tally, &Workers::new(self.jobs.pool()?, work.budget()), &()))
            }
        }
    }

    fn check_results(&self) -> Result<check::ResultArgs, Error> {
        refuse([("--csv", &self.csv), ("--plot", &self.plot)], "check")?;
        let out = self.out.clone().unwrap_or(check::USUAL_OUT.into());
        let results =
            check::ResultArgs { out, json: self.json, junit: self.junit.clone(), sarif: self.sarif.clone() };
        results.vet()?;
        Ok(results)
    }
}

fn refuse<const N: usize>(flags: [(&str, &Option<PathBuf>); N], kind: &str) -> Result<(), Error> {
    match flags.iter().find(|(_, value)| value.is_some()) {
        Some((flag, _)) => {
            Err(Error::input(format!("{flag} does not apply, since this campaign is a {kind}")))
        }
        None => Ok(()),
    }
}
