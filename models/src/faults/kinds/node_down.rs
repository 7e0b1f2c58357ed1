//! Nothing is sent, and nobody is told. One that heals has rebooted, without its processes.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Fault, Key, Kind, Needs, Target};

pub const KIND: Kind = Kind {
    name: "node-down",
    summary: "A node goes silent",
    keys: &[Key::Node],
    cause: Some(CauseKind::NodeFailure),
    needs: Needs::SeveralNodes,
    weight: 4,
    is_sudden: true,
    ..Kind::new(inject)
};

fn inject(_: &Fault, target: &mut Target) {
    for node in target.nodes.iter() {
        target.site.os.lose_node(&mut target.site.cx, node, target.cause);
        target.launcher.lose_node(target.site, node, target.cause);
    }
    for network in target.site.cx.spec.cluster.networks.ids() {
        target.add_defect(network, Defect::NoPower);
    }
}
