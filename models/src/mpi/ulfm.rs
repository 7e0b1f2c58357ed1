//! Living with dead ranks: what their declaration fails, and how a revocation spreads.
//!
//! The launcher declares a death to every survivor at once. All else travels in the library's own messages.

use rankfall_sim::CauseId;

use super::agreement::Ballot;
use super::requests::{Kind, Request};
use super::{Engine, Instance, Mpi};
use crate::call::Call;
use crate::data::PayloadId;
use crate::event::{CommId, ContextId, Envelope, MessageId, Notice, RequestId};
use crate::happening::{Happening, Trouble};
use crate::match_queue::Pattern;
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::Tag;
use crate::transport::{self, Halted};
use crate::{Bytes, Observation, Rank};

/// A message that the receiver's library acts on as soon as it polls, with no receive.
#[derive(Clone, Copy)]
pub enum Control {
    Revoke,
    Agreement(Ballot),
    Active(PayloadId),
    /// Its sender is in `MPI_Finalize`, and waits only for it to arrive.
    Finalize,
}

/// `MPI_ERR_PROC_FAILED_PENDING`: a survivor may yet answer a nonblocking receive from anyone.
pub(super) fn stays_posted(trouble: Trouble, request: &Request) -> bool {
    matches!(trouble, Trouble::PeerFailed { .. }) && request.pattern.peer == Rank::ANY && !request.is_freed
}

impl Mpi<'_> {
    pub fn declared(&mut self, site: &mut Site, dead: Rank, cause: CauseId) {
        let Self { engine, ranks } = self;
        engine.comms.declare(dead, cause);
        engine.agreements.leave_out(dead);
        engine.transports.declare_dead(site, dead);
        for instance in ranks.iter_mut() {
            if site.os.is_alive(instance.rank) {
                instance.has_missed_a_death = true;
                if instance.is_polling() {
                    engine.route_around_the_dead(site, instance);
                }
                engine.review(site, instance);
                engine.take_news(site, instance);
            }
        }
    }
}

impl Engine<'_> {
    /// Says again what may have died with a rank.
    #[cold]
    pub(super) fn route_around_the_dead(&mut self, site: &mut Site, instance: &mut Instance) {
        if site.os.runs(instance.rank) {
            instance.has_missed_a_death = false;
            for comm in self.comms.revoked_at(instance.rank) {
                self.tell_successor(site, instance, comm);
            }
            self.restart_agreements(site, instance);
        }
    }

    /// Fails the rank's requests that a death or a revocation has made hopeless.
    pub(super) fn review(&mut self, site: &mut Site, instance: &mut Instance) {
        let obstacle = |(id, request): (RequestId, &Request)| {
            Some((id, self.comms.obstacle(instance.rank, request.pattern.context, request.pattern.peer)?))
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
            let cause = transport::report(site, instance.rank, trouble, Some(parent), Reaction::Ignore);
            if stays {
                request.is_awaited = false;
                instance.outstanding = instance.outstanding.saturating_sub(1);
                instance.error.get_or_insert(cause);
            } else {
                failed.push((id, cause));
            }
        }
        self.fail_requests(site, instance, &failed);
    }

    pub(super) fn awaits_a_held_up_receive(&self, instance: &Instance) -> bool {
        let is_held_up = |&id: &RequestId| {
            let Request { kind, pattern, is_awaited, .. } = instance.requests[id];
            (kind, pattern.peer, is_awaited) == (Kind::Receive, Rank::ANY, true)
                && !instance.requests[id].is_over()
                && self.comms.unacknowledged(pattern.context.comm(), instance.rank).is_some()
        };
        matches!(
            instance.call,
            Call::Wait | Call::Waitall(_) | Call::Waitany(_) | Call::Test(_) | Call::Testany(_)
        ) && self
            .program
            .requests(instance.rank)
            .iter()
            .filter(|&&id| id != RequestId::COMPLETE)
            .any(is_held_up)
    }

    /// A rank that learns of a revocation tells the survivors 1, 2, 4, ... places on, as Open MPI's binomial graph does.
    pub(super) fn revoke(&mut self, site: &mut Site, instance: &mut Instance, comm: CommId) {
        let reason = instance.last_error;
        if !self.comms.revoke(comm, instance.rank, || {
            site.cx.record(reason, Happening::Revoked { rank: instance.rank })
        }) {
            return;
        }
        self.tell_successor(site, instance, comm);
        let mut told = self.comms.survivor_after(comm, instance.rank, 1);
        for power in 1..u32::BITS {
            let Some(peer) = self.comms.survivor_after(comm, instance.rank, 1 << power) else { break };
            if told.replace(peer) != Some(peer) {
                self.send_control(site, instance, peer, comm, Control::Revoke);
            }
        }
        self.review(site, instance);
    }

    /// Whoever else dies, this ring reaches every survivor.
    fn tell_successor(&mut self, site: &mut Site, instance: &Instance, comm: CommId) {
        if let Some(next) = self.comms.untold_successor(comm, instance.rank) {
            self.send_control(site, instance, next, comm, Control::Revoke);
        }
    }

    pub(super) fn send_control(
        &mut self,
        site: &mut Site,
        instance: &Instance,
        peer: Rank,
        comm: CommId,
        control: Control,
    ) {
        if !site.os.is_alive(instance.rank) {
            return;
        }
        let pattern = Pattern { peer, tag: Tag(0), context: ContextId::control(comm) };
        let how = super::active::sending(instance, RequestId::COMPLETE);
        let payload = self.controls.insert(control);
        if let Err(Halted(cause)) = self.send(site, instance.rank, pattern, (Bytes::ZERO, payload), how) {
            site.cx.notify(Notice::Error(instance.rank, cause));
        }
    }

    #[cold]
    pub(super) fn take_control(&mut self, site: &mut Site, instance: &mut Instance, message: MessageId) {
        let envelope = *self.transports.envelope(message);
        let control = self.controls[envelope.payload];
        self.controls.remove(envelope.payload);
        site.cx.observe(Observation::Matched { envelope, wanted: envelope.tag });
        self.transports.accept(site, message, RequestId::COMPLETE);
        match control {
            Control::Finalize => {}
            Control::Revoke => self.revoke(site, instance, envelope.context.comm()),
            Control::Agreement(ballot) => self.take_ballot(site, instance, envelope.from, ballot),
            Control::Active(payload) => self.serve(site, instance, &Envelope { payload, ..envelope }),
        }
        self.take_news(site, instance);
    }
}
