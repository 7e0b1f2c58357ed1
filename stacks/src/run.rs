//! Running a model.

use rankfall_models::{Budget, Extras, Inputs, OverBudget};

use crate::{Model, Run};

impl Model {
    pub fn run(&self, inputs: Inputs, budget: Budget, extras: Extras) -> Result<Run, OverBudget> {
        rankfall_models::run(self.setup(), inputs, budget, extras)
            .map(|(history, verdicts)| Run::new(self.clone(), history, verdicts))
    }
}
