//! Who is in each communicator, and which of them can no longer be used.

use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Dense};

use crate::Rank;
use crate::event::{CommId, ContextId};
use crate::happening::Trouble;

pub struct Communicators {
    ranks: u32,
    all: Dense<CommId, Communicator>,
    /// Ranks that the launcher has declared dead, with why.
    declared: BTreeMap<Rank, CauseId>,
    /// Ranks that found no launcher, with why.
    alone: BTreeMap<Rank, CauseId>,
    has_failures: bool,
}

#[derive(Default)]
struct Communicator {
    /// In the world's order. The world itself lists nobody.
    members: Vec<Rank>,
    revoked: Option<CauseId>,
    first_dead: Option<Rank>,
}

impl Communicators {
    pub(super) fn new(ranks: u32) -> Self {
        let all = Dense::from_fn(1, |_| Communicator::default());
        Self { ranks, all, declared: BTreeMap::new(), alone: BTreeMap::new(), has_failures: false }
    }

    #[inline]
    pub fn size(&self, comm: CommId) -> u32 {
        if comm == CommId::WORLD { self.ranks } else { self.all[comm].members.len() as u32 }
    }

    /// A rank's number within a communicator.
    #[inline]
    pub fn place(&self, comm: CommId, rank: Rank) -> Option<u32> {
        if comm == CommId::WORLD {
            Some(rank.0)
        } else {
            self.all[comm].members.binary_search(&rank).ok().map(|place| place as u32)
        }
    }

    /// `place` is below the size.
    #[inline]
    pub fn member(&self, comm: CommId, place: u32) -> Rank {
        if comm == CommId::WORLD { Rank(place) } else { self.all[comm].members[place as usize] }
    }

    #[inline]
    pub fn is_alone(&self, rank: Rank) -> bool {
        !self.alone.is_empty() && self.alone.contains_key(&rank)
    }

    pub fn members(&self, comm: CommId) -> impl Iterator<Item = Rank> {
        (0..self.size(comm)).map(move |place| self.member(comm, place))
    }

    /// `members` are in the world's order.
    pub fn create(&mut self, members: Vec<Rank>) -> CommId {
        let first_dead = members.iter().copied().find(|&rank| self.is_declared(rank));
        self.all.push(Communicator { members, revoked: None, first_dead })
    }

    /// The first member that was declared dead.
    pub fn first_dead(&self, comm: CommId) -> Option<Rank> {
        self.all[comm].first_dead
    }

    pub(super) fn isolate(&mut self, rank: Rank, cause: CauseId) -> CommId {
        self.alone.insert(rank, cause);
        self.create(vec![rank])
    }

    pub(super) fn alone_because(&self, comm: CommId) -> Option<CauseId> {
        self.alone.get(&self.member(comm, 0)).copied()
    }

    /// Says whether this is news.
    pub(super) fn revoke(&mut self, comm: CommId, cause: impl FnOnce() -> CauseId) -> bool {
        self.has_failures = true;
        let is_news = self.all[comm].revoked.is_none();
        self.all[comm].revoked.get_or_insert_with(cause);
        is_news
    }

    pub(super) fn declare(&mut self, rank: Rank, cause: CauseId) {
        self.has_failures = true;
        self.declared.insert(rank, cause);
        for comm in self.all.ids() {
            if self.place(comm, rank).is_some() {
                self.all[comm].first_dead.get_or_insert(rank);
            }
        }
    }

    pub(super) fn declared_in(&self, comm: CommId) -> impl Iterator<Item = (Rank, CauseId)> {
        self.declared
            .iter()
            .map(|(&rank, &cause)| (rank, cause))
            .filter(move |&(rank, _)| self.place(comm, rank).is_some())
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

    /// Why a request cannot succeed. A collective, like a receive from anyone, needs every member.
    pub(super) fn obstacle(&self, context: ContextId, peer: Rank) -> Option<(Trouble, CauseId)> {
        let comm = &self.all[context.comm()];
        if let Some(revoked) = comm.revoked {
            return Some((Trouble::Revoked, revoked));
        }
        let peer = if context.is_collective() || peer == Rank::ANY { comm.first_dead? } else { peer };
        Some((Trouble::PeerFailed { peer }, *self.declared.get(&peer)?))
    }
}
