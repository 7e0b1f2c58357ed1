//! What faults and layers both speak of: links, signals, and the points of a protocol.

use crate::vocabulary;
use crate::{NodeId, NodeSet, SwitchId};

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
        Hup = "HUP",
        Int = "INT",
        Quit = "QUIT",
        Ill = "ILL",
        Trap = "TRAP",
        Fpe = "FPE",
        Usr1 = "USR1",
        Usr2 = "USR2",
        Pipe = "PIPE",
        Alrm = "ALRM",
        Xcpu = "XCPU",
        Xfsz = "XFSZ",
        Sys = "SYS",
    }
}

impl Signal {
    pub fn number(self) -> u8 {
        match self {
            Self::Hup => 1,
            Self::Int => 2,
            Self::Quit => 3,
            Self::Ill => 4,
            Self::Trap => 5,
            Self::Abrt => 6,
            Self::Bus => 7,
            Self::Fpe => 8,
            Self::Kill => 9,
            Self::Usr1 => 10,
            Self::Segv => 11,
            Self::Usr2 => 12,
            Self::Pipe => 13,
            Self::Alrm => 14,
            Self::Term => 15,
            Self::Stop => 19,
            Self::Xcpu => 24,
            Self::Xfsz => 25,
            Self::Sys => 31,
        }
    }

    /// Whether the kernel sends it for an instruction that cannot be carried out.
    pub fn is_trap(self) -> bool {
        matches!(self, Self::Segv | Self::Bus | Self::Fpe | Self::Ill)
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
