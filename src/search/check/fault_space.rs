//! The faults that one job can meet.

use rankfall_models::spec::{
    Degradation, Effect, Environment, Fault, FaultKind, FirewallAction, Limits, LinkEnd, Medium, Part, Signal,
};
use rankfall_models::{
    Bandwidth, Bytes, NetworkId, NodeId, NodeSet, Odds, Resource, SwitchId, Usage, Vocabulary,
};
use rankfall_sim::{Delay, Span};
use rankfall_stacks::{Model, Run};

use super::survey::{Buffer, Survey};

/// Settings that a node is given by mistake. Those that the stack does not read are left out.
const STRAY_SETTINGS: [(&str, &str); 10] = [
    ("FI_PROVIDER", "tcp"),
    ("FI_PROVIDER", "verbs"),
    ("FI_PROVIDER", "sockets"),
    ("I_MPI_FABRICS", "shm"),
    ("I_MPI_FABRICS", "ofi"),
    ("UCX_TLS", "self,sm"),
    ("UCX_TLS", "self,tcp"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self"),
    ("OMPI_MCA_btl", "self,tcp"),
];
/// Of a large fabric's switches and trunks, an even spread of so many.
const MOST_PARTS: usize = 16;

pub struct FaultSpace {
    pub model: Model,
    /// Those that were asked for and can act on this job.
    pub kinds: Vec<FaultKind>,
    pub buffers: Vec<Buffer>,
    pub peaks: Vec<Usage>,
    signals: Vec<Signal>,
    settings: Vec<Environment>,
    /// By network: the switches and trunks that the job's traffic may cross.
    fabric: Vec<Vec<Part>>,
}

impl FaultSpace {
    pub fn new(
        model: Model,
        survey: &Survey,
        run: &Run,
        wanted: Option<&[FaultKind]>,
        signals: &[Signal],
    ) -> Self {
        let settings =
            STRAY_SETTINGS.iter().map(|&(name, value)| Environment::from([(name.into(), value.into())]));
        let is_read = |setting: &Environment| model.vet(setting).is_ok_and(|warnings| warnings.is_empty());
        let mut space = Self {
            kinds: Vec::new(),
            buffers: survey.buffers.clone(),
            peaks: run.resources.iter().filter(|usage| usage.peak > 1).copied().collect(),
            signals: signals.into(),
            settings: settings.filter(is_read).collect(),
            fabric: model.spec().cluster.networks.ids().map(|network| fabric(&model, network)).collect(),
            model,
        };
        let last = NodeId(space.nodes() - 1);
        let asked =
            FaultKind::ALL.iter().copied().filter(|kind| wanted.is_none_or(|only| only.contains(kind)));
        space.kinds = asked.filter(|&kind| !space.effects(kind, last).is_empty()).collect();
        space
    }

    /// Those that run a rank.
    pub fn nodes(&self) -> u32 {
        self.model.spec().busy_nodes()
    }

    /// The usual faults of a kind, aimed at a node, with no trigger yet.
    pub fn faults(&self, kind: FaultKind, node: NodeId) -> Vec<Fault> {
        let takes_node = crate::scenario::fault_keys(kind).contains(&"node");
        let fault = |effect: Effect| Fault { node: takes_node.then_some(node), ..Fault::new(effect) };
        self.effects(kind, node).into_iter().map(fault).collect()
    }

    fn effects(&self, kind: FaultKind, node: NodeId) -> Vec<Effect> {
        let spec = self.model.spec();
        let is_spread = self.nodes() > 1;
        let when = |applies: bool, effect| if applies { vec![effect] } else { Vec::new() };
        let networks = |medium: Option<Medium>| {
            let fits =
                move |&id: &NetworkId| medium.is_none_or(|only| spec.cluster.networks[id].medium == only);
            spec.cluster.networks.ids().filter(fits).filter(move |_| is_spread)
        };
        let ethernets = || networks(Some(Medium::Ethernet));
        let alone = || Part::Nodes(NodeSet::from_ranges([(node, node)]));
        let parts = |network: NetworkId| self.fabric[usize::from(network.0)].iter().cloned();
        match kind {
            FaultKind::Kill => self.signals.iter().copied().map(Effect::Kill).collect(),
            FaultKind::Unmap => {
                self.buffers.iter().take(1).map(|buffer| buffer.unmapped(Bytes::ZERO)).collect()
            }
            FaultKind::CmaDenied => when(spec.count_on(NodeId::HEAD) > 1, Effect::CmaDenied),
            FaultKind::Isolated => when(spec.count_on(NodeId::HEAD) > 1, Effect::Isolated),
            FaultKind::LaunchRefused => when(is_spread, Effect::LaunchRefused),
            FaultKind::UnknownHost => when(is_spread, Effect::UnknownHost),
            FaultKind::PmiMismatch => vec![Effect::PmiMismatch],
            FaultKind::Limit => {
                let peaks = self.peaks.iter();
                peaks
                    .flat_map(|usage| {
                        [usage.peak - 1, usage.peak / 2].map(|most| limit(usage.resource, most))
                    })
                    .collect()
            }
            FaultKind::Env => self.settings.iter().cloned().map(Effect::Env).collect(),
            FaultKind::DriverMismatch => {
                networks(Some(Medium::Infiniband)).map(Effect::DriverMismatch).collect()
            }
            FaultKind::WrongSubnet => ethernets().map(Effect::WrongSubnet).collect(),
            FaultKind::DuplicateAddress => ethernets().map(Effect::DuplicateAddress).collect(),
            FaultKind::StrayInterface => when(is_spread, Effect::StrayInterface { name: "docker0".into() }),
            FaultKind::Mtu => {
                let halved = |id| Bytes((spec.cluster.networks[id].mtu.0 / 2).max(68));
                networks(None).map(|id| Effect::Mtu(id, halved(id))).collect()
            }
            FaultKind::Firewall => {
                let both = |id| FirewallAction::ALL.iter().map(move |&action| Effect::Firewall(id, action));
                ethernets().flat_map(both).collect()
            }
            FaultKind::LinkDown => networks(None).map(Effect::LinkDown).collect(),
            FaultKind::ConnectionReset => ethernets().map(Effect::ConnectionReset).collect(),
            FaultKind::SwitchDown => networks(None)
                .flat_map(|id| parts(id).map(move |part| Effect::SwitchDown(id, part)))
                .collect(),
            FaultKind::LinkDegraded => {
                let each = |id| degradations().map(|by| Effect::LinkDegraded(id, alone(), by));
                networks(None).flat_map(each).collect()
            }
            FaultKind::Partition => {
                let half =
                    Part::Nodes(NodeSet::from_ranges([(NodeId(self.nodes() / 2), NodeId(self.nodes() - 1))]));
                networks(None)
                    .flat_map(|id| [alone(), half.clone()].map(|part| Effect::Partition(id, part)))
                    .collect()
            }
            FaultKind::NodeDown => when(is_spread, Effect::NodeDown),
            FaultKind::ProxyKill => [Signal::Kill, Signal::Term].map(Effect::ProxyKill).into(),
            FaultKind::ProxyStall => vec![Effect::ProxyStall],
        }
    }

    pub fn parts(&self, network: NetworkId) -> &[Part] {
        &self.fabric[usize::from(network.0)]
    }
}

/// Whether such a fault is part of how a cluster was set up, and so is mostly there before the launch.
pub fn is_setup(kind: FaultKind) -> bool {
    use FaultKind::*;
    matches!(kind, CmaDenied | Limit | Mtu | Firewall | WrongSubnet | DuplicateAddress) || is_only_setup(kind)
}

/// Whether it is too late for such a fault once the job has started.
pub fn is_only_setup(kind: FaultKind) -> bool {
    use FaultKind::*;
    matches!(
        kind,
        Isolated | LaunchRefused | UnknownHost | PmiMismatch | Env | DriverMismatch | StrayInterface
    )
}

pub fn limit(resource: Resource, most: u64) -> Effect {
    let mut limits = Limits::default();
    match resource {
        Resource::Memory => limits.memory = Some(Bytes(most)),
        Resource::DevShm => limits.dev_shm = Some(Bytes(most)),
        Resource::Descriptors => limits.nofile = Some(most),
        Resource::Pinned => limits.memlock = Some(Bytes(most)),
        Resource::QueuePairs => limits.queue_pairs = Some(most),
    }
    Effect::Limit(limits)
}

impl Buffer {
    pub fn unmapped(&self, offset: Bytes) -> Effect {
        Effect::Unmap { step: self.step, peer: Some(self.peer), offset }
    }
}

fn degradations() -> [Degradation; 2] {
    let slow = Degradation {
        loss: Odds::NEVER,
        bandwidth: Some(Bandwidth::bits_per_second(100_000_000)),
        latency: Delay::exactly(Span::millis(1)),
    };
    [Degradation { loss: Odds(Odds::CERTAIN.0 / 10), ..Degradation::default() }, slow]
}

fn fabric(model: &Model, network: NetworkId) -> Vec<Part> {
    let mut leaves: Vec<SwitchId> =
        (0..model.spec().busy_nodes()).filter_map(|node| model.leaf_of(network, NodeId(node))).collect();
    leaves.sort_unstable();
    leaves.dedup();
    let is_leaf = |switch: &SwitchId| leaves.binary_search(switch).is_ok();
    let mut trunks = model.trunks(network);
    trunks.retain(|(a, b)| leaves.len() > 1 && (is_leaf(a) || is_leaf(b)));
    let mut switches: Vec<_> =
        trunks.iter().flat_map(|&(a, b)| [a, b]).chain(leaves.iter().copied()).collect();
    switches.sort_unstable();
    switches.dedup();
    let links = spread(&trunks).map(|(a, b)| Part::Link(LinkEnd::Switch(a), LinkEnd::Switch(b)));
    spread(&switches).map(Part::Switch).chain(links).collect()
}

fn spread<T: Copy>(items: &[T]) -> impl Iterator<Item = T> {
    items.iter().copied().step_by(items.len().div_ceil(MOST_PARTS).max(1))
}
