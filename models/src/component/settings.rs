//! What the settings of every component are made of.

use rankfall_sim::{Delay, Span};
use serde::{Deserialize, Deserializer, de};

use crate::{Bandwidth, Bytes, units, vocabulary};

vocabulary! {
    /// What a component does about an error. All but `ignore` and `retry` first print its line, if it has one.
    pub enum Reaction {
        /// Go on without what failed, in silence
        Ignore = "ignore",
        /// Try again for ever, in silence
        Retry = "retry",
        /// Go on without what failed
        Log = "log",
        /// Fail the MPI call
        Fail = "fail",
        /// Exit with status 1
        Assert = "assert",
        /// Exit with status 255
        Exit = "exit",
        /// Raise SIGABRT
        Abort = "abort",
        /// Touch what is not there, and get SIGBUS
        Bus = "bus",
        /// Follow a null pointer, and get SIGSEGV
        Segv = "segv",
        /// Have the sender copy the message instead
        Copy = "copy",
    }
}

/// How messages move through one transport.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    /// The largest message that is sent without asking.
    pub eager_limit: Bytes,
    /// How much of one message can be on its way at once.
    pub window: Bytes,
    /// How much can wait for a receiver that does not poll, before senders wait too.
    pub room: Bytes,
    /// The least that a message takes of that room.
    pub cell: Bytes,
    /// What a packet costs its sender.
    #[serde(deserialize_with = "span")]
    pub overhead: Span,
    pub copy: Bandwidth,
}

pub fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    units::parse_span(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

pub fn delay<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Delay, D::Error> {
    units::parse_delay(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}
