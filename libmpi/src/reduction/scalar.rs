//! The numbers that the predefined operators work on.

use std::ops::{Add, Mul, Sub};

/// An item with no padding and no alignment.
pub trait Packed: Copy {
    const SIZE: usize;
    fn read(bytes: &[u8]) -> Self;
    fn write(self, bytes: &mut [u8]);
}

pub trait Scalar: Packed + PartialOrd {
    fn of(truth: bool) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

impl<A: Packed, B: Packed> Packed for (A, B) {
    const SIZE: usize = A::SIZE + B::SIZE;

    fn read(bytes: &[u8]) -> Self {
        (A::read(&bytes[..A::SIZE]), B::read(&bytes[A::SIZE..]))
    }

    fn write(self, bytes: &mut [u8]) {
        self.0.write(&mut bytes[..A::SIZE]);
        self.1.write(&mut bytes[A::SIZE..]);
    }
}

macro_rules! scalars {
    ($($scalar:ty),+: $plus:ident $minus:ident $times:ident) => {$(
        impl Packed for $scalar {
            const SIZE: usize = size_of::<Self>();

            fn read(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.try_into().unwrap_or_default())
            }

            fn write(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_ne_bytes());
            }
        }

        impl Scalar for $scalar {
            fn of(truth: bool) -> Self {
                u8::from(truth) as Self
            }

            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            fn minus(self, other: Self) -> Self {
                self.$minus(other)
            }

            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )+};
}

scalars!(i8, i16, i32, i64, i128, u8, u16, u32, u64: wrapping_add wrapping_sub wrapping_mul);
scalars!(f32, f64: add sub mul);

/// A float that is stored in 16 bits, of which so many are its fraction.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Half<const FRACTION: u32>(f64);

impl<const FRACTION: u32> Half<FRACTION> {
    const SIGN: u16 = 1 << 15;
    const INFINITY: u16 = Self::SIGN - (1 << FRACTION);
    /// From its fraction's place to that of a double.
    const SHIFT: u32 = 52 - FRACTION;
    /// Two to the difference between the biases of the two exponents.
    const SCALE: f64 = f64::from_bits((2 * 1023 + 1 - (1 << (14 - FRACTION))) << 52);
}

impl<const FRACTION: u32> Packed for Half<FRACTION> {
    const SIZE: usize = 2;

    fn read(bytes: &[u8]) -> Self {
        let bits = u16::read(bytes);
        let magnitude = match bits & !Self::SIGN {
            finite if finite < Self::INFINITY => {
                f64::from_bits(u64::from(finite) << Self::SHIFT) * Self::SCALE
            }
            infinite if infinite == Self::INFINITY => f64::INFINITY,
            _ => f64::NAN,
        };
        Self(if bits < Self::SIGN { magnitude } else { -magnitude })
    }

    /// It rounds to the nearest, and ties to even.
    fn write(self, bytes: &mut [u8]) {
        let wide = (self.0.abs() / Self::SCALE).to_bits();
        let rounded = (wide + (1 << (Self::SHIFT - 1)) - 1 + (wide >> Self::SHIFT & 1)) >> Self::SHIFT;
        let magnitude = if self.0.is_nan() { !Self::SIGN } else { rounded.min(Self::INFINITY.into()) as u16 };
        (magnitude | if self.0.is_sign_negative() { Self::SIGN } else { 0 }).write(bytes);
    }
}

impl<const FRACTION: u32> Scalar for Half<FRACTION> {
    fn of(truth: bool) -> Self {
        Self(f64::of(truth))
    }

    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    fn minus(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }

    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }
}
