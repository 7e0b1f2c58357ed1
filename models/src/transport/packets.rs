//! What a message's commands come to: packets that leave by a lane, and the cells and pins that they need.

use rankfall_sim::{CauseId, Span, Time};

use super::lane::{Lane, Way};
use super::message::Record;
use super::{Endpoints, Halted, Problem};
use crate::component::shm;
use crate::event::{Body, Envelope, Event, Packet, Piece, Serial, Stream};
use crate::happening::Trouble;
use crate::site::Site;
use crate::{Bytes, Rank};

/// From one core's cache to another's.
const CACHE_MISS: Span = Span::nanos(80);

/// A packet that crosses no network, and costs nothing.
#[inline(never)]
pub(super) fn post(site: &mut Site, due: Time, (from, to): (Rank, Rank), packet: Packet) {
    site.cx.schedule(due, Event::Packet { from, to, packet });
}

impl Endpoints<'_> {
    /// The sender copies a piece out, unless there is a hole in it.
    #[inline(never)]
    pub fn copy_out(
        &mut self,
        site: &mut Site,
        lane: &Lane,
        record: &Record,
        packet: Packet,
        piece: Piece,
    ) -> Result<(), CauseId> {
        let (channel, Envelope { from, to, serial, .. }) = (&lane.protocol.channel, record.envelope);
        if let Some(hole) = site.os.hole(&record.envelope, record.buffer, piece.end()) {
            return Err(hole.cause);
        }
        let start = site.os.clock(&site.cx, from) + channel.overhead;
        let end = start + channel.copy.time_for(piece.length);
        site.os.occupy(from, end);
        // A network takes the first bytes while the rest are being copied.
        let departure = if matches!(lane.way, Way::Memory) { end } else { start };
        self.emit(site, lane, serial, (from, to), (packet, piece.length), departure);
        Ok(())
    }

    /// Sends a packet that holds none of the message.
    #[inline(never)]
    pub fn tell(&mut self, site: &mut Site, lane: &Lane, serial: Serial, pair: (Rank, Rank), packet: Packet) {
        let departure = site.os.spend(&site.cx, pair.0, lane.protocol.channel.overhead);
        self.emit(site, lane, serial, pair, (packet, Bytes::ZERO), departure);
    }

    #[cold]
    pub fn emit_at(
        &mut self,
        site: &mut Site,
        lane: &Lane,
        serial: Serial,
        pair: (Rank, Rank),
        load: (Packet, Bytes),
        departure: Time,
    ) {
        self.emit(site, lane, serial, pair, load, departure);
    }

    #[inline(always)]
    pub fn emit(
        &mut self,
        site: &mut Site,
        lane: &Lane,
        serial: Serial,
        (from, to): (Rank, Rank),
        (packet, size): (Packet, Bytes),
        departure: Time,
    ) {
        if let Way::Network(address) = lane.way {
            let stream = Stream::between(from, to, address.network);
            let nodes = (site.os.node(from), site.os.node(to));
            site.fabric.send_between(&mut site.cx, (stream, nodes), Body::Packet(packet), size, departure);
        } else if let Way::Memory = lane.way {
            site.cx.schedule(departure + CACHE_MISS, Event::Packet { from, to, packet });
        } else {
            self.hand_over(site, lane, serial, (from, to), packet, size);
        }
    }

    /// To a machine that carries packets in its own way.
    #[inline(never)]
    fn hand_over(
        &mut self,
        site: &mut Site,
        lane: &Lane,
        serial: Serial,
        pair: (Rank, Rank),
        packet: Packet,
        size: Bytes,
    ) {
        if let Way::Session(networks) = lane.way {
            self.sessions.send(site, &self.offers, pair, networks, (packet, size));
        } else if let Some(carried) = &mut self.carried {
            carried.send(site, pair, (packet, size), serial);
        }
    }

    /// Says whether the sender lives on.
    pub fn take_cells(&mut self, site: &mut Site, rank: Rank, cells: Bytes) -> bool {
        self.ports[rank].cells += cells;
        self.feed_shm(site, rank, shm::Input::Take(cells));
        site.os.is_alive(rank)
    }

    pub fn return_cells(&mut self, site: &mut Site, rank: Rank, cells: Bytes) {
        self.ports[rank].cells = self.ports[rank].cells - cells;
        self.feed_shm(site, rank, shm::Input::Return(cells));
    }

    pub fn pin(&mut self, site: &mut Site, rank: Rank, lane: &Lane, size: Bytes) -> Result<(), Halted> {
        let taken = site.os.pin(&mut site.cx, rank, size);
        taken
            .map_err(|hit| Problem::new(lane.component, Trouble::CannotPin { size }, hit).fail(site, rank))?;
        self.ports[rank].pinned += size;
        Ok(())
    }

    pub fn unpin(&mut self, site: &mut Site, rank: Rank, size: Bytes) {
        self.ports[rank].pinned = self.ports[rank].pinned - size;
        site.os.unpin(&mut site.cx, rank, size);
    }

    /// A message has ended with something still taken. Nobody knows of that any more, so nobody will give it back.
    #[cold]
    pub fn disown(&mut self, record: &Record, lane: &Lane) {
        let Envelope { from, to, size, .. } = record.envelope;
        if record.has_cells {
            self.ports[from].cells = self.ports[from].cells - size.min(lane.protocol.cells);
        }
        for (rank, _) in [from, to].into_iter().zip(record.has_pin).filter(|&(_, has_pin)| has_pin) {
            self.ports[rank].pinned = self.ports[rank].pinned - size;
        }
    }

    #[inline(never)]
    pub fn count_partial(&mut self, (from, to): (Rank, Rank), begins: bool) {
        for (rank, peer) in [(from, to), (to, from)] {
            if let Some(connection) = self.holdings[rank].connections.get_mut(peer) {
                connection.partial = connection.partial.saturating_add_signed(if begins { 1 } else { -1 });
            }
        }
    }
}
