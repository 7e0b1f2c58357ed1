//! A hint to the processor's cache.

const LINE: usize = 64;

/// Starts to load so many bytes from an item on, and does not wait for them. An index out of range does no harm.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize, bytes: usize) {
    let start = items.as_ptr().wrapping_add(index).addr();
    // How far into a line such an item may start.
    let slack = LINE - align_of::<T>().min(LINE);
    for line in 0..(bytes + slack).div_ceil(LINE) {
        prefetch_address(start.wrapping_add((line * LINE).min(bytes - 1)));
    }
}

/// The library takes an index and no address, and any address is an index into an empty slice of bytes.
#[inline(always)]
fn prefetch_address(address: usize) {
    let origin: &[u8] = &[];
    prefetch_index::prefetch_index(origin, address.wrapping_sub(origin.as_ptr().addr()));
}
