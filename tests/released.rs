//! The scenarios that a release saved still open and run.

use rankfall::{Outcome, Scenario};

use crate::sandbox::rankfall;

pub const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/released/4c44b4d");

#[test]
fn each_saved_finding_still_breaks_its_property() {
    rankfall(&format!("test '{RELEASE}/findings'")).exits(0).prints("5 passed");
}

#[test]
fn an_imported_scenario_still_completes() {
    let imported = Scenario::load(format!("{RELEASE}/imported.toml")).unwrap();
    assert_eq!(imported.run(1).unwrap().outcome(), Outcome::Completed);
}
