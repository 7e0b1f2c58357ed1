//! Nodes, their limits, and the networks between them.

use std::sync::Arc;

use rankfall_sim::{Delay, Dense, Span};

use crate::vocabulary;
use crate::{Bandwidth, Bytes, NetworkId, NodeId, SwitchId};

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub nodes: u32,
    pub hosts: Hosts,
    /// Of each node, which are the launcher's slots. With none, no request is too large.
    pub cores: Option<u32>,
    pub limits: Limits,
    pub tcp: TcpSettings,
    /// At least one is Ethernet.
    pub networks: Dense<NetworkId, Network>,
}

impl Cluster {
    /// The network that the launcher uses.
    pub fn control_network(&self) -> NetworkId {
        self.networks.ids().find(|&id| self.networks[id].medium == Medium::Ethernet).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Hosts {
    /// `n1`, `n2`, ...
    Numbered,
    /// One name for each node.
    Listed(Arc<[String]>),
}

impl Hosts {
    pub fn name(&self, node: NodeId) -> String {
        match self {
            Self::Numbered => format!("n{}", node.0 + 1),
            Self::Listed(names) => names[node.0 as usize].clone(),
        }
    }
}

/// A limit that is not given is never reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Limits {
    /// Per node.
    pub memory: Option<Bytes>,
    /// Per node.
    pub dev_shm: Option<Bytes>,
    /// Per node.
    pub queue_pairs: Option<u64>,
    /// Per process.
    pub nofile: Option<u64>,
    /// Per process.
    pub memlock: Option<Bytes>,
}

/// The `net.ipv4.tcp_*` settings that are modelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TcpSettings {
    pub syn_retries: u8,
    pub retries2: u8,
}

impl Default for TcpSettings {
    fn default() -> Self {
        Self { syn_retries: 6, retries2: 15 }
    }
}

vocabulary! {
    pub enum Medium {
        Ethernet = "ethernet",
        Infiniband = "infiniband",
        /// InfiniBand's verbs over Ethernet
        Roce = "roce",
        /// HPE's Slingshot 11, whose provider is cxi
        Slingshot = "slingshot",
        /// The Elastic Fabric Adapter of AWS
        Efa = "efa",
    }
}

impl Medium {
    /// Whether its adapter has queue pairs, for UCX and the verbs provider.
    pub fn has_verbs(self) -> bool {
        matches!(self, Self::Infiniband | Self::Roce)
    }

    /// How the names of its devices usually start.
    pub fn device_stem(self) -> &'static str {
        match self {
            Self::Ethernet => "eth",
            Self::Infiniband | Self::Roce => "mlx5_",
            Self::Slingshot => "cxi",
            Self::Efa => "efa_",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// The device's name on every node.
    pub name: String,
    pub medium: Medium,
    /// Whether each leaf switch has a subnet of its own.
    pub is_routed: bool,
    pub bandwidth: Bandwidth,
    /// From one node to another on the same switch.
    pub latency: Delay,
    pub mtu: Bytes,
    pub shape: Shape,
}

impl Network {
    /// One switch, and the usual speeds of the medium.
    pub fn new(name: &str, medium: Medium) -> Self {
        let (gigabits, latency, mtu) = match medium {
            Medium::Ethernet => (10, Span::micros(10), 1500),
            Medium::Infiniband => (100, Span::nanos(700), 4096),
            Medium::Roce => (100, Span::nanos(1500), 4096),
            Medium::Slingshot => (200, Span::nanos(1500), 2048),
            Medium::Efa => (100, Span::micros(15), 8192),
        };
        Self {
            name: name.into(),
            medium,
            is_routed: false,
            bandwidth: Bandwidth::gigabits(gigabits),
            latency: Delay::exactly(latency),
            mtu: Bytes(mtu),
            shape: Shape::Switch,
        }
    }

    /// That of an adapter with verbs, by its name.
    pub fn driver(&self) -> Driver {
        const OTHERS: [&str; 7] = ["mlx4", "hfi", "qib", "irdma", "bnxt_re", "qedr", "siw"];
        match &self.name {
            name if name.starts_with("rxe") => Driver::Soft,
            name if OTHERS.iter().any(|stem| name.starts_with(stem)) => Driver::Other,
            _ => Driver::Mlx5,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// It alone has DC, and UCX's own paths for RC and UD.
    Mlx5,
    /// The kernel's Soft-RoCE. Seven retries are endless, and its queues are not pinned.
    Soft,
    Other,
}

/// Counts are at least 1.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// Every node on `leaf1`.
    Switch,
    /// Every leaf joined to every spine. Without `spines`, there are as many as nodes per leaf.
    FatTree {
        nodes_per_leaf: u32,
        spines: Option<u32>,
    },
    /// Leaves in groups, all joined within a group, with one link between each two groups.
    Dragonfly {
        nodes_per_leaf: u32,
    },
    /// Leaves on a periodic grid of three dimensions, as near a cube as may be.
    Torus {
        nodes_per_leaf: u32,
    },
    Listed(Vec<ListedSwitch>),
}

/// A node under several switches is cabled to the first; one under none has no link.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedSwitch {
    pub name: String,
    pub nodes: Vec<NodeId>,
    /// Places in the same list.
    pub switches: Vec<SwitchId>,
}
