//! The draws that make a case.

use rankfall_sim::{Delay, Span, Stream};

pub struct Random(Stream);

impl Random {
    pub fn new(seed: u64, number: u64) -> Self {
        Self(Stream::new(seed, number))
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.0.below(bound)
    }

    /// Both ends are included.
    pub fn between(&mut self, low: u64, high: u64) -> u64 {
        low + self.below(high.saturating_sub(low).saturating_add(1))
    }

    /// For a run. It stays short enough to type.
    pub fn seed(&mut self) -> u64 {
        self.between(1, 1_000_000)
    }

    pub fn one_in(&mut self, odds: u64) -> bool {
        self.0.one_in(odds)
    }

    /// There must be a choice.
    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len() as u64) as usize]
    }

    /// As likely in one order of magnitude as in another, and with two digits, for a reader.
    pub fn magnitude(&mut self, low: u64, high: u64) -> u64 {
        let (low, high) = (low.max(1), high.max(low).max(1));
        let least = 1 << self.between(low.ilog2().into(), high.ilog2().into());
        round(self.between(low.max(least), high.min(least + (least - 1))), 2)
    }

    pub fn time(&mut self, low: Span, high: Span) -> Delay {
        Delay::exactly(Span(self.magnitude(low.0, high.0)))
    }
}

/// Down, to so many significant digits.
pub fn round(value: u64, digits: u32) -> u64 {
    value - value % 10u64.pow((value.max(1).ilog10() + 1).saturating_sub(digits))
}
