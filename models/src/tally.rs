//! An amount of each resource for each rank.

use std::ops::{Index, IndexMut};

use rankfall_sim::Dense;

use crate::{Rank, Resource, Vocabulary};

/// By resource first, so that the one which messages use lies in few lines of the cache.
pub struct Tally([Dense<Rank, u64>; Resource::ALL.len()]);

impl Tally {
    pub fn new(ranks: usize) -> Self {
        Self(std::array::from_fn(|_| Dense::from_fn(ranks, |_| 0)))
    }
}

impl Index<(Rank, Resource)> for Tally {
    type Output = u64;

    #[inline(always)]
    fn index(&self, (rank, resource): (Rank, Resource)) -> &u64 {
        &self.0[resource as usize][rank]
    }
}

impl IndexMut<(Rank, Resource)> for Tally {
    #[inline(always)]
    fn index_mut(&mut self, (rank, resource): (Rank, Resource)) -> &mut u64 {
        &mut self.0[resource as usize][rank]
    }
}
