//! The event queue: a radix heap, which suits time that only rises.
//!
//! An event waits at the level of the highest base-256 digit in which its time differs from now, in
//! the bucket of that digit. Buckets keep their order when they are spread over the levels below,
//! so a tie goes to the earlier insertion without a sequence number.

use std::mem;

use crate::Time;

const DIGIT_BITS: u32 = 8;
const BUCKETS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = (u64::BITS / DIGIT_BITS) as usize;
const WORD: usize = u64::BITS as usize;
/// A larger bucket is freed once empty, so that one burst does not hold memory for the whole run.
const LARGEST_KEPT: usize = 1024;

type Bucket<E> = Vec<(Time, E)>;

pub struct Queue<E> {
    now: Time,
    /// The events at `now`; those before `next_due` have been handed out.
    due: Bucket<E>,
    next_due: usize,
    /// Level after level, as far as any event has needed. So an earlier bucket has a lower place.
    buckets: Vec<Bucket<E>>,
    /// A bit for each bucket, and one for each word of those.
    occupied: [u64; LEVELS * BUCKETS / WORD],
    occupied_words: u32,
    /// Empty buckets. Each level has its own, or all would grow to the size that the highest needs.
    spare: [Vec<Bucket<E>>; LEVELS],
    len: usize,
}

impl<E: Copy> Default for Queue<E> {
    fn default() -> Self {
        Self {
            now: Time::LAUNCH,
            due: Vec::new(),
            next_due: 0,
            buckets: Vec::new(),
            occupied: [0; _],
            occupied_words: 0,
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

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// An estimate of the bytes held.
    pub fn footprint(&self) -> usize {
        2 * self.len * size_of::<(Time, E)>()
    }

    /// The events at this moment that have yet to be popped.
    #[inline]
    pub fn due(&self) -> impl ExactSizeIterator<Item = &E> {
        self.due[self.next_due..].iter().map(|(_, event)| event)
    }

    /// Schedules an event. A time in the past means now.
    #[inline]
    pub fn push(&mut self, at: Time, event: E) {
        self.len += 1;
        self.place(at.max(self.now), event);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<&E> {
        if self.next_due == self.due.len() {
            self.advance()?;
        }
        self.next_due += 1;
        self.len -= 1;
        Some(&self.due[self.next_due - 1].1)
    }

    #[inline(always)]
    fn place(&mut self, at: Time, event: E) {
        let Some(highest_bit) = (at.0 ^ self.now.0).checked_ilog2() else {
            return self.due.push((at, event));
        };
        let level = highest_bit / DIGIT_BITS;
        let place = level as usize * BUCKETS + (at.0 >> (level * DIGIT_BITS)) as usize % BUCKETS;
        if place >= self.buckets.len() {
            self.add_levels(place);
        }
        let bucket = &mut self.buckets[place];
        if bucket.capacity() == 0 {
            *bucket = self.spare[level as usize].pop().unwrap_or_default();
        }
        bucket.push((at, event));
        self.occupied[place / WORD] |= 1 << (place % WORD);
        self.occupied_words |= 1 << (place / WORD);
    }

    #[cold]
    fn add_levels(&mut self, place: usize) {
        self.buckets.resize_with((place + 1).next_multiple_of(BUCKETS), Vec::new);
    }

    /// Moves to the time of the earliest event, and makes all the events at that time due.
    #[inline]
    fn advance(&mut self) -> Option<()> {
        let word = self.occupied_words.trailing_zeros() as usize;
        let bits = self.occupied.get_mut(word)?;
        let place = word * WORD + bits.trailing_zeros() as usize;
        *bits &= *bits - 1;
        self.occupied_words ^= u32::from(*bits == 0) << word;

        let mut earliest = mem::take(&mut self.buckets[place]);
        self.next_due = 0;
        if place < BUCKETS {
            self.now = earliest[0].0;
            mem::swap(&mut self.due, &mut earliest);
        } else {
            self.now = earliest.iter().fold(Time::NEVER, |least, &(at, _)| least.min(at));
            self.due.clear();
            for &(at, event) in &earliest {
                self.place(at, event);
            }
        }
        if earliest.capacity() <= LARGEST_KEPT {
            earliest.clear();
            self.spare[place / BUCKETS].push(earliest);
        }
        Some(())
    }
}
