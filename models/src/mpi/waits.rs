//! Who waits for whom when nothing more can happen.

use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Time};

use super::{Mpi, RankState};
use crate::site::Site;
use crate::{Call, CommId, Rank, RankSet};

/// Ranks that wait in the same call for the same peers.
#[derive(Clone, Debug)]
pub struct Waiter {
    pub ranks: RankSet,
    pub call: &'static str,
    /// Empty when they wait for any rank, or for the launcher.
    pub peers: RankSet,
    /// Besides: for each receive from anyone, the communicator of which any member could end it.
    pub from_any: Vec<CommId>,
    /// When the last of them made its call.
    pub since: Time,
}

/// What a waiting rank's peers follow from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Peers(Vec<Rank>, Vec<CommId>),
    Fence,
}

impl Mpi<'_> {
    pub fn waiters(&self, site: &Site) -> Vec<Waiter> {
        let mut in_flight: Vec<(Rank, Rank)> = (self.transports.open_requests())
            .filter(|&(rank, id, _)| self.ranks[rank].is_blocked && self.ranks[rank].requests[id].is_awaited)
            .map(|(rank, _, peer)| (rank, peer))
            .collect();
        in_flight.sort_unstable();
        let mut alike: BTreeMap<(&str, Need), Vec<Rank>> = BTreeMap::new();
        for (rank, instance) in self.ranks.entries().filter(|&(rank, _)| site.os.runs(rank)) {
            let need = match (instance.state, instance.call) {
                (RankState::Waiting, Call::Agree(comm, _) | Call::Shrink(comm)) => {
                    Need::Peers(self.agreements.awaited_by(rank, comm), Vec::new())
                }
                (RankState::Initializing | RankState::Finalizing, _) if !instance.is_blocked => Need::Fence,
                (RankState::Waiting | RankState::Initializing | RankState::Aborting, _) => {
                    let posted = instance.posted.iter().filter(|(_, receive)| {
                        instance.is_blocked && instance.requests[receive.request].is_awaited
                    });
                    let (from_any, named): (Vec<_>, Vec<_>) =
                        posted.map(|(pattern, _)| pattern).partition(|pattern| pattern.peer == Rank::ANY);
                    let mut from_any: Vec<_> =
                        from_any.iter().map(|pattern| pattern.context.comm()).collect();
                    from_any.dedup();
                    let start = in_flight.partition_point(|&(owner, _)| owner < rank);
                    let moving = in_flight[start..]
                        .iter()
                        .take_while(|&&(owner, _)| owner == rank)
                        .map(|&(_, peer)| peer);
                    Need::Peers(named.iter().map(|pattern| pattern.peer).chain(moving).collect(), from_any)
                }
                _ => continue,
            };
            let call = if instance.state == RankState::Aborting { Call::Abort(0) } else { instance.call };
            alike.entry((call.mpi_name().unwrap_or_default(), need)).or_default().push(rank);
        }
        let waiter = |((call, need), ranks): ((&'static str, Need), Vec<Rank>)| {
            let is_absent =
                |rank: &Rank| ranks.binary_search(rank).is_err() && !self.comms.is_declared(*rank);
            // A rank that has left the address exchange did its part in it.
            let has_passed = |rank: &Rank| {
                self.ranks[ranks[0]].state == RankState::Initializing
                    && matches!(
                        self.ranks[*rank].state,
                        RankState::Working | RankState::Waiting | RankState::Finalizing
                    )
            };
            let (peers, from_any) = match need {
                Need::Peers(peers, from_any) => (peers.into_iter().collect(), from_any),
                Need::Fence => (
                    self.ranks.ids().filter(|rank| is_absent(rank) && !has_passed(rank)).collect(),
                    Vec::new(),
                ),
            };
            let since = ranks.iter().map(|&rank| self.ranks[rank].since).max().unwrap_or_default();
            Waiter { ranks: ranks.into_iter().collect(), call, peers, from_any, since }
        };
        alike.into_iter().map(waiter).collect()
    }

    /// Why the survivors were told that this rank is dead.
    pub fn declaration(&self, rank: Rank) -> Option<CauseId> {
        self.comms.declaration(rank)
    }

    /// Whether the survivors have been told that this rank is dead.
    pub fn is_declared(&self, rank: Rank) -> bool {
        self.comms.is_declared(rank)
    }
}
