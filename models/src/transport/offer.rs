//! What a rank opens in `MPI_Init`, given its variables and its node's devices.

use std::borrow::Cow;
use std::cmp::Reverse;

use rankfall_sim::CauseId;

use super::{Address, Component, Halted, Problem, ProfileId, Transports, UcxOffer};
use crate::component::NetworkSet;
use crate::fabric::Defect;
use crate::happening::Trouble;
use crate::profile::{Fabrics, Filter, Profile, Provider, Reaction, Selection, SharedMemory, Tl, TlSet};
use crate::site::Site;
use crate::spec::{ErrorMode, Medium, Network};
use crate::{Bytes, NetworkId, NodeId, Rank, Resource, Vocabulary};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Offer {
    pub profile: ProfileId,
    pub loopback: bool,
    /// The library's own shared memory, and whether that reads by CMA.
    pub shm: bool,
    pub cma: bool,
    pub wire: Wire,
    /// The fault that took something from it.
    pub blame: Option<CauseId>,
}

/// What reaches other nodes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wire {
    None,
    Ucx(UcxOffer),
    Connected(Component, Address),
    Sessions(NetworkSet),
}

struct Opener<'a, 'm> {
    site: &'a mut Site<'m>,
    profile: &'a Profile,
    held: &'a mut [u64],
    rank: Rank,
    node: NodeId,
    offer: Offer,
}

impl<'m> Transports<'m> {
    pub fn open(&mut self, site: &mut Site<'m>, rank: Rank) -> Result<(), Halted> {
        let node = site.os.node(rank);
        let profile = self.profile_on(site, node);
        let (changed_by, settings) = &self.profiles[profile];
        let blame = changed_by.first().copied();
        let offer = Offer { profile, loopback: true, shm: false, cma: false, wire: Wire::None, blame };
        let mut opener =
            Opener { site, profile: settings, held: &mut self.holdings[rank].held, rank, node, offer };
        let opened = opener.open();
        let offer = opener.offer;
        self.publish(site, rank, offer);
        opened
    }

    /// The profile under the variables that a node's ranks see.
    pub fn settings(&mut self, site: &Site<'m>, node: NodeId) -> &Profile {
        let profile = self.profile_on(site, node);
        &self.profiles[profile].1
    }

    fn profile_on(&mut self, site: &Site<'m>, node: NodeId) -> ProfileId {
        let cx = &site.cx;
        let changes = site.os.variables(node);
        let causes: Vec<CauseId> = changes.iter().map(|&(cause, _)| cause).collect();
        self.profiles.ids().find(|&id| self.profiles[id].0 == causes).unwrap_or_else(|| {
            let mut profile = cx.profile.clone();
            for (_, env) in changes {
                (self.read_variables)(&mut profile, env, cx.spec.job.launcher);
            }
            self.profiles.push((causes, Cow::Owned(profile)))
        })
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
                self.offer.blame = broken.or(self.offer.blame);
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
            let (component, address, settings) = match provider {
                Provider::Mlx if self.lists_adapter() || (is_named && !library.mlx_needs_adapter) => {
                    return self.open_ucx();
                }
                Provider::Mlx => continue,
                Provider::Verbs => {
                    let adapter = self.adapter(Component::RxmVerbs, &Filter::All);
                    (Component::RxmVerbs, adapter.map(Address::on), &self.profile.verbs)
                }
                Provider::Tcp => {
                    (Component::RxmTcp, self.by_prefix(&restrictions.tcp_interface), &self.profile.rxm)
                }
                Provider::Sockets => (
                    Component::Sockets,
                    self.by_prefix(&restrictions.sockets_interface),
                    &self.profile.sockets,
                ),
            };
            if let Some(address) = address {
                self.offer.wire = Wire::Connected(component, address);
                return self.hold(component, Resource::Descriptors, settings.descriptors);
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
            self.offer.wire = Wire::Connected(Component::BtlTcp, address);
            self.hold(Component::BtlTcp, Resource::Descriptors, self.profile.btl.descriptors)?;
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
            self.offer.blame = self.offer.blame.or(unplugged.first().map(|&(_, cause)| cause));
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
            Problem::new(Component::Ucx, Trouble::Unavailable, self.offer.blame).meet(
                self.site,
                self.rank,
                Reaction::Log,
            );
        }
        if tls == TlSet::default() {
            return Err(self.fail(Component::Ucx, Trouble::NoDevices));
        }
        self.offer.loopback = tls.without(TlSet::PASSIVE) != TlSet::default();
        self.hold(Component::Ucx, Resource::Descriptors, ucx.descriptors)?;
        // System V segments lie outside /dev/shm.
        if tls.has(Tl::Posix) {
            self.segment(Component::UcxShm, &ucx.shm)?;
        }
        if tls.meets(TlSet::INFINIBAND) {
            self.hold(Component::Ucx, Resource::Pinned, ucx.pinned_queues.0)?;
            self.hold(Component::UcxUd, Resource::QueuePairs, 1)?;
        }
        Ok(())
    }

