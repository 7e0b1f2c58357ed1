//! Who waits for whom in a job that stands still, and whether that is a deadlock.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_sim::{CauseId, Dense, Time};

use crate::mpi::{Need, Waiter};
use crate::{CommId, NodeSet, Rank, RankSet};

/// All that waits when a job hangs or times out.
#[derive(Clone, Debug, Default)]
pub struct Waits {
    pub waiters: Vec<Waiter>,
    /// The survivors in each communicator on which a rank receives from anyone.
    pub senders: BTreeMap<CommId, RankSet>,
    /// When each rank made its last call.
    pub since: Dense<Rank, Time>,
    pub has_declared_deaths: bool,
    pub stopped: RankSet,
    /// The nodes whose proxies the launcher cannot hear from.
    pub silent_proxies: NodeSet,
    /// The ranks that wait for something broken, with no other rank in between.
    pub obstructed: RankSet,
    /// Ranks that would wait even if all that is broken were mended: each for the next, and the last for the first.
    pub cycle: Vec<Rank>,
    /// What may hold the job up, the likeliest first. No two have the same root.
    pub obstacles: Vec<CauseId>,
}

impl Waits {
    /// When the last rank of the cycle began to wait.
    pub fn cycle_closed(&self) -> Option<Time> {
        self.cycle.iter().map(|&rank| self.since[rank]).max()
    }
}

pub struct WaitGraph<'w> {
    waiters: &'w [Waiter],
    senders: &'w BTreeMap<CommId, RankSet>,
    /// Each rank's place among the waiters.
    places: Dense<Rank, Option<u32>>,
}

/// What a waiter waits for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Rank(Rank),
    AnyOf(CommId),
}

/// What is paired with this key, in a sorted list.
fn paired_with<K: Ord + Copy, V: Copy>(pairs: &[(K, V)], key: K) -> impl Iterator<Item = V> {
    let from_it = pairs[pairs.partition_point(|pair| pair.0 < key)..].iter();
    from_it.take_while(move |pair| pair.0 == key).map(|pair| pair.1)
}

impl<'w> WaitGraph<'w> {
    pub fn new(Waits { waiters, senders, since, .. }: &'w Waits) -> Self {
        let mut places = Dense::from_fn(since.len(), |_| None);
        for (waiter, place) in waiters.iter().zip(0..) {
            waiter.ranks.iter().for_each(|rank| places[rank] = Some(place));
        }
        Self { waiters, senders, places }
    }

