//! The scenarios that `build.rs` compiles in.

pub struct BuiltIn {
    /// Its folder under `scenarios/`.
    pub group: &'static str,
    pub name: &'static str,
    pub text: &'static str,
}

/// By group, then by name.
pub const BUILT_INS: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

impl BuiltIn {
    pub const INCIDENTS: &str = "incidents";
    pub const FAULTS: &str = "faults";
    /// The group that is there to be timed, and too slow to test by default.
    pub const BENCH: &str = "bench";

    pub fn title(&self) -> String {
        let document = toml_edit::Document::parse(self.text).ok();
        document.and_then(|document| Some(document.get("title")?.as_str()?.into())).unwrap_or_default()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        BUILT_INS.iter().find(|built_in| built_in.name.eq_ignore_ascii_case(name.trim()))
    }
}
