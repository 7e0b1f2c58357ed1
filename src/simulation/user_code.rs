//! The user's own Rust in a run: a program for the ranks, a transport under them, and properties over the result.

use std::cell::Cell;

use rankfall_models::spec::Spec;
use rankfall_models::{Budget, Carrier, CutShort, Extras, Inputs, Program, Recorder};
use rankfall_stacks::{Model, Run};

use super::{property, transport};
use crate::program::{Notebook, Notes, rust};

#[derive(Clone, Default)]
pub(crate) struct UserCode {
    pub(super) program: Option<rust::Main>,
    pub(super) transport: Option<transport::Maker>,
    pub(super) properties: Vec<(&'static str, property::Judge)>,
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
    pub(super) fn acts(&self) -> bool {
        self.has_program() || self.has_transport()
    }

    pub fn run(
        &self,
        model: &Model,
        inputs: Inputs,
        budget: Budget,
        recorder: Option<Recorder<'_>>,
    ) -> Result<(Run, Notes), CutShort> {
        let notes = Notebook::default();
        // A check may run the job again without a fault, and what is noted then belongs to no report.
        let (for_program, for_transport) = (Cell::new(notes.clone()), Cell::new(notes.clone()));
        let program = self.program.as_ref().map(|main| {
            move |_: &Spec, seed| -> Box<dyn Program> {
                Box::new(rust::Driver::new(main.clone(), model, seed, for_program.take()))
            }
        });
        let carrier = (self.transport.as_ref())
            .map(|make| move || -> Box<dyn Carrier> { make(model.spec(), for_transport.take()) });
        let extras = Extras {
            program: program.as_ref().map(|make| make as _),
            carrier: carrier.as_ref().map(|make| make as _),
            recorder: recorder.map(|recorder| recorder as _),
            ..Extras::default()
        };
        Ok((model.run(inputs, budget, extras)?, notes.take()))
    }
}
