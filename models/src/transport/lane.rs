//! The lane between two ranks follows from what both have opened. It is chosen once; there is no failover.

use rankfall_sim::{CauseId, Delay, Span, id};

use super::offer::{Offer, OfferId, ProfileId, Wire};
use super::{Problem, Transports};
use crate::component::btl::Btl;
use crate::component::connection::{Connection, Crossing, Device, Info};
use crate::component::message::Protocol;
use crate::component::ucx::Transport;
use crate::component::{Address, Component, NetworkSet, UcxOffer, ucx};
use crate::fabric::Backoff;
use crate::happening::Trouble;
use crate::profile::{Channel, Profile, Provider, Selection, Tl, TlSet};
use crate::site::Site;
use crate::spec::{Driver, Spec};
use crate::{Bytes, NetworkId, Rank};

id! { pub(super) struct LaneId(u32); }

/// The longest that UCX's timer wheel can wait. Read upstream.
const LONGEST_UD_PAUSE: Span = Span::secs(4);

#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub component: Component,
    pub way: Way,
    pub protocol: Protocol,
    /// Whether each pair of ranks has a connection on it, and how long that takes to look at a request or a break.
    pub connections: Option<Delay>,
    pub crossing: Crossing,
    pub ucx: Option<ucx::Transport>,
    /// Whether its endpoints hold something, and are made only at a send.
    pub is_on_demand: bool,
    /// How its network retries.
    pub backoff: Backoff,
    /// That of the rank that chose it.
    pub profile: ProfileId,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)] // A tag of its own is quicker to match on than one that is packed into a field.
pub(super) enum Way {
    Memory,
    Network(Address),
    /// Over the networks that both ranks opened.
    Session(NetworkSet),
    Carrier,
}

#[derive(Clone, Copy, PartialEq)]
enum Nearness {
    Itself,
    SameNode,
    OtherNode,
}

impl Transports<'_> {
    #[inline(always)]
    pub(super) fn lane(&mut self, site: &Site, from: Rank, to: Rank) -> Result<LaneId, Problem> {
        let nearness = match site.os.node(from) == site.os.node(to) {
            true if from == to => Nearness::Itself,
            true => Nearness::SameNode,
            false => Nearness::OtherNode,
        };
        match self.endpoints.offers.common_lanes[nearness as usize] {
            Some(lane) => Ok(lane),
            None => self.lane_by_offers(site, nearness, (from, to)),
        }
    }

    #[inline(never)]
    fn lane_by_offers(
        &mut self,
        site: &Site,
        nearness: Nearness,
        (from, to): (Rank, Rank),
    ) -> Result<LaneId, Problem> {
        let (known, ports) = (&self.endpoints.offers.known, &self.endpoints.ports);
        let (mine, theirs) = (ports[from].offer, ports[to].offer);
        match known[mine].lanes.get(theirs.0 as usize).and_then(|lanes| lanes[nearness as usize]) {
            Some(lane) => Ok(lane),
            None => self.add_lane(site.cx.spec, (mine, theirs), nearness, (from, to)),
        }
    }

    #[cold]
    fn add_lane(
        &mut self,
        spec: &Spec,
        (mine, theirs): (OfferId, OfferId),
        nearness: Nearness,
        pair: (Rank, Rank),
    ) -> Result<LaneId, Problem> {
        let offers = &mut self.endpoints.offers;
        let both = (&offers.known[mine].offer, &offers.known[theirs].offer);
        let (profile_id, blame) = (both.0.profile, offers.blame(pair));
        let profile = offers.profile(profile_id);
        let chooser = Chooser { spec, profile, profile_id, nearness, peer: pair.1, blame };
        let mut lane = match self.endpoints.carried {
            Some(_) if nearness == Nearness::OtherNode => {
                chooser.lane(Component::Carrier, Way::Carrier, profile.session.channel)
            }
            _ => chooser.choose(both)?,
        };
        if let Protocol { cma: Some(cma), channel, .. } = &mut lane.protocol {
            channel.eager_limit = channel.eager_limit.min(cma.from - Bytes(1));
        }
        let (id, count) = (self.lanes.push(lane), offers.known.len());
        let lanes = &mut offers.known[mine].lanes;
        lanes.resize(count, Default::default());
        lanes[theirs.0 as usize][nearness as usize] = Some(id);
        offers.common_lanes[nearness as usize] = Some(id).filter(|_| count == 1);
        Ok(id)
    }
}

