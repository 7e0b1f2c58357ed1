//! Counted resources, their limits, and the OOM killer.

use rankfall_sim::{CauseId, Purpose};

use super::Os;
use crate::context::Context;
use crate::happening::{Happening, Killer};
use crate::spec::{Limits, Signal};
use crate::{Bytes, NodeId, NodeSet, Observation, Rank, Resource, Usage, Vocabulary};

/// A node's amount of each resource. It counts only those that are limited by the node.
pub type Held = [u64; Resource::ALL.len()];

const OOM_TIE: Purpose = Purpose::named("oom tie");

fn is_per_node(resource: Resource) -> bool {
    matches!(resource, Resource::Memory | Resource::DevShm | Resource::QueuePairs)
}

fn is_memory_too(resource: Resource) -> bool {
    matches!(resource, Resource::Pinned | Resource::DevShm)
}

fn limit_in(limits: &Limits, resource: Resource) -> Option<u64> {
    match resource {
        Resource::Memory => limits.memory.map(|size| size.0),
        Resource::DevShm => limits.dev_shm.map(|size| size.0),
        Resource::Pinned => limits.memlock.map(|size| size.0),
        Resource::Descriptors => limits.nofile,
        Resource::QueuePairs => limits.queue_pairs,
    }
}

impl Os {
    pub fn set_limits(&mut self, cx: &mut Context, nodes: &NodeSet, limits: Limits, cause: CauseId) {
        self.limits.set(nodes, limits, cause);
        self.enforce_limits(cx, nodes);
    }

    /// Only memory is taken from a process that already holds it.
    pub(super) fn enforce_limits(&mut self, cx: &mut Context, nodes: &NodeSet) {
        if self.living == 0 {
            return;
        }
        let busy = cx.spec.busy_nodes();
        for node in nodes.iter().take_while(|node| node.0 < busy) {
            if let Some(rank) = cx.spec.ranks_on(node).find(|&rank| self.is_alive(rank)) {
                self.enforce_memory(cx, node, rank);
            }
        }
    }

    /// A node's limit, with what set it.
    #[inline(always)]
    fn limit_on(&self, cx: &Context, node: NodeId, resource: Resource) -> (u64, Option<CauseId>) {
        let changed = if self.limits.is_empty() { None } else { self.latest_limit(node, resource) };
        match changed {
            Some((cause, limit)) => (limit, Some(cause)),
            None => (limit_in(&cx.spec.cluster.limits, resource).unwrap_or(u64::MAX), None),
        }
    }

    #[cold]
    fn latest_limit(&self, node: NodeId, resource: Resource) -> Option<(CauseId, u64)> {
        self.limits.on(node).filter_map(|(cause, limits)| Some((cause, limit_in(limits, resource)?))).max()
    }

    pub fn limit(&self, cx: &Context, rank: Rank, resource: Resource) -> Option<u64> {
        Some(self.limit_on(cx, self.node(rank), resource).0).filter(|&limit| limit != u64::MAX)
    }

    /// Says whether there is room for an amount, without taking it.
    #[inline(always)]
    pub fn has_room(
        &mut self,
        cx: &mut Context,
        rank: Rank,
        resource: Resource,
        amount: u64,
    ) -> Result<(), CauseId> {
        let node = self.node(rank);
        let held = if is_per_node(resource) {
            self.nodes[node][resource as usize]
        } else {
            self.held[(rank, resource)]
        };
        let wanted = held.saturating_add(amount);
        let (limit, set_by) = self.limit_on(cx, node, resource);
        self.note(rank, resource, wanted, limit);
        if wanted <= limit || amount == 0 {
            return Ok(());
        }
        Err(cx.record(set_by, Happening::LimitHit { rank, resource, wanted, limit }))
    }