    fn open_shm(&mut self) -> Result<(), Halted> {
        if self.site.cx.spec.ranks_on(self.node).nth(1).is_some() {
            self.offer.shm = self.segment(Component::Shm, &self.profile.shm)?;
            self.offer.cma = self.can_read(&self.profile.shm);
        }
        Ok(())
    }

    fn can_read(&self, SharedMemory { cma, .. }: &SharedMemory) -> bool {
        cma.built && cma.enabled && (!cma.probes || self.site.os.allows_cma(self.rank))
    }

    /// Says whether there is a segment, if the rank goes on.
    fn segment(&mut self, component: Component, shm: &SharedMemory) -> Result<bool, Halted> {
        let checked = self.site.os.has_room(&mut self.site.cx, self.rank, Resource::DevShm, shm.checked.0);
        let is_first = self.site.cx.spec.local_index(self.rank) == 0;
        let touched = shm.touched + if is_first { shm.touched_once } else { Bytes::ZERO };
        let Err(full) = checked.and_then(|()| self.acquire(Resource::DevShm, touched.0)) else {
            return Ok(true);
        };
        let trouble = Trouble::SegmentTooLarge {
            wanted: if shm.checked == Bytes::ZERO { touched } else { shm.checked },
        };
        let reaction = if shm.when_full == Reaction::Fail { Reaction::Log } else { shm.when_full };
        let cause = Problem::new(component, trouble, full).meet(self.site, self.rank, reaction);
        if matches!(shm.when_full, Reaction::Log | Reaction::Ignore) { Ok(false) } else { Err(Halted(cause)) }
    }

    fn acquire(&mut self, resource: Resource, amount: u64) -> Result<(), CauseId> {
        self.site.os.acquire(&mut self.site.cx, self.rank, resource, amount)?;
        self.held[resource as usize] += amount;
        Ok(())
    }

    fn hold(&mut self, component: Component, resource: Resource, amount: u64) -> Result<(), Halted> {
        let spare =
            if resource == Resource::Descriptors { self.profile.library.spare_descriptors } else { 0 };
        self.acquire(resource, amount)
            .and_then(|()| self.site.os.has_room(&mut self.site.cx, self.rank, resource, spare))
            .map_err(|hit| {
                Problem::new(component, Trouble::Exhausted(resource), hit).fail(self.site, self.rank)
            })
    }

    fn fail(&mut self, component: Component, trouble: Trouble) -> Halted {
        Problem::new(component, trouble, self.offer.blame).fail(self.site, self.rank)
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
                    self.offer.blame = Some(failed.meet(self.site, self.rank, Reaction::Log));
                }
            }
        }
        None
    }

    /// A prefix that no interface has is ignored.
    fn by_prefix(&mut self, prefix: &Option<String>) -> Option<Address> {
        let named = self.address(|name, _| prefix.as_ref().is_none_or(|prefix| name.starts_with(prefix)));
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
        self.offer.blame = self.offer.blame.or(mismatch);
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
