//! The words of Open MPI's library: help blocks, the BTLs' lines, fatal errors and its signal handler.

use std::fmt::{self, Display};

use rankfall_libmpi::ErrorClass;
use rankfall_libmpi::protocol::Abi;
use rankfall_sim::CauseId;
use serde::Deserialize;

use super::help::{self, Topic};
use super::names::{Region, described};
use super::page::{Fields, Page, joined, say};
use super::{Met, Speaker, Suspect, ucx};
use rankfall_models::Call;
use rankfall_models::component::Component;
use rankfall_models::errno::Errno;
use rankfall_models::event::CommId;
use rankfall_models::happening::{Happening, Trouble};
use rankfall_models::spec::{LauncherChoice, Signal};
use rankfall_models::{NodeId, Rank, Resource};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    runtime: Runtime,
    /// The name of its shared-memory BTL.
    shm: String,
    reports_failed_reads: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Runtime {
    Orte,
    Prte,
}

const RULE: &str = "--------------------------------------------------------------------------";
const TCP_SOURCES: &str = "../../../../../../opal/mca/btl/tcp";

pub fn block(page: &mut Page, template: &str, fields: &Fields) {
    page.line(RULE);
    page.text(template, fields);
    page.line(RULE);
}

pub fn process_name(run: Speaker, rank: Rank) -> impl Display {
    fmt::from_fn(move |f| write!(f, "[[{},1],{rank}]", run.job_id()))
}

/// The text of an error's class.
fn class(component: Component, trouble: &Trouble) -> &'static str {
    let name = match trouble {
        Trouble::Rejected(class) => class.name,
        Trouble::InvalidRank => "MPI_ERR_RANK",
        Trouble::TagTooLarge(_) => "MPI_ERR_TAG",
        _ if matches!(component, Component::Provider(_)) && trouble.stops_a_send() => "MPI_ERR_OTHER",
        Trouble::Truncated { .. } => "MPI_ERR_TRUNCATE",
        Trouble::PeerFailed { .. } => "MPIX_ERR_PROC_FAILED",
        Trouble::Revoked => "MPIX_ERR_REVOKED",
        _ if component.is_ucx() => "MPI_ERR_OTHER",
        _ => "MPI_ERR_INTERN",
    };
    ErrorClass::named(name).map_or(name, |class| class.texts[Abi::OpenMpi as usize])
}

/// One rank's library.
struct Voice<'p, 'a> {
    page: &'p mut Page<'a>,
    run: Speaker<'a>,
    words: &'a Words,
    rank: Rank,
}

pub fn speak(page: &mut Page, id: CauseId) {
    let (run, what) = (page.run, &page.run.causes[id].what);
    let (Some(words), Some(rank)) = (&run.words.open_mpi, what.rank(run.plan)) else { return };
    let mut voice = Voice { page, run, words, rank };
    match (what, run.trouble_behind(id)) {
        (Happening::Trouble { .. }, Some(met)) => voice.trouble(met),
        (Happening::CallFailed { call, .. }, Some(met)) => voice.call_failed(call, met),
        (&Happening::Caught { signal, .. }, _) => voice.caught(id, signal),
        (Happening::Aborted { code, by_program: true, .. }, _) => {
            voice.page.accuse(Suspect::Rank(rank));
            voice.help(
                if words.runtime == Runtime::Prte { help::ABORT_WITH_NAME } else { help::ABORT },
                rank,
                [code, &""],
            );
        }
        _ => {}
    }
}

/// `mpirun` prints each topic once, and later how many more there were.
pub fn count_repeats(page: &mut Page) {
    let (host, pid) = (page.run.node_name(NodeId::HEAD), page.run.proxy_pid(NodeId::HEAD));
    let mut repeats = std::mem::take(&mut page.repeats);
    let counts = page.run.words.open_mpi.as_ref().is_some_and(|words| words.runtime == Runtime::Orte);
    repeats.retain(|&(_, count)| counts && count > 0);
    page.new_block();
    for &(topic, count) in &repeats {
        let who = if count == 1 { "process has" } else { "processes have" };
        say!(page, "[{host}:{pid:05}] {count} more {who} sent help message {topic}");
    }
    if !repeats.is_empty() {
        say!(
            page,
            "[{host}:{pid:05}] Set MCA parameter \"orte_base_help_aggregate\" to 0 to see all help / error messages"
        );
    }
}

