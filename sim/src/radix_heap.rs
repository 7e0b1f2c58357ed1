//! A radix heap, which suits time that only rises.
//!
//! An event waits at the level of the highest digit in which its time differs from now, in the bucket of that
//! digit. Buckets keep their order when they are spread over the levels below, so a tie goes to the earlier insertion
//! without a sequence number. The lowest level moves nothing: its events stay in one vector, and are linked by time.

use std::hint::select_unpredictable;
use std::mem;

use crate::{Time, prefetch};

/// The lowest digit is the widest, so that an event within a few microseconds is seldom moved.
const WINDOW_BITS: u32 = 12;
const WINDOW: usize = 1 << WINDOW_BITS;
const DIGIT_BITS: u32 = 8;
const BUCKETS: usize = 1 << DIGIT_BITS;
/// Above the lowest.
const LEVELS: usize = (u64::BITS - WINDOW_BITS).div_ceil(DIGIT_BITS) as usize;
const WORD: usize = u64::BITS as usize;
/// A larger bucket is freed once empty, so that one burst does not hold memory for the whole run.
const LARGEST_KEPT: usize = 1024;
/// The lists are read in rising order, and asked into the cache this far ahead.
const LISTS_AHEAD: usize = 32;
const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Entry<E> {
    /// In a bucket, its time. In the window, whose lists give the time: the next in its list, or the next vacant one.
    key: u64,
    event: E,
}

impl<E> Entry<E> {
    #[inline(always)]
    fn next(&self) -> u32 {
        self.key as u32
    }
}

/// A set of so many words of bits.
struct Occupied<const WORDS: usize> {
    bits: [u64; WORDS],
    words: u64,
}

pub struct RadixHeap<E> {
    /// Its lowest digit is not kept up.
    now: Time,
    /// The events whose time differs from now in its lowest digit alone.
    window: Vec<Entry<E>>,
    /// The place in the window that was popped last, and is filled next.
    vacant: u32,
    /// For each such time that is occupied, its first and last event.
    lists: [(u32, u32); WINDOW],
    listed: Occupied<{ WINDOW / WORD }>,
    /// The first that is listed, or [`WINDOW`] if none is.
    earliest: usize,
    /// Level after level, so an earlier bucket has a lower place.
    buckets: Vec<Vec<Entry<E>>>,
    occupied: Occupied<{ LEVELS * BUCKETS / WORD }>,
    /// Empty vectors. Each level has its own, or all would grow to the size that the highest needs.
    spare: [Vec<Vec<Entry<E>>>; LEVELS],
    len: usize,
}

impl<const WORDS: usize> Occupied<WORDS> {
    const NONE: Self = Self { bits: [0; WORDS], words: 0 };

    /// Says whether it was not there.
    #[inline(always)]
    fn insert(&mut self, place: usize) -> bool {
        let (word, bit) = (&mut self.bits[place / WORD], 1 << (place % WORD));
        let is_new = *word & bit == 0;
        *word |= bit;
        self.words |= 1 << (place / WORD);
        is_new
    }

    #[inline(always)]
    fn first(&self) -> Option<usize> {
        let word = self.words.trailing_zeros() as usize;
        self.bits.get(word).map(|bits| word * WORD + bits.trailing_zeros() as usize)
    }

    /// The place after the first, or else the start of the next word.
    #[inline(always)]
    fn next_in_word(&self, first: usize) -> usize {
        let bits = self.bits[first / WORD % WORDS];
        first / WORD * WORD + (bits & bits.wrapping_sub(1)).trailing_zeros() as usize
    }

    #[inline(always)]
    fn remove_first(&mut self, first: usize) {
        let bits = &mut self.bits[first / WORD];
        *bits &= *bits - 1;
        self.words ^= u64::from(*bits == 0) << (first / WORD);
    }
}

