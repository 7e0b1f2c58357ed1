//! What holds up a job that does not end: the broken things that its waits lead to.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rankfall_sim::CauseId;

use super::World;
use crate::faults::Fault;
use crate::happening::{Happening, Trouble};
use crate::wait_graph::{WaitGraph, Waits};
use crate::{CauseKind, End, NodeId, Outcome, Rank, RankSet};

/// How closely a broken thing is tied to the waits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    /// Something waits for it.
    Awaited,
    /// An error that may have cost a message which is waited for, though nothing is left to show it.
    PastError,
    /// No wait leads to it, but it may hold a buffer that others need, or have changed the program's course.
    Aside,
    /// A fault that may have slowed the job.
    Fired,
}

struct Walk<'w> {
    graph: WaitGraph<'w>,
    obstacles: Vec<(Tie, CauseId)>,
    obstructed: Vec<Rank>,
}

impl Walk<'_> {
    fn between(&mut self, (a, b): (Rank, Rank), tie: Tie, cause: CauseId) {
        let before = self.obstructed.len();
        let needing = [(a, b), (b, a)].into_iter().filter(|&(rank, peer)| self.graph.needs_path(rank, peer));
        self.obstructed.extend(needing.map(|(rank, _)| rank));
        self.obstacles.push((if self.obstructed.len() > before { tie } else { Tie::Aside }, cause));
    }
}

