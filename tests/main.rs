//! The one test binary. Each module tests a topic through the public library or the command.

#[macro_use]
mod snapshot;

mod any_job;
mod bad_input;
mod campaign;
mod causes;
mod check;
mod choices;
mod clusters;
mod commands;
mod components;
mod degradation;
mod determinism;
mod diagnose;
mod docs;
mod expectations;
mod fabric;
mod faults;
mod files;
mod findings;
mod import;
mod incidents;
mod job;
mod known;
mod launcher;
mod launches;
mod layers;
mod library;
mod loops;
mod matching;
mod overrides;
#[cfg(feature = "planted-bugs")]
mod planted;
#[cfg(runs_programs)]
mod programs;
mod random;
mod recorded;
mod released;
mod removal;
mod replay;
mod report;
mod sandbox;
mod soak;
mod spelling;
mod sweep;
mod ulfm;
mod variables;
