//! An arena whose slots are reused, so that memory follows what is live.

use std::ops::{Index, IndexMut};

use crate::{Id, prefetch};

pub struct Slab<I, T> {
    slots: Vec<Option<T>>,
    vacant: Vec<I>,
}

impl<I, T> Default for Slab<I, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new() }
    }
}

impl<I: Id, T> Slab<I, T> {
    #[inline]
    pub fn insert(&mut self, item: T) -> I {
        self.insert_with(|_| item).0
    }

    /// For an item that knows its own id.
    #[inline(always)]
    pub fn insert_with(&mut self, make: impl FnOnce(I) -> T) -> (I, &mut T) {
        let id = self.vacant.pop().unwrap_or_else(|| self.grow());
        (id, self.slots[id.index()].insert(make(id)))
    }

    #[cold]
    fn grow(&mut self) -> I {
        self.slots.push(None);
        I::from_index(self.slots.len() - 1)
    }

    #[inline]
    pub fn remove(&mut self, id: I) {
        if self.slots[id.index()].take().is_some() {
            self.vacant.push(id);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, id: I) {
        prefetch(&self.slots, id.index(), size_of::<T>());
    }

    pub fn entries(&self) -> impl Iterator<Item = (I, &T)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((I::from_index(index), slot.as_ref()?)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().flatten()
    }

    /// The most items that were live at once.
    pub fn peak(&self) -> usize {
        self.slots.len()
    }
}

impl<I: Id, T> Index<I> for Slab<I, T> {
    type Output = T;
    #[inline(always)]
    fn index(&self, id: I) -> &T {
        self.slots[id.index()].as_ref().expect("the id names a live item")
    }
}

impl<I: Id, T> IndexMut<I> for Slab<I, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.slots[id.index()].as_mut().expect("the id names a live item")
    }
}
