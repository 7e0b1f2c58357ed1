//! They stay up, so no route avoids them.

use rankfall_sim::Purpose;

use crate::CauseKind;
use crate::fabric::Impairment;
use crate::faults::{Blocks, Degradation, Effect, Fault, Key, Kind, Needs, Target};

pub const KIND: Kind = Kind {
    name: "link-degraded",
    summary: "Links lose packets or slow down",
    keys: &[Key::Network, Key::Part, Key::Degradation],
    cause: Some(CauseKind::LinkFailure),
    blocks: Blocks::SomePackets,
    needs: Needs::SeveralNodes,
    weight: 4,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    const ADDED_LATENCY: Purpose = Purpose::named("added latency");
    let Effect { network, ref part, degradation: Degradation { loss, bandwidth, latency }, .. } =
        fault.effect;
    let added_latency = fault.draw(target.site.cx.random, latency, ADDED_LATENCY);
    let impairment = Impairment { loss, bandwidth, added_latency };
    target.site.fabric.impair(&mut target.site.cx, network, part, impairment, target.cause);
}
