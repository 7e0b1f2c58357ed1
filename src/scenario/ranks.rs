//! Ranks and sets of them, as a file writes them.

use rankfall_models::{Rank, RankSet};
use rankfall_stacks::Phrase;

use super::problem::{Flaw, Key, Problem};
use crate::text::quote;

/// The ranks of a job, by their count.
#[derive(Clone, Copy)]
pub struct World(pub u32);

impl World {
    /// A number, or `last`.
    pub fn rank(self, key: &Key, text: &str) -> Result<Rank, Problem> {
        match self.number(text) {
            Some(number) => self.within(key, number),
            None => Err(key.wrong(format!("{} is not a rank, such as `0` or `last`", quote(text)))),
        }
    }

    /// Such as `0,4-7`. An open range, such as `1-`, is empty in a job that ends before it.
    pub fn set(self, key: &Key, text: &str) -> Result<RankSet, Problem> {
        let last = Rank(self.0 - 1);
        let number = |end: &str| {
            let wrong = || format!("{} is not a set of ranks, such as `3`, `0,4-7` or `1-`", quote(text));
            self.number(end).ok_or_else(|| key.wrong(wrong()))
        };
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            let open = part.contains('-') && (high.trim().is_empty() || is(high, "last"));
            if is(part, "all") {
                Ok((Rank(0), last))
            } else if open {
                Ok((Rank(number(low)?.min(self.0.into()) as u32), last))
            } else if number(low)? > number(high)? {
                Err(key.wrong(format!("the range {} runs backwards", quote(part))))
            } else {
                Ok((self.within(key, number(low)?)?, self.within(key, number(high)?)?))
            }
        };
        text.split(',').map(range).collect::<Result<Vec<_>, _>>().map(RankSet::from_ranges)
    }

    pub fn number(self, text: &str) -> Option<u64> {
        if is(text, "last") { Some(u64::from(self.0) - 1) } else { text.trim().parse().ok() }
    }

    fn within(self, key: &Key, number: u64) -> Result<Rank, Problem> {
        if number < self.0.into() {
            return Ok(Rank(number as u32));
        }
        let all = RankSet::from_ranges([(Rank(0), Rank(self.0 - 1))]).phrase();
        Err(key.wrong(format!("there is no rank {number}: the job has only {all}")).because(Flaw::Absent))
    }
}

pub fn is(text: &str, word: &str) -> bool {
    text.trim().eq_ignore_ascii_case(word)
}
