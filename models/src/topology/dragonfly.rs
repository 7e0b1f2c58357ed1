//! Groups of leaves. Within a group every two are joined, and one trunk joins every two groups.
//!
//! Routes are minimal: to the group's gateway, across, and on to the leaf.

use super::{Hop, Wiring};

pub struct Dragonfly {
    leaves: u32,
    /// The size of every group but the last, which may be smaller.
    width: u32,
    groups: u32,
}

/// A switch, by its group and its place in that.
#[derive(Clone, Copy, PartialEq)]
struct Member {
    group: u32,
    place: u32,
}

/// How many pairs there are among so many.
#[inline]
fn pairs(count: u32) -> u32 {
    count * count.saturating_sub(1) / 2
}

/// Numbers the pairs, whichever way round each is given.
#[inline]
fn pair(a: u32, b: u32) -> u32 {
    pairs(a.max(b)) + a.min(b)
}

impl Dragonfly {
    pub fn new(leaves: u32) -> Self {
        let width = (leaves - 1).isqrt() + 1;
        Self { leaves, width, groups: leaves.div_ceil(width) }
    }

    pub fn is_larger_than(&self, trunks: u64) -> bool {
        u64::from(self.leaves) * u64::from(self.width + 1) / 2 > trunks
    }

    #[inline]
    fn member(&self, switch: u32) -> Member {
        Member { group: switch / self.width, place: switch % self.width }
    }

    #[inline]
    fn size_of(&self, group: u32) -> u32 {
        self.width.min(self.leaves - group * self.width)
    }

    #[inline]
    fn gateway(&self, group: u32, towards: u32) -> Member {
        let size = self.size_of(group);
        Member { group, place: if towards < size { towards } else { towards % size } }
    }

    /// The trunks within the groups are numbered first.
    #[inline]
    fn hop(&self, from: Member, to: Member) -> Hop {
        let trunk = if from.group == to.group {
            from.group * pairs(self.width) + pair(from.place, to.place)
        } else {
            self.groups * pairs(self.width) + pair(from.group, to.group)
        };
        Hop::new(trunk, from.group * self.width + from.place, to.group * self.width + to.place)
    }

    /// The switches of a route, of which neighbours may be the same one.
    #[inline]
    fn stops(&self, from: u32, to: u32) -> [Member; 4] {
        let (from, to) = (self.member(from), self.member(to));
        if from.group == to.group {
            return [from, to, to, to];
        }
        [from, self.gateway(from.group, to.group), self.gateway(to.group, from.group), to]
    }
}

impl Wiring for Dragonfly {
    fn switch_count(&self) -> u32 {
        self.leaves
    }

    fn trunk_count(&self) -> u64 {
        (self.groups * pairs(self.width) + pairs(self.groups)).into()
    }

    fn exits(&self, at: u32) -> Vec<Hop> {
        let at = self.member(at);
        let size = self.size_of(at.group);
        let local = (0..size).filter(|&place| place != at.place).map(|place| Member { place, ..at });
        let served = (at.place..self.groups).step_by(size as usize).filter(|&group| group != at.group);
        local.chain(served.map(|group| self.gateway(group, at.group))).map(|to| self.hop(at, to)).collect()
    }

    #[inline]
    fn route(&self, from: u32, to: u32, hops: &mut Vec<Hop>) -> bool {
        for stops in self.stops(from, to).windows(2).filter(|stops| stops[0] != stops[1]) {
            hops.push(self.hop(stops[0], stops[1]));
        }
        true
    }

    fn distance(&self, from: u32, to: u32) -> u32 {
        self.stops(from, to).windows(2).filter(|stops| stops[0] != stops[1]).count() as u32
    }
}
