//! The driver of the message machine.
//!
//! Every message passes here, so the machine and the match on its commands are inlined into one function for each
//! common input, which is left with only what that input can lead to. A debug build keeps one copy: with no optimiser
//! to prune them, the copies overflow the stack of a user's test.

use rankfall_sim::{CauseId, Time};

use super::lane::Lane;
use super::message::{Message, Record};
use super::packets::post;
use super::{Endpoints, Halted, Problem, Transports};
use crate::component::connection;
use crate::component::message::{Command, Commands, Control, Env, Input, Side};
use crate::errno::Errno;
use crate::event::{Envelope, MessageId, Notice, Packet, Piece};
use crate::happening::{Killer, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::{Point, Signal};
use crate::{Bytes, Observation, Rank};

struct Driver<'a, 's, 'm> {
    site: &'a mut Site<'s>,
    endpoints: &'a mut Endpoints<'m>,
    lane: &'a Lane,
    record: &'a mut Record,
    is_being_accepted: bool,
    is_received: bool,
    /// The sender has died of an earlier command.
    is_halted: bool,
    next: Next,
}

/// What can only be done once the machine has returned.
#[derive(Clone, Copy)]
pub(super) enum Next {
    Nothing,
    CopiedLast,
    Pinned,
    /// With the time at which the read leaves the receiver.
    Fetch(Time),
    Serve(Piece),
    Read(Piece),
    BadBuffer(CauseId),
    Free,
}

impl Endpoints<'_> {
    /// Gives an input to a message, and does what follows while that needs no other message or connection. Gives what
    /// is left, and whether the receive is complete.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn drive(
        &mut self,
        site: &mut Site,
        lane: &Lane,
        message: &mut Message,
        input: Input,
    ) -> (Next, bool) {
        let (next, is_received) = self.step(site, lane, message, input);
        match next {
            Next::CopiedLast => {
                return (
                    if self.copied_last(site, lane, message) { Next::Free } else { Next::Nothing },
                    is_received,
                );
            }
            Next::Pinned => self.pinned(site, lane, message),
            Next::Fetch(departure) => self.fetch(site, lane, message, departure),
            _ => return (next, is_received),
        }
        (Next::Nothing, is_received)
    }

    /// Says whether that was the end of it.
    #[inline]
    fn copied_last(&mut self, site: &mut Site, lane: &Lane, message: &mut Message) -> bool {
        matches!(self.step(site, lane, message, Input::CopiedLast).0, Next::Free)
    }

    #[inline]
    fn pinned(&mut self, site: &mut Site, lane: &Lane, message: &mut Message) {
        if let (Next::Fetch(departure), _) = self.step(site, lane, message, Input::Pinned) {
            self.fetch(site, lane, message, departure);
        }
    }

    /// While nothing is in its way, a read slips between other packets, and is answered with no event of its own.
    #[inline(never)]
    fn fetch(&mut self, site: &mut Site, lane: &Lane, message: &mut Message, departure: Time) {
        let Record { id, envelope: Envelope { from, to, serial, .. }, .. } = message.record;
        let is_clear = !self.any_reset && !site.cx.fault_due && site.os.runs(from);
        let nodes = (site.os.node(to), site.os.node(from));
        let network = lane.network().filter(|_| is_clear);
        match network.and_then(|network| site.fabric.clear_latency(network, nodes)) {
            Some(latency) => self.serve_fetch(site, lane, message, departure + latency),
            None => self.emit_at(site, lane, serial, (to, from), (Packet::Fetch(id), Bytes::ZERO), departure),
        }
    }

    /// The sender's adapter answers a read, without its process.
    #[inline]
    fn serve_fetch(&mut self, site: &mut Site, lane: &Lane, message: &mut Message, at: Time) {
        let (Next::Serve(piece), _) = self.step(site, lane, message, Input::Fetch) else { return };
        let Record { id, envelope: ref envelope @ Envelope { from, to, serial, .. }, buffer, .. } =
            message.record;
        match site.os.hole(envelope, buffer, piece.end()) {
            Some(hole) => site.os.signal(&mut site.cx, from, Signal::Segv, Killer::Kernel, hole.cause),
            None => self.emit(site, lane, serial, (from, to), (Packet::Chunk(id), piece.length), at),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn step(
        &mut self,
        site: &mut Site,
        lane: &Lane,
        Message { machine, record }: &mut Message,
        input: Input,
    ) -> (Next, bool) {
        let env = Env { protocol: &lane.protocol, size: record.envelope.size, planted: site.cx.bugs() };
        let mut driver = Driver {
            site,
            endpoints: self,
            lane,
            record,
            is_being_accepted: matches!(input, Input::Matched),
            is_received: false,
            is_halted: false,
            next: Next::Nothing,
        };
        machine.handle(env, input, &mut driver);
        (driver.next, driver.is_received)
    }
}

impl Transports<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn feed(&mut self, site: &mut Site, id: MessageId, input: Input) {
        let message = &mut self.messages[id];
        let (next, _) = self.endpoints.drive(site, &self.lanes[message.record.lane], message, input);
        self.follow(site, id, next);
    }

    /// For the inputs that are too rare to be worth a copy of the machine.
    #[inline(never)]
    pub(super) fn feed_any(&mut self, site: &mut Site, id: MessageId, input: Input) {
        self.feed(site, id, input);
    }

    /// Does what [`Endpoints::drive`] has left.
    #[inline(always)]
    pub(super) fn follow(&mut self, site: &mut Site, id: MessageId, next: Next) {
        match next {
            Next::Read(piece) => self.read(site, id, piece),
            Next::BadBuffer(cause) => self.fault_in_buffer(site, id, cause),
            Next::Free => self.free(id),
            Next::Nothing | Next::CopiedLast | Next::Pinned | Next::Fetch(_) | Next::Serve(_) => {}
        }
    }

    #[inline(never)]
    pub(super) fn take_fetch(&mut self, site: &mut Site, id: MessageId) {
        let message = &mut self.messages[id];
        self.endpoints.serve_fetch(site, &self.lanes[message.record.lane], message, site.cx.now());
    }

    #[inline]
    pub(super) fn is_fetching_more(&self, site: &Site, id: MessageId) -> bool {
        let Message { machine, record } = &self.messages[id];
        let protocol = &self.lanes[record.lane].protocol;
        machine.is_fetching_more(Env { protocol, size: record.envelope.size, planted: site.cx.bugs() })
    }

    #[inline(always)]
    fn free(&mut self, id: MessageId) {
        let record = &self.messages[id].record;
        if record.has_cells | record.has_pin[0] | record.has_pin[1] {
            self.endpoints.disown(record, &self.lanes[record.lane]);
        }
        self.messages.remove(id);
    }

    fn read(&mut self, site: &mut Site, id: MessageId, piece: Piece) {
        let Record { envelope, buffer, lane, .. } = &self.messages[id].record;
        let protocol = &self.lanes[*lane].protocol;
        let result = site.os.read_peer(&mut site.cx, envelope, *buffer, (piece.offset, piece.length));
        if let (Ok(count), Some(cma)) = (&result, &protocol.cma) {
            site.os.spend(&site.cx, envelope.to, protocol.channel.overhead + cma.speed.time_for(count.bytes));
        }
        self.feed_any(site, id, Input::Read(result.map(|count| (count.bytes, count.short))));
    }

    /// A connection may hand the buffer to its socket. Anything else copies it, and gets SIGSEGV.
    #[cold]
    fn fault_in_buffer(&mut self, site: &mut Site, id: MessageId, cause: CauseId) {
        let Record { envelope: Envelope { from, to, size, .. }, lane, .. } = self.messages[id].record;
        match self.lanes[lane].connections {
            Some(_) => _ = self.feed_connection(site, (from, to), connection::Input::BadBuffer(size, cause)),
            None => site.os.signal(&mut site.cx, from, Signal::Segv, Killer::Kernel, cause),
        }
    }
}

