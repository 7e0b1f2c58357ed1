//! UCX's log lines, fatal lines and signal handler.

use std::fmt::{self, Display};

use rankfall_sim::CauseId;
use serde::Deserialize;

use super::names::{Region, described};
use super::page::{Page, joined, say};
use super::{Met, Speaker, Suspect};
use rankfall_models::component::{Component, UcxOffer};
use rankfall_models::errno::Errno;
use rankfall_models::happening::Trouble;
use rankfall_models::profile::{Reaction, Tl, TlSet};
use rankfall_models::spec::{Driver, Medium, Network, Signal};
use rankfall_models::{Bytes, NetworkId, Rank, Resource};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    /// Whether the library lets warnings through.
    warns: bool,
    /// Of the file's name in a log line.
    width: usize,
    /// Whether lines from within wireup are indented.
    indents: bool,
    loopback_device: String,
    /// Whether a failed CMA read shows both buffers.
    shows_buffers: bool,
    /// Whether it explains EMFILE, and ENOMEM for a queue.
    advises: bool,
    names_ud_endpoint: bool,
    at: Places,
}

/// Each is `file:line`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Places {
    activation: String,
    cma: String,
    select: String,
    query: String,
    completion: String,
    verbs_completion: String,
    address_handle: String,
    pool: String,
    parser: String,
    ud_timeout: String,
    register: String,
    queue: String,
    queue_pair: String,
    segment: String,
    attach: String,
    fifo: String,
    connect: String,
    socket: String,
    stream: String,
    unusable: String,
    unavailable: String,
}

/// As `ucs_status_string` gives it.
pub fn status(trouble: &Trouble) -> &'static str {
    match trouble {
        Trouble::NoDevices | Trouble::QueryFailed(_) => "No such device",
        Trouble::SegmentTooLarge { .. } | Trouble::Exhausted(Resource::DevShm) => {
            "No resources are available to initiate the operation"
        }
        Trouble::CannotAttach { .. } => "Shared memory error",
        Trouble::Connect { errno: Errno::TooManyFiles, .. } => "Input/output error",
        Trouble::GidsDiffer { .. } => "Address not valid",
        Trouble::NoLane { .. }
        | Trouble::NoAuxiliary { .. }
        | Trouble::Connect { .. }
        | Trouble::ProvidersDiffer { .. } => "Destination is unreachable",
        Trouble::Disconnected { .. } | Trouble::WriteFailed { .. } | Trouble::RetriesExceeded { .. } => {
            "Endpoint timeout"
        }
        _ => "Input/output error",
    }
}

/// One rank's UCX.
struct Logger<'p, 'a> {
    page: &'p mut Page<'a>,
    run: Speaker<'a>,
    words: &'a Words,
    rank: Rank,
}

impl<'p, 'a> Logger<'p, 'a> {
    fn new(page: &'p mut Page<'a>, rank: Rank) -> Self {
        Self { run: page.run, words: &page.run.words.ucx, page, rank }
    }

    fn log(&mut self, level: &str, place: &str, text: impl Display) {
        let ((seconds, micros), (file, line)) =
            (self.page.clock(), place.split_once(':').unwrap_or_default());
        let (host, pid, width) = (self.run.host(self.rank), self.run.pid(self.rank), self.words.width);
        say!(
            self.page,
            "[{seconds}.{micros:06}] [{host}:{pid:<5}:0] {file:>width$}:{line:<4} UCX  {level:<5} {text}"
        );
    }

    fn error(&mut self, place: &str, text: impl Display) {
        self.log("ERROR", place, text);
    }

    fn in_wireup(&mut self, place: &str, text: impl Display) {
        self.error(place, format_args!("{}{text}", if self.words.indents { "  " } else { "" }));
    }

    fn last_words(&mut self, text: impl Display) {
        let (host, pid) = (self.run.host(self.rank), self.run.pid(self.rank));
        say!(self.page, "[{host}:{pid:<5}:0:{pid}] {text}");
    }

