//! Of two on one resource the later holds. The limit that is hit gives the cause its kind.

use crate::faults::{Fault, Key, Kind, Onset, Target};

pub const KIND: Kind = Kind {
    name: "limit",
    summary: "A node has other limits than the rest",
    keys: &[Key::Node, Key::Limits],
    cause: None,
    onset: Onset::MostlySetup,
    weight: 4,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.site.os.set_limits(&mut target.site.cx, &target.nodes, fault.effect.limits, target.cause);
}
