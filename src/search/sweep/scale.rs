//! The kinds of quantity that a key can run through, each as a whole number of its smallest unit.

use rankfall_models::units::parse_span;
use rankfall_models::{Bandwidth, Bytes, Odds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scale {
    Count,
    Share,
    Time,
    /// With the units that the user wrote, since a stack's variable may take no others.
    Size(&'static [&'static str]),
    Rate,
}

impl Scale {
    pub const BINARY: Self = Self::Size(&["B", "KiB", "MiB", "GiB", "TiB"]);

    /// The scale on which all of `texts` lie.
    pub fn of(key: &str, texts: &[&str]) -> Option<Self> {
        let written = |endings: &[&str]| {
            texts.iter().any(|text| endings.iter().any(|ending| text.to_lowercase().ends_with(ending)))
        };
        let size = if written(&["ib"]) {
            Self::BINARY
        } else if written(&["b"]) {
            Self::Size(&["B", "KB", "MB", "GB", "TB"])
        } else {
            Self::Size(&["", "K", "M", "G", "T"])
        };
        // `5m` is minutes or mebibytes, and only the key can tell.
        let last = key.rsplit('.').next().unwrap_or(key);
        let is_time = ["at", "for", "delay", "deadline", "latency"].contains(&last) || last.contains("time");
        let [first, second] = if is_time { [Self::Time, size] } else { [size, Self::Time] };
        let scales = [Self::Count, Self::Share, first, second, Self::Rate];
        scales.into_iter().find(|scale| texts.iter().all(|text| scale.parse(text).is_some()))
    }

    /// `unlimited` is `u64::MAX`.
    pub fn parse(self, text: &str) -> Option<u64> {
        let text = text.trim();
        match self {
            Self::Count if text.eq_ignore_ascii_case("unlimited") => Some(u64::MAX),
            Self::Count => text.replace('_', "").parse().ok(),
            Self::Share => text.parse().ok().map(|Odds(parts)| parts.into()),
            Self::Time => parse_span(text).ok().map(|span| span.0),
            // `1.13` is a release.
            Self::Size(_) if text.contains('.') && !text.ends_with(char::is_alphabetic) => None,
            Self::Size(_) => text.parse().ok().map(|Bytes(bytes)| bytes),
            Self::Rate => text.parse().ok().map(Bandwidth::bits),
        }
    }

    /// One in the last place that was written: 1 for `32`, 1 GiB for `8GiB`, 0.01 for `0.25`.
    pub fn last_place(self, text: &str) -> Option<u64> {
        let (number, unit) = text.split_at(text.rfind(|c: char| c.is_ascii_digit())? + 1);
        let zeros = number[..number.len() - 1].replace(|c: char| c.is_ascii_digit(), "0");
        self.parse(&format!("{zeros}1{unit}")).filter(|&place| place > 0)
    }

    /// As a scenario would have it, with nothing rounded.
    pub fn spell(self, amount: u64) -> String {
        match self {
            Self::Share => Odds(amount as u32).to_string(),
            _ => {
                let (unit, size) = self.largest_unit(|size| amount >= size && amount.is_multiple_of(size));
                format!("{}{unit}", amount / size)
            }
        }
    }

    /// For an estimate.
    pub fn round(self, amount: u64) -> String {
        match self {
            Self::Count | Self::Share => self.spell(amount),
            _ => {
                let (unit, size) = self.largest_unit(|size| amount >= size);
                format!("{}{unit}", (amount as f64 / size as f64 * 10.0).round() / 10.0)
            }
        }
    }

    /// The largest unit whose size `fits`, or else the smallest.
    pub fn largest_unit(self, fits: impl Fn(u64) -> bool) -> (&'static str, u64) {
        let units: &[&str] = match self {
            Self::Count => &[""],
            Self::Share => &["%"],
            Self::Time => &["ns", "us", "ms", "s", "m", "h"],
            Self::Size(units) => units,
            Self::Rate => &["b/s", "Kb/s", "Mb/s", "Gb/s", "Tb/s"],
        };
        let sized = |unit: &'static str| (unit, self.parse(&format!("1{unit}")).unwrap_or(1));
        units.iter().map(|&unit| sized(unit)).rfind(|&(_, size)| fits(size)).unwrap_or(sized(units[0]))
    }
}
