//! A queue of things that wait for a peer: receives, unexpected messages, messages in flight.

use std::collections::BTreeMap;
use std::hint::black_box;

use smallvec::SmallVec;

use crate::Rank;

/// Past this length a scan costs more than an index.
const MOST_SCANNED: usize = 48;

/// [`Rank::ANY`], on an entry or in a query, matches every peer.
///
/// The first `INLINE` entries need no allocation, which in a large job saves a cache miss.
pub struct Waitlist<T, const INLINE: usize> {
    few: SmallVec<[(Rank, T); INLINE]>,
    many: Option<Box<Indexed<T>>>,
}

type Age = u64;

struct Indexed<T> {
    by_peer: BTreeMap<(Rank, Age), T>,
    by_age: BTreeMap<Age, Rank>,
    next: Age,
}

impl<T, const INLINE: usize> Default for Waitlist<T, INLINE> {
    fn default() -> Self {
        Self { few: SmallVec::new(), many: None }
    }
}

impl<T: Copy, const INLINE: usize> Waitlist<T, INLINE> {
    #[inline]
    pub fn warm(&self) {
        black_box((self.few.first().map(|&(peer, _)| peer), self.many.is_some()));
    }

    #[inline(always)]
    pub fn push(&mut self, peer: Rank, item: T) {
        if self.many.is_none() && self.few.len() < MOST_SCANNED {
            self.few.push((peer, item));
        } else {
            self.push_indexed(peer, item);
        }
    }

    #[inline(never)]
    fn push_indexed(&mut self, peer: Rank, item: T) {
        let many = self.many.get_or_insert_with(|| {
            Box::new(Indexed { by_peer: BTreeMap::new(), by_age: BTreeMap::new(), next: 0 })
        });
        for (peer, item) in self.few.drain(..).chain([(peer, item)]) {
            many.by_peer.insert((peer, many.next), item);
            many.by_age.insert(many.next, peer);
            many.next += 1;
        }
    }

    /// Removes the oldest entry for this peer that passes the test.
    #[inline]
    pub fn take(&mut self, peer: Rank, test: impl Fn(&T) -> bool) -> Option<T> {
        if self.many.is_some() {
            return self.take_indexed(peer, test);
        }
        let place = self.position(peer, test)?;
        Some(if place + 1 == self.few.len() { self.few.pop()? } else { self.few.remove(place) }.1)
    }

    #[inline(never)]
    fn take_indexed(&mut self, peer: Rank, test: impl Fn(&T) -> bool) -> Option<T> {
        let many = self.many.as_mut()?;
        let key = many.oldest(peer, test)?;
        many.by_age.remove(&key.1);
        let item = many.by_peer.remove(&key);
        self.many.take_if(|many| many.by_age.is_empty());
        item
    }

    /// Offers the entries for this peer to `change`, until it says that it has changed one.
    pub fn update(&mut self, peer: Rank, change: impl FnMut(&mut T) -> bool) -> bool {
        let few = self.few.iter_mut().filter(|(theirs, _)| *theirs == peer).map(|(_, item)| item);
        let many = self.many.iter_mut().flat_map(|many| many.by_peer.range_mut((peer, 0)..=(peer, Age::MAX)));
        few.chain(many.map(|(_, item)| item)).any(change)
    }

    pub fn has(&self, peer: Rank, test: impl Fn(&T) -> bool) -> bool {
        match &self.many {
            Some(many) => many.oldest(peer, test).is_some(),
            None => self.position(peer, test).is_some(),
        }
    }

    #[inline]
    fn position(&self, peer: Rank, test: impl Fn(&T) -> bool) -> Option<usize> {
        let meets = |theirs| theirs == peer || theirs == Rank::ANY || peer == Rank::ANY;
        self.few.iter().position(|(theirs, item)| meets(*theirs) && test(item))
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (Rank, T)> {
        let indexed = self
            .many
            .iter()
            .flat_map(|many| many.by_age.iter().map(|(&age, &peer)| (peer, many.by_peer[&(peer, age)])));
        self.few.iter().copied().chain(indexed)
    }
}

impl<T> Indexed<T> {
    fn oldest(&self, peer: Rank, test: impl Fn(&T) -> bool) -> Option<(Rank, Age)> {
        if peer == Rank::ANY {
            return self.by_age.iter().map(|(&age, &peer)| (peer, age)).find(|key| test(&self.by_peer[key]));
        }
        let oldest_of = |peer| self.by_peer.range((peer, 0)..=(peer, Age::MAX)).find(|(_, item)| test(item));
        [peer, Rank::ANY].into_iter().filter_map(oldest_of).map(|(&key, _)| key).min_by_key(|&(_, age)| age)
    }
}
