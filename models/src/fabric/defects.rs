//! What is wrong with interfaces and links, and the subnet manager's sweep.

use std::collections::BTreeSet;

use rankfall_sim::{CauseId, Span, Time};

use super::Fabric;
use super::routes::Routes;
use crate::changes::{Changes, PerNode};
use crate::context::Context;
use crate::event::{Event, Notice};
use crate::spec::{FirewallAction, LinkEnd, MAX_NODES, Part};
use crate::{Bandwidth, Bytes, NetworkId, NodeId, NodeSet, Odds, SwitchId};

/// Of a node's interface on one network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    NoCarrier,
    /// The whole node is off.
    NoPower,
    /// The device is listed, but a query of it fails.
    BadDriver,
    /// It is listed, but the job has no key to open it with.
    NoCredentials,
    OtherSubnet,
    /// Its packets are of a kind that does not cross a router.
    Unrouted,
    /// Every packet vanishes.
    Filtered,
    /// It has the first node's address.
    DuplicateAddress,
    /// Larger packets vanish.
    Mtu(Bytes),
    Firewall(FirewallAction),
}

#[derive(Clone, Copy, Debug)]
pub struct Impairment {
    pub loss: Odds,
    pub bandwidth: Option<Bandwidth>,
    pub added_latency: Span,
}

/// Links that end at a switch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cables {
    ToNodes(SwitchId),
    ToSwitches(SwitchId),
    /// The lower switch comes first.
    Between(SwitchId, SwitchId),
}

impl Cables {
    /// Those that the trunk between two switches is among.
    pub fn with_trunk(a: SwitchId, b: SwitchId) -> [Self; 3] {
        [Self::ToSwitches(a), Self::ToSwitches(b), Self::Between(a.min(b), a.max(b))]
    }
}

pub(super) struct Links<T> {
    pub of_nodes: PerNode<T>,
    pub of_switches: Changes<Cables, T>,
}

impl<T> Default for Links<T> {
    fn default() -> Self {
        Self { of_nodes: PerNode::default(), of_switches: Changes::default() }
    }
}

impl<T: Copy> Links<T> {
    fn set(&mut self, part: &Part, value: T, cause: CauseId) {
        match *part {
            Part::Nodes(ref nodes) => self.of_nodes.set(nodes, value, cause),
            Part::Link(LinkEnd::Node(node), _) | Part::Link(_, LinkEnd::Node(node)) => {
                self.of_nodes.set(&NodeSet::from_iter([node]), value, cause);
            }
            Part::Switch(switch) => self.of_switches.set(Cables::ToNodes(switch), value, cause),
            Part::Link(..) => {}
        }
        trunks_of(part).into_iter().for_each(|trunks| self.of_switches.set(trunks, value, cause));
    }

    pub fn is_empty(&self) -> bool {
        self.of_nodes.is_empty() && self.of_switches.is_empty()
    }
}

fn trunks_of(part: &Part) -> Option<Cables> {
    match *part {
        Part::Switch(switch) => Some(Cables::ToSwitches(switch)),
        Part::Link(LinkEnd::Switch(a), LinkEnd::Switch(b)) => Some(Cables::Between(a.min(b), a.max(b))),
        _ => None,
    }
}

/// Those whose paths may cross the part.
fn nodes_behind(part: &Part) -> NodeSet {
    match *part {
        Part::Nodes(ref nodes) => nodes.clone(),
        Part::Link(LinkEnd::Node(node), _) | Part::Link(_, LinkEnd::Node(node)) => NodeSet::from_iter([node]),
        _ => every_node(),
    }
}

fn every_node() -> NodeSet {
    NodeSet::from_ranges([(NodeId(0), NodeId(MAX_NODES - 1))])
}

/// Routes follow a change only after the next sweep.
fn schedule_sweep(cx: &mut Context, network: NetworkId) {
    // Assumed: a second for a small fabric, ten for thousands of nodes.
    let sweep = Span::millis(1_000 + u64::from(cx.spec.cluster.nodes).min(3_000) * 3);
    cx.after(if cx.now() == Time::LAUNCH { Span::ZERO } else { sweep }, Event::Sweep(network));
}

/// Of one network.
#[derive(Default)]
pub(super) struct Defects {
    pub interfaces: PerNode<Defect>,
    pub down: Links<()>,
    pub impaired: Links<Impairment>,
    /// Each cause parts its nodes from all the others.
    pub partitions: PerNode<()>,
    /// What the routes avoid: the trunks that were down at the last sweep.
    avoided: BTreeSet<Cables>,
    /// Those that have gone down or come up since.
    unswept: Vec<Cables>,
    /// The nodes whose paths may have changed since anyone asked.
    changed: Vec<(NodeId, NodeId)>,
}

impl Defects {
    pub fn is_empty(&self) -> bool {
        self.interfaces.is_empty()
            && self.down.is_empty()
            && self.impaired.is_empty()
            && self.partitions.is_empty()
    }

    #[inline]
    pub fn is_routed_over(&self, a: SwitchId, b: SwitchId) -> bool {
        self.avoided.is_empty() || self.avoids_none(a, b)
    }

    #[inline(never)]
    fn avoids_none(&self, a: SwitchId, b: SwitchId) -> bool {
        !Cables::with_trunk(a, b).iter().any(|cables| self.avoided.contains(cables))
    }
}

