//! What a rank opens in `MPI_Init`, given its variables and its node's devices.

use std::cmp::Reverse;

use rankfall_sim::CauseId;

use super::holdings::{self, Buffers, Holdings};
use super::offer::{Offer, Wire};
use super::{Endpoints, Halted, Problem, Transports};
use crate::component::btl::Btl;
use crate::component::connection::{Connection, Device};
use crate::component::ucx::worker;
use crate::component::{Address, Component, UcxOffer, shm};
use crate::fabric::Defect;
use crate::happening::Trouble;
use crate::profile::{Fabrics, Filter, Profile, Reaction, Selection, Tl, TlSet};
use crate::site::Site;
use crate::spec::{ErrorMode, Medium, Network};
use crate::{NetworkId, NodeId, Rank, Resource, Vocabulary};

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
}

impl<'m> Transports<'m> {
    pub fn open(&mut self, site: &mut Site<'m>, rank: Rank) -> Result<(), Halted> {
        let Endpoints { offers, ports, holdings, buffers, .. } = &mut self.endpoints;
        let node = site.os.node(rank);
        let id = offers.profile_on(site, node);
        let (changed_by, profile) = &offers.profiles[id];
        let offer = Offer { profile: id, loopback: true, shm: false, cma: false, wire: Wire::None };
        let (holdings, blame) = (&mut holdings[rank], changed_by.first().copied());
        let mut opener = Opener { site, profile, holdings, buffers, rank, node, offer, blame };
        let opened = opener.open();
        let Opener { offer, blame, .. } = opener;
        offers.blames.extend(blame.map(|cause| (rank, cause)));
        ports[rank].offer = offers.publish(site, rank, offer);
        ports[rank].is_open = true;
        opened
    }
}

