//! A fingerprint of a run, the same on every platform.

use std::fmt;
use std::hash::Hasher;

use crate::random::scramble;

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

/// Mixes integers by value, never by their bytes in memory, so `#[derive(Hash)]` can feed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(u64);

impl Digest {
    #[inline]
    pub fn mix(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(23) ^ word).wrapping_mul(ODD).wrapping_add(1);
    }
}

/// Half the work of a mix, which is enough where each few come with a whole word, as the fields of an event do.
macro_rules! by_value {
    ($($method:ident $integer:ty),*) => {$(
        #[inline]
        fn $method(&mut self, value: $integer) {
            self.0 = self.0.wrapping_add(value as u64).wrapping_mul(ODD);
        }
    )*};
}

impl Hasher for Digest {
    by_value!(write_u8 u8, write_u16 u16, write_u32 u32, write_usize usize, write_isize isize);

    #[inline]
    fn write_u64(&mut self, value: u64) {
        self.mix(value);
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.mix(byte.into()));
    }

    fn finish(&self) -> u64 {
        scramble(self.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.finish())
    }
}
