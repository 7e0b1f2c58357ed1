//! What was released still works: the scenarios that it saved, and the Rust that was written against it.

use rankfall::{Outcome, Scenario};

use crate::sandbox::rankfall;

pub const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/released/4c44b4d");

/// Its tests of the library, and through them its examples, still build. Within a block they are not run: one expects
/// a user's program to be shrunk unasked, and `tests/library` has them all as they are today.
#[allow(unnameable_test_items, dead_code)]
const _: () = {
    #[path = "data/released/4c44b4d/tests"]
    mod unchanged {
        mod library;
    }
};

#[test]
fn each_saved_finding_still_breaks_its_property() {
    rankfall(&format!("test '{RELEASE}/findings'")).exits(0).prints("5 passed");
}

#[test]
fn an_imported_scenario_still_completes() {
    let imported = Scenario::load(format!("{RELEASE}/imported.toml")).unwrap();
    assert_eq!(imported.run(1).unwrap().outcome(), Outcome::Completed);
}
