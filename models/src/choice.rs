//! What MPI leaves open. In a plain run the clock decides it; a search or a saved finding says otherwise.

use rankfall_sim::Span;

use crate::event::ContextId;
use crate::spec::Tag;
use crate::{Rank, vocabulary};

/// Each is a wish. One that the run cannot grant, such as for a sender that never sends, is passed over.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choices {
    /// For the standard sends that no choice names.
    pub buffering: Buffering,
    pub manner: Manner,
    pub made: Vec<Choice>,
}

/// What else is decided for a whole run. Only a real program's library heeds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Manner {
    /// Whether no rank leaves a collective before all have entered it.
    pub synchronizes: bool,
    /// `None` leaves it to the clock.
    pub polls: Option<Polls>,
    /// A rank that falls behind by so much before each of its first calls, and whose polls are late.
    pub slow: Option<(Rank, Span)>,
}

vocabulary! {
    pub enum Polls {
        /// A test or a probe finds nothing the first time
        Late = "late",
        /// A test or a probe finds what is about to come
        Early = "early",
    }
}

vocabulary! {
    pub enum Buffering {
        /// As the stack's eager limits have it
        Stack = "stack",
        /// A send waits for its receive
        Zero = "zero",
        /// A send never waits
        Infinite = "infinite",
    }
}

#[allow(clippy::derivable_impls, reason = "a vocabulary's variants take no attributes")]
impl Default for Buffering {
    fn default() -> Self {
        Self::Stack
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Choice {
    pub rank: Rank,
    /// Counts the rank's questions of this kind, from 1.
    pub nth: u64,
    pub answer: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Answer {
    /// Whose message a receive or a probe from any source meets.
    Sender(Rank),
    /// Which of its requests `MPI_Waitany` or its like gives, counted from 0.
    Request(u32),
    /// Whether a standard send ends without waiting for its receive.
    Buffered(bool),
}

/// What else could have been answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Any sender of a message with this context that the tag accepts.
    Sender(ContextId, Tag),
    /// Any of so many requests.
    Request(u32),
    Buffered,
}
