//! The integers that calls take, whose widths depend on the binding.

use super::{Binding, Value, constant};
use crate::library::error::{Result, ensure};

macro_rules! integers {
    ($($(#[$doc:meta])* $name:ident($inner:ty): $widths:expr $(, or $class:ident)?;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(pub $inner);

        impl Value for $name {
            fn width(binding: Binding) -> usize {
                $widths[binding as usize]
            }

            fn decode(number: i64, _: Binding) -> Result<Self> {
                $(ensure!(number >= 0, $class, "a count is {number}");)?
                Ok(Self(number as $inner))
            }

            /// A result that does not fit is undefined.
            fn encode(self, binding: Binding) -> i64 {
                let fits = Self::width(binding) == 8 || i32::try_from(self.0).is_ok();
                if fits { self.0 as i64 } else { constant::UNDEFINED.get().into() }
            }
        }

        impl From<$name> for $inner {
            fn from(value: $name) -> Self {
                value.0
            }
        }
    )+};
}

// The widths are for C, for the large-count forms, and for Fortran.
integers! {
    Count(usize): [4, 8, 4], or COUNT;
    /// A count that stays an `int`.
    Length(usize): [4, 4, 4], or ARG;
    /// A count that may be negative.
    Signed(i64): [4, 8, 4];
    Displacement(i64): [4, 8, 4];
    Extent(i64): [8, 8, 8];
    Aint(i64): [8, 8, 8];
    /// An address in one of MPI 1's calls.
    OldAint(i64): [8, 8, 4];
    Offset(i64): [8, 8, 8];
    Large(i64): [8, 8, 8];
    /// A pointer that MPI only keeps, and in Fortran an integer.
    Word(i64): [8, 8, 8];
    OldWord(i64): [8, 8, 4];
    /// A handle of the tool interface.
    Tool(i64): [8, 8, 8];
}

impl Signed {
    pub fn or_undefined(count: Option<usize>) -> Self {
        Self(count.map_or(constant::UNDEFINED.get().into(), |count| count as i64))
    }
}

impl Value for i32 {
    fn width(_: Binding) -> usize {
        4
    }

    fn decode(number: i64, _: Binding) -> Result<Self> {
        Ok(number as i32)
    }

    fn encode(self, _: Binding) -> i64 {
        self.into()
    }
}

impl Value for bool {
    fn width(_: Binding) -> usize {
        4
    }

    fn decode(number: i64, _: Binding) -> Result<Self> {
        Ok(number != 0)
    }

    fn encode(self, _: Binding) -> i64 {
        self.into()
    }
}

/// A place in an array of requests, which Fortran counts from 1.
pub struct Index(pub Option<usize>);

impl Value for Index {
    fn width(_: Binding) -> usize {
        4
    }

    fn decode(number: i64, binding: Binding) -> Result<Self> {
        Ok(Self(usize::try_from(number - i64::from(binding == Binding::Fortran)).ok()))
    }

    fn encode(self, binding: Binding) -> i64 {
        Signed::or_undefined(self.0.map(|index| index + usize::from(binding == Binding::Fortran))).0
    }
}
