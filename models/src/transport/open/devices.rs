//! Finding an adapter or an interface on the rank's node.

use std::cmp::Reverse;

use rankfall_sim::CauseId;

use super::{Opener, Problem};
use crate::NetworkId;
use crate::component::{Address, Component};
use crate::fabric::Defect;
use crate::happening::Trouble;
use crate::profile::Reaction;
use crate::spec::{Medium, Network};

pub fn is_ethernet(medium: Medium) -> bool {
    medium == Medium::Ethernet
}

impl<'m> Opener<'_, 'm> {
    pub(super) fn networks<F: Fn(Medium) -> bool>(
        &self,
        is_wanted: F,
    ) -> impl Iterator<Item = (NetworkId, &'m Network)> + use<'m, F> {
        self.site.cx.spec.cluster.networks.entries().filter(move |(_, network)| is_wanted(network.medium))
    }

    pub(super) fn lists(&self, is_wanted: impl Fn(Medium) -> bool) -> bool {
        self.networks(is_wanted).next().is_some()
    }

    pub(super) fn defect(&self, network: NetworkId, defect: Defect) -> Option<CauseId> {
        self.site.fabric.defect(self.node, network, defect)
    }

    /// Why a device that is listed cannot be opened.
    pub(super) fn refusal(&self, network: NetworkId) -> Option<CauseId> {
        self.defect(network, Defect::BadDriver).or(self.defect(network, Defect::NoCredentials))
    }

    /// The first allowed adapter that can be opened. Those before it that cannot are reported.
    pub(super) fn adapter(
        &mut self,
        component: Component,
        is_wanted: impl Fn(Medium) -> bool,
        is_allowed: impl Fn(&str) -> bool,
    ) -> Option<NetworkId> {
        for (id, network) in self.networks(is_wanted) {
            let (trouble, fault) =
                match (self.defect(id, Defect::BadDriver), self.defect(id, Defect::NoCredentials)) {
                    (Some(fault), _) => (Trouble::QueryFailed(id), fault),
                    _ if !is_allowed(&network.name) => continue,
                    (None, Some(fault)) => (Trouble::NoCredentials(id), fault),
                    (None, None) => return Some(id),
                };
            self.blame =
                Some(Problem::new(component, trouble, fault).report(self.site, self.rank, Reaction::Log));
        }
        None
    }

    /// A prefix that no interface has is ignored.
    pub(super) fn by_prefix(&mut self, prefix: Option<&String>) -> Option<Address> {
        let named = self.address(|name, _| prefix.is_none_or(|prefix| name.starts_with(prefix)));
        named.or_else(|| self.address(|_, _| true))
    }

    /// The first interface that passes: a stray bridge, then the fastest Ethernet that can be opened.
    fn address(&mut self, passes: impl Fn(&str, Option<NetworkId>) -> bool) -> Option<Address> {
        let cx = &self.site.cx;
        if self.site.fabric.bridge(self.node, |name| passes(name, None)).is_some() {
            return Some(Address { stray: true, ..Address::on(cx.spec.cluster.control_network()) });
        }
        let named = self.networks(is_ethernet).filter(|(id, network)| passes(&network.name, Some(*id)));
        let lateness = |id: NetworkId| self.profile.library.prefers_last_interface.then_some(id);
        let (network, _) = named.min_by_key(|&(id, network)| {
            (self.refusal(id).is_some(), Reverse((network.bandwidth, lateness(id))))
        })?;
        let refusal = self.refusal(network);
        self.blame = self.blame.or(refusal);
        refusal.is_none().then_some(Address::on(network))
    }

    /// The same, with every other Ethernet that passes.
    pub(super) fn addresses(&mut self, passes: impl Fn(&str, Option<NetworkId>) -> bool) -> Option<Address> {
        let first = self.address(&passes)?;
        let named = self.networks(is_ethernet).filter(|(id, network)| passes(&network.name, Some(*id)));
        let others = named.map(|(id, _)| id).filter(|&id| id != first.network && self.refusal(id).is_none());
        Some(Address { others: others.collect(), ..first })
    }
}
