//! The discrete-event core of rankfall. It knows nothing of MPI.
//!
//! This crate is internal: any release may change it. Depend on `rankfall`.

mod cache;
mod causes;
mod digest;
mod ids;
mod queue;
mod radix_heap;
mod random;
mod slab;
mod time;

pub use cache::prefetch;
pub use causes::{Cause, CauseId, Causes};
pub use digest::Digest;
pub use ids::{Dense, Id};
pub use queue::Queue;
pub use random::{Purpose, Random, Stream};
pub use slab::Slab;
pub use time::{Delay, Span, Time};
