//! The memory that the simulator shares with all the ranks, and the stream of bytes that runs through it.
//!
//! One side runs at a time, so one window serves every rank in both directions, and stays in the cache.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::sys;

pub const MOST_RANKS: usize = 1 << 16;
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
    /// Shows whether a rank has written here.
    pub canary: AtomicU64,
    /// One more than the rank that runs, or 0 while the simulator does.
    pub running: AtomicU32,
    /// How much of the window holds orders, and how much notes.
    pub ordered: AtomicU32,
    pub noted: AtomicU32,
}

/// What is kept for each rank.
#[repr(C)]
pub struct Slot {
    pub has_turn: AtomicU32,
    pub pid: AtomicU32,
    /// An [`Exit`](crate::protocol::Exit), or 0 while it lives.
    pub exit: AtomicU64,
}

#[repr(C)]
struct Layout {
    header: Header,
    slots: [Slot; MOST_RANKS],
}

pub struct Pages(Mapping);

impl Pages {
    pub const SIZE: usize = size_of::<Layout>() + WINDOW;

    /// The file has [`Self::SIZE`] bytes.
    pub fn map(file: &File) -> io::Result<Self> {
        Mapping::new(file, Self::SIZE).map(Self)
    }

    pub fn header(&self) -> &Header {
        &self.layout().header
    }

    pub fn slots(&self) -> &[Slot] {
        &self.layout().slots
    }

    fn layout(&self) -> &Layout {
        // SAFETY: the mapping is large enough and aligned to a page, and any bytes are valid atomics.
        unsafe { &*(self.0.address as *const Layout) }
    }

    fn window(&mut self) -> &mut [u8] {
        // SAFETY: it lies within the mapping, and is this side's while it has the turn. A rank that breaks that rule
        // changes only which bytes are copied, and no decision rests on reading one twice.
        unsafe { std::slice::from_raw_parts_mut((self.0.address + size_of::<Layout>()) as *mut u8, WINDOW) }
    }
}

/// How one side lets the other run.
pub trait Side {
    /// Tells how much this side has written.
    fn publish(&self, header: &Header, length: u32);

    /// Returns when the other side has passed the turn back, with how much it has written.
    fn pass(&mut self, pages: &Pages) -> io::Result<u32>;
}

/// Writing past the window, or reading past what is there, passes the turn.
pub struct Channel<S> {
    pub pages: Pages,
    pub side: S,
    written: usize,
    unread: std::ops::Range<usize>,
}

impl<S: Side> Channel<S> {
    pub fn new(pages: Pages, side: S) -> Self {
        Self { pages, side, written: 0, unread: 0..0 }
    }

    /// Forgets what a process that has ended left in the window.
    pub fn clear(&mut self) {
        (self.written, self.unread) = (0, 0..0);
    }

    /// For a process that starts with something to read.
    pub fn expect(&mut self, length: u32) {
        self.unread = 0..WINDOW.min(length as usize);
    }

    fn pass(&mut self) -> io::Result<()> {
        self.side.publish(self.pages.header(), std::mem::take(&mut self.written) as u32);
        let length = self.side.pass(&self.pages)? as usize;
        if length > WINDOW {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.unread = 0..length;
        Ok(())
    }
}

impl<S: Side> Write for Channel<S> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.written == WINDOW {
            self.pass()?;
        }
        let room = &mut self.pages.window()[self.written..];
        let length = bytes.len().min(room.len());
        room[..length].copy_from_slice(&bytes[..length]);
        self.written += length;
        Ok(length)
    }

    /// What is written so far can be read even if this process dies.
    fn flush(&mut self) -> io::Result<()> {
        self.side.publish(self.pages.header(), self.written as u32);
        Ok(())
    }
}

impl<S: Side> BufRead for Channel<S> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread.is_empty() {
            self.pass()?;
        }
        Ok(&self.pages.window()[self.unread.clone()])
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        self.unread.start += length;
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
