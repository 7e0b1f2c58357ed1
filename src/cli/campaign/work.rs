//! The command that a campaign spreads. Its flags go into the manifest as they are, so that each shard makes the
//! plan that one machine would have made.

use rankfall_models::Budget;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::cli::options::{BudgetArgs, ScenarioArgs};
use crate::cli::{check, sweep};
use crate::search;
use crate::search::campaign::Campaign;

#[derive(clap::Subcommand, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[serde(bound = "")]
pub enum Work<More: clap::Args + Default = Nothing> {
    /// A grid of values, as in `rankfall sweep`
    Sweep(Flags<sweep::PlanArgs, More>),
    /// A search for faults, as in `rankfall check`
    Check(Flags<check::PlanArgs, More>),
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Flags<Own: clap::Args, More: clap::Args + Default> {
    #[command(flatten)]
    #[serde(flatten)]
    own: Own,
    #[command(flatten)]
    #[serde(flatten)]
    budget: BudgetArgs,
    /// What follows on the command line, and is no part of the work.
    #[command(flatten)]
    #[serde(skip)]
    more: More,
}

#[derive(clap::Args, Default)]
pub struct Nothing {}

pub enum Runs {
    Sweep(Box<search::sweep::ParameterSpace>),
    Check(Box<search::check::Search>),
}

impl<More: clap::Args + Default> Work<More> {
    pub fn scenario(&mut self) -> &mut ScenarioArgs {
        match self {
            Self::Sweep(flags) => &mut flags.own.scenario,
            Self::Check(flags) => &mut flags.own.scenario,
        }
    }

    pub fn take_more(&mut self) -> More {
        let (Self::Sweep(Flags { more, .. }) | Self::Check(Flags { more, .. })) = self;
        std::mem::take(more)
    }

    pub fn budget(&self) -> Budget {
        let (Self::Sweep(Flags { budget, .. }) | Self::Check(Flags { budget, .. })) = self;
        budget.budget()
    }

    /// Writes in the seeds that were left to their defaults, so that the manifest names them.
    pub fn settle_seeds(&mut self) -> Result<(), Error> {
        match self {
            Self::Sweep(flags) => flags.own.seeds = Some(flags.own.seeds(search::sweep::Method::Grid)),
            Self::Check(flags) => {
                _ = flags.own.seed.get_or_insert(flags.own.scenario.open()?.checked()?.seed)
            }
        }
        Ok(())
    }

    pub fn plan(&self) -> Result<Runs, Error> {
        Ok(match self {
            Self::Sweep(flags) => Runs::Sweep(flags.own.plan(search::sweep::Method::Grid)?.into()),
            Self::Check(flags) => Runs::Check(flags.own.plan(self.budget())?.into()),
        })
    }

    /// As [`Self::plan`], for a manifest that may have been edited.
    pub fn plan_of(&self, campaign: &Campaign) -> Result<Runs, Error> {
        let plan = self.plan()?;
        match (campaign.layout.runs, plan.runs()) {
            (listed, real) if listed == real => Ok(plan),
            (listed, real) => {
                Err(Error::input(format!("the manifest lists {listed} runs, and its work has {real}"))
                    .help("to change a campaign, start a new one"))
            }
        }
    }
}

impl Runs {
    pub fn runs(&self) -> u64 {
        match self {
            Self::Sweep(plan) => plan.units(),
            Self::Check(plan) => plan.units(),
        }
    }
}
