//! State that has been changed from outside. Each change keeps its cause, and is undone by that cause
//! alone, so changes that overlap heal in any order.

use std::collections::BTreeMap;

use rankfall_sim::CauseId;

use crate::{NodeId, NodeSet};

/// The values that have been put at each place.
pub struct Changes<P, T> {
    values: BTreeMap<(P, CauseId), T>,
    places: BTreeMap<CauseId, Vec<P>>,
}

impl<P, T> Default for Changes<P, T> {
    fn default() -> Self {
        Self { values: BTreeMap::new(), places: BTreeMap::new() }
    }
}

impl<P: Copy + Ord, T> Changes<P, T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// A cause has one value at a place.
    pub fn set(&mut self, place: P, value: T, cause: CauseId) {
        self.values.insert((place, cause), value);
        self.places.entry(cause).or_default().push(place);
    }

    /// Gives the places that the cause had changed.
    pub fn undo(&mut self, cause: CauseId) -> Vec<P> {
        let mut places = self.places.remove(&cause).unwrap_or_default();
        places.retain(|&place| self.values.remove(&(place, cause)).is_some());
        places
    }

    /// Oldest first.
    pub fn at(&self, place: P) -> impl Iterator<Item = (CauseId, &T)> + Clone {
        let values = self.values.range((place, CauseId::FIRST)..=(place, CauseId::LAST));
        values.map(|(&(_, cause), value)| (cause, value))
    }
}

/// The `2^level` nodes from `index << level` on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Block {
    level: u32,
    index: u32,
}

/// Changes to sets of nodes. A range is kept as a few aligned blocks, so a change to a million nodes costs
/// about as much as a change to one, and a node finds its own changes without reading the others'.
pub struct PerNode<T> {
    blocks: Changes<Block, T>,
    /// A bit for each level that may have a block.
    levels: u32,
}

impl<T> Default for PerNode<T> {
    fn default() -> Self {
        Self { blocks: Changes::default(), levels: 0 }
    }
}

impl<T: Clone> PerNode<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.levels == 0
    }

    pub fn set(&mut self, nodes: &NodeSet, value: T, cause: CauseId) {
        for &(NodeId(mut first), NodeId(last)) in nodes.ranges() {
            while first <= last {
                let level = first.trailing_zeros().min((last - first + 1).ilog2());
                self.blocks.set(Block { level, index: first >> level }, value.clone(), cause);
                self.levels |= 1 << level;
                first += 1 << level;
            }
        }
    }

    /// Gives the nodes that the cause had changed.
    pub fn undo(&mut self, cause: CauseId) -> NodeSet {
        let blocks = self.blocks.undo(cause);
        if self.blocks.is_empty() {
            self.levels = 0;
        }
        let range = |Block { level, index }| (NodeId(index << level), NodeId(((index + 1) << level) - 1));
        NodeSet::from_ranges(blocks.into_iter().map(range))
    }

    /// In no order.
    pub fn on(&self, node: NodeId) -> impl Iterator<Item = (CauseId, &T)> + Clone {
        let some = |levels: u32| (levels != 0).then_some(levels);
        let levels = std::iter::successors(some(self.levels), move |levels| some(levels & (levels - 1)));
        levels
            .map(u32::trailing_zeros)
            .flat_map(move |level| self.blocks.at(Block { level, index: node.0 >> level }))
    }

    /// The oldest change on a node that passes the test.
    #[inline]
    pub fn find(&self, node: NodeId, test: impl Fn(&T) -> bool) -> Option<CauseId> {
        if self.is_empty() {
            return None;
        }
        self.on(node).filter(|(_, value)| test(value)).map(|(cause, _)| cause).min()
    }
}

#[cfg(test)]
mod tests {
    use rankfall_sim::Id;

    use super::*;

    fn nodes(first: u32, last: u32) -> NodeSet {
        NodeSet::from_ranges([(NodeId(first), NodeId(last))])
    }

    #[test]
    fn a_change_is_on_its_nodes_once_and_on_no_other() {
        for (first, last) in (0..20).flat_map(|first| (first..20).map(move |last| (first, last))) {
            let mut state = PerNode::default();
            state.set(&nodes(first, last), (), CauseId::from_index(0));
            for node in 0..40 {
                assert_eq!(state.on(NodeId(node)).count(), usize::from((first..=last).contains(&node)));
            }
            assert_eq!(state.undo(CauseId::from_index(0)), nodes(first, last));
            assert!(state.is_empty());
        }
    }

    #[test]
    fn a_node_stays_changed_until_every_cause_is_undone() {
        for (undone, left) in [
            (CauseId::from_index(1), CauseId::from_index(2)),
            (CauseId::from_index(2), CauseId::from_index(1)),
        ] {
            let mut state = PerNode::default();
            state.set(&nodes(0, 7), (), CauseId::from_index(1));
            state.set(&nodes(3, 3), (), CauseId::from_index(2));
            assert_eq!(state.find(NodeId(3), |()| true), Some(CauseId::from_index(1)));
            state.undo(undone);
            assert_eq!(state.find(NodeId(3), |()| true), Some(left));
        }
    }

    #[test]
    fn a_million_nodes_take_a_few_entries() {
        let mut state = PerNode::default();
        state.set(&nodes(1, 999_999), (), CauseId::from_index(0));
        assert!(state.blocks.values.len() <= 40);
    }
}
