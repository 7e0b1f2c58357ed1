//! One run, with its verdicts.

use crate::blame::{self, Reruns};
use crate::checks::Hindsight;
use crate::world::{can_allocate, simulate};
use crate::{Budget, CutShort, Extras, History, Inputs, Setup, Verdicts};

pub fn run(
    setup: &Setup,
    inputs: Inputs,
    budget: Budget,
    extras: Extras,
) -> Result<(History, Verdicts), CutShort> {
    let needed = setup.footprint();
    if needed > budget.memory {
        return Err(CutShort::Memory { needed, limit: budget.memory });
    }
    if !can_allocate(needed) {
        return Err(CutShort::Allocation { needed });
    }
    let Extras { program, carrier, forbids_reruns, .. } = extras;
    let (mut run, monitors) = simulate(setup, inputs, budget, extras)?;
    // A job that is still going after this much more work has not failed in the same way.
    let budget = Budget { events: budget.events.min(run.stats.events * 2 + 2_000_000), ..budget };
    let reruns = Reruns {
        setup,
        inputs,
        budget,
        program,
        carrier,
        are_forbidden: forbids_reruns,
        made: Default::default(),
    };
    blame::confirm(&mut run, &reruns);
    let verdicts = Hindsight { setup, run: &run, monitors: &monitors, reruns: &reruns }.verdicts();
    Ok((run, verdicts))
}
