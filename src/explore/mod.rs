//! Many runs of one scenario.

pub(crate) mod check;
#[cfg(feature = "cli")]
pub(crate) mod sweep;
pub(crate) mod workers;
