//! Which nodes a network still joins, worked out apart from the fabric's own routing.

use petgraph::unionfind::UnionFind;

use crate::faults::{Blocks, Fault};
use crate::spec::{LinkEnd, Part};
use crate::{NetworkId, NodeId, Setup, SwitchId};

/// Nodes on one island reach each other with packets of any size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Island {
    switch: u32,
    /// A bit for each partition of nodes.
    sides: u64,
}

/// For each node that has ranks; `None` where its own link does not work.
pub fn islands(setup: &Setup, network: NetworkId, faults: &[&Fault]) -> Vec<Option<Island>> {
    let topology = &setup.topologies[network];
    let faults = faults.iter().filter(|fault| fault.effect.network() == Some(network));
    let mut joined = UnionFind::new(topology.switch_count());
    for (a, b) in topology.trunks() {
        if !faults.clone().filter_map(|fault| fault.effect.severed()).any(|part| part.has_trunk(a, b)) {
            joined.union(a.0, b.0);
        }
    }
    let island = |node| {
        let leaf = topology
            .leaf_of(node)
            .filter(|&leaf| !faults.clone().any(|fault| cuts_off(fault, node, leaf)))?;
        let sides = faults.clone().fold(0, |sides: u64, fault| {
            match (fault.effect.traits().blocks, fault.effect.part()) {
                (Blocks::Crossings, Some(Part::Nodes(nodes))) => {
                    sides.rotate_left(1) ^ u64::from(nodes.contains(node))
                }
                _ => sides,
            }
        });
        Some(Island { switch: joined.find(leaf.0), sides })
    };
    setup.spec.nodes_in_use().map(island).collect()
}

fn cuts_off(fault: &Fault, node: NodeId, leaf: SwitchId) -> bool {
    let has_its_link = |part: &Part| match *part {
        Part::Nodes(ref nodes) => nodes.contains(node),
        Part::Switch(switch) => switch == leaf,
        Part::Link(a, b) => [a, b].contains(&LinkEnd::Node(node)),
    };
    match (fault.effect.traits().blocks, fault.effect.part()) {
        (Blocks::OpenConnections, _) | (Blocks::Crossings, Some(Part::Switch(_) | Part::Nodes(_))) => false,
        // No route avoids a lossy switch or trunk, so any path may cross it.
        (Blocks::SomePackets, Some(part)) => {
            let is_in_the_core =
                matches!(part, Part::Switch(_) | Part::Link(LinkEnd::Switch(_), LinkEnd::Switch(_)));
            fault.effect.is_lossy() && (is_in_the_core || has_its_link(part))
        }
        (_, Some(part)) => has_its_link(part),
        (Blocks::SomePackets, None) => fault.effect.is_lossy() && fault.covers(node),
        (Blocks::PacketsOfOtherNodes, None) => fault.covers(node) && node != NodeId::HEAD,
        (_, None) => fault.covers(node),
    }
}
