//! All that the rest of the program asks of a kind of fault.

use super::{Fault, Target};
use crate::CauseKind;
use crate::spec::Medium;

pub struct Kind {
    pub name: &'static str,
    pub summary: &'static str,
    /// What a scenario may give it, besides the keys that say when.
    pub keys: &'static [Key],
    /// `None` if it only changes a setting, so that what the setting leads to decides.
    pub cause: Option<CauseKind>,
    pub victim: Victim,
    pub blocks: Blocks,
    pub heals: Heals,
    pub onset: Onset,
    pub needs: Needs,
    /// How often a search draws it. One whose moment matters has more cases to try than one that is simply there.
    pub weight: usize,
    /// Whether a search also aims it at the moments when a stack recovers from another fault.
    pub is_sudden: bool,
    /// Changes the state of the world, under the target's cause.
    pub(super) inject: fn(&Fault, &mut Target),
}

impl Kind {
    /// The usual traits.
    pub(super) const fn new(inject: fn(&Fault, &mut Target)) -> Self {
        Self {
            name: "",
            summary: "",
            keys: &[],
            cause: None,
            victim: Victim::Place,
            blocks: Blocks::Nothing,
            heals: Heals::Always,
            onset: Onset::AnyTime,
            needs: Needs::Nothing,
            weight: 2,
            is_sudden: false,
            inject,
        }
    }

    pub fn takes(&self, key: Key) -> bool {
        self.keys.contains(&key)
    }
}

/// A field of a [`Fault`] or of its [`Effect`](super::Effect), which one or more keys of a scenario fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Rank,
    Node,
    /// It comes before `Part` and `Mtu`, which depend on it.
    Network,
    Part,
    Signal,
    Buffer,
    Limits,
    Env,
    Name,
    Mtu,
    Action,
    Degradation,
}

/// What an error must name, to name the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    /// The node, interface or links that its keys give.
    Place,
    Rank,
    Proxy,
    Pmi,
    /// The access that the processes of a node have to each other.
    PeerAccess,
}

/// What it does to paths between ranks, on its nodes' interfaces or its part of a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocks {
    Nothing,
    /// A way of reaching a peer that is no network's, so that all the networks are left.
    OneTransport,
    /// Once, and no later one.
    OpenConnections,
    NewConnections,
    /// A library makes them once, as it starts, and the launcher makes none.
    DeviceQueries,
    Packets,
    /// It does nothing to the first node.
    PacketsOfOtherNodes,
    /// Those over its `mtu`.
    LargePackets,
    /// As many as its degradation loses.
    SomePackets,
    /// The packets between its part and the rest.
    Crossings,
}

/// Whether it takes `for`. Healing undoes whatever state it set, and the dead stay dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heals {
    Always,
    /// If its signal is SIGSTOP.
    IfStopped,
    Never,
}

/// When a search lets it begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onset {
    /// Never before the launch.
    Running,
    AnyTime,
    /// It is part of how a cluster was set up, and so is mostly there before the launch.
    MostlySetup,
    /// It is too late for it once the job has started.
    SetupOnly,
}

/// What a job must have for a search to try it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// Two ranks on one node.
    SharedNode,
    SeveralNodes,
    /// A node that is not the launcher's, at which it is aimed.
    OtherNode,
    /// Several nodes, and such a network.
    Ethernet,
    Verbs,
    Slingshot,
    /// One whose traffic a firewall or a security group sees.
    Filtered,
}

impl Needs {
    pub fn allows(self, medium: Medium) -> bool {
        match self {
            Self::Ethernet => medium == Medium::Ethernet,
            Self::Verbs => medium.has_verbs(),
            Self::Slingshot => medium == Medium::Slingshot,
            Self::Filtered => matches!(medium, Medium::Ethernet | Medium::Efa),
            Self::Nothing | Self::SharedNode | Self::SeveralNodes | Self::OtherNode => true,
        }
    }
}
