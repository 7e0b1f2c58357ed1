//! Active messages, on which a program builds one-sided calls: the target acts on one when it polls, with no receive.

use super::requests::{Blocking, Kind, Request};
use super::ulfm::Control;
use super::{Engine, Instance};
use crate::call::{Reply, Transfer};
use crate::data::Buffer;
use crate::event::{ContextId, Envelope, Notice, RequestId};
use crate::match_queue::Pattern;
use crate::os::SendBuffer;
use crate::site::Site;
use crate::transport::{Halted, Progress, Sending};

impl Engine<'_> {
    /// It is a request, as a nonblocking send is.
    pub(super) fn start_active(&mut self, site: &mut Site, instance: &mut Instance, transfer: &Transfer) {
        let Transfer { comm, peer, tag, size, buffers, .. } = *transfer;
        let pattern = Pattern { peer, tag, context: ContextId::point_to_point(comm) };
        let request = Request::new(Kind::Send, pattern, Blocking::No);
        if self.is_refused(site, instance, request) {
            return;
        }
        let payload = self.controls.insert(Control::Active(self.program.pack(buffers, Buffer::Send.whole())));
        let pattern = Pattern { context: ContextId::control(comm), ..pattern };
        match self.send(
            site,
            instance.rank,
            pattern,
            (size, payload),
            sending(instance, instance.requests.next_id()),
        ) {
            Ok(Progress::Done) => instance.reply = Reply::Started(RequestId::COMPLETE),
            Ok(_) => _ = instance.start(request),
            Err(Halted(cause)) => self.fail_call(site, instance, cause),
        }
    }

    pub(super) fn serve(&mut self, site: &mut Site, instance: &Instance, envelope: &Envelope) {
        for Transfer { comm, peer, tag, size, buffers, .. } in self.program.serve(envelope) {
            let payload = self.program.pack(buffers, Buffer::Send.whole());
            if self.comms.is_declared(peer) || !site.os.is_alive(instance.rank) {
                continue;
            }
            let (pattern, how) = (
                Pattern { peer, tag, context: ContextId::point_to_point(comm) },
                sending(instance, RequestId::COMPLETE),
            );
            if let Err(Halted(cause)) = self.send(site, instance.rank, pattern, (size, payload), how) {
                site.cx.notify(Notice::Error(instance.rank, cause));
            }
        }
    }
}

pub(super) fn sending(instance: &Instance, request: RequestId) -> Sending {
    Sending { buffer: SendBuffer::of(instance.step), request, synchronous: false, may_hold_call: false }
}
