//! The end of `MPI_Init`: a rank inserts its peers' addresses, and UCX makes an endpoint for each. Under Open
//! MPI it makes those to other nodes only at a send.

use super::connections::{Answer, first_refusing};
use super::lane::{Lane, LaneId};
use super::offer::Wire;
use super::{Halted, Problem, Progress, Transports};
use crate::component::ucx::{Transport, worker};
use crate::component::{Component, UcxOffer};
use crate::event::Notice;
use crate::happening::Trouble;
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
        let is_pml = self.endpoints.offers.profile(self.endpoints.offer(rank).profile).library.selection
            == Selection::Pml;
        let compared = match wire {
            // ob1 adds the peers of other nodes only at a send, but compares its layer with theirs now.
            _ if is_pml && !any_uses_ucx => 0,
            Wire::None | Wire::Sessions(_) | Wire::Local { .. } if !any_uses_ucx => {
                return Ok(Progress::Done);
            }
            _ => known.len(),
        };
        let offers = known.ids().take(compared);
        let neighbour = spec.ranks_on(node).find(|&other| other != rank);
        for peer in [rank].into_iter().chain(neighbour) {
            self.lane(site, rank, peer).map_err(|problem| problem.fail(site, rank))?;
        }
        let near = u64::from(spec.count_on(node));
        if let Wire::Ucx(offer) = wire {
            self.make_near_endpoints(site, (rank, neighbour), offer, near)?;
        }
        for offer in offers {
            if let Some(peer) = self.endpoints.offers.remote_example(site, rank, offer)
                && let Err(problem) = self.lane(site, rank, peer)
                && !(is_pml && problem.is_of_ucx())
            {
                return Err(problem.fail(site, rank));
            }
        }
        let Some(peer) =
            self.endpoints.offers.first_remote(site, rank).filter(|_| matches!(wire, Wire::Ucx(_)))
        else {
            return Ok(Progress::Done);
        };
        let over = self.make_endpoints(site, (rank, peer), u64::from(spec.job.ranks) - near)?;
        if matches!(over, Some(Transport::Tcp(_)))
            && let Some((peer, lane)) = self.first_unreachable(site, rank)
        {
            self.connect(site, (rank, peer), lane);
            return Ok(Progress::Pending);
        }
        if over.is_some() {
            site.cx.pass(rank, Point::ConnectionRequested);
            site.cx.pass(rank, Point::Connected);
        }
        Ok(Progress::Done)
    }

    /// To the `count` ranks of its node, itself among them.
    fn make_near_endpoints(
        &mut self,
        site: &mut Site,
        (rank, neighbour): (Rank, Option<Rank>),
        offer: UcxOffer,
        count: u64,
    ) -> Result<(), Halted> {
        let first =
            neighbour.map(|peer| self.make_endpoints(site, (rank, peer), count - 1)).transpose()?.flatten();
        let ucx = &self.endpoints.offers.profile(self.endpoints.offer(rank).profile).ucx;
        let Some(over) = ucx.second_lane(offer, site.cx.spec.job.ranks) else { return Ok(()) };
        if !offer.has_auxiliary {
            let blame = self.endpoints.offers.blame((rank, rank));
            return Err(
                Problem::new(Component::Ucx, Trouble::NoAuxiliary { peer: rank }, blame).fail(site, rank)
            );
        }
        let count = if first == Some(over) { 1 } else { count };
        self.endpoints
            .feed_worker(site, (rank, rank), worker::Input::Endpoints { over, count, isolation: None })
            .map(drop)
    }

    /// Makes endpoints to `count` ranks that are like the peer, unless UCX does not reach them or makes them later.
    fn make_endpoints(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        count: u64,
    ) -> Result<Option<Transport>, Halted> {
        let Ok(lane) = self.lane(site, pair.0, pair.1) else { return Ok(None) };
        let Lane { ucx: Some(over), is_on_demand: false, .. } = self.lanes[lane] else { return Ok(None) };
        let isolation = site.os.setting(site.os.node(pair.0), Setting::PrivateNamespaces);
        self.endpoints.feed_worker(site, pair, worker::Input::Endpoints { over, count, isolation })?;
        if let Transport::Tcp(_) = over {
            let buffers = site.cx.profile.library.memory.per_connection * count;
            site.os.touch(&mut site.cx, pair.0, buffers);
        }
        Ok(Some(over))
    }

    /// A first send makes a queue pair at each end.
    #[inline(never)]
    pub(super) fn make_endpoint_on_demand(
        &mut self,
        site: &mut Site,
        (rank, peer): (Rank, Rank),
        lane: LaneId,
    ) -> Answer {
        let is_new = self.endpoints.made_on_demand.insert((rank.min(peer), rank.max(peer)));
        let Some(over) = self.lanes[lane].ucx.filter(|_| is_new) else { return Answer::Nothing };
        let one = worker::Input::Endpoints { over, count: 1, isolation: None };
        if let Err(Halted(cause)) = self.endpoints.feed_worker(site, (rank, peer), one) {
            return Answer::Refused(cause);
        }
        if let Err(Halted(cause)) = self.endpoints.feed_worker(site, (peer, rank), one) {
            site.cx.notify(Notice::Error(peer, cause));
        }
        site.cx.pass(rank, Point::ConnectionRequested);
        site.cx.pass(rank, Point::Connected);
        Answer::Nothing.unless_dead(site, rank)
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
