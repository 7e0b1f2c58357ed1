//! Tests and probes that find nothing. A program may make millions, so most are answered here.
//!
//! Each moves the clock, by more as the loop goes on. Each question is put to the simulator once in a round, and a
//! round lasts an eighth of the loop's time so far. MPI allows that delay: it promises only that a poll succeeds in
//! the end. Past the deadline, the loop is taken for a wait.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use super::Serialized;
use super::link::{self, Answer};
use super::os::clock;
use crate::protocol::{Context, Message, Order, Ticket, Unit};

const FIRST_POLL: u64 = 100;
const LONGEST_POLL: u64 = 1_000_000;
/// A loop may have a bound of its own that lies past the deadline, so a job's ranks share this many more, brief again.
const LATE_POLLS: u64 = 30_000_000;
const LEAST_LATE_POLLS: u64 = 50_000;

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
    since: Cell<u64>,
    round_ends: Cell<u64>,
    readings: Cell<u64>,
    asked: RefCell<BTreeSet<Question>>,
}

static STREAK: Serialized<Streak> = Serialized(Streak {
    polls: Cell::new(0),
    late_polls: Cell::new(0),
    since: Cell::new(0),
    round_ends: Cell::new(0),
    readings: Cell::new(0),
    asked: RefCell::new(BTreeSet::new()),
});

pub fn note_progress() {
    STREAK.polls.set(0);
}

/// `order` makes the order that gives up after so long. The caller [notes](note_progress) a success.
pub fn poll(question: Question, order: impl FnOnce(u64) -> Order) -> Answer {
    let Some(within) = STREAK.step(question) else { return Answer::default() };
    link::queue(&order(within), |_| Ok(()));
    link::await_answer()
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

impl Streak {
    /// How long the simulator is to look, if it is to be asked.
    fn step(&self, question: Question) -> Option<u64> {
        let (job, polls) = (link::welcome()?, self.polls.replace(self.polls.get() + 1));
        if polls == 0 {
            self.late_polls.set(0);
            self.since.set(clock::peek());
            self.round_ends.set(0);
        }
        // A loop that reads the clock may be waiting for any time, and one that reads memory for any store.
        let has_read_clock = self.readings.replace(clock::readings()) != clock::readings();
        let is_late = clock::peek() - self.since.get().min(clock::peek()) > job.deadline
            && !has_read_clock
            && question != Question::Memory;
        let late_polls = if is_late { self.late_polls.get() + 1 } else { self.late_polls.get() };
        self.late_polls.set(late_polls);
        let growth = polls.saturating_mul(job.size.into()) / 4096;
        let now =
            clock::advance(if is_late { FIRST_POLL } else { (FIRST_POLL * (1 + growth)).min(LONGEST_POLL) });

        let allowed = (LATE_POLLS / u64::from(job.size)).max(LEAST_LATE_POLLS);
        if is_late && late_polls > allowed + LEAST_LATE_POLLS {
            self.late_polls.set(allowed - 1);
            link::take_uncharged();
            return Some(u64::MAX);
        }
        // Every question is asked once more, just before the wait.
        if now >= self.round_ends.get() || is_late && late_polls == allowed {
            self.round_ends.set(now + (now - self.since.get().min(now)) / 8);
            self.asked.borrow_mut().clear();
        }
        self.asked.borrow_mut().insert(question).then(link::take_uncharged)
    }
}
