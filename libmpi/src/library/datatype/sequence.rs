//! A hash of a sequence of predefined types. That of two sequences in a row follows from theirs.

use crate::reduction::{Number, Operand};

const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
pub struct Sequence {
    pub hash: u64,
    /// The base to the power of its length.
    shift: u64,
    /// Whether it has bytes or packed data.
    pub is_untyped: bool,
}

impl Default for Sequence {
    fn default() -> Self {
        Self { hash: 0, shift: 1, is_untyped: false }
    }
}

impl Sequence {
    /// Types that are the same in memory count as one, such as `MPI_INT` and `MPI_INT32_T`, and so do all characters.
    pub fn of(operand: Operand) -> Self {
        let number = if operand.number() == Number::U8 { Number::I8 } else { operand.number() };
        Self { hash: number as u64 + 1, shift: BASE, is_untyped: false }
            .repeated(operand.size() / number.size())
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            hash: self.hash.wrapping_mul(next.shift).wrapping_add(next.hash),
            shift: self.shift.wrapping_mul(next.shift),
            is_untyped: self.is_untyped || next.is_untyped,
        }
    }

    pub fn repeated(mut self, mut count: usize) -> Self {
        let mut all = Self::default();
        while count > 0 {
            if count % 2 == 1 {
                all = all.then(self);
            }
            (self, count) = (self.then(self), count / 2);
        }
        all
    }
}
