//! Typed indices, and arrays that only they can index.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares a newtype that implements [`Id`].
#[macro_export]
macro_rules! id {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident($integer:ty);) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(pub $integer);

        impl $crate::Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as $integer)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<$name> for u64 {
            #[inline]
            fn from(id: $name) -> u64 {
                id.0.into()
            }
        }
    };
}

/// One `T` for each `I`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dense<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> Dense<I, T> {
    pub fn from_fn(count: usize, item: impl FnMut(I) -> T) -> Self {
        (0..count).map(I::from_index).map(item).collect()
    }

    pub fn push(&mut self, item: T) -> I {
        self.0.push(item);
        I::from_index(self.0.len() - 1)
    }

    #[inline(always)]
    pub fn prefetch(&self, id: I) {
        crate::prefetch(&self.0, id.index(), size_of::<T>());
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.0.len()).map(I::from_index)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.0.iter().enumerate().map(|(index, item)| (I::from_index(index), item))
    }
}

impl<I, T> Default for Dense<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for Dense<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self(items.into_iter().collect(), PhantomData)
    }
}

impl<I, T> Deref for Dense<I, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<I, T> DerefMut for Dense<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<I: Id, T> Index<I> for Dense<I, T> {
    type Output = T;
    #[inline]
    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Dense<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}
