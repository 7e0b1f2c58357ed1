//! One profile for each release, as data, and the words that each prints.
//!
//! A profile is a TOML file in `profiles/`. It inherits from another and states what changed, under
//! `[observed]`, `[upstream]` or `[assumed]`. No machine sees which file its values came from.

mod layers;
mod policy;
mod profile;
mod tls;
mod variables;
pub(crate) mod wording;

pub use layers::{Description, Setting, Source, describe, has_own_launcher, names};
pub(crate) use layers::{resolve, returning_errors};
pub use policy::POLICIES;
pub(crate) use profile::{
    Channel, Cma, Connected, OnTerm, Profile, Provider, Reaction, Selection, SharedMemory, StatusRule,
};
pub(crate) use tls::{Tl, TlSet};
pub use variables::VARIABLES;
pub(crate) use variables::{Choices, Fabrics, Filter, apply};
