//! The predefined operators, on packed items. The simulator applies them itself, so a collective wakes a rank once.

mod scalar;

use self::scalar::{Half, Packed, Scalar};
use crate::protocol::wire;

wire! {
    #[derive(Copy)]
    pub struct Reduction {
        pub operator: Operator,
        pub operand: Operand,
    }

    #[derive(Copy)]
    pub enum Operator {
        Sum,
        Product,
        Min,
        Max,
        And,
        Or,
        Xor,
        BitAnd,
        BitOr,
        BitXor,
        MinLoc,
        MaxLoc,
        Replace,
        Keep,
    }

    #[derive(Copy)]
    pub enum Operand {
        Real { number: Number },
        Complex { part: Number },
        Located { value: Number, index: Number },
    }

    #[derive(Copy)]
    pub enum Number {
        I8,
        I16,
        I32,
        I64,
        I128,
        U8,
        U16,
        U32,
        U64,
        F16,
        /// `bfloat16`
        B16,
        F32,
        F64,
        /// C's `long double`, and Fortran's `real*16`. Rust has neither.
        Extended,
        Quad,
    }
}

impl Number {
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::B16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::I128 | Self::Extended | Self::Quad => 16,
        }
    }

    fn is_integer(self) -> bool {
        !matches!(self, Self::F16 | Self::B16 | Self::F32 | Self::F64 | Self::Extended | Self::Quad)
    }
}

impl Operand {
    pub fn number(self) -> Number {
        let (Self::Real { number } | Self::Complex { part: number } | Self::Located { value: number, .. }) =
            self;
        number
    }

    pub fn size(self) -> usize {
        match self {
            Self::Real { number } => number.size(),
            Self::Complex { part } => 2 * part.size(),
            Self::Located { value, index } => value.size() + index.size(),
        }
    }
}

impl Reduction {
    pub fn is_defined(self) -> bool {
        use Operator::*;
        match (self.operator, self.operand) {
            (Replace | Keep, _) | (MinLoc | MaxLoc, Operand::Located { .. }) => true,
            (Sum | Product, Operand::Complex { .. }) => true,
            (Sum | Product | Min | Max | And | Or | Xor, Operand::Real { .. }) => true,
            (BitAnd | BitOr | BitXor, Operand::Real { number }) => number.is_integer(),
            _ => false,
        }
    }

    /// Whether it takes arithmetic that only C has.
    pub fn is_extended(self) -> bool {
        !matches!(self.operator, Operator::Replace | Operator::Keep)
            && matches!(self.operand.number(), Number::Extended | Number::Quad)
    }

    /// Does nothing unless it is defined, and not extended.
    pub fn apply(self, from: &[u8], into: &mut [u8]) {
        let length = from.len().min(into.len());
        let (from, into) = (&from[..length], &mut into[..length]);
        match (self.operator, self.operand.number()) {
            (Operator::Replace, _) => into.copy_from_slice(from),
            (Operator::Keep, _) | (_, Number::Extended | Number::Quad) => {}
            (Operator::BitAnd, _) => each(from, into, |a: u8, b| a & b),
            (Operator::BitOr, _) => each(from, into, |a: u8, b| a | b),
            (Operator::BitXor, _) => each(from, into, |a: u8, b| a ^ b),
            (_, Number::I8) => self.apply_to::<i8>(from, into),
            (_, Number::I16) => self.apply_to::<i16>(from, into),
            (_, Number::I32) => self.apply_to::<i32>(from, into),
            (_, Number::I64) => self.apply_to::<i64>(from, into),
            (_, Number::I128) => self.apply_to::<i128>(from, into),
            (_, Number::U8) => self.apply_to::<u8>(from, into),
            (_, Number::U16) => self.apply_to::<u16>(from, into),
            (_, Number::U32) => self.apply_to::<u32>(from, into),
            (_, Number::U64) => self.apply_to::<u64>(from, into),
            (_, Number::F16) => self.apply_to::<Half<10>>(from, into),
            (_, Number::B16) => self.apply_to::<Half<7>>(from, into),
            (_, Number::F32) => self.apply_to::<f32>(from, into),
            (_, Number::F64) => self.apply_to::<f64>(from, into),
        }
    }

    fn apply_to<T: Scalar>(self, from: &[u8], into: &mut [u8]) {
        let is_true = |value: T| value != T::of(false);
        match (self.operator, self.operand) {
            (Operator::Sum, _) => each(from, into, T::plus),
            (Operator::Product, Operand::Complex { .. }) => each(from, into, |(a, b): (T, T), (c, d)| {
                (a.times(c).minus(b.times(d)), a.times(d).plus(b.times(c)))
            }),
            (Operator::Product, _) => each(from, into, T::times),
            (Operator::Min, _) => each(from, into, |a: T, b| if a < b { a } else { b }),
            (Operator::Max, _) => each(from, into, |a: T, b| if a > b { a } else { b }),
            (Operator::And, _) => each(from, into, |a, b| T::of(is_true(a) && is_true(b))),
            (Operator::Or, _) => each(from, into, |a, b| T::of(is_true(a) || is_true(b))),
            (Operator::Xor, _) => each(from, into, |a, b| T::of(is_true(a) != is_true(b))),
            (_, Operand::Located { index: Number::I32, .. }) => self.locate::<T, i32>(from, into),
            (_, Operand::Located { .. }) => self.locate::<T, T>(from, into),
            _ => {}
        }
    }

    /// Of equal values, the lower index wins.
    fn locate<T: Scalar, I: Scalar>(self, from: &[u8], into: &mut [u8]) {
        let wins = |a: T, b: T| if self.operator == Operator::MinLoc { a < b } else { a > b };
        each(from, into, |a: (T, I), b| if wins(a.0, b.0) || a.0 == b.0 && a.1 < b.1 { a } else { b });
    }
}

fn each<T: Packed>(from: &[u8], into: &mut [u8], combine: impl Fn(T, T) -> T) {
    for (from, into) in from.chunks_exact(T::SIZE).zip(into.chunks_exact_mut(T::SIZE)) {
        combine(T::read(from), T::read(into)).write(into);
    }
}
