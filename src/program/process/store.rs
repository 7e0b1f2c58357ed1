//! The bytes of the operations that are under way, and of the messages between them.

use std::io::{self, Read, Write};

use rankfall_libmpi::protocol::{Called, Collective, CollectiveKind, Envelope, Label, Operator, Ticket};
use rankfall_models::Rank;
use rankfall_models::data::{Buffer, BuffersId, PayloadId, Range};
use rankfall_sim::Slab;

/// One stretch of a buffer. A schedule may use only a small part of a large one.
#[derive(Default)]
struct Stretch {
    start: usize,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Send,
    /// With its call, if a message that does not fit is a breach.
    Receive(Option<Called>),
    Collective(CollectiveKind),
}

/// Of one operation.
pub struct Buffers {
    /// Whose it is, or for a send, whom it is for.
    pub rank: Rank,
    pub ticket: Ticket,
    pub operator: Operator,
    /// That of the message which is sent, or has come.
    pub envelope: Option<Envelope>,
    pub is_truncated: bool,
    width: usize,
    sent: Stretch,
    received: Stretch,
    work: Stretch,
    incoming: Stretch,
    /// Where each part ends, in the first two.
    sent_ends: Vec<usize>,
    received_ends: Vec<usize>,
    /// The most that may be received.
    room: usize,
    role: Role,
}

struct Payload {
    bytes: Vec<u8>,
    to: Rank,
    envelope: Option<Envelope>,
}

/// Each has a first entry that is never used, since the first id names nothing.
pub struct Store {
    buffers: Slab<BuffersId, Option<Buffers>>,
    payloads: Slab<PayloadId, Option<Payload>>,
    /// The bytes of the messages.
    pub in_flight: usize,
}

impl Stretch {
    fn read(&self, range: std::ops::Range<usize>) -> &[u8] {
        let place = |at: usize| at.saturating_sub(self.start).min(self.bytes.len());
        &self.bytes[place(range.start)..place(range.end)]
    }

    fn write(&mut self, start: usize, bytes: Vec<u8>) {
        if bytes.is_empty() {
            return;
        }
        let covers_all = start <= self.start && start + bytes.len() >= self.start + self.bytes.len();
        if self.bytes.is_empty() || covers_all {
            return *self = Self { start, bytes };
        }
        if start < self.start {
            // Room for as much again, so that writes which go downwards take linear time in all.
            let lower = start.min(self.start.saturating_sub(self.bytes.len()));
            self.bytes.splice(0..0, std::iter::repeat_n(0, self.start - lower));
            self.start = lower;
        }
        let place = start - self.start..start - self.start + bytes.len();
        self.bytes.resize(self.bytes.len().max(place.end), 0);
        self.bytes[place].copy_from_slice(&bytes);
    }
}

impl Buffers {
    fn new(rank: Rank, ticket: Ticket, bytes: Vec<u8>) -> Self {
        let (received, work, incoming, sent_ends, received_ends) = Default::default();
        Self {
            rank,
            ticket,
            operator: Operator::None,
            envelope: None,
            is_truncated: false,
            width: 1,
            sent: Stretch { start: 0, bytes },
            received,
            work,
            incoming,
            sent_ends,
            received_ends,
            room: 0,
            role: Role::Send,
        }
    }

    pub fn sending(to: Rank, envelope: Envelope, bytes: Vec<u8>) -> Self {
        Self { envelope: Some(envelope), ..Self::new(to, Ticket(0), bytes) }
    }

    pub fn receiving(rank: Rank, room: u64, called: Option<Called>) -> Self {
        Self { room: room as usize, role: Role::Receive(called), ..Self::new(rank, Ticket(0), Vec::new()) }
    }

    pub fn of_collective(rank: Rank, ticket: Ticket, collective: &Collective, bytes: Vec<u8>) -> Self {
        let ends = |parts: &[u64]| {
            let ends = parts.iter().scan(0, |end, &part| {
                *end += part as usize;
                Some(*end)
            });
            ends.filter(|_| collective.varies).collect()
        };
        Self {
            operator: collective.operator,
            width: collective.width as usize,
            sent_ends: ends(&collective.sent),
            received_ends: ends(&collective.received),
            room: collective.received.iter().sum::<u64>() as usize,
            role: Role::Collective(collective.kind),
            ..Self::new(rank, ticket, bytes)
        }
    }

    /// Which of its buffers a range is in, and which bytes of that.
    fn locate(&self, Range { buffer, start, count }: Range) -> (Buffer, std::ops::Range<usize>) {
        let part = |ends: &[usize], member: u32| {
            let end_of = |part: usize| ends.get(part).or(ends.last()).copied().unwrap_or_default();
            (member as usize).checked_sub(1).map_or(0, end_of)..end_of(member as usize)
        };
        let bytes = |items: u64| (items as usize).saturating_mul(self.width);
        let (start, end) = (bytes(start), bytes(start.saturating_add(count)));
        match buffer {
            Buffer::Part(member) if self.role != Role::Collective(CollectiveKind::Scatter) => {
                (Buffer::Receive, part(&self.received_ends, member))
            }
            Buffer::Part(member) | Buffer::Outgoing(member) => (Buffer::Send, part(&self.sent_ends, member)),
            Buffer::Receive => (buffer, start.min(self.room)..end.min(self.room)),
            Buffer::Send => (buffer, start.min(self.sent.bytes.len())..end.min(self.sent.bytes.len())),
            _ => (buffer, start..end),
        }
    }

