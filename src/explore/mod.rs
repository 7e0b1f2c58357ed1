//! Many runs of one scenario.

pub(crate) mod sweep;
pub(crate) mod workers;
