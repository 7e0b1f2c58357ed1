//! The buffers of operations in flight, which the program may not change, and which may overlap only to be read.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::footprint::{Footprint, hull, meet};
use super::{fingerprint, report};
use crate::library::datatype::Region;
use crate::library::{Serialized, entry};
use crate::protocol::{Called, Rule};

/// A buffer is held against the newest so many in flight, and run by run against so many whose hulls meet its own.
const MOST_RIVALS: usize = 256;
const MOST_NEAR: usize = 16;
/// The bytes that are watched of a receive's room, which may be far more than its message.
const MOST_ROOM: usize = 1 << 20;
/// In a large job, no larger buffer is watched.
const SMALL: usize = 4096;

struct InFlight {
    called: Called,
    read: Footprint,
    written: Footprint,
    fingerprints: [u64; 2],
}

/// An operation's hold on its buffers, which ends when it is dropped.
pub struct Claim(u64);

static IN_FLIGHT: Serialized<RefCell<BTreeMap<u64, InFlight>>> = Serialized(RefCell::new(BTreeMap::new()));

fn hull_of(regions: &[Region]) -> std::ops::Range<usize> {
    hull(regions.iter().map(Region::hull))
}

/// The present call is about to read the first and write the second.
pub fn inspect(read: &[Region], written: &[Region]) {
    let may_repeat = match written {
        [] => false,
        [region] => region.size() > region.hull().len(),
        _ => true,
    };
    if may_repeat && Footprint::of(written).overlaps_itself() {
        report(
            Rule::BuffersRespected,
            "{0} receives into places that overlap each other.",
            &[entry::called()],
        );
    }
    let (all, reads, writes) = (IN_FLIGHT.borrow(), hull_of(read), hull_of(written));
    let is_near = |other: &&InFlight| {
        meet(&other.written.hull, &reads)
            || meet(&other.written.hull, &writes)
            || meet(&other.read.hull, &writes)
    };
    let mut own = None;
    for other in all.values().rev().take(MOST_RIVALS).filter(is_near).take(MOST_NEAR) {
        let [read, written] = own.get_or_insert_with(|| [read, written].map(Footprint::of));
        let text = if written.overlaps(&other.written) {
            "{0} receives into memory that {1} is still receiving into."
        } else if written.overlaps(&other.read) {
            "{0} receives into memory that {1} is still sending."
        } else if read.overlaps(&other.written) {
            "{0} sends memory that {1} is still receiving into."
        } else {
            continue;
        };
        return report(Rule::BuffersRespected, text, &[entry::called(), other.called]);
    }
}

/// For the two sides of one call, unless it is made in place.
pub fn keep_apart(read: &[Region], written: &[Region]) {
    if meet(&hull_of(read), &hull_of(written)) && Footprint::of(read).overlaps(&Footprint::of(written)) {
        report(Rule::BuffersRespected, "{0} receives into the memory that it sends.", &[entry::called()]);
    }
}

fn fingerprints(read: &[Region], written: &[Region]) -> [u64; 2] {
    let is_watched =
        |regions: &[Region]| super::is_thorough() || regions.iter().map(Region::size).sum::<usize>() <= SMALL;
    [(read, usize::MAX), (written, MOST_ROOM)]
        .map(|(regions, most)| if is_watched(regions) { fingerprint::of(regions, most) } else { 0 })
}

impl Claim {
    pub fn new(read: &[Region], written: &[Region]) -> Self {
        let (called, fingerprints) = (entry::called(), fingerprints(read, written));
        let mut all = IN_FLIGHT.borrow_mut();
        let number = all.last_key_value().map_or(0, |(last, _)| last + 1);
        all.insert(
            number,
            InFlight { called, read: Footprint::of(read), written: Footprint::of(written), fingerprints },
        );
        Self(number)
    }

    /// The operation is over, and its data has yet to be put in place.
    pub fn verify(self) {
        let InFlight { called, read, written, fingerprints: before } = &IN_FLIGHT.borrow()[&self.0];
        let text = match fingerprints(&read.regions, &written.regions) {
            now if now == *before => return,
            [sent, _] if sent != before[0] => "The buffer that {0} sends is changed before {1} completes it.",
            _ => "The buffer that {0} receives into is changed before {1} completes it.",
        };
        report(Rule::BuffersRespected, text, &[*called, entry::called()]);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        IN_FLIGHT.borrow_mut().remove(&self.0);
    }
}
