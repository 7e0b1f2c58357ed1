//! The thresholds, timers and reactions that make one stack differ from another.

mod restrictions;

use rankfall_sim::{Delay, Span};
use serde::Deserialize;

pub use self::restrictions::{Fabrics, Family, Filter, Request, Restrictions};
use crate::Bytes;
pub use crate::component::Provider;
pub use crate::component::settings::{Channel, Reaction};
use crate::component::settings::{delay, span};
pub use crate::component::ucx::{Tl, TlSet};
use crate::component::{btl, providers, session, shm, ucx};
use crate::planted::Bug;
use crate::spec::{Algorithm, CollectiveKind, Environment, LauncherChoice, Signal};
use crate::vocabulary;

/// Changes a profile as these variables would. Their values have been checked.
pub type ReadVariables = fn(&mut Profile, &Environment, LauncherChoice);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub library: Library,
    /// The library's own shared memory.
    pub shm: shm::Settings,
    pub ucx: ucx::Settings,
    /// libfabric's providers, each under its own key.
    #[serde(flatten)]
    pub ofi: providers::Settings,
    /// The tcp BTL.
    pub btl: btl::Settings,
    pub session: session::Settings,
    pub launcher: Launcher,
    pub planted: Option<Bug>,
    #[serde(skip)]
    pub restrictions: Restrictions,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
    pub selection: Selection,
    /// Those that it ships, most preferred first; and those of them that it takes only when told to.
    pub providers: Vec<Provider>,
    pub only_if_named: Vec<Provider>,
    /// For [`Selection::Ucx`]: whether it has shared memory of its own too.
    pub shm_beside_ucx: bool,
    pub memory: Memory,
    /// For [`Selection::Pml`]: the names that a list of BTLs may hold.
    pub btls: Vec<String>,
    /// Whose variables it reads.
    pub reads: Vec<Family>,
    /// From the fork to `MPI_Init`.
    #[serde(deserialize_with = "delay")]
    pub start: Delay,
    /// What any call costs; each rank draws its own.
    #[serde(deserialize_with = "delay")]
    pub call: Delay,
    /// Held from `MPI_Init` on, beside those inherited and those of its transports.
    pub descriptors: u64,
    /// Needed for a moment in `MPI_Init`.
    pub spare_descriptors: u64,
    /// The value of `SLURM_MPI_TYPE` that suits it.
    pub pmi: String,
    /// With no PMI server: `log` goes on as rank 0 of 1.
    pub without_pmi: Reaction,
    /// Whether errors can be returned, and ULFM used.
    pub returns_errors: bool,
    /// How a rank aborts the job, and how it does in `MPI_Init` if that differs.
    pub on_abort: OnAbort,
    pub on_abort_in_init: Option<OnAbort>,
    /// Whether it has a handler that reports SEGV, BUS and ABRT.
    pub catches_signals: bool,
    /// Whether looking for a provider loads UCX, and so its signal handler, whichever is chosen.
    pub always_loads_ucx: bool,
    /// Whether the mlx provider, even when it is named, wants an adapter.
    pub mlx_needs_adapter: bool,
    /// Whether a job on one node opens a provider although shared memory would do.
    pub provider_on_one_node: bool,
    /// Whether a rank that finds no device exits at once, without waiting to be killed.
    pub exits_without_device: bool,
    /// Where its collectives differ from MPICH's. The first row that fits counts.
    pub tuning: Vec<Tuning>,
    /// Whether a rank's first alltoall among three or more begins by connecting to the rank itself, and so by a poll.
    pub alltoall_connects_to_itself: bool,
    /// Whether the last of equally fast interfaces is chosen, or the first.
    pub prefers_last_interface: bool,
    /// Whether its providers pass over an interface that has no carrier.
    pub skips_unplugged: bool,
    /// Who connects in `MPI_Init` over a provider, and the reaction if that fails: `fail` or `segv`.
    pub exchange: Option<Exchange>,
    pub on_failed_exchange: Reaction,
    pub finalize: Finalize,
    /// For [`Finalize::Flush`]: how long a rank at the fence still answers.
    #[serde(deserialize_with = "span")]
    pub answers_flushes_for: Span,
    pub provider_handler: ProviderHandler,
    /// Whether it opens its provider before its own shared memory.
    pub opens_shm_last: bool,
    pub abort_codes: AbortCodes,
    /// `MPI_TAG_UB`.
    pub largest_tag: i32,
    /// How many a rank can have besides the predefined ones, with its windows, and the class of the error past that.
    pub communicators: u32,
    pub out_of_communicators: String,
}

