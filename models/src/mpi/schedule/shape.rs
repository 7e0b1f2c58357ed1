//! A rank's place in a collective, and the ranges that follow from it.

use crate::data::{Buffer, Range};

/// Algorithms count the members from `top`, which is mostly the root.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub size: u32,
    /// The size of the other group, in an intercommunicator.
    pub remote: u32,
    /// Counted from `top`.
    pub me: u32,
    pub top: u32,
    pub root: u32,
    /// How many consecutive members share a node, for an algorithm that cares.
    pub per_node: u32,
    pub count: u64,
    /// Whether a member's block is its share of `count` items, or `count` items.
    pub is_split: bool,
    pub varies: bool,
    /// The items of every member's block. Each round needs it, as it does the cube.
    pub total: u64,
    pub cube: Hypercube,
}

impl Shape {
    /// For a number below twice the size.
    #[inline]
    pub fn wrap(&self, number: u32) -> u32 {
        if number >= self.size { number - self.size } else { number }
    }

    /// The number in the communicator of one that is counted from `top`.
    #[inline]
    pub fn member(&self, number: u32) -> u32 {
        self.wrap(number + self.top)
    }

    #[inline]
    pub fn ahead(&self, by: u32) -> u32 {
        self.wrap(self.me + by)
    }

    #[inline]
    pub fn behind(&self, by: u32) -> u32 {
        self.wrap(self.me + self.size - by)
    }

    pub fn is_root(&self) -> bool {
        self.member(self.me) == self.root
    }

    /// 1, 2, 4, ... while that is below the size.
    #[inline]
    pub fn distance(&self, round: u32) -> Option<u32> {
        1u32.checked_shl(round).filter(|&distance| distance < self.size)
    }

    /// So many blocks of `count` items.
    #[inline]
    pub fn slots(&self, buffer: Buffer, first: u32, slots: u32) -> Range {
        buffer.range(self.count.saturating_mul(first.into()), self.count.saturating_mul(slots.into()))
    }

    /// The blocks of so many members, in the work buffer.
    #[inline]
    pub fn blocks(&self, first: u32, members: u32) -> Range {
        if self.is_split {
            self.shares(first, members, self.size)
        } else {
            self.slots(Buffer::Work, first, members)
        }
    }

    /// Some of the nearly equal shares of `count` items.
    pub fn shares(&self, first: u32, shares: u32, of: u32) -> Range {
        let (each, over) = (self.count / u64::from(of), self.count % u64::from(of));
        let start = |share: u32| each * u64::from(share) + over.min(share.into());
        Buffer::Work.range(start(first), start(first + shares) - start(first))
    }

    /// Every member's block.
    #[inline]
    pub fn whole(&self) -> Range {
        Buffer::Work.range(0, self.total)
    }

    /// What an all-to-all sends to a member.
    #[inline]
    pub fn outgoing(&self, member: u32) -> Range {
        if self.varies { Buffer::Outgoing(member).whole() } else { self.slots(Buffer::Send, member, 1) }
    }

    /// A member's place in a buffer that has one for each.
    #[inline]
    pub fn part(&self, buffer: Buffer, member: u32) -> Range {
        if self.varies { Buffer::Part(member).whole() } else { self.slots(buffer, member, 1) }
    }

    /// The caller's own items.
    #[inline]
    pub fn own(&self, buffer: Buffer) -> Range {
        buffer.range(0, self.count)
    }
}

/// The same place in another buffer.
#[inline]
pub fn within(buffer: Buffer, range: Range) -> Range {
    Range { buffer, ..range }
}

/// The largest power of two of a group. Of the first members, each even one is folded into the next and sits out.
#[derive(Clone, Copy, Debug)]
pub struct Hypercube {
    pub size: u32,
    folded: u32,
}

impl Hypercube {
    #[inline]
    pub fn new(members: u32) -> Self {
        let size = 1 << members.ilog2();
        Self { size, folded: members - size }
    }

    /// The other of the two, if this member is folded or folded into.
    #[inline]
    pub fn pair(self, member: u32) -> Option<u32> {
        (member < 2 * self.folded).then_some(member ^ 1)
    }

    /// Its corner, or that of the member that it is folded into.
    #[inline]
    pub fn corner_for(self, member: u32) -> u32 {
        if member < 2 * self.folded { member / 2 } else { member - self.folded }
    }

    /// `None` for one that sits out.
    #[inline]
    pub fn corner(self, member: u32) -> Option<u32> {
        (member >= 2 * self.folded || member % 2 == 1).then(|| self.corner_for(member))
    }

    #[inline]
    pub fn member(self, corner: u32) -> u32 {
        if corner < self.folded { 2 * corner + 1 } else { corner + self.folded }
    }

    /// The first of the members that a corner stands for.
    pub fn first_for(self, corner: u32) -> u32 {
        corner + corner.min(self.folded)
    }

    /// This member's corner, and the bit of the dimension with this number.
    #[inline]
    pub fn edge(self, member: u32, dimension: u32) -> Option<(u32, u32)> {
        self.corner(member).zip(1u32.checked_shl(dimension).filter(|&bit| bit < self.size))
    }
}
