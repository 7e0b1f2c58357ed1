//! The user's own Rust in a run: a program for the ranks, a transport under them, and properties over the result.

mod property;
mod transport;

use std::cell::Cell;
use std::sync::Arc;

use rankfall_models::spec::Spec;
use rankfall_models::{Budget, Carrier, Extras, Inputs, OverBudget, Program, Recorder};
use rankfall_stacks::{Model, Run};

pub use self::property::Judgement;
pub use self::transport::{Packet, Transport, Wire};
use crate::program::{Notebook, Notes, rust};
use crate::{MpiError, Rank, Report, Scenario};

#[derive(Clone, Default)]
pub(crate) struct UserCode {
    program: Option<rust::Main>,
    transport: Option<transport::Maker>,
    properties: Vec<(&'static str, property::Judge)>,
}

impl Scenario {
    /// Makes every rank run this async function in place of the scenario's steps.
    ///
    /// It is called once `MPI_Init` has returned. When it gives `Ok` the rank calls `MPI_Finalize`; when it gives
    /// an error the rank exits with status 1. It must be deterministic, and may await nothing but the calls of
    /// [`Rank`] and [`Comm`].
    ///
    /// Runs are then judged by two more properties. `no-panic` breaks when the program panics, as a failed
    /// `assert!` does. `recovers` breaks when, under ULFM, it gives up on a dead rank or a revoked communicator.
    ///
    /// ```
    /// use rankfall::Scenario;
    ///
    /// let scenario = Scenario::parse("cluster.nodes = 4\njob.stack = 'mpich-4.0'")?.program(|rank| async move {
    ///     let world = rank.world();
    ///     assert_eq!(world.allreduce_sum(world.rank()).await?, 0 + 1 + 2 + 3);
    ///     Ok(())
    /// });
    /// scenario.run(1)?.assert();
    /// # Ok::<(), rankfall::Error>(())
    /// ```
    #[must_use]
    pub fn program<F>(self, main: impl Fn(Rank) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), MpiError>> + 'static,
    {
        self.with_code(|code| code.program = Some(Arc::new(move |rank| Box::pin(main(rank)))))
    }

    /// Carries every message between two nodes over a [`Transport`] of your own. `new` makes one for each rank.
    #[must_use]
    pub fn transport<T: Transport>(self, new: impl Fn() -> T + Send + Sync + 'static) -> Self {
        self.with_code(|code| code.transport = Some(transport::maker(new)))
    }

    /// Adds a property, by which every run is judged once it has ended.
    ///
    /// It breaks when `judge` panics, as a failed `assert!` does, or gives a [`Judgement`] that says so.
    ///
    /// ```
    /// use rankfall::{Outcome, Scenario};
    ///
    /// let scenario = Scenario::parse("job.stack = 'reference'")?
    ///     .property("is-quick", |report| report.time().as_secs() < 5)
    ///     .property("is-quiet", |report| (report.outcome() == Outcome::Completed).then(|| report.log().is_empty()));
    /// assert_eq!(scenario.run(1)?.violations(), []);
    /// # Ok::<(), rankfall::Error>(())
    /// ```
    #[must_use]
    pub fn property<J: Judgement>(
        self,
        name: &'static str,
        judge: impl Fn(&Report) -> J + Send + Sync + 'static,
    ) -> Self {
        self.with_code(|code| code.properties.push((name, property::judge(judge))))
    }
}

impl UserCode {
    pub fn is_empty(&self) -> bool {
        !self.acts() && self.properties.is_empty()
    }

    pub fn has_program(&self) -> bool {
        self.program.is_some()
    }

    pub fn has_transport(&self) -> bool {
        self.transport.is_some()
    }

    /// Whether it takes part in a run, and does not only judge it.
    fn acts(&self) -> bool {
        self.has_program() || self.has_transport()
    }

    pub fn run(
        &self,
        model: &Model,
        inputs: Inputs,
        budget: Budget,
        recorder: Option<Recorder<'_>>,
    ) -> Result<(Run, Notes), OverBudget> {
        let notes = Notebook::default();
        // A check may run the job again without a fault, and what is noted then belongs to no report.
        let (for_program, for_transport) = (Cell::new(notes.clone()), Cell::new(notes.clone()));
        let program = self.program.as_ref().map(|main| {
            move |spec: &Spec, seed| -> Box<dyn Program> {
                Box::new(rust::Driver::new(main.clone(), spec, seed, for_program.take()))
            }
        });
        let carrier = (self.transport.as_ref())
            .map(|make| move || -> Box<dyn Carrier> { make(model.spec(), for_transport.take()) });
        let extras = Extras {
            program: program.as_ref().map(|make| make as _),
            carrier: carrier.as_ref().map(|make| make as _),
            recorder: recorder.map(|recorder| recorder as _),
        };
        Ok((model.run(inputs, budget, extras)?, notes.take()))
    }
}
