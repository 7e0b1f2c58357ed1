//! A run to watch: as a page that plays it ([`html`]), and as a trace for Perfetto ([`trace`]).
//!
//! A run is deterministic, so it is repeated with a recorder once its chain is known. The chain says which
//! ranks ([`focus`]) and which moments ([`thinned`]) are worth keeping. A real program runs only once, so all of
//! its run is kept instead.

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

pub use self::{html::html, trace::trace};
use crate::error::cut_short;
use crate::{Error, Report};

fn repeat(
    report: &Report,
    budget: Budget,
    mut recorder: impl FnMut(Time, &Observation),
) -> Result<(), Error> {
    let run = &report.run;
    if let Some(observations) = &report.notes.observations {
        observations.iter().for_each(|(time, observation)| recorder(*time, observation));
        return Ok(());
    }
    let extras = Extras { recorder: Some(&mut recorder), ..Extras::default() };
    let again = run.model.run(run.inputs(), budget, extras).map_err(cut_short)?;
    assert_eq!(again.digest, run.digest, "a recorder must not change a run");
    Ok(())
}
