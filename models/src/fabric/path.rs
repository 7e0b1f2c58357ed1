//! What a packet meets on its way from one node to another.

use rankfall_sim::{CauseId, Purpose, Span};

use super::defects::{Cables, Defect, Defects, Links};
use super::routes::{Hop, Routes};
use super::{Fabric, NetworkState, Topology};
use crate::context::Context;
use crate::event::Stream;
use crate::happening::Happening;
use crate::{Bandwidth, NodeId, Odds, SwitchId};

const LOSS: Purpose = Purpose::named("packet loss");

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

impl<'a> Path<'a> {
    fn new(
        topology: &Topology,
        routes: &'a mut Routes,
        defects: &Defects,
        (from, to): (NodeId, NodeId),
    ) -> Option<Self> {
        let leaves = [from, to].map(|node| topology.leaf_of(node));
        let hops =
            routes.between(topology, leaves[0].zip(leaves[1])?, |a, b| defects.is_routed_over(a, b))?;
        Some(Self { nodes: [from, to], leaves, hops })
    }

    /// The changes to its links. One that is on several of them comes several times.
    fn meets<T: Copy>(&self, links: &Links<T>) -> impl Iterator<Item = (CauseId, T)> + Clone {
        let ends = self.leaves.into_iter().flatten().map(Cables::ToNodes);
        let hops = if links.of_switches.is_empty() { &[] } else { self.hops };
        let cables = ends.chain(hops.iter().flat_map(|hop| Cables::with_trunk(hop.from, hop.to)));
        (self.nodes.into_iter().flat_map(|node| links.of_nodes.on(node)))
            .chain(cables.flat_map(|cables| links.of_switches.at(cables)))
            .map(|(cause, &value)| (cause, value))
    }

    /// The oldest of those that stop a packet of this size. A link loses it if its loss exceeds `draw`.
    fn obstacle(&self, defects: &Defects, size: u32, draw: Odds) -> Option<Obstacle> {
        let at_interface = |node: NodeId| {
            defects.interfaces.on(node).filter_map(move |(cause, defect)| match *defect {
                Defect::NoCarrier | Defect::NoPower => Some((cause, Kind::Cut)),
                Defect::Mtu(mtu) if u64::from(size) > mtu.0 => Some((cause, Kind::Dropped)),
                Defect::Filtered => Some((cause, Kind::Dropped)),
                Defect::Unrouted if self.leaves[0] != self.leaves[1] => Some((cause, Kind::Dropped)),
                Defect::OtherSubnet => Some((cause, Kind::OtherSubnet)),
                Defect::DuplicateAddress if node != NodeId::HEAD => Some((cause, Kind::WrongHost)),
                _ => None,
            })
        };
        let [near, far] = self.nodes.map(|node| defects.partitions.on(node).map(|(cause, ())| cause));
        let parted = (near.clone().filter(|&cause| far.clone().all(|other| other != cause)))
            .chain(far.clone().filter(|&cause| near.clone().all(|other| other != cause)));
        let cuts = self.meets(&defects.down).map(|(cause, ())| cause).chain(parted);
        let losses = self.meets(&defects.impaired).filter(|(_, by)| draw < by.loss);
        let all = (self.nodes.into_iter().flat_map(at_interface))
            .chain(cuts.map(|cause| (cause, Kind::Cut)))
            .chain(losses.map(|(cause, _)| (cause, Kind::Dropped)));
        all.min_by_key(|&(cause, _)| cause).map(|(cause, kind)| Obstacle { kind, cause })
    }
}

impl NetworkState<'_> {
    /// A path's speed and latency under the impaired links on it. Each cause adds its latency once.
    #[inline(never)]
    pub(super) fn slowed(
        &mut self,
        nodes: (NodeId, NodeId),
        (mut bandwidth, mut latency): (Bandwidth, Span),
    ) -> (Bandwidth, Span) {
        let Self { topology, routes, defects, .. } = self;
        if !defects.impaired.is_empty()
            && let Some(path) = Path::new(topology, routes, defects, nodes)
        {
            let met = path.meets(&defects.impaired);
            for (place, (cause, by)) in met.clone().enumerate() {
                bandwidth = by.bandwidth.map_or(bandwidth, |lower| lower.min(bandwidth));
                if by.added_latency > Span::ZERO
                    && met.clone().take(place).all(|(earlier, _)| earlier != cause)
                {
                    latency = latency + by.added_latency;
                }
            }
        }
        (bandwidth, latency)
    }
}

impl Fabric<'_> {
    /// What stops one packet of `size` bytes from crossing now.
    #[inline(always)]
    pub fn obstacle(&mut self, cx: &mut Context, stream: Stream, size: u32) -> Option<Obstacle> {
        if self.networks[stream.network].is_sound {
            return None;
        }
        self.losses_drawn += 1;
        let draw = Odds(cx.random.below(Odds::CERTAIN.0.into(), LOSS, self.losses_drawn, 0) as u32);
        self.obstacle_given(cx, stream, size, draw)
    }

    /// The odds that a small packet is lost now, if it may be, with the cause.
    pub fn loss(&mut self, cx: &mut Context, stream: Stream) -> Option<(Odds, CauseId)> {
        if let Some(obstacle) =
            self.obstacle_given(cx, stream, super::HEADER.0 as u32, Odds(Odds::CERTAIN.0 - 1))
        {
            return Some((Odds::CERTAIN, obstacle.cause));
        }
        let (from, to) = stream.nodes(cx.spec);
        let NetworkState { topology, routes, defects, .. } = &mut self.networks[stream.network];
        if from == to || defects.impaired.is_empty() {
            return None;
        }
        let path = Path::new(topology, routes, defects, (from, to))?;
        path.meets(&defects.impaired)
            .map(|(cause, by)| (by.loss, cause))
            .max()
            .filter(|&(loss, _)| loss > Odds::NEVER)
    }

    fn obstacle_given(
        &mut self,
        cx: &mut Context,
        stream: Stream,
        size: u32,
        draw: Odds,
    ) -> Option<Obstacle> {
        let (from, to) = stream.nodes(cx.spec);
        let NetworkState { topology, routes, defects, is_sound, .. } = &mut self.networks[stream.network];
        if from == to || *is_sound {
            return None;
        }
        match Path::new(topology, routes, defects, (from, to)) {
            Some(path) => path.obstacle(defects, size, draw),
            None => Some(Obstacle { kind: Kind::Cut, cause: cx.record(None, Happening::NoRoute(stream)) }),
        }
    }
}
