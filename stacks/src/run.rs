//! Running a model.

use rankfall_models::spec::Spec;
use rankfall_models::{Budget, CutShort, Extras, Inputs, Program};

use crate::{Model, Processes, Run};

impl Model {
    pub fn run(&self, inputs: Inputs, budget: Budget, extras: Extras) -> Result<Run, CutShort> {
        let ran = match self.processes().map_err(CutShort::Program)? {
            None => rankfall_models::run(self.setup(), inputs, budget, extras),
            Some(processes) => {
                let make = |_: &Spec, _| -> Box<dyn Program> { processes.start(self, inputs) };
                let (recorder, forbids_reruns) = (extras.recorder, !processes.may_run_again());
                rankfall_models::run(
                    self.setup(),
                    inputs,
                    budget,
                    Extras { program: Some(&make), carrier: None, recorder, forbids_reruns },
                )
            }
        };
        ran.map(|(history, verdicts)| Run::new(self.clone(), history, verdicts))
    }

    pub fn may_run_again(&self) -> bool {
        self.processes().ok().flatten().is_none_or(Processes::may_run_again)
    }
}
