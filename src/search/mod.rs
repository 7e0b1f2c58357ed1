//! Many runs of one scenario.

#[cfg(feature = "cli")]
pub(crate) mod campaign;
pub(crate) mod check;
#[cfg(feature = "cli")]
pub(crate) mod expectations;
pub(crate) mod library;
#[cfg(feature = "cli")]
pub(crate) mod sweep;
pub(crate) mod workers;
