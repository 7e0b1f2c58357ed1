//! All that the runs of one scenario share.

use rankfall_sim::Dense;

use crate::faults::Fault;
use crate::profile::{Profile, ReadVariables};
use crate::spec::Spec;
use crate::topology::Topology;
use crate::{Bytes, Choices, NetworkId};

/// What `benches/counts.rs` measures for a job that sends nothing, with room to spare.
const PER_RANK: Bytes = Bytes(850);
const PER_NODE: Bytes = Bytes(300);

pub struct Setup {
    pub spec: Spec,
    pub profile: Profile,
    pub read_variables: ReadVariables,
    pub topologies: Dense<NetworkId, Topology>,
}

impl Setup {
    /// What one run needs before any message is sent.
    pub fn footprint(&self) -> Bytes {
        PER_RANK * self.spec.job.ranks.into() + PER_NODE * self.spec.busy_nodes().into()
    }
}

/// All that decides one run of a [`Setup`].
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub seed: u64,
    pub faults: &'a [Fault],
    pub choices: &'a Choices,
}
