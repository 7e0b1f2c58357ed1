//! No ICMP comes back, so small messages pass and large ones are retried in vain.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target};

pub const KIND: Kind = Kind {
    name: "mtu",
    summary: "Larger packets vanish on a node's link",
    keys: &[Key::Node, Key::Network, Key::Mtu],
    cause: Some(CauseKind::MtuMismatch),
    blocks: Blocks::LargePackets,
    onset: Onset::MostlySetup,
    needs: Needs::SeveralNodes,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.add_defect(fault.effect.network, Defect::Mtu(fault.effect.mtu));
}
