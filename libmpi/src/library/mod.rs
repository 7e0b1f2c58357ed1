//! What runs inside a rank.
//!
//! The functions in [`calls`] are the table from which the entry points and `mpi.h` are generated. The types of their
//! arguments, in [`abi`], translate from the three ABIs and from Fortran. The library holds the objects behind handles,
//! and leaves requests, matching and collectives to the simulator, at the other end of the [`link`].
//!
//! The addresses that a program gives are trusted as far as any MPI trusts them: a wrong one crashes that rank alone.

pub mod abi;
mod attributes;
mod audit;
pub mod calls;
mod collective;
mod communicator;
mod datatype;
mod entry;
mod error;
mod file;
mod group;
mod info;
mod link;
mod messages;
mod operation;
mod operator;
pub mod os;
mod polling;
mod request;
mod session;
mod topology;
mod window;

use std::ops::Deref;

/// The exported names.
#[allow(non_snake_case, non_upper_case_globals, unused_variables, clippy::all)]
pub mod exports {
    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}

/// State that only the thread which is inside MPI touches.
struct Serialized<T>(T);

// SAFETY: every entry point that reaches such state holds the lock in `entry`.
unsafe impl<T> Sync for Serialized<T> {}

impl<T> Deref for Serialized<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
