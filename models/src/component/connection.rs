//! What is said to one rank's end of a connection, and what it answers. Each component has its own machine for it.

use rankfall_sim::{CauseId, Delay, Span};

use super::queue_pair;
use super::settings::{Channel, Reaction};
use crate::errno::Errno;
use crate::event::{Break, Refusal};
use crate::spec::{Medium, Signal};
use crate::table::{Move, Table};
use crate::{Bytes, Resource};

pub trait Connection: Default {
    type Settings;
    const TABLE: &'static Table;

    fn info(settings: &Self::Settings) -> Info;

    /// While this holds and nothing has reset it, messages go by without asking the machine.
    fn is_connected(&self) -> bool;

    fn handle(&mut self, settings: &Self::Settings, input: Input, out: &mut Vec<Command>);
}

/// What it takes to open a component and to send through it, as `fi_getinfo` tells of a provider.
#[derive(Clone, Copy)]
pub struct Info {
    pub device: Device,
    pub channel: Channel,
    /// Held by a rank from `MPI_Init` on, apart from those of its connections.
    pub descriptors: u64,
    pub memory: Bytes,
    /// How long a request or a break waits to be looked at.
    pub looks_after: Delay,
    pub crossing: Crossing,
}

/// Whose connect counts when two ranks connect to each other at once. That end leaves the other's request waiting.
#[derive(Clone, Copy, PartialEq)]
pub enum Crossing {
    Either,
    Lower,
    Higher,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    /// An Ethernet interface, over which the kernel's TCP retries.
    Interface,
    /// An adapter with verbs. It reads large messages by RDMA, and retries a packet at a steady pace.
    Adapter { timeout: Span, tries: u64 },
    /// One that does the same with no connections.
    Connectionless { medium: Medium, timeout: Span, tries: u64 },
}

/// What one connection holds.
pub type Resources = [(Resource, u64); 2];

#[derive(Clone, Copy, Debug)]
pub enum Input {
    /// MPI has a message for the peer, which goes at once unless it is held or refused.
    Send {
        size: Bytes,
        /// It is done only once the peer has answered.
        is_synchronous: bool,
        reset: Option<Refusal>,
    },
    /// Connect, with no new message to send.
    Connect,
    /// The answer to [`Command::Connect`]: whether there was a socket or a queue pair to be had.
    Opened(Result<(), Refusal>),
    /// The peer's node has answered the connect, or never will. This comes whether or not the rank polls.
    Dialed(Result<(), Refusal>),
    /// A poll finds that the connect has failed.
    ConnectFailed(Refusal),
    /// The peer asks for a connection.
    Request,
    /// The answer to [`Command::Accept`].
    Accepted(Result<(), Refusal>),
    /// The peer has accepted.
    Reply,
    /// The peer's FIN has reached the kernel. This comes whether or not the rank polls.
    PeerClosed(CauseId),
    Broken(Ending),
    /// A message of this size has an unmapped page in it.
    BadBuffer(Bytes, CauseId),
    /// `MPI_Finalize`.
    Close,
    /// The process is dead, and the kernel closes what it had open.
    Died {
        has_unread: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub how: Break,
    pub cause: CauseId,
    /// Only a part of some message, going either way, has arrived.
    pub is_mid_message: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Moved(Move),
    QueuePairMoved(Move),
    /// Take these, and start a connect.
    Connect(Resources),
    /// Take these, and reply to the peer's request.
    Accept(Resources),
    Release(Resources),
    SendRequest,
    /// Hand the peer's end a request that crosses no network.
    RequestAtOnce,
    /// Give [`Input::ConnectFailed`] to the first poll after this pause.
    FailAfter(Span, Errno, CauseId),
    /// Give [`Input::Connect`] once the fabric has changed; until then every try would fail in the same way.
    RetryOnChange,
    /// The message waits for the connection. If it `blocks`, so does even a nonblocking send.
    Hold {
        blocks: bool,
    },
    /// The send fails.
    Refuse(Error, CauseId),
    /// The messages that were held may go.
    Established,
    /// `MPI_Init` may return.
    WiredUp,
    Report(Error, CauseId, Reaction),
    /// The kernel sends the rank this signal.
    Signal(Signal, CauseId),
    /// Tell the peer that this end has closed.
    HangUp(Break),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    Connect(Errno),
    Accept(Errno),
    Disconnected(Errno),
    Write(Errno),
    RetriesExceeded,
}

impl From<queue_pair::Command> for Command {
    fn from(queue_pair::Command::Moved(moved): queue_pair::Command) -> Self {
        Self::QueuePairMoved(moved)
    }
}

/// The reactions to a connect that fails.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub struct OnConnectError {
    pub on_refused: Reaction,
    /// It gets no answer.
    pub on_unanswered: Reaction,
    /// A host on the same subnet that does not answer ARP, and an address with no route at all.
    pub on_unreachable: Reaction,
    pub on_no_route: Reaction,
}

impl OnConnectError {
    pub(crate) fn reaction(&self, errno: Errno) -> Reaction {
        match errno {
            Errno::Refused => self.on_refused,
            Errno::TimedOut => self.on_unanswered,
            Errno::NetworkUnreachable | Errno::InvalidArgument => self.on_no_route,
            _ => self.on_unreachable,
        }
    }
}
