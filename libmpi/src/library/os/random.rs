//! Random bytes that follow from the seed and the rank.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{identity, interpose};

static DRAWS: AtomicU64 = AtomicU64::new(0);

/// SplitMix64's.
fn mix(mut word: u64) -> u64 {
    word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

fn draw() -> u64 {
    const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
    let key = identity().map_or(0, |identity| mix(mix(identity.seed).wrapping_add(identity.rank.into())));
    mix(key.wrapping_add(STEP.wrapping_mul(DRAWS.fetch_add(1, Relaxed) + 1)))
}

pub fn fill(bytes: &mut [u8]) {
    for word in bytes.chunks_mut(8) {
        word.copy_from_slice(&draw().to_ne_bytes()[..word.len()]);
    }
}

fn fill_at(address: usize, length: usize) {
    fill(crate::library::abi::memory_mut(address, length));
}

interpose! {
    fn getrandom(address: usize, length: usize, _flags: u32) -> isize => |_, _| {
        fill_at(address, length);
        length as isize
    }

    fn getentropy(address: usize, length: usize) -> c_int => |_, _| {
        fill_at(address, length);
        0
    }

    fn arc4random() -> u32 => |_, _| { draw() as u32 }

    fn arc4random_uniform(bound: u32) -> u32 => |_, _| { draw().checked_rem(bound.into()).unwrap_or(0) as u32 }

    fn arc4random_buf(address: usize, length: usize) -> () => |_, _| { fill_at(address, length) }

    /// C++'s `std::random_device`, which would ask the processor.
    #[allow(non_snake_case)]
    fn _ZNSt13random_device9_M_getvalEv(_device: usize) -> u32 => |_, _| { draw() as u32 }
}
