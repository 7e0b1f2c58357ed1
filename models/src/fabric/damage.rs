//! Which of the active faults lie on a path, and the subnet manager's sweep.

use rankfall_sim::{CauseId, Purpose, Span};

use super::routes::{Hop, Routes};
use super::{Fabric, Topology, Wires};
use crate::context::Context;
use crate::event::{Event, Notice, Stream};
use crate::happening::Happening;
use crate::spec::{Effect, Fault, LinkEnd, Part};
use crate::{Bandwidth, NetworkId, NodeId, Odds, SwitchId};

const LOSS: Purpose = Purpose::named("packet loss");
const ADDED_LATENCY: Purpose = Purpose::named("added latency");

#[derive(Clone, Copy, Debug)]
pub struct Obstacle {
    pub kind: Kind,
    pub cause: CauseId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Nothing answers, not even ARP.
    Cut,
    /// This packet vanished; another may not.
    Dropped,
    OtherSubnet,
    /// The address leads to some other host.
    WrongHost,
}

struct Path<'a> {
    nodes: [NodeId; 2],
    leaves: [Option<SwitchId>; 2],
    hops: &'a [Hop],
}

impl Path<'_> {
    fn touches(&self, part: &Part) -> bool {
        match *part {
            Part::Switch(switch) => self.leaves.contains(&Some(switch)) || self.crosses(part),
            Part::Nodes(ref nodes) => self.nodes.iter().any(|&node| nodes.contains(node)),
            Part::Link(LinkEnd::Node(node), _) | Part::Link(_, LinkEnd::Node(node)) => {
                self.nodes.contains(&node)
            }
            Part::Link(..) => self.crosses(part),
        }
    }

    fn is_split_by(&self, part: &Part) -> bool {
        match part {
            Part::Switch(_) => self.crosses(part),
            Part::Nodes(nodes) => nodes.contains(self.nodes[0]) != nodes.contains(self.nodes[1]),
            Part::Link(..) => self.touches(part),
        }
    }

    fn crosses(&self, part: &Part) -> bool {
        self.hops.iter().any(|hop| part.has_trunk(hop.from, hop.to))
    }

    fn ends_at(&self, fault: &Fault) -> bool {
        self.nodes.iter().any(|&node| fault.covers(node))
    }
}

#[inline(always)]
pub(super) fn route<'a>(
    topology: &Topology,
    routes: &'a mut Routes,
    swept: &[&Fault],
    (from, to): (NodeId, NodeId),
) -> Option<&'a [Hop]> {
    let usable =
        |a, b| !swept.iter().filter_map(|fault| fault.effect.severed()).any(|part| part.has_trunk(a, b));
    routes.between(topology, topology.leaf_of(from).zip(topology.leaf_of(to))?, usable)
}

impl Wires<'_> {
    fn path(&mut self, (from, to): (NodeId, NodeId)) -> Option<Path<'_>> {
        let leaves = [from, to].map(|node| self.topology.leaf_of(node));
        Some(Path {
            nodes: [from, to],
            leaves,
            hops: route(self.topology, &mut self.routes, &self.swept, (from, to))?,
        })
    }

    /// A path's speed and latency under the degraded links on it.
    #[inline(never)]
    pub(super) fn slowed(
        &mut self,
        cx: &Context,
        network: NetworkId,
        nodes: (NodeId, NodeId),
        (mut bandwidth, mut latency): (Bandwidth, Span),
    ) -> (Bandwidth, Span) {
        for active in &cx.active {
            if let Effect::LinkDegraded(on, part, degradation) = &active.fault.effect
                && *on == network
                && self.path(nodes).is_some_and(|path| path.touches(part))
            {
                bandwidth = degradation.bandwidth.map_or(bandwidth, |lower| lower.min(bandwidth));
                latency = latency + cx.draw_for(active.fault, degradation.latency, ADDED_LATENCY);
            }
        }
        (bandwidth, latency)
    }
}

impl<'m> Fabric<'m> {
    /// What stops one packet of `size` bytes from crossing now.
    #[inline(always)]
    pub fn obstacle(&mut self, cx: &mut Context, stream: Stream, size: u32) -> Option<Obstacle> {
        if cx.active.is_empty() && self.networks[stream.network].topology.is_whole() {
            return None;
        }
        self.losses_drawn += 1;
        let luck = Odds(cx.random.below(Odds::CERTAIN.0.into(), LOSS, self.losses_drawn, 0) as u32);
        self.obstacle_given(cx, stream, size, luck)
    }

    /// What stops every small packet, however often it is tried.
    pub fn lasting_obstacle(&mut self, cx: &mut Context, stream: Stream) -> Option<Obstacle> {
        self.obstacle_given(cx, stream, super::HEADER.0 as u32, Odds(Odds::CERTAIN.0 - 1))
    }

    fn obstacle_given(
        &mut self,
        cx: &mut Context,
        stream: Stream,
        size: u32,
        luck: Odds,
    ) -> Option<Obstacle> {
        let (from, to) = stream.nodes(cx.spec);
        if from == to {
            return None;
        }
        let Some(path) = self.networks[stream.network].path((from, to)) else {
            return Some(Obstacle { kind: Kind::Cut, cause: cx.record(None, Happening::NoRoute(stream)) });
        };
        cx.active.iter().find_map(|active| {
            let fault = active.fault;
            let kind = match &fault.effect {
                Effect::NodeDown if path.ends_at(fault) => Kind::Cut,
                effect if effect.network() != Some(stream.network) => return None,
                Effect::LinkDown(_) if path.ends_at(fault) => Kind::Cut,
                Effect::SwitchDown(_, part) if path.touches(part) => Kind::Cut,
                Effect::Partition(_, part) if path.is_split_by(part) => Kind::Cut,
                Effect::LinkDegraded(_, part, by) if luck < by.loss && path.touches(part) => Kind::Dropped,
                Effect::Mtu(_, mtu) if u64::from(size) > mtu.0 && path.ends_at(fault) => Kind::Dropped,
                Effect::WrongSubnet(_) if path.ends_at(fault) => Kind::OtherSubnet,
                Effect::DuplicateAddress(_)
                    if path.nodes.iter().any(|&node| node != NodeId::HEAD && fault.covers(node)) =>
                {
                    Kind::WrongHost
                }
                _ => return None,
            };
            Some(Obstacle { kind, cause: active.cause })
        })
    }

    /// A fault has fired or healed. Routes follow only after the next sweep.
    pub fn changed(&mut self, cx: &mut Context<'m>, fault: &Fault) {
        if let Some(network) = fault.effect.network().filter(|_| fault.effect.severed().is_some()) {
            // Assumed: a second for a small fabric, ten for thousands of nodes.
            let sweep = Span::millis(1_000 + u64::from(cx.spec.cluster.nodes).min(3_000) * 3);
            let before_launch = cx.now() == rankfall_sim::Time::LAUNCH;
            cx.after(if before_launch { Span::ZERO } else { sweep }, Event::Sweep(network));
        }
        cx.notify(Notice::FabricChanged);
    }

    pub fn sweep(&mut self, cx: &mut Context<'m>, network: NetworkId) {
        let wires = &mut self.networks[network];
        let faults = cx.active.iter().map(|active| active.fault);
        wires.swept = faults.filter(|fault| fault.effect.network() == Some(network)).collect();
        wires.routes = Routes::default();
        cx.notify(Notice::FabricChanged);
    }
}
