//! The simulator's end: it starts a job's processes, and lets one run at a time.

mod core;
mod libraries;
mod server;

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

pub use self::core::{Core, Pinned};
pub use self::libraries::{HEADER, LIBRARY, Libraries, SONAME};
use self::server::Server;
use crate::pages::{self, Channel, Header, Pages, Side};
use crate::protocol::{Exit, PAGES_VARIABLE, SCRATCH_VARIABLE};
use crate::sys;

const CANARY: u64 = u64::from_be_bytes(*b"rankfall");
/// Real time is counted in these, so that none passes while the job is suspended.
const TICK: Duration = Duration::from_millis(100);

/// Why a rank has not passed the turn back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interruption {
    Exited(Exit),
    /// It is still running, or blocked outside MPI.
    Overdue,
    Scribbled,
    ServerLost,
}

/// Why a command has no fork server.
#[derive(Debug)]
pub enum Refusal {
    Io(io::Error),
    /// It ended before the library was loaded.
    Exited(ExitStatus),
    Silent,
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A fork server for each command of a job. It serves one run after another.
pub struct Host {
    channel: Channel<Turns>,
    pages: File,
    pub core: Core,
    /// How many slots this run has used.
    slots: usize,
}

pub struct Turns {
    servers: Vec<Server>,
    rank: u32,
    server: usize,
    is_unborn: bool,
    /// Whether the rank may be waiting for a person to type.
    has_terminal: bool,
    patience: Duration,
    pub interruption: Option<Interruption>,
}

impl Host {
    /// `patience` is the real time that a rank may take between two calls.
    pub fn new(patience: Duration, has_terminal: bool) -> io::Result<Self> {
        let pages = pages::memory_file(c"rankfall")?;
        pages.set_len(Pages::SIZE as u64)?;
        let (servers, interruption) = (Vec::new(), None);
        let turns =
            Turns { servers, rank: 0, server: 0, is_unborn: false, has_terminal, patience, interruption };
        let channel = Channel::new(Pages::map(&pages)?, turns);
        channel.pages.header().canary.store(CANARY, SeqCst);
        Ok(Self { channel, pages, core: Core::claim()?, slots: 0 })
    }

    /// Whether a container has not forbidden it.
    pub fn can_fix_addresses() -> bool {
        server::can_fix_addresses()
    }

    /// `scratch` is removed when the host is gone, however that comes about.
    pub fn serve(&mut self, mut command: Command, scratch: Option<&Path>) -> Result<(), Refusal> {
        command
            .env(PAGES_VARIABLE, pages::path_of(&self.pages))
            .env(SCRATCH_VARIABLE, scratch.unwrap_or("".as_ref()));
        let _inherited = self.core.pin();
        let turns = &mut self.channel.side;
        turns.servers.push(Server::start(command, turns.patience)?);
        Ok(())
    }

    /// The rank is forked when it is first given the turn.
    pub fn bear(&mut self, rank: u32, server: usize) -> &mut Channel<Turns> {
        self.slots = self.slots.max(rank as usize + 1);
        let channel = self.turn_to(rank, server);
        channel.side.is_unborn = true;
        channel
    }

    pub fn turn_to(&mut self, rank: u32, server: usize) -> &mut Channel<Turns> {
        let turns = &mut self.channel.side;
        (turns.rank, turns.server, turns.is_unborn, turns.interruption) = (rank, server, false, None);
        self.channel.clear();
        &mut self.channel
    }

    pub fn exit_of(&self, rank: u32) -> Option<Exit> {
        Exit::from_word(self.channel.pages.slots()[rank as usize].exit.load(SeqCst))
    }

    /// Kills whatever is left of the run. After an error the host is of no more use.
    pub fn end_run(&mut self) -> io::Result<()> {
        self.channel.side.servers.iter_mut().try_for_each(Server::end_run)?;
        for slot in &self.channel.pages.slots()[..std::mem::take(&mut self.slots)] {
            slot.has_turn.store(0, SeqCst);
            slot.pid.store(0, SeqCst);
            slot.exit.store(0, SeqCst);
        }
        Ok(())
    }
}

impl Turns {
    fn run_rank(&mut self, pages: &Pages) -> Result<(), Interruption> {
        let (header, slot, running) = (pages.header(), &pages.slots()[self.rank as usize], self.rank + 1);
        header.ordered.store(0, SeqCst);
        header.running.store(running, SeqCst);
        if std::mem::take(&mut self.is_unborn) {
            self.servers[self.server].fork(self.rank).map_err(|_| Interruption::ServerLost)?;
        } else {
            slot.has_turn.store(1, SeqCst);
            sys::futex_wake(&slot.has_turn);
        }
        let mut waited = Duration::ZERO;
        while header.running.load(SeqCst) == running && slot.exit.load(SeqCst) == 0 {
            if !sys::futex_wait(&header.running, running, Some(TICK)) {
                continue;
            }
            if self.servers[self.server].has_ended() {
                return Err(Interruption::ServerLost);
            }
            if !(self.has_terminal && self.rank == 0 && is_asleep(slot.pid.load(SeqCst))) {
                waited += TICK;
            }
            if waited > self.patience {
                return Err(Interruption::Overdue);
            }
        }
        match (header.canary.load(SeqCst), slot.exit.load(SeqCst)) {
            (CANARY, 0) if header.running.load(SeqCst) == 0 => Ok(()),
            (CANARY, exit) => {
                Err(Exit::from_word(exit).map_or(Interruption::Scribbled, Interruption::Exited))
            }
            _ => Err(Interruption::Scribbled),
        }
    }
}

impl Side for Turns {
    fn publish(&self, header: &Header, length: u32) {
        header.noted.store(length, SeqCst);
    }

    /// What a rank ordered before it died can still be read.
    fn pass(&mut self, pages: &Pages) -> io::Result<u32> {
        if self.interruption.is_none() {
            self.interruption = self.run_rank(pages).err();
            if let None | Some(Interruption::Exited(_)) = self.interruption {
                return Ok(pages.header().ordered.load(SeqCst));
            }
        }
        Err(io::ErrorKind::BrokenPipe.into())
    }
}

fn is_asleep(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains("\nState:\tS"))
}
