//! Sizes, rates, times and odds: their types, and their grammar in files.

use std::fmt;
use std::ops::{Add, AddAssign, Mul, Sub};
use std::str::FromStr;

use rankfall_sim::{Delay, Span};

/// Why a text is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnitError(String);

/// Arithmetic saturates, so [`Bytes::UNLIMITED`] stays unlimited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const ZERO: Self = Self(0);
    pub const UNLIMITED: Self = Self(u64::MAX);

    pub const fn kib(count: u64) -> Self {
        Self(count << 10)
    }

    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    /// As a file would have it, with nothing rounded.
    pub fn exact(self) -> String {
        if self == Self::UNLIMITED { "unlimited".into() } else { exact(self.0, &SIZE_UNITS[..9]) }
    }
}

impl Add for Bytes {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Bytes {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Bytes {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Bytes {
    type Output = Self;
    #[inline]
    fn mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

/// Rounded for a reader: `42,432 B` is `41.4 KiB`.
impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.checked_ilog2().unwrap_or(0) / 10) as usize;
        let value = self.0 as f64 / (1u64 << (10 * power)) as f64;
        let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power];
        f.pad(&format!("{} {unit}", (value * 10.0).round() / 10.0))
    }
}

impl FromStr for Bytes {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        if text.trim().eq_ignore_ascii_case("unlimited") {
            return Ok(Self::UNLIMITED);
        }
        if text.trim_end().ends_with('b') && text.contains(['K', 'M', 'G', 'T']) && !text.contains('i') {
            return Err(UnitError(format!(
                "`{text}` reads as bits; a size is in bytes, as in `8MB` or `8MiB`"
            )));
        }
        quantity(text, &SIZE_UNITS, "a size, such as `4096`, `64KiB`, `70MB` or `unlimited`").map(Self)
    }
}

/// A speed. It is kept as time per byte too, because transfers need that and division is slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bandwidth {
    bits_per_second: u64,
    /// In units of 2^-24 ns.
    time_per_byte: u64,
}

impl Bandwidth {
    pub const fn bits_per_second(bits: u64) -> Self {
        let bits_per_second = if bits == 0 { 1 } else { bits };
        Self { bits_per_second, time_per_byte: (8_000_000_000 << 24) / bits_per_second }
    }

    pub const fn bits(self) -> u64 {
        self.bits_per_second
    }

    pub const fn gigabits(count: u64) -> Self {
        Self::bits_per_second(count * 1_000_000_000)
    }

    #[inline]
    pub fn time_for(self, size: Bytes) -> Span {
        Span(u64::try_from((u128::from(size.0) * u128::from(self.time_per_byte)) >> 24).unwrap_or(u64::MAX))
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/s", exact(self.bits_per_second, &RATE_UNITS[..5])))
    }
}

impl FromStr for Bandwidth {
    type Err = UnitError;

    /// A capital `B` means bytes, and a small `b` bits.
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let trimmed = text.trim();
        let amount = ["/s", "/S", "/sec", "ps", "PS"].iter().find_map(|end| trimmed.strip_suffix(end));
        let amount = amount.unwrap_or(trimmed).trim_end();
        let bits = if amount.ends_with('B') {
            amount.parse().ok().and_then(|Bytes(bytes)| bytes.checked_mul(8))
        } else {
            quantity(amount, &RATE_UNITS, "").ok()
        };
        bits.filter(|&bits| bits > 0)
            .map(Self::bits_per_second)
            .ok_or_else(|| UnitError(format!("`{text}` is not a bandwidth, such as `10Gb/s` or `12.5GB/s`")))
    }
}

/// A probability, in parts per million.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Odds(pub u32);

impl Odds {
    pub const NEVER: Self = Self(0);
    pub const CERTAIN: Self = Self(1_000_000);
}

impl fmt::Display for Odds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}%", f64::from(self.0) / 1e4))
    }
}

impl FromStr for Odds {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        match quantity(text, &[("", 1_000_000), ("%", 10_000)], "") {
            Ok(parts @ ..=1_000_000) => Ok(Self(parts as u32)),
            _ => Err(UnitError(format!("`{text}` is not a share from 0 to 1, such as `0.05` or `5%`"))),
        }
    }
}