impl<E: Copy> RadixHeap<E> {
    pub fn new(now: Time) -> Self {
        Self {
            now,
            window: Vec::new(),
            vacant: END,
            lists: [(0, 0); _],
            listed: Occupied::NONE,
            earliest: WINDOW,
            buckets: vec![Vec::new(); LEVELS * BUCKETS],
            occupied: Occupied::NONE,
            spare: Default::default(),
            len: 0,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// An estimate of the bytes held.
    pub fn footprint(&self) -> usize {
        2 * (self.len + self.window.len()) * size_of::<Entry<E>>()
    }

    /// The earliest event, if that is within the window. The one after it is asked into the cache.
    #[inline(always)]
    pub fn upcoming(&self) -> Option<&E> {
        let digit = self.earliest;
        let entry = self.window.get(self.lists.get(digit)?.0 as usize)?;
        let later = self.lists[self.listed.next_in_word(digit) % WINDOW].0;
        let next = select_unpredictable(entry.next() == END, later, entry.next());
        prefetch(&self.window, next as usize, size_of::<Entry<E>>());
        prefetch(&self.lists, (digit + LISTS_AHEAD) % WINDOW, 1);
        Some(&entry.event)
    }

    /// `at` is not in the past.
    #[inline(always)]
    pub fn push(&mut self, at: Time, event: E) {
        self.len += 1;
        let entry = Entry { key: self.key(at), event };
        match self.refill(at) {
            Some(vacant) => *vacant = entry,
            None => {
                let vector = self.vector_for(at);
                vector.push(entry);
                prefetch(vector, vector.len(), 2 * size_of::<Entry<E>>());
            }
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(Time, &E)> {
        if self.earliest >= WINDOW {
            self.advance()?;
        }
        let digit = self.earliest;
        let first = &mut self.lists[digit % WINDOW].0;
        let entry = &mut self.window[*first as usize];
        let popped = mem::replace(first, entry.next());
        entry.key = mem::replace(&mut self.vacant, popped).into();
        self.len -= 1;
        if *first == END {
            self.listed.remove_first(digit);
            self.earliest = self.listed.first().unwrap_or(WINDOW);
        }
        Some((Time(self.now.0 >> WINDOW_BITS << WINDOW_BITS | digit as u64), &entry.event))
    }

    #[inline(always)]
    fn is_in_window(&self, at: Time) -> bool {
        (at.0 ^ self.now.0) >> WINDOW_BITS == 0
    }

    /// That of a new entry.
    #[inline(always)]
    fn key(&self, at: Time) -> u64 {
        if self.is_in_window(at) { END.into() } else { at.0 }
    }

    /// A vacant place for an event at this time, if that is within the window.
    #[inline]
    fn refill(&mut self, at: Time) -> Option<&mut Entry<E>> {
        let index = self.vacant;
        if !self.is_in_window(at) || index == END {
            return None;
        }
        self.vacant = self.window[index as usize].next();
        self.link(at, index);
        Some(&mut self.window[index as usize])
    }

    /// The vector onto which an event at this time must be pushed next.
    #[inline]
    fn vector_for(&mut self, at: Time) -> &mut Vec<Entry<E>> {
        let digits = at.0 >> WINDOW_BITS;
        let place = match digits ^ self.now.0 >> WINDOW_BITS {
            0 => {
                self.link(at, self.window.len() as u32);
                return &mut self.window;
            }
            1..=0xff => digits as usize % BUCKETS,
            differing => {
                let level = differing.ilog2() / DIGIT_BITS;
                level as usize * BUCKETS + (digits >> (level * DIGIT_BITS)) as usize % BUCKETS
            }
        };
        if self.buckets[place].is_empty() {
            self.open_bucket(place);
        }
        &mut self.buckets[place]
    }

    #[inline(never)]
    fn open_bucket(&mut self, place: usize) {
        self.occupied.insert(place);
        self.buckets[place] = self.spare[place / BUCKETS].pop().unwrap_or_default();
    }

    /// Whether the list is new cannot be foreseen, so there is no branch: a list's first entry is linked to itself, and
    /// the caller then sets its key.
    #[inline(always)]
    fn link(&mut self, at: Time, index: u32) {
        let digit = at.0 as usize % WINDOW;
        let (first, last) = &mut self.lists[digit];
        let is_new = self.listed.insert(digit);
        *first = select_unpredictable(is_new, index, *first);
        let before = select_unpredictable(is_new, index, mem::replace(last, index));
        if let Some(entry) = self.window.get_mut(before as usize) {
            entry.key = index.into();
        }
        self.earliest = self.earliest.min(digit);
    }

    /// Moves the window to the earliest event, if there is one.
    #[inline(never)]
    fn advance(&mut self) -> Option<()> {
        let place = self.occupied.first()?;
        self.occupied.remove_first(place);
        let mut earliest = mem::take(&mut self.buckets[place]);
        self.window.clear();
        self.vacant = END;
        if place < BUCKETS {
            mem::swap(&mut self.window, &mut earliest);
            self.now = Time(self.window[0].key);
            for index in 0..self.window.len() {
                self.link(Time(self.window[index].key), index as u32);
                self.window[index].key = END.into();
            }
        } else {
            self.now = earliest.iter().fold(Time::NEVER, |least, entry| least.min(Time(entry.key)));
            for Entry { key, event } in earliest.drain(..) {
                let entry = Entry { key: self.key(Time(key)), event };
                self.vector_for(Time(key)).push(entry);
            }
        }
        if earliest.capacity() <= LARGEST_KEPT {
            self.spare[place / BUCKETS].push(earliest);
        }
        Some(())
    }
}
