//! What the commands need to run real programs.

mod flags;
mod mpicc;
mod mpirun;
mod search;
mod snapshot;

use std::sync::{Arc, Once};
use std::time::Duration;

use rankfall_models::Rank;

pub use self::mpicc::mpicc;
pub use self::mpirun::mpirun;
use super::output;
use crate::Error;
use crate::program::process::{Binary, Runner};
use crate::program::{Permit, Place};

/// A program's absolute path, and the stack for it if none is named.
pub fn find(program: &str) -> Result<(String, &'static str), Error> {
    let binary = Binary::inspect(program.as_ref(), &Default::default()).map_err(|it| Error::input(it.why))?;
    Ok((binary.path.to_string_lossy().into(), binary.usual_stack()))
}

pub fn permit(place: Place, patience: Duration, debugged: Option<Rank>) -> Result<Arc<dyn Permit>, Error> {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| output::warn(Runner::warning()));
    if debugged.is_some() {
        // Ctrl-C is for gdb.
        _ = ctrlc::set_handler(|| {});
    }
    Ok(Arc::new(Runner::new(place, patience, Vec::new()).debugging(debugged)))
}
