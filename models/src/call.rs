//! What a rank's program asks of the library, and what it gets back.

use rankfall_sim::{Delay, Span};

use crate::event::{CommId, ContextId, Gathering, Group, Token};
use crate::spec::{Collective, CollectiveKind, Datatype, Tag};
use crate::{Bytes, Rank, StepId};

/// Peers are named by their rank in the world.
#[derive(Clone, Copy, Debug)]
pub enum Call {
    Init,
    Finalize,
    /// Not a call of MPI: it marks where the rank is.
    Reach(StepId),
    Compute(Delay),
    /// Touches the memory, then stays outside MPI for that long.
    Allocate(Bytes, Span),
    /// It blocks if its group is [`Group::Call`], and so does a receive.
    Send(Transfer, Group),
    Ssend(Transfer),
    Recv(Transfer, Group),
    /// Sends the transfer, and receives a message with its tag from the rank.
    Sendrecv(Transfer, Rank),
    /// Polls for that long, or until a message is there.
    Iprobe(Transfer, Span),
    Wait(Group),
    /// For the one request of [`Group::Open`] that was started with this transfer, which has a token.
    WaitFor(Transfer),
    /// Its root is a place in the communicator.
    Collective(CommId, Collective),
    Revoke(CommId),
    /// With the value that this rank brings.
    Gather(CommId, Gathering, u64),
    Exit(i32),
    Abort(i32),
    /// Stands for an endless loop of calls that fail.
    Spin,
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub context: ContextId,
    pub peer: Rank,
    pub tag: Tag,
    pub size: Bytes,
    pub datatype: Datatype,
    /// For a send, it goes with the message; for a receive, it comes back in `Program::received`.
    pub token: Token,
}

impl Transfer {
    /// A peer that the communicator does not have.
    pub const NOBODY: Rank = Rank(u32::MAX - 1);

    #[inline]
    pub fn new(context: ContextId, peer: Rank, tag: Tag, size: Bytes) -> Self {
        Self { context, peer, tag, size, datatype: Datatype::Char, token: Token::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Done,
    /// From `MPI_Init` or a shrink.
    Joined(CommId),
    Probed {
        found: bool,
    },
    /// `whole` is false if a member has failed, which makes the call an error at every survivor.
    Agreed {
        value: u64,
        whole: bool,
    },
    Failed(Failure),
}

/// The class of a returned error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    ProcessFailed(Rank),
    Revoked,
    Truncated,
    InvalidRank,
    Other,
}

impl Call {
    /// `None` for what is not a call of MPI.
    pub fn mpi_name(&self) -> Option<&'static str> {
        Some(match self {
            Self::Reach(_) | Self::Compute(_) | Self::Allocate(..) | Self::Exit(_) | Self::Spin => {
                return None;
            }
            Self::Init => "MPI_Init",
            Self::Finalize => "MPI_Finalize",
            Self::Send(_, Group::Call) => "MPI_Send",
            Self::Send(..) => "MPI_Isend",
            Self::Ssend(_) => "MPI_Ssend",
            Self::Recv(_, Group::Call) => "MPI_Recv",
            Self::Recv(..) => "MPI_Irecv",
            Self::Sendrecv(..) => "MPI_Sendrecv",
            Self::Iprobe(..) => "MPI_Iprobe",
            Self::Wait(_) => "MPI_Waitall",
            Self::WaitFor(_) => "MPI_Wait",
            Self::Collective(_, collective) => match collective.kind {
                CollectiveKind::Barrier => "MPI_Barrier",
                CollectiveKind::Bcast => "MPI_Bcast",
                CollectiveKind::Reduce => "MPI_Reduce",
                CollectiveKind::Allreduce => "MPI_Allreduce",
                CollectiveKind::Gatherv => "MPI_Gatherv",
                CollectiveKind::Scatterv => "MPI_Scatterv",
                CollectiveKind::Allgather => "MPI_Allgather",
                CollectiveKind::Alltoall => "MPI_Alltoall",
            },
            Self::Revoke(_) => "MPI_Comm_revoke",
            Self::Gather(_, Gathering::Shrink, _) => "MPI_Comm_shrink",
            Self::Gather(_, Gathering::Agree, _) => "MPI_Comm_agree",
            Self::Abort(_) => "MPI_Abort",
        })
    }

    /// The same without `MPI_`.
    pub fn name(&self) -> Option<&'static str> {
        self.mpi_name()?.strip_prefix("MPI_")
    }

    /// `MPI_Recv`, or what the rank does outside MPI.
    pub fn label(&self) -> &'static str {
        self.mpi_name().unwrap_or(match self {
            Self::Allocate(..) => "allocate",
            Self::Exit(_) => "exit",
            _ => "compute",
        })
    }
}
