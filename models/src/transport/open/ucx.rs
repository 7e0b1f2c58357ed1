//! The transports and devices that UCX finds, and the worker that it opens on them.

use rankfall_sim::CauseId;

use super::devices::is_ethernet;
use super::{Halted, Opener, Problem, Wire};
use crate::component::ucx::worker;
use crate::component::{Address, Component, UcxOffer};
use crate::fabric::Defect;
use crate::happening::{Happening, Trouble};
use crate::profile::{Profile, Reaction, Tl, TlSet};
use crate::spec::{Driver, Medium, Network};
use crate::{NetworkId, NodeSet, Resource};

/// An entry of an adapter's table.
#[derive(Clone, Copy, PartialEq)]
enum Gid {
    LinkLocal,
    /// RoCE v1 has no IP header, whatever its address.
    Unrouted,
    Routed,
}

/// Soft-RoCE's was seen. mlx5's has each address twice, for RoCE v1 and v2.
fn gids(network: &Network) -> &'static [Gid] {
    match (network.medium, network.driver()) {
        (Medium::Roce, Driver::Mlx5) => &[Gid::LinkLocal, Gid::LinkLocal, Gid::Unrouted, Gid::Routed],
        (Medium::Roce, _) => &[Gid::LinkLocal, Gid::Routed],
        _ => &[Gid::Routed],
    }
}

impl Opener<'_, '_> {
    pub(super) fn open_ucx(&mut self) -> Result<(), Halted> {
        let offer = self.find_ucx_resources();
        self.open_worker(offer)
    }

    pub(super) fn find_ucx_resources(&mut self) -> UcxOffer {
        let Profile { restrictions, ucx, .. } = self.profile;
        let found = self
            .adapter(Component::Ucx, Medium::has_verbs, |name| restrictions.allows_ucx_device(name, true));
        let (adapter, gid) = found.and_then(|id| Some((id, self.choose_gid(id)?))).unzip();
        let (address, is_any_unplugged) = self.tcp_address();
        let is_mlx5 =
            adapter.is_some_and(|id| self.site.cx.spec.cluster.networks[id].driver() == Driver::Mlx5);
        let lacks = |absent: bool, tls: TlSet| if absent { tls } else { TlSet::default() };
        let there = TlSet::ALL
            .without(lacks(adapter.is_none(), TlSet::INFINIBAND))
            .without(lacks(!is_mlx5, TlSet::MLX5))
            .without(lacks(address.is_none(), TlSet::of(&[Tl::Tcp])))
            .without(lacks(!ucx.aliases_bring_managers, TlSet::MANAGERS))
            .without(lacks(!self.lists(Medium::has_verbs), TlSet::of(&[Tl::Rdmacm])))
            .without(lacks(!self.can_read(&ucx.shm), TlSet::of(&[Tl::Cma])));
        let by_default =
            || if adapter.is_some() { TlSet::parse(&ucx.default_tls, ucx).0 } else { TlSet::ALL };
        let tls = restrictions.tls.unwrap_or_else(by_default).within(there);

        let lists = restrictions.tls_text.iter().filter(|list| !list.starts_with('^'));
        let is_absent = |name| !TlSet::parse(name, ucx).0.meets(there);
        let names_device = |listed: &String| {
            let is_it = |it: &Network| restrictions.names_ucx_device(listed, &it.name, it.medium.has_verbs());
            listed == "lo" || self.site.cx.spec.cluster.networks.iter().any(is_it)
        };
        if lists.flat_map(|list| list.split(',')).any(is_absent)
            || !restrictions.ucx_devices.names().iter().all(names_device)
            || is_any_unplugged
        {
            let unavailable = Trouble::Unavailable { there, address };
            Problem::new(Component::Ucx, unavailable, self.blame).report(self.site, self.rank, Reaction::Log);
        }
        let is_link_local = gid == Some(Gid::LinkLocal);
        UcxOffer { tls, has_auxiliary: !restrictions.lacks_auxiliary, adapter, is_link_local, address }
    }

    /// With none, the adapter is left out.
    fn choose_gid(&mut self, id: NetworkId) -> Option<Gid> {
        let network = &self.site.cx.spec.cluster.networks[id];
        let gid = match self.profile.restrictions.gid_index {
            Some(index) => gids(network).get(usize::from(index)).copied(),
            None => Some(Gid::Routed),
        };
        let (rank, blame) = (self.rank, self.blame);
        let problem = |trouble| Problem::new(Component::Ucx, trouble, blame);
        if gid.is_none() {
            self.blame = Some(problem(Trouble::NoSuchGid(id)).report(self.site, rank, Reaction::Ignore));
        } else if gid != Some(Gid::Routed) && network.is_routed && self.is_first_on_node() {
            let cause = problem(Trouble::UnroutedGid(id)).report(self.site, rank, Reaction::Ignore);
            let node = NodeSet::from_iter([self.node]);
            self.site.fabric.add_defect(&mut self.site.cx, id, &node, Defect::Unrouted, cause);
        }
        gid
    }

    /// It leaves out an interface that has no carrier, and says whether there was one.
    fn tcp_address(&mut self) -> (Option<Address>, bool) {
        let Profile { restrictions, ucx, .. } = self.profile;
        let with = |defect| -> Vec<(NetworkId, CauseId)> {
            let allowed =
                self.networks(is_ethernet).filter(|(_, it)| restrictions.allows_ucx_device(&it.name, false));
            allowed.filter_map(|(id, _)| Some((id, self.defect(id, defect)?))).collect()
        };
        let mut left_out = with(Defect::NoCarrier);
        let is_any_unplugged = !left_out.is_empty();
        left_out.extend(with(Defect::OtherSubnet).into_iter().filter(|_| ucx.checks_routes));
        let address = self.addresses(|name, id| {
            restrictions.allows_ucx_device(name, false) && left_out.iter().all(|&(bad, _)| id != Some(bad))
        });
        if address.is_none() {
            self.blame = self.blame.or(left_out.first().map(|&(_, cause)| cause));
        }
        (address, is_any_unplugged)
    }

    pub(super) fn open_worker(&mut self, offer: UcxOffer) -> Result<(), Halted> {
        let UcxOffer { tls, adapter, address, .. } = offer;
        self.offer.wire = Wire::Ucx(offer);
        if tls == TlSet::default() {
            return Err(self.fail(Component::Ucx, Trouble::NoDevices));
        }
        self.offer.loopback = tls.without(TlSet::PASSIVE) != TlSet::default();
        let has_loopback = self.profile.restrictions.allows_ucx_device("lo", false);
        let named = address.map_or(0, |address| 1 + address.others.len()) + u64::from(has_loopback);
        let interfaces = if tls.has(Tl::Tcp) { named } else { 0 };
        let open = worker::Input::Open { tls, interfaces, is_first_on_node: self.is_first_on_node() };
        let pair = (self.rank, self.rank);
        let is_soft =
            adapter.is_some_and(|id| self.site.cx.spec.cluster.networks[id].driver() == Driver::Soft);
        match self.holdings.feed_worker(self.site, pair, self.profile, open, &mut self.buffers.worker) {
            // Its queues need no pinned memory, so the worker is made, and then tries for ever to fill them.
            Err(Halted(cause)) if is_soft && self.lacks_pinned_memory(cause) => self.stuck_on = Some(cause),
            opened => _ = opened?,
        }
        Ok(())
    }

    fn lacks_pinned_memory(&self, cause: CauseId) -> bool {
        let what = &self.site.cx.causes[cause].what;
        matches!(what, Happening::Trouble { trouble: Trouble::Exhausted(Resource::Pinned), .. })
    }
}
