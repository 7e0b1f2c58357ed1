//! Putting one rank under gdb.

use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, thread};

/// Dropping it waits until the user has left it.
pub struct Debugger(Child);

impl Debugger {
    /// Returns once the rank cannot run on unwatched.
    pub fn attach(pid: u32) -> Result<Self, String> {
        let mut command = Command::new("gdb");
        command.args(["-q", "-p", &pid.to_string(), "-ex", "continue", "-ex", "backtrace"]);
        let mut gdb = Self(command.spawn().map_err(|cause| format!("cannot start gdb: {cause}"))?);
        let is_free = |status: String| status.contains("\nTracerPid:\t0\n");
        for _ in 0..3_000 {
            if !fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(is_free) {
                return Ok(gdb);
            }
            if !matches!(gdb.0.try_wait(), Ok(None)) {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
        Err("gdb could not attach to the rank; this system may forbid ptrace".into())
    }
}

impl Drop for Debugger {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}
