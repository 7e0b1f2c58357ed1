//! Telling where a rank was when it crashed or exited, and stopping it there for a debugger.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::frames;
use crate::library::{entry, link};
use crate::protocol::Order;
use crate::sys;

const DEFAULT: usize = 0;

static AWAITS_TRAP: AtomicBool = AtomicBool::new(false);

/// A program that sets a handler of its own replaces this one.
pub fn catch_crashes() {
    const ILL_ABRT_BUS_FPE_SEGV: [c_int; 5] = [4, 6, 7, 8, 11];
    extern "C" fn on_crash(signal: c_int) {
        // SAFETY: the default needs no handler.
        unsafe { sys::signal(signal, DEFAULT) };
        // Unwinding allocates, and the crash may have left the allocator locked.
        sys::alarm(2);
        tell_place();
        sys::raise(signal);
    }
    for signal in ILL_ABRT_BUS_FPE_SEGV {
        // SAFETY: the handler has the signature that the kernel calls, and ends the process.
        unsafe { sys::signal(signal, on_crash as *const () as usize) };
    }
}

pub fn tell_place() {
    if link::is_open() && entry::is_mpi_thread() && link::is_idle() {
        link::write(&Order::Leaving { frames: frames::callers() }, |_| Ok(()));
    }
}

pub fn await_debugger() {
    const PR_SET_PTRACER: c_int = 0x5961_6d61;
    const ANY: u64 = u64::MAX;
    // SAFETY: it takes only numbers.
    unsafe { sys::prctl(PR_SET_PTRACER, ANY) };
    link::write(&Order::Attach { pid: sys::real_pid() as u32 }, |_| Ok(()));
    link::sync();
    AWAITS_TRAP.store(true, Relaxed);
}

/// Stops the rank for its debugger, the first time. One that has detached would leave the signal to kill it.
pub fn trap() {
    let is_traced = |status: String| !status.contains("\nTracerPid:\t0\n");
    if AWAITS_TRAP.swap(false, Relaxed) && std::fs::read_to_string("/proc/self/status").is_ok_and(is_traced) {
        sys::raise(sys::SIGTRAP);
    }
}
