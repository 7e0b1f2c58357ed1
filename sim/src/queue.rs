//! The event queue: a radix heap, which suits time that only rises.
//!
//! An event waits at the level of the highest base-64 digit in which its time differs from now, in
//! the bucket of that digit. Buckets keep their order when they are spread over the levels below,
//! so a tie goes to the earlier insertion without a sequence number.

use std::mem;

use crate::Time;

const DIGIT_BITS: u32 = 6;
const BUCKETS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
/// A larger bucket is freed once empty, so that one burst does not hold memory for the whole run.
const LARGEST_KEPT: usize = 1024;

type Bucket<E> = Vec<(Time, E)>;

pub struct Queue<E> {
    now: Time,
    /// The events at `now`; those before `next_due` have been handed out.
    due: Bucket<E>,
    next_due: usize,
    buckets: Vec<Bucket<E>>,
    occupied: [u64; LEVELS],
    spare: Vec<Bucket<E>>,
    len: usize,
}

impl<E: Copy> Default for Queue<E> {
    fn default() -> Self {
        Self {
            now: Time::LAUNCH,
            due: Vec::new(),
            next_due: 0,
            buckets: (0..LEVELS * BUCKETS).map(|_| Vec::new()).collect(),
            occupied: [0; LEVELS],
            spare: Vec::new(),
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
    pub fn pop(&mut self) -> Option<E> {
        self.len = self.len.checked_sub(1)?;
        if self.next_due == self.due.len() {
            let (level, place) = self.vacate_earliest()?;
            if let [(at, event)] = self.buckets[place][..] {
                self.buckets[place].clear();
                self.now = at;
                return Some(event);
            }
            self.spread(level, place);
        }
        self.next_due += 1;
        Some(self.due[self.next_due - 1].1)
    }

    #[inline(always)]
    fn place(&mut self, at: Time, event: E) {
        let Some(highest_bit) = (at.0 ^ self.now.0).checked_ilog2() else {
            return self.due.push((at, event));
        };
        let level = highest_bit / DIGIT_BITS;
        let digit = (at.0 >> (level * DIGIT_BITS)) as usize % BUCKETS;
        let bucket = &mut self.buckets[level as usize * BUCKETS + digit];
        if bucket.capacity() == 0 {
            *bucket = self.spare.pop().unwrap_or_default();
        }
        bucket.push((at, event));
        self.occupied[level as usize] |= 1 << digit;
    }

    /// The level and the place of the earliest bucket, which the caller must empty.
    #[inline]
    fn vacate_earliest(&mut self) -> Option<(usize, usize)> {
        let level = self.occupied.iter().position(|&buckets| buckets != 0)?;
        let digit = self.occupied[level].trailing_zeros() as usize;
        self.occupied[level] &= !(1 << digit);
        Some((level, level * BUCKETS + digit))
    }

    /// Moves to the time of the bucket's earliest event, and makes all the events at that time due.
    fn spread(&mut self, level: usize, place: usize) {
        let mut earliest = mem::take(&mut self.buckets[place]);
        self.next_due = 0;
        if level == 0 {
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
            self.spare.push(earliest);
        }
    }
}
