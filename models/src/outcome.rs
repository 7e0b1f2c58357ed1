//! What a run gives back.

use std::fmt;

use rankfall_sim::Time;

use crate::spec::Signal;
use crate::vocabulary;
use crate::{Bytes, NodeId, Rank};

vocabulary! {
    pub enum Outcome {
        /// Every rank finalized, or under ULFM every survivor, and the launcher gave 0
        Completed = "completed",
        /// The launcher ended any other way
        Aborted = "aborted",
        /// Nothing but endless retries can happen
        Hung = "hung",
        /// The job was still going at its time limit
        TimedOut = "timed-out",
    }
}

vocabulary! {
    pub enum CauseKind {
        /// A rank was killed or stopped from outside
        ProcessKill = "process-kill",
        /// A node ran out of memory
        OomKill = "oom-kill",
        /// A send buffer was not mapped
        BadBuffer = "bad-buffer",
        /// The kernel refused to let one rank read another's memory
        CmaDenied = "cma-denied",
        /// A message was larger than one `process_vm_readv` can move
        CmaSizeLimit = "cma-size-limit",
        /// /dev/shm was full
        ShmExhausted = "shm-exhausted",
        /// A process ran out of descriptors
        FdLimit = "fd-limit",
        /// A process could pin no more memory
        MemlockLimit = "memlock-limit",
        /// An adapter ran out of queue pairs or match entries, or its queue of events overflowed
        NicResources = "nic-resources",
        /// No allowed transport joins two ranks
        NoTransport = "no-transport",
        /// An adapter's driver does not fit its library
        DriverMismatch = "driver-mismatch",
        /// The chosen provider has no device, or ranks chose different ones
        ProviderMismatch = "provider-mismatch",
        /// A rank advertised an address that its peers cannot reach
        WrongInterface = "wrong-interface",
        /// A firewall stopped a connection
        Firewall = "firewall",
        /// Large packets vanished
        MtuMismatch = "mtu-mismatch",
        /// A cable, a switch or part of the fabric failed
        LinkFailure = "link-failure",
        /// An open connection was reset
        ConnectionReset = "connection-reset",
        /// A node went silent
        NodeFailure = "node-failure",
        /// A launcher's proxy did not start, died or stopped
        LauncherFailure = "launcher-failure",
        /// The launcher and the library speak different PMIs
        PmiMismatch = "pmi-mismatch",
        /// Ranks of one node were in different namespaces
        NamespaceIsolation = "namespace-isolation",
        /// The program deadlocked, made a wrong call, crashed, exited early or aborted
        ProgramError = "program-error",
        /// A tag or a count was larger than the library allows, or there were too many communicators
        MpiLimit = "mpi-limit",
        /// The launcher was asked for more slots or cores than there are, or was given a flag that it lacks
        BadLaunchRequest = "bad-launch-request",
        /// The job had no VNI or key for a network
        FabricCredentials = "fabric-credentials",
        /// The MPI library has a defect that a correct program can meet
        LibraryBug = "library-bug",
    }
}

/// How a rank ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum End {
    Exited(u8),
    Signalled(Signal),
    Running,
    NotStarted,
    /// With its node.
    Lost,
}

/// `exit 1`, `SIGKILL`, `running`, `not started` or `lost`.
impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::Signalled(signal) => write!(f, "SIG{signal}"),
            Self::Running => f.write_str("running"),
            Self::NotStarted => f.write_str("not started"),
            Self::Lost => f.write_str("lost"),
        }
    }
}

vocabulary! {
    /// What is counted against a limit.
    pub enum Resource {
        /// Resident bytes on a node
        Memory = "memory",
        /// Bytes of /dev/shm on a node
        DevShm = "dev_shm",
        /// Open descriptors of a process
        Descriptors = "nofile",
        /// Pinned bytes of a process
        Pinned = "memlock",
        /// Queue pairs on a node
        QueuePairs = "queue_pairs",
    }
}

impl Resource {
    pub fn is_bytes(self) -> bool {
        matches!(self, Self::Memory | Self::DevShm | Self::Pinned)
    }

    /// An amount of it, for a reader.
    pub fn amount(self, amount: u64) -> String {
        if self.is_bytes() { Bytes(amount).to_string() } else { amount.to_string() }
    }
}

impl CauseKind {
    /// Whether it lies in the calls that the program makes.
    pub fn is_of_the_program(self) -> bool {
        matches!(self, Self::ProgramError | Self::MpiLimit)
    }
}

/// Who came nearest the limit of a resource, or without a limit, who used most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub resource: Resource,
    /// It counts a request that was refused, so it passes the limit when the limit was hit.
    pub peak: u64,
    pub limit: Option<u64>,
    pub rank: Rank,
    pub node: NodeId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub ranks: u32,
    /// Point-to-point messages matched, those inside collectives too.
    pub messages: u64,
    pub events: u64,
}

/// What a run may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub events: u64,
    pub memory: Bytes,
}

impl Default for Budget {
    fn default() -> Self {
        Self { events: 500_000_000, memory: Bytes::mib(2048) }
    }
}

/// Why a run has no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CutShort {
    Events {
        limit: u64,
        time: Time,
    },
    Memory {
        needed: Bytes,
        limit: Bytes,
    },
    Allocation {
        needed: Bytes,
    },
    /// In the words of [`Program::failure`](crate::Program::failure).
    Program(String),
}
