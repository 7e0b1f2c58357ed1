//! What one rank keeps for each of its peers, in their order.

use std::collections::BTreeMap;

use crate::Rank;

/// Beyond this, an insertion into a sorted vector would move too much.
const FEW: usize = 128;
/// Up to this, a scan is quicker than a search.
const SCANNED: usize = 4;

pub(super) enum PeerMap<T> {
    Few(Vec<(Rank, T)>),
    #[expect(clippy::box_collection, reason = "every rank has a map, and few have this kind")]
    Many(Box<BTreeMap<Rank, T>>),
}

impl<T> Default for PeerMap<T> {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl<T> PeerMap<T> {
    #[inline]
    pub fn get_mut(&mut self, peer: Rank) -> Option<&mut T> {
        match self {
            Self::Few(few) => {
                let place = match few.len() <= SCANNED {
                    true => few.iter().position(|&(other, _)| other == peer),
                    false => few.binary_search_by_key(&peer, |&(other, _)| other).ok(),
                };
                place.map(|place| &mut few[place].1)
            }
            Self::Many(many) => many.get_mut(&peer),
        }
    }

    /// The peer has no entry yet.
    pub fn insert(&mut self, peer: Rank, item: T) {
        match self {
            Self::Few(few) if few.len() < FEW => {
                few.insert(few.partition_point(|&(other, _)| other < peer), (peer, item));
            }
            Self::Few(few) => *self = Self::Many(Box::new(few.drain(..).chain([(peer, item)]).collect())),
            Self::Many(many) => _ = many.insert(peer, item),
        }
    }

    /// The first peer after this one, or the first of all. The map may change between the calls.
    pub fn after(&self, peer: Option<Rank>) -> Option<Rank> {
        let least = peer.map_or(Rank(0), |peer| Rank(peer.0 + 1));
        match self {
            Self::Few(few) => {
                few.get(few.partition_point(|&(other, _)| other < least)).map(|&(peer, _)| peer)
            }
            Self::Many(many) => many.range(least..).next().map(|(&peer, _)| peer),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, &T)> {
        let (few, many) = match self {
            Self::Few(few) => (&few[..], None),
            Self::Many(many) => (&[][..], Some(many.iter())),
        };
        let few = few.iter().map(|(peer, item)| (*peer, item));
        few.chain(many.into_iter().flatten().map(|(&peer, item)| (peer, item)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peers_come_in_order_however_many_there_are() {
        for count in [4, 5, 1_000] {
            let mut map = PeerMap::default();
            (0..count).map(|step| step * 7 % count).for_each(|peer| map.insert(Rank(peer), peer));
            assert!(map.iter().map(|(_, &item)| item).eq(0..count));
            assert!(
                std::iter::successors(map.after(None), |&peer| map.after(Some(peer)))
                    .eq((0..count).map(Rank))
            );
            assert_eq!((map.get_mut(Rank(3)).copied(), map.get_mut(Rank(count)).copied()), (Some(3), None));
        }
    }
}
