//! An arena whose slots are reused, so that memory follows what is live.

use std::mem;
use std::ops::{Index, IndexMut};

use crate::{Id, prefetch};

pub struct Slab<I, T> {
    slots: Vec<Slot<I, T>>,
    /// The slot that is filled next. One past the last if none is vacant.
    vacant: I,
}

enum Slot<I, T> {
    Used(T),
    /// With the next vacant one.
    Vacant(I),
}

impl<I: Id, T> Default for Slab<I, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: I::from_index(0) }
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
        let id = self.vacant;
        if id.index() >= self.slots.len() {
            self.grow();
        }
        let slot = &mut self.slots[id.index()];
        let Slot::Vacant(next) = *slot else { unreachable!("a used slot is listed as vacant") };
        (self.vacant, *slot) = (next, Slot::Used(make(id)));
        (id, &mut self[id])
    }

    #[cold]
    fn grow(&mut self) {
        self.slots.push(Slot::Vacant(I::from_index(self.slots.len() + 1)));
    }

    #[inline]
    pub fn remove(&mut self, id: I) {
        if let slot @ Slot::Used(_) = &mut self.slots[id.index()] {
            *slot = Slot::Vacant(mem::replace(&mut self.vacant, id));
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, id: I) {
        prefetch(&self.slots, id.index(), size_of::<T>());
    }

    pub fn entries(&self) -> impl Iterator<Item = (I, &T)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| match slot {
            Slot::Used(item) => Some((I::from_index(index), item)),
            Slot::Vacant(_) => None,
        })
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().filter_map(|slot| match slot {
            Slot::Used(item) => Some(item),
            Slot::Vacant(_) => None,
        })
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
        let Slot::Used(item) = &self.slots[id.index()] else { unreachable!("the id names a vacant slot") };
        item
    }
}

impl<I: Id, T> IndexMut<I> for Slab<I, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: I) -> &mut T {
        let Slot::Used(item) = &mut self.slots[id.index()] else {
            unreachable!("the id names a vacant slot")
        };
        item
    }
}
