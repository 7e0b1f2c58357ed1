//! Queues in which the oldest match is wanted: of posted receives, and of messages that none has taken.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;

use rankfall_sim::prefetch;

use crate::Rank;
use crate::event::{ContextId, Envelope};
use crate::spec::Tag;

/// A queue that is full at this length or more gets an index, which by then costs less than a scan.
const MOST_SCANNED: usize = 64;

/// What a message is matched by. That of a receive may hold [`Rank::ANY`] and [`Tag::ANY`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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

pub struct MatchQueue<T, const INLINE: usize, const OF_RECEIVES: bool> {
    len: usize,
    store: Store<T, INLINE, OF_RECEIVES>,
}

/// The slots past the queue's length hold nothing of use.
enum Store<T, const INLINE: usize, const OF_RECEIVES: bool> {
    /// These need no allocation, which in a large job saves a cache miss.
    Inline([(Pattern, T); INLINE]),
    Spilled(Box<[(Pattern, T)]>),
    Indexed(Box<Indexed<T, OF_RECEIVES>>),
}

type Age = u64;

#[derive(Default)]
struct Indexed<T, const OF_RECEIVES: bool> {
    by_age: BTreeMap<Age, (Pattern, T)>,
    /// A receive is here under its own pattern. A message is here once for each kind of lookup that was made.
    by_pattern: BTreeSet<(Pattern, Age)>,
    /// A bit for each of the [`Wildcards`] that `by_pattern` holds.
    kinds: u8,
    next: Age,
}

impl<T: Copy + Default, const INLINE: usize, const OF_RECEIVES: bool> Default
    for MatchQueue<T, INLINE, OF_RECEIVES>
{
    fn default() -> Self {
        Self { len: 0, store: Store::Inline([Default::default(); INLINE]) }
    }
}

impl<T: Copy + Default, const INLINE: usize, const OF_RECEIVES: bool> MatchQueue<T, INLINE, OF_RECEIVES> {
    #[inline(always)]
    pub fn push(&mut self, pattern: Pattern, item: T) {
        match self.store.slots_mut().get_mut(self.len) {
            // Field by field, since a wide read of what was just written in narrow pieces stalls the processor.
            Some((slot, held)) => {
                (slot.peer, slot.tag, slot.context, *held) =
                    (pattern.peer, pattern.tag, pattern.context, item)
            }
            None => self.overflow(pattern.peer, pattern.tag, pattern.context, item),
        }
        self.len += 1;
    }