impl Voice<'_, '_> {
    fn line(&mut self, text: impl Display) {
        say!(self.page, "[{}:{:05}] {text}", self.run.host(self.rank), self.run.pid(self.rank));
    }

    fn is_news(&mut self, topic: &'static str) -> bool {
        self.run.spec.job.launcher == LauncherChoice::Srun || self.page.first_time(topic)
    }

    fn help(&mut self, topic: Topic, peer: Rank, [detail, more]: [&dyn Display; 2]) {
        let (run, rank) = (self.run, self.rank);
        let fields: &Fields = &[
            ("rank", &rank),
            ("name", &process_name(run, rank)),
            ("host", &run.host(rank)),
            ("pid", &run.pid(rank)),
            ("peer name", &process_name(run, peer)),
            ("peer host", &run.host(peer)),
            ("job", &format_args!("{:x}0001", run.job_id())),
            ("shm", &self.words.shm),
            ("detail", detail),
            ("more", more),
        ];
        if self.is_news(topic.name) {
            block(self.page, topic.text, fields);
        }
    }

    fn no_help(&mut self, file: &str, topic: &str) {
        self.page.accuse(Suspect::Limit(Resource::Descriptors));
        block(self.page, help::NO_HELP, &[("file", &file), ("topic", &topic)]);
    }

    fn trouble(&mut self, met: Met) {
        let (run, rank) = (self.run, self.rank);
        let (host, name) = (run.host(rank), process_name(run, rank));
        match met.trouble {
            Trouble::NoPmi if self.words.runtime == Runtime::Prte => {
                self.page.accuse(Suspect::Pmi);
                if self.page.first_time(help::SINGLETONS.name) {
                    self.page.text(help::SINGLETONS.text, &[("ranks", &run.spec.job.ranks)]);
                }
            }
            Trouble::NoCredentials(network) => {
                self.page.accuse(Suspect::Device(network));
                self.help(help::OFI_CALL, rank, [&"fi_domain", &"Function not implemented (38)"]);
            }
            Trouble::NoWorker => self.line(format_args!(
                "pml_ucx.c:{}  Error: Failed to create UCP worker",
                self.by_runtime(309, 313)
            )),
            // The providers' errors come with the call that they fail.
            _ if matches!(met.component, Component::Provider(_)) => {}
            Trouble::Connect { peer, errno: Errno::NetworkUnreachable, .. }
                if self.words.runtime == Runtime::Prte =>
            {
                let place = "btl_tcp_proc.c:266:mca_btl_tcp_proc_create_interface_graph";
                say!(
                    self.page,
                    "[{host}]{name}[{place}] Unable to find reachable pairing between local and remote interfaces"
                );
                self.unreachable(peer);
            }
            Trouble::NoPmi => {
                self.page.accuse(Suspect::Pmi);
                block(self.page, help::DIRECT_LAUNCH, &[]);
                self.page.text(help::FATAL_BEFORE_INIT, &[]);
            }
            Trouble::BadComponentList if met.component == Component::BtlTcp => {
                self.help(help::BOTH_LISTS, rank, [&"", &""])
            }
            Trouble::BadComponentList => self.bad_list(),
            Trouble::NoProvider | Trouble::NoDevices => {
                self.help(help::NO_PML, rank, [&"", &""]);
                self.line(format_args!(
                    "PML {} cannot be selected",
                    run.variable(rank, "OMPI_MCA_pml").unwrap_or("ob1")
                ));
            }
            Trouble::ProvidersDiffer { peer, chosen } => {
                let [own, other] = chosen.map(|component| match component {
                    Component::Ucx => "ucx",
                    Component::Provider(_) => "cm",
                    _ => "ob1",
                });
                let peer_is = format_args!("{} on {}", process_name(run, peer), run.host(peer));
                self.page.accuse(Suspect::Rank(rank));
                self.page.accuse(Suspect::Rank(peer));
                self.line(format_args!("{name} selected pml {own}, but peer {peer_is} selected pml {other}"));
            }
            Trouble::NoLane { peer, .. } => self.unreachable(peer),
            Trouble::SegmentTooLarge { wanted } => {
                let free = run
                    .limit_behind(met.id, rank)
                    .map_or(0, |(_, total, limit)| (limit + wanted.0).saturating_sub(total));
                self.page.accuse(Suspect::Limit(Resource::DevShm));
                self.help(help::SEGMENT, rank, [&wanted.0, &free]);
            }
            Trouble::CmaRead { errno, size, .. } if self.words.reports_failed_reads => {
                let errno = errno.unwrap_or(Errno::BadAddress) as i32;
                self.line(format_args!("Read -1, expected {}, errno = {errno}", size.0));
            }
            Trouble::Accept { .. } => self.no_help("help-mpi-btl-tcp.txt", "accept failed"),
            Trouble::Connect { errno: Errno::TooManyFiles, .. } => {}
            Trouble::Connect { peer, network, errno } => {
                let address = run.address(run.spec.node_of(peer), network);
                let port = 1024 + run.pid(peer)
                    - run.pid(run.spec.ranks_on(run.spec.node_of(peer)).next().unwrap_or(peer));
                self.page.accuse(Suspect::Node(run.spec.node_of(peer)));
                if errno != Errno::NetworkUnreachable {
                    // Under ORTE it prints the errno that the nonblocking connect left behind, not the socket's error.
                    let error = self.by_runtime(
                        "Operation now in progress (115)".into(),
                        format!("{errno} ({})", errno as i32),
                    );
                    return self.help(help::CONNECT, peer, [&format_args!("{address}:{port}"), &error]);
                }
                let place =
                    format_args!("{TCP_SOURCES}/btl_tcp_endpoint.c:793:mca_btl_tcp_endpoint_start_connect");
                let route = format_args!("from {host} to: {}", run.host(peer));
                say!(
                    self.page,
                    "{name}[{place}] {route} Unable to connect to the peer {address} on port {port}: {errno}"
                );
                self.page.line("");
                self.line("../../../../../../ompi/mca/pml/ob1/pml_ob1_sendreq.c:190 FATAL");
            }
            Trouble::WriteFailed { errno, .. } => self.write_failed(errno),
            Trouble::Disconnected { peer, errno: Errno::ConnectionReset } => {
                self.page.accuse(Suspect::Node(run.spec.node_of(peer)));
                self.help(help::HUNG_UP, peer, [&"", &""]);
            }
            Trouble::Disconnected { errno, .. } => {
                let place = format_args!("{TCP_SOURCES}/btl_tcp_frag.c:242:mca_btl_tcp_frag_recv");
                say!(
                    self.page,
                    "[{host}]{name}[{place}] mca_btl_tcp_frag_recv: readv failed: {errno} ({})",
                    errno as i32
                );
            }
            _ => {}
        }
    }

