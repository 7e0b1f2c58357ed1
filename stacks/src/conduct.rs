//! What a real program was seen to do in one run, beyond what the models keep.

use std::collections::BTreeMap;

use rankfall_models::faults::Trigger;
use rankfall_models::{Bytes, Property, Rank};
use rankfall_sim::Span;

#[derive(Clone, Debug, Default)]
pub struct Conduct {
    /// Those behind each broken property, the guilty one first.
    pub calls: BTreeMap<Property, Vec<CallSite>>,
    /// A hash of each call with its peer, tag and size, whether or not they show in the run's timing.
    pub fingerprint: u64,
    /// The errors that went back to the program, since it had asked for that.
    pub returned_errors: u64,
    /// Whether a test or a probe that does not block was made, and a collective other than a barrier.
    pub has_polled: bool,
    pub has_collectives: bool,
    /// Whether a window was locked, so that the order of accesses was open.
    pub has_locked: bool,
    /// Whether a loop of polls read the clock.
    pub keeps_time: bool,
    /// The longest that a rank was asleep, or watching the clock.
    pub longest_absence: Span,
    /// Where wildcards and the like were, if results were compared.
    pub wildcards: Vec<CallSite>,
    /// Whether a call was refused for a limit of the stack's.
    pub has_met_limit: bool,
    /// In a hang, the largest standard send that each rank waits for.
    pub awaited_sends: BTreeMap<Rank, Bytes>,
    /// If it is to be restarted: where a kill would find its files changing, and how often each rank made each call.
    pub changes: Vec<(Rank, Trigger)>,
    pub entries: BTreeMap<(Rank, &'static str), u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite {
    pub rank: Rank,
    pub function: &'static str,
    /// Such as `solver.c:31`.
    pub place: Option<String>,
}

impl CallSite {
    pub fn file_and_line(&self) -> Option<(&str, u32)> {
        let (file, line) = self.place.as_ref()?.rsplit_once(':')?;
        Some((file, line.parse().ok()?))
    }

    /// ` at solver.c:31`, or nothing.
    pub fn at(&self) -> String {
        at(self.place.as_deref())
    }
}

impl std::fmt::Display for CallSite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rank {}'s {}{}", self.rank, self.function, self.at())
    }
}

/// What follows the name of a call: ` at solver.c:31`.
pub(crate) fn at(place: Option<&str>) -> String {
    place.map(|place| format!(" at {place}")).unwrap_or_default()
}
