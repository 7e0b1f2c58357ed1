//! Messages as MPI sees them: a send starts one, a receive accepts it, and each end is told when it is done.

use super::connections::Answer;
use super::lane::LaneId;
use super::{Halted, Problem, Transports};
use crate::component::message::{self, Input};
use crate::event::{Envelope, MessageId, Notice, RequestId};
use crate::os::SendBuffer;
use crate::profile::Reaction;
use crate::site::Site;
use crate::{Observation, Rank};

pub(super) struct Message {
    pub machine: message::Message,
    pub record: Record,
}

/// What the driver keeps beside a message's machine.
pub(super) struct Record {
    pub id: MessageId,
    pub envelope: Envelope,
    pub lane: LaneId,
    pub buffer: SendBuffer,
    /// Who waits for each end; [`RequestId::COMPLETE`] if nobody does, or once it has been told.
    send: RequestId,
    receive: RequestId,
    /// Whether a nonblocking send is holding up its call until there is a connection.
    holds_call: bool,
    /// What it has taken and not yet given back: cells, and a pin at each side.
    pub has_cells: bool,
    pub has_pin: [bool; 2],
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

impl Record {
    #[inline(always)]
    pub fn complete_send(&mut self, site: &mut Site) {
        let request = std::mem::replace(&mut self.send, RequestId::COMPLETE);
        if request != RequestId::COMPLETE {
            site.cx.notify(Notice::Completed(self.envelope.from, request));
        }
    }

    /// A receive that is done as it is accepted needs no notice.
    #[inline]
    pub fn complete_receive(&mut self, site: &mut Site, is_being_accepted: bool) {
        let request = std::mem::replace(&mut self.receive, RequestId::COMPLETE);
        if !is_being_accepted && request != RequestId::COMPLETE {
            site.cx.notify(Notice::Completed(self.envelope.to, request));
        }
    }
}

impl Transports<'_> {
    #[inline(always)]
    pub fn send(&mut self, site: &mut Site, envelope: Envelope, how: Sending) -> Result<Progress, Halted> {
        let Envelope { from, to, size, .. } = envelope;
        let lane = match self.lane(site, from, to) {
            Ok(lane) => lane,
            Err(problem) => return self.send_without_lane(site, (from, to), problem),
        };
        let is_fetched = self.lanes[lane].protocol.is_fetched(size);
        if is_fetched {
            self.endpoints.pin(site, from, &self.lanes[lane], size)?;
        }
        let (lane, answer) = match self.lanes[lane].connections {
            Some(_) => self.admit(site, (from, to), lane, (size, how.synchronous)),
            None if self.lanes[lane].is_on_demand => {
                (lane, self.make_endpoint_on_demand(site, (from, to), lane))
            }
            None => (lane, Answer::Nothing),
        };
        if let Answer::Refused(cause) = answer {
            if is_fetched {
                self.endpoints.unpin(site, from, size);
            }
            return Err(Halted(cause));
        }
        site.cx.observe(Observation::Sent(envelope));
        let record = |id| Record {
            id,
            envelope,
            lane,
            buffer: how.buffer,
            send: RequestId::COMPLETE,
            receive: RequestId::COMPLETE,
            holds_call: false,
            has_cells: false,
            has_pin: [is_fetched, false],
        };
        let machine = message::Message::new(how.synchronous);
        let (id, message) = self.messages.insert_with(|id| Message { machine, record: record(id) });
        if let Answer::Held { blocks } = answer {
            let holds_call = blocks && how.may_hold_call;
            (message.record.send, message.record.holds_call) = (how.request, holds_call);
            self.connection((from, to)).into_iter().for_each(|connection| connection.held.push(id));
            return Ok(if holds_call { Progress::Connecting } else { Progress::Pending });
        }
        let start = Input::Start { backlog: self.endpoints.ports[to].backlog };
        let (next, _) = self.endpoints.drive(site, &self.lanes[lane], message, start);
        let is_sent = message.machine.is_sent();
        if !is_sent {
            message.record.send = how.request;
        }
        self.follow(site, id, next);
        Ok(if is_sent { Progress::Done } else { Progress::Pending })
    }

    #[cold]
    fn send_without_lane(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        problem: Problem,
    ) -> Result<Progress, Halted> {
        if !problem.is_endless() {
            return Err(problem.fail(site, pair.0));
        }
        self.endpoints.obstacles.entry(pair).or_insert_with(|| problem.report(site, pair.0, Reaction::Retry));
        Ok(Progress::Pending)
    }

    /// The connection that a message has waited for is there.
    pub(super) fn start_held(&mut self, site: &mut Site, id: MessageId) {
        let Record { envelope: Envelope { from, to, .. }, holds_call, .. } = self.messages[id].record;
        if holds_call {
            site.cx.notify(Notice::Completed(from, RequestId::CALL));
        }
        if site.os.runs(from) {
            self.feed_any(site, id, Input::Start { backlog: self.endpoints.ports[to].backlog });
        }
    }

    /// The connect that [`Self::wire_up`] left pending has worked.
    pub(super) fn finish_wire_up(&mut self, site: &mut Site, rank: Rank) {
        site.cx.notify(Notice::Completed(rank, RequestId::CALL));
    }

    /// A receive has taken the message.
    #[inline(always)]
    pub fn accept(&mut self, site: &mut Site, id: MessageId, request: RequestId) -> Progress {
        let message = &mut self.messages[id];
        message.record.receive = request;
        let lane = &self.lanes[message.record.lane];
        let (next, is_received) = self.endpoints.drive(site, lane, message, Input::Matched);
        self.follow(site, id, next);
        if is_received { Progress::Done } else { Progress::Pending }
    }

    /// No receive has taken the message yet.
    pub fn shelve(&mut self, site: &mut Site, id: MessageId) {
        self.feed(site, id, Input::Unexpected);
    }

    #[inline]
    pub fn envelope(&self, id: MessageId) -> &Envelope {
        &self.messages[id].record.envelope
    }

    /// The requests that messages have yet to complete: whose each is, and the rank at its other end.
    pub fn open_requests(&self) -> impl Iterator<Item = (Rank, RequestId, Rank)> {
        let ends = self.messages.entries().flat_map(|(_, message)| {
            let Record { envelope, send, receive, .. } = message.record;
            [(envelope.from, send, envelope.to), (envelope.to, receive, envelope.from)]
        });
        let flushes = self.flushes.awaited.iter().map(|&(rank, peer)| (rank, RequestId::CALL, peer));
        ends.filter(|&(_, request, _)| request != RequestId::COMPLETE).chain(flushes)
    }
}
