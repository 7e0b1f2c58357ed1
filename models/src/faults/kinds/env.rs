//! A library reads them as it starts. What they lead to gives the cause its kind.

use crate::faults::{Fault, Key, Kind, Onset, Target};

pub const KIND: Kind = Kind {
    name: "env",
    summary: "A node's ranks see other variables",
    keys: &[Key::Node, Key::Env],
    cause: None,
    onset: Onset::SetupOnly,
    weight: 1,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.site.os.export(&target.nodes, &fault.effect.env, target.cause);
}
