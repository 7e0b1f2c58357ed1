//! What a failed call gives a program.

use rankfall_models::{Failure, Rank};
use rankfall_sim::Id;

/// Why a call of MPI failed.
///
/// A program sees one only if `job.errors` is `"return"` or `"ulfm"`. By default the job aborts instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum MpiError {
    /// `MPI_ERR_PROC_FAILED`, with the [`id`](crate::Rank::id) of a dead rank that the call needed.
    #[error("rank {0} has failed")]
    ProcessFailed(usize),
    /// `MPI_ERR_REVOKED`
    #[error("the communicator is revoked")]
    Revoked,
    /// `MPI_ERR_RANK`
    #[error("the communicator has no such rank")]
    InvalidRank,
    /// `MPI_ERR_OTHER`, such as a connection that could not be made.
    #[error("the transport has failed")]
    Other,
}

impl MpiError {
    pub(super) fn of(failure: Failure) -> Self {
        match failure {
            Failure::ProcessFailed(rank) => Self::dead(rank),
            Failure::Revoked => Self::Revoked,
            Failure::InvalidRank => Self::InvalidRank,
            // A program's receives have room for anything.
            Failure::Truncated | Failure::Other => Self::Other,
        }
    }

    pub(super) fn dead(rank: Rank) -> Self {
        Self::ProcessFailed(rank.index())
    }
}
