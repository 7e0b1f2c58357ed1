//! Starting a command as a fork server, which the library makes of it before any of its own code has run.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use super::Refusal;
use crate::protocol::{END_OF_RUN, SERVER_VARIABLE};
use crate::sys;

const ADDR_NO_RANDOMIZE: u64 = 0x0004_0000;
const ONLY_ASK: u64 = 0xffff_ffff;
/// Loading a large program from a network file system may take this long.
const LONGEST_LOAD: Duration = Duration::from_secs(60);

pub struct Server {
    process: Child,
    socket: UnixStream,
}

impl Server {
    pub fn start(mut command: Command, patience: Duration) -> Result<Self, Refusal> {
        const SET_FLAGS: i32 = 2;
        let (socket, theirs) = UnixStream::pair()?;
        let fd = theirs.as_raw_fd();
        // In a session of its own, it outlives a signal to our group for long enough to clean up.
        let prepare = move || {
            sys::setsid();
            sys::personality(sys::personality(ONLY_ASK) as u64 | ADDR_NO_RANDOMIZE);
            // SAFETY: `theirs` keeps the descriptor open until the fork.
            sys::checked(unsafe { sys::fcntl(fd, SET_FLAGS, 0) }).map(drop)
        };
        // SAFETY: `prepare` makes only system calls, which are safe between `fork` and `exec`.
        let process =
            unsafe { command.env(SERVER_VARIABLE, format!("{fd:08}")).pre_exec(prepare) }.spawn()?;
        drop(theirs);
        let mut server = Self { process, socket };
        server.socket.set_read_timeout(Some(patience.max(LONGEST_LOAD)))?;
        match server.await_answer() {
            Ok(()) => Ok(server),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(Refusal::Exited(server.process.wait()?))
            }
            Err(_) => Err(server.process.kill().map_or_else(Refusal::Io, |()| Refusal::Silent)),
        }
    }

    pub fn fork(&mut self, rank: u32) -> io::Result<()> {
        self.socket.write_all(&rank.to_ne_bytes())
    }

    pub fn end_run(&mut self) -> io::Result<()> {
        self.socket.write_all(&END_OF_RUN.to_ne_bytes())?;
        self.await_answer()
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }

    fn await_answer(&mut self) -> io::Result<()> {
        self.socket.read_exact(&mut [0])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.socket.shutdown(Shutdown::Both);
        _ = self.process.wait();
    }
}

/// A personality belongs to a thread, so one is spent on asking.
pub fn can_fix_addresses() -> bool {
    let ask = || sys::personality(sys::personality(ONLY_ASK) as u64 | ADDR_NO_RANDOMIZE) != -1;
    std::thread::spawn(ask).join().unwrap_or(false)
}
