//! Calls on requests: waits, tests, cancelling and freeing.

use super::Mpi;
use super::errors::failure_of;
use super::requests::{Kind, State};
use crate::Rank;
use crate::call::Completion;
use crate::event::RequestId;
use crate::site::Site;

impl Mpi<'_> {
    #[inline(never)]
    pub(super) fn await_all(&mut self, rank: Rank) {
        let instance = &mut self.ranks[rank];
        for &id in self.program.requests(rank).iter().filter(|&&id| id != RequestId::COMPLETE) {
            let request = &mut instance.requests[id];
            request.is_awaited = !request.is_over();
            instance.outstanding += u32::from(request.is_awaited);
        }
    }

    #[inline(never)]
    pub(super) fn await_any(&mut self, site: &mut Site, rank: Rank) {
        let wish = self.chooser.note_waitany(site, rank, self.program.requests(rank).len());
        self.await_one(rank, wish);
    }

    /// The one with this index, or any.
    pub(super) fn await_one(&mut self, rank: Rank, only: Option<usize>) {
        let (instance, named) = (&mut self.ranks[rank], self.program.requests(rank));
        let named = only.map_or(named, |index| &named[index..=index]);
        let is_over = |&id: &RequestId| id == RequestId::COMPLETE || instance.requests[id].is_over();
        instance.outstanding = u32::from(!named.is_empty() && !named.iter().any(is_over));
        if instance.outstanding > 0 {
            named.iter().for_each(|&id| instance.requests[id].is_awaited = true);
        }
    }

    #[inline(never)]
    pub(super) fn collect_all(&mut self, site: &mut Site, rank: Rank) {
        self.copy_named(rank);
        for index in 0..self.named.len() {
            self.collect(site, rank, index);
        }
    }

    #[inline(never)]
    pub(super) fn collect_any(&mut self, site: &mut Site, rank: Rank) {
        self.copy_named(rank);
        let requests = &mut self.ranks[rank].requests;
        for &id in self.named.iter().filter(|&&id| id != RequestId::COMPLETE) {
            requests[id].is_awaited = false;
        }
        let count = self.named.len();
        let mut indices = self.chooser.request(rank).into_iter().chain(0..count);
        let found = indices.find(|&index| self.collect(site, rank, index));
        self.chooser.note_request(site, rank, found, count);
    }

    /// Says whether the request was over.
    #[inline(always)]
    fn collect(&mut self, site: &Site, rank: Rank, index: usize) -> bool {
        let (instance, id) = (&mut self.ranks[rank], self.named[index]);
        if id == RequestId::COMPLETE {
            self.program.completed(rank, index, Completion::Done);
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
        instance.requests.free(id);
        self.handles -= 1;
        self.program.completed(rank, index, completion);
        true
    }

    #[inline(never)]
    pub(super) fn free_named(&mut self, rank: Rank) {
        for &id in self.program.requests(rank).iter().filter(|&&id| id != RequestId::COMPLETE) {
            self.ranks[rank].requests.free(id);
            self.handles -= 1;
        }
    }

    /// Only a receive that has met no message can be cancelled. MPI 4 deprecates cancelling a send.
    #[inline(never)]
    pub(super) fn cancel(&mut self, site: &mut Site, rank: Rank) {
        for id in self.program.requests(rank).to_vec().into_iter().filter(|&id| id != RequestId::COMPLETE) {
            if self.ranks[rank].requests[id].kind == Kind::Receive {
                self.unpost(site, rank, id);
            }
        }
    }

    /// After an `MPI_Iprobe` that found nothing.
    #[inline(never)]
    pub(super) fn withdraw_probe(&mut self, site: &mut Site, rank: Rank) {
        if let Some(id) = self.probe(rank) {
            self.chooser.take_back(rank, id);
            self.unpost(site, rank, id);
        }
    }

    /// The rank's probe, if it has yet to find a message.
    pub(super) fn probe(&self, rank: Rank) -> Option<RequestId> {
        let instance = &self.ranks[rank];
        let (_, last) = instance.posted.newest()?;
        (instance.requests[last.request].kind == Kind::Probe).then_some(last.request)
    }

    fn unpost(&mut self, site: &mut Site, rank: Rank, id: RequestId) {
        let instance = &mut self.ranks[rank];
        let request = &mut instance.requests[id];
        if let Some(receive) = instance.posted.remove(request.pattern, |posted| posted.request == id) {
            receive.destination.into_iter().for_each(|destination| self.destinations.remove(destination));
            request.pending = 0;
            instance.finish(id, State::Cancelled);
            if self.chooser.forget(rank, id) {
                self.rematch(site, rank);
            }
        }
    }

    fn copy_named(&mut self, rank: Rank) {
        self.named.clear();
        self.named.extend_from_slice(self.program.requests(rank));
    }
}
