//! The memory that the simulator shares with all the ranks, and the stream of bytes that runs through it.
//!
//! One process runs at a time, so a window for each direction serves every rank, and stays in the cache. A switch between
//! processes is most of a run's cost, so ranks that are ready together pass the turn straight on, each to the next.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::sys;

pub const MOST_RANKS: usize = 1 << 16;
pub const CANARY: u64 = u64::from_be_bytes(*b"rankfall");
const WINDOW: usize = 272 << 10;

/// A file with no name, which is gone when its last user is.
pub fn memory_file(label: &CStr) -> io::Result<File> {
    const CLOSE_ON_EXEC: u32 = 1;
    // SAFETY: the label ends in a NUL, and nothing else owns the new descriptor.
    unsafe { Ok(File::from_raw_fd(sys::checked(sys::memfd_create(label.as_ptr(), CLOSE_ON_EXEC))?)) }
}

/// How another process opens a file of this one. Its length is always the same, so that it moves no address.
pub fn path_of(file: &File) -> String {
    format!("/proc/{:/<8}fd{:/>8}", sys::real_pid(), file.as_raw_fd())
}

/// A file's bytes, shared with whoever else maps it.
pub struct Mapping {
    address: usize,
    length: usize,
}

impl Mapping {
    pub fn new(file: &File, length: usize) -> io::Result<Self> {
        const READ_AND_WRITE: i32 = 3;
        const SHARED: i32 = 1;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let address =
            unsafe { sys::mmap(std::ptr::null_mut(), length, READ_AND_WRITE, SHARED, file.as_raw_fd(), 0) };
        match address as isize {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(Self { address: address as usize, length }),
        }
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whatever borrows the pages borrows `self`.
        unsafe { sys::munmap(self.address as _, self.length) };
    }
}

#[repr(C)]
pub struct Header {
    /// [`CANARY`], unless something has written over it. A rank that finds it so leaves its own number there.
    pub canary: AtomicU64,
    /// One more than the rank that runs, or 0 while the simulator does.
    pub running: AtomicU32,
    /// Where the orders end.
    pub ordered: AtomicU32,
    /// How many ranks poll in vain past the deadline, and the most such polls of a loop that ended by itself.
    pub late_ranks: AtomicU64,
    pub longest_late_loop: AtomicU64,
}

/// What is kept for each rank.
#[repr(C)]
pub struct Slot {
    pub has_turn: AtomicU32,
    /// One more than the rank that runs when this one waits, or 0 for the simulator.
    pub next: AtomicU32,
    /// Where its unread notes start and end.
    pub notes: [AtomicU32; 2],
    pub pid: AtomicU32,
    /// An [`Exit`](crate::protocol::Exit), or 0 while it lives.
    pub exit: AtomicU64,
}

#[derive(Clone, Copy)]
pub enum Window {
    Orders,
    Notes,
}

/// The header, the two windows, and the slots. Most of what a rank touches then shares one page table.
pub struct Pages(Mapping);

impl Pages {
    const SLOTS: usize = size_of::<Header>() + 2 * WINDOW;
    pub const SIZE: usize = Self::SLOTS + MOST_RANKS * size_of::<Slot>();

    /// The file has [`Self::SIZE`] bytes.
    pub fn map(file: &File) -> io::Result<Self> {
        Mapping::new(file, Self::SIZE).map(Self)
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping is large enough and aligned to a page, and any bytes are valid atomics.
        unsafe { &*(self.0.address as *const Header) }
    }

    pub fn slots(&self) -> &[Slot] {
        // SAFETY: as for the header. What lies before them is a multiple of their alignment.
        unsafe { std::slice::from_raw_parts((self.0.address + Self::SLOTS) as *const Slot, MOST_RANKS) }
    }

    /// Maps both windows at once, which would else take a page fault for every page.
    pub fn populate(&self) {
        // SAFETY: it only reads them in.
        unsafe { sys::madvise(self.0.address, Self::SLOTS, sys::MADV_POPULATE_READ) };
    }

    fn window(&mut self, window: Window) -> &mut [u8] {
        let start = self.0.address + size_of::<Header>() + window as usize * WINDOW;
        // SAFETY: it lies within the mapping, and is this side's while it has the turn. A rank that breaks that rule
        // changes only which bytes are copied, and no decision rests on reading one twice.
        unsafe { std::slice::from_raw_parts_mut(start as *mut u8, WINDOW) }
    }
}

/// Where a side stands when it gets the turn.
pub struct Position {
    pub unread: Range<usize>,
    pub written: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    NothingToRead,
    NoRoomToWrite,
}

/// How one side lets the other run.
pub trait Side {
    const READS: Window;
    const WRITES: Window;

    /// Tells how far this side has written.
    fn publish(&mut self, pages: &Pages, written: usize);

    /// Returns when this side has the turn again.
    fn pass(&mut self, pages: &Pages, reason: Reason) -> io::Result<Position>;
}

/// Writing past the window, or reading past what is there, passes the turn.
pub struct Channel<S> {
    pub pages: Pages,
    pub side: S,
    at: Position,
}

impl<S: Side> Channel<S> {
    pub fn new(pages: Pages, side: S) -> Self {
        Self { pages, side, at: Position { unread: 0..0, written: 0 } }
    }

    /// A position outside the windows was never written by either side.
    pub fn go_to(&mut self, position: Position) -> io::Result<()> {
        if position.unread.end.max(position.written) > WINDOW {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.at = position;
        Ok(())
    }

    /// What can be written without passing the turn.
    pub fn room(&self) -> usize {
        WINDOW - self.at.written
    }

    #[inline(never)]
    fn pass(&mut self, reason: Reason) -> io::Result<()> {
        self.side.publish(&self.pages, self.at.written);
        let position = self.side.pass(&self.pages, reason)?;
        self.go_to(position)
    }
}

impl<S: Side> Write for Channel<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        while self.room() == 0 {
            self.pass(Reason::NoRoomToWrite)?;
        }
        let length = bytes.len().min(self.room());
        self.write_all(&bytes[..length]).map(|()| length)
    }

    /// Inlined, a number is one store.
    #[inline(always)]
    fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if let Some(place) =
            self.pages.window(S::WRITES).get_mut(self.at.written..self.at.written + bytes.len())
        {
            place.copy_from_slice(bytes);
            self.at.written += bytes.len();
            return Ok(());
        }
        while !bytes.is_empty() {
            bytes = &bytes[self.write(bytes)?..];
        }
        Ok(())
    }

    /// What is written so far can be read even if this process dies.
    fn flush(&mut self) -> io::Result<()> {
        self.side.publish(&self.pages, self.at.written);
        Ok(())
    }
}

impl<S: Side> BufRead for Channel<S> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.at.unread.is_empty() {
            self.pass(Reason::NothingToRead)?;
        }
        Ok(&self.pages.window(S::READS)[self.at.unread.clone()])
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        self.at.unread.start += length;
    }
}

impl<S: Side> Read for Channel<S> {
    #[inline]
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(into)?;
        self.consume(length);
        Ok(length)
    }
}
