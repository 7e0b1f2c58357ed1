//! No route leads there, so a connect fails at once.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target};

pub const KIND: Kind = Kind {
    name: "wrong-subnet",
    summary: "A node's address is in another subnet",
    keys: &[Key::Node, Key::Network],
    cause: Some(CauseKind::WrongInterface),
    blocks: Blocks::Packets,
    onset: Onset::MostlySetup,
    needs: Needs::Ethernet,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.add_defect(fault.effect.network, Defect::OtherSubnet);
}
