//! The life of a message, and the protocol in which its sender copies it out.

use rankfall_sim::{CauseId, Span, Time};

use super::lane::Way;
use super::{Halted, LaneId, Problem, Transports};
use crate::errno::Errno;
use crate::event::{Cargo, Envelope, Event, MessageId, Notice, Packet, RequestId, Stream};
use crate::happening::{Killer, Trouble};
use crate::machine::machine;
use crate::os::SendBuffer;
use crate::site::Site;
use crate::spec::{Point, Signal};
use crate::{Bytes, Observation, Rank, Resource, Subject};

machine! {
    pub enum MessageState of Message {
        Posted => [Eager, Offered],
        /// It goes without asking.
        Eager => [Delivered],
        /// Only its envelope has gone.
        Offered => [Reading, Streaming],
        /// The receiver takes it from the sender's memory.
        Reading => [Streaming, Delivered],
        /// The sender copies it out, as the receiver has asked.
        Streaming => [Delivered],
        Delivered => [],
    }
}

/// A large message goes in its first piece and at most this many more.
pub(super) const MOST_CHUNKS: u64 = 15;
/// From one core's cache to another's.
const CACHE_MISS: Span = Span::nanos(80);

pub(super) struct Message {
    pub envelope: Envelope,
    pub lane: LaneId,
    pub buffer: SendBuffer,
    pub state: MessageState,
    pub sent: Bytes,
    pub arrived: Bytes,
    pub sender: Sender,
    /// Who waits for each end; [`RequestId::COMPLETE`] if nobody does, or once it has been told.
    pub send: RequestId,
    pub receive: RequestId,
    pub is_matched: bool,
    /// Whether a nonblocking send is holding up its call until there is a connection.
    pub holds_call: bool,
}

/// What the sender still waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sender {
    LastCopy,
    /// Word from the receiver that it has made room, or has read the message ahead of its receive.
    Room,
    Acknowledgement,
    Nothing,
}

#[derive(Clone, Copy)]
pub struct Sending {
    pub buffer: SendBuffer,
    pub request: RequestId,
    pub synchronous: bool,
    /// Whether the call would return before the send is done, so that a wait for a connection holds it up.
    pub may_hold_call: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Done,
    /// A [`Notice::Completed`] will say when it is done.
    Pending,
    /// Pending, and the call itself waits for a connection too.
    Connecting,
}

impl Message {
    #[inline]
    pub fn shift(&mut self, site: &mut Site, to: MessageState) {
        site.cx.shift(Subject::Pair(self.envelope.from, self.envelope.to), &mut self.state, to);
    }
}

