//! What the layers let the checks, and a recorder, see of a run.

use rankfall_sim::Time;

use crate::call::Call;
use crate::event::{Envelope, MessageId, Piece, Serial};
use crate::spec::{Point, Tag};
use crate::{Bytes, Choice, FaultId, Question, Rank, Resource, Subject, Transition};

#[derive(Clone, Copy, Debug)]
pub enum Observation {
    Moved(Subject, Transition),
    Passed(Rank, Point),
    /// A rank starts a call, which ends when it starts the next. A rank's own clock may be a little
    /// ahead of the world's.
    Called {
        rank: Rank,
        call: Call,
        at: Time,
    },
    /// The call that follows is part of this function.
    Within(Rank, &'static str),
    /// MPI left something open, and this is how it went. For a receive it comes just before its `Matched`.
    Chose(Question, Choice),
    Sent(Envelope),
    /// A receive with the tag `wanted` has taken this message.
    Matched {
        envelope: Envelope,
        wanted: Tag,
    },
    /// A piece of a message is written at `at` in the buffer that stands for its receiver's. No two messages use
    /// one `slot` at the same time.
    Placed {
        slot: MessageId,
        serial: Serial,
        piece: Piece,
        at: Bytes,
    },
    /// A receive has succeeded, with what lies in that buffer.
    Received {
        envelope: Envelope,
        slot: MessageId,
    },
    /// A transport handed over a packet that it had handed over before, or was never given.
    Redelivered {
        to: Rank,
        message: Option<Serial>,
    },
    Acquired(Rank, Resource, u64),
    Released(Rank, Resource, u64),
    /// A rank has found no launcher, and goes on as rank 0 of 1.
    Alone(Rank),
    /// A rank has closed its library.
    Finalized(Rank),
    Died(Rank),
    /// Work is going on until then, though no call starts.
    BusyUntil(Time),
    Fired {
        fault: FaultId,
        heals: Option<Time>,
    },
    /// Every proxy has reported to the launcher.
    Bootstrapped,
}

/// Sees every observation of a run, with its time.
pub type Recorder<'a> = &'a mut dyn FnMut(Time, &Observation);
