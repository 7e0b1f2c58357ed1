//! What led to what: a forest in which every effect points at its cause.

use std::iter;
use std::num::NonZeroU32;
use std::ops::Index;

use crate::{Dense, Id, Time};

/// Ids rise with time, so the lower of two is the earlier. They count from 1, so that an absent one takes no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CauseId(NonZeroU32);

impl CauseId {
    pub const FIRST: Self = Self(NonZeroU32::MIN);
    pub const LAST: Self = Self(NonZeroU32::MAX);
}

impl Id for CauseId {
    fn from_index(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Debug)]
pub struct Cause<T> {
    pub time: Time,
    pub parent: Option<CauseId>,
    pub root: CauseId,
    pub what: T,
}

#[derive(Clone, Debug)]
pub struct Causes<T>(Dense<CauseId, Cause<T>>);

impl<T> Default for Causes<T> {
    fn default() -> Self {
        Self(Dense::default())
    }
}

impl<T> Causes<T> {
    pub fn record(&mut self, time: Time, parent: Option<CauseId>, what: T) -> CauseId {
        let root = parent.map_or(CauseId::from_index(self.0.len()), |parent| self.0[parent].root);
        self.0.push(Cause { time, parent, root, what })
    }

    /// Gives these effects another cause, or none. One that is older than `parent` keeps its own.
    pub fn reparent(&mut self, effects: impl IntoIterator<Item = CauseId>, parent: Option<CauseId>) {
        for effect in effects.into_iter().filter(|&effect| parent < Some(effect)) {
            self.0[effect].parent = parent;
        }
        for id in self.0.ids() {
            self.0[id].root = self.0[id].parent.map_or(id, |parent| self.0[parent].root);
        }
    }

    /// From `effect` back to its root.
    pub fn ancestry(&self, effect: CauseId) -> impl Iterator<Item = CauseId> {
        iter::successors(Some(effect), |&id| self.0[id].parent)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (CauseId, &Cause<T>)> {
        self.0.entries()
    }

    /// An estimate of the bytes held.
    pub fn footprint(&self) -> usize {
        size_of_val(&*self.0)
    }
}

impl<T> Index<CauseId> for Causes<T> {
    type Output = Cause<T>;
    fn index(&self, id: CauseId) -> &Cause<T> {
        &self.0[id]
    }
}
