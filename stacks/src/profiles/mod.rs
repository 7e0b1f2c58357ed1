//! One profile for each release, as data.
//!
//! A profile is a TOML file in `releases/`. It inherits from another and states what changed, under
//! `[observed]`, `[upstream]` or `[assumed]`. No machine sees which file its values came from.

mod layers;
mod policy;
mod variables;

pub use layers::{Description, Setting, Source, describe, has_own_launcher, names, usual_ucx};
pub(crate) use layers::{Release, resolve, returning_errors};
pub use policy::POLICIES;
pub use variables::VARIABLES;
pub(crate) use variables::apply;
