//! What to do about a cause on the real cluster.

use std::collections::BTreeMap;

use rankfall_models::CauseKind;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Advice {
    /// What holds with this cause and with no other.
    pub telltale: String,
    /// A command, and what to look for in its output.
    pub checks: Vec<(String, String)>,
    pub fixes: Vec<String>,
}

pub fn by_cause() -> BTreeMap<CauseKind, Advice> {
    toml_edit::de::from_str(include_str!("knowledge/advice.toml")).expect("the built-in advice is valid")
}
