//! Shared memory that grows with the traffic: a sender copies into cells of its own in /dev/shm.
//!
//! A cell's pages are charged when they are first touched, so a rank costs its busiest moment.

use super::lane::Lane;
use super::{Component, MessageState, Problem, Transports};
use crate::event::MessageId;
use crate::happening::Trouble;
use crate::profile::Reaction;
use crate::site::Site;
use crate::{Bytes, Resource};

#[derive(Default)]
pub(super) struct Cells {
    in_use: Bytes,
    touched: Bytes,
}

impl Lane {
    /// A message that fits in one cell goes through the queue that was made at the start.
    #[inline]
    pub fn is_pooled(&self, size: Bytes) -> bool {
        size > self.channel.cell && self.pooled != Bytes::ZERO
    }
}

impl Transports<'_> {
    fn cells_of(&self, id: MessageId) -> Bytes {
        let message = &self.messages[id];
        let (lane, size) = (&self.lanes[message.lane], message.envelope.size);
        let takes_cells = message.state == MessageState::Eager;
        if takes_cells { size.min(lane.pooled) } else { Bytes::ZERO }
    }

    /// Says whether the sender lives on.
    pub(super) fn take_cells(&mut self, site: &mut Site, id: MessageId) -> bool {
        let (rank, wanted) = (self.messages[id].envelope.from, self.cells_of(id));
        let cells = &mut self.ports[rank].cells;
        cells.in_use += wanted;
        let fresh = cells.in_use.max(cells.touched) - cells.touched;
        cells.touched += fresh;
        let Err(full) = self.hold(site, rank, Resource::DevShm, fresh.0) else { return true };
        Problem::new(Component::Shm, Trouble::Exhausted(Resource::DevShm), full).meet(
            site,
            rank,
            Reaction::Bus,
        );
        false
    }

    pub(super) fn return_cells(&mut self, id: MessageId) {
        let freed = self.cells_of(id);
        let cells = &mut self.ports[self.messages[id].envelope.from].cells;
        cells.in_use = cells.in_use - freed;
    }
}
