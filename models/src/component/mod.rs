//! The upstream components that carry messages, each as a state machine.
//!
//! A machine takes a typed input and appends commands to a buffer. It sees its own settings and nothing of the
//! world, so it is tested alone; `transport` carries its commands out, and brings back their results as inputs.

pub(crate) mod btl;
pub(crate) mod carrier;
pub(crate) mod cma;
pub(crate) mod connection;
pub(crate) mod message;
pub(crate) mod providers;
pub(crate) mod queue_pair;
pub(crate) mod session;
pub(crate) mod settings;
pub(crate) mod shm;
pub(crate) mod tcp;
#[cfg(test)]
mod testing;
pub(crate) mod ucx;

use crate::NetworkId;
pub use providers::Provider;
use ucx::TlSet;

/// Who met an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    /// The MPI library itself, above its transports.
    Library,
    /// The library's own shared memory: Intel's, vader or sm.
    Shm,
    UcxShm,
    UcxTcp,
    UcxRc,
    UcxDc,
    UcxUd,
    /// UCX before it has chosen a lane.
    Ucx,
    Provider(Provider),
    BtlTcp,
    Session,
    /// A user's own transport.
    Carrier,
}

/// The transports that a UCX worker opened, and their devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UcxOffer {
    pub tls: TlSet,
    /// Whether it has a transport by which RC can be connected.
    pub(crate) has_auxiliary: bool,
    pub adapter: Option<NetworkId>,
    pub(crate) is_link_local: bool,
    pub address: Option<Address>,
}

/// What a rank advertises for TCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub network: NetworkId,
    /// It is that of a local bridge, not of the network's own device.
    pub stray: bool,
    /// Further networks on which it advertises an address, and expects to be reached.
    pub(crate) others: NetworkSet,
}

impl Address {
    pub(crate) fn on(network: NetworkId) -> Self {
        Self { network, stray: false, others: NetworkSet::default() }
    }

    pub fn networks(self) -> impl Iterator<Item = NetworkId> + Clone {
        let others = (0..u8::BITS as u8).map(NetworkId).filter(move |&id| self.others.has(id));
        [self.network].into_iter().chain(others)
    }

    /// Only on the networks that the other is on too.
    fn shared_with(self, other: Self) -> Option<Self> {
        let mut shared = self.networks().filter(|&id| other.networks().any(|it| it == id));
        Some(Self { network: shared.next()?, others: shared.collect(), ..self })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct NetworkSet(u8);

impl NetworkSet {
    pub fn has(self, network: NetworkId) -> bool {
        self.0 >> network.0 & 1 == 1
    }

    pub fn len(self) -> u64 {
        self.0.count_ones().into()
    }

    pub fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<NetworkId> for NetworkSet {
    fn from_iter<I: IntoIterator<Item = NetworkId>>(networks: I) -> Self {
        Self(networks.into_iter().fold(0, |set, network| set | 1 << network.0))
    }
}

impl Component {
    pub fn is_ucx(self) -> bool {
        matches!(self, Self::Ucx | Self::UcxShm | Self::UcxTcp | Self::UcxRc | Self::UcxDc | Self::UcxUd)
    }
}
