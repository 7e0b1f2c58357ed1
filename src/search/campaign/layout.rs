//! Which runs make a batch, and which batches a shard.

use std::fmt;
use std::num::NonZero;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Error;

pub const MOST_SHARDS: u32 = 10_000;
/// A killed shard does its unfinished batches again, so each is a small part of it.
const BATCHES_PER_SHARD: u64 = 256;

/// Counted from 1, and the same as its index in the job array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Shard(pub u32);

/// Consecutive runs whose results are written together. Counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Batch(pub u64);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub runs: u64,
    shards: NonZero<u32>,
}

impl Layout {
    /// There are never more shards than runs.
    pub fn new(runs: u64, shards: u32) -> Self {
        Self { runs, shards: NonZero::new(runs.min(shards.into()) as u32).unwrap_or(NonZero::<u32>::MIN) }
    }

    pub fn shard_count(self) -> u32 {
        self.shards.get()
    }

    pub fn shards(self) -> impl Iterator<Item = Shard> {
        (1..=self.shard_count()).map(Shard)
    }

    pub fn vet(self, shard: Shard) -> Result<(), Error> {
        if (1..=self.shard_count()).contains(&shard.0) {
            return Ok(());
        }
        Err(Error::input(format!("there is no shard {shard}: they are numbered from 1 to {}", self.shards)))
    }

    pub fn runs_of(self, shard: Shard) -> u64 {
        self.batches_of(shard).map(|batch| self.size_of(batch)).sum()
    }

    pub(super) fn batches_of(self, shard: Shard) -> impl Iterator<Item = Batch> {
        (u64::from(shard.0) - 1..self.batch_count()).step_by(self.shard_count() as usize).map(Batch)
    }

    pub(super) fn shard_of(self, batch: Batch) -> Option<Shard> {
        (batch.0 < self.batch_count()).then(|| Shard((batch.0 % u64::from(self.shard_count())) as u32 + 1))
    }

    pub(super) fn numbers(self, batch: Batch) -> Range<u64> {
        let first = batch.0 * self.batch_size();
        first..first + self.size_of(batch)
    }

    pub(super) fn size_of(self, batch: Batch) -> u64 {
        self.batch_size().min(self.runs - batch.0 * self.batch_size())
    }

    pub(super) fn batch_size(self) -> u64 {
        self.runs.div_ceil(u64::from(self.shard_count()) * BATCHES_PER_SHARD).max(1)
    }

    fn batch_count(self) -> u64 {
        self.runs.div_ceil(self.batch_size())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `1,4-7`, as `sbatch --array` takes it. The shards must be in order.
pub fn shard_list(shards: &[Shard]) -> String {
    let stretches = shards.chunk_by(|a, b| a.0 + 1 == b.0).map(|stretch| match stretch {
        [first, .., last] => format!("{first}-{last}"),
        _ => stretch[0].to_string(),
    });
    stretches.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_run_is_in_one_shard_and_no_shard_is_empty() {
        for runs in [1, 2, 7, 255, 256, 257, 769, 5000, 100_003] {
            for layout in [1, 2, 3, 16, 1000].map(|shards| Layout::new(runs, shards)) {
                let batches = layout
                    .shards()
                    .flat_map(|shard| layout.batches_of(shard).map(move |batch| (shard, batch)));
                let mut numbers = Vec::new();
                for (shard, batch) in batches {
                    assert_eq!(layout.shard_of(batch), Some(shard));
                    numbers.extend(layout.numbers(batch));
                }
                numbers.sort_unstable();
                assert!(numbers.into_iter().eq(0..runs), "{layout:?}");
                assert!(layout.shards().all(|shard| layout.runs_of(shard) > 0), "{layout:?}");
            }
        }
    }
}
