//! A checked scenario: what the world is built from. Every name is resolved and in range.

mod cluster;
mod placement;
mod step;
mod targets;

use std::collections::BTreeMap;

use rankfall_sim::{Delay, Dense, Span};

pub use cluster::{Cluster, Driver, Hosts, Limits, ListedSwitch, Medium, Network, Shape, TcpSettings};
pub use placement::{Placement, count_by_turn};
pub use step::{Algorithm, Collective, CollectiveKind, Datatype, Mode, OnError, Op, Peer, Step, Tag};
pub use targets::{FirewallAction, LinkEnd, Part, Point, Signal};

use crate::vocabulary;
use crate::{Bytes, NodeId, Rank, StepId};

pub const MAX_RANKS: u32 = 1 << 24;
pub const MAX_NODES: u32 = 1 << 20;
pub const MAX_NETWORKS: usize = 8;

/// Everything but the faults, which vary from run to run of one compiled [`Setup`](crate::Setup).
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub time_limit: Delay,
    /// How long `no-hang` and `cleans-up` wait.
    pub deadline: Span,
    pub cluster: Cluster,
    pub job: Job,
    pub steps: Dense<StepId, Step>,
}

/// Variables by name, as the shell would give them.
pub type Environment = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// The name of a profile, which only reports read.
    pub stack: String,
    pub ucx: UcxRelease,
    pub launcher: LauncherChoice,
    pub errors: ErrorMode,
    pub ranks: u32,
    /// With a `placement`, the most that it gives a node.
    pub ranks_per_node: u32,
    pub placement: Option<Placement>,
    pub memory_per_rank: Bytes,
    pub env: Environment,
    /// Those on the launcher's command line, with their values.
    pub flags: Vec<String>,
    /// Values that replace the profile's, as text.
    pub policy: BTreeMap<String, String>,
    /// A real program with its arguments, in place of the steps. Only reports read it.
    pub command: Vec<String>,
}

vocabulary! {
    pub enum UcxRelease {
        V1_8 = "1.8",
        V1_13 = "1.13",
        V1_22 = "1.22",
    }
}

vocabulary! {
    pub enum LauncherChoice {
        /// The stack's own launcher
        Mpirun = "mpirun",
        /// Slurm's
        Srun = "srun",
    }
}

vocabulary! {
    pub enum ErrorMode {
        /// An MPI error ends the job
        Fatal = "fatal",
        /// A call that fails returns its error
        Return = "return",
        /// Errors are returned, and survivors outlive a dead rank
        Ulfm = "ulfm",
    }
}

impl Spec {
    /// Consecutive ranks share a node, wrapping round.
    #[inline]
    pub fn node_of(&self, rank: Rank) -> NodeId {
        if let Some(placement) = &self.job.placement {
            return placement.node_of(rank);
        }
        // Few jobs wrap round, and a division is slow.
        let block = rank.0 / self.job.ranks_per_node;
        NodeId(if block < self.cluster.nodes { block } else { block % self.cluster.nodes })
    }

    pub fn ranks_on(&self, node: NodeId) -> impl Iterator<Item = Rank> + use<> {
        let (ranks, block) = (u64::from(self.job.ranks), u64::from(self.job.ranks_per_node));
        let (start, block, round) = match self.job.placement.as_ref().map(|it| it.ranks_on(node)) {
            Some(own) => (own.start.into(), own.len() as u64, ranks),
            None => (u64::from(node.0) * block, block, block * u64::from(self.cluster.nodes)),
        };
        (0..)
            .map(move |lap| lap * round + start)
            .take_while(move |&first| first < ranks)
            .flat_map(move |first| first..ranks.min(first + block))
            .map(|rank| Rank(rank as u32))
    }

    pub fn count_on(&self, node: NodeId) -> u32 {
        if let Some(placement) = &self.job.placement {
            return placement.ranks_on(node).len() as u32;
        }
        count_by_turn(self.job.ranks, self.job.ranks_per_node, self.cluster.nodes, node)
    }

    pub fn most_on_a_node(&self) -> u32 {
        if self.job.placement.is_some() { self.job.ranks_per_node } else { self.count_on(NodeId::HEAD) }
    }

    /// How many earlier ranks share its node.
    pub fn local_index(&self, rank: Rank) -> u32 {
        if let Some(placement) = &self.job.placement {
            return rank.0 - placement.ranks_on(placement.node_of(rank)).start;
        }
        let block = self.job.ranks_per_node;
        rank.0 / block / self.cluster.nodes * block + rank.0 % block
    }

    /// The next rank of the same node.
    pub fn next_on_node(&self, rank: Rank) -> Option<Rank> {
        if let Some(placement) = &self.job.placement {
            return Some(rank.0 + 1)
                .filter(|&next| next < placement.ranks_on(self.node_of(rank)).end)
                .map(Rank);
        }
        let (next, block) = (u64::from(rank.0) + 1, u64::from(self.job.ranks_per_node));
        let next = if next % block == 0 { next + block * u64::from(self.cluster.nodes - 1) } else { next };
        (next < self.job.ranks.into()).then_some(Rank(next as u32))
    }

    /// How many nodes run a rank; they are the first ones.
    pub fn busy_nodes(&self) -> u32 {
        if self.job.placement.is_some() {
            return self.cluster.nodes;
        }
        self.job.ranks.div_ceil(self.job.ranks_per_node).min(self.cluster.nodes)
    }

    pub fn nodes_in_use(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.busy_nodes()).map(NodeId)
    }

    pub fn host(&self, node: NodeId) -> String {
        self.cluster.hosts.name(node)
    }
}
