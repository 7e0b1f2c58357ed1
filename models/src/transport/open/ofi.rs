//! Choosing one of libfabric's providers, and opening it.

use rankfall_sim::CauseId;

use super::{Halted, Opener, Problem, Wire};
use crate::component::connection::Device;
use crate::component::{Address, Component};
use crate::fabric::Defect;
use crate::happening::{Happening, Trouble};
use crate::profile::{Fabrics, Filter, Profile, Provider};
use crate::spec::Medium;
use crate::{Bytes, Resource, Vocabulary};

impl Opener<'_, '_> {
    pub(super) fn open_ofi(&mut self) -> Result<(), Halted> {
        let Profile { restrictions, library, .. } = self.profile;
        let uses_shm = !restrictions.shm_off && restrictions.fabrics != Fabrics::Ofi;
        let shm_will_do = restrictions.fabrics == Fabrics::Shm || !library.provider_on_one_node;
        if uses_shm && shm_will_do && self.site.cx.spec.busy_nodes() == 1 {
            return self.open_shm();
        }
        if uses_shm && !library.opens_shm_last {
            self.open_shm()?;
        }
        self.site.os.install(self.rank, library.provider_handler);
        // These libraries have settled on a provider by the time that it turns out to have no key.
        match self.open_provider(true)? {
            true if uses_shm && library.opens_shm_last => self.open_shm(),
            true => Ok(()),
            false => Err(self.fail(Component::Library, Trouble::NoProvider)),
        }
    }

    /// Opens the first that has a device, and says whether there was one.
    pub(super) fn open_provider(&mut self, needs_its_key: bool) -> Result<bool, Halted> {
        let Profile { restrictions, library, ofi, .. } = self.profile;
        for &provider in &library.providers {
            if !self.may_open(provider) {
                continue;
            }
            let component = Component::Provider(provider);
            let Some(info) = provider.info(ofi) else {
                return if provider == Provider::Shm {
                    Ok(self.open_ofi_shm())
                } else {
                    self.open_ucx().map(|()| true)
                };
            };
            let address = match info.device {
                Device::Interface if provider == Provider::Psm3 && self.lists(Medium::has_verbs) => {
                    self.adapter(component, Medium::has_verbs, |_| true).map(Address::on)
                }
                Device::Interface => self.by_prefix(restrictions.interfaces.get(&provider)),
                Device::Adapter { .. } => {
                    self.adapter(component, Medium::has_verbs, |_| true).map(Address::on)
                }
                Device::Connectionless { medium, .. } => {
                    self.adapter(component, |it| it == medium, |_| true).map(Address::on)
                }
            };
            let Some(address) = address else {
                match self.blame.filter(|&cause| needs_its_key && self.lacks_credentials(cause)) {
                    Some(cause) => return Err(Halted(cause)),
                    None => continue,
                }
            };
            let is_skipped = library.skips_unplugged && provider == Provider::RxmTcp;
            if let Some(cause) = self.defect(address.network, Defect::NoCarrier).filter(|_| is_skipped) {
                (self.offer.is_unplugged, self.blame) = (true, Some(cause));
            }
            self.listen(component, address, info)?;
            return self.pin_buffers(provider).map(|()| true);
        }
        Ok(false)
    }

    /// Whether the variables allow a provider, and the cluster lists a device for it.
    fn may_open(&self, provider: Provider) -> bool {
        let Profile { restrictions, library, ofi, .. } = self.profile;
        let is_named = matches!(restrictions.providers, Filter::Only(_));
        restrictions.providers.allows(provider.name())
            && (is_named || !library.only_if_named.contains(&provider))
            && match provider.info(ofi).map(|info| info.device) {
                None if provider == Provider::Mlx => {
                    self.lists(Medium::has_verbs) || is_named && !library.mlx_needs_adapter
                }
                None | Some(Device::Interface) => true,
                Some(Device::Adapter { .. }) => self.lists(Medium::has_verbs),
                Some(Device::Connectionless { medium, .. }) => self.lists(|it| it == medium),
            }
    }

    fn lacks_credentials(&self, cause: CauseId) -> bool {
        matches!(
            self.site.cx.causes[cause].what,
            Happening::Trouble { trouble: Trouble::NoCredentials(_), .. }
        )
    }

    fn pin_buffers(&mut self, provider: Provider) -> Result<(), Halted> {
        let Some(settings) = provider.connectionless(&self.profile.ofi) else { return Ok(()) };
        self.site.os.acquire(&mut self.site.cx, self.rank, Resource::Pinned, settings.pinned.0).map_err(
            |hit| {
                let problem =
                    Problem::new(Component::Provider(provider), Trouble::Exhausted(Resource::Pinned), hit);
                Halted(problem.report(self.site, self.rank, settings.on_unpinned))
            },
        )
    }

    /// With no room in /dev/shm, the provider does not offer itself.
    fn open_ofi_shm(&mut self) -> bool {
        let settings = &self.profile.ofi.ofi_shm;
        let Bytes(size) = settings.touched;
        let kept = self.site.os.acquire(&mut self.site.cx, self.rank, Resource::DevShm, size);
        match kept {
            Ok(()) => self.offer.wire = Wire::Local { cma: self.can_read(settings) },
            Err(full) => self.blame = Some(full),
        }
        kept.is_ok()
    }
}