impl Commands for Driver<'_, '_, '_> {
    #[inline(always)]
    fn push(&mut self, command: Command) {
        match command {
            Command::Moved(moved) => self.site.cx.message_moved(&self.record.envelope, moved),
            Command::Passed(side, point) => self.pass(side, point),
            Command::Tell(control) => self.tell(control),
            Command::Copy { piece, is_eager, is_last } => self.copy(piece, is_eager, is_last),
            Command::Occupy(room) => self.occupy(room),
            Command::Vacate(room) => self.vacate(room),
            Command::MakeRoom => self.make_room(),
            Command::TakeCells(cells) => self.take_cells(cells),
            Command::ReturnCells(cells) => self.return_cells(cells),
            Command::Pin => self.pin(),
            Command::Unpin(side) => self.unpin(side),
            Command::Serve(piece) => self.next = Next::Serve(piece),
            Command::FetchNext => self.next = Next::Fetch(self.site.cx.now()),
            Command::ReadLater => self.read_later(),
            Command::Read(piece) => self.next = Next::Read(piece),
            Command::ReadFailed { errno, asked, cause, reaction } => {
                self.read_failed(errno, asked, cause, reaction)
            }
            Command::Place { piece, at } => self.place(piece, at),
            Command::MidMessage(begins) => self.mid_message(begins),
            Command::Done(Side::Sender) => self.record.complete_send(self.site),
            Command::Done(Side::Receiver) => self.complete_receive(),
            Command::Free => self.next = Next::Free,
        }
    }
}

