//! The thresholds, timers and reactions that make one stack differ from another.

mod restrictions;
mod tls;

use rankfall_sim::{Delay, Span};
use serde::{Deserialize, Deserializer, de};

pub use self::restrictions::{Fabrics, Family, Filter, Restrictions};
pub use self::tls::{Tl, TlSet};
use crate::planted::Bug;
use crate::spec::{Algorithm, CollectiveKind, Environment, LauncherChoice, Signal};
use crate::vocabulary;
use crate::{Bandwidth, Bytes, units};

/// Changes a profile as these variables would. Their values have been checked.
pub type ReadVariables = fn(&mut Profile, &Environment, LauncherChoice);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub library: Library,
    /// The library's own shared memory.
    pub shm: SharedMemory,
    pub ucx: Ucx,
    /// rxm over libfabric's tcp provider.
    pub rxm: Connected,
    /// rxm over libfabric's verbs provider.
    pub verbs: Connected,
    pub sockets: Connected,
    /// The tcp BTL.
    pub btl: Connected,
    pub session: Session,
    pub launcher: Launcher,
    pub planted: Option<Bug>,
    #[serde(skip)]
    pub restrictions: Restrictions,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
    pub selection: Selection,
    /// For [`Selection::Ofi`]: those that it ships, most preferred first.
    pub providers: Vec<Provider>,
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
    /// After asking the launcher to abort, whether it exits or waits to be killed.
    pub exits_on_abort: bool,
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
    /// Whether the last of equally fast interfaces is chosen, or the first.
    pub prefers_last_interface: bool,
    pub abort_codes: AbortCodes,
}

/// The algorithm of a collective, up to some size.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tuning {
    pub collective: CollectiveKind,
    pub up_to: Option<Bytes>,
    pub algorithm: Algorithm,
    /// Whether it keeps a transport's error until its schedule has run out, which it may then never do.
    #[serde(default)]
    pub defers_errors: bool,
}

/// The code with which the error handler aborts the job, by what failed.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AbortCodes {
    /// In `MPI_Init`: nothing to open, and any other error.
    pub no_provider: u8,
    pub init: u8,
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
}

vocabulary! {
    /// How a library chooses among transports.
    pub enum Selection {
        /// Its own shared memory, and the first libfabric provider that has a device
        Ofi = "ofi",
        /// UCX for everything
        Ucx = "ucx",
        /// UCX where there is an adapter, else BTLs
        Pml = "pml",
        /// Its own shared memory, and sessions over every network
        Session = "session",
    }
}

vocabulary! {
    pub enum Provider {
        Mlx = "mlx",
        Verbs = "verbs",
        Tcp = "tcp",
        Sockets = "sockets",
    }
}

vocabulary! {
    /// What a component does about an error. All but `ignore` and `retry` first print its line, if it has one.
    pub enum Reaction {
        /// Go on without what failed, in silence
        Ignore = "ignore",
        /// Try again for ever, in silence
        Retry = "retry",
        /// Go on without what failed
        Log = "log",
        /// Fail the MPI call
        Fail = "fail",
        /// Exit with status 1
        Assert = "assert",
        /// Exit with status 255
        Exit = "exit",
        /// Raise SIGABRT
        Abort = "abort",
        /// Touch what is not there, and get SIGBUS
        Bus = "bus",
        /// Have the sender copy the message instead
        Copy = "copy",
    }
}

