//! Where calls come from.

use rankfall_sim::Time;

use super::Communicators;
use crate::{Call, Envelope, Rank, Reply, Token};

/// A source of calls for every rank of a job.
pub trait Program {
    /// The rank's next call, given what its last one returned. The first reply is that of `MPI_Init`.
    fn next(&mut self, rank: Rank, reply: Reply, now: Time, comms: &mut Communicators) -> Call;

    /// The rank may soon be asked for a call: a chance to bring its state into the cache.
    fn warm(&self, _rank: Rank) {}

    /// A receive that was given a token is complete.
    fn received(&mut self, _receive: Token, _envelope: &Envelope) {}
}
