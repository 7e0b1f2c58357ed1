//! What some libraries do before they close: have each peer that UCX's tcp has talked to confirm that all has arrived.
//!
//! A rank whose own flush is done waits at the launcher's fence, where it answers no other's.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_sim::Time;

use super::connections::Answer;
use super::{Halted, Problem, Progress, Transports};
use crate::component::Component;
use crate::event::{Notice, Packet, RequestId};
use crate::happening::Trouble;
use crate::profile::Reaction;
use crate::site::Site;
use crate::{Bytes, Rank};

#[derive(Default)]
pub(super) struct Flushes {
    /// A rank, and a peer that has yet to answer it.
    pub awaited: BTreeSet<(Rank, Rank)>,
    /// When each rank's was done.
    done: BTreeMap<Rank, Time>,
}

impl Flushes {
    fn is_pending(&self, rank: Rank) -> bool {
        self.awaited.range((rank, Rank(0))..).next().is_some_and(|&(owner, _)| owner == rank)
    }
}

impl Transports<'_> {
    /// If it is pending, the rank's call completes once every peer has answered.
    pub fn start_flush(&mut self, site: &mut Site, rank: Rank) -> Result<Progress, Halted> {
        let connections = self.endpoints.holdings[rank].connections.iter();
        let used = connections.filter(|&(peer, connection)| {
            self.lanes[connection.lane].component == Component::UcxTcp && site.os.is_alive(peer)
        });
        for (peer, lane) in used.map(|(peer, connection)| (peer, connection.lane)).collect::<Vec<_>>() {
            if let (_, Answer::Refused(cause)) = self.admit(site, (rank, peer), lane, (Bytes::ZERO, true)) {
                return Err(Halted(cause));
            }
            self.flushes.awaited.insert((rank, peer));
            self.tell_peer(site, (rank, peer), Packet::Flush);
        }
        Ok(if self.flushes.is_pending(rank) { Progress::Pending } else { Progress::Done })
    }

    pub(super) fn take_flush(&mut self, site: &mut Site, (rank, peer): (Rank, Rank)) {
        let answers_for = site.cx.profile.library.answers_flushes_for;
        if self.flushes.done.get(&rank).is_some_and(|&done| site.cx.now() > done + answers_for) {
            let unanswered = Problem::new(Component::UcxTcp, Trouble::FlushUnanswered { peer: rank }, None);
            self.endpoints.obstacles.insert((peer, rank), unanswered.report(site, peer, Reaction::Ignore));
        } else {
            self.tell_peer(site, (rank, peer), Packet::Flushed);
        }
    }

    /// The peer has answered, or has closed its socket.
    pub(super) fn end_flush(&mut self, site: &mut Site, pair @ (rank, _): (Rank, Rank)) {
        if self.flushes.awaited.remove(&pair) && !self.flushes.is_pending(rank) {
            self.flushes.done.insert(rank, site.cx.now());
            site.cx.notify(Notice::Completed(rank, RequestId::CALL));
        }
    }
}
