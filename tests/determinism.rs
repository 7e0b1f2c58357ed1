//! One seed gives one digest. The snapshot holds it across builds and platforms.

use std::collections::BTreeSet;

use rankfall::Scenario;

use crate::sandbox::rankfall;

const SCENARIOS: [&str; 4] = ["tiny", "cma-peer-death", "recv-disconnect", "nic-misconfiguration"];

fn digest(name: &str, seed: u64) -> String {
    format!("{:016x}", Scenario::built_in(name).unwrap().run(seed).unwrap().digest())
}

#[test]
fn the_digest_is_the_same_twice_in_one_process_and_in_another() {
    for name in SCENARIOS {
        assert_eq!(digest(name, 7), digest(name, 7));
        assert_eq!(rankfall(&format!("run {name} --seed 7 --json")).json()["digest"], digest(name, 7));
    }
}

#[test]
fn the_digest_is_the_same_in_every_build() {
    snapshot!("digests", SCENARIOS.map(|name| format!("{name} {}\n", digest(name, 7))).concat());
}

#[test]
fn every_seed_has_a_digest_of_its_own() {
    let tiny = Scenario::built_in("tiny").unwrap();
    let digests: BTreeSet<u64> = (0..200).map(|seed| tiny.run(seed).unwrap().digest()).collect();
    assert_eq!(digests.len(), 200);
}
