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
    /// `UCX_TLS` as it was given, and the names in it that UCX does not know.
    pub tls_text: Option<String>,
    pub unknown_tls: Vec<String>,
    pub ucx_devices: Filter,
    pub pmls: Filter,
    pub btls: Filter,
    pub btl_interfaces: Filter,
    pub wrong_pmi: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fabrics {
    #[default]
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

    /// With or without its port.
    pub fn allows_adapter(&self, name: &str) -> bool {
        self.allows_where(|listed| listed.strip_suffix(":1").unwrap_or(listed) == name)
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
