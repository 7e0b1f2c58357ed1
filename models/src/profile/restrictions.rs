//! What the variables of a job let its ranks use.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use super::{Provider, TlSet};
use crate::{NetworkId, vocabulary};

vocabulary! {
    /// Whose variables these are, by how their names start.
    pub enum Family {
        Intel = "I_MPI_",
        Libfabric = "FI_",
        Ucx = "UCX_",
        OpenMpi = "OMPI_",
        Slurm = "SLURM_",
        Mpich = "MPIR_CVAR_",
        Cray = "MPICH_",
        Psm3 = "PSM3_",
    }
}

/// What the variables allow. By default, everything.
#[derive(Clone, Debug, Default)]
pub struct Restrictions {
    pub fabrics: Fabrics,
    pub shm_off: bool,
    pub providers: Filter,
    /// How the name of a provider's interface starts.
    pub interfaces: BTreeMap<Provider, String>,
    pub tls: Option<TlSet>,
    /// `UCX_TLS` as it was given, and whether it leaves out every UD by which RC could be connected.
    pub tls_text: Option<String>,
    pub lacks_auxiliary: bool,
    pub ucx_devices: Filter,
    /// Whether a name in that list stands for each port of an adapter.
    pub devices_need_no_port: bool,
    pub gid_index: Option<u8>,
    /// A value of `UCX_POSIX_USE_PROC_LINK` that keeps UCX from starting.
    pub unreadable_proc_link: Option<String>,
    pub pmls: Filter,
    /// Whether Open MPI takes UCX with any transport, and with any device.
    pub any_ucx_transport: bool,
    pub any_ucx_device: bool,
    pub btls: Filter,
    pub btl_interfaces: Filter,
    pub has_both_interface_lists: bool,
    /// How the names of the fabrics' own IP interfaces start, where the cluster lists none of them.
    pub unmodelled_interfaces: Vec<&'static str>,
    /// A BTL that has no model, and that would drive one of the cluster's fabrics unasked.
    pub unmodelled_btl: Option<&'static str>,
    pub wrong_pmi: bool,
    pub request: Request,
}

impl Restrictions {
    /// UCX matches names exactly.
    pub fn allows_ucx_device(&self, name: &str, is_adapter: bool) -> bool {
        self.ucx_devices.allows_where(|listed| self.names_ucx_device(listed, name, is_adapter))
    }

    pub fn names_ucx_device(&self, listed: &str, name: &str, is_adapter: bool) -> bool {
        match is_adapter {
            true => listed.strip_suffix(":1") == Some(name) || self.devices_need_no_port && listed == name,
            false => listed == name,
        }
    }
}

/// What the launcher's flags ask for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The first flag that is another launcher's.
    pub foreign_flag: Option<String>,
    pub unknown_binding: Option<String>,
    pub oversubscribes: bool,
    pub cores_per_rank: Option<u32>,
    /// Whether no two ranks may be bound to one core.
    pub binds_apart: bool,
    /// The highest core that a list of them names.
    pub highest_core: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fabrics {
    /// Its own shared memory too, beside most providers.
    #[default]
    Usual,
    ShmAndOfi,
    Ofi,
    Shm,
}

/// A comma list of names to use, or after a `^`, to leave out.
#[derive(Clone, Debug, Default)]
pub enum Filter {
    #[default]
    All,
    Only(Vec<String>),
    Except(Vec<String>),
}

impl Filter {
    pub fn parse(list: &str) -> Self {
        let names = |list: &str| list.split(',').map(|name| name.trim().to_owned()).collect();
        match list.strip_prefix('^') {
            Some(rest) => Self::Except(names(rest)),
            None if list.is_empty() || list == "all" => Self::All,
            None => Self::Only(names(list)),
        }
    }

    pub fn allows_where(&self, is_it: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|name| is_it(name)),
            Self::Except(names) => !names.iter().any(|name| is_it(name)),
        }
    }

    pub fn names(&self) -> &[String] {
        match self {
            Self::All => &[],
            Self::Only(names) | Self::Except(names) => names,
        }
    }

    /// By name or by subnet. Network k is 10.(77 + k).0.0/16, and a stray bridge is 172.17.0.0/16.
    pub fn allows_interface(&self, name: &str, network: Option<NetworkId>) -> bool {
        let own =
            network.map_or(Ipv4Addr::new(172, 17, 0, 1), |network| Ipv4Addr::new(10, 77 + network.0, 0, 1));
        let is_in = |subnet: &str| {
            let (address, bits) = subnet.split_once('/')?;
            let differing = address.parse::<Ipv4Addr>().ok()?.to_bits() ^ own.to_bits();
            Some(differing.leading_zeros() >= bits.parse().ok()?)
        };
        self.allows_where(|listed| listed == name || is_in(listed) == Some(true))
    }

    /// A layered provider, such as `tcp;ofi_rxm`, goes by its first part.
    pub fn allows(&self, name: &str) -> bool {
        self.allows_where(|listed| {
            let core = listed.as_bytes().split(|&byte| byte == b';').next();
            core.is_some_and(|core| core.eq_ignore_ascii_case(name.as_bytes()))
        })
    }
}
