//! The scenarios that a release saved still open and run.

use rankfall::{Outcome, Scenario};

use crate::sandbox::rankfall;

pub const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/released/4c44b4d");

#[test]
fn each_saved_finding_still_breaks_its_property_unless_that_was_wrong() {
    // Real runs showed that the orphan of that one does end, as it finalizes.
    let corrected = "two-networks-cleans-up-launcher-failure.toml\n      0 of 20 runs";
    rankfall(&format!("test '{RELEASE}/findings'")).exits(1).prints("4 passed, 1 failed").prints(corrected);
}

#[test]
fn an_imported_scenario_still_completes() {
    let imported = Scenario::load(format!("{RELEASE}/imported.toml")).unwrap();
    assert_eq!(imported.run(1).unwrap().outcome(), Outcome::Completed);
}
