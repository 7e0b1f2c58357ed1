//! Queues in which the oldest match is wanted: of posted receives, and of messages that none has taken.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use crate::Rank;
use crate::event::{ContextId, Envelope};
use crate::spec::Tag;

/// Past this length a scan costs more than an index.
const MOST_SCANNED: usize = 64;

/// What a message is matched by. That of a receive may hold [`Rank::ANY`] and [`Tag::ANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub peer: Rank,
    pub tag: Tag,
    pub context: ContextId,
}

/// Which parts of a pattern are left open: a bit for the peer, and one for the tag.
type Wildcards = u8;

impl Pattern {
    #[inline]
    pub fn of(envelope: &Envelope) -> Self {
        Self { peer: envelope.from, tag: envelope.tag, context: envelope.context }
    }

    #[inline]
    pub fn accepts(self, message: Self) -> bool {
        (self.peer == message.peer || self.peer == Rank::ANY)
            && self.tag.accepts(message.tag)
            && self.context == message.context
    }

    fn wildcards(self) -> Wildcards {
        u8::from(self.peer == Rank::ANY) | u8::from(self.tag == Tag::ANY) << 1
    }

    fn opened(self, wildcards: Wildcards) -> Self {
        let peer = if wildcards & 1 == 0 { self.peer } else { Rank::ANY };
        Self { peer, tag: if wildcards & 2 == 0 { self.tag } else { Tag::ANY }, ..self }
    }
}

/// Entries with wildcards, looked up by a message.
pub type Receives<T, const INLINE: usize> = MatchQueue<T, INLINE, true>;
/// Entries without, looked up by a receive.
pub type Messages<T, const INLINE: usize> = MatchQueue<T, INLINE, false>;

/// The first `INLINE` entries need no allocation, which in a large job saves a cache miss.
pub struct MatchQueue<T, const INLINE: usize, const OF_RECEIVES: bool> {
    few: SmallVec<[(Pattern, T); INLINE]>,
    many: Option<Box<Indexed<T>>>,
}

type Age = u64;

struct Indexed<T> {
    by_age: BTreeMap<Age, (Pattern, T)>,
    /// A receive is here under its own pattern. A message is here once for each kind of lookup that was made.
    by_pattern: BTreeSet<(Pattern, Age)>,
    /// A bit for each of the [`Wildcards`] that `by_pattern` holds.
    kinds: u8,
    next: Age,
}

impl<T, const INLINE: usize, const OF_RECEIVES: bool> Default for MatchQueue<T, INLINE, OF_RECEIVES> {
    fn default() -> Self {
        Self { few: SmallVec::new(), many: None }
    }
}

impl<T: Copy, const INLINE: usize, const OF_RECEIVES: bool> MatchQueue<T, INLINE, OF_RECEIVES> {
    #[inline(always)]
    pub fn push(&mut self, pattern: Pattern, item: T) {
        self.few.push((pattern, item));
        if self.many.is_some() || self.few.len() > MOST_SCANNED {
            self.index_few();
        }
    }

    /// Removes the oldest match.
    #[inline(always)]
    pub fn take(&mut self, wanted: Pattern) -> Option<(Pattern, T)> {
        if self.many.is_some() {
            self.unindex(wanted.peer, wanted.tag, wanted.context);
        }
        let few = self.few.as_mut_slice();
        let mut rest = few.iter_mut().skip_while(|(entry, _)| !Self::matches(*entry, wanted));
        let mut gap = rest.next()?;
        let taken = *gap;
        // For so few, this is quicker than `remove`.
        for later in rest {
            *gap = *later;
            gap = later;
        }
        self.few.pop();
        Some(taken)
    }

    pub fn peek(&mut self, wanted: Pattern) -> Option<(Pattern, T)> {
        match self.oldest_indexed(wanted) {
            Some(age) => self.many.as_ref().map(|many| many.by_age[&age]),
            None => self.few.iter().find(|(entry, _)| Self::matches(*entry, wanted)).copied(),
        }
    }

