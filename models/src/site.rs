//! The ground that the MPI library and the launcher both stand on.

use crate::context::Context;
use crate::fabric::Fabric;
use crate::os::Os;

pub struct Site<'m> {
    pub cx: Context<'m>,
    pub os: Os,
    pub fabric: Fabric<'m>,
}
