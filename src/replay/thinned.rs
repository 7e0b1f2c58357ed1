//! A stream of any length, cut down to what lies near a few moments.

use std::collections::VecDeque;

use rankfall_sim::Time;

/// The times that matter most, in order.
#[derive(Clone)]
pub struct Moments(Vec<Time>);

impl Moments {
    const MOST: usize = 48;

    /// The first of many count.
    pub fn new(wanted: impl IntoIterator<Item = Time>) -> Self {
        let mut times = Vec::new();
        for time in wanted {
            if let (Err(place), true) = (times.binary_search(&time), times.len() < Self::MOST) {
                times.insert(place, time);
            }
        }
        Self(times)
    }

    /// How many come before this time.
    fn before(&self, time: Time) -> usize {
        self.0.partition_point(|&moment| moment < time)
    }

    /// Whether one falls after `from`, and no later than `to`.
    pub fn within(&self, from: Time, to: Time) -> bool {
        self.0.get(self.before(Time(from.0.saturating_add(1)))).is_some_and(|&moment| moment <= to)
    }

    /// Rounds up to one of a few times, which lie closest together just after a moment, and never passes one.
    pub fn round_up(&self, time: Time) -> Time {
        let place = self.before(time);
        let start = place.checked_sub(1).map_or(Time::LAUNCH, |last| self.0[last]);
        let since = (time - start).0;
        // Ranks start long after the launch, and close together.
        let bits = if start == Time::LAUNCH { 7 } else { 2 };
        let grain = 1 << since.max(1).ilog2().saturating_sub(bits);
        let rounded = Time(start.0.saturating_add(since.div_ceil(grain).saturating_mul(grain)));
        self.0.get(place).map_or(rounded, |&next| rounded.min(next))
    }
}

/// Keeps everything while it fits, and then equally much from both ends of each stretch between moments.
pub struct Thinned<T> {
    moments: Moments,
    stretches: Vec<Stretch<T>>,
    room: usize,
    held: usize,
    each_end: usize,
}

struct Stretch<T> {
    first: Vec<T>,
    last: VecDeque<T>,
}

impl<T> Thinned<T> {
    pub fn new(moments: Moments, room: usize) -> Self {
        let empty = |_| Stretch { first: Vec::new(), last: VecDeque::new() };
        Self { stretches: (0..=moments.0.len()).map(empty).collect(), moments, room, held: 0, each_end: room }
    }

    pub fn push(&mut self, time: Time, item: T) {
        let stretch = &mut self.stretches[self.moments.before(time)];
        if stretch.first.len() < self.each_end {
            stretch.first.push(item);
        } else {
            stretch.last.push_back(item);
        }
        self.held = self.held + 1 - stretch.trim(self.each_end);
        while self.held > self.room {
            self.each_end = self.each_end * 7 / 8;
            self.held -= self.stretches.iter_mut().map(|stretch| stretch.trim(self.each_end)).sum::<usize>();
        }
    }

    pub fn into_items(self) -> impl Iterator<Item = T> {
        self.stretches.into_iter().flat_map(|stretch| stretch.first.into_iter().chain(stretch.last))
    }
}

impl<T> Stretch<T> {
    /// Drops the middle, and says how many that was.
    fn trim(&mut self, each_end: usize) -> usize {
        for item in self.first.drain(each_end.min(self.first.len())..).rev() {
            self.last.push_front(item);
        }
        self.last.drain(..self.last.len().saturating_sub(each_end)).count()
    }
}
