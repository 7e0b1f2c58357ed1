//! A hash of what a buffer holds, by which a change is noticed.

use std::ops::ControlFlow;

use crate::library::abi::memory;
use crate::library::datatype::Region;
use crate::sys;

const PAGE: usize = 4096;

/// Of its first so many bytes. It stops where memory does: a receive may claim more room than the program has, and a
/// buffer may have been freed.
pub fn of(regions: &[Region], mut most: usize) -> u64 {
    let (mut lanes, mut readable) = ([1_u64, 2, 3, 4], 0..0);
    let mut visit = |at: usize, length: usize| {
        let run = at..at.saturating_add(length.min(most));
        if run.start < readable.start || run.end > readable.end {
            // Many short runs would each ask the kernel.
            let wide = run.start & !(PAGE - 1)..run.end.saturating_add(64 * PAGE);
            let found =
                [wide, run.clone()].into_iter().skip(usize::from(readable.is_empty())).find(sys::is_readable);
            let Some(found) = found else { return ControlFlow::Break(()) };
            readable = found.start & !(PAGE - 1)..found.end.next_multiple_of(PAGE);
        }
        absorb(&mut lanes, memory(at, run.len()));
        most -= run.len();
        if most == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    regions.iter().find_map(|region| region.runs(&mut visit));
    lanes.into_iter().fold(0, mix)
}

fn absorb(lanes: &mut [u64; 4], bytes: &[u8]) {
    let (blocks, rest) = bytes.as_chunks::<32>();
    for block in blocks {
        for (lane, word) in lanes.iter_mut().zip(block.as_chunks().0) {
            *lane = mix(*lane, u64::from_ne_bytes(*word));
        }
    }
    let (words, rest) = rest.as_chunks();
    let words =
        words.iter().map(|word| u64::from_ne_bytes(*word)).chain(rest.iter().map(|&byte| byte.into()));
    lanes[0] = words.fold(lanes[0], mix);
}

fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}