pub fn parse_span(text: &str) -> Result<Span, UnitError> {
    if text.trim() == "0" {
        return Ok(Span::ZERO);
    }
    quantity(text, &TIME_UNITS, "a time, such as `250ms`; the units are ns, us, ms, s, m and h").map(Span)
}

/// A time, or a range such as `100ms..200ms`.
pub fn parse_delay(text: &str) -> Result<Delay, UnitError> {
    let Some((low, high)) = text.split_once("..") else { return parse_span(text).map(Delay::exactly) };
    let delay = Delay::between(parse_span(low)?, parse_span(high)?);
    if delay.low > delay.high {
        return Err(UnitError(format!("the range `{text}` runs backwards")));
    }
    Ok(delay)
}

/// As a file would have it, with nothing rounded.
pub fn exact_delay(delay: Delay) -> String {
    let [low, high] = [delay.low, delay.high].map(|span| match span {
        Span::ZERO => "0s".into(),
        Span(nanos) => exact(nanos, &TIME_UNITS[..6]),
    });
    if low == high { low } else { format!("{low}..{high}") }
}

type Unit = (&'static str, u64);

// Each list starts with the units that are written, smallest first; other spellings follow.
#[rustfmt::skip]
const SIZE_UNITS: [Unit; 17] = [
    ("B", 1), ("KB", 1_000), ("KiB", 1 << 10), ("MB", 1_000_000), ("MiB", 1 << 20), ("GB", 1_000_000_000),
    ("GiB", 1 << 30), ("TB", 1_000_000_000_000), ("TiB", 1 << 40), ("PB", 1_000_000_000_000_000),
    ("PiB", 1 << 50), ("", 1), ("bytes", 1), ("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("T", 1 << 40),
];
#[rustfmt::skip]
const RATE_UNITS: [Unit; 9] = [
    ("b", 1), ("Kb", 1_000), ("Mb", 1_000_000), ("Gb", 1_000_000_000), ("Tb", 1_000_000_000_000),
    ("bit", 1), ("Kbit", 1_000), ("Mbit", 1_000_000), ("Gbit", 1_000_000_000),
];
#[rustfmt::skip]
const TIME_UNITS: [Unit; 10] = [
    ("ns", 1), ("us", 1_000), ("ms", 1_000_000), ("s", 1_000_000_000), ("m", 60_000_000_000),
    ("h", 3_600_000_000_000), ("\u{b5}s", 1_000), ("\u{3bc}s", 1_000), ("sec", 1_000_000_000), ("min", 60_000_000_000),
];

/// A decimal number times a unit, in integers so that nothing is rounded on the way.
fn quantity(text: &str, units: &[Unit], expected: &str) -> Result<u64, UnitError> {
    let wrong = || UnitError(format!("`{text}` is not {expected}"));
    let too_large = || UnitError(format!("`{text}` is too large"));
    let trimmed = text.trim();
    let digits = trimmed.find(|c: char| !matches!(c, '0'..='9' | '.' | '_')).unwrap_or(trimmed.len());
    let (number, unit) = (trimmed[..digits].replace('_', ""), trimmed[digits..].trim());
    let &(_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).ok_or_else(wrong)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return Err(wrong());
    }
    let fraction = &fraction[..fraction.len().min(18)];
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok().and_then(|n| n.checked_mul(scale.into()));
    let value = scaled.ok_or_else(too_large)? / 10u128.pow(fraction.len() as u32);
    u64::try_from(value).map_err(|_| too_large())
}

fn exact(value: u64, units: &[Unit]) -> String {
    let fits = units.iter().rev().find(|&&(_, scale)| value >= scale && value.is_multiple_of(scale));
    let (name, scale) = fits.unwrap_or(&units[0]);
    format!("{}{name}", value / scale)
}

impl<'de> serde::Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl<'de> serde::Deserialize<'de> for Bandwidth {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl<'de> serde::Deserialize<'de> for Odds {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