impl Fabric<'_> {
    /// What gave an interface this defect, if it has it.
    pub fn defect(&self, node: NodeId, network: NetworkId, defect: Defect) -> Option<CauseId> {
        self.networks[network].defects.interfaces.find(node, |&has| has == defect)
    }

    /// Whether two nodes are in different subnets, with what put one of them there if that was not the plan.
    pub fn subnets_differ(
        &self,
        cx: &Context,
        network: NetworkId,
        nodes: [NodeId; 2],
    ) -> Option<Option<CauseId>> {
        let moved = nodes.into_iter().find_map(|node| self.defect(node, network, Defect::OtherSubnet));
        let [near, far] = nodes.map(|node| self.networks[network].topology.leaf_of(node));
        let is_routed = cx.spec.cluster.networks[network].is_routed && near != far;
        (nodes[0] != nodes[1] && (moved.is_some() || is_routed)).then_some(moved)
    }

    /// What gave a node a local bridge whose name passes the test. It leads to no other node.
    pub fn bridge(&self, node: NodeId, test: impl Fn(&str) -> bool) -> Option<CauseId> {
        self.bridges.find(node, |name| test(name))
    }

    /// Whether anything at all is wrong. If not, every connect works.
    pub fn has_defects(&self) -> bool {
        !self.bridges.is_empty() || self.networks.iter().any(|network| !network.defects.is_empty())
    }

    pub fn add_defect(
        &mut self,
        cx: &mut Context,
        network: NetworkId,
        nodes: &NodeSet,
        defect: Defect,
        cause: CauseId,
    ) {
        self.networks[network].defects.interfaces.set(nodes, defect, cause);
        self.changed(cx, network, nodes);
    }

    pub fn add_bridge(&mut self, cx: &mut Context, nodes: &NodeSet, name: &str, cause: CauseId) {
        self.bridges.set(nodes, name.into(), cause);
        cx.notify(Notice::FabricChanged);
    }

    pub fn impair(
        &mut self,
        cx: &mut Context,
        network: NetworkId,
        part: &Part,
        by: Impairment,
        cause: CauseId,
    ) {
        self.networks[network].defects.impaired.set(part, by, cause);
        self.changed(cx, network, &nodes_behind(part));
    }

    pub fn take_down(&mut self, cx: &mut Context, network: NetworkId, part: &Part, cause: CauseId) {
        let defects = &mut self.networks[network].defects;
        defects.down.set(part, (), cause);
        defects.unswept.extend(trunks_of(part));
        schedule_sweep(cx, network);
        self.changed(cx, network, &nodes_behind(part));
    }

    /// The nodes of the part, or of its switch, still reach each other.
    pub fn partition(&mut self, cx: &mut Context, network: NetworkId, part: &Part, cause: CauseId) {
        let defects = &mut self.networks[network].defects;
        match *part {
            Part::Nodes(ref nodes) => defects.partitions.set(nodes, (), cause),
            Part::Switch(switch) => defects.down.of_switches.set(Cables::ToSwitches(switch), (), cause),
            Part::Link(..) => defects.down.set(part, (), cause),
        }
        defects.unswept.extend(trunks_of(part));
        schedule_sweep(cx, network);
        self.changed(cx, network, &nodes_behind(part));
    }

    /// Open connections belong to their ends, which are told. Nothing is left to undo.
    pub fn reset(&self, cx: &mut Context, network: NetworkId, nodes: &NodeSet, cause: CauseId) {
        nodes.iter().for_each(|node| cx.notify(Notice::Reset(node, network, cause)));
    }

    /// Takes back all that a cause has changed.
    pub fn undo(&mut self, cx: &mut Context, cause: CauseId) {
        if !self.bridges.undo(cause).is_empty() {
            cx.notify(Notice::FabricChanged);
        }
        for network in self.networks.ids() {
            let Defects { interfaces, down, impaired, partitions, unswept, .. } =
                &mut self.networks[network].defects;
            let cables = down.of_switches.undo(cause);
            unswept.extend(&cables);
            let rejoined = [down.of_nodes.undo(cause), partitions.undo(cause)];
            let mended = [interfaces.undo(cause), impaired.of_nodes.undo(cause)];
            let in_the_core = !impaired.of_switches.undo(cause).is_empty() || !cables.is_empty();
            if !cables.is_empty() || rejoined.iter().any(|nodes| !nodes.is_empty()) {
                schedule_sweep(cx, network);
            }
            let touched = in_the_core.then(every_node).into_iter().chain(rejoined).chain(mended);
            touched.filter(|nodes| !nodes.is_empty()).for_each(|nodes| self.changed(cx, network, &nodes));
        }
    }

    fn changed(&mut self, cx: &mut Context, network: NetworkId, nodes: &NodeSet) {
        let state = &mut self.networks[network];
        state.is_sound = state.defects.is_empty() && state.topology.is_whole();
        state.defects.changed.extend(nodes.ranges());
        cx.notify(Notice::FabricChanged);
    }

    /// The nodes whose paths may have changed since the last call.
    pub fn take_changed(&mut self, network: NetworkId) -> NodeSet {
        NodeSet::from_ranges(self.networks[network].defects.changed.drain(..))
    }

    pub fn sweep(&mut self, cx: &mut Context, network: NetworkId) {
        let state = &mut self.networks[network];
        let Defects { down, avoided, unswept, .. } = &mut state.defects;
        if unswept.is_empty() {
            return;
        }
        for cables in unswept.drain(..) {
            match down.of_switches.at(cables).next() {
                Some(_) => avoided.insert(cables),
                None => avoided.remove(&cables),
            };
        }
        state.routes = Routes::default();
        self.changed(cx, network, &every_node());
    }
}
