//! `check`, a user's own properties, regressions, and the proptest strategy.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use rankfall::proptest::prelude::*;
use rankfall::proptest::test_runner::{RngSeed, TestError, TestRunner};
use rankfall::{Check, FaultPlan, Findings, Outcome, Scenario};

use super::solver::{Commit, solver};
use super::{broken, job, ulfm};
use crate::sandbox::Sandbox;

fn kills(scenario: &Scenario) -> Check {
    scenario.check().runs(200).kinds(["kill"])
}

fn plan_for<'a>(found: &'a Findings, property: &str) -> &'a FaultPlan {
    let finding = found.findings().iter().find(|finding| finding.property() == property);
    finding.unwrap_or_else(|| panic!("{property} is not among:\n{found}")).plan()
}

fn failure(test: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(test)).unwrap_err().downcast().unwrap()
}

#[test]
fn the_solver_survives_any_two_faults() {
    let sandbox = Sandbox::with("cluster.nodes = 4\njob = { stack = 'reference', errors = 'ulfm' }");
    let scenario = Scenario::load(sandbox.path("job.toml")).unwrap().program(|rank| async move {
        let mut world = rank.world();
        loop {
            let summed = world.allreduce_sum(1).await.is_ok();
            if !summed {
                world.revoke();
            }
            if world.agree(summed).await == Ok(true) {
                return Ok(());
            }
            world = world.shrink().await?;
        }
    });
    scenario.check().runs(1_000).max_faults(2).assert();
}

#[test]
fn the_solver_example_has_a_bug_that_is_found_and_a_fix_that_passes() {
    super::solver::main().unwrap();
}

#[test]
fn a_program_that_gives_up_under_ulfm_is_found() {
    let scenario = ulfm(4).program(|rank| async move { rank.world().barrier().await });
    assert_eq!(plan_for(&kills(&scenario).run().unwrap(), "recovers").faults().len(), 1);
    kills(&scenario).allow("recovers").assert();
}

#[test]
fn a_panic_is_shown_with_a_plan_that_replays() {
    let main = |rank: rankfall::Rank| async move {
        rank.world().barrier().await.expect("nobody dies");
        Ok(())
    };
    let shown = failure(|| kills(&ulfm(6).program(main)).shrink_job().assert());
    assert!(shown.contains(&format!("panicked at {}", file!())) && shown.contains("nobody dies"), "{shown}");
    let plan = &shown[shown.find("format = 1").unwrap()..shown.rfind("\n\nscenario.toml").unwrap()];
    assert!(plan.contains("nodes = 2") && plan.matches("[[fault]]").count() == 1, "{plan}");
    assert!(
        broken(&Scenario::parse(plan).unwrap().program(main).replay().unwrap(), "no-panic")
            .contains("nobody dies")
    );
}

#[test]
fn shrinking_keeps_to_jobs_that_the_program_was_written_for() {
    let scenario = ulfm(4)
        .program(|rank| async move {
            rank.record(rank.world().allreduce_sum(1).await == Ok(4));
            Ok(())
        })
        .property("counts-four", |report| report.records::<bool>().iter().all(|&(_, &is_four)| is_four));
    let found = kills(&scenario).shrink_job().run().unwrap();
    let plan = plan_for(&found, "counts-four");
    assert!(plan.faults().len() == 1 && plan.to_toml().contains("nodes = 4"), "{plan:?}");
}

#[test]
fn a_property_may_assert_or_answer() {
    let scenario = job("reference", 1)
        .program(|rank| async move {
            rank.record(1u8);
            Ok(())
        })
        .property("holds", |_| ())
        .property("does-not-apply", |_| None::<bool>)
        .property("is-false", |_| Some(false))
        .property("explains", |_| Err("It is\nwrong."))
        .property("asserts", |report| assert_eq!(report.exit(), Some(3)))
        .property("mistakes-the-type", |report| report.records::<i32>().is_empty());
    let report = scenario.run(1).unwrap();
    let names: Vec<_> = report.violations().into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["is-false", "explains", "asserts", "mistakes-the-type"]);
    assert_eq!(broken(&report, "explains"), "It is; wrong.");
    assert!(broken(&report, "asserts").contains("left: Some(0); right: Some(3)"));
    assert!(broken(&report, "mistakes-the-type").ends_with("rank 0 recorded a value of type u8, not i32"));
    assert!(failure(|| report.assert()).contains("is-false"));
    let found = scenario.check().runs(10).run().unwrap();
    assert_eq!((found.runs(), found.applied("holds"), found.applied("does-not-apply")), (10, 10, 0));
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let check = kills(&solver(Commit::OnSuccess).unwrap());
    assert_eq!(check.clone().jobs(1).run().unwrap().to_string(), check.jobs(3).run().unwrap().to_string());
}

#[test]
fn a_systematic_search_finds_the_bug_too() {
    let found = solver(Commit::OnSuccess).unwrap().check().kinds(["kill"]).systematic().run().unwrap();
    assert_eq!(plan_for(&found, "right-answer").faults().len(), 1);
}

