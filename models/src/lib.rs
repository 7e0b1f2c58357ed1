//! The simulated world of rankfall. It touches no file, terminal or thread.
//!
//! This crate is internal: any release may change it. Depend on `rankfall`.

mod blame;
mod call;
mod changes;
mod checks;
mod choice;
pub mod component;
mod context;
pub mod data;
pub mod errno;
pub mod event;
mod fabric;
pub mod faults;
mod grid;
pub mod happening;
mod history;
mod ids;
mod launcher;
mod machine;
mod machines;
mod match_queue;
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
mod table;
mod tally;
pub mod topology;
mod transport;
pub mod units;
mod wait_graph;
mod world;

pub use call::{
    Call, Caller, Collective, Completion, ErrorClass, Failure, Poll, Reply, Root, Status, Transfer,
};
pub use choice::{Answer, Buffering, Choice, Choices, Manner, Polls, Question};
pub use component::carrier::{Carrier, Command, Input, Sealed};
pub use event::{CommId, ContextId, DatagramId, Envelope, RequestId, Serial};
pub use history::History;
pub use ids::{FaultId, IdSet, NetworkId, NodeId, NodeSet, Rank, RankSet, StepId, SwitchId};
pub use machine::{Machine, Subject, Transition, Transitions};
pub use mpi::{Communicators, Groups, Need, Program, Waiter};
pub use names::Vocabulary;
pub use observation::{Observation, Recorder};
pub use outcome::{Budget, CauseKind, CutShort, End, Outcome, Resource, Stats, Usage};
pub use planted::Bug;
pub use property::{Action, Breach, Owner, Property, Verdict, Verdicts};
pub use run::run;
pub use setup::{Inputs, Setup};
pub use table::Table;
pub use units::{Bandwidth, Bytes, Odds};
pub use wait_graph::{WaitGraph, Waits};
pub use world::{CarrierMaker, Extras, ProgramMaker};
