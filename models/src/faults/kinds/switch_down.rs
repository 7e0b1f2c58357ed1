//! Routes avoid it after the next sweep, if they can.

use crate::CauseKind;
use crate::faults::{Blocks, Effect, Fault, Key, Kind, Needs, Target};

pub const KIND: Kind = Kind {
    name: "switch-down",
    summary: "A switch, or a link between switches, stops",
    keys: &[Key::Network, Key::Part],
    cause: Some(CauseKind::LinkFailure),
    blocks: Blocks::Packets,
    needs: Needs::SeveralNodes,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    let Effect { network, ref part, .. } = fault.effect;
    target.site.fabric.take_down(&mut target.site.cx, network, part, target.cause);
}
