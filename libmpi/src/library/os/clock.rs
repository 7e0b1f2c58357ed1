//! The rank's clock. Computing takes no simulated time, so each reading moves it a little, or a loop that waits for a
//! time would never end.
//!
//! How often a library reads the clock may differ from run to run, as when it measures the processor's frequency. So the
//! readings only make this rank's clock run fast, and no more than a long spin, rounded down, becomes simulated time.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::{identity, interpose};
use crate::library::{entry, link};
use crate::sys::Timespec;

pub const REALTIME: c_int = 0;
const MICROSECOND: u64 = 1_000;
/// The readings of a loop move it further and further, up to this.
const LONGEST_READING: u64 = 100 * MICROSECOND;
/// After so many readings in a row, the other ranks get to run.
const READINGS_PER_TURN: u64 = 1 << 14;
/// What a monotonic clock shows at the launch.
const UPTIME: Duration = Duration::from_secs(1);

/// Nanoseconds since the launch.
static NOW: AtomicU64 = AtomicU64::new(0);
/// What the readings have added: in all, before `MPI_Init`, and in the present spin.
static DRIFT: AtomicU64 = AtomicU64::new(0);
static EARLY_DRIFT: AtomicU64 = AtomicU64::new(0);
static SPIN: AtomicU64 = AtomicU64::new(0);
/// Since the rank last asked anything of the simulator.
static READINGS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// When the other threads run is not repeatable, so each has a time of its own, which is never behind the rank's.
    static OWN_TIME: Cell<u64> = const { Cell::new(0) };
}

pub fn peek() -> u64 {
    if entry::is_mpi_thread() { NOW.load(Relaxed) } else { peek_aside() }
}

/// Apart, or the address of `OWN_TIME` would be looked up in every call.
#[cold]
#[inline(never)]
fn peek_aside() -> u64 {
    NOW.load(Relaxed).max(OWN_TIME.get())
}

pub fn catch_up(time: u64) {
    NOW.fetch_max(time, Relaxed);
}

pub fn advance(nanos: u64) -> u64 {
    let later = peek().saturating_add(nanos);
    if entry::is_mpi_thread() {
        catch_up(later)
    } else {
        OWN_TIME.set(later)
    }
    later
}

/// For a thread that becomes the rank's: what its clock shows must not go back.
pub fn adopt_own_time() {
    DRIFT.fetch_add(OWN_TIME.take().saturating_sub(NOW.load(Relaxed)), Relaxed);
}

/// As a reading would give it.
pub fn shown() -> u64 {
    peek().saturating_add(DRIFT.load(Relaxed))
}

pub fn read() -> u64 {
    if !entry::is_mpi_thread() {
        advance(MICROSECOND);
        return shown();
    }
    let readings = READINGS.fetch_add(1, Relaxed) + 1;
    if readings.is_multiple_of(READINGS_PER_TURN) {
        entry::between_calls(link::give_way);
    }
    let step = (MICROSECOND + readings - 1).min(LONGEST_READING);
    [&DRIFT, &SPIN].iter().for_each(|sum| _ = sum.fetch_add(step, Relaxed));
    shown()
}

/// For `MPI_Wtime`.
pub fn read_from_init() -> u64 {
    read() - EARLY_DRIFT.load(Relaxed)
}

pub fn note_init() {
    EARLY_DRIFT.store(DRIFT.load(Relaxed), Relaxed);
    SPIN.store(0, Relaxed);
}

/// Two digits of a spin's milliseconds become simulated time.
pub fn settle_readings() {
    const MILLISECOND: u64 = 1_000 * MICROSECOND;
    if let millis @ 1.. = SPIN.load(Relaxed) / MILLISECOND {
        let settled = (millis - millis % 10_u64.pow(millis.ilog10().saturating_sub(1))) * MILLISECOND;
        [&DRIFT, &SPIN].iter().for_each(|sum| _ = sum.fetch_sub(settled, Relaxed));
        NOW.fetch_add(settled, Relaxed);
    }
}

pub fn note_progress() {
    if readings() > 0 {
        settle_readings();
        [&READINGS, &SPIN].iter().for_each(|sum| sum.store(0, Relaxed));
    }
}

pub fn readings() -> u64 {
    READINGS.load(Relaxed)
}

/// What one of the kernel's clocks shows at a time.
pub fn shown_by(clock: c_int, nanos: u64) -> Duration {
    let (launched, started) = identity().map_or((0, 0), |identity| (identity.launched, identity.started));
    match clock {
        // With its coarse and alarm forms, and TAI.
        REALTIME | 5 | 8 | 11 => Duration::from_secs(launched) + Duration::from_nanos(nanos),
        // Processor time. A rank that waits in MPI spins, so that is its whole life.
        ..0 | 2 | 3 => Duration::from_nanos(nanos.saturating_sub(started)),
        _ => UPTIME + Duration::from_nanos(nanos),
    }
}

fn processor_time() -> Duration {
    shown_by(2, read())
}

fn timeval(time: Duration) -> [i64; 2] {
    [time.as_secs() as i64, time.subsec_micros().into()]
}

interpose! {
    fn clock_gettime(clock: c_int, time: Option<&mut Timespec>) -> c_int => |_, _| {
        time.into_iter().for_each(|time| *time = shown_by(clock, read()).into());
        0
    }

    fn timespec_get(time: Option<&mut Timespec>, base: c_int) -> c_int => |_, _| {
        clock_gettime(REALTIME, time);
        base
    }

    fn gettimeofday(time: Option<&mut [i64; 2]>, zone: Option<&mut [c_int; 2]>) -> c_int => |_, _| {
        time.into_iter().for_each(|time| *time = timeval(shown_by(REALTIME, read())));
        zone.into_iter().for_each(|zone| *zone = [0; 2]);
        0
    }

    fn time(copy: Option<&mut i64>) -> i64 => |_, _| {
        let seconds = shown_by(REALTIME, read()).as_secs() as i64;
        copy.into_iter().for_each(|copy| *copy = seconds);
        seconds
    }

    fn clock() -> i64 => |_, _| { processor_time().as_micros() as i64 }

    fn times(used: Option<&mut [i64; 4]>) -> i64 => |_, _| {
        let ticks = |time: Duration| time.as_millis() as i64 / 10;
        used.into_iter().for_each(|used| *used = [ticks(processor_time()), 0, 0, 0]);
        ticks(shown_by(1, read()))
    }

    /// The counts are the machine's doing, and are given as 0.
    fn getrusage(whose: c_int, usage: Option<&mut [[i64; 2]; 9]>) -> c_int => |_, _| {
        if let Some(usage) = usage {
            *usage = Default::default();
            usage[0] = timeval(if whose < 0 { Duration::ZERO } else { processor_time() });
        }
        0
    }
}