    /// Removes the oldest entry that was pushed with this very pattern, and passes the test.
    pub fn remove(&mut self, pattern: Pattern, test: impl Fn(&T) -> bool) -> Option<T> {
        let Some(many) = &mut self.many else {
            let place = self.few.iter().position(|(theirs, item)| *theirs == pattern && test(item))?;
            return Some(self.few.remove(place).1);
        };
        if !OF_RECEIVES {
            many.index(0);
        }
        let age = many.ages(pattern).find(|age| test(&many.by_age[age].1))?;
        self.remove_indexed(age).map(|(_, item)| item)
    }

    pub fn retain(&mut self, mut test: impl FnMut(&T) -> bool) {
        for (pattern, item) in std::mem::take(self).iter().filter(|(_, item)| test(item)) {
            self.push(pattern, item);
        }
    }

    pub fn newest(&self) -> Option<(Pattern, T)> {
        self.many.as_ref().map_or(self.few.last(), |many| many.by_age.values().next_back()).copied()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (Pattern, T)> {
        self.few.iter().chain(self.many.iter().flat_map(|many| many.by_age.values())).copied()
    }

    #[inline(always)]
    fn matches(entry: Pattern, wanted: Pattern) -> bool {
        if OF_RECEIVES { entry.accepts(wanted) } else { wanted.accepts(entry) }
    }

    #[inline(never)]
    fn index_few(&mut self) {
        let many = self.many.get_or_insert_with(|| {
            Box::new(Indexed { by_age: BTreeMap::new(), by_pattern: BTreeSet::new(), kinds: 0, next: 0 })
        });
        for (pattern, item) in self.few.drain(..) {
            many.kinds |= u8::from(OF_RECEIVES) << pattern.wildcards();
            many.by_pattern.extend(Self::keys(many.kinds, pattern).map(|key| (key, many.next)));
            many.by_age.insert(many.next, (pattern, item));
            many.next += 1;
        }
    }

    /// Moves the oldest match to `few`. A pattern comes in its parts, so that the caller's can stay in registers.
    #[inline(never)]
    fn unindex(&mut self, peer: Rank, tag: Tag, context: ContextId) {
        let entry =
            self.oldest_indexed(Pattern { peer, tag, context }).and_then(|age| self.remove_indexed(age));
        self.few.extend(entry);
    }

    #[inline(never)]
    fn oldest_indexed(&mut self, wanted: Pattern) -> Option<Age> {
        let many = self.many.as_mut()?;
        if OF_RECEIVES {
            return among(many.kinds).filter_map(|open| many.ages(wanted.opened(open)).next()).min();
        }
        many.index(wanted.wildcards());
        many.ages(wanted).next()
    }

    #[inline(never)]
    fn remove_indexed(&mut self, age: Age) -> Option<(Pattern, T)> {
        let many = self.many.as_mut()?;
        let entry = many.by_age.remove(&age)?;
        Self::keys(many.kinds, entry.0).for_each(|key| _ = many.by_pattern.remove(&(key, age)));
        self.many.take_if(|many| many.by_age.is_empty());
        Some(entry)
    }

    fn keys(kinds: u8, entry: Pattern) -> impl Iterator<Item = Pattern> {
        among(if OF_RECEIVES { 1 } else { kinds }).map(move |open| entry.opened(open))
    }
}

impl<T> Indexed<T> {
    fn ages(&self, key: Pattern) -> impl Iterator<Item = Age> {
        self.by_pattern.range((key, 0)..=(key, Age::MAX)).map(|&(_, age)| age)
    }

    fn index(&mut self, open: Wildcards) {
        if self.kinds & 1 << open == 0 {
            self.kinds |= 1 << open;
            self.by_pattern.extend(self.by_age.iter().map(|(&age, (entry, _))| (entry.opened(open), age)));
        }
    }
}

fn among(kinds: u8) -> impl Iterator<Item = Wildcards> {
    (0..4).filter(move |open| kinds & 1 << open != 0)
}
