//! The simulated world of rankfall. It touches no file, terminal or thread.
//!
//! This crate is internal: any release may change it. Depend on `rankfall`.

mod call;
mod changes;
mod checks;
mod choice;
pub mod component;
mod context;
pub mod errno;
pub mod event;
mod fabric;
mod grid;
pub mod happening;
mod history;
mod ids;
mod launcher;
mod machine;
mod machines;
mod monitors;
mod mpi;
mod names;
mod observation;
mod os;
mod outcome;
mod planted;
pub mod profile;
mod property;
mod run;
mod setup;
mod site;
pub mod spec;
mod steps;
pub mod topology;
mod transport;
pub mod units;
mod waitlist;
mod world;

pub use call::{Call, Failure, Reply, Transfer};
pub use choice::{Answer, Buffering, Choice, Choices, Question};
pub use event::{CommId, ContextId, DatagramId, Envelope, Gathering, Group, Serial, Token};
pub use history::History;
pub use ids::{FaultId, IdSet, NetworkId, NodeId, NodeSet, Rank, RankSet, StepId, SwitchId};
pub use machine::{Machine, Subject, Table, Transition, Transitions};
pub use mpi::{Communicators, Program, Waiter};
pub use names::Vocabulary;
pub use observation::{Observation, Recorder};
pub use outcome::{Budget, CauseKind, End, Outcome, OverBudget, Resource, Stats, Usage};
pub use planted::Bug;
pub use property::{Action, Breach, Owner, Property, Verdict, Verdicts};
pub use run::run;
pub use setup::{Inputs, Setup};
pub use transport::{Carrier, Command, Input, Sealed};
pub use units::{Bandwidth, Bytes, Odds};
pub use world::{CarrierMaker, Extras, ProgramMaker};
