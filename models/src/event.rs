//! What the layers say to each other: events, which wait for their time, and notices, which do not.

use rankfall_sim::{CauseId, id};

use crate::data::PayloadId;
use crate::errno::Errno;
use crate::spec::{Spec, Tag};
use crate::{Bytes, FaultId, NetworkId, NodeId, Rank};

id! { pub struct MessageId(u32); }
id! { pub struct SessionId(u32); }
id! { pub struct DatagramId(u32); }
id! {
    /// A communicator.
    pub struct CommId(u32);
}
id! {
    /// Numbers the messages of a run in the order sent.
    pub struct Serial(u32);
}
id! {
    /// A place in one rank's table of requests.
    pub struct RequestId(u32);
}
id! {
    /// A frame's place in its session.
    pub struct Sequence(u32);
}

impl RequestId {
    /// Those below this are in a table.
    pub const MOST: u32 = u32::MAX - 1;
    /// Stands for the rank's present call, where that waits for something that is no request.
    pub const CALL: Self = Self(Self::MOST);
    /// Stands for any request that was over as soon as it began, or whose end nobody waits for.
    pub const COMPLETE: Self = Self(u32::MAX);
}

impl CommId {
    pub const WORLD: Self = Self(0);
}

#[derive(Clone, Copy, Debug, Hash)]
#[repr(u8)] // A tag of its own is quicker to match on than one that is packed into a field.
pub enum Event {
    Fault(FaultId),
    /// What this fault changed is undone.
    Heal(CauseId),
    /// A dying process has freed its pages.
    Freed(Rank),
    /// A rank's wait on time ends, unless it has moved on to a later generation.
    Wake {
        rank: Rank,
        generation: u32,
    },
    /// A deferred choice may have waited long enough.
    Undefer,
    /// A packet that crosses no network.
    Packet {
        packet: Packet,
        from: Rank,
        to: Rank,
    },
    Transmission(Transmission),
    Syn {
        stream: Stream,
        stray: bool,
        attempt: u8,
    },
    Retransmit(Stream),
    Sweep(NetworkId),
    SessionTimer(SessionId),
    /// With the halves of its token, since a whole word would make every event longer.
    CarrierTimer(Rank, [u32; 2]),
    Launcher(NodeId, LauncherTimer),
}

/// An event in the queue, with what it will touch. That is worked out when it is scheduled, where it takes no branch.
/// The rank and the message are only hints for the cache: an event that has neither names the first of each.
#[derive(Clone, Copy)]
pub struct Scheduled {
    pub event: Event,
    pub rank: Rank,
    pub message: MessageId,
}

impl Scheduled {
    #[inline(always)]
    pub fn new(event: Event) -> Self {
        let (rank, packet) = match event {
            Event::Wake { rank, .. } => (rank, None),
            Event::Packet { to, packet, .. } => (to, Some(packet)),
            Event::Transmission(Transmission { stream, body: Body::Packet(packet), .. }) => {
                (Rank(stream.to.0), Some(packet))
            }
            _ => Default::default(),
        };
        Self { event, rank, message: packet.and_then(Packet::message).unwrap_or_default() }
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(u8)] // As for `Event`.
pub enum Notice {
    Spawned(Rank),
    Stopped(Rank),
    Continued(Rank),
    /// Its memory is gone, or its whole node.
    Dying(Rank),
    /// Its descriptors are closed.
    Dead(Rank),

    Delivered(Transmission),
    Dialed(Stream, Result<(), Refusal>),
    /// A stream has used up its retries.
    GaveUp(Stream, CauseId),
    /// A node's open connections on a network are reset.
    Reset(NodeId, NetworkId, CauseId),
    FabricChanged,

    /// The start of a message has reached its receiver.
    Envelope(Rank, MessageId),
    Completed(Rank, RequestId),
    /// The call that is polling fails.
    Error(Rank, CauseId),

    /// A rank writes to its standard error.
    Output(Rank, CauseId),
    Pmi(Rank, Pmi),
    FenceReleased(NodeId),
    /// Every rank has come to the library's own barrier.
    BarrierPassed,
    /// The launcher tells the survivors that a rank is gone.
    Declared(Rank, CauseId),
}

#[derive(Clone, Copy, Debug, Hash)]
pub enum Pmi {
    Init,
    Fence,
    Finalize,
    Abort(CauseId),
}

/// Keeps apart the messages of different communicators, and within one, those of the program, of its collectives, and
/// of the library itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContextId(u32);

impl ContextId {
    #[inline]
    pub fn point_to_point(comm: CommId) -> Self {
        Self(comm.0 << 2)
    }

    #[inline]
    pub fn collective(comm: CommId) -> Self {
        Self(comm.0 << 2 | 1)
    }

    pub fn control(comm: CommId) -> Self {
        Self(comm.0 << 2 | 2)
    }

    pub fn comm(self) -> CommId {
        CommId(self.0 >> 2)
    }

