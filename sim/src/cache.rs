//! A hint to the processor's cache.

/// Starts to load the line in which a value begins, and does not wait for it.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_index::prefetch_index(std::slice::from_ref(value), 0);
}
