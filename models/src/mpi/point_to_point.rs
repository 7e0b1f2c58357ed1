//! Starting sends, receives and probes.

use super::requests::{Blocking, Kind, Request};
use super::{Engine, Instance};
use crate::call::{Reply, Transfer};
use crate::data::{Buffer, BuffersId, PayloadId};
use crate::event::{ContextId, Envelope, RequestId, Serial};
use crate::match_queue::Pattern;
use crate::os::SendBuffer;
use crate::site::Site;
use crate::transport::{Halted, Progress, Sending};
use crate::{Buffering, Bytes, Rank};

#[inline]
fn pattern_of(transfer: &Transfer) -> Pattern {
    Pattern { peer: transfer.peer, tag: transfer.tag, context: ContextId::point_to_point(transfer.comm) }
}

impl Engine<'_> {
    #[inline(always)]
    pub(super) fn start_standard_send(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        transfer: &Transfer,
        blocking: Blocking,
    ) {
        let buffering = self.chooser.buffering(instance.rank);
        self.start_send(site, instance, transfer, buffering, blocking);
    }

    pub(super) fn start_synchronous_send(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        transfer: &Transfer,
        blocking: Blocking,
    ) {
        self.start_send(site, instance, transfer, Buffering::Zero, blocking);
    }

    #[inline(never)]
    fn start_send(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        transfer: &Transfer,
        buffering: Buffering,
        blocking: Blocking,
    ) {
        let pattern = pattern_of(transfer);
        if self.is_refused(site, instance, Request::new(Kind::Send, pattern, blocking)) {
            return;
        }
        let payload = match transfer.buffers {
            BuffersId::NONE => PayloadId::NONE,
            buffers => self.program.pack(buffers, Buffer::Send.whole()),
        };
        let is_buffered = buffering == Buffering::Infinite;
        let how = Sending {
            buffer: SendBuffer::of(instance.step),
            request: if is_buffered { RequestId::COMPLETE } else { instance.requests.next_id() },
            synchronous: buffering == Buffering::Zero,
            may_hold_call: blocking == Blocking::No && !is_buffered,
        };
        let sent = self.send(site, instance.rank, pattern, (transfer.size, payload), how);
        let is_pending = matches!(sent, Ok(Progress::Pending | Progress::Connecting)) && !is_buffered;
        if is_pending {
            instance.start(Request::new(Kind::Send, pattern, blocking));
        } else if blocking == Blocking::No {
            instance.reply = Reply::Started(RequestId::COMPLETE);
        }
        match sent {
            Ok(Progress::Connecting) => {
                instance.is_connecting = true;
                instance.outstanding += 1;
            }
            Ok(_) => self.chooser.note_send(site, instance.rank, !is_pending),
            Err(Halted(cause)) => self.fail_call(site, instance, cause),
        }
    }

    #[inline(always)]
    pub(super) fn send(
        &mut self,
        site: &mut Site,
        from: Rank,
        Pattern { peer: to, tag, context }: Pattern,
        (size, payload): (Bytes, PayloadId),
        how: Sending,
    ) -> Result<Progress, Halted> {
        let serial = self.next_serial;
        self.next_serial = Serial(serial.0.wrapping_add(1));
        self.transports.send(site, Envelope { serial, from, to, context, tag, size, payload }, how)
    }

    #[inline(never)]
    pub(super) fn start_receive(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        kind: Kind,
        transfer: &Transfer,
        blocking: Blocking,
    ) {
        let request = Request { size: transfer.size, ..Request::new(kind, pattern_of(transfer), blocking) };
        if !self.is_refused(site, instance, request) {
            let id = instance.start(request);
            let receive = self.receive_into(id, transfer.buffers, Buffer::Receive.whole());
            self.post(site, instance, request.pattern, receive, kind == Kind::Probe);
        }
    }
}
