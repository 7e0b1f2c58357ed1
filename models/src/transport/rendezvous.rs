//! Large messages, once matched: the receiver reads them by CMA or by RDMA, or asks for a copy.

use super::message::{MOST_CHUNKS, Sender, pass_mid_transfer};
use super::{Halted, LaneId, MessageState, Problem, Transports};
use crate::event::{Envelope, Event, MessageId, Notice, Packet};
use crate::happening::{Killer, Trouble};
use crate::planted::Bug;
use crate::profile::{Cma, Reaction};
use crate::site::Site;
use crate::spec::{Point, Signal};
use crate::{Bytes, Resource};

/// Several small reads share an event, up to this much.
const LARGEST_BATCH: Bytes = Bytes::mib(1024);

impl Transports<'_> {
    fn cma_for(&self, lane: LaneId, size: Bytes) -> Option<Cma> {
        self.lanes[lane].cma.filter(|cma| size >= cma.from)
    }

    #[inline]
    pub(super) fn is_fetched(&self, lane: LaneId, size: Bytes) -> bool {
        self.lanes[lane].rdma
            && size > self.lanes[lane].channel.eager_limit
            && self.cma_for(lane, size).is_none()
    }

    pub(super) fn start_rendezvous(&mut self, site: &mut Site, id: MessageId) {
        let (lane, Envelope { from, to, size, .. }) = (self.messages[id].lane, self.messages[id].envelope);
        let is_fetched = self.is_fetched(lane, size);
        if !is_fetched && self.cma_for(lane, size).is_none() {
            return self.ask_for_copy(site, id);
        }
        let message = &mut self.messages[id];
        message.shift(site, MessageState::Reading);
        message.sender = Sender::Acknowledgement;
        if !is_fetched {
            site.cx.pass(to, Point::BeforeCmaRead);
            self.read_later(site, id);
        } else if let Err(Halted(cause)) = self.pin(site, to, lane, size) {
            site.cx.notify(Notice::Error(to, cause));
        } else {
            self.tell(site, id, (to, from), Packet::Fetch(id));
        }
    }

    /// No receive has taken the message yet.
    pub fn shelve(&mut self, site: &mut Site, id: MessageId) {
        let message = &self.messages[id];
        if (message.state, message.sender) == (MessageState::Offered, Sender::LastCopy)
            && self.cma_for(message.lane, message.envelope.size).is_some_and(|cma| cma.reads_unexpected)
        {
            self.start_rendezvous(site, id);
        }
    }

    fn finish_read(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        if message.is_matched {
            return self.deliver(site, id);
        }
        let Envelope { from, to, .. } = message.envelope;
        message.sender = Sender::Room;
        self.tell(site, id, (to, from), Packet::Ack(id));
    }

    fn ask_for_copy(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        let Envelope { from, to, .. } = message.envelope;
        message.shift(site, MessageState::Streaming);
        (message.sender, message.sent) = (Sender::LastCopy, message.arrived);
        self.tell(site, id, (to, from), Packet::ClearToSend(id));
    }

    /// An event of its own, so that the read meets the world as it is when the reader is free.
    fn read_later(&mut self, site: &mut Site, id: MessageId) {
        let to = self.messages[id].envelope.to;
        site.cx
            .queue
            .push(site.os.clock(&site.cx, to), Event::Packet { from: to, to, packet: Packet::Read(id) });
    }

    pub(super) fn read(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        let Envelope { from, to, size, .. } = message.envelope;
        let lane = &self.lanes[message.lane];
        let Some(cma) = lane.cma else { return };
        let left = size - message.arrived;
        let batch = Bytes(size.0 / MOST_CHUNKS).min(LARGEST_BATCH).max(cma.piece).min(left);
        let (errno, cause) = match site.os.read_peer(
            &mut site.cx,
            &message.envelope,
            message.buffer,
            (message.arrived, batch),
        ) {
            Err(refusal) => (Some(refusal.errno), refusal.cause),
            Ok(count) => {
                site.os.spend(&site.cx, to, lane.channel.overhead + cma.speed.time_for(count.bytes));
                message.arrived += count.bytes;
                match count.short {
                    Some(_) if site.cx.planted(Bug::ShortReadAccepted) => return self.deliver(site, id),
                    Some(cause) if !cma.reads_on => (None, cause),
                    _ if message.arrived == size => return self.finish_read(site, id),
                    _ => {
                        pass_mid_transfer(site, (from, to));
                        return self.read_later(site, id);
                    }
                }
            }
        };
        let trouble = Trouble::CmaRead { peer: from, errno, asked: left.min(cma.piece), size };
        let cause = Problem::new(lane.component, trouble, cause).meet(site, to, cma.on_error);
        match cma.on_error {
            Reaction::Copy => self.ask_for_copy(site, id),
            _ => _ = self.obstacles.insert((to, from), cause),
        }
    }

    /// The sender's adapter answers a read, without its process.
    pub(super) fn serve_fetch(&mut self, site: &mut Site, id: MessageId) {
        let chunk = self.next_chunk(id);
        let message = &mut self.messages[id];
        let Envelope { from, to, .. } = message.envelope;
        message.sent += chunk;
        match site.os.hole(&message.envelope, message.buffer, message.sent) {
            Some(hole) => site.os.signal(&mut site.cx, from, Signal::Segv, Killer::Kernel, hole.cause),
            None => self.emit(site, id, (from, to), (Packet::Chunk(id), chunk), site.cx.now()),
        }
    }

    /// Whether a chunk is one that the receiver's adapter takes alone, and follows with another read.
    pub(super) fn is_early_fetch(&self, id: MessageId) -> bool {
        let message = &self.messages[id];
        message.state == MessageState::Reading && message.sent < message.envelope.size
    }

    pub(super) fn take_chunk(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        let Envelope { from, to, size, .. } = message.envelope;
        if message.state != MessageState::Reading {
            return self.take_piece(site, id);
        }
        message.arrived = message.sent;
        if message.arrived == size {
            self.give_back(site, to, Resource::Pinned, size.0);
            self.deliver(site, id);
        } else {
            pass_mid_transfer(site, (from, to));
            self.emit(site, id, (to, from), (Packet::Fetch(id), Bytes::ZERO), site.cx.now());
        }
    }

    pub(super) fn take_acknowledgement(&mut self, site: &mut Site, id: MessageId) {
        let (lane, Envelope { from, size, .. }) = (self.messages[id].lane, self.messages[id].envelope);
        if self.is_fetched(lane, size) {
            self.give_back(site, from, Resource::Pinned, size.0);
        }
        self.finish_send(site, id);
    }
}
