//! What can go wrong, as types. Machines record these; `rankfall-stacks` puts them in words.

use rankfall_sim::{CauseId, Span};

use crate::call::{Call, ErrorClass};
use crate::component::ucx::TlSet;
use crate::component::{Address, Component, UcxOffer};
use crate::errno::Errno;
use crate::event::Stream;
use crate::spec::{Signal, Tag};
use crate::{Bytes, CauseKind, End, FaultId, NetworkId, NodeId, Rank, Resource};

#[derive(Clone, Debug)]
pub enum Happening {
    Fault(FaultId),
    /// For memory, `rank` is the one that the OOM killer takes.
    LimitHit {
        rank: Rank,
        resource: Resource,
        wanted: u64,
        limit: u64,
    },
    /// One `process_vm_readv` was asked for more than it can move.
    ReadCapped {
        rank: Rank,
        size: Bytes,
    },
    BelowBuffer {
        rank: Rank,
        peer: Rank,
        displacement: i64,
    },
    Died {
        rank: Rank,
        end: End,
        by: Killer,
        teardown: Span,
    },
    Stopped {
        rank: Rank,
    },
    SocketsClosed {
        rank: Rank,
    },
    /// A library's signal handler ran.
    Caught {
        rank: Rank,
        signal: Signal,
        by: Handler,
    },

    /// The topology, as listed, does not join two nodes.
    NoRoute(Stream),
    Stalled(Stream),
    /// The stall that is its parent is over, perhaps on another network.
    Resumed(Stream),
    /// A datagram of a user's own transport.
    Dropped(Stream),
    GaveUp(Stream, Span),
    Trouble {
        rank: Rank,
        component: Component,
        trouble: Trouble,
    },

    /// Its parent is the trouble that the call met.
    CallFailed {
        rank: Rank,
        call: Box<Call>,
    },
    /// `by_program` is `MPI_Abort`; otherwise the error handler.
    Aborted {
        rank: Rank,
        code: i32,
        by_program: bool,
    },
    Revoked {
        rank: Rank,
    },
    Deadlock,

    RequestRefused(BadRequest),
    LaunchFailed {
        node: NodeId,
        why: LaunchFailure,
    },
    /// The launcher has heard of the failed launch that is its parent.
    LaunchAbandoned {
        node: NodeId,
        why: LaunchFailure,
    },
    /// The launcher has heard that a rank ended badly, or stays stopped.
    Heard {
        rank: Rank,
        end: End,
    },
    ProxyLost {
        node: NodeId,
        how: Loss,
    },
    LauncherLost {
        node: NodeId,
    },
    CleanUp {
        node: Option<NodeId>,
        signal: Signal,
    },
    Summary(Box<Summary>),
    Hang,
}

