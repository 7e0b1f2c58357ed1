//! Who waits for whom when nothing more can happen.

use std::collections::BTreeMap;

use rankfall_sim::CauseId;

use super::{Call, Mpi, RankState};
use crate::site::Site;
use crate::{Rank, RankSet};

/// Ranks that wait in the same call for the same peers.
#[derive(Clone, Debug)]
pub struct Waiter {
    pub ranks: RankSet,
    pub call: &'static str,
    /// Empty when they wait for any rank, or for the launcher.
    pub peers: RankSet,
}

/// What a waiting rank's peers follow from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Peers(Vec<Rank>),
    Meeting(crate::event::CommId, super::Gathering),
    Fence,
}

impl Mpi<'_> {
    pub fn waiters(&self, site: &Site) -> Vec<Waiter> {
        let mut in_flight: Vec<(Rank, Rank)> = (self.transports.open_requests())
            .filter(|&(rank, group, _)| self.members[rank].waits_on == Some(group))
            .map(|(rank, _, id)| (rank, self.transports.envelope(id)))
            .map(|(rank, envelope)| (rank, if envelope.from == rank { envelope.to } else { envelope.from }))
            .collect();
        in_flight.sort_unstable();
        let mut alike: BTreeMap<(&str, Need), Vec<Rank>> = BTreeMap::new();
        for (rank, member) in self.members.entries().filter(|&(rank, _)| site.os.runs(rank)) {
            let need = match (member.state, member.call) {
                (RankState::Waiting, Call::Gather(comm, gathering, _)) => Need::Meeting(comm, gathering),
                (RankState::Initializing | RankState::Finalizing, _) if member.waits_on.is_none() => {
                    Need::Fence
                }
                (RankState::Waiting | RankState::Initializing | RankState::Aborting, _) => {
                    let posted = member.posted.iter().filter(|(peer, receive)| {
                        *peer != Rank::ANY && Some(receive.receipt.group) == member.waits_on
                    });
                    let start = in_flight.partition_point(|&(owner, _)| owner < rank);
                    let moving = in_flight[start..]
                        .iter()
                        .take_while(|&&(owner, _)| owner == rank)
                        .map(|&(_, peer)| peer);
                    Need::Peers(posted.map(|(peer, _)| peer).chain(moving).collect())
                }
                _ => continue,
            };
            let call = if member.state == RankState::Aborting { Call::Abort(0) } else { member.call };
            alike.entry((call.mpi_name().unwrap_or_default(), need)).or_default().push(rank);
        }
        let waiter = |((call, need), ranks): ((&'static str, Need), Vec<Rank>)| {
            let is_absent =
                |rank: &Rank| ranks.binary_search(rank).is_err() && !self.comms.is_declared(*rank);
            // A rank that has left the address exchange did its part in it.
            let has_passed = |rank: &Rank| {
                self.members[ranks[0]].state == RankState::Initializing
                    && matches!(
                        self.members[*rank].state,
                        RankState::Working | RankState::Waiting | RankState::Finalizing
                    )
            };
            let peers = match need {
                Need::Peers(peers) => peers.into_iter().collect(),
                Need::Meeting(comm, _) => self.comms.members(comm).filter(is_absent).collect(),
                Need::Fence => {
                    self.members.ids().filter(|rank| is_absent(rank) && !has_passed(rank)).collect()
                }
            };
            Waiter { ranks: ranks.into_iter().collect(), call, peers }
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
