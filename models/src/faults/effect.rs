//! What a fault does: its kind, and the values of that kind's keys.

use rankfall_sim::Delay;

use super::{Blocks, FaultKind, Heals, Key, Kind, Onset, Victim};
use crate::spec::{Environment, FirewallAction, Limits, Part, Signal};
use crate::{Bandwidth, Bytes, NetworkId, NodeSet, Odds, Rank, StepId};

/// A field whose [`Key`] the kind does not take stays as [`Effect::new`] set it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Effect {
    kind: FaultKind,
    pub network: NetworkId,
    pub part: Part,
    pub signal: Signal,
    pub buffer: Buffer,
    pub limits: Limits,
    pub env: Environment,
    /// Of an interface.
    pub name: String,
    pub mtu: Bytes,
    pub action: FirewallAction,
    pub degradation: Degradation,
}

/// What a rank sends in a step, from `offset` on. Without `peer`, to anyone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Buffer {
    pub step: StepId,
    pub peer: Option<Rank>,
    pub offset: Bytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Degradation {
    pub loss: Odds,
    pub bandwidth: Option<Bandwidth>,
    /// Added to the link's own.
    pub latency: Delay,
}

impl Effect {
    /// With the defaults of a scenario's keys.
    pub fn new(kind: FaultKind) -> Self {
        Self {
            kind,
            network: NetworkId(0),
            part: Part::Nodes(NodeSet::default()),
            signal: Signal::Kill,
            buffer: Buffer::default(),
            limits: Limits::default(),
            env: Environment::new(),
            name: if kind.traits().takes(Key::Name) { "docker0".into() } else { String::new() },
            mtu: Bytes::ZERO,
            action: FirewallAction::Drop,
            degradation: Degradation::default(),
        }
    }

    /// A copy with one change.
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    pub fn traits(&self) -> &'static Kind {
        self.kind.traits()
    }

    pub fn takes(&self, key: Key) -> bool {
        self.traits().takes(key)
    }

    /// The network that it acts on, if it acts on one.
    pub fn network(&self) -> Option<NetworkId> {
        self.takes(Key::Network).then_some(self.network)
    }

    /// The links that it acts on, if it is aimed at links and not at a node.
    pub fn part(&self) -> Option<&Part> {
        self.takes(Key::Part).then_some(&self.part)
    }

    /// The links that it takes out of the fabric, which routes can learn to avoid.
    pub fn severed(&self) -> Option<&Part> {
        self.part().filter(|_| matches!(self.traits().blocks, Blocks::Packets | Blocks::Crossings))
    }

    pub fn is_lossy(&self) -> bool {
        self.degradation.loss > Odds::NEVER
    }

    pub fn breaks_a_path(&self) -> bool {
        match self.traits().blocks {
            Blocks::Nothing | Blocks::OpenConnections => false,
            Blocks::SomePackets => self.is_lossy(),
            _ => true,
        }
    }

    pub fn can_heal(&self) -> bool {
        match self.traits().heals {
            Heals::Always => true,
            Heals::IfStopped => self.signal == Signal::Stop,
            Heals::Never => false,
        }
    }

    /// A proxy that can come back has only been stopped.
    pub fn stops_proxy(&self) -> bool {
        self.traits().victim == Victim::Proxy && self.can_heal()
    }

    pub fn is_of_a_rank(&self) -> bool {
        self.traits().victim == Victim::Rank
    }
}

impl Onset {
    pub fn is_setup(self) -> bool {
        matches!(self, Self::MostlySetup | Self::SetupOnly)
    }
}
