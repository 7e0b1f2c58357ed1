//! The simulated world of rankfall. It touches no file, terminal or thread.
//!
//! This crate is internal: any release may change it. Depend on `rankfall`.

mod ids;
mod outcome;
pub mod spec;
pub mod units;
mod vocabulary;

pub use ids::{FaultId, IdSet, NetworkId, NodeId, NodeSet, Rank, RankSet, StepId, SwitchId};
pub use outcome::{
    Budget, CauseKind, End, Link, Log, LogLine, Outcome, OverBudget, Property, Resource, Stats, Usage,
    Verdict, Wait,
};
pub use units::{Bandwidth, Bytes, Odds};
pub use vocabulary::Vocabulary;