    /// A fatal line if the reaction is to abort, else an error.
    fn react(&mut self, reaction: Reaction, place: &str, text: impl Display) {
        let (file, line) = place.split_once(':').unwrap_or_default();
        match reaction {
            Reaction::Abort => self.last_words(format_args!("{file:>13}:{line:<4} {text}")),
            _ => self.error(place, text),
        }
    }

    fn cma_read(&mut self, peer: Rank, errno: Errno, asked: Bytes) {
        let (run, words, size) = (self.run, self.words, asked.0);
        let (local, remote) =
            (run.pointer(self.rank, Region::Mapped, 1), run.pointer(peer, Region::Mapped, 0));
        let what = fmt::from_fn(|f| match words.shows_buffers {
            true => write!(f, "{{{local:#x},{size}}}-->{{{remote:#x},{size}}}"),
            false => write!(f, "length={size}"),
        });
        self.page.accuse(Suspect::Rank(peer));
        let text = format_args!("process_vm_readv(pid={} {what}) returned -1: {errno}", run.pid(peer));
        self.react(run.profile.ucx.shm.cma.on_error, &words.at.cma, text);
    }

    fn retries_exceeded(&mut self, component: Component, peer: Rank, network: NetworkId) {
        let (run, at) = (self.run, &self.words.at);
        let (reaction, device) = (run.profile.ucx.on_retries_exceeded, run.device(network));
        let adapter = &run.spec.cluster.networks[network];
        if component == Component::UcxUd && !self.words.names_ud_endpoint {
            return self.react(reaction, &at.ud_timeout, "Fatal: transport error: Endpoint timeout");
        }
        if component == Component::UcxUd {
            let endpoint = run.pointer(self.rank, Region::Heap, peer.into());
            let text =
                format_args!("Fatal: UD endpoint {endpoint:#x} to <no debug data>: unhandled timeout error");
            return self.react(reaction, &at.ud_timeout, text);
        }
        if adapter.driver() != Driver::Mlx5 {
            let number = run.port(self.rank) >> 4;
            let text = format_args!(
                "send completion with error: transport retry counter exceeded [qpn {number:#x} wrid 0xbvendor_err 0x0]"
            );
            return self.react(reaction, &at.verbs_completion, text);
        }
        self.page.accuse(Suspect::Device(network));
        let layer = if adapter.medium == Medium::Roce { "RoCE" } else { "IB" };
        let text = format_args!(
            "Transport retry count exceeded on {device}:1/{layer} (synd 0x15 vend 0x81 hw_synd 0/0)"
        );
        self.react(reaction, &at.completion, text);
        let (kind, number) =
            (if component == Component::UcxDc { "DCI" } else { "RC" }, run.port(self.rank) >> 4);
        self.react(reaction, &at.completion, format_args!("{kind} QP {number:#x} wqe[0]: SEND --e"));
    }

