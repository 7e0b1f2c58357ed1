//! Who is in each communicator, and who of them is known to be dead.

use std::collections::BTreeMap;
use std::ops::Range;

use rankfall_sim::{CauseId, Dense};

use crate::Rank;
use crate::event::{CommId, ContextId};
use crate::happening::Trouble;

pub struct Communicators {
    ranks: u32,
    all: Dense<CommId, Communicator>,
    revocations: BTreeMap<CommId, Revocation>,
    /// Ranks that the launcher has declared dead, with why.
    declared: BTreeMap<Rank, CauseId>,
    /// Ranks that found no launcher, with why.
    alone: BTreeMap<Rank, CauseId>,
    /// How many of a communicator's dead a rank has acknowledged.
    acknowledged: BTreeMap<(CommId, Rank), u32>,
    has_failures: bool,
}

/// A member's place is its index in `members`. The world itself lists nobody.
#[derive(Default)]
struct Communicator {
    members: Vec<Rank>,
    /// The places, sorted by their ranks.
    by_rank: Vec<u32>,
    /// In an intercommunicator, the place at which the second group starts.
    second_group: Option<u32>,
    /// In the order in which they were declared.
    dead: Vec<Rank>,
}

struct Revocation {
    cause: CauseId,
    /// The members that know of it, each with the next survivor as it was when that was last told.
    known_to: BTreeMap<Rank, Option<Rank>>,
}

/// A communicator as one of its members sees it.
#[derive(Clone, Copy, Debug)]
pub struct Groups {
    /// Its number in its own group.
    pub me: u32,
    local: (u32, u32),
    /// The same as `local`, but in an intercommunicator.
    remote: (u32, u32),
}

impl Groups {
    /// The places of its own group.
    pub fn local(self) -> Range<u32> {
        self.local.0..self.local.1
    }

    /// The places of those that it can send to.
    #[inline]
    pub fn peers(self) -> Range<u32> {
        self.remote.0..self.remote.1
    }

    #[inline]
    pub fn size(self) -> u32 {
        self.local.1 - self.local.0
    }

    #[inline]
    pub fn remote_size(self) -> Option<u32> {
        (self.remote != self.local).then(|| self.remote.1 - self.remote.0)
    }

    /// For a number that counts its own group, and then the other.
    #[inline]
    pub(super) fn place_of(self, number: u32) -> u32 {
        number.checked_sub(self.size()).map_or(self.local.0 + number, |beyond| self.remote.0 + beyond)
    }
}

impl Communicators {
    pub(super) fn new(ranks: u32) -> Self {
        Self {
            ranks,
            all: Dense::from_fn(1, |_| Communicator::default()),
            revocations: BTreeMap::new(),
            declared: BTreeMap::new(),
            alone: BTreeMap::new(),
            acknowledged: BTreeMap::new(),
            has_failures: false,
        }
    }

    /// Of both groups, in an intercommunicator.
    #[inline]
    pub fn size(&self, comm: CommId) -> u32 {
        if comm == CommId::WORLD { self.ranks } else { self.all[comm].members.len() as u32 }
    }

    #[inline]
    pub fn place(&self, comm: CommId, rank: Rank) -> Option<u32> {
        if comm == CommId::WORLD {
            return Some(rank.0);
        }
        let Communicator { members, by_rank, .. } = &self.all[comm];
        by_rank.binary_search_by_key(&rank, |&place| members[place as usize]).ok().map(|found| by_rank[found])
    }

    /// `place` is below the size.
    #[inline]
    pub fn member(&self, comm: CommId, place: u32) -> Rank {
        if comm == CommId::WORLD { Rank(place) } else { self.all[comm].members[place as usize] }
    }

    pub fn members(&self, comm: CommId) -> impl Iterator<Item = Rank> {
        (0..self.size(comm)).map(move |place| self.member(comm, place))
    }

    /// `rank` is a member.
    #[inline]
    pub fn groups(&self, comm: CommId, rank: Rank) -> Groups {
        let (place, size) = (self.place(comm, rank).unwrap_or_default(), self.size(comm));
        let (local, remote) = match self.all[comm].second_group {
            None => ((0, size), (0, size)),
            Some(second) if place < second => ((0, second), (second, size)),
            Some(second) => ((second, size), (0, second)),
        };
        Groups { me: place - local.0, local, remote }
    }

    /// Of distinct ranks, in any order.
    pub fn create(&mut self, members: Vec<Rank>) -> CommId {
        self.add(members, None)
    }

    /// Between two groups that share no rank.
    pub fn create_inter(&mut self, first: &[Rank], second: &[Rank]) -> CommId {
        self.add([first, second].concat(), Some(first.len() as u32))
    }

    pub fn duplicate(&mut self, comm: CommId) -> CommId {
        self.add(self.members(comm).collect(), self.all[comm].second_group)
    }

    fn add(&mut self, members: Vec<Rank>, second_group: Option<u32>) -> CommId {
        let mut by_rank: Vec<u32> = (0..members.len() as u32).collect();
        by_rank.sort_unstable_by_key(|&place| members[place as usize]);
        let dead = members.iter().copied().filter(|&rank| self.is_declared(rank)).collect();
        self.all.push(Communicator { members, by_rank, second_group, dead })
    }

