//! As Docker leaves one. A library that picks it connects to its own node.

use crate::CauseKind;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target};

pub const KIND: Kind = Kind {
    name: "stray-interface",
    summary: "A local bridge, with one address on every node, is listed first",
    keys: &[Key::Node, Key::Name],
    cause: Some(CauseKind::WrongInterface),
    blocks: Blocks::OneTransport,
    onset: Onset::SetupOnly,
    needs: Needs::SeveralNodes,
    weight: 1,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.site.fabric.add_bridge(&mut target.site.cx, &target.nodes, &fault.effect.name, target.cause);
}
