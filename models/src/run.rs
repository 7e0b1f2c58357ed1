//! One run, with its verdicts.

use crate::checks::Hindsight;
use crate::spec::Fault;
use crate::world::{can_allocate, simulate};
use crate::{Budget, Extras, History, Inputs, OverBudget, Setup, Verdicts};

pub fn run(
    setup: &Setup,
    inputs: Inputs,
    budget: Budget,
    extras: Extras,
) -> Result<(History, Verdicts), OverBudget> {
    let needed = setup.footprint();
    if needed > budget.memory {
        return Err(OverBudget::Memory { needed, limit: budget.memory });
    }
    if !can_allocate(needed) {
        return Err(OverBudget::Allocation { needed });
    }
    let Extras { program, carrier, .. } = extras;
    let (run, monitors) = simulate(setup, inputs, budget, extras)?;
    // A job that is still going after this much more work has not failed in the same way.
    let budget = Budget { events: budget.events.min(run.stats.events * 2 + 2_000_000), ..budget };
    let rerun = |faults: &[Fault]| {
        let extras = Extras { program, carrier, recorder: None };
        simulate(setup, Inputs { faults, ..inputs }, budget, extras).ok().map(|(run, _)| run.outcome)
    };
    let verdicts = Hindsight { setup, run: &run, monitors: &monitors, rerun: &rerun }.verdicts();
    Ok((run, verdicts))
}
