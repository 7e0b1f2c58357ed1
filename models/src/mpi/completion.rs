//! Calls on requests: waits, tests, cancelling and freeing.

use super::errors::failure_of;
use super::requests::{Kind, State};
use super::{Engine, Instance};
use crate::Rank;
use crate::call::{Call, Completion};
use crate::event::RequestId;
use crate::site::Site;

impl Engine<'_> {
    #[inline(never)]
    pub(super) fn await_all(&mut self, instance: &mut Instance) {
        for &id in self.program.requests(instance.rank).iter().filter(|&&id| id != RequestId::COMPLETE) {
            let request = &mut instance.requests[id];
            request.is_awaited = !request.is_over();
            instance.outstanding += u32::from(request.is_awaited);
        }
    }

    #[inline(never)]
    pub(super) fn await_any(&mut self, site: &mut Site, instance: &mut Instance) {
        let wish = self.chooser.note_waitany(site, instance.rank, self.program.requests(instance.rank).len());
        self.await_one(instance, wish);
    }

    /// The one with this index, or any.
    pub(super) fn await_one(&mut self, instance: &mut Instance, only: Option<usize>) {
        let named = self.program.requests(instance.rank);
        let named = only.map_or(named, |index| &named[index..=index]);
        let is_over = |&id: &RequestId| id == RequestId::COMPLETE || instance.requests[id].is_over();
        instance.outstanding = u32::from(!named.is_empty() && !named.iter().any(is_over));
        if instance.outstanding > 0 {
            named.iter().for_each(|&id| instance.requests[id].is_awaited = true);
        }
    }

    #[inline(never)]
    pub(super) fn collect_all(&mut self, site: &mut Site, instance: &mut Instance) {
        // The receives that follow a wait will take these.
        for message in instance.unexpected.first_few() {
            self.transports.prefetch(instance.rank, message);
            site.cx.monitors.prefetch(instance.rank, message);
        }
        self.copy_named(instance.rank);
        for index in 0..self.named.len() {
            self.collect(site, instance, index);
        }
    }

    #[inline(never)]
    pub(super) fn collect_any(&mut self, site: &mut Site, instance: &mut Instance) {
        self.copy_named(instance.rank);
        let requests = &mut instance.requests;
        for &id in self.named.iter().filter(|&&id| id != RequestId::COMPLETE) {
            requests[id].is_awaited = false;
        }
        let count = self.named.len();
        // A test may end at any news, before what a choice has it wait for.
        let (wish, is_test) =
            (self.chooser.request(instance.rank), matches!(instance.call, Call::Testany(_)));
        let mut indices = wish.into_iter().chain((0..count).filter(|_| wish.is_none() || !is_test));
        let found = indices.find(|&index| self.collect(site, instance, index));
        if found.is_none() && is_test {
            self.chooser.take_back(instance.rank, RequestId::CALL);
        }
        self.chooser.note_request(site, instance.rank, found, count);
    }

    /// Says whether the request was over.
    #[inline(always)]
    fn collect(&mut self, site: &Site, instance: &mut Instance, index: usize) -> bool {
        let id = self.named[index];
        if id == RequestId::COMPLETE {
            self.program.completed(instance.rank, index, Completion::Done);
            return true;
        }
        let request = &mut instance.requests[id];
        request.is_awaited = false;
        let completion = match (request.state, request.error, request.kind) {
            (State::Active | State::Runnable, ..) => return false,
            (State::Cancelled, ..) => Completion::Cancelled,
            (_, Some(cause), _) => Completion::Failed(failure_of(site, cause)),
            (_, None, Kind::Receive) => Completion::Received(request.status()),
            (_, None, _) => Completion::Done,
        };
        instance.error = instance.error.or(request.error);
        match request.pending {
            0 => instance.requests.remove(id),
            _ => request.is_freed = true,
        }
        self.handles -= 1;
        self.program.completed(instance.rank, index, completion);
        true
    }

    #[inline(never)]
    pub(super) fn free_named(&mut self, instance: &mut Instance) {
        for &id in self.program.requests(instance.rank).iter().filter(|&&id| id != RequestId::COMPLETE) {
            instance.requests.free(id);
            self.handles -= 1;
        }
    }

    /// Only a receive that has met no message can be cancelled. MPI 4 deprecates cancelling a send.
    #[inline(never)]
    pub(super) fn cancel(&mut self, site: &mut Site, instance: &mut Instance) {
        for id in
            self.program.requests(instance.rank).to_vec().into_iter().filter(|&id| id != RequestId::COMPLETE)
        {
            if instance.requests[id].kind == Kind::Receive {
                self.unpost(site, instance, id);
            }
        }
    }

    /// After an `MPI_Iprobe` that found nothing.
    #[inline(never)]
    pub(super) fn withdraw_probe(&mut self, site: &mut Site, instance: &mut Instance) {
        if let Some(id) = self.probe(instance) {
            self.chooser.take_back(instance.rank, id);
            self.unpost(site, instance, id);
        }
    }

    /// The rank's probe, if it has yet to find a message.
    pub(super) fn probe(&self, instance: &Instance) -> Option<RequestId> {
        let (_, last) = instance.posted.newest()?;
        (instance.requests[last.request].kind == Kind::Probe).then_some(last.request)
    }

    fn unpost(&mut self, site: &mut Site, instance: &mut Instance, id: RequestId) {
        let request = &mut instance.requests[id];
        if let Some(receive) = instance.posted.remove(request.pattern, |posted| posted.request == id) {
            receive.destination().into_iter().for_each(|destination| self.destinations.remove(destination));
            request.pending = 0;
            instance.finish(id, State::Cancelled);
            if self.chooser.forget(instance.rank, id) {
                self.rematch(site, instance);
            }
        }
    }

    fn copy_named(&mut self, rank: Rank) {
        self.named.clear();
        self.named.extend_from_slice(self.program.requests(rank));
    }
}
