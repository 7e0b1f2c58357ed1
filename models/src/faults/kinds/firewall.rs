//! TCP connections that are open go on. EFA has no connections, and its security group drops every packet.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target};
use crate::spec::Medium;

pub const KIND: Kind = Kind {
    name: "firewall",
    summary: "New incoming TCP connections are dropped or refused; on EFA, all packets are dropped",
    keys: &[Key::Node, Key::Network, Key::Action],
    cause: Some(CauseKind::Firewall),
    blocks: Blocks::NewConnections,
    onset: Onset::MostlySetup,
    needs: Needs::Filtered,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    let network = fault.effect.network;
    let is_efa = target.site.cx.spec.cluster.networks[network].medium == Medium::Efa;
    target.add_defect(network, if is_efa { Defect::Filtered } else { Defect::Firewall(fault.effect.action) });
}
