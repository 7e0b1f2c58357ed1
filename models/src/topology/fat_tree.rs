//! Two levels, with a trunk from every leaf to every spine. The spines are numbered after the leaves.

use super::{Hop, Wiring};
use crate::SwitchId;

#[derive(Clone, Copy)]
pub struct FatTree {
    pub(super) leaves: u32,
    pub(super) spines: u32,
}

impl FatTree {
    /// Pairs of leaves take the spines in turn.
    #[inline]
    pub fn between_leaves(self, SwitchId(from): SwitchId, SwitchId(to): SwitchId) -> [Hop; 2] {
        let spine = (from + to - 1) % self.spines;
        [self.uplink(from, spine), self.uplink(to, spine).reversed()]
    }

    #[inline]
    fn uplink(self, leaf: u32, spine: u32) -> Hop {
        Hop::new(leaf * self.spines + spine, leaf, self.leaves + spine)
    }
}

impl Wiring for FatTree {
    fn switch_count(&self) -> u32 {
        self.leaves + self.spines
    }

    fn trunk_count(&self) -> u64 {
        u64::from(self.leaves) * u64::from(self.spines)
    }

    fn exits(&self, at: u32) -> Vec<Hop> {
        match at.checked_sub(self.leaves) {
            None => (0..self.spines).map(|spine| self.uplink(at, spine)).collect(),
            Some(spine) => (0..self.leaves).map(|leaf| self.uplink(leaf, spine).reversed()).collect(),
        }
    }

    fn route(&self, from: u32, to: u32, hops: &mut Vec<Hop>) -> bool {
        match [from, to].map(|switch| switch.checked_sub(self.leaves)) {
            [None, None] => hops.extend(self.between_leaves(SwitchId(from), SwitchId(to))),
            [None, Some(spine)] => hops.push(self.uplink(from, spine)),
            [Some(spine), None] => hops.push(self.uplink(to, spine).reversed()),
            [Some(_), Some(_)] => return false,
        }
        true
    }

    fn distance(&self, from: u32, to: u32) -> u32 {
        if (from < self.leaves) == (to < self.leaves) { 2 } else { 1 }
    }
}
