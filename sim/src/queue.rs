//! The event queue: a radix heap, which suits time that only rises.
//!
//! An event waits at the level of the highest base-256 digit in which its time differs from now, in the bucket of that
//! digit. Buckets keep their order when they are spread over the levels below, so a tie goes to the earlier insertion
//! without a sequence number. The lowest level moves nothing: its events stay in one vector, and are linked by time.

use std::mem;

use crate::Time;

const DIGIT_BITS: u32 = 8;
const BUCKETS: usize = 1 << DIGIT_BITS;
/// Above the lowest.
const LEVELS: usize = (u64::BITS / DIGIT_BITS) as usize - 1;
const WORD: usize = u64::BITS as usize;
/// A larger bucket is freed once empty, so that one burst does not hold memory for the whole run.
const LARGEST_KEPT: usize = 1024;
const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Entry<E> {
    at: Time,
    /// In the window: the next at the same time.
    next: u32,
    event: E,
}

/// A set of so many words of bits.
struct Occupied<const WORDS: usize> {
    bits: [u64; WORDS],
    words: u32,
}

pub struct Queue<E> {
    now: Time,
    /// The events whose time differs from now in its lowest digit alone, with those that were popped.
    window: Vec<Entry<E>>,
    /// For each such time that is occupied, its first and last event.
    lists: [(u32, u32); BUCKETS],
    listed: Occupied<{ BUCKETS / WORD }>,
    /// Level after level, so an earlier bucket has a lower place. An occupied one holds the index of its vector.
    buckets: [u16; LEVELS * BUCKETS],
    occupied: Occupied<{ LEVELS * BUCKETS / WORD }>,
    vectors: Vec<Vec<Entry<E>>>,
    /// Empty vectors. Each level has its own, or all would grow to the size that the highest needs.
    spare: [Vec<u16>; LEVELS],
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

    #[inline(always)]
    fn remove_first(&mut self, first: usize) {
        let bits = &mut self.bits[first / WORD];
        *bits &= *bits - 1;
        self.words ^= u32::from(*bits == 0) << (first / WORD);
    }
}

impl<E: Copy> Default for Queue<E> {
    fn default() -> Self {
        Self {
            now: Time::LAUNCH,
            window: Vec::new(),
            lists: [(0, 0); _],
            listed: Occupied::NONE,
            buckets: [0; _],
            occupied: Occupied::NONE,
            vectors: Vec::new(),
            spare: Default::default(),
            len: 0,
        }
    }
}

impl<E: Copy> Queue<E> {
    /// The time of the event that was popped last.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// An estimate of the bytes held.
    pub fn footprint(&self) -> usize {
        2 * (self.len + self.window.len()) * size_of::<Entry<E>>()
    }

    /// Some of the events that come next.
    #[inline]
    pub fn due(&self) -> impl Iterator<Item = &E> {
        let first =
            self.listed.first().and_then(|digit| self.window.get(self.lists[digit % BUCKETS].0 as usize));
        std::iter::successors(first, |entry| self.window.get(entry.next as usize)).map(|entry| &entry.event)
    }

    /// Schedules an event. A time in the past means now.
    #[inline(always)]
    pub fn push(&mut self, at: Time, event: E) {
        let at = at.max(self.now);
        self.len += 1;
        self.vector_for(at).push(Entry { at, next: END, event });
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<&E> {
        let digit = match self.listed.first() {
            Some(digit) => digit,
            None => self.advance()?,
        };
        let first = &mut self.lists[digit % BUCKETS].0;
        let entry = &self.window[*first as usize];
        (*first, self.now, self.len) = (entry.next, entry.at, self.len - 1);
        if entry.next == END {
            self.listed.remove_first(digit);
        }
        Some(&entry.event)
    }

    /// The vector onto which an event at this time must be pushed next.
    #[inline]
    fn vector_for(&mut self, at: Time) -> &mut Vec<Entry<E>> {
        let Some(highest_bit) = ((at.0 ^ self.now.0) >> DIGIT_BITS).checked_ilog2() else {
            self.link(at, self.window.len() as u32);
            return &mut self.window;
        };
        let level = highest_bit / DIGIT_BITS;
        let place = level as usize * BUCKETS + (at.0 >> ((level + 1) * DIGIT_BITS)) as usize % BUCKETS;
        if self.occupied.insert(place) {
            self.buckets[place] = self.spare[level as usize].pop().unwrap_or_else(|| {
                self.vectors.push(Vec::new());
                self.vectors.len() as u16 - 1
            });
        }
        &mut self.vectors[usize::from(self.buckets[place])]
    }

    #[inline(always)]
    fn link(&mut self, at: Time, index: u32) {
        let digit = at.0 as usize % BUCKETS;
        let (first, last) = &mut self.lists[digit];
        match self.listed.insert(digit) {
            true => *first = index,
            false => self.window[*last as usize].next = index,
        }
        *last = index;
    }

    /// Moves the window to the earliest event, and gives its lowest digit.
    #[inline(never)]
    fn advance(&mut self) -> Option<usize> {
        let place = self.occupied.first()?;
        self.occupied.remove_first(place);
        let index = self.buckets[place];
        let mut earliest = mem::take(&mut self.vectors[usize::from(index)]);
        self.window.clear();
        if place < BUCKETS {
            mem::swap(&mut self.window, &mut earliest);
            for index in 0..self.window.len() {
                self.link(self.window[index].at, index as u32);
            }
        } else {
            self.now = earliest.iter().fold(Time::NEVER, |least, entry| least.min(entry.at));
            for entry in earliest.drain(..) {
                self.vector_for(entry.at).push(entry);
            }
        }
        if earliest.capacity() <= LARGEST_KEPT {
            self.vectors[usize::from(index)] = earliest;
        }
        self.spare[place / BUCKETS].push(index);
        self.listed.first()
    }
}
