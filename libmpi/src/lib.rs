//! The MPI library that real programs load, and the protocol that it speaks with the simulator.
//!
//! This crate is internal: any release may change it. Depend on `rankfall`.
//!
//! The build script compiles these sources a second time, with `--cfg loaded`, into the shared library. It calls the
//! compiler itself, so nothing here may use another crate.

#[cfg(all(feature = "carried", runs_programs))]
pub mod host;
#[cfg(all(any(loaded, clippy), runs_programs))]
pub mod library; // Clippy alone sees it as part of this crate.
#[cfg(runs_programs)]
pub mod pages;
pub mod protocol;
pub mod reduction;
#[cfg(runs_programs)]
pub mod sys;

/// With its code and its text in each [`Abi`](protocol::Abi).
pub struct ErrorClass {
    pub name: &'static str,
    pub codes: [i32; 3],
    pub texts: [&'static str; 3],
}

impl ErrorClass {
    pub fn named(name: &str) -> Option<&'static Self> {
        ERROR_CLASSES.iter().find(|class| class.name == name)
    }
}

include!(concat!(env!("OUT_DIR"), "/names.rs"));
