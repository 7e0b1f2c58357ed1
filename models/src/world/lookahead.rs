//! A large job's ranks do not fit the processor's cache, and one event after another would wait for memory.
//!
//! So the state that the next event will need is asked for while this one is handled.

use super::World;
use crate::Rank;
use crate::event::Scheduled;

/// With fewer events waiting, their ranks fit the cache.
const CROWD: usize = 256;

impl World<'_> {
    /// `current` is the rank of the event that is about to be handled.
    #[inline(always)]
    pub(super) fn look_ahead(&self, current: Rank) {
        let Some(&Scheduled { rank, message, .. }) = self.site.cx.queue.upcoming(CROWD) else { return };
        self.mpi.prefetch_requests(current);
        self.mpi.prefetch(rank, message);
        self.site.os.prefetch(rank);
        self.site.cx.monitors.prefetch(rank, message);
    }
}
