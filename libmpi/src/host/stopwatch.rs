//! The real time that a rank has kept the turn.

use std::fs;
use std::time::Duration;

/// It is counted in these, so that none passes while the job is suspended.
pub const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Stopwatch {
    ticked: Duration,
    /// What [`time_in_queue`] was at the first tick.
    first: Option<Duration>,
}

impl Stopwatch {
    /// Waiting for a core does not count, nor for a person to type: a busy machine is not the program's fault.
    pub fn tick(&mut self, pid: u32, has_terminal: bool) -> Duration {
        if !(has_terminal && is_asleep(pid)) {
            self.ticked += TICK;
        }
        let queued = time_in_queue(pid).unwrap_or_default();
        self.ticked.saturating_sub(queued.saturating_sub(*self.first.get_or_insert(queued)))
    }
}

fn time_in_queue(pid: u32) -> Option<Duration> {
    let times = fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?;
    times.split(' ').nth(1)?.parse().ok().map(Duration::from_nanos)
}

fn is_asleep(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains("\nState:\tS"))
}
