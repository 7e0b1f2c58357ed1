//! What a rank opens in `MPI_Init`, given its variables and its node's devices.

mod devices;
mod ofi;
mod pml;
mod ucx;

use rankfall_sim::CauseId;

use super::holdings::{self, Buffers, Holdings};
use super::offer::{Offer, Wire};
use super::{Endpoints, Halted, Problem, Progress, Transports};
use crate::component::connection::Info;
use crate::component::{Address, Component, shm};
use crate::happening::Trouble;
use crate::profile::{Profile, Selection};
use crate::site::Site;
use crate::{NodeId, Rank, Resource};

struct Opener<'a, 'm> {
    site: &'a mut Site<'m>,
    profile: &'a Profile,
    holdings: &'a mut Holdings,
    buffers: &'a mut Buffers,
    rank: Rank,
    node: NodeId,
    offer: Offer,
    /// What has taken something from the offer.
    blame: Option<CauseId>,
    /// What it tries again for ever.
    stuck_on: Option<CauseId>,
}

impl<'m> Transports<'m> {
    /// What is pending never ends.
    pub fn open(&mut self, site: &mut Site<'m>, rank: Rank) -> Result<Progress, Halted> {
        let Endpoints { offers, ports, holdings, buffers, obstacles, has_adapter_queues, .. } =
            &mut self.endpoints;
        let node = site.os.node(rank);
        let id = offers.profile_on(site, node);
        let (changed_by, profile) = &offers.profiles[id];
        let offer = Offer {
            profile: id,
            loopback: true,
            shm: false,
            cma: false,
            wire: Wire::None,
            is_unplugged: false,
        };
        let (holdings, blame) = (&mut holdings[rank], changed_by.first().copied());
        let mut opener =
            Opener { site, profile, holdings, buffers, rank, node, offer, blame, stuck_on: None };
        let opened = opener.open();
        let Opener { offer, blame, stuck_on, .. } = opener;
        if let Wire::Connected(Component::Provider(provider), _) = offer.wire {
            *has_adapter_queues |= provider.connectionless(&profile.ofi).is_some();
        }
        offers.blames.extend(blame.map(|cause| (rank, cause)));
        obstacles.extend(stuck_on.map(|cause| ((rank, rank), cause)));
        ports[rank].offer = offers.publish(site, rank, offer);
        ports[rank].is_open = true;
        opened.map(|()| if stuck_on.is_some() { Progress::Pending } else { Progress::Done })
    }
}

impl Opener<'_, '_> {
    fn open(&mut self) -> Result<(), Halted> {
        let (library, neighbours) = (&self.profile.library, self.site.cx.spec.count_on(self.node) - 1);
        let memory = library.memory.own + library.memory.per_neighbour * neighbours.into();
        self.site.os.touch(&mut self.site.cx, self.rank, memory);
        if !self.site.os.is_alive(self.rank) {
            return Ok(());
        }
        match library.selection {
            Selection::Ofi => self.open_ofi(),
            Selection::Ucx if library.shm_beside_ucx => self.open_shm().and_then(|()| self.open_ucx()),
            Selection::Ucx => self.open_ucx(),
            Selection::Pml => self.open_pml(),
            Selection::Session => {
                let working = self.networks(|_| true).filter(|&(id, _)| self.refusal(id).is_none());
                self.offer.wire = Wire::Sessions(working.map(|(id, _)| id).collect());
                let broken = self.networks(|_| true).find_map(|(id, _)| self.refusal(id));
                self.blame = broken.or(self.blame);
                self.open_shm()
            }
        }
    }

    fn open_shm(&mut self) -> Result<(), Halted> {
        if self.site.cx.spec.ranks_on(self.node).nth(1).is_none() {
            return Ok(());
        }
        let segment = self.profile.shm.segment(self.is_first_on_node());
        let mapped = holdings::map(self.site, self.rank, segment);
        let input = mapped.map_or_else(shm::Input::NoRoom, |()| shm::Input::Mapped(segment.size));
        self.holdings.feed_shm(self.site, self.rank, input, &mut self.buffers.shm);
        mapped
            .or_else(|full| holdings::refuse_segment(self.site, self.rank, Component::Shm, segment, full))?;
        (self.offer.shm, self.offer.cma) = (mapped.is_ok(), self.can_read(&self.profile.shm));
        Ok(())
    }

    /// Opens a provider or a BTL on one address.
    fn listen(&mut self, component: Component, address: Address, info: Info) -> Result<(), Halted> {
        self.offer.wire = Wire::Connected(component, address);
        self.holdings
            .open_descriptors(self.site, self.rank, info.descriptors)
            .and_then(|()| holdings::spare_descriptors(self.site, self.rank, self.profile))
            .map_err(|hit| {
                holdings::exhausted(self.site, self.rank, component, Resource::Descriptors, hit)
            })?;
        self.site.os.touch(&mut self.site.cx, self.rank, info.memory);
        Ok(())
    }

    fn can_read(&self, shm: &shm::Settings) -> bool {
        shm.cma.is_used(self.site.os.allows_cma(self.rank))
    }

    fn is_first_on_node(&self) -> bool {
        self.site.cx.spec.local_index(self.rank) == 0
    }

    fn fail(&mut self, component: Component, trouble: Trouble) -> Halted {
        Problem::new(component, trouble, self.blame).fail(self.site, self.rank)
    }
}
