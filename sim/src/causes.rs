//! What led to what: a forest in which every effect points at its cause.

use std::iter;
use std::ops::Index;

use crate::{Dense, Time};

crate::id! {
    /// Ids rise with time, so the lower of two is the earlier.
    pub struct CauseId(u32);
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
        let root = parent.map_or(CauseId(self.0.len() as u32), |parent| self.0[parent].root);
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