    fn by_runtime<T>(&self, orte: T, prte: T) -> T {
        if self.words.runtime == Runtime::Orte { orte } else { prte }
    }

    fn unreachable(&mut self, peer: Rank) {
        let allowed = &self.run.profile.restrictions.btls;
        let btls = ["self", &self.words.shm, "tcp"];
        self.page.accuse(Suspect::Rank(self.rank));
        self.page.accuse(Suspect::Rank(peer));
        self.help(
            help::UNREACHABLE,
            peer,
            [&joined(btls.iter().filter(|btl| allowed.allows(btl)), " "), &""],
        );
    }

    fn write_failed(&mut self, errno: Errno) {
        let (host, name) = (self.run.host(self.rank), process_name(self.run, self.rank));
        let line = if errno == Errno::BadAddress { 128 } else { 135 };
        let head = format_args!(
            "[{host}]{name}[{TCP_SOURCES}/btl_tcp_frag.c:{line}:mca_btl_tcp_frag_send] mca_btl_tcp_frag_send"
        );
        if errno != Errno::BadAddress {
            return say!(self.page, "{head}: writev failed: {errno} ({})", errno as i32);
        }
        say!(self.page, "{head}: writev error ({:#x}, 8)", self.run.pointer(self.rank, Region::Mapped, 0));
        say!(self.page, "        {errno}(1)");
        if self.words.runtime == Runtime::Orte {
            self.line("../../../../../../ompi/mca/pml/ob1/pml_ob1_sendreq.c:317 FATAL");
        }
    }

    fn bad_list(&mut self) {
        let Some(list) = self.run.variable(self.rank, "OMPI_MCA_btl") else {
            return self.help(help::NO_PML, self.rank, [&"", &""]);
        };
        let known = &self.run.profile.library.btls;
        let unknown = list.split(',').find(|name| known.iter().all(|btl| btl != name.trim()));
        match list.rfind('^') {
            Some(1..) => self.help(help::MISPLACED_NEGATION, self.rank, [&list, &""]),
            _ => self.help(help::UNKNOWN_COMPONENT, self.rank, [&unknown.unwrap_or(list), &""]),
        }
    }

