//! Checks of many random jobs, added up. `reference` must keep every property, and any other stack those of safety.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::Value;

use crate::random::job_on;
use crate::sandbox::Sandbox;

const NOT_SAFETY: &str =
    "no-hang,no-deadlock,no-silent-failure,survives-transients,falls-back,names-the-cause,cleans-up";
const VERDICTS: [&str; 3] = ["held", "broken", "not_applicable"];

#[derive(Default)]
struct Totals {
    runs: u64,
    properties: BTreeMap<String, [u64; 3]>,
    unreached: Option<BTreeSet<String>>,
}

impl Totals {
    fn add(&mut self, result: &Value) {
        self.runs += result["runs"].as_u64().unwrap();
        for (name, counts) in result["properties"].as_object().unwrap() {
            for (total, verdict) in self.properties.entry(name.clone()).or_default().iter_mut().zip(VERDICTS)
            {
                *total += counts[verdict].as_u64().unwrap();
            }
        }
        let missed: BTreeSet<String> =
            serde_json::from_value(result["coverage"]["transitions_unreached"].clone()).unwrap();
        self.unreached.get_or_insert_with(|| missed.clone()).retain(|transition| missed.contains(transition));
    }

    fn show(&self) {
        println!("| Property | Held | Broken | Not applicable |\n|---|--:|--:|--:|");
        for (name, [held, broken, not_applicable]) in &self.properties {
            println!("| `{name}` | {held} | {broken} | {not_applicable} |");
        }
        self.unreached.iter().flatten().for_each(|transition| println!("Never made: {transition}"));
    }
}

#[test]
#[ignore = "takes minutes; .ci/checks/soak runs a little of it"]
fn random_jobs_pass_their_checks() {
    let setting = |name: &str, usual: &str| env::var(name).unwrap_or(usual.into());
    let (stack, runs) = (setting("SOAK_STACK", "reference"), setting("SOAK_RUNS", "1000"));
    let allow = if stack == "reference" { String::new() } else { format!("--allow {NOT_SAFETY}") };
    let (jobs, mut runner) = (job_on(stack.clone()), TestRunner::deterministic());
    let (mut totals, mut failed) = (Totals::default(), 0);
    for seed in 1..=setting("SOAK_JOBS", "1000").parse::<u64>().unwrap() {
        let job = jobs.new_tree(&mut runner).unwrap().current();
        let arguments = format!("check job.toml --runs {runs} --seed {seed} {allow}");
        let sandbox = Sandbox::with(&job);
        let checked = sandbox.shell(&format!("\"${{RANKFALL:-rankfall}}\" {arguments} --json"));
        if !checked.stdout.is_empty() {
            totals.add(&checked.json());
        }
        if checked.status != Some(0) {
            failed += 1;
            let findings = sandbox.shell("cat findings/*").stdout;
            println!("`rankfall {arguments}` fails on\n{job}\n{}{findings}", checked.stderr);
        }
    }
    totals.show();
    println!("{stack}: {} runs; {failed} jobs failed their check", totals.runs);
    assert_eq!(failed, 0);
}