    pub fn is_collective(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline]
    pub fn is_control(self) -> bool {
        self.0 & 2 != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    pub serial: Serial,
    pub from: Rank,
    pub to: Rank,
    pub context: ContextId,
    pub tag: Tag,
    pub size: Bytes,
    pub payload: PayloadId,
}

/// A range of a send buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: Bytes,
    pub length: Bytes,
}

impl Piece {
    #[inline]
    pub fn end(self) -> Bytes {
        self.offset + self.length
    }
}

/// What one rank's transport says to another's, or to itself for its next poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packet {
    /// The envelope, with the first bytes.
    Eager(MessageId),
    /// The envelope alone.
    RequestToSend(MessageId),
    ClearToSend(MessageId),
    /// An RDMA read, which the sender's adapter serves.
    Fetch(MessageId),
    Chunk(MessageId),
    /// There is room for the next chunk.
    Room(MessageId),
    /// The receiver is free to read the sender's memory.
    Read(MessageId),
    Ack(MessageId),
    ConnectionRequest,
    ConnectionAccepted,
    /// The pause before another try at connecting is over.
    Redial,
    DialFailed(Errno, CauseId),
    Broken(Break, CauseId),
    /// Asks the peer to confirm that everything before it has arrived.
    Flush,
    Flushed,
}

impl Packet {
    #[inline(always)]
    fn message(self) -> Option<MessageId> {
        use Packet::*;
        match self {
            Eager(id) | RequestToSend(id) | ClearToSend(id) | Fetch(id) | Chunk(id) | Room(id) | Read(id)
            | Ack(id) => Some(id),
            ConnectionRequest | ConnectionAccepted | Redial | DialFailed(..) | Broken(..) | Flush
            | Flushed => None,
        }
    }
}

/// How a connection ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Break {
    /// The peer closed it.
    Fin,
    /// The peer closed it with data unread.
    Unread,
    Reset,
    /// It was reset from this end.
    Aborted,
    TimedOut,
}

/// A rank, a node's proxy, or the launcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint(u32);

impl Endpoint {
    pub const LAUNCHER: Self = Self(u32::MAX);
    const FIRST_PROXY: u32 = 1 << 31;

    pub fn proxy(node: NodeId) -> Self {
        Self(Self::FIRST_PROXY + node.0)
    }

    #[inline]
    pub fn rank(self) -> Option<Rank> {
        (self.0 < Self::FIRST_PROXY).then_some(Rank(self.0))
    }

    #[inline]
    pub fn node(self, spec: &Spec) -> NodeId {
        match self.rank() {
            Some(rank) => spec.node_of(rank),
            None if self == Self::LAUNCHER => NodeId::HEAD,
            None => NodeId(self.0 - Self::FIRST_PROXY),
        }
    }
}

impl From<Rank> for Endpoint {
    fn from(rank: Rank) -> Self {
        Self(rank.0)
    }
}

/// One direction between two endpoints. Its transmissions arrive in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stream {
    pub from: Endpoint,
    pub to: Endpoint,
    pub network: NetworkId,
}

impl Stream {
    #[inline]
    pub fn between(from: Rank, to: Rank, network: NetworkId) -> Self {
        Self { from: from.into(), to: to.into(), network }
    }

    #[inline]
    pub fn ranks(self) -> Option<(Rank, Rank)> {
        self.from.rank().zip(self.to.rank())
    }

    #[inline]
    pub fn nodes(self, spec: &Spec) -> (NodeId, NodeId) {
        (self.from.node(spec), self.to.node(spec))
    }

    pub fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, ..self }
    }
}

/// What crosses a network.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Transmission {
    pub stream: Stream,
    /// The bytes in its largest packet.
    pub widest: u32,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, Hash)]
pub enum Body {
    Packet(Packet),
    Frame(SessionId, Sequence),
    /// Every frame before this one has arrived.
    FrameAck(SessionId, Sequence),
    Datagram(DatagramId),
    ToLauncher(Report),
    ToProxy(Order),
}

#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub errno: Errno,
    pub cause: CauseId,
}

/// What a proxy tells the launcher.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Report {
    Ready,
    Output(CauseId),
    AtFence,
    Abort(CauseId),
    /// One of its ranks ended badly, or stays stopped.
    Failure(CauseId),
    /// It has reaped them all, and says whether the status of any shows a signal.
    Done {
        signalled: bool,
    },
    Hangup(CauseId),
}

/// What the launcher tells a proxy.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Order {
    Start,
    PassFence,
    Kill(CauseId),
    Hangup(CauseId),
}

/// What the launcher or a proxy does after a delay.
#[derive(Clone, Copy, Debug, Hash)]
pub enum LauncherTimer {
    RefuseRequest,
    OpenShell,
    ReplyOverdue,
    StartProxy,
    CallBack,
    ShellEnded(CauseId),
    Reap(Rank),
    /// Signals the first living rank from this one on.
    Kill(Rank, CauseId),
    /// The ranks of a killed proxy give it up.
    EndOrphans(CauseId),
    CheckStopped(Rank),
    CheckLease,
}
