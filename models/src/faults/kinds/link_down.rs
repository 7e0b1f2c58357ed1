//! The interface loses its carrier, which a library that is starting can see.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Target};

pub const KIND: Kind = Kind {
    name: "link-down",
    summary: "A node's cable is pulled",
    keys: &[Key::Node, Key::Network],
    cause: Some(CauseKind::LinkFailure),
    blocks: Blocks::Packets,
    needs: Needs::SeveralNodes,
    weight: 8,
    is_sudden: true,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.add_defect(fault.effect.network, Defect::NoCarrier);
}