/// How messages move through one transport.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    /// The largest message that is sent without asking.
    pub eager_limit: Bytes,
    /// How much of one message can be on its way at once.
    pub window: Bytes,
    /// How much can wait for a receiver that does not poll, before senders wait too.
    pub room: Bytes,
    /// The least that a message takes of that room.
    pub cell: Bytes,
    /// What a packet costs its sender.
    #[serde(deserialize_with = "span")]
    pub overhead: Span,
    pub copy: Bandwidth,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SharedMemory {
    pub channel: Channel,
    /// Of /dev/shm: what a rank wants free before it makes its segment.
    pub checked: Bytes,
    /// Of /dev/shm: what a rank touches.
    pub touched: Bytes,
    /// Of /dev/shm: what the node's first rank touches besides.
    pub touched_once: Bytes,
    /// Of /dev/shm: the most that one message touches on its way. Zero where queues are of a fixed size.
    pub touched_by_message: Bytes,
    pub when_full: Reaction,
    pub cma: Cma,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cma {
    /// Whether the release has it at all.
    pub built: bool,
    pub enabled: bool,
    /// The smallest message that the receiver reads for itself.
    pub from: Bytes,
    /// The least that a variable can make that.
    pub floor: Bytes,
    /// Whether a polling receiver reads a message that no receive has taken yet.
    pub reads_unexpected: bool,
    /// The most that one system call is asked for.
    pub piece: Bytes,
    pub speed: Bandwidth,
    /// Whether it tests CMA at start, and leaves it out if that fails.
    pub probes: bool,
    /// Whether it reads on after a short count, or takes that for an error.
    pub reads_on: bool,
    pub on_error: Reaction,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ucx {
    pub shm: SharedMemory,
    pub tcp: Connected,
    /// RC, DC and UD.
    pub ib: Channel,
    /// Held by a worker.
    pub descriptors: u64,
    /// What the library asks for when there is an adapter and `UCX_TLS` is not set.
    pub default_tls: String,
    /// Whether `UCX_TLS` takes a leading `^`.
    pub deny_lists: bool,
    /// Whether aliases in `UCX_TLS` bring the connection managers.
    pub aliases_bring_managers: bool,
    /// Whether a peer's segment is opened through `/proc`.
    pub proc_link: bool,
    /// The largest job in which RC beats DC, and UD.
    pub rc_beats_dc_up_to: u32,
    pub rc_beats_ud_up_to: u32,
    /// Pinned by each process for its shared queues, and for each queue pair.
    pub pinned_queues: Bytes,
    pub pinned_per_queue_pair: Bytes,
    pub dc_queue_pairs: u64,
    #[serde(deserialize_with = "span")]
    pub rc_timeout: Span,
    pub rc_retry_count: u8,
    #[serde(deserialize_with = "span")]
    pub ud_timeout: Span,
    pub on_retries_exceeded: Reaction,
}

/// A transport that keeps a connection for each peer.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Connected {
    pub channel: Channel,
    /// Held by the endpoint itself.
    pub descriptors: u64,
    /// For InfiniBand: pinned for each peer, and the time of one of its eight tries.
    pub pinned_per_peer: Bytes,
    #[serde(deserialize_with = "span")]
    pub try_lasts: Span,
    /// Whether even a nonblocking send waits for its connection.
    pub send_waits: bool,
    /// Whether both requests keep their sockets when two cross.
    pub crossing_costs: bool,
    /// How long a request or a closed socket waits to be looked at.
    #[serde(deserialize_with = "delay")]
    pub looks_after: Delay,
    /// How often a connect is tried, and the pause after each failure.
    pub tries: u32,
    #[serde(deserialize_with = "span")]
    pub pause: Span,
    /// Whether every failed connect is reported as ENOENT.
    pub hides_errno: bool,
    pub on_no_socket: Reaction,
    pub on_refused: Reaction,
    /// A connect that gets no answer.
    pub on_unanswered: Reaction,
    /// A host on the same subnet that does not answer ARP, and an address with no route at all.
    pub on_unreachable: Reaction,
    pub on_no_route: Reaction,
    pub on_accept_error: Reaction,
    /// The peer closed in the middle of a message.
    pub on_cut: Reaction,
    /// The peer closed between messages, with data unread.
    pub on_unread: Reaction,
    pub on_reset: Reaction,
    pub on_timeout: Reaction,
    /// The largest message that is copied on its way to the socket, and then forgotten.
    pub copies_up_to: Bytes,
    /// Such a message, and a larger one, is sent on a connection that has been reset.
    pub on_broken_send: Reaction,
    pub on_broken_large_send: Reaction,
    /// The kernel meets an unmapped page in a buffer that is written to the socket with no copy.
    pub on_bad_buffer: Reaction,
    /// Whether the variables for its sizes change its eager limit.
    pub is_tunable: bool,
}

/// Acknowledged frames over whichever network works.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Session {
    pub channel: Channel,
    /// How long past its due time an acknowledgement is awaited, and the longest pause between dials.
    #[serde(deserialize_with = "span")]
    pub timeout: Span,
    #[serde(deserialize_with = "span")]
    pub longest_pause: Span,
    /// How long it tries with no progress before it gives up.
    #[serde(deserialize_with = "span")]
    pub lease: Span,
    pub pinned_per_queue_pair: Bytes,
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
    pub failed_launch_status: u8,
    /// The status when it is the remote shell that fails.
    pub failed_shell_status: u8,
    pub lost_proxy_status: u8,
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
    /// Whether a proxy that starts to kill puts 0 for its ranks' statuses, which stands unless it reaps them in time.
    pub presets_statuses: bool,
    /// Whether it has a line for its clean-up, and for every task that ends badly, even by its own hand.
    pub reports_every_end: bool,
    /// Whether ranks end when their proxy is killed.
    pub orphans_die: bool,
    /// How long a node may be silent. Zero means for ever.
    #[serde(deserialize_with = "span")]
    pub lease: Span,
    /// The same under ULFM.
    #[serde(deserialize_with = "span")]
    pub ulfm_lease: Span,
    /// Whether proxies and ranks must show that they run, so that a stopped one runs out its lease.
    pub heartbeats: bool,
    /// Whether it rides out a connect that fails or a connection that is reset, within the lease.
    pub reconnects: bool,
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

fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    units::parse_span(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn delay<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Delay, D::Error> {
    units::parse_delay(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}
