//! The simulator's heap, which holds every message in flight.

use crate::sys;

unsafe extern "C" {
    fn sbrk(increment: isize) -> usize;
}

pub struct Heap {
    end: usize,
}

impl Heap {
    /// Messages come and go all the time, and memory that goes back to the kernel has to be faulted in again.
    pub fn new() -> Self {
        const TRIM_THRESHOLD: i32 = -1;
        const TOP_PAD: i32 = -2;
        const MMAP_THRESHOLD: i32 = -3;
        sys::mallopt(TRIM_THRESHOLD, 128 << 20);
        sys::mallopt(TOP_PAD, 32 << 20);
        sys::mallopt(MMAP_THRESHOLD, 32 << 20);
        Self { end: 0 }
    }

    /// Asks for huge pages where it has grown. A refusal costs only speed.
    pub fn follow(&mut self) {
        const MADV_HUGEPAGE: i32 = 14;
        // SAFETY: with 0 it only tells where the heap ends.
        let end = unsafe { sbrk(0) };
        let before = std::mem::replace(&mut self.end, end);
        if before != 0 && before < end {
            // SAFETY: the advice changes no byte.
            unsafe { sys::madvise(before & !4095, end - before, MADV_HUGEPAGE) };
        }
    }
}
