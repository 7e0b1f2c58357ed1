//! What is needed of the C library on 64-bit Linux.

use std::arch::asm;
use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::io;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub const SIGTRAP: c_int = 5;
pub const SIGKILL: c_int = 9;
pub const SIGCHLD: c_int = 17;
pub const SIGXFSZ: c_int = 25;
pub const PR_SET_PDEATHSIG: c_int = 1;
pub const PR_SET_CHILD_SUBREAPER: c_int = 36;
pub const WNOHANG: c_int = 1;
pub const MADV_POPULATE_READ: c_int = 22;
pub const O_CLOEXEC: c_int = 0o2_000_000;

pub type SignalSet = [u64; 16];
pub type CpuSet = [u64; 16];

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Timespec {
    pub seconds: i64,
    pub nanos: i64,
}

#[repr(C)]
pub struct PollFd {
    pub fd: c_int,
    pub events: i16,
    pub returned: i16,
}

unsafe extern "C" {
    pub safe fn _exit(status: c_int) -> !;
    pub safe fn __errno_location() -> *mut c_int;
    pub safe fn personality(persona: c_ulong) -> c_int;
    pub safe fn sched_getcpu() -> c_int;
    pub safe fn setsid() -> c_int;
    pub safe fn mallopt(option: c_int, value: c_int) -> c_int;
    pub safe fn raise(signal: c_int) -> c_int;
    pub safe fn alarm(seconds: c_uint) -> c_uint;
    pub safe fn setrlimit(resource: c_int, limits: &[u64; 2]) -> c_int;
    pub fn signal(signal: c_int, handler: usize) -> usize;
    pub fn madvise(address: usize, length: usize, advice: c_int) -> c_int;
    pub fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    pub fn dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void;
    pub fn dup2(old: c_int, new: c_int) -> c_int;
    pub fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
    pub fn fflush(stream: *mut c_void) -> c_int;
    pub fn fork() -> c_int;
    pub fn free(address: *mut c_void);
    pub fn kill(pid: c_int, signal: c_int) -> c_int;
    pub fn memalign(alignment: usize, size: usize) -> *mut c_void;
    pub fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    pub fn mmap(
        at: *mut c_void,
        length: usize,
        access: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> *mut c_void;
    pub fn munmap(address: *mut c_void, length: usize) -> c_int;
    pub fn poll(fds: *mut PollFd, count: c_ulong, timeout: c_int) -> c_int;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub fn sched_getaffinity(pid: c_int, size: usize, set: *mut CpuSet) -> c_int;
    pub fn sched_setaffinity(pid: c_int, size: usize, set: *const CpuSet) -> c_int;
    pub fn setvbuf(stream: *mut c_void, buffer: *mut c_char, mode: c_int, size: usize) -> c_int;
    pub fn signalfd(fd: c_int, mask: *const SignalSet, flags: c_int) -> c_int;
    pub fn sigprocmask(how: c_int, set: *const SignalSet, old: *mut SignalSet) -> c_int;
    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn waitid(kind: c_int, id: c_uint, info: *mut [u64; 16], options: c_int) -> c_int;
    pub fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
}

impl From<Duration> for Timespec {
    fn from(time: Duration) -> Self {
        Self { seconds: time.as_secs().min(i64::MAX as u64) as i64, nanos: time.subsec_nanos().into() }
    }
}

/// For the calls that give -1 and set `errno`.
pub fn checked(result: c_int) -> io::Result<c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The kernel's, whatever `getpid` has been made to say.
pub fn real_pid() -> c_int {
    const SYS_GETPID: c_long = if cfg!(target_arch = "x86_64") { 39 } else { 172 };
    // SAFETY: the call takes no arguments.
    unsafe { syscall(SYS_GETPID) as c_int }
}

pub fn real_parent() -> c_int {
    const SYS_GETPPID: c_long = if cfg!(target_arch = "x86_64") { 110 } else { 173 };
    // SAFETY: the call takes no arguments.
    unsafe { syscall(SYS_GETPPID) as c_int }
}

/// Not through the C library: after a switch, each page of code that a rank touches costs it a walk of the page tables.
#[inline(always)]
fn futex(word: &AtomicU32, operation: usize, value: u32, timeout: Option<&Timespec>) -> c_long {
    let (word, value, timeout) =
        (word.as_ptr(), value as usize, timeout.map_or(std::ptr::null(), std::ptr::from_ref));
    let result;
    // SAFETY: both pointers outlive the call, which only reads them.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inout("rax") 202_i64 => result, in("rdi") word, in("rsi") operation, in("rdx") value,
            in("r10") timeout, out("rcx") _, out("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") 98_i64, inout("x0") word as i64 => result, in("x1") operation, in("x2") value,
            in("x3") timeout, options(nostack));
    }
    result
}

/// Sleeps while the word holds `value`, until a wake, a signal or the timeout. Says whether it was the timeout.
#[inline(always)]
pub fn futex_wait(word: &AtomicU32, value: u32, timeout: Option<Duration>) -> bool {
    const TIMED_OUT: c_long = -110;
    futex(word, 0, value, timeout.map(Timespec::from).as_ref()) == TIMED_OUT
}

#[inline(always)]
pub fn futex_wake(word: &AtomicU32) {
    futex(word, 1, 1, None);
}

/// A number that no other living thread has.
#[inline(always)]
pub fn thread() -> usize {
    let pointer;
    // SAFETY: it only reads the thread pointer.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, pure, readonly));
    }
    pointer
}

/// Of the function into which it is inlined, which has to keep a frame pointer.
#[inline(always)]
pub fn return_address() -> usize {
    let address;
    // SAFETY: the library is built with frame pointers, and the return address lies next to the saved one.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, [rbp + 8]", out(reg) address, options(readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("ldr {}, [x29, #8]", out(reg) address, options(readonly));
    }
    address
}

/// A kernel before 5.14 says no to all.
pub fn is_readable(memory: &std::ops::Range<usize>) -> bool {
    let start = memory.start & !4095;
    // SAFETY: it only reads the pages in, and fails where a load would trap.
    unsafe { madvise(start, memory.end.wrapping_sub(start), MADV_POPULATE_READ) == 0 }
}