    fn stretch(&mut self, buffer: Buffer) -> &mut Stretch {
        match buffer {
            Buffer::Send => &mut self.sent,
            Buffer::Work => &mut self.work,
            Buffer::Incoming => &mut self.incoming,
            _ => &mut self.received,
        }
    }

    /// Whether the simulator is done with them once the operation has started.
    pub fn is_plain_send(&self) -> bool {
        self.role == Role::Send
    }

    /// The receive, its room, and the message that did not fit.
    pub fn truncation(&self) -> Option<(Called, u64, Label)> {
        let (Role::Receive(called), true) = (self.role, self.is_truncated) else { return None };
        Some((called?, self.room as u64, self.envelope?.label?))
    }

    pub fn length(&self, buffer: Buffer) -> u64 {
        self.locate(buffer.whole()).1.len() as u64
    }

    pub fn read(&mut self, range: Range) -> Vec<u8> {
        let (buffer, bytes) = self.locate(range);
        self.stretch(buffer).read(bytes).to_vec()
    }

    pub fn write(&mut self, range: Range, mut bytes: Vec<u8>) {
        let (buffer, place) = self.locate(range);
        // A rank that wants no result has no room for one.
        self.is_truncated |= bytes.len() > place.len()
            && (buffer != Buffer::Receive || self.room > 0 || matches!(self.role, Role::Receive(_)));
        bytes.truncate(place.len());
        self.stretch(buffer).write(place.start, bytes);
    }

    /// A collective gives all that it has room for, so that each part lands in its place.
    pub fn result_length(&self) -> u64 {
        let has_result = !matches!(self.role, Role::Receive(_)) && !self.received.bytes.is_empty();
        (if has_result { self.room } else { self.received.bytes.len() }) as u64
    }

    pub fn write_result(&self, to: &mut impl Write) -> io::Result<()> {
        let (Stretch { start, bytes }, length) = (&self.received, self.result_length());
        let pad = |to: &mut dyn Write, length| {
            if length > 0 { io::copy(&mut io::repeat(0).take(length), to) } else { Ok(0) }
        };
        pad(to, *start as u64)?;
        to.write_all(bytes)?;
        pad(to, length - (start + bytes.len()) as u64).map(drop)
    }
}

impl Default for Store {
    fn default() -> Self {
        let mut store = Self { buffers: Slab::default(), payloads: Slab::default(), in_flight: 0 };
        store.buffers.insert(None);
        store.payloads.insert(None);
        store
    }
}

impl Store {
    pub fn add(&mut self, buffers: Buffers) -> BuffersId {
        self.buffers.insert(Some(buffers))
    }

    pub fn take(&mut self, id: BuffersId) -> Option<Buffers> {
        self.buffers[id].take().inspect(|_| self.buffers.remove(id))
    }

    pub fn get(&self, id: BuffersId) -> &Buffers {
        self.buffers[id].as_ref().expect("the operation is under way")
    }

    pub fn of(&mut self, id: BuffersId) -> &mut Buffers {
        self.buffers[id].as_mut().expect("the operation is under way")
    }

    /// A plain send has no more use for its buffers.
    pub fn pack(&mut self, id: BuffersId, from: Range) -> PayloadId {
        let payload = match self.of(id) {
            buffers if !buffers.is_plain_send() => {
                Payload { bytes: buffers.read(from), to: Rank::ANY, envelope: None }
            }
            buffers => Payload {
                bytes: std::mem::take(&mut buffers.sent.bytes),
                to: buffers.rank,
                envelope: buffers.envelope.take(),
            },
        };
        self.in_flight += payload.bytes.len();
        self.payloads.insert(Some(payload))
    }

    pub fn take_payload(&mut self, id: PayloadId) -> (Vec<u8>, Option<Envelope>) {
        let Some(Payload { bytes, envelope, .. }) = self.payloads[id].take() else {
            return (Vec::new(), None);
        };
        self.payloads.remove(id);
        self.in_flight -= bytes.len();
        (bytes, envelope)
    }

    /// The program's own messages that no receive has taken: whom each is for, its label and its tag.
    pub fn unreceived(&self) -> impl Iterator<Item = (Rank, (Label, u32))> {
        let payloads = self.payloads.entries().flat_map(|(_, payload)| payload);
        payloads.filter_map(|payload| Some((payload.to, (payload.envelope?.label?, payload.envelope?.tag))))
    }

    pub fn unpack(&mut self, payload: PayloadId, id: BuffersId, into: Range) {
        let (bytes, envelope) = self.take_payload(payload);
        let buffers = self.of(id);
        buffers.envelope = envelope;
        buffers.write(into, bytes);
    }
}
