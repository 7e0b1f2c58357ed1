//! What an adapter that matches messages for itself can run out of: match entries, and room for events.

use std::collections::BTreeMap;

use super::offer::Wire;
use super::{Problem, Transports};
use crate::component::Component;
use crate::component::providers::connectionless::Settings;
use crate::happening::Trouble;
use crate::profile::Reaction;
use crate::site::Site;
use crate::{NodeId, Rank};

/// As each rank last counted them.
#[derive(Default)]
pub(super) struct MatchEntries {
    of_ranks: BTreeMap<Rank, Count>,
    of_nodes: BTreeMap<NodeId, u64>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    entries: u64,
    /// When its queues were last walked: their length, and how much of that shared memory matches.
    walked: u64,
    near: u64,
}

impl Transports<'_> {
    /// `peers` are those of a rank's posted receives and unexpected messages, of which it has `queued`.
    #[inline(always)]
    pub fn count_match_entries<I: Iterator<Item = Rank>>(
        &mut self,
        site: &mut Site,
        rank: Rank,
        queued: impl FnOnce() -> usize,
        peers: impl FnOnce() -> I,
    ) {
        if self.endpoints.has_adapter_queues {
            self.take_match_entries(site, rank, queued() as u64, &mut peers());
        }
    }

    #[inline(never)]
    fn take_match_entries(
        &mut self,
        site: &mut Site,
        rank: Rank,
        queued: u64,
        peers: &mut dyn Iterator<Item = Rank>,
    ) {
        let Some((component, Settings { match_entries: Some(limit), .. })) = self.adapter_of(rank) else {
            return;
        };
        let (node, has_shm) = (site.os.node(rank), self.endpoints.offer(rank).shm);
        let count = self.match_entries.of_ranks.entry(rank).or_default();
        let total = self.match_entries.of_nodes.entry(node).or_default();
        let (before, others) = (count.entries, *total - count.entries);
        // A walk at every message would cost the square of a long queue.
        if queued.abs_diff(count.walked) > count.walked / 64
            || others + queued.saturating_sub(count.near) > limit
        {
            let near = peers.filter(|&peer| has_shm && peer != Rank::ANY && site.os.node(peer) == node);
            (count.walked, count.near) = (queued, near.count() as u64);
        }
        count.entries = queued.saturating_sub(count.near);
        *total = others + count.entries;
        if *total > limit && count.entries > before && site.os.is_alive(rank) {
            let trouble = Trouble::OutOfMatchEntries { wanted: *total, limit };
            Problem::new(component, trouble, None).report(site, rank, Reaction::Abort);
        }
    }

    /// Each packet that the adapter took while the rank was away has left an event.
    #[cold]
    pub(super) fn check_events(&mut self, site: &mut Site, rank: Rank) {
        let Some((component, Settings { events: Some(limit), .. })) = self.adapter_of(rank) else { return };
        let inbox = &self.endpoints.ports[rank].inbox;
        let is_remote = |&&(from, _): &&(Rank, _)| site.os.node(from) != site.os.node(rank);
        let events =
            if inbox.len() as u64 > limit { inbox.iter().filter(is_remote).count() as u64 } else { 0 };
        if events > limit && site.os.runs(rank) {
            Problem::new(component, Trouble::QueueOverflow { events, limit }, None).report(
                site,
                rank,
                Reaction::Abort,
            );
        }
    }

    fn adapter_of(&self, rank: Rank) -> Option<(Component, Settings)> {
        let offer = self.endpoints.offer(rank);
        let Wire::Connected(component @ Component::Provider(provider), _) = offer.wire else { return None };
        Some((component, *provider.connectionless(&self.endpoints.offers.profile(offer.profile).ofi)?))
    }
}
