//! Sends, receives and probes, and which receive takes which message.

use rankfall_sim::Span;

use super::{Call, Flow, Mpi, OnWake, Reply, Transfer};
use crate::event::{ContextId, Envelope, Group, MessageId, Serial};
use crate::happening::Trouble;
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::{Point, Tag};
use crate::transport::{self, Halted, Progress, Receipt, Sending};
use crate::{Bytes, Observation, Rank};

#[derive(Clone, Copy)]
pub(super) struct Receive {
    pub context: ContextId,
    tag: Tag,
    room: Bytes,
    pub receipt: Receipt,
}

#[inline]
fn takes(context: ContextId, tag: Tag, envelope: &Envelope) -> bool {
    context == envelope.context && tag.accepts(envelope.tag)
}

impl Mpi<'_> {
    #[inline]
    pub(super) fn send_then_wait(
        &mut self,
        site: &mut Site,
        rank: Rank,
        transfer: Transfer,
        group: Group,
        synchronous: bool,
    ) -> Flow {
        self.post_send(site, rank, transfer, group, synchronous);
        self.wait(site, rank, Group::Call)
    }

    #[inline]
    pub(super) fn post_send(
        &mut self,
        site: &mut Site,
        rank: Rank,
        transfer: Transfer,
        group: Group,
        synchronous: bool,
    ) {
        if self.is_refused(site, rank, &transfer, group) {
            return;
        }
        let Transfer { context, peer, tag, size, token, .. } = transfer;
        let envelope =
            Envelope { serial: self.next_serial, from: rank, to: peer, context, tag, size, payload: token };
        self.next_serial = Serial(self.next_serial.0.wrapping_add(1));
        let member = &mut self.members[rank];
        match self.transports.send(site, envelope, Sending { step: member.step, group, synchronous }) {
            Ok(Progress::Done) => {}
            Ok(Progress::Pending) => member.pending[group as usize] += 1,
            Ok(Progress::Connecting) => {
                member.pending[group as usize] += 1;
                member.pending[Group::Call as usize] += 1;
            }
            Err(Halted(cause)) => self.spoil(site, rank, Group::Call, cause),
        }
    }

    #[inline(always)]
    pub(super) fn post_receive(&mut self, site: &mut Site, rank: Rank, transfer: Transfer, group: Group) {
        if self.is_refused(site, rank, &transfer, group) {
            return;
        }
        let Transfer { context, peer, tag, size, token, .. } = transfer;
        self.receives_started += 1;
        let receive = Receive { context, tag, room: size, receipt: Receipt { group, token } };
        let member = &mut self.members[rank];
        let progress =
            match member.unexpected.take(peer, |&id| takes(context, tag, self.transports.envelope(id))) {
                Some(id) => self.pair(site, id, &receive),
                None => {
                    member.posted.push(peer, receive);
                    Progress::Pending
                }
            };
        self.members[rank].pending[group as usize] += u32::from(progress != Progress::Done);
    }

    /// The start of a message has reached a rank that is polling.
    #[inline]
    pub fn envelope_arrived(&mut self, site: &mut Site, id: MessageId) {
        let envelope = self.transports.envelope(id);
        let (from, rank) = (envelope.from, envelope.to);
        if !site.os.is_alive(rank) {
            return;
        }
        let member = &mut self.members[rank];
        if let Some(receive) =
            member.posted.take(from, |receive| takes(receive.context, receive.tag, envelope))
        {
            if self.pair(site, id, &receive) == Progress::Done {
                self.completed(site, rank, receive.receipt.group);
            }
            return;
        }
        member.unexpected.push(from, id);
        if let Call::Iprobe(probe, _) = member.call
            && member.waits_on.is_some()
            && [from, Rank::ANY].contains(&probe.peer)
            && takes(probe.context, probe.tag, envelope)
        {
            self.end_probe(site, rank, true);
        }
        self.transports.shelve(site, id);
    }

    #[inline]
    fn pair(&mut self, site: &mut Site, id: MessageId, receive: &Receive) -> Progress {
        let envelope = *self.transports.envelope(id);
        self.matched += 1;
        site.cx.observe(Observation::Matched { envelope, wanted: receive.tag });
        site.cx.pass(envelope.to, Point::Matched);
        if envelope.size > receive.room {
            let trouble = Trouble::Truncated { peer: envelope.from, sent: envelope.size, room: receive.room };
            let cause = transport::meet(site, envelope.to, trouble, None, Reaction::Ignore);
            self.members[envelope.to].failed[receive.receipt.group as usize].get_or_insert(cause);
        }
        self.transports.accept(site, id, receive.receipt)
    }

    /// The request joins those of the present call. One that is gone has either finished or been failed.
    #[cold]
    pub(super) fn wait_for(&mut self, site: &mut Site, rank: Rank, request: &Transfer) -> Flow {
        let member = &mut self.members[rank];
        let is_posted = member.posted.update(request.peer, |receive| receive.receipt.claim(request.token));
        if is_posted || member.pending[Group::Open as usize] > 0 && self.transports.claim(rank, request.token)
        {
            member.pending[Group::Open as usize] -= 1;
            member.pending[Group::Call as usize] += 1;
            // Once it is waited for alone, a receive from anyone fails as a blocking one does.
            if is_posted
                && self.is_refused(site, rank, request, Group::Call)
                && let Some(cause) = self.members[rank].failed[Group::Call as usize]
            {
                self.spoil(site, rank, Group::Call, cause);
            }
        } else {
            self.is_refused(site, rank, request, Group::Call);
        }
        self.wait(site, rank, Group::Call)
    }

    pub(super) fn start_probe(&mut self, site: &mut Site, rank: Rank, probe: Transfer, span: Span) -> Flow {
        if self.is_refused(site, rank, &probe, Group::Call) {
            return self.conclude(site, rank, Group::Call);
        }
        let member = &mut self.members[rank];
        if member
            .unexpected
            .has(probe.peer, |&id| takes(probe.context, probe.tag, self.transports.envelope(id)))
        {
            member.reply = Reply::Probed { found: true };
            return Flow::Go;
        }
        site.cx.observe(Observation::BusyUntil(site.cx.now() + span));
        self.sleep(site, rank, span, OnWake::EndProbe);
        self.block(site, rank, Group::Call);
        Flow::Blocked
    }

    pub(super) fn end_probe(&mut self, site: &mut Site, rank: Rank, found: bool) {
        self.members[rank].reply = Reply::Probed { found };
        self.unblock(site, rank);
        self.sleep(site, rank, Span::ZERO, OnWake::Advance);
    }
}
