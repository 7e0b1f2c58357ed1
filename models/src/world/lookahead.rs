//! A large job's ranks do not fit the processor's cache, and events come to them in no order.
//!
//! The state that the next few events will need is asked for early, so that the misses overlap.

use super::World;
use crate::event::{Body, Event, Transmission};

const BATCH: usize = 16;
/// With fewer events waiting, their ranks fit the cache.
const CROWD: usize = 8192;

impl World<'_> {
    #[inline]
    pub(super) fn look_ahead(&self) {
        if self.events.is_multiple_of(BATCH as u64) {
            self.prefetch_batch();
        }
    }

    #[inline(never)]
    fn prefetch_batch(&self) {
        self.site.cx.queue.preview(CROWD, BATCH, |event| self.prefetch(event));
    }

    #[inline(always)]
    fn prefetch(&self, event: &Event) {
        let (rank, packet) = match *event {
            Event::Wake { rank, .. } => (Some(rank), None),
            Event::Packet { to, packet, .. } => (Some(to), Some(packet)),
            Event::Transmission(Transmission { stream, body: Body::Packet(packet), .. }) => {
                (stream.to.rank(), Some(packet))
            }
            _ => (None, None),
        };
        let Some(rank) = rank else { return };
        self.site.os.prefetch(rank);
        self.site.cx.monitors.prefetch(rank);
        self.mpi.prefetch(rank);
        self.mpi.engine.transports.prefetch(rank, packet);
    }
}
