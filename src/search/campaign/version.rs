//! Which simulator made a result.

use std::fmt;
use std::hash::Hasher;

use rankfall_sim::Digest;
use rankfall_stacks::profiles;
use serde::{Deserialize, Serialize};

use crate::{Error, Scenario};

/// A job that passes through every layer, and dies.
const PROBE: &str = r#"
cluster.nodes = 2
job.ranks_per_node = 2
step = [{ op = "alltoall", size = "1KiB" }, { op = "ring", size = "1MiB" }, { op = "barrier" }]
fault = [{ kind = "kill", rank = 3, step = 3 }]
"#;

/// The release, and after a `+` a digest of the source of the models and the search, however rarely a change to
/// them shows. How each stack runs one job is in the digest too, for what other crates contribute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(String);

impl Version {
    pub fn current() -> Result<Self, Error> {
        let mut digest = Digest::default();
        digest.write(env!("RANKFALL_SOURCE_DIGEST").as_bytes());
        for name in profiles::names() {
            digest.mix(Scenario::unchecked("the probe", PROBE).set("job.stack", name).run(1)?.digest());
        }
        Ok(Self(format!("{}+{digest}", env!("CARGO_PKG_VERSION"))))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
