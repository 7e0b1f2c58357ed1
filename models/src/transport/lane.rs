//! The lane between two ranks follows from what both have opened. It is chosen once; there is no failover.

use rankfall_sim::Span;

use super::offer::{Offer, Wire};
use super::{Address, Component, LaneId, OfferId, Problem, Transports, UcxOffer};
use crate::fabric::Backoff;
use crate::happening::Trouble;
use crate::profile::{Channel, Cma, Connected, Profile, Reaction, Tl, TlSet};
use crate::site::Site;
use crate::spec::Spec;
use crate::{Bytes, NetworkId, Rank};

#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub component: Component,
    pub way: Way,
    pub channel: Channel,
    pub cma: Option<Cma>,
    /// The most of /dev/shm that one message touches.
    pub pooled: Bytes,
    /// Whether the receiver's adapter fetches large messages from pinned memory.
    pub rdma: bool,
    pub connected: Option<Connected>,
    pub backoff: Backoff,
    /// For a lane with no connections: the reaction to a queue pair in error.
    pub on_error: Reaction,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Memory,
    Network(Address),
    Session,
    Carrier,
}

/// An offer that some rank has made.
pub(super) struct Known {
    pub offer: Offer,
    /// Ranks that made it, on up to two nodes.
    pub examples: Vec<Rank>,
    /// By the peer's offer, then by [`Nearness`].
    lanes: Vec<[Option<LaneId>; 3]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Nearness {
    Itself,
    SameNode,
    OtherNode,
}

impl Transports<'_> {
    pub(super) fn publish(&mut self, site: &Site, rank: Rank, offer: Offer) {
        let known = self.offers.ids().find(|&id| self.offers[id].offer == offer);
        let id = known
            .unwrap_or_else(|| self.offers.push(Known { offer, examples: Vec::new(), lanes: Vec::new() }));
        let examples = &mut self.offers[id].examples;
        if examples.len() < 2 && examples.iter().all(|&other| site.os.node(other) != site.os.node(rank)) {
            examples.push(rank);
        }
        self.ports[rank].offer = id;
        self.holdings[rank].is_open = true;
    }

    pub(super) fn offer(&self, rank: Rank) -> &Offer {
        &self.offers[self.ports[rank].offer].offer
    }

    /// UCX brings signal handlers of its own.
    pub fn has_loaded_ucx(&self, rank: Rank) -> bool {
        self.holdings[rank].is_open
            && match self.offer(rank).wire {
                Wire::Ucx(_) => true,
                Wire::Connected(..) => self.profiles[self.offer(rank).profile].1.library.always_loads_ucx,
                Wire::None | Wire::Sessions(_) => false,
            }
    }

    #[inline(always)]
    pub(super) fn lane(&mut self, site: &Site, from: Rank, to: Rank) -> Result<LaneId, Problem> {
        let nearness = match site.os.node(from) == site.os.node(to) {
            true if from == to => Nearness::Itself,
            true => Nearness::SameNode,
            false => Nearness::OtherNode,
        };
        // Most jobs have one offer, which saves a look at the peer.
        let (mine, theirs) = match self.offers.len() {
            1 => Default::default(),
            _ => (self.ports[from].offer, self.ports[to].offer),
        };
        match self.offers[mine].lanes.get(theirs.0 as usize).and_then(|lanes| lanes[nearness as usize]) {
            Some(lane) => Ok(lane),
            None => self.add_lane(site.cx.spec, (mine, theirs), nearness, to),
        }
    }

    #[cold]
    fn add_lane(
        &mut self,
        spec: &Spec,
        (mine, theirs): (OfferId, OfferId),
        nearness: Nearness,
        peer: Rank,
    ) -> Result<LaneId, Problem> {
        let offers = (&self.offers[mine].offer, &self.offers[theirs].offer);
        let profile = &self.profiles[offers.0.profile].1;
        let chooser = Chooser { spec, profile, nearness, peer };
        let mut lane = match self.carried {
            Some(_) if nearness == Nearness::OtherNode => {
                chooser.lane(Component::Carrier, Way::Carrier, profile.session.channel)
            }
            _ => chooser.choose(offers)?,
        };
        if let Some(cma) = lane.cma {
            lane.channel.eager_limit = lane.channel.eager_limit.min(cma.from - Bytes(1));
        }
        let (id, count) = (self.lanes.push(lane), self.offers.len());
        let lanes = &mut self.offers[mine].lanes;
        lanes.resize(count, Default::default());
        lanes[theirs.0 as usize][nearness as usize] = Some(id);
        Ok(id)
    }
}

impl Lane {
    pub fn network(&self) -> Option<NetworkId> {
        match self.way {
            Way::Network(address) => Some(address.network),
            _ => None,
        }
    }
}

struct Chooser<'a> {
    spec: &'a Spec,
    profile: &'a Profile,
    nearness: Nearness,
    peer: Rank,
}

