//! Where a library waits for all its ranks by messages of its own: after the exchange in `MPI_Init`, and in
//! `MPI_Finalize`. The ranks are counted, and the messages cost a computed time. Only those that may fail are sent.

use rankfall_sim::Span;

use super::instance::{OnWake, RankState};
use super::lifetime::tell_proxy;
use super::ulfm::Control;
use super::{Engine, Instance, Mpi, active};
use crate::event::{CommId, ContextId, Notice, Pmi, RequestId};
use crate::match_queue::Pattern;
use crate::profile::{Exchange, Finalize};
use crate::site::Site;
use crate::spec::Tag;
use crate::transport::{Halted, Progress, Sending};
use crate::{Bytes, Rank};

/// Up one level of a tree, and down again. Assumed.
const PER_LEVEL: Span = Span::micros(10);

pub struct Barrier {
    /// Who connects in `MPI_Init` in this job.
    pub exchange: Option<Exchange>,
    arrived: u32,
}

impl Barrier {
    pub fn new(site: &Site) -> Self {
        let (ranks, nodes) = (site.cx.spec.job.ranks, site.cx.spec.busy_nodes());
        let has_others = nodes > 1 && ranks > nodes;
        let exchange =
            site.cx.profile.library.exchange.filter(|&among| among == Exchange::Everyone || has_others);
        Self { exchange, arrived: 0 }
    }

    fn arrive(&mut self, site: &mut Site) {
        self.arrived += 1;
        if self.arrived == site.cx.spec.job.ranks {
            self.arrived = 0;
            site.cx.notify(Notice::BarrierPassed);
        }
    }
}

/// Whom a rank tells in `MPI_Finalize`.
fn parent(rank: Rank) -> Option<Rank> {
    rank.0.checked_sub(1).map(|below| Rank(rank.0 & below))
}

impl Mpi<'_> {
    pub fn barrier_passed(&mut self, site: &mut Site) {
        let cost = PER_LEVEL * site.cx.spec.job.ranks.next_power_of_two().ilog2().into();
        for instance in self.ranks.iter_mut() {
            match instance.state {
                RankState::Initializing => instance.sleep(site, cost, OnWake::EndPoll),
                RankState::Finalizing => instance.sleep(site, cost, OnWake::Close),
                _ => {}
            }
        }
    }

    /// What a call waited for, other than its requests, is done.
    #[cold]
    pub(super) fn call_completed(&mut self, site: &mut Site, rank: Rank) {
        let (engine, instance) = (&mut self.engine, &mut self.ranks[rank]);
        let was_waiting = std::mem::take(&mut instance.is_connecting);
        match instance.state {
            RankState::Finalizing if was_waiting && site.cx.profile.library.finalize == Finalize::Flush => {
                tell_proxy(site, rank, Pmi::Fence)
            }
            RankState::Finalizing if was_waiting => engine.barrier.arrive(site),
            RankState::Initializing if was_waiting && engine.barrier.exchange.is_some() => {
                engine.barrier.arrive(site)
            }
            _ => {
                instance.outstanding -= u32::from(was_waiting);
                engine.take_news(site, instance);
            }
        }
    }
}

impl Engine<'_> {
    /// The rank polls until the barrier is passed, since others may still need it to accept.
    pub(super) fn exchange(&mut self, site: &mut Site, instance: &mut Instance, among: Exchange) {
        let progress = self.transports.start_exchange(site, instance.rank, among);
        (instance.is_connecting, instance.outstanding) = (progress != Progress::Done, 1);
        self.block(site, instance);
        if !instance.is_connecting {
            self.barrier.arrive(site);
        }
    }

    /// A rank that has children has polled for their reports before it sends its own.
    pub(super) fn report_to_parent(&mut self, site: &mut Site, instance: &mut Instance) {
        let rank = instance.rank;
        let Some(peer) = parent(rank).filter(|_| self.transports.may_lose_packets(site)) else {
            return self.barrier.arrive(site);
        };
        if rank.0.is_multiple_of(2) && rank.0 + 1 < site.cx.spec.job.ranks {
            self.poll(site, instance);
        }
        if !site.os.is_alive(rank) {
            return;
        }
        let pattern = Pattern { peer, tag: Tag(0), context: ContextId::control(CommId::WORLD) };
        let how = Sending { synchronous: true, ..active::sending(instance, RequestId::CALL) };
        let payload = self.controls.insert(Control::Finalize);
        match self.send(site, rank, pattern, (Bytes::ZERO, payload), how) {
            Ok(_) => instance.is_connecting = true,
            Err(Halted(cause)) => site.cx.notify(Notice::Error(rank, cause)),
        }
    }
}
