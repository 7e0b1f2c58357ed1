//! Where calls come from.

use rankfall_sim::Time;

use super::Communicators;
use crate::call::{Call, Completion, Reply};
use crate::data::Memory;
use crate::{Rank, RequestId};

/// A source of calls for every rank of a job.
pub trait Program: Memory {
    /// The rank's next call, given what its last one returned. The first reply is that of `MPI_Init`.
    fn next(&mut self, rank: Rank, reply: &Reply, now: Time, comms: &mut Communicators) -> Call;

    /// Those that the rank's present call names, each once. They stay the same until the call returns.
    fn requests(&self, rank: Rank) -> &[RequestId];

    /// A wait or a test has found the request at this index over, and has freed it.
    fn completed(&mut self, rank: Rank, index: usize, completion: Completion);

    /// Its calls so far, if it can loop for ever on calls that end at once, dozens of which share one event.
    fn unbounded_calls(&self) -> u64 {
        0
    }

    /// The rank may soon be asked for a call: a chance to bring its state into the cache.
    fn prefetch(&self, _rank: Rank) {}
}