    fn exhausted(&mut self, met: Met, resource: Resource) {
        let (words, no_memory) = (self.words, Errno::NoMemory);
        let limit = self.run.limit_behind(met.id, met.rank).map_or(0, |(_, _, limit)| limit);
        let advice = format_args!(
            ". Please set max locked memory (ulimit -l) to 'unlimited' (current: {} kbytes)",
            limit / 1024
        );
        if resource != Resource::QueuePairs {
            self.page.accuse(Suspect::Limit(resource));
        }
        match (resource, met.trouble) {
            (_, Trouble::CannotPin { size: Bytes(size) }) => {
                let address = self.run.pointer(self.rank, Region::Mapped, 0);
                let call = format_args!("ibv_reg_mr(address={address:#x}, length={size}, access=0xf)");
                self.error(&words.at.register, format_args!("{call} failed: {no_memory}{advice}"));
            }
            (Resource::Pinned, _) if self.run.spec.cluster.networks[self.run.network_of(met)].driver() == Driver::Soft => {
                let address = self.run.pointer(self.rank, Region::Mapped, 0);
                let call = format_args!("ibv_reg_mr(address={address:#x}, length=151552, access=0xf)");
                self.error(&words.at.register, format_args!("{call} failed: {no_memory}{advice}"));
                self.error(&words.at.pool, "Failed to allocate memory pool (name=ud_recv_skb) chunk: Input/output error");
            }
            (Resource::Pinned, _) => {
                let advice = if words.advises { advice } else { format_args!("") };
                self.error(&words.at.queue, format_args!("ibv_create_cq(cqe=4096) failed: {no_memory}{advice}"));
            }
            (Resource::QueuePairs, _) => self.in_wireup(
                &words.at.queue_pair,
                format_args!("mlx5dv_devx_obj_create(QP) failed, syndrome 0: {no_memory}"),
            ),
            (Resource::Descriptors, _) if words.advises => self.in_wireup(
                &words.at.socket,
                format_args!(
                    "socket create failed: the maximal number of files that could be opened simultaneously was \
                     reached, try to increase the limit by setting the max open files limit (ulimit -n) to a \
                     greater value (current: {limit})"
                ),
            ),
            (Resource::Descriptors, _) => {
                self.error(&words.at.socket, format_args!("socket create failed: {}", Errno::TooManyFiles));
            }
            (Resource::DevShm | Resource::Memory, trouble) => {
                let wanted = match trouble {
                    Trouble::SegmentTooLarge { wanted } => wanted,
                    _ => self.run.profile.ucx.shm.checked,
                };
                let text = format_args!(
                    "Not enough memory to write total of {} bytes. Please check that /dev/shm or the directory \
                     you specified has more available memory.",
                    wanted.0
                );
                self.in_wireup(&words.at.segment, text);
                self.error(&words.at.pool, "Failed to allocate memory pool (name=mm_recv_desc) chunk: Out of memory");
            }
        }
    }

    /// It shows its own status, which keeps only some errnos apart.
    fn stream_failed(&mut self, call: &str, peer: Rank, errno: Errno) {
        let endpoint = self.run.pointer(self.rank, Region::Heap, peer.into());
        let descriptor = 20 + self.run.port(self.rank) % 16;
        let status = match errno {
            Errno::ConnectionReset | Errno::NotConnected => "Connection reset by remote peer",
            Errno::TimedOut => "Operation timed out",
            _ => "Input/output error",
        };
        self.error(
            &self.words.at.stream,
            format_args!("tcp_ep {endpoint:#x} (state=CONNECTED): {call}({descriptor}) failed: {status}"),
        );
    }

    fn cannot_attach(&mut self, peer: Rank) {
        let (at, pid) = (&self.words.at, self.run.pid(peer));
        let (missing, id) = (Errno::NoSuchFile, 0xc000_0004_8000_0000 | pid);
        self.error(&at.attach, format_args!("open(file_name=/proc/{pid}/fd/18 flags=0x0) failed: {missing}"));
        self.error(
            &at.fifo,
            format_args!("mm ep failed to connect to remote FIFO id {id:#x}: Shared memory error"),
        );
    }

