//! The values of a profile that a scenario may override. Users rely on these names.

/// Keys of `[job.policy]`, each with what it means.
pub const POLICIES: &[(&str, &str)] = &[
    ("shm.channel.eager_limit", "The largest message that the library's shared memory sends without asking"),
    ("shm.cma.enabled", "Whether that shared memory lets receivers read by CMA"),
    ("shm.cma.from", "The smallest message that is read so"),
    ("shm.cma.reads_on", "Whether it reads on after a short count"),
    ("shm.cma.on_error", "Its reaction to a failed read: log, fail, assert, abort or copy"),
    ("ucx.shm.cma.from", "The smallest message that UCX reads by CMA"),
    ("ucx.shm.cma.on_error", "UCX's reaction to a failed read: log, fail, assert, abort or copy"),
    ("ucx.ib.eager_limit", "The largest message that UCX sends over InfiniBand without asking"),
    ("ucx.on_retries_exceeded", "UCX's reaction to a queue pair out of retries: log, fail or abort"),
    ("rxm.channel.eager_limit", "The largest message that rxm sends over tcp without asking"),
    ("rxm.on_refused", "rxm's reaction to a refused connect: retry or fail"),
    ("rxm.on_cut", "Its reaction to a peer that closes in mid-message: ignore or fail"),
    ("rxm.on_reset", "Its reaction to a reset: ignore or fail"),
    ("rxm.on_timeout", "Its reaction to a connection that times out: ignore or fail"),
    (
        "cxi.match_entries",
        "The posted receives and unexpected messages that a node's Slingshot adapter can match",
    ),
    ("cxi.retries_for", "How long that adapter retries a packet"),
    ("efa.retries_for", "The same for EFA"),
    ("btl.on_timeout", "The tcp BTL's reaction to a connection that times out: log, fail or exit"),
    ("session.timeout", "How long a session waits for an overdue acknowledgement"),
    ("session.lease", "How long a session tries with no progress before it gives up"),
    ("launcher.lease", "How long a node may be silent before the launcher gives it up; 0 is for ever"),
    ("launcher.heartbeats", "Whether a stopped proxy or rank runs out that lease too"),
    ("launcher.kills_on_bad_end", "Whether one rank's bad end ends the job"),
    ("launcher.orphans_die", "Whether ranks end when their proxy is killed"),
    #[cfg(feature = "planted-bugs")]
    ("planted", "A bug to plant in the reference machines"),
];
