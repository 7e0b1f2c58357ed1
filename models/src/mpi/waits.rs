//! Who waits for whom when nothing more can happen.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_sim::{CauseId, Time};

use super::requests::{Kind, Request};
use super::{Mpi, RankState};
use crate::event::RequestId;
use crate::site::Site;
use crate::{Call, CommId, Rank, RankSet};

/// Ranks that wait in the same call for the same peers.
#[derive(Clone, Debug)]
pub struct Waiter {
    pub ranks: RankSet,
    pub call: &'static str,
    /// Where the program's source has the call.
    pub place: Option<String>,
    pub need: Need,
    pub peers: RankSet,
    /// For each receive from anyone, the communicator of which any member could end it.
    pub from_any: Vec<CommId>,
}

/// What ends a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Every one of its transfers.
    All,
    Any,
    /// The peers, which have to come to the launcher's fence or the library's barrier too.
    Fence,
    /// The launcher, which has been asked to end the job.
    Abort,
    /// A connection that `MPI_Init` makes.
    Connection,
}

impl Mpi<'_> {
    pub fn waiters(&mut self, site: &Site) -> Vec<Waiter> {
        let is_awaited = |request: &Request| request.is_awaited && !request.is_over();
        let mut in_flight: Vec<(Rank, Rank)> = (self.engine.transports.open_requests())
            .filter(|&(rank, id, _)| {
                id == RequestId::CALL
                    || self.ranks[rank].is_blocked && is_awaited(&self.ranks[rank].requests[id])
            })
            .map(|(rank, _, peer)| (rank, peer))
            .collect();
        in_flight.sort_unstable();
        let mut alike: BTreeMap<_, Vec<Rank>> = BTreeMap::new();
        for (rank, instance) in self.ranks.entries().filter(|&(rank, _)| site.os.runs(rank)) {
            let (call, need) = match (instance.state, instance.call) {
                (RankState::Initializing, call) if instance.is_connecting => (call, Need::Connection),
                (RankState::Finalizing, call) if instance.is_connecting => (call, Need::All),
                (RankState::Initializing | RankState::Finalizing, call) => (call, Need::Fence),
                (RankState::Aborting, _) => (Call::Abort(0), Need::Abort),
                (RankState::Waiting, call @ (Call::Waitany(_) | Call::Testany(_))) => (call, Need::Any),
                (RankState::Waiting, call) => (call, Need::All),
                _ => continue,
            };
            let agreement =
                instance.requests.open().find(|(_, it)| it.kind == Kind::Agreement && it.is_awaited);
            let awaited = match (agreement, need) {
                (Some((_, request)), Need::All) => {
                    (self.engine.agreements.awaited_by(rank, request.pattern.context.comm()), Vec::new())
                }
                (_, Need::All | Need::Any) => self.transfers_awaited_by(rank, &in_flight),
                _ => Default::default(),
            };
            let caller = (need != Need::Abort).then(|| self.engine.program.caller(rank, call)).flatten();
            let call =
                caller.map_or((call.mpi_name().unwrap_or_default(), None), |it| (it.function, it.place));
            alike.entry((call, need, awaited)).or_default().push(rank);
        }
        let waiter =
            |(((call, place), need, (peers, from_any)), ranks): (((_, _), _, (Vec<Rank>, _)), Vec<Rank>)| {
                let peers = if need == Need::Fence {
                    self.absent_from_fence(&ranks)
                } else {
                    peers.into_iter().collect()
                };
                Waiter { ranks: ranks.into_iter().collect(), call, place, need, peers, from_any }
            };
        alike.into_iter().map(waiter).collect()
    }

    /// The peers that it names, and the communicators of its receives from anyone.
    fn transfers_awaited_by(&self, rank: Rank, in_flight: &[(Rank, Rank)]) -> (Vec<Rank>, Vec<CommId>) {
        let instance = &self.ranks[rank];
        let posted =
            instance.posted.iter().filter(|(_, receive)| instance.requests[receive.request].is_awaited);
        let (from_any, named): (Vec<_>, Vec<_>) =
            posted.map(|(pattern, _)| pattern).partition(|pattern| pattern.peer == Rank::ANY);
        let from_any: BTreeSet<_> = from_any.iter().map(|pattern| pattern.context.comm()).collect();
        let moving = in_flight[in_flight.partition_point(|&(owner, _)| owner < rank)..].iter();
        let moving = moving.take_while(|&&(owner, _)| owner == rank).map(|&(_, peer)| peer);
        (named.iter().map(|pattern| pattern.peer).chain(moving).collect(), from_any.into_iter().collect())
    }

    fn absent_from_fence(&self, present: &[Rank]) -> RankSet {
        use RankState::*;
        // A rank that has left the address exchange did its part in it.
        let has_passed = |rank: Rank| {
            self.ranks[present[0]].state == Initializing
                && matches!(self.ranks[rank].state, Working | Waiting | Finalizing)
        };
        let others = self.ranks.ids().filter(|rank| present.binary_search(rank).is_err());
        others.filter(|&rank| !self.engine.comms.is_declared(rank) && !has_passed(rank)).collect()
    }

    pub fn state(&self, rank: Rank) -> RankState {
        self.ranks[rank].state
    }

    /// When the rank made its present call.
    pub fn in_call_since(&self, rank: Rank) -> Time {
        self.ranks[rank].since
    }

    /// Without those that are known to be dead.
    pub fn survivors(&self, comm: CommId) -> RankSet {
        self.engine.comms.members(comm).filter(|&rank| !self.engine.comms.is_declared(rank)).collect()
    }

    /// Why the survivors were told that this rank is dead.
    pub fn declaration(&self, rank: Rank) -> Option<CauseId> {
        self.engine.comms.declaration(rank)
    }

    /// Whether the survivors have been told that this rank is dead.
    pub fn is_declared(&self, rank: Rank) -> bool {
        self.engine.comms.is_declared(rank)
    }
}
