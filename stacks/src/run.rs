//! Running a model.

use rankfall_models::{Budget, CutShort, Extras, Inputs};

use crate::{Model, Processes, Run};

impl Model {
    pub fn run(&self, inputs: Inputs, budget: Budget, extras: Extras) -> Result<Run, CutShort> {
        match self.processes().map_err(CutShort::Program)? {
            None => self.simulate(inputs, budget, extras),
            Some(processes) => {
                Ok(Run::from_parts(self.clone(), processes.run(self, inputs, budget, extras.recorder)?))
            }
        }
    }

    /// With the program that `extras` has, or the steps.
    pub fn simulate(&self, inputs: Inputs, budget: Budget, extras: Extras) -> Result<Run, CutShort> {
        let (history, verdicts) = rankfall_models::run(self.setup(), inputs, budget, extras)?;
        Ok(Run::new(self.clone(), history, verdicts))
    }

    pub fn may_run_again(&self) -> bool {
        self.processes().ok().flatten().is_none_or(Processes::may_run_again)
    }
}
