//! What MPI leaves open: in a file, in a report, and in a search.

use std::time::Duration;

use rankfall::proptest::prelude::*;
use rankfall::proptest::test_runner::{RngSeed, TestError, TestRunner};
use rankfall::{Outcome, Report, Request, Scenario};
use serde_json::{Value, json};

use crate::sandbox::{HEALTHY, Sandbox};

/// The wildcard may take the message that the last receive needs, though that is sent long after the other.
const WILDCARD: &str = r#"
job = { stack = "reference", ranks = 3 }
step = [
    { op = "barrier" },
    { op = "compute", ranks = 2, time = "50ms" },
    { op = "send", ranks = "1-", peer = 0 },
    { op = "recv", ranks = 0, peer = "any" },
    { op = "recv", ranks = 0, peer = 2 },
]
"#;
const STEALS: &str = "[[choice]]\nrank = 0\nsender = 2\n";

const SENDS_FIRST: &str = r#"
job = { stack = "reference", ranks = 4 }
step = [{ op = "send", peer = "next", size = 64 }, { op = "recv", peer = "prev", size = 64 }]
"#;

fn first_finding(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.rankfall(&format!("check job.toml --json {flags}")).exits(1).json()["findings"][0].take()
}

/// Every other rank sends to rank 0, each later than the one before, and rank 0 records who came in which order.
fn arrivals(ranks: usize) -> Scenario {
    let scenario = Scenario::parse(&format!("job = {{ stack = 'reference', ranks = {ranks} }}")).unwrap();
    scenario.program(|rank| async move {
        let world = rank.world();
        if world.rank() > 0 {
            rank.compute(Duration::from_millis(20) * world.rank() as u32).await;
            return world.send(0, 7, &[0u8]).await;
        }
        for _ in 1..world.size() {
            rank.record(world.recv::<u8>(None, 7).await?.from);
        }
        Ok(())
    })
}

fn order(report: &Report) -> Vec<usize> {
    report.records::<usize>().into_iter().map(|(_, &from)| from).collect()
}

#[test]
fn every_command_honours_a_files_choices() {
    let sandbox = Sandbox::with(format!("{WILDCARD}{STEALS}"));
    let told = sandbox.rankfall("run job.toml --html page.html").exits(0).prints("Hung");
    told.prints("Rank 0's 1st receive or probe from any source met rank 2.");
    assert!(sandbox.read("page.html").contains("deadlock"));
    sandbox.rankfall("test job.toml").exits(1);
    sandbox.rankfall("test job.toml --unset choice").exits(0);
    sandbox.rankfall("sweep job.toml --vary choice.1.sender=1,2").prints("fails from 2 up");
    assert_eq!(Scenario::load(sandbox.path("job.toml")).unwrap().replay().unwrap().outcome(), Outcome::Hung);
}

#[test]
fn a_choice_that_cannot_be_granted_is_said_so_and_harms_nothing() {
    let sandbox =
        Sandbox::with(format!("{WILDCARD}[[choice]]\nsender = 0\n[[choice]]\nnth = 12\nrequest = 1"));
    let result = sandbox.rankfall("run job.toml --json").exits(0).json();
    assert_eq!(json!([result["outcome"], result["choices"][0]["granted"]]), json!(["completed", false]));
    let told = sandbox.rankfall("run job.toml").prints("was to meet rank 0, but met rank 1");
    told.prints("Rank 0's 12th MPI_Waitany was to give request 1, but the run never got that far.");
}

#[test]
fn a_wrong_choice_is_an_error_at_its_line() {
    for (table, message) in [
        ("sender = 3", "choice.1.sender: there is no rank 3"),
        ("rank = 1", "exactly one of `sender`, `request` and `buffered`"),
        ("sender = 1\nrequest = 0", "exactly one of"),
        ("nth = 0\nsender = 1", "choice.1.nth: `0` is too small"),
        ("buffered = 'maybe'", "is not `true` or `false`"),
        ("sender = 1\n[[choice]]\nsender = 2", "choice.2: it answers the same question as choice 1"),
    ] {
        let sandbox = Sandbox::with(format!("{WILDCARD}[[choice]]\n{table}"));
        sandbox.rankfall("run job.toml").exits(2).complains(message).complains("--> job.toml:");
    }
}

