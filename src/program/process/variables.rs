//! What a launcher tells each rank in its environment.

use rankfall_libmpi::protocol::{IDENTITY_VARIABLE, Identity};
use rankfall_models::Rank;
use rankfall_models::spec::Spec;

/// Any binary runs on any stack, so a rank has both Hydra's and Open MPI's.
pub const NAMES: [&str; 11] = [
    IDENTITY_VARIABLE,
    "PMI_RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "MPI_LOCALRANKID",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_NODE_RANK",
    "MPI_LOCALNRANKS",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
];

/// Each as `NAME=value`.
pub fn of(spec: &Spec, identity: &Identity) -> Vec<String> {
    let (rank, size) = (Rank(identity.rank), spec.job.ranks);
    let (local, on_node) = (spec.local_index(rank), spec.count_on(spec.node_of(rank)));
    let numbers = [rank.0, rank.0, rank.0, size, size, local, local, local, on_node, on_node];
    let values = [identity.to_string()].into_iter().chain(numbers.map(|number| number.to_string()));
    NAMES.iter().zip(values).map(|(name, value)| format!("{name}={value}")).collect()
}
