//! What is meant for it reaches a host that expects nothing of the kind.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target};

pub const KIND: Kind = Kind {
    name: "duplicate-address",
    summary: "A node has the first node's address",
    keys: &[Key::Node, Key::Network],
    cause: Some(CauseKind::WrongInterface),
    blocks: Blocks::PacketsOfOtherNodes,
    onset: Onset::MostlySetup,
    needs: Needs::Ethernet,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.add_defect(fault.effect.network, Defect::DuplicateAddress);
}
