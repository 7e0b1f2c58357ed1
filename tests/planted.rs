//! `check` catches each bug that is planted in `reference`, and names the property that the bug breaks.

use rankfall_models::{Bug, Owner, Property, Vocabulary};

use crate::sandbox::Sandbox;

/// The number of the first run that shows it. A longer search starts with the runs of a shorter one.
fn caught_in(bug: Bug) -> Option<u64> {
    let others = Property::usual().filter(|&property| property != bug.breaks());
    let others = others.map(|property| property.name()).collect::<Vec<_>>().join(",");
    // `reference` has no RDMA, so it pins no messages.
    let variant = if bug == Bug::PinForgotten { "" } else { "--variant reference" };
    let command = format!("check two-networks {variant} --set job.policy.planted={bug} --allow {others}");
    [100, 600, 3_000].into_iter().find_map(|runs| {
        let sandbox = Sandbox::new();
        let result = sandbox.rankfall(&format!("{command} --runs {runs} --json")).json();
        let first = result["findings"]
            .as_array()?
            .iter()
            .filter_map(|finding| finding["first_run"].as_u64())
            .min()?;
        // What is saved shows the bug, and nothing without it.
        sandbox.rankfall("test findings").exits(0);
        let cured = "for file in findings/*; do rankfall run $file --unset job.policy --json; done";
        assert!(!sandbox.shell(cured).exits(0).stdout.contains("\"broken\""), "{bug}");
        Some(first)
    })
}

#[test]
fn every_planted_bug_is_caught_within_3000_runs() {
    let caught: Vec<_> = Bug::ALL.iter().map(|&bug| (bug, caught_in(bug))).collect();
    println!("| Bug | What it does | Breaks | Caught in run |\n|---|---|---|--:|");
    for (bug, run) in &caught {
        let run = run.map_or("never".into(), |run| run.to_string());
        println!("| `{bug}` | {} | `{}` | {run} |", bug.summary(), bug.breaks());
    }
    assert!(caught.iter().all(|(_, run)| run.is_some()));
}

#[test]
fn every_property_of_the_stack_has_a_planted_bug() {
    let mut of_the_stack = Property::ALL.iter().filter(|property| property.owner() == Owner::Stack);
    assert!(of_the_stack.all(|&property| Bug::ALL.iter().any(|bug| bug.breaks() == property)));
}