/// What a library holds in each rank, besides its segments, its pinned pages and its transport's own buffers.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    pub own: Bytes,
    /// For each other rank of its node, and for each peer that it has a connection or a tcp endpoint to.
    pub per_neighbour: Bytes,
    pub per_connection: Bytes,
}

vocabulary! {
    pub enum OnAbort {
        /// Ask the launcher to end the job, and wait to be killed
        Wait = "wait",
        /// Ask, and exit with the code
        Exit = "exit",
        /// Ask; after an error, crash on the way out
        Crash = "crash",
        /// Exit with the code, and tell nobody
        ExitAlone = "exit-alone",
        /// Exit with 255, and tell nobody
        FailAlone = "fail-alone",
    }
}

vocabulary! {
    /// What signals do once a provider has been opened.
    pub enum ProviderHandler {
        None = "none",
        /// A fatal one is reported, and becomes exit status 1
        Exit = "exit",
        /// SIGTERM from outside the job does nothing
        SwallowTerm = "swallow-term",
    }
}

vocabulary! {
    /// How `MPI_Finalize` waits for the other ranks.
    pub enum Finalize {
        /// At the launcher's fence
        Fence = "fence",
        /// The same, once the peers have answered a flush of its tcp endpoints
        Flush = "flush",
        /// By messages up a tree
        Tree = "tree",
    }
}

vocabulary! {
    pub enum Exchange {
        /// The first rank of each node, if there are others
        Leaders = "leaders",
        Everyone = "everyone",
    }
}

/// The algorithm of a collective, up to some size and some number of members.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tuning {
    pub collective: CollectiveKind,
    pub up_to: Option<Bytes>,
    pub members_up_to: Option<u32>,
    /// By default, MPICH's.
    pub algorithm: Option<Algorithm>,
    /// Whether only the first rank of each node takes part in that, and serves the others of its node.
    #[serde(default)]
    pub by_node: bool,
    /// Whether the row is passed over when the library is told to do without its shared memory.
    #[serde(default)]
    pub needs_shm: bool,
    /// The transport's errors that it keeps until its schedule has run out, which it may then never do.
    pub defers: Option<Deferred>,
}

vocabulary! {
    pub enum Deferred {
        /// Those that come as a send starts
        Sends = "sends",
        All = "all",
    }
}

/// The code with which the error handler aborts the job, by what failed.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AbortCodes {
    /// In `MPI_Init`: nothing to open, and any other error.
    pub no_provider: u8,
    pub init: u8,
    /// That of the exchange in `MPI_Init`, if it differs.
    pub exchange: Option<u8>,
    pub invalid_rank: u8,
    pub truncated: u8,
    /// The same in a wait for several requests, which is `MPI_ERR_IN_STATUS` to some.
    pub truncated_among_several: u8,
    pub process_failed: u8,
    pub revoked: u8,
    /// A transport's error, as a send starts and as the progress engine polls; and one of UCX's, if that differs.
    pub send: u8,
    pub poll: u8,
    pub ucx: Option<u8>,
    /// A BTL has lost its socket, if that differs.
    pub socket: Option<u8>,
    /// A provider's error as a send starts, if that differs.
    pub provider_send: Option<u8>,
    /// How it numbers the other classes of error. With none, they give what an invalid rank does.
    pub numbering: Option<Numbering>,
}

vocabulary! {
    pub enum Numbering {
        Mpich = "mpich",
        OpenMpi = "open-mpi",
    }
}

