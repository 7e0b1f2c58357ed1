//! Random draws, keyed by purpose, entity and counter.
//!
//! A draw depends on its key and the seed alone, so adding or removing a fault moves no other draw.
//! Sampling is written in integers here because `rand`'s ranges change between its versions.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::{Delay, Span};

/// What a draw is for. Two purposes with different names draw independently.
#[derive(Clone, Copy, Debug)]
pub struct Purpose(u64);

impl Purpose {
    pub const fn named(name: &str) -> Self {
        let (mut key, mut index) = (0, 0);
        while index < name.len() {
            key = scramble(key ^ name.as_bytes()[index] as u64);
            index += 1;
        }
        Self(key)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Random {
    key: [u64; 2],
}

impl Random {
    pub fn new(seed: u64) -> Self {
        let mut words = generator(seed, 0);
        Self { key: [words.next_u64(), words.next_u64()] }
    }

    #[inline]
    pub fn word(&self, purpose: Purpose, entity: u64, counter: u64) -> u64 {
        scramble(scramble(scramble(self.key[0] ^ purpose.0) ^ entity).wrapping_add(self.key[1]) ^ counter)
    }

    /// A number in `0..bound`.
    #[inline]
    pub fn below(&self, bound: u64, purpose: Purpose, entity: u64, counter: u64) -> u64 {
        scale(self.word(purpose, entity, counter), bound)
    }

    #[inline]
    pub fn span(&self, delay: Delay, purpose: Purpose, entity: u64, counter: u64) -> Span {
        let width = delay.high.0.saturating_sub(delay.low.0);
        delay.low + Span(self.below(width.saturating_add(1), purpose, entity, counter))
    }
}

/// A sequence of draws, for choices made before a run, such as its fault plan.
pub struct Stream(ChaCha8Rng);

impl Stream {
    pub fn new(seed: u64, index: u64) -> Self {
        Self(generator(seed, index.wrapping_add(1)))
    }

    pub fn word(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number in `0..bound`.
    pub fn below(&mut self, bound: u64) -> u64 {
        scale(self.word(), bound)
    }

    pub fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> Option<&'a T> {
        choices.get(self.below(choices.len() as u64) as usize)
    }
}

fn generator(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&stream.to_le_bytes());
    ChaCha8Rng::from_seed(key)
}

#[inline]
fn scale(word: u64, bound: u64) -> u64 {
    ((u128::from(word) * u128::from(bound)) >> 64) as u64
}

/// One step of SplitMix64.
#[inline]
pub(crate) const fn scramble(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
