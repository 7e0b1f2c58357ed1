//! Tests and probes that find nothing. A program may make millions, so most are answered here.
//!
//! Each moves the clock, by more as the loop goes on. Each question is put to the simulator once in a round, and a
//! round lasts an eighth of the loop's time so far. MPI allows that delay: it promises only that a poll succeeds in
//! the end. Past the deadline a loop is late. It may still have a bound of its own, so it gets an allowance of polls,
//! and only then is it taken for a wait.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::Serialized;
use super::audit::signals;
use super::link::{self, Answer};
use super::os::clock;
use crate::protocol::{Context, Envelope, Message, Order, Polls, Ticket, Unit};

const FIRST_POLL: u64 = 100;
const LONGEST_POLL: u64 = 1_000_000;
/// The allowance of the first rank to be late. That of the nth is less by n squared, so that their sum is bounded.
const MOST_ALLOWED: u64 = 30_000_000;
const LEAST_ALLOWED: u64 = 50_000;
/// With [`Polls::Early`], the first poll of so many loops waits so long for what it looks for.
const EARLY_LOOPS: u64 = 100;
const EARLY_WAIT: u64 = 10_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Probe(Context, Option<u32>, Option<u32>),
    /// The first of the tickets, and their number.
    Test(Ticket, usize),
    /// Whether another rank has changed memory, of which the simulator sees nothing.
    Memory,
}

/// Of the polls in a row that have found nothing.
struct Streak {
    polls: Cell<u64>,
    late_polls: Cell<u64>,
    allowed: Cell<u64>,
    since: Cell<u64>,
    round_ends: Cell<u64>,
    readings: Cell<u64>,
    /// Whether any loop has read the clock.
    keeps_time: Cell<bool>,
    /// Since the last poll.
    has_yielded: Cell<bool>,
    asked: RefCell<BTreeSet<Question>>,
}

static STREAK: Serialized<Streak> = Serialized(Streak {
    polls: Cell::new(0),
    late_polls: Cell::new(0),
    allowed: Cell::new(0),
    since: Cell::new(0),
    round_ends: Cell::new(0),
    readings: Cell::new(0),
    keeps_time: Cell::new(false),
    has_yielded: Cell::new(false),
    asked: RefCell::new(BTreeSet::new()),
});

/// The loop has ended by itself. Other ranks may run the same one, so they are allowed as much.
pub fn note_progress() {
    if let late_polls @ 1.. = STREAK.late_polls.get()
        && late_polls < STREAK.allowed.get()
    {
        link::with_header(|header| header.longest_late_loop.fetch_max(late_polls, Relaxed));
    }
    note_success();
}

pub fn note_success() {
    STREAK.polls.set(0);
    if STREAK.late_polls.take() > 0 {
        link::with_header(|header| header.late_ranks.fetch_sub(1, Relaxed));
    }
}

/// `order` makes the order that gives up after so long. The caller [notes](note_success) a success.
pub fn poll(question: Question, order: impl FnOnce(u64) -> Order) -> Answer {
    static WAITED: Serialized<Cell<u64>> = Serialized(Cell::new(0));
    signals::note_traffic();
    let Some(mut within) = STREAK.step(question) else { return Answer::default() };
    let is_first = STREAK.polls.get() == 1 && question != Question::Memory;
    if manner() == Polls::Early && is_first && WAITED.replace(WAITED.get() + 1) < EARLY_LOOPS {
        within = within.saturating_add(EARLY_WAIT);
    }
    link::queue(&order(within), |_| Ok(()));
    link::await_answer()
}

pub fn manner() -> Polls {
    link::welcome().map_or(Polls::Prompt, |job| job.polls)
}

/// The sources and tags of the messages that a probe has found, and no receive has taken. The rank knows of them.
static PROBED: Serialized<RefCell<BTreeSet<(u32, u32)>>> = Serialized(RefCell::new(BTreeSet::new()));

pub fn note_probed(envelope: Envelope) {
    PROBED.borrow_mut().extend((manner() == Polls::Late).then_some((envelope.source, envelope.tag)));
}

pub fn note_received(envelope: Envelope) {
    PROBED.borrow_mut().remove(&(envelope.source, envelope.tag));
}

