//! Runs with other faults than the file's, as a search makes them.

use rankfall_models::spec::Fault;
use rankfall_models::{Budget, Extras, Model, OverBudget, Property, Recorder, Vocabulary};

use super::Scenario;
use crate::Report;

impl Scenario {
    /// `model` is this scenario's, already compiled.
    pub(crate) fn attempt(
        &self,
        model: &Model,
        (seed, faults): (u64, &[Fault]),
        budget: Budget,
        recorder: Option<Recorder<'_>>,
    ) -> Result<Report, OverBudget> {
        let run = model.run_with(seed, faults, budget, Extras { recorder, ..Extras::default() })?;
        Ok(Report::new(self.clone(), run))
    }

    /// Another file in its place, with no variant or override.
    pub(crate) fn rewritten(&self, name: &str, text: String) -> Self {
        Self::unchecked(name, text)
    }

    /// Whether it runs Rust that no file holds.
    pub(crate) fn has_own_code(&self) -> bool {
        false
    }

    /// The names of those that its runs are judged by.
    pub(crate) fn properties(&self) -> Vec<&'static str> {
        Property::ALL.iter().map(|property| property.name()).collect()
    }
}
