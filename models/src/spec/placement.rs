//! How many ranks each node has: in blocks by turn, or as listed.

use std::ops::Range;
use std::sync::Arc;

use crate::{NodeId, Rank};

/// The ranks that a node gets when `block` go to each in turn, and round again.
#[inline]
pub fn count_by_turn(ranks: u32, block: u32, nodes: u32, NodeId(node): NodeId) -> u32 {
    let (ranks, block) = (u64::from(ranks), u64::from(block));
    let round = block * u64::from(nodes);
    (ranks / round * block + (ranks % round).saturating_sub(u64::from(node) * block).min(block)) as u32
}

/// Each node has consecutive ranks, and at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// One past each node's last rank.
    ends: Arc<[u32]>,
}

impl Placement {
    pub fn new(counts: &[u32]) -> Self {
        let ends = counts.iter().scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        Self { ends: ends.collect() }
    }

    pub(super) fn node_of(&self, rank: Rank) -> NodeId {
        NodeId(self.ends.partition_point(|&end| end <= rank.0).min(self.ends.len() - 1) as u32)
    }

    pub(super) fn ranks_on(&self, NodeId(node): NodeId) -> Range<u32> {
        let end = |node: u32| self.ends[(node as usize).min(self.ends.len() - 1)];
        node.checked_sub(1).map_or(0, end)..end(node)
    }
}
