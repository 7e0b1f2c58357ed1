//! The kinds of fault, one to a file.

mod cma_denied;
mod connection_reset;
mod driver_mismatch;
mod duplicate_address;
mod env;
mod firewall;
mod isolated;
mod kill;
mod launch_refused;
mod limit;
mod link_degraded;
mod link_down;
mod mtu;
mod no_credentials;
mod node_down;
mod partition;
mod pmi_mismatch;
mod proxy_kill;
mod proxy_stall;
mod stray_interface;
mod switch_down;
mod unknown_host;
mod unmap;
mod wrong_subnet;

use super::Kind;
use crate::Vocabulary;

macro_rules! kinds {
    ($($variant:ident = $file:ident,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum FaultKind {
            $($variant,)+
        }

        const KINDS: &[FaultKind] = &[$(FaultKind::$variant,)+];
        static TRAITS: &[Kind] = &[$($file::KIND,)+];
    };
}

// A kind's place is part of the key of its random draws, so a new one goes last.
kinds! {
    Kill = kill,
    Unmap = unmap,
    CmaDenied = cma_denied,
    Isolated = isolated,
    LaunchRefused = launch_refused,
    UnknownHost = unknown_host,
    PmiMismatch = pmi_mismatch,
    Limit = limit,
    Env = env,
    DriverMismatch = driver_mismatch,
    WrongSubnet = wrong_subnet,
    DuplicateAddress = duplicate_address,
    StrayInterface = stray_interface,
    Mtu = mtu,
    Firewall = firewall,
    LinkDown = link_down,
    ConnectionReset = connection_reset,
    SwitchDown = switch_down,
    LinkDegraded = link_degraded,
    Partition = partition,
    NodeDown = node_down,
    ProxyKill = proxy_kill,
    ProxyStall = proxy_stall,
    NoCredentials = no_credentials,
}

impl FaultKind {
    pub fn traits(self) -> &'static Kind {
        &TRAITS[self as usize]
    }
}

impl Vocabulary for FaultKind {
    const ALL: &'static [Self] = KINDS;

    fn name(self) -> &'static str {
        self.traits().name
    }

    fn summary(self) -> &'static str {
        self.traits().summary
    }
}

impl std::fmt::Display for FaultKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