    /// Warns of the transports and devices that were asked for and are not there.
    fn unavailable(&mut self, there: TlSet, has_address: bool) {
        const NAMES: [&str; 22] = [
            "cma", "dc", "dc_mlx5", "dc_x", "ib", "mm", "posix", "rc", "rc_mlx5", "rc_v", "rc_verbs", "rc_x",
            "self", "shm", "sm", "sysv", "tcp", "ud", "ud_mlx5", "ud_v", "ud_verbs", "ud_x",
        ];
        let (run, rank) = (self.run, self.rank);
        let is_there =
            |name: &&str| TlSet::parse(name, &run.profile.ucx).0.meets(there.without(TlSet::MANAGERS));
        let listed = |variable| run.variable(rank, variable).into_iter().flat_map(|list| list.split(','));
        // The job's own list has lost the names that are not modelled.
        let is_own = |list: &&str| run.spec.job.env.get("UCX_TLS").is_some_and(|own| own == list);
        let tls = run.variable(rank, "UCX_TLS").filter(|list| !is_own(list)).or(run
            .profile
            .restrictions
            .tls_text
            .as_deref());
        let names = tls.into_iter().filter(|list| !list.starts_with('^')).flat_map(|list| list.split(','));
        let missing = names.filter(|name| !name.ends_with(":aux") && !is_there(name));
        self.warn_of("transport", missing, joined(NAMES.into_iter().filter(is_there), ", "));

        let asked = || {
            listed("UCX_NET_DEVICES").map(|name| {
                name.strip_prefix('^').filter(|_| run.profile.ucx.device_patterns).unwrap_or(name)
            })
        };
        let is_listed = |network: &Network| match network.medium {
            // One that was asked for and gave no address has no carrier.
            Medium::Ethernet => has_address || asked().all(|name| name != network.name),
            medium => medium.has_verbs(),
        };
        let networks = || run.spec.cluster.networks.iter().filter(|network| is_listed(network));
        let devices = networks().map(|network| {
            fmt::from_fn(move |f| match network.medium {
                Medium::Ethernet => write!(f, "'{}'(tcp)", network.name),
                _ => write!(f, "'{}:1'(ib)", network.name),
            })
        });
        let names = |name, network: &Network| {
            run.profile.restrictions.names_ucx_device(name, &network.name, network.medium.has_verbs())
        };
        let missing = asked()
            .filter(|name| !["all", "lo"].contains(name) && !networks().any(|network| names(name, network)));
        self.warn_of("network device", missing, format_args!("{}, 'lo'(tcp)", joined(devices, ", ")));
    }

    fn warn_of<'n>(
        &mut self,
        kind: &str,
        names: impl Iterator<Item = &'n str> + Clone,
        restrictions: impl Display,
    ) {
        let (plural, verb) = match names.clone().count() {
            0 => return,
            1 => ("", "is"),
            _ => ("s", "are"),
        };
        let names = joined(names, "','");
        let text = format_args!(
            "{kind}{plural} '{names}' {verb} not available, please use one or more of: {restrictions}"
        );
        self.log("WARN", &self.words.at.unavailable, text);
    }
}

