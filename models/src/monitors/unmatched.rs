//! The messages that are sent and not yet matched, by receiver.
//!
//! Every message comes and goes here, and a scan that ends at another place each time costs a mispredicted branch. So
//! a receiver's oldest few lie in fixed slots, which are all compared at once. The rest wait in a queue behind them.

use rankfall_sim::{Dense, id};

use crate::Rank;
use crate::event::{ContextId, Envelope, Serial};
use crate::match_queue::{Messages, Pattern};
use crate::spec::Tag;

const SLOTS: usize = 4;
/// The sender of a vacant slot.
const NOBODY: Rank = Rank::ANY;

id! { struct QueueId(u32); }

type Queue = Messages<Serial, SLOTS>;

pub struct Unmatched {
    oldest: Dense<Rank, Slots>,
    /// No slot is filled while a receiver has a queue, so all in its queue are newer than those in its slots.
    queue_of: Dense<Rank, Option<QueueId>>,
    queues: Dense<QueueId, Queue>,
    /// Empty queues, which keep their room.
    spare: Vec<QueueId>,
    newest: Serial,
}

/// In no order. They fill one line of the cache.
#[repr(align(64))]
struct Slots {
    senders: [Rank; SLOTS],
    messages: [(Serial, Tag, ContextId); SLOTS],
}

impl Slots {
    /// A bit for each slot that has this sender.
    #[inline(always)]
    fn of(&self, sender: Rank) -> u32 {
        (0..SLOTS).fold(0, |bits, slot| bits | u32::from(self.senders[slot] == sender) << slot)
    }

    /// A bit for each slot whose message was sent no later than this one.
    #[inline(never)]
    fn up_to(&self, serial: Serial, newest: Serial) -> u32 {
        let is_as_old = |slot: usize| age(self.messages[slot].0, newest) >= age(serial, newest);
        (0..SLOTS).fold(0, |bits, slot| bits | u32::from(is_as_old(slot)) << slot)
    }

    fn entries(&self) -> impl Iterator<Item = (Pattern, Serial)> {
        let all = self.senders.into_iter().zip(self.messages);
        all.map(|(peer, (serial, tag, context))| (Pattern { peer, tag, context }, serial))
    }
}

/// Serials wrap, so they are compared by how far back they lie. That holds until 2³² more messages have been sent.
fn age(serial: Serial, newest: Serial) -> u32 {
    newest.0.wrapping_sub(serial.0)
}

#[inline(always)]
fn first(slots: u32) -> usize {
    slots.trailing_zeros() as usize % SLOTS
}

impl Unmatched {
    pub fn new(ranks: usize) -> Self {
        let vacant = |_| Slots { senders: [NOBODY; _], messages: Default::default() };
        Self {
            oldest: Dense::from_fn(ranks, vacant),
            queue_of: Dense::from_fn(ranks, |_| None),
            queues: Dense::default(),
            spare: Vec::new(),
            newest: Serial::default(),
        }
    }

    #[inline]
    pub fn prefetch(&self, to: Rank) {
        self.oldest.prefetch(to);
    }

    #[inline(always)]
    pub fn insert(&mut self, &Envelope { serial, from, to, context, tag, .. }: &Envelope) {
        self.newest = serial;
        let slots = &mut self.oldest[to];
        let vacant = slots.of(NOBODY);
        if vacant == 0 || self.queue_of[to].is_some() {
            return self.enqueue(to, from, tag, context, serial);
        }
        (slots.senders[first(vacant)], slots.messages[first(vacant)]) = (from, (serial, tag, context));
    }

    /// A pattern comes in its parts, so that it can stay in registers.
    #[inline(never)]
    fn enqueue(&mut self, to: Rank, peer: Rank, tag: Tag, context: ContextId, serial: Serial) {
        let queue = *self.queue_of[to]
            .get_or_insert_with(|| self.spare.pop().unwrap_or_else(|| self.queues.push(Queue::default())));
        self.queues[queue].push(Pattern { peer, tag, context }, serial);
    }

    /// Removes a message if it is in a slot and is its sender's oldest, and says whether it did.
    #[inline(always)]
    pub fn remove_if_first(&mut self, &Envelope { serial, from, to, context, tag, .. }: &Envelope) -> bool {
        let slots = &mut self.oldest[to];
        let mut theirs = slots.of(from);
        if theirs.count_ones() > 1 {
            theirs &= slots.up_to(serial, self.newest);
        }
        let is_first = theirs.is_power_of_two() && slots.messages[first(theirs)] == (serial, tag, context);
        if is_first {
            slots.senders[first(theirs)] = NOBODY;
        }
        is_first
    }

    /// The same for one whose sender has none in a slot, if it is the oldest in the queue that has a wanted tag.
    #[inline(always)]
    pub fn dequeue_if_first(&mut self, to: Rank, message: (Pattern, Serial), wanted: Tag) -> bool {
        let wanted = Pattern { tag: wanted, ..message.0 };
        self.oldest[to].of(wanted.peer) == 0
            && self.dequeue(to, |queue| queue.take_if(wanted, |&oldest| oldest == message).is_some())
    }

    /// Says whether it was there. `pattern` is the message's own.
    pub fn remove(&mut self, to: Rank, pattern: Pattern, serial: Serial) -> bool {
        let slot = self.oldest[to].entries().position(|entry| entry == (pattern, serial));
        if let Some(slot) = slot {
            self.oldest[to].senders[slot] = NOBODY;
            return true;
        }
        self.dequeue(to, |queue| queue.remove(pattern, |&sent| sent == serial).is_some())
    }

    #[inline(always)]
    fn dequeue(&mut self, to: Rank, remove: impl FnOnce(&mut Queue) -> bool) -> bool {
        let Some(queue) = self.queue_of[to] else { return false };
        let was_there = remove(&mut self.queues[queue]);
        if self.queues[queue].is_empty() {
            self.spare.push(queue);
            self.queue_of[to] = None;
        }
        was_there
    }

    /// The message that a receive from one sender ought to take.
    pub fn oldest(&mut self, to: Rank, wanted: Pattern) -> Option<Serial> {
        let fitting = self.oldest[to].entries().filter(|&(pattern, _)| wanted.accepts(pattern));
        let in_slots = fitting.max_by_key(|&(_, serial)| age(serial, self.newest));
        in_slots.or_else(|| self.queues[self.queue_of[to]?].peek(wanted)).map(|(_, serial)| serial)
    }

    pub fn contains(&self, serial: Serial, from: Rank, to: Rank) -> bool {
        let queued = self.queue_of[to].into_iter().flat_map(|queue| self.queues[queue].iter());
        self.oldest[to].entries().chain(queued).any(|(pattern, sent)| (pattern.peer, sent) == (from, serial))
    }
}
