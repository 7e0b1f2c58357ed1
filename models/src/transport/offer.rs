//! What the ranks have opened and published. Most ranks offer the same, so each different offer is kept once.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Dense, id};

use super::lane::LaneId;
use super::{Endpoints, Transports};
use crate::component::{Address, Component, NetworkSet, UcxOffer};
use crate::errno::Errno;
use crate::event::Refusal;
use crate::profile::{Profile, ReadVariables};
use crate::site::Site;
use crate::{Bytes, NodeId, Rank, Resource};

id! { pub(super) struct ProfileId(u32); }
id! { pub(super) struct OfferId(u32); }

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Offer {
    pub profile: ProfileId,
    pub loopback: bool,
    /// The library's own shared memory, and whether that reads by CMA.
    pub shm: bool,
    pub cma: bool,
    pub wire: Wire,
    /// Its provider passed over the interface that the others use, which had no carrier.
    pub is_unplugged: bool,
}

/// What reaches other nodes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wire {
    None,
    Ucx(UcxOffer),
    /// A provider or a BTL.
    Connected(Component, Address),
    /// The shm provider, which takes addresses on other nodes and never reaches them.
    Local {
        cma: bool,
    },
    Sessions(NetworkSet),
}

impl Wire {
    /// What its provider takes as it opens, and holds to the end.
    pub fn buffers(self, profile: &Profile) -> Option<(Resource, Bytes)> {
        match self {
            Self::Local { .. } => Some((Resource::DevShm, profile.ofi.ofi_shm.touched)),
            Self::Connected(Component::Provider(provider), _) => {
                Some((Resource::Pinned, provider.connectionless(&profile.ofi)?.pinned))
            }
            _ => None,
        }
    }
}

pub(super) struct Offers<'m> {
    read_variables: ReadVariables,
    /// The job's profile, then one for each set of variables that some node has, with what set them.
    pub profiles: Dense<ProfileId, (Vec<CauseId>, Cow<'m, Profile>)>,
    pub known: Dense<OfferId, Known>,
    /// While there is one offer, as in most jobs: its lanes, by how near the peer is.
    pub common_lanes: [Option<LaneId>; 3],
    /// What took something from a rank's offer.
    pub blames: BTreeMap<Rank, CauseId>,
}

pub(super) struct Known {
    pub offer: Offer,
    /// Ranks that made it, on up to two nodes.
    examples: [Option<Rank>; 2],
    /// By the peer's offer, then by how near the peer is.
    pub lanes: Vec<[Option<LaneId>; 3]>,
}

impl<'m> Offers<'m> {
    pub fn new(profile: &'m Profile, read_variables: ReadVariables) -> Self {
        let profiles = [(Vec::new(), Cow::Borrowed(profile))].into_iter().collect();
        Self {
            read_variables,
            profiles,
            known: Dense::default(),
            common_lanes: [None; 3],
            blames: BTreeMap::new(),
        }
    }

    pub fn profile(&self, id: ProfileId) -> &Profile {
        &self.profiles[id].1
    }

    pub fn profile_on(&mut self, site: &Site, node: NodeId) -> ProfileId {
        let changes = site.os.variables(node);
        let causes: Vec<CauseId> = changes.iter().map(|&(cause, _)| cause).collect();
        self.profiles.ids().find(|&id| self.profiles[id].0 == causes).unwrap_or_else(|| {
            let mut profile = site.cx.profile.clone();
            for (_, env) in changes {
                (self.read_variables)(&mut profile, env, site.cx.spec.job.launcher);
            }
            self.profiles.push((causes, Cow::Owned(profile)))
        })
    }

    pub fn publish(&mut self, site: &Site, rank: Rank, offer: Offer) -> OfferId {
        let Some(id) = self.known.ids().find(|&id| self.known[id].offer == offer) else {
            self.common_lanes = [None; 3];
            return self.known.push(Known { offer, examples: [Some(rank), None], lanes: Vec::new() });
        };
        if let [Some(first), second @ None] = &mut self.known[id].examples {
            *second = Some(rank).filter(|&rank| site.os.node(rank) != site.os.node(*first));
        }
        id
    }

    /// A rank on another node that made this offer.
    pub fn remote_example(&self, site: &Site, rank: Rank, id: OfferId) -> Option<Rank> {
        self.known[id].examples.into_iter().flatten().find(|&other| site.os.node(other) != site.os.node(rank))
    }

    pub fn first_remote(&self, site: &Site, rank: Rank) -> Option<Rank> {
        self.known.ids().find_map(|id| self.remote_example(site, rank, id))
    }

    /// Why two ranks may lack a lane.
    pub fn blame(&self, (rank, peer): (Rank, Rank)) -> Option<CauseId> {
        self.blames.get(&rank).or(self.blames.get(&peer)).copied()
    }
}

impl Endpoints<'_> {
    pub fn offer(&self, rank: Rank) -> &Offer {
        &self.offers.known[self.ports[rank].offer].offer
    }

    /// Why a rank cannot even start a connect to another node.
    pub fn unplugged(&self, site: &Site, (rank, peer): (Rank, Rank)) -> Option<Refusal> {
        let is_cut_off = self.offer(rank).is_unplugged && site.os.node(rank) != site.os.node(peer);
        let cause = self.offers.blames.get(&rank).filter(|_| is_cut_off)?;
        Some(Refusal { errno: Errno::InvalidArgument, cause: *cause })
    }
}

impl Transports<'_> {
    /// The profile under the variables that a node's ranks see.
    pub fn settings(&mut self, site: &Site, node: NodeId) -> &Profile {
        let profile = self.endpoints.offers.profile_on(site, node);
        self.endpoints.offers.profile(profile)
    }

    /// UCX brings signal handlers of its own.
    pub fn has_loaded_ucx(&self, rank: Rank) -> bool {
        let endpoints = &self.endpoints;
        endpoints.ports[rank].is_open
            && match *endpoints.offer(rank) {
                Offer { wire: Wire::Ucx(_), profile, .. } => {
                    endpoints.offers.profile(profile).ucx.catches_signals
                }
                Offer { wire: Wire::Connected(..), profile, .. } => {
                    endpoints.offers.profile(profile).library.always_loads_ucx
                }
                _ => false,
            }
    }
}
