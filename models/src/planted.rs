//! Bugs planted in the reference machines, to prove that the checks bite.
//!
//! With the `planted-bugs` feature, `job.policy.planted` turns one on. Without it they compile to nothing.

use crate::vocabulary;

vocabulary! {
    pub enum Bug {
        /// A replayed frame is handed over again
        ReplayedTwice = "replayed-twice",
        /// A frame after a gap is taken, and the gap is acknowledged with it
        GapSkipped = "gap-skipped",
        /// A frame after a gap is handed over at once, ahead of the missing one
        GapOvertaken = "gap-overtaken",
        /// A short read of a peer's memory counts as whole
        ShortReadAccepted = "short-read-accepted",
        /// Every piece of a message is written at the start of its buffer
        PieceMisplaced = "piece-misplaced",
        /// A rank leaves its segment in /dev/shm
        SegmentKept = "segment-kept",
        /// A sender keeps its buffer pinned after an RDMA read
        PinForgotten = "pin-forgotten",
        /// A session that changes path keeps the old path's descriptor
        LeakedDescriptor = "leaked-descriptor",
        /// After a reset, a session opens again without dialing
        ReopenedUndialed = "reopened-undialed",
        /// The timer is not armed after a replay
        TimerNeverArmed = "timer-never-armed",
        /// A proxy overlooks a stopped rank
        StopOverlooked = "stop-overlooked",
        /// The launcher gives 0 after it has lost a node
        LossForgiven = "loss-forgiven",
        /// A duplicate frame is not acknowledged, so a lost acknowledgement is never made good
        LostAcknowledgement = "lost-acknowledgement",
        /// A session gives up after a tenth of its lease
        ShortLease = "short-lease",
        /// A session only ever tries its first path
        NoFailover = "no-failover",
        /// The launcher reports the last failure that it heard of, not the first
        LastFailureReported = "last-failure-reported",
        /// Ranks outlive their killed proxy
        OrphansLeft = "orphans-left",
    }
}

/// The bug that is turned on, if any.
#[derive(Clone, Copy, Default)]
pub(crate) struct Planted(pub Option<Bug>);

impl Planted {
    #[inline(always)]
    pub fn has(self, bug: Bug) -> bool {
        cfg!(feature = "planted-bugs") && self.0 == Some(bug)
    }
}