    /// A pattern comes in its parts, so that the caller's can stay in registers.
    #[cold]
    fn overflow(&mut self, peer: Rank, tag: Tag, context: ContextId, item: T) {
        let entry = (Pattern { peer, tag, context }, item);
        if let Store::Indexed(indexed) = &mut self.store {
            indexed.push(entry);
        } else if self.len < MOST_SCANNED {
            self.store = Store::Spilled(self.iter().chain(repeat(entry)).take(2 * self.len.max(2)).collect());
        } else {
            let mut indexed = Box::<Indexed<T, OF_RECEIVES>>::default();
            self.iter().chain([entry]).for_each(|entry| indexed.push(entry));
            self.store = Store::Indexed(indexed);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        if let Store::Spilled(slots) = &self.store {
            prefetch(slots, 0, 4 * size_of::<(Pattern, T)>());
        }
    }

    /// Removes the oldest match.
    #[inline(always)]
    pub fn take(&mut self, wanted: Pattern) -> Option<(Pattern, T)> {
        self.take_if(wanted, |_| true)
    }

    /// Removes the oldest match, if that one passes the test.
    #[inline(always)]
    pub fn take_if(&mut self, wanted: Pattern, test: impl Fn(&(Pattern, T)) -> bool) -> Option<(Pattern, T)> {
        if self.len == 0 {
            return None;
        }
        let Some(few) = self.store.slots_mut().get_mut(..self.len) else {
            let (Pattern { peer, tag, context }, item) =
                self.take_indexed(wanted.peer, wanted.tag, wanted.context, test)?;
            return Some((Pattern { peer, tag, context }, item));
        };
        let mut place = 0;
        while !Self::matches(few.get(place)?.0, wanted) {
            place += 1;
        }
        few.get(place).filter(|entry| test(entry))?;
        self.len -= 1;
        close_gap(few, place)
    }

    #[cold]
    fn take_indexed(
        &mut self,
        peer: Rank,
        tag: Tag,
        context: ContextId,
        test: impl Fn(&(Pattern, T)) -> bool,
    ) -> Option<(Pattern, T)> {
        self.remove_indexed(|indexed| {
            indexed.oldest(Pattern { peer, tag, context }).filter(|age| test(&indexed.by_age[age]))
        })
    }

    pub fn peek(&mut self, wanted: Pattern) -> Option<(Pattern, T)> {
        match &mut self.store {
            Store::Indexed(indexed) => indexed.oldest(wanted).map(|age| indexed.by_age[&age]),
            _ => self.iter().find(|&(entry, _)| Self::matches(entry, wanted)),
        }
    }

    /// Removes the oldest entry that was pushed with this very pattern, and passes the test.
    pub fn remove(&mut self, pattern: Pattern, test: impl Fn(&T) -> bool) -> Option<T> {
        let Some(few) = self.store.slots_mut().get_mut(..self.len) else {
            return self.remove_indexed(|indexed| indexed.oldest_with(pattern, test)).map(|(_, item)| item);
        };
        let place = few.iter().position(|(theirs, item)| *theirs == pattern && test(item))?;
        self.len -= 1;
        close_gap(few, place).map(|(_, item)| item)
    }

    pub fn retain(&mut self, mut test: impl FnMut(&T) -> bool) {
        for (pattern, item) in std::mem::take(self).iter().filter(|(_, item)| test(item)) {
            self.push(pattern, item);
        }
    }

    /// The oldest items, as far as they are at hand.
    #[inline]
    pub fn first_few(&mut self) -> impl Iterator<Item = T> {
        self.store.slots_mut().iter().take(self.len.min(8)).map(|&(_, item)| item)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn newest(&self) -> Option<(Pattern, T)> {
        self.iter().next_back()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Pattern, T)> {
        let (few, many) = match &self.store {
            Store::Inline(slots) => (&slots[..self.len], None),
            Store::Spilled(slots) => (&slots[..self.len], None),
            Store::Indexed(indexed) => (&[][..], Some(indexed.by_age.values())),
        };
        few.iter().chain(many.into_iter().flatten()).copied()
    }

    #[inline(always)]
    fn matches(entry: Pattern, wanted: Pattern) -> bool {
        if OF_RECEIVES { entry.accepts(wanted) } else { wanted.accepts(entry) }
    }

    /// An index goes with its last entry.
    fn remove_indexed(
        &mut self,
        find: impl FnOnce(&mut Indexed<T, OF_RECEIVES>) -> Option<Age>,
    ) -> Option<(Pattern, T)> {
        let Store::Indexed(indexed) = &mut self.store else { return None };
        let entry = find(indexed).and_then(|age| indexed.remove(age))?;
        self.len -= 1;
        if self.len == 0 {
            *self = Self::default();
        }
        Some(entry)
    }
}

impl<T, const INLINE: usize, const OF_RECEIVES: bool> Store<T, INLINE, OF_RECEIVES> {
    #[inline(always)]
    fn slots_mut(&mut self) -> &mut [(Pattern, T)] {
        match self {
            Self::Inline(slots) => slots,
            Self::Spilled(slots) => slots,
            Self::Indexed(_) => &mut [],
        }
    }
}

/// Takes an entry out. For so few, this is quicker than `copy_within`.
#[inline(always)]
fn close_gap<T: Copy>(few: &mut [T], place: usize) -> Option<T> {
    let (&mut last, before) = few.split_last_mut()?;
    Some(before[place..].iter_mut().rfold(last, |later, slot| std::mem::replace(slot, later)))
}

impl<T, const OF_RECEIVES: bool> Indexed<T, OF_RECEIVES> {
    fn push(&mut self, (pattern, item): (Pattern, T)) {
        self.kinds |= u8::from(OF_RECEIVES) << pattern.wildcards();
        self.by_pattern.extend(Self::keys(self.kinds, pattern).map(|key| (key, self.next)));
        self.by_age.insert(self.next, (pattern, item));
        self.next += 1;
    }

    fn oldest(&mut self, wanted: Pattern) -> Option<Age> {
        if OF_RECEIVES {
            return among(self.kinds).filter_map(|open| self.ages(wanted.opened(open)).next()).min();
        }
        self.index(wanted.wildcards());
        self.ages(wanted).next()
    }

    fn oldest_with(&mut self, pattern: Pattern, test: impl Fn(&T) -> bool) -> Option<Age> {
        if !OF_RECEIVES {
            self.index(0);
        }
        self.ages(pattern).find(|age| test(&self.by_age[age].1))
    }

    fn remove(&mut self, age: Age) -> Option<(Pattern, T)> {
        let entry = self.by_age.remove(&age)?;
        Self::keys(self.kinds, entry.0).for_each(|key| _ = self.by_pattern.remove(&(key, age)));
        Some(entry)
    }

    fn keys(kinds: u8, entry: Pattern) -> impl Iterator<Item = Pattern> {
        among(if OF_RECEIVES { 1 } else { kinds }).map(move |open| entry.opened(open))
    }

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
