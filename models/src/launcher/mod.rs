//! The launcher on the first node, and its proxy on each node. They talk over the first Ethernet.
//!
//! Not modelled: trees of proxies, standard input, and signals to the launcher itself.

mod bootstrap;
mod channel;
mod head;
mod lease;
mod proxy;
mod reconnect;
mod request;
mod status;

use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Dense, Time};

use crate::changes::PerNode;
use crate::event::{LauncherTimer, Order, Pmi};
use crate::machine::machine;
use crate::site::Site;
use crate::spec::{Signal, Spec};
use crate::{NodeId, Rank, Subject};

machine! {
    pub enum LauncherState of Launcher {
        Bootstrapping => [Running, Exited, Lost],
        Running => [CleaningUp, Exited, Lost],
        CleaningUp => [Exited, Lost],
        Exited => [],
        /// Its node went silent.
        Lost => [],
    }
}

machine! {
    pub enum ProxyState of Proxy {
        Unstarted => [Starting],
        /// The remote shell is open.
        Starting => [Calling, Gone],
        Calling => [Ready, Gone],
        Ready => [Running, Done, Gone],
        Running => [CleaningUp, Done, Gone],
        CleaningUp => [Done, Gone],
        Done => [],
        Gone => [],
    }
}

pub struct Launcher {
    state: LauncherState,
    proxies: Dense<NodeId, Proxy>,
    children: Dense<Rank, Child>,
    /// From outside the job: those that wait for their proxy to start, and stops that still hold.
    signals: PerNode<Signal>,
    leases: BTreeMap<NodeId, lease::Lease>,
    outages: BTreeMap<NodeId, reconnect::Outage>,
    /// The connects to try again once a path changes.
    parked: BTreeMap<NodeId, LauncherTimer>,
    /// Nodes that have yet to report, to reach the fence, and to end.
    awaited: u32,
    unfenced: u32,
    open: u32,
    has_passed_fence: bool,
    /// All that it was told has failed, and those of them that fail the job.
    failures: Vec<CauseId>,
    fatal: Vec<CauseId>,
    /// What reached the user's terminal.
    pub printed: Vec<CauseId>,
    pub ending: Option<Ending>,
}

/// How the launcher ended.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub time: Time,
    /// `None` if its node was lost.
    pub status: Option<u8>,
    pub cause: CauseId,
}

struct Proxy {
    state: ProxyState,
    status: NodeStatus,
    /// Its ranks whose descriptors are open, that it has yet to reap, and to see at the fence.
    open: u32,
    unreaped: u32,
    unfenced: u32,
    has_passed_fence: bool,
    saw_failure: bool,
    /// It has put 0 for the wait status of every rank that it had not reaped yet.
    has_preset: bool,
    /// It was killed, and its ranks hold its connection open.
    is_outlived: bool,
    /// What it has not read while stopped.
    backlog: Vec<Input>,
    /// Why it is gone, or why the last try to connect failed.
    error: Option<CauseId>,
}

/// What the launcher believes of a node.
#[derive(Clone, Copy, PartialEq)]
enum NodeStatus {
    Awaited,
    Working,
    AtFence,
    Closed,
}

/// What a proxy knows of one of its ranks.
#[derive(Clone, Copy, Default)]
struct Child {
    owes_finalize: bool,
    has_finalized: bool,
    has_aborted: bool,
    is_fenced: bool,
    is_reaped: bool,
    /// Its own wait status is the one that the proxy reports.
    has_status: bool,
}

/// All that a proxy reads, and so all that waits while it is stopped.
#[derive(Clone, Copy)]
pub enum Input {
    Timer(LauncherTimer),
    Order(Order),
    Pmi(Rank, Pmi),
    Output(CauseId),
}

impl Launcher {
    pub fn new(spec: &Spec) -> Self {
        let nodes = spec.busy_nodes();
        let proxy = |node| Proxy {
            state: ProxyState::Unstarted,
            status: NodeStatus::Awaited,
            open: spec.count_on(node),
            unreaped: spec.count_on(node),
            unfenced: spec.count_on(node),
            has_passed_fence: false,
            saw_failure: false,
            has_preset: false,
            is_outlived: false,
            backlog: Vec::new(),
            error: None,
        };
        Self {
            state: LauncherState::Bootstrapping,
            proxies: Dense::from_fn(nodes as usize, proxy),
            children: Dense::from_fn(spec.job.ranks as usize, |_| Child::default()),
            signals: PerNode::default(),
            leases: BTreeMap::new(),
            outages: BTreeMap::new(),
            parked: BTreeMap::new(),
            awaited: nodes,
            unfenced: nodes,
            open: nodes,
            has_passed_fence: false,
            failures: Vec::new(),
            fatal: Vec::new(),
            printed: Vec::new(),
            ending: None,
        }
    }

    pub fn timer(&mut self, site: &mut Site, node: NodeId, timer: LauncherTimer) {
        match timer {
            LauncherTimer::RefuseRequest => self.refuse_request(site),
            LauncherTimer::OpenShell => self.open_shell(site, node),
            LauncherTimer::ReplyOverdue => self.reply_overdue(site, node),
            LauncherTimer::ShellEnded(failure) => self.shell_ended(site, node, failure),
            LauncherTimer::EndOrphans(cause) => proxy::end_orphans(site, node, cause),
            LauncherTimer::CheckLease => self.check_lease(site, node),
            _ => self.give_proxy(site, node, Input::Timer(timer)),
        }
    }

    /// Why the launcher may never hear from a node that it waits for.
    pub fn obstacles(&self) -> impl Iterator<Item = (NodeId, CauseId)> {
        let open = self.proxies.entries().filter(|(_, proxy)| proxy.status != NodeStatus::Closed);
        let outage = |node| self.outages.get(&node).map(|outage| outage.cause);
        open.filter_map(move |(node, proxy)| {
            Some((node, proxy.error.or(self.stop_of(node)).or(outage(node))?))
        })
    }

    /// It waits for no proxy that it has given up.
    pub fn awaits(&self, node: NodeId) -> bool {
        self.proxies[node].status != NodeStatus::Closed
    }

    /// The first failure that it heard of, even if it went on.
    pub fn first_failure(&self) -> Option<CauseId> {
        self.failures.first().copied()
    }

    pub fn has_finalized(&self, rank: Rank) -> bool {
        self.children[rank].has_finalized
    }

    /// What keeps a node's proxy stopped.
    fn stop_of(&self, node: NodeId) -> Option<CauseId> {
        self.signals.find(node, |&signal| signal == Signal::Stop)
    }

    fn shift(&mut self, site: &mut Site, to: LauncherState) {
        site.cx.shift(Subject::Launcher, &mut self.state, to);
    }

    fn shift_proxy(&mut self, site: &mut Site, node: NodeId, to: ProxyState) {
        site.cx.shift(Subject::Node(node), &mut self.proxies[node].state, to);
    }
}

impl ProxyState {
    fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Gone)
    }

    fn is_connected(self) -> bool {
        matches!(self, Self::Ready | Self::Running | Self::CleaningUp)
    }
}
