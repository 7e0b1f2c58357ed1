//! The upstream components that are modelled.

use crate::NetworkId;
use crate::stack::TlSet;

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
    RxmTcp,
    RxmVerbs,
    Sockets,
    BtlTcp,
    Session,
    /// A user's own transport.
    Carrier,
}

/// The transports that a UCX worker opened, and their devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UcxOffer {
    pub tls: TlSet,
    pub adapter: Option<NetworkId>,
    pub address: Option<Address>,
}

/// What a rank advertises for TCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub network: NetworkId,
    /// It is that of a local bridge, not of the network's own device.
    pub stray: bool,
}