impl Chooser<'_> {
    fn choose(&self, (mine, theirs): (&Offer, &Offer)) -> Result<Lane, Problem> {
        let (profile, peer) = (self.profile, self.peer);
        let refuse = |component, trouble| Problem::new(component, trouble, mine.blame.or(theirs.blame));
        let no_lane = Trouble::NoLane { peer, tried: None, peer_has_any: true };
        let is_beyond_ucx =
            matches!((mine.wire, theirs.wire), (Wire::Ucx(a), Wire::Ucx(b)) if self.ucx(a, b).is_none());
        match (self.nearness, mine.wire, theirs.wire) {
            (Nearness::Itself, ..) if mine.loopback => {
                let (eager_limit, window, room) = (Bytes::UNLIMITED, Bytes::UNLIMITED, Bytes::UNLIMITED);
                Ok(self.lane(
                    Component::Library,
                    Way::Memory,
                    Channel { eager_limit, window, room, ..profile.shm.channel },
                ))
            }
            // UCX is given every address, even those of the ranks that shared memory will serve.
            (Nearness::SameNode, ..) if mine.shm && theirs.shm && !is_beyond_ucx => {
                let cma = Some(profile.shm.cma).filter(|_| mine.cma && theirs.cma);
                let pooled = profile.shm.touched_by_message;
                Ok(Lane { cma, pooled, ..self.lane(Component::Shm, Way::Memory, profile.shm.channel) })
            }
            (_, Wire::Ucx(my_ucx), Wire::Ucx(their_ucx)) => self.ucx(my_ucx, their_ucx).ok_or_else(|| {
                refuse(
                    Component::Ucx,
                    Trouble::NoLane { peer, tried: Some(my_ucx), peer_has_any: theirs.loopback },
                )
            }),
            (Nearness::Itself, ..) | (_, Wire::None, _) | (_, _, Wire::None) => {
                Err(refuse(Component::Library, no_lane))
            }
            (_, Wire::Sessions(_), _) => {
                Ok(self.lane(Component::Session, Way::Session, profile.session.channel))
            }
            (_, Wire::Connected(component, _), Wire::Connected(other, address)) if component == other => {
                Ok(self.connected(component, address))
            }
            _ => Err(refuse(Component::Library, Trouble::ProvidersDiffer { peer })),
        }
    }

    /// The reachable transport of least latency.
    fn ucx(&self, mine: UcxOffer, theirs: UcxOffer) -> Option<Lane> {
        let (ucx, ranks) = (&self.profile.ucx, self.spec.job.ranks);
        let (both, is_near) = (mine.tls.within(theirs.tls), self.nearness != Nearness::OtherNode);
        let cma = Some(ucx.shm.cma).filter(|_| is_near && both.has(Tl::Cma));
        if is_near && both.meets(TlSet::SHARED_MEMORY) {
            return Some(Lane { cma, ..self.lane(Component::UcxShm, Way::Memory, ucx.shm.channel) });
        }
        let Some(network) =
            mine.adapter.filter(|_| mine.adapter == theirs.adapter && both.meets(TlSet::INFINIBAND))
        else {
            let address = theirs.address.filter(|_| both.has(Tl::Tcp))?;
            return Some(Lane { cma, ..self.connected(Component::UcxTcp, address) });
        };
        let (has_dc, has_ud) = (both.has(Tl::DcMlx5), both.meets(TlSet::UD));
        let rc_wins =
            (!has_dc || ranks <= ucx.rc_beats_dc_up_to) && (!has_ud || ranks <= ucx.rc_beats_ud_up_to);
        let reliable = Backoff::steady(ucx.rc_timeout, ucx.rc_timeout * (u64::from(ucx.rc_retry_count) + 1));
        let (component, backoff) = match (both.meets(TlSet::RC) && rc_wins, has_dc) {
            (true, _) => (Component::UcxRc, reliable),
            (false, true) => (Component::UcxDc, reliable),
            (false, false) => (Component::UcxUd, Backoff::steady(Span::millis(300), ucx.ud_timeout)),
        };
        let lane = self.lane(component, Way::Network(Address::on(network)), ucx.ib);
        Some(Lane { cma, backoff, rdma: component != Component::UcxUd, ..lane })
    }

    fn connected(&self, component: Component, address: Address) -> Lane {
        let settings = match component {
            Component::RxmVerbs => self.profile.verbs,
            Component::Sockets => self.profile.sockets,
            Component::BtlTcp => self.profile.btl,
            Component::UcxTcp => self.profile.ucx.tcp,
            _ => self.profile.rxm,
        };
        let lane = Lane {
            connected: Some(settings),
            ..self.lane(component, Way::Network(address), settings.channel)
        };
        match component {
            Component::RxmVerbs => Lane {
                rdma: true,
                backoff: Backoff::steady(settings.try_lasts, settings.try_lasts * 8),
                ..lane
            },
            _ => lane,
        }
    }

    fn lane(&self, component: Component, way: Way, channel: Channel) -> Lane {
        let (backoff, on_error) = (Backoff::tcp(self.spec.cluster.tcp), self.profile.ucx.on_retries_exceeded);
        Lane {
            component,
            way,
            channel,
            cma: None,
            pooled: Bytes::ZERO,
            rdma: false,
            connected: None,
            backoff,
            on_error,
        }
    }
}
