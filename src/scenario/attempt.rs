//! Runs with other faults than the file's, as a search makes them.

use std::sync::Arc;

use rankfall_models::spec::Fault;
use rankfall_models::{Budget, Model, OverBudget, Property, Recorder, Vocabulary};

use super::Scenario;
use crate::Report;
use crate::own::OwnCode;

impl Scenario {
    /// `model` is this scenario's, already compiled.
    pub(crate) fn attempt(
        &self,
        model: &Model,
        (seed, faults): (u64, &[Fault]),
        budget: Budget,
        recorder: Option<Recorder<'_>>,
    ) -> Result<Report, OverBudget> {
        let (run, notes) = self.code.run(model, (seed, faults), budget, recorder)?;
        let mut report = Report { notes, ..Report::new(self.clone(), run) };
        self.code.judge(&mut report);
        Ok(report)
    }

    /// Another file in its place, with no variant or override.
    pub(crate) fn rewritten(&self, name: &str, text: String) -> Self {
        Self { code: self.code.clone(), ..Self::unchecked(name, text) }
    }

    /// Whether it runs Rust that no file holds.
    pub(crate) fn has_own_code(&self) -> bool {
        !self.code.is_empty()
    }

    pub(crate) fn code(&self) -> &OwnCode {
        &self.code
    }

    pub(crate) fn with_code(mut self, change: impl FnOnce(&mut OwnCode)) -> Self {
        change(&mut self.code);
        Self { checked: Arc::default(), ..self }
    }

    /// The names of those that its runs are judged by.
    pub(crate) fn properties(&self) -> Vec<&'static str> {
        Property::ALL.iter().map(|property| property.name()).chain(self.code.properties()).collect()
    }
}