/// Who installed a signal's handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handler {
    Library,
    Ucx,
    Provider,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Killer {
    Outside,
    /// The kernel, for what the process did or held.
    Kernel,
    Itself,
    Launcher,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchFailure {
    UnknownHost,
    ShellRefused,
    ShellUnreachable(Errno),
    CallBack(Errno),
    Killed(Signal),
    /// The proxy did not report within the lease.
    Silent,
}

/// Why a launcher starts nothing. The counts are those of the first node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadRequest {
    /// It is another launcher's.
    Flag,
    UnknownBinding,
    Slots {
        wanted: u64,
        cores: u32,
    },
    /// To bind ranks to.
    Cores {
        wanted: u64,
        cores: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Hangup,
    Silence,
}

/// What the launcher knows when it exits.
#[derive(Clone, Debug)]
pub struct Summary {
    pub status: u8,
    /// What it was told, in order.
    pub failures: Vec<CauseId>,
    /// The bad ends that it counts, by rank, on the nodes whose proxy saw a failure for itself.
    pub bad_ends: Vec<(Rank, End)>,
}

/// An error in a transport or in the MPI library.
#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    NoPmi,
    NoProvider,
    /// A list of components that names an unknown one, or is not well formed.
    BadComponentList,
    /// A transport or device that `UCX_TLS` or `UCX_NET_DEVICES` names is not among those that are there.
    Unavailable {
        there: TlSet,
        address: Option<Address>,
    },
    NoDevices,
    QueryFailed(NetworkId),
    NoCredentials(NetworkId),
    /// Open MPI goes on without UCX, though the cluster has an adapter for it.
    NoWorker,
    /// The GID index that it was given names no entry, or one that routers do not carry.
    NoSuchGid(NetworkId),
    UnroutedGid(NetworkId),
    /// Only one of the two has a link-local GID.
    GidsDiffer {
        peer: Rank,
        network: NetworkId,
    },
    /// RC reaches the peer, but no UD is allowed to connect it by.
    NoAuxiliary {
        peer: Rank,
    },
    OtherSubnet {
        peer: Rank,
        network: NetworkId,
    },
    /// The node's posted receives and unexpected messages are more than its adapter can match.
    OutOfMatchEntries {
        wanted: u64,
        limit: u64,
    },
    QueueOverflow {
        events: u64,
        limit: u64,
    },
    /// The limit that is its parent was hit while an endpoint was opened.
    Exhausted(Resource),
    /// The same, for a descriptor, once all its interfaces were open.
    CannotActivate,
    SegmentTooLarge {
        wanted: Bytes,
    },
    CannotAttach {
        peer: Rank,
    },
    NoLane {
        peer: Rank,
        tried: Option<UcxOffer>,
        peer_has_any: bool,
    },
    ProvidersDiffer {
        peer: Rank,
        /// What this rank and the peer reach other nodes with.
        chosen: [Component; 2],
    },
    CannotPin {
        size: Bytes,
    },
    /// A short count has no errno.
    CmaRead {
        peer: Rank,
        errno: Option<Errno>,
        asked: Bytes,
        /// Of the whole message.
        size: Bytes,
    },
    Connect {
        peer: Rank,
        network: NetworkId,
        errno: Errno,
    },
    Accept {
        peer: Rank,
        errno: Errno,
    },
    Disconnected {
        peer: Rank,
        errno: Errno,
    },
    WriteFailed {
        peer: Rank,
        errno: Errno,
    },
    RetriesExceeded {
        peer: Rank,
        network: NetworkId,
    },
    /// The peer has finished its own flush, and no longer polls.
    FlushUnanswered {
        peer: Rank,
    },
    /// Every path was tried for a whole lease; `lacking` is a limit that closed one.
    Unreachable {
        peer: Rank,
        lacking: Option<Resource>,
    },
    Truncated {
        peer: Rank,
        sent: Bytes,
        room: Bytes,
    },
    InvalidRank,
    TagTooLarge(Tag),
    Rejected(ErrorClass),
    PeerFailed {
        peer: Rank,
    },
    Revoked,
}

impl Happening {
    /// A fault's is in its [`Kind`](crate::faults::Kind), as are its rank and its node.
    pub(crate) fn own_kind(&self) -> Option<CauseKind> {
        Some(match self {
            Self::LimitHit { resource, .. } => match resource {
                Resource::Memory => CauseKind::OomKill,
                Resource::DevShm => CauseKind::ShmExhausted,
                Resource::Descriptors => CauseKind::FdLimit,
                Resource::Pinned => CauseKind::MemlockLimit,
                Resource::QueuePairs => CauseKind::NicResources,
            },
            Self::ReadCapped { .. } => CauseKind::CmaSizeLimit,
            Self::BelowBuffer { .. } => CauseKind::BadBuffer,
            Self::NoRoute(_) => CauseKind::LinkFailure,
            Self::Trouble { trouble, .. } => match trouble {
                Trouble::NoPmi => CauseKind::PmiMismatch,
                Trouble::NoProvider | Trouble::ProvidersDiffer { .. } => CauseKind::ProviderMismatch,
                Trouble::BadComponentList
                | Trouble::NoDevices
                | Trouble::NoLane { .. }
                | Trouble::NoAuxiliary { .. } => CauseKind::NoTransport,
                Trouble::Unreachable { .. } => CauseKind::LinkFailure,
                Trouble::NoSuchGid(_)
                | Trouble::UnroutedGid(_)
                | Trouble::GidsDiffer { .. }
                | Trouble::OtherSubnet { .. } => CauseKind::WrongInterface,
                Trouble::OutOfMatchEntries { .. } | Trouble::QueueOverflow { .. } => CauseKind::NicResources,
                Trouble::FlushUnanswered { .. } => CauseKind::LibraryBug,
                Trouble::TagTooLarge(_) | Trouble::Rejected(ErrorClass { is_limit: true, .. }) => {
                    CauseKind::MpiLimit
                }
                _ => CauseKind::ProgramError,
            },
            Self::Died { .. } | Self::Aborted { .. } | Self::Revoked { .. } | Self::Deadlock => {
                CauseKind::ProgramError
            }
            Self::RequestRefused(_) => CauseKind::BadLaunchRequest,
            Self::LaunchFailed { .. } | Self::ProxyLost { .. } => CauseKind::LauncherFailure,
            _ => return None,
        })
    }

