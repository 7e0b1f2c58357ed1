//! The sentence for each error in a transport or in the library.

use super::Run;
use rankfall_models::component::Component;
use rankfall_models::errno::Errno;
use rankfall_models::happening::Trouble;
use rankfall_models::profile::Profile;
use rankfall_models::{Rank, Resource};

impl Run {
    pub(super) fn trouble(&self, rank: Rank, component: Component, trouble: Trouble) -> String {
        let by = name(component, self.model.profile());
        let what = match trouble {
            Trouble::NoPmi => "finds no PMI server that it can speak to".into(),
            Trouble::NoProvider => "finds no allowed provider that has a device".into(),
            Trouble::BadComponentList => "is given a list of components that it cannot use".into(),
            Trouble::Unavailable { .. } => "is told to use a transport or device that its node lacks".into(),
            Trouble::NoDevices => "is left with no transport that can carry messages".into(),
            Trouble::QueryFailed(network) => {
                format!("cannot query {}, and leaves it out", self.device(network))
            }
            Trouble::NoCredentials(network) => {
                format!("has no VNI or key for {}, and cannot open it", self.device(network))
            }
            Trouble::NoWorker => "cannot use UCX, so Open MPI goes on without it".into(),
            Trouble::NoSuchGid(network) => {
                format!("is given a GID index that {} lacks, and leaves it out", self.device(network))
            }
            Trouble::UnroutedGid(network) => {
                format!("is given a GID of {} that routers do not carry", self.device(network))
            }
            Trouble::GidsDiffer { peer, network } => {
                format!(
                    "cannot address {} over {}: only one of them has a link-local GID",
                    self.who(peer),
                    self.device(network)
                )
            }
            Trouble::NoAuxiliary { peer } => {
                format!("chooses RC for {}, but is allowed no UD to connect it by", self.who(peer))
            }
            Trouble::OtherSubnet { peer, network } => {
                format!("refuses {}, whose {} is in another subnet", self.who(peer), self.device(network))
            }
            Trouble::OutOfMatchEntries { wanted, limit } => {
                format!(
                    "brings its node to {wanted} posted receives and unexpected messages, and the adapter can match {limit}"
                )
            }
            Trouble::QueueOverflow { events, limit } => {
                format!(
                    "has a queue for {limit} events, and since it last polled their count has reached {events}"
                )
            }
            Trouble::TagTooLarge(tag) => {
                format!(
                    "gives the tag {}, and the library's largest is {}",
                    tag.0,
                    self.model.profile().library.largest_tag
                )
            }
            Trouble::Exhausted(resource) => format!("cannot open {by} for want of {}", plural(resource)),
            Trouble::CannotActivate => format!("cannot activate {by} for want of descriptors"),
            Trouble::SegmentTooLarge { wanted } => format!("cannot make its shared segment of {wanted}"),
            Trouble::CannotAttach { peer } => format!("cannot attach the shared memory of rank {peer}"),
            Trouble::NoLane { peer, .. } if peer == rank => {
                "has no allowed transport that reaches itself".into()
            }
            Trouble::NoLane { peer, .. } => {
                format!("has no allowed transport that reaches {}", self.who(peer))
            }
            Trouble::ProvidersDiffer { peer, .. } => {
                format!("cannot use the address of {}, which chose another provider", self.who(peer))
            }
            Trouble::CannotPin { size } => format!("cannot pin a buffer of {size}"),
            Trouble::CmaRead { peer, errno, asked, .. } => {
                let result = match errno {
                    None => "gets fewer bytes than it asked for".into(),
                    Some(Errno::NoSuchProcess) => "the kernel sees no such process".into(),
                    Some(errno) => format!("the kernel refuses ({errno})"),
                };
                format!("reads {asked} straight from rank {peer}'s memory, and {result}")
            }
            Trouble::Connect { peer, network, errno } => {
                format!("cannot connect to {} over {} ({errno})", self.who(peer), self.device(network))
            }
            Trouble::Accept { peer, errno } => format!("cannot accept rank {peer}'s connection ({errno})"),
            Trouble::Disconnected { peer, errno: Errno::NotConnected } => {
                format!("is in the middle of a message from {} when the connection closes", self.who(peer))
            }
            Trouble::Disconnected { peer, errno } => {
                format!("loses its connection to {} ({errno})", self.who(peer))
            }
            Trouble::WriteFailed { peer, errno } => {
                format!("cannot write to its connection to {} ({errno})", self.who(peer))
            }
            Trouble::RetriesExceeded { peer, network }
                if !self.model.spec().cluster.networks[network].medium.has_verbs() =>
            {
                format!(
                    "is told that its message to {} over {} cannot be delivered",
                    self.who(peer),
                    self.device(network)
                )
            }
            Trouble::RetriesExceeded { peer, network } => {
                format!("loses its queue pair to {} over {}", self.who(peer), self.device(network))
            }
            Trouble::FlushUnanswered { peer } => format!(
                "flushes its endpoint to {}, which the library has already put in the launcher's fence, where it answers nothing",
                self.who(peer)
            ),
            Trouble::Unreachable { peer, .. } => {
                format!("has tried every path to {}, and gives up", self.who(peer))
            }
            Trouble::Truncated { peer, sent, room } => {
                format!("has room for {room}, and rank {peer} sends {sent}")
            }
            Trouble::InvalidRank => "names a rank that its communicator does not have".into(),
            Trouble::Rejected(class) => format!("makes a call that MPI refuses with {}", class.name),
            Trouble::PeerFailed { peer } => format!("needs rank {peer}, which is known to have failed"),
            Trouble::Revoked => "uses a communicator that has been revoked".into(),
        };
        format!("Rank {rank} {what}.")
    }
}

fn name(component: Component, profile: &Profile) -> String {
    let name = match component {
        Component::Library => "the MPI library",
        Component::Shm | Component::UcxShm => "its shared memory",
        Component::Ucx => "UCX",
        Component::UcxTcp => "UCX's TCP endpoints",
        Component::UcxRc => "its RC endpoints",
        Component::UcxDc => "its DC endpoints",
        Component::UcxUd => "its UD endpoint",
        Component::Provider(provider) if !provider.uses_sockets(&profile.ofi) => {
            return format!("an endpoint of {provider}");
        }
        Component::Provider(_) | Component::BtlTcp => "a socket",
        Component::Session | Component::Carrier => "its transport",
    };
    name.into()
}

fn plural(resource: Resource) -> &'static str {
    match resource {
        Resource::Memory => "memory",
        Resource::DevShm => "room in /dev/shm",
        Resource::Descriptors => "descriptors",
        Resource::Pinned => "pinned memory",
        Resource::QueuePairs => "queue pairs",
    }
}
