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

#![warn(missing_docs)]
// Much of the crate serves the command too, and only the full build shows what nothing uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod campaign;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod diagnose;
mod error;
mod explore;
mod files;
mod hostlist;
#[cfg(feature = "cli")]
mod import;
#[cfg(feature = "cli")]
mod replay;
mod report;
mod scenario;
mod text;
#[cfg(feature = "cli")]
mod trial;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::command;
pub use error::{Error, ErrorKind};
pub use report::{Outcome, Report};
pub use scenario::Scenario;
