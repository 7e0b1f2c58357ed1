//! The simulator's end: it starts a job's processes, and lets one run at a time.

mod core;
mod heap;
mod libraries;
mod server;
mod stopwatch;

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

pub use self::core::{Core, Pinned};
use self::heap::Heap;
pub use self::libraries::{HEADER, LIBRARY, Libraries, SONAME};
use self::server::Server;
use self::stopwatch::{Stopwatch, TICK};
use crate::pages::{self, CANARY, Channel, Pages, Position, Reason, Side, Window};
use crate::protocol::{Exit, PAGES_VARIABLE, SCRATCH_VARIABLE};
use crate::sys;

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
    heap: Heap,
    /// How many slots this run has used.
    slots: usize,
}

pub struct Turns {
    servers: Vec<Server>,
    /// After an interruption, the rank that it is of.
    pub rank: u32,
    server: usize,
    is_unborn: bool,
    /// Where the notes that have been given to a rank end.
    published: usize,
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
        let turns = Turns {
            servers,
            rank: 0,
            server: 0,
            is_unborn: false,
            published: 0,
            has_terminal,
            patience,
            interruption,
        };
        let channel = Channel::new(Pages::map(&pages)?, turns);
        channel.pages.header().canary.store(CANARY, SeqCst);
        Ok(Self { channel, pages, core: Core::claim()?, heap: Heap::new(), slots: 0 })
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

    /// For notes to a rank, or to several in turn. An unborn one is forked when it is first given the turn.
    pub fn begin(&mut self) {
        self.heap.follow();
        _ = self.channel.go_to(Position { unread: 0..0, written: 0 });
        self.channel.side.published = 0;
    }

    /// What is now written is for this rank, and what is read is from it.
    pub fn turn_to(&mut self, rank: u32, server: usize, is_unborn: bool) -> &mut Channel<Turns> {
        self.slots = self.slots.max(rank as usize + 1);
        let turns = &mut self.channel.side;
        (turns.rank, turns.server, turns.is_unborn, turns.interruption) = (rank, server, is_unborn, None);
        &mut self.channel
    }

    pub fn channel(&mut self) -> &mut Channel<Turns> {
        &mut self.channel
    }

    /// The second runs as soon as the first waits. The notes of both have to be flushed, and to fit the window.
    pub fn chain(&mut self, first: u32, second: u32) {
        self.channel.pages.slots()[first as usize].next.store(second + 1, SeqCst);
    }

    pub fn exit_of(&self, rank: u32) -> Option<Exit> {
        Exit::from_word(self.channel.pages.slots()[rank as usize].exit.load(SeqCst))
    }

    /// Kills whatever is left of the run. After an error the host is of no more use.
    pub fn end_run(&mut self) -> io::Result<()> {
        self.channel.side.servers.iter_mut().try_for_each(Server::end_run)?;
        let header = self.channel.pages.header();
        [&header.late_ranks, &header.longest_late_loop].iter().for_each(|count| count.store(0, SeqCst));
        for slot in &self.channel.pages.slots()[..std::mem::take(&mut self.slots)] {
            [&slot.has_turn, &slot.next, &slot.notes[1], &slot.pid]
                .iter()
                .for_each(|word| word.store(0, SeqCst));
            slot.exit.store(0, SeqCst);
        }
        Ok(())
    }
}

impl Turns {
    fn give(&mut self, pages: &Pages) -> Result<(), Interruption> {
        let (header, slot) = (pages.header(), &pages.slots()[self.rank as usize]);
        if let exit @ 1.. = slot.exit.load(SeqCst) {
            return Err(Exit::from_word(exit).map_or(Interruption::Scribbled, Interruption::Exited));
        }
        header.ordered.store(0, SeqCst);
        header.running.store(self.rank + 1, SeqCst);
        if std::mem::take(&mut self.is_unborn) {
            self.servers[self.server].fork(self.rank).map_err(|_| Interruption::ServerLost)?;
        } else {
            slot.has_turn.store(1, SeqCst);
            sys::futex_wake(&slot.has_turn);
        }
        self.await_return(pages)
    }

    fn await_return(&mut self, pages: &Pages) -> Result<(), Interruption> {
        let (header, mut stopwatch) = (pages.header(), Stopwatch::default());
        let mut last = self.rank + 1;
        while let running @ 1.. = header.running.load(SeqCst) {
            let slot =
                pages.slots().get(running as usize - 1).filter(|_| header.canary.load(SeqCst) == CANARY);
            let Some(slot) = slot else { return Err(self.blame(last, Interruption::Scribbled)) };
            if std::mem::replace(&mut last, running) != running {
                stopwatch = Stopwatch::default();
            }
            if slot.exit.load(SeqCst) != 0 {
                break;
            }
            if !sys::futex_wait(&header.running, running, Some(TICK)) {
                continue;
            }
            if self.servers.iter_mut().any(Server::has_ended) {
                return Err(Interruption::ServerLost);
            }
            if stopwatch.tick(slot.pid.load(SeqCst), self.has_terminal && running == 1) > self.patience {
                return Err(self.blame(running, Interruption::Overdue));
            }
        }
        match header.canary.load(SeqCst) {
            CANARY => Ok(()),
            finder if finder < pages.slots().len() as u64 => {
                Err(self.blame(finder as u32 + 1, Interruption::Scribbled))
            }
            _ => Err(Interruption::Scribbled),
        }
    }

    fn blame(&mut self, running: u32, interruption: Interruption) -> Interruption {
        self.rank = running - 1;
        interruption
    }
}

impl Side for Turns {
    const READS: Window = Window::Orders;
    const WRITES: Window = Window::Notes;

    fn publish(&mut self, pages: &Pages, written: usize) {
        if written > self.published {
            let [start, end] = &pages.slots()[self.rank as usize].notes;
            start.store(std::mem::replace(&mut self.published, written) as u32, SeqCst);
            end.store(written as u32, SeqCst);
        }
    }

    /// What a rank ordered before it died can still be read. Only the next pass finds it dead.
    fn pass(&mut self, pages: &Pages, _: Reason) -> io::Result<Position> {
        (self.interruption, self.published) = (self.interruption.or_else(|| self.give(pages).err()), 0);
        match self.interruption {
            None => Ok(Position { unread: 0..pages.header().ordered.load(SeqCst) as usize, written: 0 }),
            Some(_) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}
