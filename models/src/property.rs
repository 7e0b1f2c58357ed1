//! What a run is judged by, and the ways in which it can fall short.

use rankfall_sim::Span;

use crate::planted::Bug;
use crate::spec::{ErrorMode, Job};
use crate::{Bytes, Rank, RankSet, Resource, Transition, vocabulary};

vocabulary! {
    pub enum Property {
        /// No message is matched twice, invented, or skipped while a later one arrives
        ExactlyOnce = "exactly-once",
        /// No message overtakes an earlier one that the same receive would take
        InOrder = "in-order",
        /// A receive that succeeds holds all the bytes that were sent
        Intact = "intact",
        /// Each machine moves only as its table allows; the dead do nothing
        LegalTransitions = "legal-transitions",
        /// A completed job gives back every descriptor, cell, queue pair and pinned byte
        NoLeaks = "no-leaks",
        /// After a fault, no rank waits past the deadline with nothing happening
        NoHang = "no-hang",
        /// The launcher gives 0 only if the work was done
        NoSilentFailure = "no-silent-failure",
        /// A network fault that heals within 30 s does not fail the job
        SurvivesTransients = "survives-transients",
        /// While a permitted path still works, a broken one does not fail the job
        FallsBack = "falls-back",
        /// The first error names the rank, node, device or limit that failed
        NamesTheCause = "names-the-cause",
        /// No rank outlives the launcher by more than the deadline
        CleansUp = "cleans-up",
        /// No ranks wait for each other, or for one that has finished, with no fault to blame
        NoDeadlock = "no-deadlock",
        /// Arguments, handles, requests and epochs keep to the standard, and to the stack's limits
        ValidCalls = "valid-calls",
        /// Sends fit their receives, the ranks of a collective agree, and every message is received
        CallsAgree = "calls-agree",
        /// No buffer in flight is changed, none overlaps one that is written, and nothing races on a window
        BuffersRespected = "buffers-respected",
        /// With no fault, every rank finalizes and exits with 0
        ExitsCleanly = "exits-cleanly",
        /// No communicator, group, type, operator, window or persistent request is left at the end
        FreesHandles = "frees-handles",
        /// The lines that `check.result` matches are the same in every order
        SameResult = "same-result",
        /// A job that is killed and run again gives the result of a healthy one
        Restarts = "restarts",
        /// Under ULFM, the survivors of a death finish the job
        Recovers = "recovers",
    }
}

vocabulary! {
    /// Who has to mend a broken property.
    pub enum Owner {
        /// The code that calls MPI
        Program = "program",
        /// The MPI library, its transports and its launcher
        Stack = "stack",
    }
}

impl Property {
    /// Safety holds for every stack; the stack's other properties are what `reference` promises.
    pub fn is_safety(self) -> bool {
        self <= Self::NoLeaks
    }

    pub fn owner(self) -> Owner {
        if self >= Self::NoDeadlock { Owner::Program } else { Owner::Stack }
    }

    /// Whether only a real program is judged by it, and by whoever runs that.
    pub fn needs_processes(self) -> bool {
        self > Self::NoDeadlock
    }

    pub fn applies_to(self, job: &Job) -> bool {
        !self.needs_processes()
            || !job.command.is_empty() && (self != Self::Recovers || job.errors == ErrorMode::Ulfm)
    }

    /// Those by which every job is judged.
    pub fn usual() -> impl Iterator<Item = Self> {
        <Self as crate::Vocabulary>::ALL.iter().copied().filter(|property| !property.needs_processes())
    }
}

/// `How` is a [`Breach`] here, and a sentence once it has been worded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict<How = Breach> {
    Held,
    Broken(How),
    NotApplicable,
}

pub type Verdicts<How = Breach> = Vec<(Property, Verdict<How>)>;

impl<How> Verdict<How> {
    pub fn held_unless(breach: Option<How>) -> Self {
        breach.map_or(Self::Held, Self::Broken)
    }

    pub fn map<Other>(self, convert: impl FnOnce(How) -> Other) -> Verdict<Other> {
        match self {
            Self::Held => Verdict::Held,
            Self::Broken(how) => Verdict::Broken(convert(how)),
            Self::NotApplicable => Verdict::NotApplicable,
        }
    }
}

/// How a property broke.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breach {
    /// Or one that was never sent.
    MatchedTwice {
        from: Rank,
        to: Rank,
    },
    /// Or one that was for another rank.
    DeliveredTwice {
        to: Rank,
    },
    /// A message never came, though a later one did.
    Skipped {
        from: Rank,
        to: Rank,
    },
    Overtaken {
        from: Rank,
        to: Rank,
    },
    ShortReceive {
        from: Rank,
        to: Rank,
        sent: Bytes,
        received: Bytes,
    },
    /// A receive holds bytes that are out of their place, were written twice, or are another message's.
    Garbled {
        from: Rank,
        to: Rank,
    },
    IllegalTransition(Transition),
    ActedAfterDeath(Rank, Action),
    Leaked {
        rank: Rank,
        resource: Resource,
        amount: u64,
    },
    ReleasedTooMuch {
        rank: Rank,
        resource: Resource,
    },
    WaitsForEver,
    /// For this long, which is past the deadline.
    StoodStill(Span),
    /// The launcher gave 0 for ranks that each ran as a job of its own.
    RanAlone,
    /// The launcher gave 0, and a rank did not finish.
    Unfinished,
    /// By network faults that lasted this long in all.
    FailedByTransient(Span),
    WorkingPathUnused,
    /// These ranks outlived the launcher by more than the deadline.
    Orphans(RankSet),
    Deadlock,
}

/// What only a living rank can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Call,
    Send,
    Match,
}

impl Bug {
    /// The property that it must be caught breaking.
    pub fn breaks(self) -> Property {
        match self {
            Self::ReplayedTwice | Self::GapSkipped => Property::ExactlyOnce,
            Self::GapOvertaken => Property::InOrder,
            Self::ShortReadAccepted | Self::PieceMisplaced => Property::Intact,
            Self::LeakedDescriptor | Self::SegmentKept | Self::PinForgotten => Property::NoLeaks,
            Self::ReopenedUndialed => Property::LegalTransitions,
            Self::TimerNeverArmed | Self::StopOverlooked => Property::NoHang,
            Self::LossForgiven => Property::NoSilentFailure,
            Self::LostAcknowledgement | Self::ShortLease => Property::SurvivesTransients,
            Self::NoFailover => Property::FallsBack,
            Self::LastFailureReported => Property::NamesTheCause,
            Self::OrphansLeft => Property::CleansUp,
        }
    }
}