#[test]
fn a_regression_fails_until_the_bug_is_fixed() {
    let folder = Sandbox::new();
    let check = |commit| kills(&solver(commit).unwrap()).regressions(folder.path("saved"));
    let found = check(Commit::OnSuccess).run().unwrap();
    assert!(found.findings()[0].file().unwrap().is_file());
    let again = check(Commit::OnSuccess).runs(1).run().unwrap();
    assert!(
        !again.passed() && again.runs() == 0 && again.to_string().contains("right-answer still breaks in")
    );
    check(Commit::OnAgreement).assert();
    folder.write("saved/typo.toml", "job.stak = 1");
    assert!(check(Commit::OnAgreement).run().unwrap_err().to_string().contains("typo.toml"));
}

#[test]
fn proptest_shrinks_a_plan_and_saves_it() {
    let folder = Sandbox::new();
    let test = |commit, cases| {
        let plans = solver(commit).unwrap().check().regressions(folder.path("saved")).plans();
        let config = ProptestConfig {
            cases,
            failure_persistence: None,
            rng_seed: RngSeed::Fixed(1),
            ..Default::default()
        };
        TestRunner::new(config).run(&(plans, 0..100), |(plan, _)| {
            prop_assert_ne!(plan.run()?.outcome(), Outcome::TimedOut);
            prop_assert!(plan.run()?.violations().iter().all(|&(name, _)| name != "right-answer"));
            Ok(())
        })
    };
    let Err(TestError::Fail(_, (plan, other))) = test(Commit::OnSuccess, 2_000) else {
        panic!("nothing was found")
    };
    assert_eq!((plan.faults().len(), other), (1, 0), "{plan:?}");
    let saved: Vec<_> =
        fs::read_dir(folder.path("saved")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(saved.len(), 1);
    assert_eq!(
        fs::read_to_string(&saved[0]).unwrap().split_once("seed").unwrap().1,
        plan.to_toml().split_once("seed").unwrap().1
    );
    assert!(matches!(test(Commit::OnSuccess, 1), Err(TestError::Fail(..))));
    test(Commit::OnAgreement, 50).unwrap();
}

#[test]
fn a_program_that_does_not_repeat_or_does_not_end_fails_the_check() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let restless = job("reference", 1).program(|rank| async move {
        rank.compute(std::time::Duration::from_millis(RUNS.fetch_add(1, Ordering::Relaxed))).await;
        Ok(())
    });
    assert!(failure(|| kills(&restless).assert()).contains("Not deterministic"));
    let endless = ulfm(2).program(|rank| async move {
        let mut world = rank.world();
        while world.allreduce_sum(1).await != Ok(2) {
            world.revoke();
            world = world.shrink().await?;
        }
        Ok(())
    });
    let shown = failure(|| kills(&endless).assert());
    assert!(shown.contains("could not be judged") && shown.contains("[[fault]]"), "{shown}");
}

#[test]
fn calls_that_end_at_once_count_towards_the_limit_on_events() {
    let alone = job("reference", 1).program(|rank| async move {
        for _ in 0..10_000 {
            rank.world().barrier().await?;
        }
        Ok(())
    });
    let told = |check: Check| check.run().map_or_else(|error| error.to_string(), |found| found.to_string());
    let limited = told(kills(&alone).runs(1).max_events(1_000));
    assert!(limited.contains("max-events (1000)"), "{limited}");
    kills(&alone).runs(1).assert();
}

#[test]
fn a_loop_of_polls_is_judged_in_the_smallest_job() {
    let polling = job("reference", 1).program(|rank| async move {
        while rank.world().try_probe(0, 0).await?.is_none() {}
        Ok(())
    });
    let found = kills(&polling).runs(1).run().unwrap();
    assert!(plan_for(&found, "no-hang").faults().is_empty(), "{found}");
}

#[test]
fn a_retry_that_cannot_succeed_is_a_finding() {
    let stubborn = ulfm(2).program(|rank| async move {
        let world = rank.world();
        while world.agree(world.barrier().await.is_ok()).await != Ok(true) {
            world.revoke();
        }
        Ok(())
    });
    assert_eq!(plan_for(&kills(&stubborn).runs(8).run().unwrap(), "no-hang").faults().len(), 1);
}

#[test]
fn a_check_that_is_wrong_or_would_prove_nothing_is_refused() {
    let plain = job("reference", 2);
    let checks = [
        plain.check().runs(0),
        plain.check().kinds(["kil"]),
        plain.check().allow("no-hung"),
        plain.clone().property("no-hang", |_| true).check(),
        kills(&plain.clone().program(|_| async { Err(rankfall::MpiError::Other) })),
        kills(&plain.transport(super::retransmit::Retransmit::default)),
    ];
    snapshot!("refused-checks", checks.map(|check| check.run().unwrap_err().to_string()).join("\n\n"));
}
