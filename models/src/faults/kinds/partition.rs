//! Each side still reaches its own.

use crate::CauseKind;
use crate::faults::{Blocks, Effect, Fault, Key, Kind, Needs, Target};

pub const KIND: Kind = Kind {
    name: "partition",
    summary: "Some nodes cannot reach the rest",
    keys: &[Key::Network, Key::Part],
    cause: Some(CauseKind::LinkFailure),
    blocks: Blocks::Crossings,
    needs: Needs::SeveralNodes,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    let Effect { network, ref part, .. } = fault.effect;
    target.site.fabric.partition(&mut target.site.cx, network, part, target.cause);
}