    fn call_failed(&mut self, call: &Call, met: Met) {
        let (run, rank, in_init) = (self.run, self.rank, matches!(call, Call::Init));
        if run.limit_behind(met.id, rank).is_some_and(|(resource, ..)| resource == Resource::Descriptors) {
            return match in_init {
                true => self.no_help("help-orte-runtime.txt", "orte_init:startup:internal-failure"),
                false => self.no_help("help-mpi-errors.txt", "mpi_errors_are_fatal"),
            };
        }
        self.page.accuse(Suspect::Rank(rank));
        match met.trouble {
            Trouble::NoLane { peer, .. }
            | Trouble::NoAuxiliary { peer }
            | Trouble::GidsDiffer { peer, .. }
            | Trouble::CannotAttach { peer }
            | Trouble::Connect { peer, .. }
                if met.component.is_ucx() =>
            {
                let (status, line) = (ucx::status(&met.trouble), self.by_runtime(419, 431));
                self.line(format_args!(
                    "pml_ucx.c:{line}  Error: ucp_ep_create(proc={peer}) failed: {status}"
                ));
                if !in_init && self.words.runtime == Runtime::Orte {
                    self.line(format_args!(
                        "pml_ucx.c:472  Error: Failed to resolve UCX endpoint for rank {peer}"
                    ));
                }
            }
            _ => {}
        }
        match met.trouble {
            _ if !in_init => {}
            Trouble::NoProvider | Trouble::NoDevices => return,
            Trouble::NoLane { .. } | Trouble::ProvidersDiffer { .. } if !met.component.is_ucx() => {
                self.help(help::INIT_UNREACHABLE, rank, [&"", &""])
            }
            Trouble::BadComponentList => {
                self.help(help::INIT_FAILED, rank, [&"mca_bml_base_open() failed", &""])
            }
            _ => self.help(help::INIT_FAILED, rank, [&"PML add procs failed", &""]),
        }
        if !self.is_news("help-mpi-errors.txt / mpi_errors_are_fatal") {
            return;
        }
        let codes = &run.profile.library.abort_codes;
        let lost_socket = !in_init && codes.socket == Some(codes.of(call, met.component, &met.trouble));
        // PMIx passes the lines on without the pid.
        let (host, pid) = (run.host(rank), self.by_runtime(run.pid(rank), 0));
        let tail =
            self.by_runtime("potentially your MPI job", "MPI will try to terminate your MPI job as well");
        let mut line = |text: fmt::Arguments| say!(self.page, "[{host}:{pid:05}] *** {text}");
        match lost_socket {
            true => line(format_args!("An error occurred in Socket closed")),
            false => line(format_args!("An error occurred in MPI_{}", run.function(met, call))),
        }
        line(format_args!("reported by process [{},{rank}]", run.job_id() << 16 | 1));
        match call.comm().unwrap_or_default() {
            _ if in_init || lost_socket => line(format_args!("on a NULL communicator")),
            CommId(0) => line(format_args!("on communicator MPI_COMM_WORLD")),
            CommId(other) => {
                line(format_args!("on communicator MPI COMMUNICATOR {} SPLIT FROM 0", other + 2))
            }
        }
        line(format_args!(
            "{}",
            if in_init || lost_socket { "Unknown error" } else { class(met.component, &met.trouble) }
        ));
        line(format_args!("MPI_ERRORS_ARE_FATAL (processes in this communicator will now abort,"));
        line(format_args!("   and {tail})"));
    }

    fn caught(&mut self, id: CauseId, signal: Signal) {
        let (number, name) = described(signal);
        let was_sent = signal == Signal::Abrt || self.run.was_sent(id);
        self.page.accuse(Suspect::Rank(self.rank));
        self.line("*** Process received signal ***");
        self.line(format_args!("Signal: {name} ({number})"));
        self.line(match signal {
            _ if was_sent => "Signal code:  (-6)",
            Signal::Bus => "Signal code: Non-existant physical address (2)",
            Signal::Fpe => "Signal code: Integer divide-by-zero (1)",
            _ => "Signal code: Address not mapped (1)",
        });
        if signal != Signal::Abrt {
            let address = if was_sent {
                self.run.pid(self.rank)
            } else {
                self.run.pointer(self.rank, Region::Mapped, 0)
            };
            self.line(format_args!("Failing at address: {address:#x}"));
        }
        self.line("*** End of error message ***");
    }
}
