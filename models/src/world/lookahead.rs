//! A large job's ranks do not fit the processor's cache, and events come to them in no order.
//!
//! Each layer's `warm` reads what it keeps for a rank, and changes nothing. Done for several events at once,
//! the misses overlap, where handling the events would wait for each in turn.

use std::hint::black_box;

use super::World;
use crate::event::{Body, Event, Transmission};

const BATCH: usize = 16;
/// With fewer events waiting, their ranks fit the cache.
const CROWD: usize = 500;

impl World<'_> {
    #[inline]
    pub(super) fn look_ahead(&self) {
        if self.events.is_multiple_of(BATCH as u64) {
            self.warm_batch();
        }
    }

    #[inline(never)]
    fn warm_batch(&self) {
        self.site.cx.queue.preview(CROWD, BATCH, |event| self.warm(event));
    }

    #[inline(always)]
    fn warm(&self, event: &Event) {
        let (rank, packet) = match *event {
            Event::Wake { rank, .. } => (Some(rank), None),
            Event::Packet { to, packet, .. } => (Some(to), Some(packet)),
            Event::Transmission(Transmission { stream, body: Body::Packet(packet), .. }) => {
                (stream.to.rank(), Some(packet))
            }
            _ => (None, None),
        };
        let Some(rank) = rank else { return };
        black_box(self.site.os.state(rank));
        self.site.cx.monitors.warm(rank);
        self.mpi.warm(rank);
        self.mpi.transports.warm(rank, packet);
    }
}
