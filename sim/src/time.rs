//! Simulated time, in whole nanoseconds. Arithmetic saturates, so "for ever" stays for ever.

use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Sub};

/// A moment, counted from the launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

/// A length of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub u64);

/// A length of time that the seed draws from `low..=high`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Delay {
    pub low: Span,
    pub high: Span,
}

impl Time {
    pub const LAUNCH: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);
}

impl Span {
    pub const ZERO: Self = Self(0);

    #[inline]
    pub const fn nanos(count: u64) -> Self {
        Self(count)
    }

    #[inline]
    pub const fn micros(count: u64) -> Self {
        Self(count.saturating_mul(1_000))
    }

    #[inline]
    pub const fn millis(count: u64) -> Self {
        Self(count.saturating_mul(1_000_000))
    }

    #[inline]
    pub const fn secs(count: u64) -> Self {
        Self(count.saturating_mul(1_000_000_000))
    }
}

impl Delay {
    pub const fn between(low: Span, high: Span) -> Self {
        Self { low, high }
    }

    pub const fn exactly(span: Span) -> Self {
        Self { low: span, high: span }
    }
}

impl Add<Span> for Time {
    type Output = Self;
    #[inline]
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl AddAssign<Span> for Time {
    #[inline]
    fn add_assign(&mut self, span: Span) {
        *self = *self + span;
    }
}

impl Sub for Time {
    type Output = Span;
    #[inline]
    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Add for Span {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Mul<u64> for Span {
    type Output = Self;
    #[inline]
    fn mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Div<u64> for Span {
    type Output = Self;
    #[inline]
    fn div(self, divisor: u64) -> Self {
        Self(self.0 / divisor)
    }
}

/// About three digits, for a reader: `850 ns`, `12.4 ms`, `925 s`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scale, unit) = match self.0 {
            0..1_000 => (1e0, "ns"),
            1_000..1_000_000 => (1e3, "us"),
            1_000_000..1_000_000_000 => (1e6, "ms"),
            1_000_000_000..3_600_000_000_000 => (1e9, "s"),
            _ => (3.6e12, "h"),
        };
        let value = self.0 as f64 / scale;
        let digits = if value < 10.0 {
            100.0
        } else if value < 100.0 {
            10.0
        } else {
            1.0
        };
        f.pad(&format!("{} {unit}", (value * digits).round() / digits))
    }
}

/// Seconds since the launch, to the microsecond.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{:06} s", self.0 / 1_000_000_000, self.0 % 1_000_000_000 / 1_000))
    }
}
