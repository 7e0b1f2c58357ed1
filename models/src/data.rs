//! A program's data, as the library names it. The library moves and combines ranges; the program holds the items.

use rankfall_sim::id;

use crate::Rank;

id! {
    /// A program's name for the buffers of one operation.
    pub struct BuffersId(u32);
}
id! {
    /// A program's name for the data of one message.
    pub struct PayloadId(u32);
}

impl BuffersId {
    /// The operation's messages have only a length.
    pub const NONE: Self = Self(0);
}

impl PayloadId {
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Buffer {
    Send,
    Receive,
    /// In a collective whose parts vary: the part of the member with this number. A scatter's root has them to send,
    /// and anywhere else they are received.
    Part(u32),
    /// Scratch space, of which a schedule may touch only a few ranges, far apart.
    Work,
    Incoming,
    /// In an all-to-all whose parts vary: what is sent to the member with this number.
    Outgoing(u32),
}

/// Counted in items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub buffer: Buffer,
    pub start: u64,
    pub count: u64,
}

impl Buffer {
    #[inline]
    pub fn range(self, start: u64, count: u64) -> Range {
        Range { buffer: self, start, count }
    }

    /// However much it holds, or is given.
    #[inline]
    pub fn whole(self) -> Range {
        self.range(0, u64::MAX)
    }
}

/// Which side of a reduction's operator the new items take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// Where the root of a scatter has the part for one member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Part {
    /// In bytes, from the start of the buffer.
    pub displacement: i64,
    pub count: u64,
}

/// What the library does with buffers. Only [`Memory::part`] is asked of an operation that has none.
#[allow(unused_variables)]
pub trait Memory {
    /// Takes a copy, for a message.
    fn pack(&mut self, buffers: BuffersId, from: Range) -> PayloadId {
        PayloadId::NONE
    }

    /// It comes as soon as a message is matched. The program must not look before its request is complete.
    fn unpack(&mut self, payload: PayloadId, buffers: BuffersId, into: Range) {}

    fn copy(&mut self, buffers: BuffersId, from: Range, into: Range) {}

    fn reduce(&mut self, buffers: BuffersId, from: Range, into: Range, side: Side) {}

    fn part(&self, root: Rank, buffers: BuffersId, member: u32) -> Part {
        Part::default()
    }

    /// The items of a buffer, if the ranks at both ends know them. Of parts that vary, the empty ones are not sent.
    fn length(&self, buffers: BuffersId, buffer: Buffer) -> Option<u64> {
        None
    }
}
