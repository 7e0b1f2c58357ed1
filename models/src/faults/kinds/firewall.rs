//! Those that are open go on.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target};

pub const KIND: Kind = Kind {
    name: "firewall",
    summary: "New incoming TCP connections are dropped or refused",
    keys: &[Key::Node, Key::Network, Key::Action],
    cause: Some(CauseKind::Firewall),
    blocks: Blocks::NewConnections,
    onset: Onset::MostlySetup,
    needs: Needs::Ethernet,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.add_defect(fault.effect.network, Defect::Firewall(fault.effect.action));
}
