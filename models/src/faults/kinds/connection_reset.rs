//! It is over at once, and new connections work.

use crate::CauseKind;
use crate::faults::{Blocks, Fault, Heals, Key, Kind, Needs, Onset, Target};

pub const KIND: Kind = Kind {
    name: "connection-reset",
    summary: "A node's open connections are reset",
    keys: &[Key::Node, Key::Network],
    cause: Some(CauseKind::ConnectionReset),
    blocks: Blocks::OpenConnections,
    heals: Heals::Never,
    onset: Onset::Running,
    needs: Needs::Ethernet,
    weight: 4,
    is_sudden: true,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.site.fabric.reset(&mut target.site.cx, fault.effect.network, &target.nodes, target.cause);
}
