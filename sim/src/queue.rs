//! The event queue. Events leave by time, and a tie goes to the earlier insertion.
//!
//! A small job's few events stay in a sorted vector. Once there are more, a radix heap takes over for good.

use crate::Time;
use crate::radix_heap::RadixHeap;

/// Past this, an insertion into a sorted vector would move too much.
const FEW: usize = 32;
/// With those that have been popped.
const LONGEST: usize = 2 * FEW;

pub struct Queue<E> {
    now: Time,
    /// Those before `popped` have left.
    few: Vec<(Time, E)>,
    popped: usize,
    many: Option<Box<RadixHeap<E>>>,
}

impl<E: Copy> Default for Queue<E> {
    fn default() -> Self {
        Self { now: Time::LAUNCH, few: Vec::with_capacity(LONGEST), popped: 0, many: None }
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
        self.many.as_ref().map_or(self.few.len() - self.popped, |many| many.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// An estimate of the bytes held.
    pub fn footprint(&self) -> usize {
        self.many.as_ref().map_or(0, |many| many.footprint())
    }

    /// The event that is likely to come next, if more than `crowd` are waiting.
    #[inline(always)]
    pub fn upcoming(&self, crowd: usize) -> Option<&E> {
        self.many.as_ref().filter(|many| many.len() > crowd)?.upcoming()
    }

    /// Schedules an event. A time in the past means now.
    #[inline(always)]
    pub fn push(&mut self, at: Time, event: E) {
        let at = at.max(self.now);
        if let Some(many) = &mut self.many {
            return many.push(at, event);
        }
        let is_last = self.few.last().is_none_or(|&(last, _)| last <= at);
        self.few.push((at, event));
        if !is_last {
            self.sort_last();
        }
        if self.few.len() == LONGEST {
            self.make_room();
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<&E> {
        let (at, event) = match &mut self.many {
            Some(many) => many.pop()?,
            None => {
                let (at, event) = self.few.get(self.popped)?;
                self.popped += 1;
                (*at, event)
            }
        };
        self.now = at;
        Some(event)
    }

    #[inline(never)]
    fn sort_last(&mut self) {
        let few = &mut self.few[self.popped..];
        let Some(&new) = few.last() else { return };
        let mut place = few.len() - 1;
        while place > 0 && few[place - 1].0 > new.0 {
            few[place] = few[place - 1];
            place -= 1;
        }
        few[place] = new;
    }

    #[cold]
    fn make_room(&mut self) {
        self.few.drain(..std::mem::take(&mut self.popped));
        if self.few.len() > FEW {
            let many = self.many.insert(Box::new(RadixHeap::new(self.now)));
            self.few.drain(..).for_each(|(at, event)| many.push(at, event));
        }
    }
}