/// With [`Polls::Late`], a probe finds nothing the first time that it is made, and the first time after each find.
pub fn probe(question: Question, order: impl FnOnce(u64) -> Order) -> Answer {
    static DENIED: Serialized<RefCell<BTreeSet<Question>>> = Serialized(RefCell::new(BTreeSet::new()));
    if manner() == Polls::Late && PROBED.borrow().is_empty() && DENIED.borrow_mut().insert(question) {
        return Answer::default();
    }
    let answer = poll(question, order);
    answer.found.inspect(|_| _ = DENIED.borrow_mut().remove(&question));
    answer
}

/// Lets other ranks run, and serves what they ask of this one's windows.
pub fn idle() {
    // No program can send with this tag.
    let message =
        Message { context: Context(0), peer: None, tag: Some(u32::MAX - 1), size: 0, unit: Unit::Byte };
    let own = link::welcome().zip(super::os::identity()).map(|(_, identity)| identity.rank);
    poll(Question::Memory, |within| Order::Probe {
        message: Message { peer: own, ..message },
        within: Some(within),
    });
}

/// A loop that polls between its yields lets others run anyway, and its poll tells whom it waits for.
pub fn yield_turn() {
    if STREAK.polls.get() == 0 || STREAK.has_yielded.get() {
        idle();
    }
    STREAK.has_yielded.set(true);
}

impl Streak {
    /// How long the simulator is to look, if it is to be asked.
    fn step(&self, question: Question) -> Option<u64> {
        let (job, polls) = (link::welcome()?, self.polls.replace(self.polls.get() + 1));
        if polls == 0 {
            self.since.set(clock::peek());
            self.round_ends.set(0);
        }
        let lasted = clock::peek().saturating_sub(self.since.get());
        let is_late = lasted > job.deadline;
        let excess = is_late.then(|| self.spend_allowance()).flatten();
        // A loop that reads the clock may be waiting for any time, and one that reads memory for any store.
        let has_read_clock = self.readings.replace(clock::readings()) != clock::readings();
        if has_read_clock && polls > 0 && !self.keeps_time.replace(true) {
            link::write(&Order::KeepsTime, |_| Ok(()));
        }
        let may_end_unprompted = self.has_yielded.take() || has_read_clock || question == Question::Memory;
        let now = clock::advance(match (excess, may_end_unprompted) {
            (Some(_), true) => LONGEST_POLL.max(lasted / 4096),
            // Time for the loops with more allowance to end, and to show that this one may.
            (Some(0), false) => 2 * MOST_ALLOWED * FIRST_POLL,
            (_, false) if is_late => FIRST_POLL,
            _ => LONGEST_POLL.min(FIRST_POLL * (1 + polls.saturating_mul(job.size.into()) / 4096)),
        });
        if excess > Some(LEAST_ALLOWED) && !may_end_unprompted {
            self.late_polls.set(self.allowed.get());
            self.asked.borrow_mut().clear();
            link::take_uncharged();
            return Some(u64::MAX);
        }
        // Late polls are brief but take real time, and every question is asked once more before the wait.
        let is_due = is_late && self.late_polls.get().is_multiple_of(LEAST_ALLOWED) || excess == Some(0);
        if is_due || now >= self.round_ends.get() {
            self.round_ends.set(now + lasted / 8);
            self.asked.borrow_mut().clear();
        }
        self.asked.borrow_mut().insert(question).then(link::take_uncharged)
    }

    /// How many polls the loop has made beyond its allowance.
    fn spend_allowance(&self) -> Option<u64> {
        let late_polls = self.late_polls.get() + 1;
        if self.late_polls.replace(late_polls) == 0 {
            let nth = link::with_header(|header| header.late_ranks.fetch_add(1, Relaxed)).saturating_add(1);
            self.allowed.set((MOST_ALLOWED / nth / nth).max(LEAST_ALLOWED));
        }
        if late_polls == self.allowed.get() + 1 {
            let proven = link::with_header(|header| header.longest_late_loop.load(Relaxed)).saturating_mul(4);
            self.allowed.set(self.allowed.get().max(proven.min(MOST_ALLOWED)));
        }
        late_polls.checked_sub(self.allowed.get())
    }
}
