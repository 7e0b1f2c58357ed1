//! A deterministic fault-injection simulator for MPI jobs.
//!
//! A [`Scenario`] is a cluster, a job and the faults that it meets. Running it with a seed gives a
//! [`Report`]: the log that the real stack would print, and what really happened.
//!
//! ```
//! use rankfall::{Outcome, Scenario};
//!
//! let scenario = Scenario::parse(
//!     r#"
//!     cluster.nodes = 2
//!     job.stack = "intel-2021.11"
//!     step = [{ name = "sum", op = "allreduce", size = "1MiB", repeat = 10 }]
//!     fault = [{ kind = "kill", rank = 1, step = "sum" }]
//!     "#,
//! )?;
//! let report = scenario.run(1)?;
//! assert_eq!(report.outcome(), Outcome::Aborted);
//! assert_eq!(report.cause(), Some("process-kill"));
//! println!("{report}");
//! # Ok::<(), rankfall::Error>(())
//! ```
//!
//! # Testing your own code
//!
//! | To | Call | And see |
//! |---|---|---|
//! | write what each rank does, as async Rust | [`Scenario::program`] | [`Rank`], [`Comm`] |
//! | put a state machine of your own under MPI | [`Scenario::transport`] | [`Transport`], [`Wire`] |
//! | assert something of every run | [`Scenario::property`] | [`Report`] |
//! | search for faults that break any of it | [`Scenario::check`] | [`Check`], [`Findings`] |
//!
//! ```
//! # let cluster = "cluster.nodes = 4\njob = { stack = 'reference', errors = 'ulfm' }";
//! let scenario = rankfall::Scenario::parse(cluster)?.program(|rank| async move {
//!     let mut world = rank.world();
//!     loop {
//!         let summed = world.allreduce_sum(1).await.is_ok();
//!         if !summed {
//!             world.revoke();
//!         }
//!         if world.agree(summed).await == Ok(true) {
//!             return Ok(());
//!         }
//!         world = world.shrink().await?;
//!     }
//! });
//! // A failure shows the smallest plan that was found, as a scenario to replay.
//! scenario.check().runs(200).max_faults(2).assert();
//! # Ok::<(), rankfall::Error>(())
//! ```
//!
//! The first run of your own code wraps the process's panic hook, so that a panic which a report will tell is not
//! printed too. Any other panic goes to the hook that was there.
//!
//! # Features
//!
//! Both are on by default. `cli` builds the command, and `proptest` adds `Check::plans`, a strategy of fault plans.

#![warn(missing_docs)]
// Much of the crate serves the command too, and only the full build shows what nothing uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod diagnose;
mod error;
mod files;
mod hostlist;
#[cfg(feature = "cli")]
mod import;
mod program;
#[cfg(feature = "cli")]
mod replay;
mod report;
mod scenario;
mod search;
mod simulation;
mod text;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::{command, mpirun_command};
pub use error::{Error, ErrorKind};
pub use program::rust::{Comm, Message, MpiError, Rank, Request, Status};
/// The release of proptest whose traits [`FaultPlans`] implements.
#[cfg(feature = "proptest")]
pub use proptest;
pub use report::{Outcome, Report};
#[cfg(feature = "proptest")]
pub use search::library::FaultPlans;
pub use search::library::{Check, FaultPlan, Finding, Findings};
pub use simulation::{Judgement, Packet, Scenario, Transport, Wire};
