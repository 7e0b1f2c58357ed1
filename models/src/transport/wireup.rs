//! The end of `MPI_Init`: a rank inserts its peers' addresses, and UCX makes an endpoint for each.

use super::connections::first_refusing;
use super::lane::LaneId;
use super::offer::Wire;
use super::{Halted, Progress, Transports};
use crate::component::ucx::{Transport, worker};
use crate::os::Setting;
use crate::profile::Selection;
use crate::site::Site;
use crate::spec::{Point, Spec};
use crate::{NodeId, Rank};

/// Each rank tries this many nodes for itself. Beyond them it tries those that another rank has found.
const NODES_TRIED_BY_ALL: u32 = 64;

impl Transports<'_> {
    pub fn wire_up(&mut self, site: &mut Site, rank: Rank) -> Result<Progress, Halted> {
        let (spec, node, wire) = (site.cx.spec, site.os.node(rank), self.endpoints.offer(rank).wire);
        let known = &self.endpoints.offers.known;
        let any_uses_ucx = known.iter().any(|known| matches!(known.offer.wire, Wire::Ucx(_)));
        let compared = match (site.cx.profile.library.selection, wire) {
            // ob1 adds the peers of other nodes only at a send, but compares its layer with theirs now.
            (Selection::Pml, _) if !any_uses_ucx => 0,
            (_, Wire::None | Wire::Sessions(_)) if !any_uses_ucx => return Ok(Progress::Done),
            _ => known.len(),
        };
        let offers = known.ids().take(compared);
        let neighbour = spec.ranks_on(node).find(|&other| other != rank);
        for peer in [rank].into_iter().chain(neighbour) {
            self.lane(site, rank, peer).map_err(|problem| problem.fail(site, rank))?;
        }
        for offer in offers {
            if let Some(peer) = self.endpoints.offers.remote_example(site, rank, offer) {
                self.lane(site, rank, peer).map_err(|problem| problem.fail(site, rank))?;
            }
        }
        if !matches!(wire, Wire::Ucx(_)) {
            return Ok(Progress::Done);
        }

        let near = u64::from(spec.count_on(node)) - 1;
        if let Some(peer) = neighbour {
            self.make_endpoints(site, (rank, peer), near)?;
        }
        let Some(peer) = self.endpoints.offers.first_remote(site, rank) else { return Ok(Progress::Done) };
        let over = self.make_endpoints(site, (rank, peer), u64::from(spec.job.ranks) - near - 1)?;
        if matches!(over, Some(Transport::Tcp(_)))
            && let Some((peer, lane)) = self.first_unreachable(site, rank)
        {
            self.connect(site, (rank, peer), lane);
            return Ok(Progress::Pending);
        }
        site.cx.pass(rank, Point::ConnectionRequested);
        site.cx.pass(rank, Point::Connected);
        Ok(Progress::Done)
    }

    /// Makes endpoints to `count` ranks that are like the peer, unless UCX is not what reaches them.
    fn make_endpoints(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        count: u64,
    ) -> Result<Option<Transport>, Halted> {
        let transport = self.lane(site, pair.0, pair.1).ok().and_then(|lane| self.lanes[lane].ucx);
        if let Some(over) = transport {
            let isolation = site.os.setting(site.os.node(pair.0), Setting::PrivateNamespaces);
            self.endpoints.feed_worker(site, pair, worker::Input::Endpoints { over, count, isolation })?;
        }
        Ok(transport)
    }

    /// A connect that works takes no time worth an event, so only the first that does not is made.
    ///
    /// Trying every node from every rank would cost their product. A rank that reaches the first nodes is on
    /// their side of whatever is broken, so one such rank tries the rest on behalf of all.
    fn first_unreachable(&mut self, site: &mut Site, rank: Rank) -> Option<(Rank, LaneId)> {
        if !site.fabric.has_defects() {
            return None;
        }
        let spec = site.cx.spec;
        let first_nodes = 0..spec.busy_nodes().min(NODES_TRIED_BY_ALL);
        let later_nodes = first_nodes.end..spec.busy_nodes();
        if let found @ Some(_) = self.first_among(site, rank, leaders(spec, first_nodes)) {
            return found;
        }
        if let Some(suspects) = self.suspects.clone() {
            return self.first_among(site, rank, suspects.into_iter());
        }
        let found = self.first_among(site, rank, leaders(spec, later_nodes.clone()));
        // It cannot tell whether its own node lets others in.
        let own = Some(site.os.node(rank).0).filter(|node| later_nodes.contains(node));
        self.suspects = Some(leaders(spec, own.into_iter()).chain(found.map(|(peer, _)| peer)).collect());
        found
    }

    fn first_among(
        &mut self,
        site: &mut Site,
        rank: Rank,
        mut peers: impl Iterator<Item = Rank>,
    ) -> Option<(Rank, LaneId)> {
        peers.find_map(|peer| {
            let lane = self.lane(site, rank, peer).ok()?;
            let Some(Transport::Tcp(address)) = self.lanes[lane].ucx else { return None };
            first_refusing(site, (rank, peer), address).map(|_| (peer, lane))
        })
    }
}

/// The first rank of each of these nodes.
fn leaders(spec: &Spec, nodes: impl Iterator<Item = u32>) -> impl Iterator<Item = Rank> {
    nodes.filter_map(|node| spec.ranks_on(NodeId(node)).next())
}
