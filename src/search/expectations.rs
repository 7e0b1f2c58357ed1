//! Holding a scenario to its expectations over many seeds.

use std::fmt;

use rankfall_models::{Budget, Vocabulary};
use rayon::prelude::*;

use crate::Error;
use crate::scenario::{Checked, Expectation, Miss, Runs};
use crate::text::{count, thousands};

/// Consecutive seeds, wrapping round.
#[derive(Clone, Copy)]
pub struct Seeds {
    pub first: u64,
    pub count: u64,
}

/// An expectation that too few of the runs met.
pub struct Failure {
    runs: Runs,
    met: u64,
    of: u64,
    /// The first seed that missed it, and how.
    pub seed: u64,
    pub misses: Vec<Miss>,
}

/// How the runs fared against one expectation.
#[derive(Clone, Default)]
struct Tally {
    met: u64,
    /// By its distance from the first seed.
    first_miss: Option<(u64, Vec<Miss>)>,
}

/// Runs on the current pool, with no more runs at once than fit the budget's memory together.
pub fn hold(checked: &Checked, seeds: Seeds, budget: Budget) -> Result<Vec<Failure>, Error> {
    let completes = [Expectation::completes()];
    let blocks = if checked.expectations.is_empty() { &completes[..] } else { &checked.expectations };
    let fit = budget.memory.0 / checked.model.footprint().0.max(1);
    let lanes = fit.min(rayon::current_num_threads() as u64).clamp(1, seeds.count);
    let lane = |lane: u64| {
        // The last tally is of the safety properties.
        let mut tallies = vec![Tally::default(); blocks.len() + 1];
        for offset in (lane..seeds.count).step_by(lanes as usize) {
            let run =
                checked.run(seeds.first.wrapping_add(offset), budget).map_err(|error| (offset, error))?;
            let misses = blocks.iter().map(|block| block.misses(&run)).chain([checked.breaches(&run)]);
            tallies.iter_mut().zip(misses).for_each(|(tally, misses)| tally.add(offset, misses));
        }
        Ok(tallies)
    };
    let results: Vec<Result<Vec<Tally>, (u64, Error)>> = (0..lanes).into_par_iter().map(lane).collect();
    if let Some((_, error)) =
        results.iter().filter_map(|lane| lane.as_ref().err()).min_by_key(|(offset, _)| offset)
    {
        return Err(error.clone());
    }
    let failure = |(index, runs): (usize, Runs)| {
        let tallies = || results.iter().flatten().map(|tallies| &tallies[index]);
        let met = tallies().map(|tally| tally.met).sum();
        let (offset, misses) =
            tallies().filter_map(|tally| tally.first_miss.clone()).min_by_key(|miss| miss.0)?;
        let seed = seeds.first.wrapping_add(offset);
        (!runs.satisfied(met, seeds.count)).then_some(Failure { runs, met, of: seeds.count, seed, misses })
    };
    Ok(blocks.iter().map(|block| block.runs).chain([Runs::Every]).enumerate().filter_map(failure).collect())
}

impl Tally {
    fn add(&mut self, offset: u64, misses: Vec<Miss>) {
        if misses.is_empty() {
            self.met += 1;
        } else {
            self.first_miss.get_or_insert((offset, misses));
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (met, of, needed) =
            (thousands(self.met), count(self.of, "run"), self.runs.summary().to_lowercase());
        write!(f, "{met} of {of} met an expectation that needs {needed}. At seed {}:", self.seed)
    }
}