    /// Pinned pages and /dev/shm are the node's memory too, so taking them may wake the OOM killer.
    #[inline(always)]
    pub fn acquire(
        &mut self,
        cx: &mut Context,
        rank: Rank,
        resource: Resource,
        amount: u64,
    ) -> Result<(), CauseId> {
        self.charge(cx, rank, resource, amount)?;
        if is_memory_too(resource) && amount > 0 {
            self.touch(cx, rank, Bytes(amount));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn release(&mut self, cx: &mut Context, rank: Rank, resource: Resource, amount: u64) {
        self.refund(cx, rank, resource, amount);
        if is_memory_too(resource) && amount > 0 && self.is_alive(rank) {
            self.adjust(rank, Resource::Memory, |held| held.saturating_sub(amount));
        }
    }

    /// Pins pages that the program has already.
    #[inline(always)]
    pub fn pin(&mut self, cx: &mut Context, rank: Rank, size: Bytes) -> Result<(), CauseId> {
        self.charge(cx, rank, Resource::Pinned, size.0)
    }

    #[inline(always)]
    pub fn unpin(&mut self, cx: &mut Context, rank: Rank, size: Bytes) {
        self.refund(cx, rank, Resource::Pinned, size.0);
    }

    #[inline(always)]
    fn charge(
        &mut self,
        cx: &mut Context,
        rank: Rank,
        resource: Resource,
        amount: u64,
    ) -> Result<(), CauseId> {
        if amount > 0 && self.is_alive(rank) {
            self.has_room(cx, rank, resource, amount)?;
            self.adjust(rank, resource, |held| held.saturating_add(amount));
            cx.observe(Observation::Acquired(rank, resource, amount));
        }
        Ok(())
    }

    #[inline(always)]
    fn refund(&mut self, cx: &mut Context, rank: Rank, resource: Resource, amount: u64) {
        if amount > 0 && self.is_alive(rank) {
            self.adjust(rank, resource, |held| held.saturating_sub(amount));
            cx.observe(Observation::Released(rank, resource, amount));
        }
    }

    /// Memory is never refused: past the limit, some process is killed.
    pub fn touch(&mut self, cx: &mut Context, rank: Rank, size: Bytes) {
        if self.is_alive(rank) {
            self.adjust(rank, Resource::Memory, |held| held.saturating_add(size.0));
            self.enforce_memory(cx, self.node(rank), rank);
        }
    }

    /// Runs the OOM killer until the node fits. The figures are put down to `asker` if nobody dies.
    fn enforce_memory(&mut self, cx: &mut Context, node: NodeId, asker: Rank) {
        let (limit, set_by) = self.limit_on(cx, node, Resource::Memory);
        loop {
            let wanted = self.nodes[node][Resource::Memory as usize];
            if wanted <= limit {
                return self.note(asker, Resource::Memory, wanted, limit);
            }
            let size = |&rank: &Rank| (self.resident(rank), cx.random.word(OOM_TIE, rank.into(), 0));
            let Some(rank) = cx.spec.ranks_on(node).filter(|&rank| self.is_alive(rank)).max_by_key(size)
            else {
                return;
            };
            self.note(rank, Resource::Memory, wanted, limit);
            let full =
                cx.record(set_by, Happening::LimitHit { rank, resource: Resource::Memory, wanted, limit });
            self.signal(cx, rank, Signal::Kill, Killer::Kernel, full);
        }
    }

    /// The kernel takes back what a dying process held.
    pub(super) fn reclaim(&mut self, rank: Rank) {
        for &resource in Resource::ALL {
            let all = self.held[(rank, resource)];
            self.adjust(rank, resource, |held| held.saturating_sub(all));
        }
    }

    pub fn usage(&self) -> Vec<Usage> {
        self.nearest.iter().flatten().copied().collect()
    }

    #[inline(always)]
    fn adjust(&mut self, rank: Rank, resource: Resource, change: impl Fn(u64) -> u64) {
        let node = self.node(rank);
        let held = &mut self.held[(rank, resource)];
        *held = change(*held);
        if is_per_node(resource) {
            let total = &mut self.nodes[node][resource as usize];
            *total = change(*total);
        }
    }

    #[inline(always)]
    fn note(&mut self, rank: Rank, resource: Resource, peak: u64, limit: u64) {
        let is_nearer = |old: Usage| match old.limit.unwrap_or(u64::MAX) {
            same if same == limit => peak > old.peak && limit > 0,
            other => u128::from(peak) * u128::from(other) > u128::from(old.peak) * u128::from(limit),
        };
        if self.nearest[resource as usize].is_none_or(is_nearer) {
            let node = self.node(rank);
            self.nearest[resource as usize] =
                Some(Usage { resource, peak, limit: (limit != u64::MAX).then_some(limit), rank, node });
        }
    }
}
