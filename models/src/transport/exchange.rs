//! The connections that some libraries make for their own ends, as in `MPI_Init` to gather what PMI has not told them.
//!
//! Those are the ones of a recursive doubling, or of Bruck's algorithm where the members are not a power of two. What the
//! members then say to each other is not simulated.

use super::{Progress, Transports};
use crate::event::{Notice, RequestId};
use crate::profile::Exchange;
use crate::site::Site;
use crate::spec::Spec;
use crate::{NodeId, Rank};

/// Those that a rank connects to.
fn partners(spec: &Spec, among: Exchange, rank: Rank) -> impl Iterator<Item = Rank> {
    let (me, members) = match among {
        Exchange::Everyone => (rank.0, spec.job.ranks),
        Exchange::Leaders if spec.local_index(rank) == 0 => (spec.node_of(rank).0, spec.busy_nodes()),
        Exchange::Leaders => (0, 1),
    };
    let distances = (0..).map(|round| 1 << round).take_while(move |&distance| distance < members);
    distances
        .map(move |by| if members.is_power_of_two() { me ^ by } else { (me + members - by) % members })
        .filter_map(move |it| {
            if among == Exchange::Leaders { spec.ranks_on(NodeId(it)).next() } else { Some(Rank(it)) }
        })
}

impl Transports<'_> {
    /// If it is pending, the rank's call completes once all its connections are there.
    pub fn start_exchange(&mut self, site: &mut Site, rank: Rank, among: Exchange) -> Progress {
        let mut progress = Progress::Done;
        for peer in partners(site.cx.spec, among, rank) {
            if let Ok(lane) = self.lane(site, rank, peer)
                && self.lanes[lane].connections.is_some()
                && self.lanes[lane].ucx.is_none()
            {
                self.endpoints.holdings[rank].exchange = Some(among);
                self.connect(site, (rank, peer), lane);
                progress = Progress::Pending;
            }
        }
        progress
    }

    /// All that shows of it is one poll, in which a rank hears of a reset before it sends.
    pub fn connect_to_itself(&mut self, site: &mut Site, rank: Rank) {
        if self.connected_to_themselves.insert(rank) && self.may_lose_packets(site) {
            self.poll(site, rank);
            self.pause(rank);
        }
    }

    /// One of the rank's connections has been made.
    pub(super) fn review_exchange(&mut self, site: &mut Site, rank: Rank) {
        let holdings = &mut self.endpoints.holdings[rank];
        let Some(among) = holdings.exchange else { return };
        let is_there = |peer| holdings.connections.get_mut(peer).is_none_or(|it| it.is_connected);
        if partners(site.cx.spec, among, rank).all(is_there) {
            holdings.exchange = None;
            site.cx.notify(Notice::Completed(rank, RequestId::CALL));
        }
    }
}
