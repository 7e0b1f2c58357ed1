//! Where calls come from.

use rankfall_sim::Time;

use super::Communicators;
use crate::call::{Call, Caller, Completion, Reply, Transfer};
use crate::data::Memory;
use crate::{End, Envelope, Rank, RequestId};

/// A source of calls for every rank of a job.
#[allow(unused_variables)]
pub trait Program: Memory {
    /// What a rank does before `MPI_Init`: it computes, and is asked again; or it exits, crashes, or makes that call.
    fn begin(&mut self, rank: Rank, now: Time) -> Call {
        Call::Init
    }

    /// The rank's next call, given what its last one returned. The first reply is that of `MPI_Init`.
    fn next(&mut self, rank: Rank, reply: &Reply, now: Time, comms: &mut Communicators) -> Call;

    /// How the rank ends, once `MPI_Finalize` has returned.
    fn finish(&mut self, rank: Rank, now: Time) -> End {
        End::Exited(0)
    }

    /// Those that the rank's present call names, each once. They stay the same until the call returns.
    fn requests(&self, rank: Rank) -> &[RequestId];

    /// A wait or a test has found the request at this index over, and has freed it.
    fn completed(&mut self, rank: Rank, index: usize, completion: Completion);

    /// What a nonblocking agreement or shrink has come to. Its request is about to complete.
    fn decided(&mut self, rank: Rank, request: RequestId, decision: Reply, comms: &Communicators) {}

    /// An active message has reached a rank that is in MPI. It gives the messages that answer it.
    fn serve(&mut self, envelope: &Envelope) -> Vec<Transfer> {
        Vec::new()
    }

    /// Whether the present call returns its errors, if the program decides that and not the scenario.
    fn returns_errors(&self, rank: Rank) -> Option<bool> {
        None
    }

    /// The function that the rank is in, if one function may make several calls. Such a program makes its own
    /// [`Call::Enter`].
    fn function(&self, rank: Rank) -> Option<&'static str> {
        None
    }

    /// What its user would say that the rank is doing, which is slow to find out.
    fn caller(&mut self, rank: Rank, call: Call) -> Option<Caller> {
        None
    }

    /// Why the run means nothing, if the program could not be run to its end.
    fn failure(&self) -> Option<String> {
        None
    }

    /// Its calls so far, if it can loop for ever on calls that end at once, dozens of which share one event.
    fn unbounded_calls(&self) -> u64 {
        0
    }

    /// The bytes of data that it holds for messages.
    fn footprint(&self) -> usize {
        0
    }

    /// The rank may soon be asked for a call: a chance to bring its state into the cache.
    fn prefetch(&self, rank: Rank) {}
}
