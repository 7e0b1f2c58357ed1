//! Running what is left of one shard.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::thread;

use serde::Serialize;

use super::journal::Writer;
use super::layout::Batch;
use super::{Campaign, Layout, Shard};
use crate::Error;

/// A shard's unfinished batches, and the right to write their results.
pub struct Remainder<'a> {
    layout: Layout,
    batches: Vec<Batch>,
    writer: Writer<'a>,
}

impl Campaign {
    /// `on_wait` is called if another process has the shard.
    pub fn claim(&self, shard: Shard, on_wait: impl FnOnce()) -> Result<Remainder<'_>, Error> {
        self.layout.vet(shard)?;
        let (writer, index) = Writer::open(self, shard, on_wait)?;
        let batches =
            self.layout.batches_of(shard).filter(|batch| !index.offsets.contains_key(batch)).collect();
        Ok(Remainder { layout: self.layout, batches, writer })
    }
}

impl Remainder<'_> {
    pub fn runs(&self) -> u64 {
        self.batches.iter().map(|&batch| self.layout.size_of(batch)).sum()
    }

    /// `run` spreads a batch over `threads`. No more batches are open at once than keep those busy, since a kill
    /// throws the open ones away.
    pub fn finish<T: Serialize>(
        self,
        threads: usize,
        run: impl Fn(Range<u64>) -> T + Sync,
    ) -> Result<(), Error> {
        const RUNS_PER_THREAD: u64 = 4;
        let open =
            ((threads as u64 * RUNS_PER_THREAD).div_ceil(self.layout.batch_size()) as usize + 1).min(threads);
        let (queue, writer) = (Mutex::new(self.batches.into_iter()), Mutex::new(self.writer));
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drive = || {
            while let Some(batch) = next() {
                let result = run(self.layout.numbers(batch));
                writer.lock().unwrap_or_else(PoisonError::into_inner).append(batch, &result)?;
            }
            Ok(())
        };
        thread::scope(|scope| {
            let others: Vec<_> =
                (1..open).map_while(|_| thread::Builder::new().spawn_scoped(scope, drive).ok()).collect();
            let own = drive();
            others
                .into_iter()
                .try_for_each(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .and(own)
        })
    }
}