impl Transports<'_> {
    #[inline(always)]
    pub fn send(&mut self, site: &mut Site, envelope: Envelope, how: Sending) -> Result<Progress, Halted> {
        let Envelope { from, to, size, .. } = envelope;
        let lane = self.lane(site, from, to).map_err(|problem| problem.fail(site, from))?;
        let has_connections = self.lanes[lane].connected.is_some();
        if self.is_fetched(lane, size) {
            self.pin(site, from, lane, size)?;
        }
        if has_connections && self.any_reset {
            self.write_to_reset(site, (from, to), size)?;
        }
        site.cx.observe(Observation::Sent(envelope));
        let id = self.messages.insert(Message {
            envelope,
            lane,
            buffer: how.buffer,
            state: MessageState::Posted,
            sent: Bytes::ZERO,
            arrived: Bytes::ZERO,
            sender: if how.synchronous { Sender::Acknowledgement } else { Sender::LastCopy },
            send: RequestId::COMPLETE,
            receive: RequestId::COMPLETE,
            is_matched: false,
            holds_call: false,
        });
        let is_queued = has_connections && !self.connect_for(site, id);
        if !is_queued {
            self.launch(site, id);
        }
        let message = &mut self.messages[id];
        if message.sender == Sender::Nothing {
            return Ok(Progress::Done);
        }
        message.send = how.request;
        message.holds_call =
            is_queued && how.may_hold_call && self.lanes[lane].connected.is_some_and(|lane| lane.send_waits);
        Ok(if message.holds_call { Progress::Connecting } else { Progress::Pending })
    }

    #[inline]
    pub(super) fn launch(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        let Envelope { from, to, size, .. } = message.envelope;
        let channel = &self.lanes[message.lane].channel;
        let is_pooled = self.lanes[message.lane].is_pooled(size);
        if size > channel.eager_limit {
            message.shift(site, MessageState::Offered);
            self.tell(site, id, (from, to), Packet::RequestToSend(id));
            return site.cx.pass(from, Point::RequestSent);
        }
        message.shift(site, MessageState::Eager);
        let piece = size.min(channel.window);
        let backlog = &mut self.ports[to].backlog;
        *backlog += piece.max(channel.cell);
        if *backlog > channel.room && message.sender == Sender::LastCopy && piece == size {
            message.sender = Sender::Room;
        }
        if is_pooled && !self.take_cells(site, id) {
            return;
        }
        self.copy_out(site, id, Packet::Eager(id), piece);
        site.cx.pass(from, Point::EagerSent);
    }

    /// The receiver has room for more.
    pub(super) fn send_more(&mut self, site: &mut Site, id: MessageId) {
        let message = &self.messages[id];
        match self.next_chunk(id) {
            Bytes::ZERO if message.state != MessageState::Streaming => self.finish_send(site, id),
            chunk => self.copy_out(site, id, Packet::Chunk(id), chunk),
        }
    }

    pub(super) fn next_chunk(&self, id: MessageId) -> Bytes {
        let Message { envelope, lane, sent, .. } = &self.messages[id];
        Bytes(envelope.size.0.div_ceil(MOST_CHUNKS))
            .max(self.lanes[*lane].channel.window)
            .min(envelope.size - *sent)
    }

    #[inline(always)]
    fn copy_out(&mut self, site: &mut Site, id: MessageId, packet: Packet, piece: Bytes) {
        let message = &mut self.messages[id];
        let Envelope { from, to, size, .. } = message.envelope;
        message.sent += piece;
        if let Some(hole) = site.os.hole(&message.envelope, message.buffer, message.sent) {
            return self.meet_hole(site, id, hole.cause);
        }
        let is_last = message.sent == size && message.sender == Sender::LastCopy;
        let lane = &self.lanes[message.lane];
        let start = site.os.spend(&site.cx, from, lane.channel.overhead);
        let end = site.os.spend(&site.cx, from, lane.channel.copy.time_for(piece));
        // A network takes the first bytes while the rest are being copied.
        let departure = if lane.way == Way::Memory { end } else { start };
        self.emit(site, id, (from, to), (packet, piece), departure);
        if is_last {
            self.finish_send(site, id);
        }
    }

    /// A rank that copies from a hole gets SIGSEGV. One that hands the buffer to a socket gets EFAULT.
    #[cold]
    fn meet_hole(&mut self, site: &mut Site, id: MessageId, cause: CauseId) {
        let (lane, Envelope { from, to, size, .. }) =
            (&self.lanes[self.messages[id].lane], self.messages[id].envelope);
        let Some(settings) = lane.connected.filter(|settings| !lane.rdma && size > settings.copies_up_to)
        else {
            return site.os.signal(&mut site.cx, from, Signal::Segv, Killer::Kernel, cause);
        };
        let trouble = Trouble::WriteFailed { peer: to, errno: Errno::BadAddress };
        let met = Problem::new(lane.component, trouble, cause).meet(site, from, settings.on_bad_buffer);
        self.obstacles.extend([((from, to), met), ((to, from), met)]);
    }

    /// Sends a packet that holds none of the message.
    pub(super) fn tell(&mut self, site: &mut Site, id: MessageId, pair: (Rank, Rank), packet: Packet) {
        let departure = site.os.spend(&site.cx, pair.0, self.lanes[self.messages[id].lane].channel.overhead);
        self.emit(site, id, pair, (packet, Bytes::ZERO), departure);
    }

    #[inline(always)]
    pub(super) fn emit(
        &mut self,
        site: &mut Site,
        id: MessageId,
        (from, to): (Rank, Rank),
        (packet, size): (Packet, Bytes),
        departure: Time,
    ) {
        let message = &self.messages[id];
        match self.lanes[message.lane].way {
            Way::Memory => site.cx.queue.push(departure + CACHE_MISS, Event::Packet { from, to, packet }),
            Way::Network(address) => {
                site.fabric.send(
                    &mut site.cx,
                    Stream::between(from, to, address.network),
                    Cargo::Packet(packet),
                    size,
                    departure,
                );
            }
            Way::Session => self.send_frame(site, (from, to), packet, size),
            Way::Carrier => self.carry(site, (from, to), (packet, size), message.envelope.serial),
        }
    }

    /// A piece has reached the receiver's memory.
    #[inline(always)]
    pub(super) fn take_piece(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        let Envelope { from, to, size, .. } = message.envelope;
        let was_partial = message.arrived != Bytes::ZERO;
        message.arrived = message.sent;
        let (is_whole, is_matched) = (message.arrived == size, message.is_matched);
        if !is_whole || message.sender == Sender::Room {
            site.cx.after(Span::ZERO, Event::Packet { from: to, to: from, packet: Packet::Room(id) });
        }
        if is_whole && self.lanes[message.lane].is_pooled(size) {
            self.return_cells(id);
        }
        if was_partial == is_whole {
            self.count_partial((from, to), !is_whole);
        }
        if !is_whole {
            pass_mid_transfer(site, (from, to));
        } else if is_matched {
            self.deliver(site, id);
        }
    }

    /// A receive has taken the message.
    #[inline(always)]
    pub fn accept(&mut self, site: &mut Site, id: MessageId, request: RequestId) -> Progress {
        let message = &mut self.messages[id];
        message.is_matched = true;
        if message.state != MessageState::Offered && message.arrived == message.envelope.size {
            self.hand_over(site, id);
            return Progress::Done;
        }
        message.receive = request;
        if message.state == MessageState::Offered {
            self.start_rendezvous(site, id);
        }
        Progress::Pending
    }

    pub(super) fn deliver(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        report(site, message.envelope.to, &mut message.receive);
        self.hand_over(site, id);
    }

    #[inline(always)]
    fn hand_over(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        let envelope = message.envelope;
        message.shift(site, MessageState::Delivered);
        site.cx.observe(Observation::Received { envelope, bytes: message.arrived });
        site.cx.pass(envelope.to, Point::Received);
        match message.sender {
            Sender::Nothing => self.messages.remove(id),
            Sender::Acknowledgement => self.tell(site, id, (envelope.to, envelope.from), Packet::Ack(id)),
            Sender::LastCopy | Sender::Room => {}
        }
    }

    #[inline(always)]
    pub(super) fn finish_send(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        message.sender = Sender::Nothing;
        report(site, message.envelope.from, &mut message.send);
        if message.state == MessageState::Delivered {
            self.messages.remove(id);
        }
    }

    pub(super) fn pin(
        &mut self,
        site: &mut Site,
        rank: Rank,
        lane: LaneId,
        size: Bytes,
    ) -> Result<(), Halted> {
        let component = self.lanes[lane].component;
        self.hold(site, rank, Resource::Pinned, size.0)
            .map_err(|hit| Problem::new(component, Trouble::CannotPin { size }, hit).fail(site, rank))
    }

    #[inline]
    pub fn envelope(&self, id: MessageId) -> &Envelope {
        &self.messages[id].envelope
    }

    /// The requests that messages have yet to complete: whose each is, and the rank at its other end.
    pub fn open_requests(&self) -> impl Iterator<Item = (Rank, RequestId, Rank)> {
        let ends = self.messages.entries().flat_map(|(_, &Message { envelope, send, receive, .. })| {
            [(envelope.from, send, envelope.to), (envelope.to, receive, envelope.from)]
        });
        ends.filter(|&(_, request, _)| request != RequestId::COMPLETE)
    }
}

#[inline(always)]
fn report(site: &mut Site, rank: Rank, request: &mut RequestId) {
    if *request != RequestId::COMPLETE {
        site.cx.notify(Notice::Completed(rank, std::mem::replace(request, RequestId::COMPLETE)));
    }
}

pub(super) fn pass_mid_transfer(site: &mut Site, (from, to): (Rank, Rank)) {
    site.cx.pass(from, Point::MidTransfer);
    site.cx.pass(to, Point::MidTransfer);
}