impl Driver<'_, '_, '_> {
    #[inline(always)]
    fn rank(&self, side: Side) -> Rank {
        if side == Side::Sender { self.record.envelope.from } else { self.record.envelope.to }
    }

    #[inline(always)]
    fn pass(&mut self, side: Side, point: Point) {
        if !self.is_halted {
            self.site.cx.pass(self.rank(side), point);
        }
    }

    #[inline(always)]
    fn tell(&mut self, control: Control) {
        let (id, Envelope { from, to, serial, .. }) = (self.record.id, self.record.envelope);
        let (pair, packet) = match control {
            Control::RequestToSend => ((from, to), Packet::RequestToSend(id)),
            Control::ClearToSend => ((to, from), Packet::ClearToSend(id)),
            Control::Fetch => {
                let departure = self.site.os.spend(&self.site.cx, to, self.lane.protocol.channel.overhead);
                return self.next = Next::Fetch(departure);
            }
            Control::Acknowledgement => ((to, from), Packet::Ack(id)),
        };
        self.endpoints.tell(self.site, self.lane, serial, pair, packet);
    }

    #[inline(always)]
    fn copy(&mut self, piece: Piece, is_eager: bool, is_last: bool) {
        if self.is_halted {
            return;
        }
        let packet = if is_eager { Packet::Eager(self.record.id) } else { Packet::Chunk(self.record.id) };
        match self.endpoints.copy_out(self.site, self.lane, self.record, packet, piece) {
            Err(hole) => self.next = Next::BadBuffer(hole),
            Ok(()) if is_last => self.next = Next::CopiedLast,
            Ok(()) => {}
        }
    }

    #[inline(always)]
    fn occupy(&mut self, room: Bytes) {
        self.endpoints.ports[self.record.envelope.to].backlog += room;
    }

    #[inline(always)]
    fn vacate(&mut self, room: Bytes) {
        let backlog = &mut self.endpoints.ports[self.record.envelope.to].backlog;
        *backlog = *backlog - room;
    }

    #[inline(always)]
    fn make_room(&mut self) {
        let Envelope { from, to, .. } = self.record.envelope;
        post(self.site, self.site.cx.now(), (to, from), Packet::Room(self.record.id));
    }

    #[inline(always)]
    fn take_cells(&mut self, cells: Bytes) {
        self.record.has_cells = true;
        self.is_halted = !self.endpoints.take_cells(self.site, self.record.envelope.from, cells);
    }

    #[inline(always)]
    fn return_cells(&mut self, cells: Bytes) {
        self.record.has_cells = false;
        self.endpoints.return_cells(self.site, self.record.envelope.from, cells);
    }

    #[inline(always)]
    fn pin(&mut self) {
        let Envelope { to, size, .. } = self.record.envelope;
        match self.endpoints.pin(self.site, to, self.lane, size) {
            Ok(()) => (self.record.has_pin[Side::Receiver as usize], self.next) = (true, Next::Pinned),
            Err(Halted(cause)) => self.site.cx.notify(Notice::Error(to, cause)),
        }
    }

    #[inline(always)]
    fn unpin(&mut self, side: Side) {
        if std::mem::take(&mut self.record.has_pin[side as usize]) {
            self.endpoints.unpin(self.site, self.rank(side), self.record.envelope.size);
        }
    }

    #[inline(always)]
    fn read_later(&mut self) {
        let reader = self.record.envelope.to;
        post(
            self.site,
            self.site.os.clock(&self.site.cx, reader),
            (reader, reader),
            Packet::Read(self.record.id),
        );
    }

    #[inline(always)]
    fn read_failed(&mut self, errno: Option<Errno>, asked: Bytes, cause: CauseId, reaction: Reaction) {
        let Envelope { from, to, size, .. } = self.record.envelope;
        let trouble = Trouble::CmaRead { peer: from, errno, asked, size };
        let reported = Problem::new(self.lane.component, trouble, cause).report(self.site, to, reaction);
        if reaction != Reaction::Copy {
            self.endpoints.obstacles.insert((to, from), reported);
        }
    }

    #[inline(always)]
    fn place(&mut self, piece: Piece, at: Bytes) {
        self.site.cx.observe(Observation::Placed {
            slot: self.record.id,
            serial: self.record.envelope.serial,
            piece,
            at,
        });
    }

    #[inline(always)]
    fn mid_message(&mut self, begins: bool) {
        self.endpoints.count_partial((self.record.envelope.from, self.record.envelope.to), begins);
    }

    #[inline(always)]
    fn complete_receive(&mut self) {
        self.site.cx.observe(Observation::Received { envelope: self.record.envelope, slot: self.record.id });
        self.record.complete_receive(self.site, self.is_being_accepted);
        self.is_received = true;
    }
}