vocabulary! {
    /// How a library chooses among transports.
    pub enum Selection {
        /// Its own shared memory, and the first libfabric provider that has a device
        Ofi = "ofi",
        /// UCX for everything
        Ucx = "ucx",
        /// UCX where it has an adapter, else a provider that has one, else BTLs
        Pml = "pml",
        /// Its own shared memory, and sessions over every network
        Session = "session",
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launcher {
    /// From the launch until a node's proxy runs.
    #[serde(deserialize_with = "delay")]
    pub shell: Delay,
    /// Whether a proxy that does not start ends the launch.
    pub notices_failed_launch: bool,
    /// How often it looks for one. Zero means that it learns at once.
    #[serde(deserialize_with = "span")]
    pub checks_launch_every: Span,
    /// Whether it dials a node again each second, until it next looks for a failed launch.
    pub redials_launch: bool,
    /// How long it waits for a proxy that is stopped as it starts, and its status then. Zero means for ever.
    #[serde(deserialize_with = "span")]
    pub reply_timeout: Span,
    pub silent_launch_status: Option<u8>,
    pub requests: Requests,
    pub failed_launch_status: u8,
    /// The status when it is the remote shell that fails.
    pub failed_shell_status: u8,
    pub lost_proxy_status: u8,
    pub on_killed_proxy: OnKilledProxy,
    /// Descriptors that a rank inherits: in all, for each earlier rank of its node, and for each earlier node.
    pub inherited: u64,
    pub leaked_per_rank: u64,
    pub leaked_per_node: u64,
    /// And those of the remote shell, and of rank 0's standard input.
    pub leaked_by_shell: u64,
    pub kept_for_input: u64,
    /// From a rank's death until its proxy acts on it.
    #[serde(deserialize_with = "delay")]
    pub reaps_after: Delay,
    /// The same once it is killing them, when they no longer spin on its cores.
    #[serde(deserialize_with = "delay")]
    pub reaps_killed_after: Delay,
    /// Whether a rank's bad end ends the job. An abort always does.
    pub kills_on_bad_end: bool,
    /// Whether a proxy starts on its own ranks without waiting for the order.
    pub cleans_up_locally: bool,
    /// Whether a rank's exit ends the other nodes' ranks too, as a signal does.
    pub spreads_exits: bool,
    pub on_term: OnTerm,
    pub signal: Signal,
    /// Before the first rank is signalled, and between ranks.
    #[serde(deserialize_with = "span")]
    pub grace: Span,
    #[serde(deserialize_with = "delay")]
    pub gap: Delay,
    pub status: StatusRule,
    /// Whether a proxy whose own ranks were healthy fails when the launcher hangs up, which makes the status 255.
    pub bystanders_fail: bool,
    /// Whether a proxy that starts to kill puts 0 for its ranks' statuses, which stands unless it reaps them in time.
    pub presets_statuses: bool,
    /// Whether it has a line for its clean-up, and for every task that ends badly, even by its own hand.
    pub reports_every_end: bool,
    /// Whether ranks end when their proxy is killed. If not, they hold its connection to the launcher open.
    pub orphans_die: bool,
    /// The code with which they then exit, after the grace; or 0 if they are killed at once.
    pub orphan_status: u8,
    /// How long a node may be silent. Zero means for ever.
    #[serde(deserialize_with = "span")]
    pub lease: Span,
    /// Under ULFM: whether the job outlives a node, and whether survivors are told of an exit with a code that is not 0.
    pub outlives_nodes: bool,
    pub declares_bad_exits: bool,
    /// Whether proxies and ranks must show that they run, so that a stopped one runs out its lease.
    pub heartbeats: bool,
    /// Whether it rides out a connect that fails or a connection that is reset, within the lease.
    pub reconnects: bool,
}

/// Whose flags a launcher takes, and its status for each request that it refuses. With 0, it does not check.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requests {
    pub dialect: Option<Dialect>,
    pub flag: u8,
    pub binding: u8,
    pub slots: u8,
    pub cores: u8,
}

vocabulary! {
    pub enum Dialect {
        Hydra = "hydra",
        Intel = "intel",
        OpenMpi = "open-mpi",
        Srun = "srun",
    }
}

vocabulary! {
    /// What the launcher does when the last rank of a killed proxy has ended.
    pub enum OnKilledProxy {
        /// Exit at once, with the status for a lost proxy
        Exit = "exit",
        /// Kill the other ranks. That status is given only if another remote proxy is left, or no rank has finalized
        CleanUp = "clean-up",
        /// Signal the ranks of its own node at once, and the rest after the usual grace
        KillOwnFirst = "kill-own-first",
        /// Wait for the other ranks
        Wait = "wait",
    }
}

vocabulary! {
    /// What a proxy does about SIGTERM.
    pub enum OnTerm {
        Die = "die",
        Ignore = "ignore",
        /// Send it to its ranks, and live
        PassOn = "pass-on",
    }
}

vocabulary! {
    /// The exit status after a rank's bad end. An abort's code comes before any of them.
    pub enum StatusRule {
        /// 255
        Fixed = "fixed",
        /// The first failure's code, or 128 + its signal; after an exit with 0 or a SIGTERM, that of the lowest signalled rank
        FirstOrKill = "first-or-kill",
        /// The first failure's code, or 128 + its signal; 1 for an early exit with 0
        First = "first",
        /// The bitwise OR of the wait statuses
        Or = "or",
        /// 1 after an OOM kill, else 128 + the highest signal, else the highest code
        Highest = "highest",
    }
}
