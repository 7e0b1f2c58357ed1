//! Faults: what changes in the world, and when. None of them names a symptom.

use rankfall_sim::Delay;

use super::{Environment, Limits};
use crate::vocabulary;
use crate::{Bandwidth, Bytes, NetworkId, NodeId, NodeSet, Odds, Rank, StepId, SwitchId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fault {
    pub effect: Effect,
    /// The victim of `kill` and `unmap`, and the rank that a step or point trigger watches.
    pub rank: Rank,
    /// `None` is every node. Faults on a rank, or in the fabric, ignore it.
    pub node: Option<NodeId>,
    pub trigger: Trigger,
    pub delay: Delay,
    /// Heals after this long. Only for an effect that [can heal](Effect::can_heal).
    pub lasts: Option<Delay>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Trigger {
    BeforeLaunch,
    At(Delay),
    Step(StepId),
    /// `nth` counts from 1.
    On {
        point: Point,
        nth: u64,
    },
    /// The target is outside a cluster that an override shrank, so its ids may be out of range.
    Never,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    Kill(Signal),
    /// Without `peer`, what the rank sends to anyone in that step.
    Unmap {
        step: StepId,
        peer: Option<Rank>,
        offset: Bytes,
    },
    CmaDenied,
    Isolated,
    LaunchRefused,
    UnknownHost,
    PmiMismatch,
    Limit(Limits),
    Env(Environment),
    DriverMismatch(NetworkId),
    WrongSubnet(NetworkId),
    DuplicateAddress(NetworkId),
    StrayInterface {
        name: String,
    },
    Mtu(NetworkId, Bytes),
    Firewall(NetworkId, FirewallAction),
    LinkDown(NetworkId),
    ConnectionReset(NetworkId),
    SwitchDown(NetworkId, Part),
    LinkDegraded(NetworkId, Part, Degradation),
    Partition(NetworkId, Part),
    NodeDown,
    ProxyKill(Signal),
    ProxyStall,
}

/// Some links of a network.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// All the links of a switch; for a partition, those to other switches.
    Switch(SwitchId),
    Link(LinkEnd, LinkEnd),
    /// These nodes' own links; for a partition, all paths between them and the rest.
    Nodes(NodeSet),
}

impl Part {
    /// Whether the link between these switches is one of them.
    pub fn has_trunk(&self, a: SwitchId, b: SwitchId) -> bool {
        match *self {
            Self::Switch(switch) => switch == a || switch == b,
            Self::Link(LinkEnd::Switch(x), LinkEnd::Switch(y)) => (x, y) == (a, b) || (x, y) == (b, a),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LinkEnd {
    Node(NodeId),
    Switch(SwitchId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Degradation {
    pub loss: Odds,
    pub bandwidth: Option<Bandwidth>,
    /// Added to the link's own.
    pub latency: Delay,
}

vocabulary! {
    pub enum FirewallAction {
        Drop = "drop",
        Reject = "reject",
    }
}

vocabulary! {
    pub enum Signal {
        Kill = "KILL",
        Segv = "SEGV",
        Term = "TERM",
        Stop = "STOP",
        Abrt = "ABRT",
        Bus = "BUS",
    }
}

impl Signal {
    pub fn number(self) -> u8 {
        match self {
            Self::Abrt => 6,
            Self::Bus => 7,
            Self::Kill => 9,
            Self::Segv => 11,
            Self::Term => 15,
            Self::Stop => 19,
        }
    }
}

vocabulary! {
    pub enum FaultKind {
        /// A rank gets a signal
        Kill = "kill",
        /// Part of a rank's send buffer is unmapped
        Unmap = "unmap",
        /// `process_vm_readv` gives EPERM
        CmaDenied = "cma-denied",
        /// Each rank has pid and ipc namespaces of its own
        Isolated = "isolated",
        /// The remote shell refuses, or the proxy is not installed
        LaunchRefused = "launch-refused",
        /// The node's name does not resolve
        UnknownHost = "unknown-host",
        /// The launcher's PMI is not the one that the library speaks
        PmiMismatch = "pmi-mismatch",
        /// A node has other limits than the rest
        Limit = "limit",
        /// A node's ranks see other variables
        Env = "env",
        /// An adapter is listed, but querying it fails
        DriverMismatch = "driver-mismatch",
        /// A node's address is in another subnet
        WrongSubnet = "wrong-subnet",
        /// A node has the first node's address
        DuplicateAddress = "duplicate-address",
        /// A local bridge, with one address on every node, is listed first
        StrayInterface = "stray-interface",
        /// Larger packets vanish on a node's link
        Mtu = "mtu",
        /// New incoming TCP connections are dropped or refused
        Firewall = "firewall",
        /// A node's cable is pulled
        LinkDown = "link-down",
        /// A node's open connections are reset
        ConnectionReset = "connection-reset",
        /// A switch, or a link between switches, stops
        SwitchDown = "switch-down",
        /// Links lose packets or slow down
        LinkDegraded = "link-degraded",
        /// Some nodes cannot reach the rest
        Partition = "partition",
        /// A node goes silent
        NodeDown = "node-down",
        /// A node's launcher proxy is killed
        ProxyKill = "proxy-kill",
        /// A node's launcher proxy is stopped
        ProxyStall = "proxy-stall",
    }
}

vocabulary! {
    /// The windows in which failures live.
    pub enum Point {
        /// The rank has entered MPI_Init and opened nothing yet
        InInit = "in-init",
        /// It has published its address and waits for the others'
        InAddressExchange = "in-address-exchange",
        /// It has asked a peer for a connection
        ConnectionRequested = "connection-requested",
        /// One of its connections has come up
        Connected = "connected",
        /// It has sent a message without asking first
        EagerSent = "eager-sent",
        /// It has offered a large message, which the receiver has yet to fetch
        RequestSent = "request-sent",
        /// One of its receives has met a message
        Matched = "matched",
        /// It is about to read a peer's memory
        BeforeCmaRead = "before-cma-read",
        /// Part of a message that it sends or receives has arrived, and part has not
        MidTransfer = "mid-transfer",
        /// It holds a whole message, which the sender may not know yet
        Received = "received",
        /// It has finished a round of a collective
        InCollective = "in-collective",
        /// It waits for the other survivors in a shrink or an agreement
        InAgreement = "in-agreement",
        /// It waits in MPI_Finalize
        InFinalize = "in-finalize",
    }
}

impl Fault {
    /// A lasting fault on every node, there before the launch.
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            rank: Rank(0),
            node: None,
            trigger: Trigger::BeforeLaunch,
            delay: Delay::default(),
            lasts: None,
        }
    }

    pub fn covers(&self, node: NodeId) -> bool {
        self.node.is_none_or(|only| only == node)
    }
}

impl Effect {
    pub fn kind(&self) -> FaultKind {
        match self {
            Self::Kill(_) => FaultKind::Kill,
            Self::Unmap { .. } => FaultKind::Unmap,
            Self::CmaDenied => FaultKind::CmaDenied,
            Self::Isolated => FaultKind::Isolated,
            Self::LaunchRefused => FaultKind::LaunchRefused,
            Self::UnknownHost => FaultKind::UnknownHost,
            Self::PmiMismatch => FaultKind::PmiMismatch,
            Self::Limit(_) => FaultKind::Limit,
            Self::Env(_) => FaultKind::Env,
            Self::DriverMismatch(_) => FaultKind::DriverMismatch,
            Self::WrongSubnet(_) => FaultKind::WrongSubnet,
            Self::DuplicateAddress(_) => FaultKind::DuplicateAddress,
            Self::StrayInterface { .. } => FaultKind::StrayInterface,
            Self::Mtu(..) => FaultKind::Mtu,
            Self::Firewall(..) => FaultKind::Firewall,
            Self::LinkDown(_) => FaultKind::LinkDown,
            Self::ConnectionReset(_) => FaultKind::ConnectionReset,
            Self::SwitchDown(..) => FaultKind::SwitchDown,
            Self::LinkDegraded(..) => FaultKind::LinkDegraded,
            Self::Partition(..) => FaultKind::Partition,
            Self::NodeDown => FaultKind::NodeDown,
            Self::ProxyKill(_) => FaultKind::ProxyKill,
            Self::ProxyStall => FaultKind::ProxyStall,
        }
    }

    /// The network that it acts on, if it acts on one.
    pub fn network(&self) -> Option<NetworkId> {
        match *self {
            Self::DriverMismatch(network)
            | Self::WrongSubnet(network)
            | Self::DuplicateAddress(network)
            | Self::Mtu(network, _)
            | Self::Firewall(network, _)
            | Self::LinkDown(network)
            | Self::ConnectionReset(network)
            | Self::SwitchDown(network, _)
            | Self::LinkDegraded(network, ..)
            | Self::Partition(network, _) => Some(network),
            _ => None,
        }
    }

    /// Whether it can keep a connect from getting through.
    pub fn breaks_paths(&self) -> bool {
        self.network().is_some() || matches!(self, Self::StrayInterface { .. } | Self::NodeDown)
    }

    pub fn stops_proxy(&self) -> bool {
        matches!(self, Self::ProxyStall | Self::ProxyKill(Signal::Stop))
    }

    /// The links that it takes out of the fabric, which routes can learn to avoid.
    pub fn severed(&self) -> Option<&Part> {
        match self {
            Self::SwitchDown(_, part) | Self::Partition(_, part) => Some(part),
            _ => None,
        }
    }

    /// The dead stay dead, and a reset is over at once. A node that comes back has rebooted.
    pub fn can_heal(&self) -> bool {
        match self {
            Self::Kill(signal) | Self::ProxyKill(signal) => *signal == Signal::Stop,
            Self::ConnectionReset(_) => false,
            _ => true,
        }
    }
}
