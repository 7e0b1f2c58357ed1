//! What a rank can do outside any communicator.

use std::any::type_name;
use std::time::Duration;

use rankfall_models::{Bytes, Call};
use rankfall_sim::{Delay, Id, Purpose, Span};

use super::Comm;
use crate::program::{Record, span};

/// One process of the job, as its [program](crate::Scenario::program) sees it. Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct Rank {
    world: Comm,
}

impl Rank {
    pub(super) fn new(world: Comm) -> Self {
        Self { world }
    }

    /// `MPI_COMM_WORLD`
    pub fn world(&self) -> Comm {
        self.world.clone()
    }

    /// Its number in the job, by which faults, logs and errors name it. No shrink or split changes it.
    pub fn id(&self) -> usize {
        self.world.caller.rank.index()
    }

    /// Simulated time since the launch.
    pub fn now(&self) -> Duration {
        self.world.caller.has_read_clock.set(true);
        Duration::from_nanos(self.world.caller.job.now.get().0)
    }

    /// The next of this rank's random numbers, which the run's seed decides.
    pub fn random(&self) -> u64 {
        const OWN: Purpose = Purpose::named("the program's own");
        let caller = &self.world.caller;
        caller.job.random.word(OWN, caller.rank.into(), caller.draws.replace(caller.draws.get() + 1))
    }

    /// Stays outside MPI for that long, so makes no progress. The program's own code takes no simulated time.
    pub async fn compute(&self, time: Duration) {
        _ = self.world.caller.call(Call::Compute(Delay::exactly(span(time)))).await;
    }

    /// Touches and keeps so many bytes of its node's simulated memory.
    pub async fn allocate(&self, bytes: u64) {
        _ = self.world.caller.call(Call::Allocate(Bytes(bytes), Span::ZERO)).await;
    }

    /// `MPI_Abort`
    pub async fn abort(&self, code: i32) -> ! {
        _ = self.world.caller.call(Call::Abort(code)).await;
        unreachable!("an abort is never answered")
    }

    /// Keeps a value for [`Report::records`](crate::Report::records), even if the rank dies later.
    pub fn record<T: Send + Sync + 'static>(&self, value: T) {
        let record = Record { rank: self.id(), value: Box::new(value), type_name: type_name::<T>() };
        self.world.caller.job.notes.borrow_mut().records.push(record);
    }
}
