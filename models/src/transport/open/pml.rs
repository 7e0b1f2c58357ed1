//! Open MPI's choice of a layer: UCX, then a provider under cm, then the BTLs under ob1.

use super::{Halted, Opener, Problem, Wire};
use crate::component::Component;
use crate::component::btl::Btl;
use crate::component::connection::Connection;
use crate::component::ucx::worker;
use crate::happening::Trouble;
use crate::profile::{Filter, Reaction, TlSet};
use crate::spec::{Driver, ErrorMode, Medium};

impl Opener<'_, '_> {
    pub(super) fn open_pml(&mut self) -> Result<(), Halted> {
        let pmls = &self.profile.restrictions.pmls;
        // Only ob1 outlives a dead rank.
        let is_free = self.site.cx.spec.job.errors != ErrorMode::Ulfm;
        if is_free && pmls.allows("ucx") && self.try_ucx()?
            || is_free && pmls.allows("cm") && self.open_provider(false)?
        {
            Ok(())
        } else if pmls.allows("ob1") {
            self.open_btls()
        } else if is_free && (pmls.allows("ucx") || pmls.allows("cm")) {
            Err(self.fail(Component::Library, Trouble::NoDevices))
        } else {
            Err(self.fail(Component::Library, Trouble::BadComponentList))
        }
    }

    /// Says whether UCX is taken. It is declined if it has no adapter of Mellanox's, or cannot make a worker.
    fn try_ucx(&mut self) -> Result<bool, Halted> {
        let restrictions = &self.profile.restrictions;
        if !self.lists(Medium::has_verbs) && !restrictions.any_ucx_transport {
            return Ok(false);
        }
        let offer = self.find_ucx_resources();
        let is_mellanox = offer.adapter.is_some_and(|id| {
            let network = &self.site.cx.spec.cluster.networks[id];
            network.driver() == Driver::Mlx5 || network.name.starts_with("mlx")
        });
        let is_supported = offer.tls.meets(TlSet::INFINIBAND) || restrictions.any_ucx_transport;
        let is_preferred = is_mellanox || restrictions.any_ucx_device || !restrictions.pmls.allows("ob1");
        if restrictions.unreadable_proc_link.is_some() {
            Problem::new(Component::Ucx, Trouble::NoDevices, self.blame).report(
                self.site,
                self.rank,
                Reaction::Log,
            );
        }
        if !is_supported || !is_preferred {
            Problem::new(Component::Library, Trouble::NoWorker, self.blame).report(
                self.site,
                self.rank,
                Reaction::Ignore,
            );
            return Ok(false);
        }
        match self.open_worker(offer) {
            Err(Halted(cause)) if self.site.os.is_alive(self.rank) => {
                let (pair, commands) = ((self.rank, self.rank), &mut self.buffers.worker);
                self.holdings.feed_worker(self.site, pair, self.profile, worker::Input::Close, commands)?;
                let declined = Problem::new(Component::Library, Trouble::NoWorker, cause);
                self.blame = Some(declined.report(self.site, self.rank, Reaction::Log));
                (self.offer.wire, self.offer.loopback) = (Wire::None, true);
                Ok(false)
            }
            opened => opened.map(|()| true),
        }
    }

    fn open_btls(&mut self) -> Result<(), Halted> {
        let restrictions = &self.profile.restrictions;
        let is_bad = match &restrictions.btls {
            Filter::All => false,
            Filter::Only(names) => names.iter().any(|name| !self.profile.library.btls.contains(name)),
            Filter::Except(names) => names.iter().any(|name| name.contains('^')),
        };
        if is_bad {
            return Err(self.fail(Component::Library, Trouble::BadComponentList));
        }
        self.offer.loopback = restrictions.btls.allows("self");
        if restrictions.btls.allows_where(|name| name == "vader" || name == "sm") {
            self.open_shm()?;
        }
        if restrictions.has_both_interface_lists && restrictions.btls.allows("tcp") {
            let dropped = Problem::new(Component::BtlTcp, Trouble::BadComponentList, self.blame);
            self.blame = Some(dropped.report(self.site, self.rank, Reaction::Log));
            return Ok(());
        }
        let address = self.addresses(|name, id| restrictions.btl_interfaces.allows_interface(name, id));
        match address.filter(|_| restrictions.btls.allows("tcp")) {
            Some(address) => self.listen(Component::BtlTcp, address, Btl::info(&self.profile.btl)),
            None => Ok(()),
        }
    }
}
