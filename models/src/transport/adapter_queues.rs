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
    of_ranks: BTreeMap<Rank, u64>,
    of_nodes: BTreeMap<NodeId, u64>,
}

impl Transports<'_> {
    /// A rank has this many posted receives and unexpected messages.
    #[inline(always)]
    pub fn count_match_entries(&mut self, site: &mut Site, rank: Rank, count: impl FnOnce() -> usize) {
        if self.endpoints.has_adapter_queues {
            self.take_match_entries(site, rank, count() as u64);
        }
    }

    #[inline(never)]
    fn take_match_entries(&mut self, site: &mut Site, rank: Rank, count: u64) {
        let Some((component, Settings { match_entries: Some(limit), .. })) = self.adapter_of(rank) else {
            return;
        };
        let before = self.match_entries.of_ranks.insert(rank, count).unwrap_or(0);
        let total = self.match_entries.of_nodes.entry(site.os.node(rank)).or_default();
        *total = *total - before + count;
        if *total > limit && count > before && site.os.is_alive(rank) {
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
