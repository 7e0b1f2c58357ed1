//! The end of `MPI_Init`: a rank inserts its peers' addresses, and UCX makes an endpoint for each.
//!
//! Endpoints that carry nothing yet are only counted.

use super::connection::first_refusing;
use super::offer::Wire;
use super::{Component, ConnectionState, Halted, LaneId, Problem, Progress, Transports};
use crate::happening::Trouble;
use crate::machine::machine;
use crate::os::Setting;
use crate::profile::Selection;
use crate::site::Site;
use crate::spec::Point;
use crate::{NodeId, Rank, Resource, Subject};

machine! {
    /// A rank's queue pairs move together.
    pub enum QueuePairState of QueuePair {
        Reset => [Init],
        Init => [ReadyToReceive],
        ReadyToReceive => [ReadyToSend],
        ReadyToSend => [Error, Reset],
        Error => [Reset],
    }
}

impl Transports<'_> {
    pub fn wire_up(&mut self, site: &mut Site, rank: Rank) -> Result<Progress, Halted> {
        let (spec, node) = (site.cx.spec, site.os.node(rank));
        let eager = matches!(self.offer(rank).wire, Wire::Ucx(_));
        let any_uses_ucx = self.offers.iter().any(|known| matches!(known.offer.wire, Wire::Ucx(_)));
        let strangers = match (site.cx.profile.library.selection, self.offer(rank).wire) {
            // ob1 adds the peers of other nodes only at a send, but compares its layer with theirs now.
            (Selection::Pml, _) if !any_uses_ucx => Vec::new(),
            (_, Wire::None | Wire::Sessions(_)) if !any_uses_ucx => return Ok(Progress::Done),
            _ => self.strangers(site, rank),
        };
        let neighbour = spec.ranks_on(node).find(|&other| other != rank);
        for &peer in [rank].iter().chain(&neighbour).chain(&strangers) {
            self.lane(site, rank, peer).map_err(|problem| problem.fail(site, rank))?;
        }
        if !eager {
            return Ok(Progress::Done);
        }
        let near = u64::from(spec.count_on(node)) - 1;
        let far = u64::from(spec.job.ranks) - near - 1;
        let mut progress = Progress::Done;
        for (peer, count) in [(neighbour, near), (strangers.first().copied(), far)] {
            let Some((peer, Ok(lane))) = peer.map(|peer| (peer, self.lane(site, rank, peer))) else {
                continue;
            };
            self.make_endpoints(site, rank, (peer, lane), count)?;
            if site.os.node(peer) == node {
                continue;
            }
            if self.lanes[lane].component == Component::UcxTcp
                && let Some((peer, lane)) = self.first_obstructed(site, rank)
            {
                // It connects to the peer even if the peer has connected to it.
                self.move_connection(site, rank, peer, ConnectionState::Idle);
                self.dial(site, rank, peer, lane);
                progress = Progress::Pending;
            } else {
                site.cx.pass(rank, Point::ConnectionRequested);
                site.cx.pass(rank, Point::Connected);
            }
        }
        Ok(progress)
    }

    /// For each offer, a rank that made it on another node.
    pub(super) fn strangers(&self, site: &Site, rank: Rank) -> Vec<Rank> {
        let is_far = |other: &&Rank| site.os.node(**other) != site.os.node(rank);
        self.offers.iter().filter_map(|known| known.examples.iter().find(is_far).copied()).collect()
    }

    fn make_endpoints(
        &mut self,
        site: &mut Site,
        rank: Rank,
        (peer, lane): (Rank, LaneId),
        count: u64,
    ) -> Result<(), Halted> {
        let component = self.lanes[lane].component;
        let ucx = &self.profiles[self.offer(rank).profile].1.ucx;
        let isolated = site.os.setting(site.os.node(rank), Setting::PrivateNamespaces);
        let (descriptors, queue_pairs) = match component {
            Component::UcxShm if ucx.proc_link && isolated.is_some() => {
                return Err(
                    Problem::new(component, Trouble::CannotAttach { peer }, isolated).fail(site, rank)
                );
            }
            Component::UcxTcp => (count, 0),
            Component::UcxRc => (0, count),
            Component::UcxDc if self.holdings[rank].queue_pairs.is_none() => (0, ucx.dc_queue_pairs),
            Component::UcxDc | Component::UcxUd => (0, 0),
            _ => return Ok(()),
        };
        let pinned = ucx.pinned_per_queue_pair * queue_pairs;
        for (resource, amount) in [
            (Resource::Descriptors, descriptors),
            (Resource::QueuePairs, queue_pairs),
            (Resource::Pinned, pinned.0),
        ] {
            self.hold(site, rank, resource, amount)
                .map_err(|hit| Problem::new(component, Trouble::Exhausted(resource), hit).fail(site, rank))?;
        }
        if component != Component::UcxTcp {
            self.ready_queue_pairs(site, rank);
        }
        Ok(())
    }

    /// A connect that works takes no time worth an event, so only the first that does not is made.
    fn first_obstructed(&mut self, site: &mut Site, rank: Rank) -> Option<(Rank, LaneId)> {
        let spec = site.cx.spec;
        if !site.fabric.has_defects() {
            return None;
        }
        (0..spec.busy_nodes()).filter_map(|node| spec.ranks_on(NodeId(node)).next()).find_map(|peer| {
            let lane = self
                .lane(site, rank, peer)
                .ok()
                .filter(|&lane| self.lanes[lane].component == Component::UcxTcp)?;
            let super::lane::Way::Network(address) = self.lanes[lane].way else { return None };
            first_refusing(site, (rank, peer), address).map(|_| (peer, lane))
        })
    }

    pub(super) fn ready_queue_pairs(&mut self, site: &mut Site, rank: Rank) {
        use QueuePairState::*;
        if self.holdings[rank].queue_pairs.is_none() {
            self.holdings[rank].queue_pairs = Some(Reset);
            self.move_queue_pairs(site, rank, &[Init, ReadyToReceive, ReadyToSend]);
        }
    }

    pub(super) fn move_queue_pairs(&mut self, site: &mut Site, rank: Rank, through: &[QueuePairState]) {
        if let Some(state) = &mut self.holdings[rank].queue_pairs {
            through.iter().for_each(|&to| site.cx.shift(Subject::Rank(rank), state, to));
        }
    }
}
