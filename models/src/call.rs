//! What a rank's program asks of the library, and what it gets back.

use rankfall_sim::{Delay, Span};

use crate::data::BuffersId;
use crate::event::{CommId, RequestId};
use crate::spec::{Algorithm, CollectiveKind, Datatype, Signal, Tag};
use crate::{Bytes, Rank, StepId};

/// Peers are named by their rank in the world. A call on requests takes them from `Program::requests`.
#[derive(Clone, Copy, Debug)]
#[repr(u8)] // A tag of its own is quicker to match on than one that is packed into a field.
pub enum Call {
    Init,
    Finalize,
    Abort(i32),

    Send(Transfer),
    Ssend(Transfer),
    Isend(Transfer),
    Issend(Transfer),
    Recv(Transfer),
    Irecv(Transfer),
    /// Sends the transfer, and receives a message of any size with its tag from the rank.
    Sendrecv(Transfer, Rank),
    Probe(Transfer),
    Iprobe(Transfer, Poll),

    /// A nonblocking send that the peer's program [serves](crate::Program::serve).
    Active(Transfer),

    Wait,
    /// With the number of its requests.
    Waitall(u32),
    Waitany(u32),
    Test(Poll),
    /// It ends one of them at most.
    Testany(Poll),
    Cancel,
    RequestFree,

    Collective(Collective),
    Icollective(Collective),

    Revoke(CommId),
    Shrink(CommId),
    /// On the least of the values, which for flags is their AND.
    Agree(CommId, u64),
    Ishrink(CommId),
    /// On the bitwise AND of the values. Only a death that some survivor has not acknowledged is reported.
    Iagree(CommId, u64),

    /// Not a call of MPI, nor is any below: it marks where the rank is.
    Reach(StepId),
    /// The rank is about to call the function of this name.
    Enter(&'static str),
    /// The program's own half of the library has found an error, whose handler is fatal.
    Reject(ErrorClass),
    Compute(Delay),
    /// The moment that a rank spends between two calls, which is no part of its story.
    Pause(Span),
    /// Touches the memory, then stays outside MPI for that long.
    Allocate(Bytes, Span),
    Exit(i32),
    Crash(Signal),
    /// Stands for an endless loop of calls that fail.
    Spin,
}

/// A call as the program's own source has it.
#[derive(Clone, Debug)]
pub struct Caller {
    pub function: &'static str,
    /// The nearest to the whole of what the function does.
    pub call: Call,
    /// Such as `solver.c:31`.
    pub place: Option<String>,
    /// What was wrong with a call that was rejected.
    pub complaint: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct ErrorClass {
    /// Such as `MPI_ERR_COUNT`.
    pub name: &'static str,
    /// By [`Numbering`](crate::profile::Numbering).
    pub numbers: [u8; 2],
    /// The standard allows the call, and a limit of this library does not.
    pub is_limit: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub comm: CommId,
    pub peer: Rank,
    pub tag: Tag,
    pub size: Bytes,
    pub datatype: Datatype,
    pub buffers: BuffersId,
}

impl Transfer {
    /// A peer that the communicator does not have.
    pub const NOBODY: Rank = Rank(u32::MAX - 1);

    #[inline]
    pub fn new(comm: CommId, peer: Rank, tag: Tag, size: Bytes) -> Self {
        Self { comm, peer, tag, size, datatype: Datatype::Char, buffers: BuffersId::NONE }
    }
}

/// How long a call that does not block may take. It ends at once when it finds what it looks for.
#[derive(Clone, Copy, Debug)]
pub enum Poll {
    /// The program repeats it for so long.
    For(Span),
    /// It stands for the calls of a loop that would find nothing new: it ends at any news for the rank, or else
    /// after so long.
    UntilNews(Span),
}

#[derive(Clone, Copy, Debug)]
pub struct Collective {
    pub comm: CommId,
    pub kind: CollectiveKind,
    /// Items for each rank or pair, and the bytes of one.
    pub count: u64,
    pub width: u32,
    pub root: Root,
    /// One of [`CollectiveKind::algorithms`]; `None` leaves the choice to the stack.
    pub algorithm: Option<Algorithm>,
    /// Whether there is a part of its own size and place for each member. `count` is then the rank's own.
    pub varies: bool,
    /// Whether a reduction may swap its operands.
    pub commutes: bool,
    pub buffers: BuffersId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// By its number in the communicator; in an intercommunicator, in the other group.
    Member(u32),
    /// In an intercommunicator: `MPI_ROOT`, and `MPI_PROC_NULL` for the rest of its group.
    Here,
    InThisGroup,
}

impl Collective {
    pub fn new(comm: CommId, kind: CollectiveKind, count: u64, width: u32) -> Self {
        let (root, buffers) = (Root::Member(0), BuffersId::NONE);
        Self { comm, kind, count, width, root, algorithm: None, varies: false, commutes: true, buffers }
    }

