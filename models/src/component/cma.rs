//! Cross-memory attach: a receiver reads a large message straight from its sender. The library's shared memory and
//! UCX's both use it.

use serde::Deserialize;

use super::settings::Reaction;
use crate::{Bandwidth, Bytes};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Whether the release has it at all.
    pub built: bool,
    pub enabled: bool,
    /// The smallest message that the receiver reads for itself.
    pub from: Bytes,
    /// The least that a variable can make that.
    pub floor: Bytes,
    /// Whether a polling receiver reads a message that no receive has taken yet.
    pub reads_unexpected: bool,
    /// The most that one system call is asked for.
    pub piece: Bytes,
    pub speed: Bandwidth,
    /// Whether it tests CMA at start, and leaves it out if that fails.
    pub probes: bool,
    /// Whether it reads on after a short count, or takes that for an error.
    pub reads_on: bool,
    pub on_error: Reaction,
}

impl Settings {
    /// A component that does not probe finds out at its first read.
    pub(crate) fn is_used(&self, is_allowed: bool) -> bool {
        self.built && self.enabled && (is_allowed || !self.probes)
    }
}
