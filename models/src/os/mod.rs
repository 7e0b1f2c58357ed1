//! Processes, and what a Linux node gives and denies them.
//!
//! Not modelled: swap, cgroups, core dumps, and the sharing of cores among processes.

mod cma;
mod limits;
mod process;
mod settings;

use std::collections::BTreeMap;
use std::rc::Rc;

use rankfall_sim::{CauseId, Dense, Span, Time};

pub use cma::{Hole, SendBuffer};
pub use process::ProcessState;
pub use settings::Setting;

use crate::changes::{Changes, PerNode};
use crate::context::Context;
use crate::profile::ProviderHandler;
use crate::spec::{Environment, Limits, Signal, Spec};
use crate::tally::Tally;
use crate::{Bytes, End, NodeId, Rank, Usage, Vocabulary};

pub struct Os {
    /// Apart from `processes`, because every call and every packet reads it.
    cpus: Dense<Rank, Cpu>,
    processes: Dense<Rank, Process>,
    held: Tally,
    nodes: Dense<NodeId, limits::Held>,
    holes: Vec<Hole>,
    settings: PerNode<Setting>,
    variables: PerNode<Rc<Environment>>,
    /// Those that differ from the cluster's.
    limits: PerNode<Limits>,
    /// From outside the job: those that wait for their process to start, and stops that still hold.
    signals: Changes<Rank, Signal>,
    stopped_since: BTreeMap<Rank, Time>,
    nearest: [Option<Usage>; crate::Resource::ALL.len()],
    living: u32,
}

#[repr(align(16))] // So that none spans two lines of the cache.
struct Cpu {
    /// A busy process runs ahead of the world's clock, which saves an event for each call.
    clock: Time,
    node: NodeId,
    state: ProcessState,
}

#[derive(Default)]
struct Process {
    end: Option<End>,
    /// Why it is stopped, dying or dead. A clean exit has no cause.
    cause: Option<CauseId>,
    handler: Option<ProviderHandler>,
}

impl Os {
    pub fn new(spec: &Spec) -> Self {
        let ranks = spec.job.ranks as usize;
        let cpu = |rank| Cpu { clock: Time::LAUNCH, node: spec.node_of(rank), state: ProcessState::Unborn };
        Self {
            cpus: Dense::from_fn(ranks, cpu),
            processes: Dense::from_fn(ranks, |_| Process::default()),
            held: Tally::new(ranks),
            nodes: Dense::from_fn(spec.busy_nodes() as usize, |_| limits::Held::default()),
            holes: Vec::new(),
            settings: PerNode::default(),
            variables: PerNode::default(),
            limits: PerNode::default(),
            signals: Changes::default(),
            stopped_since: BTreeMap::new(),
            nearest: Default::default(),
            living: 0,
        }
    }

    /// Takes back all that a cause has changed. The dead stay dead.
    pub fn undo(&mut self, cx: &mut Context, cause: CauseId) {
        self.holes.retain(|hole| hole.cause != cause);
        self.settings.undo(cause);
        self.variables.undo(cause);
        let nodes = self.limits.undo(cause);
        self.enforce_limits(cx, &nodes);
        self.signals.undo(cause).into_iter().for_each(|rank| self.resume(cx, rank, cause));
    }

    #[inline]
    pub fn prefetch(&self, rank: Rank) {
        self.cpus.prefetch(rank);
    }

    #[inline]
    pub fn state(&self, rank: Rank) -> ProcessState {
        self.cpus[rank].state
    }

    #[inline]
    pub fn runs(&self, rank: Rank) -> bool {
        self.state(rank) == ProcessState::Running
    }

    pub fn is_alive(&self, rank: Rank) -> bool {
        matches!(self.state(rank), ProcessState::Running | ProcessState::Stopped)
    }

    /// Whether its sockets and queue pairs are gone.
    #[inline]
    pub fn is_closed(&self, rank: Rank) -> bool {
        matches!(self.state(rank), ProcessState::Dead | ProcessState::Lost)
    }

    /// How many processes are running or stopped.
    pub fn living(&self) -> u32 {
        self.living
    }

    #[inline]
    pub fn node(&self, rank: Rank) -> NodeId {
        self.cpus[rank].node
    }

    pub fn cause(&self, rank: Rank) -> Option<CauseId> {
        self.processes[rank].cause
    }

    pub fn end(&self, rank: Rank) -> End {
        let unborn = self.state(rank) == ProcessState::Unborn;
        self.processes[rank].end.unwrap_or(if unborn { End::NotStarted } else { End::Running })
    }

    /// When the process is next free.
    #[inline]
    pub fn clock(&self, cx: &Context, rank: Rank) -> Time {
        self.cpus[rank].clock.max(cx.now())
    }

    /// Keeps the process busy, and says until when.
    #[inline]
    pub fn spend(&mut self, cx: &Context, rank: Rank, span: Span) -> Time {
        let clock = &mut self.cpus[rank].clock;
        *clock = (*clock).max(cx.now()) + span;
        *clock
    }

    /// Sets when the process is next free. The caller has worked that out from [`Self::clock`].
    #[inline]
    pub fn occupy(&mut self, rank: Rank, until: Time) {
        self.cpus[rank].clock = until;
    }

    fn resident(&self, rank: Rank) -> Bytes {
        Bytes(self.held[(rank, crate::Resource::Memory)])
    }
}