impl<'m> Opener<'_, 'm> {
    fn open(&mut self) -> Result<(), Halted> {
        match self.profile.library.selection {
            Selection::Ofi => self.open_ofi(),
            Selection::Ucx => self.open_ucx(),
            Selection::Pml => self.open_pml(),
            Selection::Session => {
                let working = self.networks(None).filter(|&(id, _)| self.mismatch(id).is_none());
                self.offer.wire = Wire::Sessions(working.map(|(id, _)| id).collect());
                let broken = self.networks(None).find_map(|(id, _)| self.mismatch(id));
                self.blame = broken.or(self.blame);
                self.open_shm()
            }
        }
    }

    fn open_ofi(&mut self) -> Result<(), Halted> {
        let Profile { restrictions, library, .. } = self.profile;
        if restrictions.fabrics != Fabrics::Ofi && !restrictions.shm_off {
            self.open_shm()?;
        }
        let shm_will_do = match restrictions.fabrics {
            Fabrics::Shm => true,
            Fabrics::ShmAndOfi => !library.provider_on_one_node,
            Fabrics::Ofi => false,
        };
        if shm_will_do && !restrictions.shm_off && self.site.cx.spec.busy_nodes() == 1 {
            return Ok(());
        }
        let is_named = matches!(restrictions.providers, Filter::Only(_));
        for &provider in
            library.providers.iter().filter(|provider| restrictions.providers.allows(provider.name()))
        {
            // mlx has no machine of its own.
            let Some(info) = provider.info(&self.profile.ofi) else {
                if self.lists_adapter() || (is_named && !library.mlx_needs_adapter) {
                    return self.open_ucx();
                }
                continue;
            };
            let component = Component::Provider(provider);
            let address = match info.device {
                Device::Interface => self.by_prefix(restrictions.interfaces.get(&provider)),
                Device::Adapter { .. } => self.adapter(component, &Filter::All).map(Address::on),
            };
            if let Some(address) = address {
                return self.listen(component, address, info.descriptors);
            }
        }
        Err(self.fail(Component::Library, Trouble::NoProvider))
    }

    fn open_pml(&mut self) -> Result<(), Halted> {
        let restrictions = &self.profile.restrictions;
        let tolerant = self.site.cx.spec.job.errors == ErrorMode::Ulfm;
        let has_adapter = self.networks(Some(Medium::Infiniband)).any(|(id, _)| self.mismatch(id).is_none());
        if restrictions.pmls.allows("ucx") && !tolerant {
            if has_adapter || !restrictions.pmls.allows("ob1") {
                return match self.lists_adapter() {
                    true => self.open_ucx(),
                    false => Err(self.fail(Component::Library, Trouble::NoDevices)),
                };
            }
            // UCX is asked first, and reports the adapters that it cannot query.
            self.adapter(Component::Ucx, &Filter::All);
        }
        let is_bad = match &restrictions.btls {
            Filter::All => false,
            Filter::Only(names) => names.iter().any(|name| !self.profile.library.btls.contains(name)),
            Filter::Except(names) => names.iter().any(|name| name.contains('^')),
        };
        if is_bad || !restrictions.pmls.allows("ob1") {
            return Err(self.fail(Component::Library, Trouble::BadComponentList));
        }
        self.offer.loopback = restrictions.btls.allows("self");
        if restrictions.btls.allows_where(|name| name == "vader" || name == "sm") {
            self.open_shm()?;
        }
        let address = self.addresses(|name, id| restrictions.btl_interfaces.allows_interface(name, id));
        if let Some(address) = address.filter(|_| restrictions.btls.allows("tcp")) {
            self.listen(Component::BtlTcp, address, Btl::info(&self.profile.btl).descriptors)?;
        }
        Ok(())
    }

    fn open_ucx(&mut self) -> Result<(), Halted> {
        let Profile { restrictions, ucx, .. } = self.profile;
        let adapter = self.adapter(Component::Ucx, &restrictions.ucx_devices);
        // UCX leaves out an interface that has no carrier.
        let unplugged: Vec<(NetworkId, CauseId)> = self
            .networks(Some(Medium::Ethernet))
            .filter(|(_, network)| restrictions.ucx_devices.allows(&network.name))
            .filter_map(|(id, _)| Some((id, self.site.fabric.defect(self.node, id, Defect::NoCarrier)?)))
            .collect();
        let address = self.addresses(|name, id| {
            restrictions.ucx_devices.allows(name) && unplugged.iter().all(|&(down, _)| id != Some(down))
        });
        if address.is_none() {
            self.blame = self.blame.or(unplugged.first().map(|&(_, cause)| cause));
        }
        let lacks = |absent: bool, tls: TlSet| if absent { tls } else { TlSet::default() };
        let there = TlSet::ALL
            .without(lacks(adapter.is_none(), TlSet::INFINIBAND))
            .without(lacks(address.is_none(), TlSet::of(&[Tl::Tcp])))
            .without(lacks(!ucx.aliases_bring_managers, TlSet::MANAGERS))
            .without(lacks(!self.lists_adapter(), TlSet::of(&[Tl::Rdmacm])))
            .without(lacks(!self.can_read(&ucx.shm), TlSet::of(&[Tl::Cma])));
        let by_default =
            || if adapter.is_some() { TlSet::parse(&ucx.default_tls, ucx).0 } else { TlSet::ALL };
        let tls = restrictions.tls.unwrap_or_else(by_default).within(there);
        self.offer.wire = Wire::Ucx(UcxOffer { tls, adapter, address });

        let names = restrictions
            .tls_text
            .iter()
            .filter(|list| !list.starts_with('^'))
            .flat_map(|list| list.split(','));
        let names_absent_transport = names.into_iter().any(|name| !TlSet::parse(name, ucx).0.meets(there));
        if names_absent_transport || (adapter, address) == (None, None) {
            Problem::new(Component::Ucx, Trouble::Unavailable, self.blame).report(
                self.site,
                self.rank,
                Reaction::Log,
            );
        }
        if tls == TlSet::default() {
            return Err(self.fail(Component::Ucx, Trouble::NoDevices));
        }
        self.offer.loopback = tls.without(TlSet::PASSIVE) != TlSet::default();
        let open = worker::Input::Open { tls, is_first_on_node: self.is_first_on_node() };
        let pair = (self.rank, self.rank);
        self.holdings.feed_worker(self.site, pair, self.profile, open, &mut self.buffers.worker).map(drop)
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

    /// Opens a component that makes a connection for each peer.
    fn listen(&mut self, component: Component, address: Address, descriptors: u64) -> Result<(), Halted> {
        self.offer.wire = Wire::Connected(component, address);
        let opened = self.holdings.open_descriptors(self.site, self.rank, descriptors);
        opened.map_err(|hit| {
            holdings::exhausted(self.site, self.rank, component, Resource::Descriptors, hit)
        })?;
        holdings::check_spare_descriptors(self.site, self.rank, component, self.profile)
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

    fn networks(&self, medium: Option<Medium>) -> impl Iterator<Item = (NetworkId, &'m Network)> + use<'m> {
        let networks = self.site.cx.spec.cluster.networks.entries();
        networks.filter(move |(_, network)| medium.is_none_or(|medium| network.medium == medium))
    }

    fn lists_adapter(&self) -> bool {
        self.networks(Some(Medium::Infiniband)).next().is_some()
    }

    fn mismatch(&self, network: NetworkId) -> Option<CauseId> {
        self.site.fabric.defect(self.node, network, Defect::BadDriver)
    }

    /// The first allowed adapter that answers a query.
    fn adapter(&mut self, component: Component, devices: &Filter) -> Option<NetworkId> {
        for (id, network) in self.networks(Some(Medium::Infiniband)) {
            match self.mismatch(id) {
                None if devices.allows_adapter(&network.name) => return Some(id),
                None => {}
                Some(fault) => {
                    let failed = Problem::new(component, Trouble::QueryFailed(id), fault);
                    self.blame = Some(failed.report(self.site, self.rank, Reaction::Log));
                }
            }
        }
        None
    }

    /// A prefix that no interface has is ignored.
    fn by_prefix(&mut self, prefix: Option<&String>) -> Option<Address> {
        let named = self.address(|name, _| prefix.is_none_or(|prefix| name.starts_with(prefix)));
        named.or_else(|| self.address(|_, _| true))
    }

    /// The first interface that passes: a stray bridge, then the fastest Ethernet that answers a query.
    fn address(&mut self, passes: impl Fn(&str, Option<NetworkId>) -> bool) -> Option<Address> {
        let cx = &self.site.cx;
        if self.site.fabric.bridge(self.node, |name| passes(name, None)).is_some() {
            return Some(Address { stray: true, ..Address::on(cx.spec.cluster.control_network()) });
        }
        let named =
            self.networks(Some(Medium::Ethernet)).filter(|(id, network)| passes(&network.name, Some(*id)));
        let lateness = |id: NetworkId| self.profile.library.prefers_last_interface.then_some(id);
        let (network, _) = named.min_by_key(|&(id, network)| {
            (self.mismatch(id).is_some(), Reverse((network.bandwidth, lateness(id))))
        })?;
        let mismatch = self.mismatch(network);
        self.blame = self.blame.or(mismatch);
        mismatch.is_none().then_some(Address::on(network))
    }

    /// The same, with every other Ethernet that passes.
    fn addresses(&mut self, passes: impl Fn(&str, Option<NetworkId>) -> bool) -> Option<Address> {
        let first = self.address(&passes)?;
        let named =
            self.networks(Some(Medium::Ethernet)).filter(|(id, network)| passes(&network.name, Some(*id)));
        let others = named.map(|(id, _)| id).filter(|&id| id != first.network && self.mismatch(id).is_none());
        Some(Address { others: others.collect(), ..first })
    }
}
