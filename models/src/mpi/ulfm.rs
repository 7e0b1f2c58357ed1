//! Living with dead ranks: what their declaration fails, and how a revocation spreads.
//!
//! The launcher declares a death to every survivor at once. All else travels in the library's own messages.

use rankfall_sim::CauseId;

use super::Mpi;
use super::agreement::Ballot;
use super::requests::{Kind, Request};
use crate::call::Call;
use crate::event::{CommId, ContextId, MessageId, Notice, RequestId};
use crate::happening::{Happening, Trouble};
use crate::match_queue::Pattern;
use crate::os::SendBuffer;
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::Tag;
use crate::transport::{self, Halted, Sending};
use crate::{Bytes, Observation, Rank};

/// A message that the receiver's library acts on as soon as it polls, with no receive.
#[derive(Clone, Copy)]
pub enum Control {
    Revoke,
    Agreement(Ballot),
}

/// `MPI_ERR_PROC_FAILED_PENDING`: a survivor may yet answer a nonblocking receive from anyone.
pub(super) fn stays_posted(trouble: Trouble, request: &Request) -> bool {
    matches!(trouble, Trouble::PeerFailed { .. }) && request.pattern.peer == Rank::ANY && !request.is_freed
}

impl Mpi<'_> {
    pub fn declared(&mut self, site: &mut Site, dead: Rank, cause: CauseId) {
        self.comms.declare(dead, cause);
        self.agreements.leave_out(dead);
        self.transports.declare_dead(site, dead);
        for rank in self.ranks.ids() {
            if site.os.is_alive(rank) {
                self.ranks[rank].has_missed_a_death = true;
                if self.ranks[rank].is_polling() {
                    self.route_around_the_dead(site, rank);
                }
                self.review(site, rank);
                self.take_news(site, rank);
            }
        }
    }

    /// Says again what may have died with a rank.
    #[cold]
    pub(super) fn route_around_the_dead(&mut self, site: &mut Site, rank: Rank) {
        if site.os.runs(rank) {
            self.ranks[rank].has_missed_a_death = false;
            for comm in self.comms.revoked_at(rank) {
                self.tell_successor(site, rank, comm);
            }
            self.restart_agreements(site, rank);
        }
    }

    /// Fails the rank's requests that a death or a revocation has made hopeless.
    pub(super) fn review(&mut self, site: &mut Site, rank: Rank) {
        let instance = &mut self.ranks[rank];
        let obstacle = |(id, request): (RequestId, &Request)| {
            Some((id, self.comms.obstacle(rank, request.pattern.context, request.pattern.peer)?))
        };
        let mut failed = Vec::new();
        for (id, (trouble, parent)) in instance.requests.open().filter_map(obstacle).collect::<Vec<_>>() {
            let request = &mut instance.requests[id];
            // `MPI_Wait` takes its request with it, so there is nothing to leave posted.
            let stays = stays_posted(trouble, request)
                && !(request.is_awaited && matches!(instance.call, Call::Wait));
            if stays && !request.is_awaited {
                continue;
            }
            let cause = transport::report(site, rank, trouble, Some(parent), Reaction::Ignore);
            if stays {
                request.is_awaited = false;
                instance.outstanding = instance.outstanding.saturating_sub(1);
                instance.error.get_or_insert(cause);
            } else {
                failed.push((id, cause));
            }
        }
        self.fail_requests(site, rank, &failed);
    }

    pub(super) fn awaits_a_held_up_receive(&self, rank: Rank) -> bool {
        let instance = &self.ranks[rank];
        let is_held_up = |&id: &RequestId| {
            let Request { kind, pattern, is_awaited, .. } = instance.requests[id];
            (kind, pattern.peer, is_awaited) == (Kind::Receive, Rank::ANY, true)
                && !instance.requests[id].is_over()
                && self.comms.first_dead(pattern.context.comm()).is_some()
        };
        matches!(instance.call, Call::Wait | Call::Waitall(_) | Call::Waitany(_) | Call::Test(_))
            && self.program.requests(rank).iter().filter(|&&id| id != RequestId::COMPLETE).any(is_held_up)
    }

    /// A rank that learns of a revocation tells the survivors 1, 2, 4, ... places on, as Open MPI's binomial graph does.
    pub(super) fn revoke(&mut self, site: &mut Site, rank: Rank, comm: CommId) {
        let reason = self.ranks[rank].last_error;
        if !self.comms.revoke(comm, rank, || site.cx.record(reason, Happening::Revoked { rank })) {
            return;
        }
        self.tell_successor(site, rank, comm);
        let mut told = self.comms.survivor_after(comm, rank, 1);
        for power in 1..u32::BITS {
            let Some(peer) = self.comms.survivor_after(comm, rank, 1 << power) else { break };
            if told.replace(peer) != Some(peer) {
                self.send_control(site, (rank, peer), comm, Control::Revoke);
            }
        }
        self.review(site, rank);
    }

    /// Whoever else dies, this ring reaches every survivor.
    fn tell_successor(&mut self, site: &mut Site, rank: Rank, comm: CommId) {
        if let Some(next) = self.comms.untold_successor(comm, rank) {
            self.send_control(site, (rank, next), comm, Control::Revoke);
        }
    }

    pub(super) fn send_control(
        &mut self,
        site: &mut Site,
        (rank, peer): (Rank, Rank),
        comm: CommId,
        control: Control,
    ) {
        if !site.os.is_alive(rank) {
            return;
        }
        let pattern = Pattern { peer, tag: Tag(0), context: ContextId::control(comm) };
        let buffer = SendBuffer::of(self.ranks[rank].step);
        let how = Sending { buffer, request: RequestId::COMPLETE, synchronous: false, may_hold_call: false };
        let payload = self.controls.insert(control);
        if let Err(Halted(cause)) = self.send(site, rank, pattern, (Bytes::ZERO, payload), how) {
            site.cx.notify(Notice::Error(rank, cause));
        }
    }

    #[cold]
    pub(super) fn take_control(&mut self, site: &mut Site, message: MessageId) {
        let envelope = *self.transports.envelope(message);
        let control = self.controls[envelope.payload];
        self.controls.remove(envelope.payload);
        site.cx.observe(Observation::Matched { envelope, wanted: envelope.tag });
        self.transports.accept(site, message, RequestId::COMPLETE);
        match control {
            Control::Revoke => self.revoke(site, envelope.to, envelope.context.comm()),
            Control::Agreement(ballot) => self.take_ballot(site, (envelope.from, envelope.to), ballot),
        }
        self.take_news(site, envelope.to);
    }
}
