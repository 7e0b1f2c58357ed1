//! The names of things, and sets of them.

use std::fmt;

use rankfall_sim::{Id, id};

id! {
    /// A process of the job, by its rank in the world.
    pub struct Rank(u32);
}
id! { pub struct NodeId(u32); }
id! { pub struct NetworkId(u8); }
id! {
    /// A switch of one network.
    pub struct SwitchId(u32);
}
id! { pub struct StepId(u32); }
id! {
    /// A fault's place in its plan.
    pub struct FaultId(u32);
}

impl Rank {
    /// The source of a receive that takes from anyone.
    pub const ANY: Self = Self(u32::MAX);
}

impl NodeId {
    /// Where the launcher runs.
    pub const HEAD: Self = Self(0);
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub type RankSet = IdSet<Rank>;
pub type NodeSet = IdSet<NodeId>;

/// A set of ids, kept as sorted ranges so that a million neighbours cost one entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IdSet<I>(Vec<(I, I)>);

impl<I: Id + Ord> IdSet<I> {
    /// From ranges with both ends included, in any order.
    pub fn from_ranges(ranges: impl IntoIterator<Item = (I, I)>) -> Self {
        let mut merged: Vec<(I, I)> = ranges.into_iter().filter(|(first, last)| first <= last).collect();
        merged.sort_unstable();
        merged.dedup_by(|next, kept| {
            let touches = next.0.index() <= kept.1.index() + 1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(merged)
    }

    pub fn ranges(&self) -> &[(I, I)] {
        &self.0
    }

    #[inline]
    pub fn contains(&self, id: I) -> bool {
        let place = self.0.partition_point(|&(_, last)| last < id);
        self.0.get(place).is_some_and(|&(first, _)| first <= id)
    }

    /// Without the ids after `end`.
    pub fn up_to(&self, end: I) -> Self {
        Self::from_ranges(self.0.iter().map(|&(first, last)| (first, last.min(end))))
    }

    pub fn is_superset(&self, other: &Self) -> bool {
        other.iter().all(|id| self.contains(id))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|(first, last)| last.index() - first.index() + 1).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = I> {
        self.0.iter().flat_map(|(first, last)| (first.index()..=last.index()).map(I::from_index))
    }
}

impl<I: Id + Ord> FromIterator<I> for IdSet<I> {
    fn from_iter<Ids: IntoIterator<Item = I>>(ids: Ids) -> Self {
        Self::from_ranges(ids.into_iter().map(|id| (id, id)))
    }
}

/// `0-7,9`
impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (first, last)) in self.0.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            if first == last { write!(f, "{comma}{first}") } else { write!(f, "{comma}{first}-{last}") }?;
        }
        Ok(())
    }
}