    pub fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub fn waiter(&self, rank: Rank) -> Option<&'w Waiter> {
        self.places[rank].map(|place| &self.waiters[place as usize])
    }

    /// Whether the rank's wait needs its transport to reach this peer.
    pub fn needs_path(&self, rank: Rank, peer: Rank) -> bool {
        self.waiter(rank).is_some_and(|waiter| match waiter.need {
            Need::Fence | Need::Abort => false,
            Need::Connection => true,
            Need::All | Need::Any => {
                waiter.peers.contains(peer)
                    || waiter.from_any.iter().any(|comm| self.senders[comm].contains(peer))
            }
        })
    }

    /// The ranks that wait for any of these, and those of these that are waited for.
    pub fn waits_for(&self, absent: &RankSet) -> (RankSet, RankSet) {
        let mut awaited = Vec::new();
        let mut has_absent = |ranks: &RankSet| {
            let before = awaited.len();
            awaited.extend(ranks.iter().filter(|&rank| absent.contains(rank)));
            awaited.len() > before
        };
        let comms: BTreeSet<_> = self.senders.iter().filter(|it| has_absent(it.1)).map(|it| it.0).collect();
        let waiting = (self.waiters.iter())
            .filter(|waiter| has_absent(&waiter.peers) || waiter.from_any.iter().any(|it| comms.contains(it)))
            .flat_map(|waiter| waiter.ranks.ranges().iter().copied());
        (RankSet::from_ranges(waiting), awaited.into_iter().collect())
    }

    /// A cycle of waits that needs none of the `obstructed` ranks, or else nothing.
    pub fn cycle(&self, obstructed: &RankSet) -> Vec<Rank> {
        let is_deadlocked = self.deadlocked(obstructed);
        let is_at_fence = |rank: Rank| self.waiter(rank).is_some_and(|waiter| waiter.need == Need::Fence);
        let mut next = self.places.ids().find(|&rank| is_deadlocked[rank] && !is_at_fence(rank));
        let (mut path, mut visited) = (Vec::new(), BTreeMap::new());
        while let Some((rank, waiter)) = next.and_then(|rank| Some((rank, self.waiter(rank)?))) {
            if let Some(&start) = visited.get(&rank) {
                return path.split_off(start);
            }
            // Whoever has gone on to the fence waits for the rank that waits for it.
            let previous = path.last().copied().filter(|&it| is_at_fence(rank) && waiter.peers.contains(it));
            visited.insert(rank, path.len());
            path.push(rank);
            let mut senders = waiter.from_any.iter().flat_map(|comm| self.senders[comm].iter());
            next = previous
                .or_else(|| waiter.peers.iter().find(|&peer| is_deadlocked[peer]))
                .or_else(|| senders.find(|&other| other != rank && is_deadlocked[other]).or(Some(rank)));
        }
        Vec::new()
    }

    /// Supposes that every obstructed rank, and every rank that does not wait, does all that is asked of it, and
    /// so does each rank whose wait that ends. Those that are left are deadlocked.
    fn deadlocked(&self, obstructed: &RankSet) -> Dense<Rank, bool> {
        let (mut edges, mut unmet) = (Vec::new(), Vec::new());
        for (place, waiter) in self.waiters.iter().enumerate() {
            let sources = waiter.peers.iter().map(Source::Rank);
            let sources = sources.chain(waiter.from_any.iter().copied().map(Source::AnyOf));
            edges.extend(sources.map(|source| (source, place)));
            let count = waiter.peers.len() + waiter.from_any.len();
            unmet.push(if waiter.need == Need::Any { count.min(1) } else { count });
        }
        edges.sort_unstable();
        let mut memberships: Vec<(Rank, CommId)> = self
            .senders
            .iter()
            .flat_map(|(&comm, ranks)| ranks.iter().map(move |rank| (rank, comm)))
            .collect();
        memberships.sort_unstable();
        let is_free = |&rank: &Rank| {
            obstructed.contains(rank) || self.places[rank].is_none_or(|place| unmet[place as usize] == 0)
        };
        let mut freed: Vec<Rank> = self.places.ids().filter(is_free).collect();
        let (mut is_deadlocked, mut answered) =
            (Dense::from_fn(self.places.len(), |_| true), BTreeSet::new());
        while let Some(rank) = freed.pop() {
            if !std::mem::replace(&mut is_deadlocked[rank], false) {
                continue;
            }
            let comms = paired_with(&memberships, rank).filter(|&comm| answered.insert(comm));
            let sources = [Source::Rank(rank)].into_iter().chain(comms.map(Source::AnyOf));
            for place in sources.flat_map(|source| paired_with(&edges, source)) {
                if unmet[place] == 1 {
                    freed.extend(self.waiters[place].ranks.iter());
                }
                unmet[place] = unmet[place].saturating_sub(1);
            }
        }
        is_deadlocked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(ranks: &[u32]) -> RankSet {
        ranks.iter().copied().map(Rank).collect()
    }

    fn waits(rank: u32, need: Need, peers: &[u32]) -> Waiter {
        Waiter { ranks: set(&[rank]), call: "", place: None, need, peers: set(peers), from_any: Vec::new() }
    }

    /// Of four ranks. Those that `waiters` lacks are stopped.
    fn cycle(waiters: &[Waiter], senders: &[u32], obstructed: &[u32]) -> Vec<u32> {
        let (senders, since) = ([(CommId::WORLD, set(senders))].into(), Dense::from_fn(4, |_| Time::LAUNCH));
        let waits = Waits { waiters: waiters.to_vec(), senders, since, ..Waits::default() };
        WaitGraph::new(&waits).cycle(&set(obstructed)).into_iter().map(|rank| rank.0).collect()
    }

    #[test]
    fn a_cycle_leaves_out_those_behind_it_and_is_none_through_an_obstructed_rank() {
        let waiters = [waits(0, Need::All, &[1]), waits(1, Need::All, &[2]), waits(2, Need::All, &[1])];
        assert_eq!(cycle(&waiters, &[], &[]), [1, 2]);
        assert_eq!(cycle(&waiters, &[], &[0]), [1, 2]);
        assert!(cycle(&waiters, &[], &[2]).is_empty());
    }

    #[test]
    fn a_stopped_peer_could_end_a_wait_for_any_but_not_a_wait_for_all() {
        assert_eq!(cycle(&[waits(0, Need::All, &[1, 3]), waits(1, Need::All, &[0])], &[], &[]), [0, 1]);
        assert!(cycle(&[waits(0, Need::Any, &[1, 3]), waits(1, Need::All, &[0])], &[], &[]).is_empty());
    }

    #[test]
    fn only_a_member_of_its_communicator_could_end_a_receive_from_anyone() {
        let from_any = Waiter { from_any: vec![CommId::WORLD], ..waits(0, Need::All, &[]) };
        let waiters = [from_any, waits(1, Need::Fence, &[0, 2, 3])];
        assert_eq!(cycle(&waiters, &[0, 1], &[]), [0, 1]);
        assert!(cycle(&waiters, &[0, 1, 3], &[]).is_empty());
    }
}