impl World<'_> {
    pub(super) fn waits(&mut self, outcome: Outcome, plan: &[Fault]) -> Waits {
        if !matches!(outcome, Outcome::Hung | Outcome::TimedOut) {
            return Waits::default();
        }
        let (site, waiters) = (&self.site, self.mpi.waiters(&self.site));
        let comms: BTreeSet<_> = waiters.iter().flat_map(|waiter| waiter.from_any.iter().copied()).collect();
        let senders = comms.into_iter().map(|comm| (comm, self.mpi.survivors(comm))).collect();
        let since = self.ranks().map(|rank| self.mpi.in_call_since(rank)).collect();
        let waits = Waits { waiters, senders, since, ..Waits::default() };
        let mut walk = Walk { graph: WaitGraph::new(&waits), obstacles: Vec::new(), obstructed: Vec::new() };
        self.walk_paths(&mut walk);
        self.walk_errors(&mut walk, plan);
        let silent_proxies = self.walk_launcher(&mut walk).into_iter().collect();
        // Where a job is still going, ranks may seem to wait for each other while their messages travel.
        let on_paths = walk.obstructed.iter().copied().collect();
        let cycle = match outcome {
            Outcome::Hung => walk.graph.cycle(&on_paths),
            _ => Vec::new(),
        };
        let stopped = self.walk_absent_ranks(&mut walk);
        let declared: Vec<_> = self.ranks().filter_map(|rank| self.mpi.declaration(rank)).collect();
        walk.obstacles.extend(declared.iter().map(|&cause| (Tie::Aside, cause)));
        if outcome == Outcome::TimedOut {
            let faults =
                site.cx.causes.entries().filter(|(_, cause)| matches!(cause.what, Happening::Fault(_)));
            walk.obstacles.extend(faults.map(|(id, _)| (Tie::Fired, id)));
        }
        let Walk { mut obstacles, obstructed, .. } = walk;
        // A library's bug in MPI_Finalize is not what holds up a job that also waits for something broken.
        let is_bug = |cause: CauseId| site.cx.causes[cause].what.kind(plan) == Some(CauseKind::LibraryBug);
        if obstacles.iter().any(|&(tie, cause)| tie == Tie::Awaited && !is_bug(cause)) {
            obstacles.retain(|&(_, cause)| !is_bug(cause));
        }
        // What began first, at its latest link.
        obstacles.sort_unstable_by_key(|&(tie, cause)| (tie, site.cx.causes[cause].root, Reverse(cause)));
        let mut roots = BTreeSet::new();
        let obstacles = obstacles.into_iter().map(|(_, cause)| cause);
        let obstacles = obstacles.filter(|&cause| roots.insert(site.cx.causes[cause].root)).collect();
        Waits {
            has_declared_deaths: !declared.is_empty(),
            stopped,
            silent_proxies,
            obstructed: obstructed.into_iter().collect(),
            cycle,
            obstacles,
            ..waits
        }
    }

    fn walk_paths(&self, walk: &mut Walk) {
        let in_fabric =
            self.site.fabric.obstacles().filter_map(|(stream, cause)| Some((stream.ranks()?, cause)));
        for ((rank, peer), cause) in self.mpi.engine.transports.obstacles().chain(in_fabric) {
            if !self.mpi.is_declared(rank) && !self.mpi.is_declared(peer) {
                walk.between((rank, peer), Tie::Awaited, cause);
            }
        }
    }

    fn walk_errors(&self, walk: &mut Walk, plan: &[Fault]) {
        let cx = &self.site.cx;
        let is_own = |root: CauseId| cx.causes[root].what.kind(plan) == Some(CauseKind::ProgramError);
        for (id, cause) in cx.causes.entries() {
            match (&cause.what, cause.parent.map(|parent| &cx.causes[parent].what)) {
                (&Happening::Trouble { rank, trouble, .. }, _) => match trouble {
                    Trouble::Connect { peer, .. }
                    | Trouble::Accept { peer, .. }
                    | Trouble::Disconnected { peer, .. }
                    | Trouble::WriteFailed { peer, .. }
                    | Trouble::RetriesExceeded { peer, .. } => walk.between((rank, peer), Tie::PastError, id),
                    // Every other rank waits in MPI_Init for one that has found no launcher.
                    Trouble::NoPmi if walk.graph.has_waiters() => {
                        walk.obstructed.push(rank);
                        walk.obstacles.push((Tie::Awaited, id));
                    }
                    _ => {}
                },
                // A program that asked for ULFM has to get past these.
                (
                    Happening::CallFailed { .. },
                    Some(Happening::Trouble {
                        trouble: Trouble::PeerFailed { .. } | Trouble::Revoked, ..
                    }),
                ) => walk.obstacles.push((Tie::Aside, id)),
                // It has gone on without doing what its peers wait for.
                (&Happening::CallFailed { rank, .. }, _) if !is_own(cause.root) => {
                    walk.obstructed.push(rank);
                    walk.obstacles.push((Tie::PastError, id));
                }
                _ => {}
            }
        }
    }

    /// The launcher waits for every proxy. Gives the nodes of those that it cannot hear from.
    fn walk_launcher(&self, walk: &mut Walk) -> Vec<NodeId> {
        let site = &self.site;
        let in_fabric = site.fabric.obstacles().filter(|(stream, _)| stream.ranks().is_none());
        let in_fabric = in_fabric.map(|(stream, cause)| {
            let (from, to) = stream.nodes(site.cx.spec);
            (from.max(to), cause)
        });
        let in_fabric = in_fabric.filter(|&(node, _)| self.launcher.awaits(node));
        let (nodes, causes): (Vec<_>, Vec<_>) = self.launcher.obstacles().chain(in_fabric).unzip();
        let lost = self.launcher.ending.map(|ending| ending.cause);
        walk.obstacles.extend(causes.into_iter().chain(lost).map(|cause| (Tie::Awaited, cause)));
        nodes
    }

    /// Those that are stopped, or dead unknown to the rest. Gives the stopped ones, which their proxies wait for.
    fn walk_absent_ranks(&self, walk: &mut Walk) -> RankSet {
        let os = &self.site.os;
        let absent: RankSet =
            self.ranks().filter(|&rank| os.cause(rank).is_some() && !self.mpi.is_declared(rank)).collect();
        let stopped: RankSet = absent.iter().filter(|&rank| os.end(rank) == End::Running).collect();
        let (waiting, awaited) = walk.graph.waits_for(&absent);
        walk.obstructed.extend(waiting.iter());
        for rank in absent.iter() {
            let tie =
                if awaited.contains(rank) || stopped.contains(rank) { Tie::Awaited } else { Tie::Aside };
            walk.obstacles.extend(os.cause(rank).map(|cause| (tie, cause)));
        }
        stopped
    }
}
