//! cxi and efa. Their adapters deliver reliably to any address, so they keep nothing for a peer and have no machine.

use rankfall_sim::{Delay, Span};
use serde::Deserialize;

use crate::Bytes;
use crate::component::connection::{Crossing, Device, Info};
use crate::component::settings::{Channel, Reaction, span};
use crate::spec::Medium;

/// Assumed.
const TRIES: u64 = 10;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub channel: Channel,
    pub descriptors: u64,
    /// The buffers that a rank pins as it starts, and the reaction if it cannot: `log` fails `MPI_Init`.
    pub pinned: Bytes,
    pub on_unpinned: Reaction,
    /// How long the adapter retries a packet.
    #[serde(deserialize_with = "span")]
    pub retries_for: Span,
    /// The posted receives and unexpected messages that a node's adapter holds. With none, software matches.
    pub match_entries: Option<u64>,
    /// How many events a rank's queue holds between two polls.
    pub events: Option<u64>,
}

impl Settings {
    pub(super) fn info(&self, medium: Medium) -> Info {
        Info {
            device: Device::Connectionless {
                medium,
                timeout: Span(self.retries_for.0 / TRIES),
                tries: TRIES,
            },
            channel: self.channel,
            descriptors: self.descriptors,
            memory: Bytes::ZERO,
            looks_after: Delay::default(),
            crossing: Crossing::Either,
        }
    }
}
