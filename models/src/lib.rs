//! The simulated world of rankfall. It touches no file, terminal or thread.
//!
//! This crate is internal: any release may change it. Depend on `rankfall`.

mod checks;
mod context;
mod event;
mod fabric;
mod grid;
mod happening;
mod ids;
mod launcher;
mod machine;
mod model;
mod mpi;
mod observation;
mod os;
mod outcome;
mod planted;
mod run;
mod site;
pub mod spec;
pub mod stack;
mod transport;
pub mod units;
mod vocabulary;
mod waitlist;
mod world;

pub use event::{CommId, ContextId, DatagramId, Envelope, Group, Serial, Token};
pub use ids::{FaultId, IdSet, NetworkId, NodeId, NodeSet, Rank, RankSet, StepId, SwitchId};
pub use machine::{Machine, Subject, Table, Transition, Transitions};
pub use model::{CarrierMaker, Extras, Model, ProgramMaker, SpecError};
pub use mpi::{Call, Communicators, Failure, Gathering, Program, Reply, Transfer};
pub use observation::{Observation, Recorder};
pub use outcome::{
    Budget, CauseKind, End, Link, Log, LogLine, Outcome, OverBudget, Property, Resource, Scene, Stats, Usage,
    Verdict, Wait,
};
pub use planted::Bug;
pub use run::Run;
pub use transport::{Carrier, Command, Input, Sealed};
pub use units::{Bandwidth, Bytes, Odds};
pub use vocabulary::Vocabulary;