    /// A new one without those that were declared dead.
    pub(super) fn shrink(&mut self, comm: CommId) -> CommId {
        let living = |&rank: &Rank| !self.is_declared(rank);
        let count_living = |second| self.members(comm).take(second as usize).filter(living).count() as u32;
        self.add(self.members(comm).filter(living).collect(), self.all[comm].second_group.map(count_living))
    }

    #[inline]
    pub fn is_alone(&self, rank: Rank) -> bool {
        !self.alone.is_empty() && self.alone.contains_key(&rank)
    }

    pub(super) fn isolate(&mut self, rank: Rank, cause: CauseId) -> CommId {
        self.alone.insert(rank, cause);
        self.create(vec![rank])
    }

    pub(super) fn alone_because(&self, rank: Rank) -> Option<CauseId> {
        self.alone.get(&rank).copied()
    }

    /// Says whether this is news to the rank.
    pub(super) fn revoke(&mut self, comm: CommId, rank: Rank, cause: impl FnOnce() -> CauseId) -> bool {
        self.has_failures = true;
        let revocation = self
            .revocations
            .entry(comm)
            .or_insert_with(|| Revocation { cause: cause(), known_to: BTreeMap::new() });
        !revocation.known_to.contains_key(&rank) && revocation.known_to.insert(rank, None).is_none()
    }

    /// As far as this rank knows.
    pub fn revocation(&self, comm: CommId, rank: Rank) -> Option<CauseId> {
        self.revocations.get(&comm).filter(|it| it.known_to.contains_key(&rank)).map(|it| it.cause)
    }

    pub(super) fn revoked_at(&self, rank: Rank) -> Vec<CommId> {
        self.revocations
            .iter()
            .filter(|(_, it)| it.known_to.contains_key(&rank))
            .map(|(&comm, _)| comm)
            .collect()
    }

    /// The survivor after a rank that knows of a revocation, unless the rank has already told it.
    pub(super) fn untold_successor(&mut self, comm: CommId, rank: Rank) -> Option<Rank> {
        let next = self.survivor_after(comm, rank, 1)?;
        let told = self.revocations.get_mut(&comm)?.known_to.get_mut(&rank)?;
        (told.replace(next) != Some(next)).then_some(next)
    }

    /// The first survivor that is at least so many places on, short of the rank itself.
    pub(super) fn survivor_after(&self, comm: CommId, rank: Rank, distance: u32) -> Option<Rank> {
        let (place, size) = (self.place(comm, rank)?, self.size(comm));
        (distance..size)
            .map(|by| self.member(comm, (place + by) % size))
            .find(|&other| !self.is_declared(other))
    }

    pub(super) fn declare(&mut self, rank: Rank, cause: CauseId) {
        self.has_failures = true;
        self.declared.insert(rank, cause);
        for comm in self.all.ids() {
            if self.place(comm, rank).is_some() {
                self.all[comm].dead.push(rank);
            }
        }
    }

    /// The first member that was declared dead, and why.
    pub(super) fn first_dead(&self, comm: CommId) -> Option<(Rank, CauseId)> {
        self.nth_dead(comm, 0)
    }

    pub(super) fn nth_dead(&self, comm: CommId, nth: u32) -> Option<(Rank, CauseId)> {
        self.dead(comm).get(nth as usize).map(|&rank| (rank, self.declared[&rank]))
    }

    pub fn dead(&self, comm: CommId) -> &[Rank] {
        &self.all[comm].dead
    }

    /// From now on, the first so many no longer fail the rank's receives from anyone.
    pub fn acknowledge(&mut self, comm: CommId, rank: Rank, count: u32) {
        self.acknowledged.insert((comm, rank), count.min(self.dead(comm).len() as u32));
    }

    pub(super) fn acknowledged(&self, comm: CommId, rank: Rank) -> u32 {
        self.acknowledged.get(&(comm, rank)).copied().unwrap_or_default()
    }

    pub(super) fn unacknowledged(&self, comm: CommId, rank: Rank) -> Option<(Rank, CauseId)> {
        self.nth_dead(comm, self.acknowledged(comm, rank))
    }

    pub(super) fn declaration(&self, rank: Rank) -> Option<CauseId> {
        self.declared.get(&rank).copied()
    }

    pub(super) fn is_declared(&self, rank: Rank) -> bool {
        self.declared.contains_key(&rank)
    }

    #[inline]
    pub(super) fn has_failures(&self) -> bool {
        self.has_failures
    }

    /// Why a rank's request cannot succeed. A collective, like a receive from anyone, needs every member.
    pub(super) fn obstacle(&self, rank: Rank, context: ContextId, peer: Rank) -> Option<(Trouble, CauseId)> {
        if context.is_control() {
            return None;
        }
        if let Some(revoked) = self.revocation(context.comm(), rank) {
            return Some((Trouble::Revoked, revoked));
        }
        let (peer, death) = match peer {
            _ if context.is_collective() => self.first_dead(context.comm())?,
            Rank::ANY => self.unacknowledged(context.comm(), rank)?,
            _ => (peer, self.declaration(peer)?),
        };
        Some((Trouble::PeerFailed { peer }, death))
    }
}
