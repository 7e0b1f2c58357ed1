//! Who waits for whom in a job that stands still, and whether that is a deadlock.

use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Dense};

use crate::mpi::Waiter;
use crate::{NodeSet, Rank, RankSet};

/// All that waits when a job hangs or times out.
#[derive(Clone, Debug, Default)]
pub struct Waits {
    pub waiters: Vec<Waiter>,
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

pub struct WaitGraph<'w> {
    waiters: &'w [Waiter],
    /// Each rank's place among the waiters.
    places: Dense<Rank, Option<u32>>,
}

impl<'w> WaitGraph<'w> {
    pub fn new(ranks: u32, waiters: &'w [Waiter]) -> Self {
        let mut places = Dense::from_fn(ranks as usize, |_| None);
        for (waiter, place) in waiters.iter().zip(0..) {
            waiter.ranks.iter().for_each(|rank| places[rank] = Some(place));
        }
        Self { waiters, places }
    }

    pub fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub fn waiter(&self, rank: Rank) -> Option<&'w Waiter> {
        self.places[rank].map(|place| &self.waiters[place as usize])
    }

    /// Whether the rank's wait needs its transport to reach this peer. A fence goes through the launcher instead.
    pub fn needs_path(&self, rank: Rank, peer: Rank) -> bool {
        self.waiter(rank).is_some_and(|waiter| match waiter.call {
            "MPI_Finalize" | "MPI_Abort" => false,
            "MPI_Init" => waiter.peers.is_empty(),
            _ => waiter.peers.is_empty() || waiter.peers.contains(peer),
        })
    }

    /// The ranks that wait for any of these, and those of these that are waited for.
    pub fn waits_for(&self, absent: &RankSet) -> (RankSet, RankSet) {
        let (mut waiting, mut awaited) = (Vec::new(), Vec::new());
        for waiter in self.waiters {
            let peers = if is_wildcard(waiter) { absent } else { &waiter.peers };
            let before = awaited.len();
            awaited.extend(peers.iter().filter(|&peer| absent.contains(peer)));
            if awaited.len() > before {
                waiting.extend_from_slice(waiter.ranks.ranges());
            }
        }
        (RankSet::from_ranges(waiting), awaited.into_iter().collect())
    }

    /// A cycle of waits that needs none of the `obstructed` ranks, or else nothing. `is_declared` tells the ranks
    /// that the survivors know to be dead, which no receive from anyone waits for.
    pub fn cycle(&self, obstructed: &RankSet, is_declared: impl Fn(Rank) -> bool) -> Vec<Rank> {
        let is_deadlocked = self.deadlocked(obstructed, is_declared);
        let deadlocked = || self.places.ids().filter(|&rank| is_deadlocked[rank]);
        let is_at_fence = |rank: &Rank| self.waiter(*rank).is_some_and(is_for_launcher);
        let mut next = deadlocked().find(|rank| !is_at_fence(rank));
        let (mut path, mut visited) = (Vec::new(), BTreeMap::new());
        while let Some((rank, waiter)) = next.and_then(|rank| Some((rank, self.waiter(rank)?))) {
            if let Some(&start) = visited.get(&rank) {
                return path.split_off(start);
            }
            // Whoever has gone on to the fence waits for the rank that waits for it.
            let previous = path.last().copied().filter(|&it| is_at_fence(&rank) && waiter.peers.contains(it));
            visited.insert(rank, path.len());
            path.push(rank);
            next = previous
                .or_else(|| waiter.peers.iter().find(|&peer| is_deadlocked[peer]))
                .or_else(|| deadlocked().find(|&other| other != rank).or(Some(rank)));
        }
        Vec::new()
    }

    /// Supposes that every obstructed rank, and every rank that does not wait, does all that is asked of it, and
    /// so does each rank whose wait that ends. Those that are left are deadlocked.
    fn deadlocked(&self, obstructed: &RankSet, is_declared: impl Fn(Rank) -> bool) -> Dense<Rank, bool> {
        let mut edges: Vec<(Rank, usize)> = Vec::new();
        let mut unmet: Vec<usize> = Vec::new();
        for (place, waiter) in self.waiters.iter().enumerate() {
            edges.extend(waiter.peers.iter().map(|peer| (peer, place)));
            unmet.push(waiter.peers.len() + usize::from(is_wildcard(waiter)));
        }
        edges.sort_unstable();
        let mut wildcards: Vec<usize> =
            (0..self.waiters.len()).filter(|&place| is_wildcard(&self.waiters[place])).collect();
        let is_free = |&rank: &Rank| {
            obstructed.contains(rank) || self.places[rank].is_none_or(|place| unmet[place as usize] == 0)
        };
        let mut freed: Vec<Rank> = self.places.ids().filter(is_free).collect();
        let mut is_deadlocked = Dense::from_fn(self.places.len(), |_| true);
        while let Some(rank) = freed.pop() {
            if !std::mem::replace(&mut is_deadlocked[rank], false) {
                continue;
            }
            let from_it = edges[edges.partition_point(|&(peer, _)| peer < rank)..].iter();
            let from_it = from_it.take_while(|&&(peer, _)| peer == rank).map(|&(_, place)| place);
            let from_any = if is_declared(rank) { Vec::new() } else { std::mem::take(&mut wildcards) };
            for place in from_it.chain(from_any) {
                unmet[place] -= 1;
                if unmet[place] == 0 {
                    freed.extend(self.waiters[place].ranks.iter());
                }
            }
        }
        is_deadlocked
    }
}

fn is_for_launcher(waiter: &Waiter) -> bool {
    matches!(waiter.call, "MPI_Init" | "MPI_Finalize" | "MPI_Abort")
}

fn is_wildcard(waiter: &Waiter) -> bool {
    waiter.peers.is_empty() && !is_for_launcher(waiter)
}