#[test]
fn a_race_that_no_seed_shows_is_found_at_once_with_no_fault() {
    for flags in ["--runs 2", "--systematic --set check.kinds=kill"] {
        let sandbox = Sandbox::with(WILDCARD);
        let finding = first_finding(&sandbox, flags);
        assert_eq!(
            json!([finding["property"], finding["faults"], finding["first_run"]]),
            json!(["no-deadlock", 0, 2])
        );
        assert_eq!(json!([finding["choices"][0]["sender"], finding["choices"][1]]), json!([2, null]));
        sandbox.rankfall("test findings").exits(0);
        // Shrinking has added no way to deadlock.
        sandbox.rankfall(&format!("test {} --unset choice", finding["file"].as_str().unwrap())).exits(0);
    }
    Sandbox::with(WILDCARD).rankfall("check job.toml --runs 2").prints("from any source met rank 2");
}

#[test]
fn a_race_that_some_seeds_show_is_saved_with_the_choice_that_decides_it() {
    let sandbox =
        Sandbox::with(WILDCARD.replace(r#"ranks = 2, time = "50ms""#, r#"ranks = "1-", time = "1ms..50ms""#));
    let seed =
        (1..20).find(|seed| sandbox.rankfall(&format!("run job.toml --seed {seed}")).stdout.contains("Hung"));
    let finding = first_finding(&sandbox, &format!("--runs 1 --seed {}", seed.unwrap()));
    assert_eq!(finding["choices"][0]["sender"], 2);
    assert!(sandbox.read(finding["file"].as_str().unwrap()).contains("It broke with all of 20 seeds"));
}

#[test]
fn wildcards_that_are_right_in_any_order_pass() {
    let sandbox = Sandbox::with(
        r#"job = { stack = "reference", ranks = 4 }
           step = [
               { op = "loop", steps = 4, repeat = 3 },
               { op = "send", ranks = "1-", peer = 0 },
               { op = "recv", ranks = 0, peer = "any", tag = "any", repeat = 3 },
               { op = "send", ranks = 0, peer = "others" },
               { op = "recv", ranks = "1-", peer = "any" },
           ]"#,
    );
    let result = sandbox.rankfall("check job.toml --runs 400 --buffering any --json").exits(0).json();
    assert!(result["coverage"]["deviations"].as_u64() > Some(20) && result["reordered_aborts"].is_null());
}

#[test]
fn a_job_with_nothing_open_spends_no_run_on_choices() {
    let sandbox = Sandbox::with(WILDCARD.replace(r#""any""#, "1"));
    let result = sandbox.rankfall("check job.toml --systematic --set check.kinds=kill --json").json();
    assert_eq!(result["coverage"]["deviations"], 0);
    assert_eq!(result["properties"]["no-hang"]["not_applicable"], 1);
}

#[test]
fn a_send_that_counts_on_a_buffer_is_found_only_when_buffering_is_asked_about() {
    let sandbox = Sandbox::with(SENDS_FIRST);
    sandbox.rankfall("check job.toml --runs 20").exits(0);
    sandbox.rankfall("check job.toml --runs 20 --buffering infinite").exits(0);
    for how in ["zero", "any"] {
        let told =
            sandbox.rankfall(&format!("check job.toml --runs 2 --buffering {how} --out {how}")).exits(1);
        told.prints("Sends were not buffered").prints("It passes while sends are buffered.");
        sandbox.rankfall(&format!("test {how}")).exits(0);
        sandbox.rankfall(&format!("test {how} --buffering stack")).exits(0);
    }
    sandbox.rankfall("run job.toml --buffering zero").exits(0).prints("Hung");
    sandbox
        .rankfall("test job.toml --set step.1.size=8MB --set step.2.size=8MB --buffering infinite")
        .exits(0);
    sandbox.rankfall("run job.toml --buffering any").exits(2);
    assert!(Scenario::parse(HEALTHY).unwrap().check().buffering("some").run().is_err());
}

#[test]
fn an_order_that_aborts_the_job_is_told() {
    let sandbox = Sandbox::with(
        r#"job = { stack = "reference", ranks = 3 }
           step = [
               { op = "compute", ranks = 2, time = "1s" },
               { op = "send", ranks = 1, peer = 0, size = 8 },
               { op = "send", ranks = 2, peer = 0, size = 64 },
               { op = "recv", ranks = 0, peer = "any", size = 8 },
               { op = "recv", ranks = 0, peer = "any", size = 64 },
           ]"#,
    );
    sandbox.rankfall("check job.toml --runs 2").prints("1 run aborted with no fault");
    sandbox.rankfall("run findings/job-aborts.toml").prints("Aborted");
}

#[test]
fn a_campaign_finds_what_one_machine_does() {
    let sandbox = Sandbox::with(WILDCARD);
    let flags = "job.toml --runs 40 --buffering any --only program";
    sandbox.rankfall(&format!("campaign plan work --shards 1 check {flags}")).exits(0);
    sandbox.rankfall("campaign shard work 1").exits(0);
    let merged = sandbox.rankfall("campaign merge work --json").exits(1).json();
    assert_eq!(merged, sandbox.rankfall(&format!("check {flags} --json")).json());
}

#[test]
fn a_race_in_a_loop_is_shrunk_with_its_loop() {
    let sandbox = Sandbox::with(
        r#"job = { stack = "reference", ranks = 3 }
           step = [
               { op = "loop", steps = 2, repeat = 4 },
               { op = "ring", size = 8 },
               { op = "barrier" },
               { op = "loop", steps = 6, repeat = 50 },
               { op = "allreduce", size = 8 },
               { op = "compute", ranks = 2, time = "50ms" },
               { op = "send", ranks = "1-", peer = 0 },
               { op = "recv", ranks = 0, peer = "any" },
               { op = "recv", ranks = 0, peer = 2 },
               { op = "barrier" },
           ]"#,
    );
    let finding = first_finding(&sandbox, "--runs 2");
    let path = finding["file"].as_str().unwrap();
    let file = sandbox.read(path);
    assert!(["repeat", "\"ring\"", "allreduce"].iter().all(|gone| !file.contains(gone)), "{file}");
    sandbox.rankfall(&format!("test {path} --unset choice")).exits(0);
}

#[test]
fn one_order_among_24_is_found_and_needs_three_choices() {
    let scenario = arrivals(5).property("not-that-order", |report| order(report) != [3, 4, 2, 1]);
    let found = scenario.check().runs(400).max_faults(0).run().unwrap();
    let plan = found.findings()[0].plan();
    assert_eq!((plan.choices().len(), plan.faults().len()), (3, 0), "{found}");
    let replayed =
        arrivals(5).set("choice", "[{ sender = 3 }, { nth = 2, sender = 4 }, { nth = 3, sender = 2 }]");
    assert_eq!(order(&replayed.replay().unwrap()), order(&plan.run().unwrap()));
}

#[test]
fn a_bug_that_needs_a_fault_and_an_order_keeps_one_of_each() {
    let scenario = arrivals(4).property("both", |report| {
        order(report).first() != Some(&3) || report.cause() != Some("process-kill")
    });
    let found = scenario.check().runs(600).kinds(["kill"]).run().unwrap();
    let plan = found.findings()[0].plan();
    assert_eq!((found.findings()[0].property(), plan.faults().len()), ("both", 1), "{found}");
    assert!(plan.choices().len() <= 1);
}

#[test]
fn the_request_that_a_wait_for_any_gives_is_varied() {
    let scenario =
        Scenario::parse("job = { stack = 'reference', ranks = 3 }").unwrap().program(|rank| async move {
            let world = rank.world();
            if world.rank() > 0 {
                rank.compute(Duration::from_secs(world.rank() as u64)).await;
                return world.send(0, 0, &[0u8]).await;
            }
            let mut requests = vec![world.irecv::<u8>(1, 0), world.irecv::<u8>(2, 0)];
            assert_eq!(Request::wait_any(&mut requests).await?.map(|(index, _)| index), Some(0));
            Request::wait_all(requests).await.map(drop)
        });
    let found = scenario.check().runs(2).run().unwrap();
    assert_eq!(found.findings()[0].plan().choices(), ["Rank 0's 1st MPI_Waitany gave request 1."], "{found}");
}

#[test]
fn proptest_draws_orders_and_shrinks_them() {
    let config = ProptestConfig {
        cases: 200,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    };
    let result = TestRunner::new(config).run(&arrivals(5).check().max_faults(0).plans(), |plan| {
        prop_assert_ne!(order(&plan.run()?)[0], 4);
        Ok(())
    });
    let Err(TestError::Fail(_, plan)) = result else { panic!("nothing was found") };
    assert_eq!(plan.choices(), ["Rank 0's 1st receive or probe from any source met rank 4."]);
}

#[test]
fn a_race_behind_a_loop_of_probes_is_found() {
    let scenario =
        Scenario::parse("job = { stack = 'reference', ranks = 3 }").unwrap().program(|rank| async move {
            let world = rank.world();
            if world.rank() > 0 {
                rank.compute(Duration::from_millis(20) * world.rank() as u32).await;
                return world.send(0, 0, &[0u8]).await;
            }
            let first = loop {
                if let Some(status) = world.try_probe(None, None).await? {
                    break status.from;
                }
            };
            world.recv::<u8>(first, 0).await?;
            world.recv::<u8>(2, 0).await.map(drop)
        });
    let found = scenario.check().runs(4).max_faults(0).run().unwrap();
    let choices = found.findings()[0].plan().choices();
    assert_eq!(choices, ["Rank 0's 1st receive or probe from any source met rank 2."]);
}
