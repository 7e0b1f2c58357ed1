//! What holds for random programs under random faults, on every stack.

use proptest::collection::vec;
use proptest::prelude::*;
use rankfall::Scenario;
use serde_json::Value;

use crate::random::{fault, for_all, job, kill};

const SAFETY: [&str; 5] = ["exactly-once", "in-order", "intact", "legal-transitions", "no-leaks"];

/// The result of a run that kept the safety properties.
pub fn run(job: &str, faults: &[String], seed: u64) -> Value {
    let text = format!("{job}fault = [{}]", faults.join(", "));
    let report = Scenario::parse(&text).and_then(|scenario| scenario.run(seed)).unwrap();
    let result: Value = serde_json::from_str(&report.to_json()).unwrap();
    assert!(SAFETY.iter().all(|property| result["properties"][property] != "broken"), "{report}");
    result
}

#[test]
fn a_job_with_no_fault_completes() {
    for_all(200, (job(), any::<u64>()), |(job, seed)| {
        let result = run(&job, &[], seed);
        prop_assert_eq!(&result["outcome"], "completed");
        prop_assert!(result["cause"].is_null());
        Ok(())
    });
}

#[test]
fn a_job_that_kills_end_blames_one_of_them() {
    for_all(300, (job(), vec(kill(), 1..3), any::<u64>()), |(job, kills, seed)| {
        let result = run(&job, &kills, seed);
        if result["outcome"] != "completed" {
            prop_assert_eq!(&result["cause"]["kind"], "process-kill");
            let blamed = &kills[result["cause"]["fault"].as_u64().unwrap() as usize - 1];
            prop_assert!(blamed.contains(&format!("rank = {},", result["cause"]["rank"])), "{result}");
        }
        Ok(())
    });
}

#[test]
fn one_seed_gives_one_result() {
    for_all(100, (job(), vec(fault(), 0..3), any::<u64>()), |(job, faults, seed)| {
        prop_assert_eq!(run(&job, &faults, seed), run(&job, &faults, seed));
        Ok(())
    });
}