    #[inline]
    pub fn size(&self) -> Bytes {
        Bytes(self.count) * self.width.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Done,
    /// From `MPI_Init` or a shrink.
    Joined(CommId),
    Started(RequestId),
    /// From a blocking receive, or a probe that has found a message.
    Found(Status),
    /// With a member that has failed, which makes the call an error at every survivor.
    Agreed {
        value: u64,
        failed: Option<Rank>,
    },
    Failed(Failure),
}

/// Of a message that was received or probed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: Rank,
    pub tag: Tag,
    pub size: Bytes,
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    Done,
    Received(Status),
    Cancelled,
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
            Self::Reach(_) | Self::Enter(_) | Self::Reject(_) | Self::Compute(_) | Self::Allocate(..) => {
                return None;
            }
            Self::Pause(_) | Self::Exit(_) | Self::Crash(_) | Self::Spin => return None,
            Self::Init => "MPI_Init",
            Self::Finalize => "MPI_Finalize",
            Self::Abort(_) => "MPI_Abort",
            Self::Send(_) => "MPI_Send",
            Self::Ssend(_) => "MPI_Ssend",
            Self::Isend(_) => "MPI_Isend",
            Self::Issend(_) => "MPI_Issend",
            Self::Recv(_) => "MPI_Recv",
            Self::Irecv(_) => "MPI_Irecv",
            Self::Sendrecv(..) => "MPI_Sendrecv",
            Self::Probe(_) => "MPI_Probe",
            Self::Iprobe(..) => "MPI_Iprobe",
            Self::Active(_) => "MPI_Rput",
            Self::Wait => "MPI_Wait",
            Self::Waitall(_) => "MPI_Waitall",
            Self::Waitany(_) => "MPI_Waitany",
            Self::Test(_) => "MPI_Test",
            Self::Testany(_) => "MPI_Testany",
            Self::Cancel => "MPI_Cancel",
            Self::RequestFree => "MPI_Request_free",
            Self::Collective(collective) => names(collective.kind).0,
            Self::Icollective(collective) => names(collective.kind).1,
            Self::Revoke(_) => "MPI_Comm_revoke",
            Self::Shrink(_) => "MPI_Comm_shrink",
            Self::Agree(..) => "MPI_Comm_agree",
            Self::Ishrink(_) => "MPI_Comm_ishrink",
            Self::Iagree(..) => "MPI_Comm_iagree",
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
            Self::Crash(_) => "crash",
            Self::Enter(function) => function,
            _ => "compute",
        })
    }

    /// What it sends, if that is all that it does.
    pub fn sent(&self) -> Option<&Transfer> {
        match self {
            Self::Send(it) | Self::Ssend(it) | Self::Isend(it) | Self::Issend(it) | Self::Active(it) => {
                Some(it)
            }
            _ => None,
        }
    }

    pub fn transfer(&self) -> Option<&Transfer> {
        match self {
            Self::Recv(it) | Self::Irecv(it) | Self::Sendrecv(it, _) => Some(it),
            Self::Probe(it) | Self::Iprobe(it, _) => Some(it),
            _ => self.sent(),
        }
    }

    pub fn collective(&self) -> Option<&Collective> {
        match self {
            Self::Collective(collective) | Self::Icollective(collective) => Some(collective),
            _ => None,
        }
    }

    pub fn comm(&self) -> Option<CommId> {
        match *self {
            Self::Revoke(comm) | Self::Shrink(comm) | Self::Agree(comm, _) => Some(comm),
            Self::Ishrink(comm) | Self::Iagree(comm, _) => Some(comm),
            _ => self.transfer().map(|it| it.comm).or(self.collective().map(|it| it.comm)),
        }
    }
}

/// Blocking, and not.
fn names(kind: CollectiveKind) -> (&'static str, &'static str) {
    match kind {
        CollectiveKind::Barrier => ("MPI_Barrier", "MPI_Ibarrier"),
        CollectiveKind::Bcast => ("MPI_Bcast", "MPI_Ibcast"),
        CollectiveKind::Reduce => ("MPI_Reduce", "MPI_Ireduce"),
        CollectiveKind::Allreduce => ("MPI_Allreduce", "MPI_Iallreduce"),
        CollectiveKind::Gatherv => ("MPI_Gatherv", "MPI_Igatherv"),
        CollectiveKind::Scatterv => ("MPI_Scatterv", "MPI_Iscatterv"),
        CollectiveKind::Allgather => ("MPI_Allgather", "MPI_Iallgather"),
        CollectiveKind::Alltoall => ("MPI_Alltoall", "MPI_Ialltoall"),
        CollectiveKind::Scan => ("MPI_Scan", "MPI_Iscan"),
        CollectiveKind::Exscan => ("MPI_Exscan", "MPI_Iexscan"),
    }
}
