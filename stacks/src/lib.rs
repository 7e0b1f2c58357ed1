//! The MPI stacks of rankfall: each release's profile, the words that it prints, and the story of a run.
//!
//! This crate is internal: any release may change it. Depend on `rankfall`.

mod conduct;
mod error;
mod model;
pub mod profiles;
mod run;
mod story;
mod wording;

pub use conduct::{CallSite, Conduct};
pub use error::SpecError;
pub use model::{Model, Processes};
pub use story::capitalized;
pub use story::{Link, Phrase, Run, Scene, Wait};
pub use wording::{Log, LogLine};
