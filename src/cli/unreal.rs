//! Takes the place of `real` where programs cannot be run.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use rankfall_models::Rank;

use super::output;
use crate::Error;
use crate::program::{Permit, Place};

fn refusal() -> Error {
    Error::input("real programs run only on Linux with glibc, on x86-64 or AArch64")
}

pub fn find(_: &str) -> Result<(String, &'static str), Error> {
    Err(refusal())
}

pub fn permit(_: Place, _: Duration, _: Option<Rank>) -> Result<Arc<dyn Permit>, Error> {
    Err(refusal())
}

pub fn mpirun(_: Vec<OsString>) -> ExitCode {
    output::report(&refusal());
    ExitCode::from(125)
}

pub use mpirun as mpicc;