    /// The rank that it happened to.
    pub(crate) fn own_rank(&self) -> Option<Rank> {
        match *self {
            Self::LimitHit { rank, .. }
            | Self::ReadCapped { rank, .. }
            | Self::BelowBuffer { rank, .. }
            | Self::Died { rank, .. }
            | Self::Stopped { rank }
            | Self::SocketsClosed { rank }
            | Self::Caught { rank, .. }
            | Self::Trouble { rank, .. }
            | Self::CallFailed { rank, .. }
            | Self::Aborted { rank, .. }
            | Self::Revoked { rank }
            | Self::Heard { rank, .. } => Some(rank),
            Self::NoRoute(stream)
            | Self::Stalled(stream)
            | Self::Resumed(stream)
            | Self::Dropped(stream)
            | Self::GaveUp(stream, _) => stream.from.rank(),
            _ => None,
        }
    }

    /// The rank at the other end.
    pub fn peer(&self) -> Option<Rank> {
        match *self {
            Self::NoRoute(stream)
            | Self::Stalled(stream)
            | Self::Resumed(stream)
            | Self::GaveUp(stream, _) => stream.to.rank(),
            Self::BelowBuffer { peer, .. } => Some(peer),
            Self::Trouble { trouble, .. } => trouble.peer(),
            _ => None,
        }
    }

    /// The node that it happened to, where it has no rank.
    pub(crate) fn own_node(&self) -> Option<NodeId> {
        match *self {
            Self::LaunchFailed { node, .. }
            | Self::LaunchAbandoned { node, .. }
            | Self::ProxyLost { node, .. }
            | Self::LauncherLost { node } => Some(node),
            Self::CleanUp { node, .. } => node,
            _ => None,
        }
    }
}

impl Trouble {
    /// Whether it comes up as a send starts, and not in a later poll.
    pub fn stops_a_send(self) -> bool {
        matches!(
            self,
            Self::Connect { .. }
                | Self::Exhausted(_)
                | Self::CannotPin { .. }
                | Self::NoLane { .. }
                | Self::NoAuxiliary { .. }
                | Self::GidsDiffer { .. }
        )
    }

    /// The other rank that it names.
    pub fn peer(self) -> Option<Rank> {
        match self {
            Self::CannotAttach { peer }
            | Self::GidsDiffer { peer, .. }
            | Self::NoAuxiliary { peer }
            | Self::OtherSubnet { peer, .. }
            | Self::NoLane { peer, .. }
            | Self::ProvidersDiffer { peer, .. }
            | Self::CmaRead { peer, .. }
            | Self::Connect { peer, .. }
            | Self::Accept { peer, .. }
            | Self::Disconnected { peer, .. }
            | Self::WriteFailed { peer, .. }
            | Self::RetriesExceeded { peer, .. }
            | Self::FlushUnanswered { peer }
            | Self::Unreachable { peer, .. }
            | Self::Truncated { peer, .. }
            | Self::PeerFailed { peer } => Some(peer),
            _ => None,
        }
    }
}
