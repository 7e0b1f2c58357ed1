//! The launcher on the first node, and its proxy on each node. They talk over the first Ethernet.
//!
//! Not modelled: trees of proxies, standard input, and signals to the launcher itself.

mod bootstrap;
mod channel;
mod head;
mod proxy;
mod status;

use rankfall_sim::{CauseId, Dense, Time};

use crate::changes::PerNode;
use crate::event::{Chore, Order, Pmi};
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
    standing: Standing,
    /// Its ranks that it has yet to reap, and to see at the fence.
    unreaped: u32,
    unfenced: u32,
    has_passed_fence: bool,
    saw_failure: bool,
    /// What it has not read while stopped.
    backlog: Vec<Input>,
    /// Why it is gone, or why the last try to connect failed.
    trouble: Option<CauseId>,
    silent_since: Option<Time>,
}

/// What the launcher believes of a node.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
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
}

/// All that a proxy reads, and so all that waits while it is stopped.
#[derive(Clone, Copy)]
pub enum Input {
    Chore(Chore),
    Order(Order),
    Pmi(Rank, Pmi),
    Output(CauseId),
}

impl Launcher {
    pub fn new(spec: &Spec) -> Self {
        let nodes = spec.busy_nodes();
        let proxy = |node| Proxy {
            state: ProxyState::Unstarted,
            standing: Standing::Awaited,
            unreaped: spec.count_on(node),
            unfenced: spec.count_on(node),
            has_passed_fence: false,
            saw_failure: false,
            backlog: Vec::new(),
            trouble: None,
            silent_since: None,
        };
        Self {
            state: LauncherState::Bootstrapping,
            proxies: Dense::from_fn(nodes as usize, proxy),
            children: Dense::from_fn(spec.job.ranks as usize, |_| Child::default()),
            signals: PerNode::default(),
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

    pub fn chore(&mut self, site: &mut Site, node: NodeId, chore: Chore) {
        match chore {
            Chore::OpenShell => self.open_shell(site, node),
            Chore::ShellEnded(failure) => self.shell_ended(site, node, failure),
            Chore::CheckLease => self.check_lease(site, node),
            _ => self.feed(site, node, Input::Chore(chore)),
        }
    }

    /// Why the launcher may never hear from a node that it waits for.
    pub fn obstacles(&self) -> impl Iterator<Item = (NodeId, CauseId)> {
        let open = self.proxies.entries().filter(|(_, proxy)| proxy.standing != Standing::Closed);
        open.filter_map(|(node, proxy)| Some((node, proxy.trouble.or(self.stop_of(node))?)))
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