pub fn trouble(page: &mut Page, met: Met) {
    let mut ucx = Logger::new(page, met.rank);
    let (run, at) = (ucx.run, &ucx.words.at);
    let descriptor = 20 + run.port(met.rank) % 16;
    match met.trouble {
        Trouble::CmaRead { peer, errno, asked, .. } => {
            ucx.cma_read(peer, errno.unwrap_or(Errno::BadAddress), asked)
        }
        Trouble::RetriesExceeded { peer, network } => ucx.retries_exceeded(met.component, peer, network),
        Trouble::Exhausted(resource) => ucx.exhausted(met, resource),
        Trouble::CannotActivate => {
            ucx.exhausted(met, Resource::Descriptors);
            let text = "Fatal: failed to set active message handler id 1: Input/output error";
            ucx.react(run.profile.ucx.on_failed_activation, &at.activation, text);
        }
        Trouble::SegmentTooLarge { .. } => ucx.exhausted(met, Resource::DevShm),
        Trouble::CannotPin { .. } => ucx.exhausted(met, Resource::Pinned),
        Trouble::Connect { errno: Errno::TooManyFiles, .. } => ucx.exhausted(met, Resource::Descriptors),
        Trouble::CannotAttach { peer } => ucx.cannot_attach(peer),
        Trouble::Unavailable { there, address } if ucx.words.warns => {
            ucx.unavailable(there, address.is_some())
        }
        Trouble::NoDevices if let Some(value) = &run.profile.restrictions.unreadable_proc_link => {
            ucx.error(
                &at.parser,
                format_args!("Invalid value for USE_PROC_LINK: '{value}'. Expected: <y|n>"),
            );
        }
        Trouble::NoAuxiliary { .. } => {
            ucx.in_wireup(&at.select, "no auxiliary transport to <no debug data>: Unsupported operation")
        }
        Trouble::GidsDiffer { peer, network } => {
            ucx.page.accuse(Suspect::Device(network));
            let (address, device) = (run.address(run.spec.node_of(peer), network), run.device(network));
            let path = format_args!(
                "dlid=49152 sl=0 port=1 src_path_bits=0 dgid=::ffff:{address} sgid_index=0 traffic_class=106"
            );
            let text = format_args!(
                "ibv_create_ah({path}) for UD verbs connect on {device} failed: Invalid argument"
            );
            ucx.in_wireup(&at.address_handle, text);
        }
        Trouble::NoDevices => {
            let transports = run.variable(met.rank, "UCX_TLS").unwrap_or("all");
            let devices = run.variable(met.rank, "UCX_NET_DEVICES").unwrap_or("all devices");
            ucx.error(
                &at.unusable,
                format_args!("no usable transports/devices (asked {transports} on {devices})"),
            );
        }
        Trouble::QueryFailed(network) => {
            ucx.page.accuse(Suspect::Device(network));
            let device = run.device(network);
            ucx.error(
                &at.query,
                format_args!("ibv_exp_query_device({device}) returned 95: Operation not supported"),
            );
        }
        Trouble::NoLane { tried, peer_has_any, .. } => {
            let reasons = fmt::from_fn(|f| match tried.filter(|_| peer_has_any) {
                Some(offer) => write!(f, "{:.255}", rejections(run, offer).join(", ")),
                None => f.write_str("Unsupported operation"),
            });
            ucx.in_wireup(
                &at.select,
                format_args!("no active messages transport to <no debug data>: {reasons}"),
            );
        }
        Trouble::Connect { peer, network, errno } => {
            let node = run.spec.node_of(peer);
            ucx.page.accuse(Suspect::Node(node));
            let (address, port) = (run.address(node, network), run.port(peer));
            ucx.in_wireup(
                &at.connect,
                format_args!("connect(fd={descriptor}, dest_addr={address}:{port}) failed: {errno}"),
            );
        }
        Trouble::Accept { errno, .. } => ucx.error(&at.socket, format_args!("accept() failed: {errno}")),
        Trouble::Disconnected { peer, errno } if ucx.words.advises => ucx.stream_failed("recv", peer, errno),
        Trouble::WriteFailed { peer, errno: errno @ Errno::BadAddress } => {
            ucx.stream_failed("send", peer, errno)
        }
        Trouble::Disconnected { errno, .. } => {
            ucx.error(&at.stream, format_args!("recv(fd={descriptor}) failed: {errno}"))
        }
        _ => {}
    }
}

/// Why each of a worker's own resources cannot carry active messages to the peer.
fn rejections(run: Speaker, offer: UcxOffer) -> Vec<String> {
    let rejection = |tl: Tl| {
        let device = match tl {
            Tl::Loopback => run.words.ucx.loopback_device.clone(),
            Tl::Posix | Tl::Sysv | Tl::Cma => "memory".into(),
            Tl::Sockcm | Tl::Rdmacm => "sockaddr".into(),
            Tl::Tcp => run.device(offer.address?.network).into(),
            _ => format!("{}:1", run.device(offer.adapter?)),
        };
        let why = if TlSet::PASSIVE.has(tl) { "no am bcopy" } else { "Destination is unreachable" };
        Some(format!("{tl}/{device} - {why}"))
    };
    offer.tls.iter().filter_map(rejection).collect()
}

pub fn caught(page: &mut Page, id: CauseId, rank: Rank, signal: Signal) {
    let (run, (number, name)) = (page.run, described(signal));
    let (why, address) = match signal {
        _ if run.was_sent(id) => ("tkill(2) or tgkill(2)", run.pid(rank)),
        Signal::Segv => ("address not mapped to object", run.pointer(rank, Region::Mapped, 0)),
        Signal::Bus => ("nonexistent physical address", run.pointer(rank, Region::Mapped, 0)),
        Signal::Ill => ("illegal operand", run.pointer(rank, Region::Heap, 0)),
        _ => ("integer divide by zero", run.pointer(rank, Region::Heap, 0)),
    };
    let place = if matches!(signal, Signal::Segv | Signal::Bus) {
        format!(" at address {address:#x}")
    } else {
        String::new()
    };
    page.accuse(Suspect::Rank(rank));
    Logger::new(page, rank).last_words(format_args!("Caught signal {number} ({name}: {why}{place})"));
}
