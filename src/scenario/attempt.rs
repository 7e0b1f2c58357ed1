//! Runs with other faults than the file's, as a search makes them.

use std::sync::Arc;

use rankfall_models::{Budget, Inputs, OverBudget, Property, Recorder, Vocabulary};
use rankfall_stacks::Model;

use super::Scenario;
use crate::Report;
use crate::user_code::UserCode;

impl Scenario {
    /// `model` is this scenario's, already compiled.
    pub(crate) fn attempt(
        &self,
        model: &Model,
        inputs: Inputs,
        budget: Budget,
        recorder: Option<Recorder<'_>>,
    ) -> Result<Report, OverBudget> {
        let (run, notes) = self.code.run(model, inputs, budget, recorder)?;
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

    pub(crate) fn code(&self) -> &UserCode {
        &self.code
    }

    pub(crate) fn with_code(mut self, change: impl FnOnce(&mut UserCode)) -> Self {
        change(&mut self.code);
        Self { checked: Arc::default(), ..self }
    }

    /// The names of those that its runs are judged by.
    pub(crate) fn properties(&self) -> Vec<&'static str> {
        let built_in = Property::ALL.iter().filter(|&&property| self.code.is_judged_by(property));
        built_in.map(|property| property.name()).chain(self.code.properties()).collect()
    }
}
