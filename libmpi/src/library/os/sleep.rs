//! Sleeps, which take no real time, and the waits whose deadline is on a simulated clock.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::{clock, interpose};
use crate::library::{entry, link, polling};
use crate::sys::{self, Timespec};

const ABSOLUTE: c_int = 1;
const TIMED_OUT: c_int = 110;
/// Linux's usual timer slack.
const SHORTEST: Duration = Duration::from_micros(50);

/// The sleeps and yields since the rank last got anywhere in MPI.
static IN_A_ROW: AtomicU64 = AtomicU64::new(0);

pub fn note_progress() {
    IN_A_ROW.store(0, Relaxed);
}

/// A loop may sleep or yield for ever. So that it reaches the time limit, ever fewer of them let others run.
fn gives_way() -> bool {
    let count = IN_A_ROW.fetch_add(1, Relaxed);
    count.is_multiple_of((count / 4096).next_power_of_two())
}

fn duration_of(time: &Timespec) -> Duration {
    Duration::from_secs(time.seconds.max(0) as u64)
        .saturating_add(Duration::from_nanos(time.nanos.max(0) as u64))
}

fn nanos_of(span: Duration) -> u64 {
    span.as_nanos().min(i64::MAX as u128) as u64
}

fn until(clock: c_int, deadline: &Timespec) -> Duration {
    duration_of(deadline).saturating_sub(clock::shown_by(clock, clock::shown()))
}

/// Another thread sleeps in earnest, as does a process with a child, for which it may be waiting.
fn pass(span: Duration) -> c_int {
    const SYS_NANOSLEEP: i64 = if cfg!(target_arch = "x86_64") { 35 } else { 101 };
    const LONGEST_FOR_A_CHILD: Duration = Duration::from_millis(100);
    let gives_way = entry::is_mpi_thread() && gives_way();
    let real = match entry::is_mpi_thread() {
        true => (gives_way && has_child()).then_some(span.min(LONGEST_FOR_A_CHILD)),
        false => Some(span),
    };
    if let Some(real) = real {
        // SAFETY: the time outlives the call.
        unsafe { sys::syscall(SYS_NANOSLEEP, &Timespec::from(real), 0_usize) };
    }
    clock::advance(nanos_of(span.max(SHORTEST)));
    if gives_way {
        entry::between_calls(link::give_way);
    }
    0
}

fn has_child() -> bool {
    const ANY: c_int = 0;
    const EXITED_BUT_LEFT: c_int = 4 | 0x0100_0000;
    // SAFETY: the array is as large as a `siginfo_t`.
    unsafe { sys::waitid(ANY, 0, &mut [0; 16], sys::WNOHANG | EXITED_BUT_LEFT) == 0 }
}

/// Another thread may end it, so it is real. `wait` is given the same deadline on the kernel's clock.
fn timed(clock: c_int, deadline: &Timespec, wait: impl FnOnce(&Timespec) -> c_int) -> c_int {
    const SYS_CLOCK_GETTIME: i64 = if cfg!(target_arch = "x86_64") { 228 } else { 113 };
    let (span, mut now) = (until(clock, deadline), Timespec::default());
    // SAFETY: the time outlives the call.
    unsafe { sys::syscall(SYS_CLOCK_GETTIME, i64::from(clock), &mut now) };
    let result = wait(&duration_of(&now).saturating_add(span).into());
    if result == TIMED_OUT
        || result == -1 && std::io::Error::last_os_error().raw_os_error() == Some(TIMED_OUT)
    {
        clock::advance(nanos_of(until(clock, deadline)));
    }
    result
}

interpose! {
    fn sleep(seconds: u32) -> c_int => |_, _| { pass(Duration::from_secs(seconds.into())) }

    fn usleep(micros: u32) -> c_int => |_, _| { pass(Duration::from_micros(micros.into())) }

    fn nanosleep(span: &Timespec, _left: usize) -> c_int => |_, _| { pass(duration_of(span)) }

    fn thrd_sleep(span: &Timespec, _left: usize) -> c_int => |_, _| { pass(duration_of(span)) }

    fn clock_nanosleep(clock: c_int, flags: c_int, time: &Timespec, _left: usize) -> c_int => |_, _| {
        pass(if flags & ABSOLUTE == 0 { duration_of(time) } else { until(clock, time) })
    }

    fn poll(fds: usize, count: u64, millis: c_int) -> c_int => |real, _| {
        if count == 0 && millis > 0 { pass(Duration::from_millis(millis as u64)) } else { real(fds, count, millis) }
    }

    fn select(count: c_int, read: usize, write: usize, other: usize, timeout: Option<&mut [i64; 2]>) -> c_int => |real, _| {
        match timeout {
            Some(timeout) if count == 0 || read | write | other == 0 => {
                let [seconds, micros] = std::mem::take(timeout);
                pass(duration_of(&Timespec { seconds, nanos: micros.saturating_mul(1_000) }))
            }
            _ => real(count, read, write, other, timeout),
        }
    }

    /// A loop that yields may be waiting for another rank.
    fn sched_yield() -> c_int => |real, _| {
        entry::between_calls(polling::yield_turn);
        if !entry::is_mpi_thread() || !link::is_open() || gives_way() { real() } else { 0 }
    }

    /// Which clock a condition variable uses is hidden, but only one of them counts from 1970.
    fn pthread_cond_timedwait(condition: usize, mutex: usize, deadline: &Timespec) -> c_int => |real, identity| {
        let clock = c_int::from((deadline.seconds as u64) < identity.launched / 2);
        timed(clock, deadline, |deadline| real(condition, mutex, deadline))
    }

    fn pthread_cond_clockwait(condition: usize, mutex: usize, clock: c_int, deadline: &Timespec) -> c_int => |real, _| {
        timed(clock, deadline, |deadline| real(condition, mutex, clock, deadline))
    }

    fn sem_timedwait(semaphore: usize, deadline: &Timespec) -> c_int => |real, _| {
        timed(clock::REALTIME, deadline, |deadline| real(semaphore, deadline))
    }

    fn sem_clockwait(semaphore: usize, clock: c_int, deadline: &Timespec) -> c_int => |real, _| {
        timed(clock, deadline, |deadline| real(semaphore, clock, deadline))
    }
}