impl Lane {
    pub fn address(&self) -> Option<Address> {
        match self.way {
            Way::Network(address) => Some(address),
            _ => None,
        }
    }

    pub fn network(&self) -> Option<NetworkId> {
        self.address().map(|address| address.network)
    }
}

struct Chooser<'a> {
    spec: &'a Spec,
    profile: &'a Profile,
    profile_id: ProfileId,
    nearness: Nearness,
    peer: Rank,
    blame: Option<CauseId>,
}

impl Chooser<'_> {
    fn choose(&self, (mine, theirs): (&Offer, &Offer)) -> Result<Lane, Problem> {
        let (profile, peer) = (self.profile, self.peer);
        let refuse = |component, trouble| Problem::new(component, trouble, self.blame);
        let no_lane = refuse(Component::Library, Trouble::NoLane { peer, tried: None, peer_has_any: true });
        let is_beyond_ucx =
            matches!((mine.wire, theirs.wire), (Wire::Ucx(a), Wire::Ucx(b)) if self.ucx(a, b).is_none());
        match (self.nearness, mine.wire, theirs.wire) {
            (Nearness::Itself, ..) if mine.loopback => {
                let (eager_limit, window, room) = (Bytes::UNLIMITED, Bytes::UNLIMITED, Bytes::UNLIMITED);
                let channel = Channel { eager_limit, window, room, ..profile.shm.channel };
                Ok(self.lane(Component::Library, Way::Memory, channel))
            }
            // UCX is given every address, even those of the ranks that shared memory will serve.
            (Nearness::SameNode, ..) if mine.shm && theirs.shm && !is_beyond_ucx => {
                let mut lane = self.lane(Component::Shm, Way::Memory, profile.shm.channel);
                lane.protocol.cma = Some(profile.shm.cma).filter(|_| mine.cma && theirs.cma);
                lane.protocol.cells = profile.shm.touched_by_message;
                Ok(lane)
            }
            (_, Wire::Ucx(my_ucx), Wire::Ucx(their_ucx)) => {
                let no_lane = Trouble::NoLane {
                    peer,
                    tried: Some(my_ucx),
                    peer_has_any: theirs.loopback && self.may_reach(their_ucx),
                };
                let lane = self.ucx(my_ucx, their_ucx).ok_or(refuse(Component::Ucx, no_lane))?;
                match lane.ucx {
                    Some(Transport::Rc(_)) if !(my_ucx.has_auxiliary && their_ucx.has_auxiliary) => {
                        Err(refuse(Component::Ucx, Trouble::NoAuxiliary { peer }))
                    }
                    Some(Transport::Rc(network) | Transport::Dc(network) | Transport::Ud(network))
                        if my_ucx.is_link_local != their_ucx.is_link_local =>
                    {
                        Err(refuse(Component::Ucx, Trouble::GidsDiffer { peer, network }))
                    }
                    _ => Ok(lane),
                }
            }
            (Nearness::SameNode, Wire::Local { cma }, Wire::Local { cma: theirs }) => {
                let settings = &profile.ofi.ofi_shm;
                let mut lane = self.lane(Component::Provider(Provider::Shm), Way::Memory, settings.channel);
                lane.protocol.cma = Some(settings.cma).filter(|_| cma && theirs);
                Ok(lane)
            }
            (Nearness::OtherNode, Wire::Local { .. }, Wire::Local { .. }) => Err(refuse(
                Component::Provider(Provider::Shm),
                Trouble::NoLane { peer, tried: None, peer_has_any: true },
            )),
            (Nearness::Itself, ..) | (_, Wire::None, _) | (_, _, Wire::None) => Err(no_lane),
            (_, Wire::Sessions(mine), Wire::Sessions(theirs)) => {
                Ok(self.lane(Component::Session, Way::Session(mine.within(theirs)), profile.session.channel))
            }
            (_, Wire::Connected(component, _), Wire::Connected(other, address)) if component == other => {
                let info = match component {
                    Component::Provider(provider) => provider.info(&profile.ofi).ok_or(no_lane)?,
                    _ => Btl::info(&profile.btl),
                };
                Ok(self.connected(component, address, info))
            }
            _ => {
                let chosen = [mine, theirs].map(|offer| match offer.wire {
                    Wire::Ucx(_) => Component::Ucx,
                    Wire::Connected(component, _) => component,
                    Wire::None | Wire::Local { .. } | Wire::Sessions(_) => Component::Library,
                });
                Err(refuse(Component::Library, Trouble::ProvidersDiffer { peer, chosen }))
            }
        }
    }

    /// Open MPI gives other nodes only the addresses of a worker's network devices.
    fn may_reach(&self, theirs: UcxOffer) -> bool {
        self.profile.library.selection != Selection::Pml
            || self.nearness != Nearness::OtherNode
            || theirs.tls.meets(TlSet::INFINIBAND)
            || theirs.tls.has(Tl::Tcp)
    }

    fn ucx(&self, mine: UcxOffer, theirs: UcxOffer) -> Option<Lane> {
        use Transport::*;
        let (ucx, is_near) = (&self.profile.ucx, self.nearness != Nearness::OtherNode);
        let transport = ucx.select(mine, theirs, is_near, self.spec.job.ranks)?;
        let component = transport.component();
        let over = |network| self.lane(component, Way::Network(Address::on(network)), ucx.ib);
        let mut lane = match transport {
            Shm => self.lane(component, Way::Memory, ucx.shm.channel),
            Tcp(address) => self.connected(component, address, ucx::tcp::Endpoint::info(&ucx.tcp)),
            Rc(network) | Dc(network) => {
                let is_endless =
                    ucx.rc_retry_count == 7 && self.spec.cluster.networks[network].driver() == Driver::Soft;
                let tries = if is_endless { u64::MAX } else { u64::from(ucx.rc_retry_count) + 1 };
                with_rdma(over(network), ucx.rc_timeout, tries)
            }
            Ud(network) => {
                let longest = Span(ucx.ud_timeout.0 / 3).clamp(ucx.ud_tick, LONGEST_UD_PAUSE);
                Lane {
                    backoff: Backoff { first: ucx.ud_tick, longest, total: ucx.ud_timeout },
                    ..over(network)
                }
            }
        };
        lane.is_on_demand =
            !is_near && matches!(transport, Rc(_)) && self.profile.library.selection == Selection::Pml;
        lane.protocol.cma = Some(ucx.shm.cma).filter(|_| is_near && mine.tls.within(theirs.tls).has(Tl::Cma));
        Some(Lane { ucx: Some(transport), ..lane })
    }

    fn connected(&self, component: Component, address: Address, info: Info) -> Lane {
        let lane = self.lane(component, Way::Network(address), info.channel);
        let connected = Lane { connections: Some(info.looks_after), crossing: info.crossing, ..lane };
        match info.device {
            Device::Interface => connected,
            Device::Adapter { timeout, tries } => with_rdma(connected, timeout, tries),
            Device::Connectionless { timeout, tries, .. } => with_rdma(lane, timeout, tries),
        }
    }

    fn lane(&self, component: Component, way: Way, channel: Channel) -> Lane {
        Lane {
            component,
            way,
            protocol: Protocol { channel, cma: None, rdma: false, cells: Bytes::ZERO },
            connections: None,
            crossing: Crossing::Either,
            ucx: None,
            is_on_demand: false,
            backoff: Backoff::tcp(self.spec.cluster.tcp),
            profile: self.profile_id,
        }
    }
}

fn with_rdma(lane: Lane, timeout: Span, tries: u64) -> Lane {
    Lane {
        protocol: Protocol { rdma: true, ..lane.protocol },
        backoff: Backoff::steady(timeout, timeout * tries),
        ..lane
    }
}
