//! A run to watch: as a page that plays it ([`html`]), and as a trace for Perfetto ([`trace`]).
//!
//! A run is deterministic, so it is repeated with a recorder once its chain is known. The chain says which
//! ranks ([`focus`]) and which moments ([`thinned`]) are worth keeping.

mod cluster;
mod conditions;
mod data;
mod focus;
mod html;
mod recording;
mod steps;
mod thinned;
mod trace;

use rankfall_models::{Budget, Extras, Observation};
use rankfall_sim::Time;
use rankfall_stacks::Run;

pub use self::{html::html, trace::trace};
use crate::Error;
use crate::error::over_budget;

fn repeat(run: &Run, budget: Budget, mut recorder: impl FnMut(Time, &Observation)) -> Result<(), Error> {
    let extras = Extras { recorder: Some(&mut recorder), ..Extras::default() };
    let again = run.model.run(run.inputs(), budget, extras).map_err(over_budget)?;
    assert_eq!(again.digest, run.digest, "a recorder must not change a run");
    Ok(())
}
