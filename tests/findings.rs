//! What `check` makes of the runs that failed: whose bug each is, that it is told once, and that it stays that bug.

use std::collections::BTreeMap;

use rankfall::Scenario;
use serde_json::{Value, json};

use crate::sandbox::{HEALTHY, Sandbox};

const RECEIVES_FIRST: &str = r#"
job = { stack = "reference", ranks = 2 }
step = [{ op = "recv", peer = "prev" }, { op = "send", peer = "next" }]
"#;

const APPLICATION: &str = r#"
cluster = { nodes = 2, network = [{ name = "eth0" }, { name = "mlx5_0", kind = "infiniband" }] }
job = { stack = "openmpi-4.1", launcher = "srun", ranks_per_node = 2, env = { SLURM_KILL_BAD_EXIT = "1" } }
step = [{ op = "bcast", size = "64KiB" }, { op = "halo", size = "128KiB", repeat = 2 }, { op = "barrier" }]
check.kinds = ["cma-denied", "link-down", "mtu", "firewall", "wrong-subnet"]
"#;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The `op` of each step of a saved finding.
fn ops(file: &str) -> Vec<&str> {
    file.split("op = \"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

#[test]
fn steps_that_always_deadlock_are_the_programs_finding() {
    let sandbox = Sandbox::with(RECEIVES_FIRST);
    let result = sandbox.rankfall("check job.toml --runs 30 --json").exits(1).json();
    let finding = &result["findings"][0];
    assert_eq!(
        json!([finding["property"], finding["owner"], finding["faults"]]),
        json!(["no-deadlock", "program", 0])
    );
    sandbox.rankfall("test findings").exits(0);
    sandbox.rankfall("check job.toml --runs 30 --only program").exits(1).prints("In the program");
    sandbox.rankfall("check job.toml --runs 30 --only stack").exits(0).prints("and 1 of the program's");
}

#[test]
fn shrinking_a_deadlock_leaves_every_receive_its_send() {
    let padded = r#"
        job = { stack = "reference", ranks = 6 }
        step = [
            { op = "send", peer = "prev", tag = 1, repeat = 4 },
            { op = "allreduce", size = "1MiB", repeat = 7 },
            { op = "recv", peer = "next", tag = 1, repeat = 4 },
            { op = "recv", peer = "prev", repeat = 3 },
            { op = "send", peer = "next", repeat = 3 },
            { op = "barrier" },
        ]"#;
    let sandbox = Sandbox::with(padded);
    let result = sandbox.rankfall("check job.toml --runs 1 --json").exits(1).json();
    let path = result["findings"][0]["file"].as_str().unwrap();
    let file = sandbox.read(path);
    assert_eq!((ops(&file), &result["findings"][0]["ranks"]), (vec!["recv", "send"], &json!(2)), "{file}");
    // The cure of the whole job cures the finding.
    sandbox.rankfall(&format!("test {path} --set step.1.op=send --set step.1.peer=next --set step.2.op=recv --set step.2.peer=prev")).exits(0);
}

#[test]
fn a_deadlock_of_named_ranks_keeps_those_ranks() {
    let cycle = r#"
        job = { stack = "reference", ranks = 3 }
        step = [
            { op = "send", ranks = 0, peer = 1 },
            { op = "recv", ranks = 1, peer = 0 },
            { op = "recv", ranks = 1, peer = 2 },
            { op = "recv", ranks = 2, peer = 1 },
            { op = "send", ranks = 1, peer = 2 },
            { op = "send", ranks = 2, peer = 1 },
        ]"#;
    let sandbox = Sandbox::with(cycle);
    let result = sandbox.rankfall("check job.toml --runs 1 --json").exits(1).json();
    let file = sandbox.read(result["findings"][0]["file"].as_str().unwrap());
    assert_eq!(
        (ops(&file), &result["findings"][0]["ranks"]),
        (vec!["recv", "recv", "send", "send"], &json!(3)),
        "{file}"
    );
}

#[test]
fn one_bug_is_one_finding_and_no_run_is_lost() {
    let sandbox = Sandbox::with(APPLICATION);
    let result = sandbox.rankfall("check job.toml --runs 400 --json").exits(1).json();
    let with_duplicates =
        |finding: &'_ Value| [vec![finding.clone()], list(&finding["also"]).to_vec()].concat();
    let bugs: Vec<Vec<Value>> = list(&result["findings"]).iter().map(with_duplicates).collect();
    let has_pair = |same: &str, other: &str| {
        bugs.iter().any(|bug| bug.iter().any(|it| it[same] == bug[0][same] && it[other] != bug[0][other]))
    };
    assert!(has_pair("cause", "property") && has_pair("property", "cause"), "{result:#}");
    let mut runs = BTreeMap::<&str, u64>::new();
    for finding in bugs.iter().flatten() {
        *runs.entry(finding["property"].as_str().unwrap()).or_default() += finding["runs"].as_u64().unwrap();
    }
    for (property, counts) in result["properties"].as_object().unwrap() {
        assert_eq!(counts["broken"], runs.get(property.as_str()).copied().unwrap_or(0), "{property}");
    }
    for bug in &bugs {
        let replayed = sandbox.rankfall(&format!("run {} --json", bug[0]["file"].as_str().unwrap())).json();
        assert!(bug.iter().all(|it| replayed["properties"][it["property"].as_str().unwrap()] == "broken"));
    }
    sandbox.rankfall("test findings").exits(0).prints(&format!("{} passed", bugs.len()));
}

#[test]
fn the_stacks_findings_can_be_reported_without_failing() {
    let sandbox = Sandbox::with(APPLICATION);
    let command = "check job.toml --runs 60 --only program";
    let result = sandbox.rankfall(&format!("{command} --json --junit check.xml")).exits(0).json();
    assert!(
        !list(&result["findings"]).is_empty()
            && list(&result["findings"]).iter().all(|it| it["owner"] == "stack")
    );
    assert!(result["passed"] == true && !sandbox.read("check.xml").contains("<failure"));
    sandbox.rankfall(command).prints("In the stack").prints("Passed: no finding of the program's");
}

#[test]
fn a_property_can_be_allowed_after_one_cause_only() {
    let sandbox = Sandbox::with(HEALTHY);
    let command =
        r#"check job.toml --runs 150 --set 'check.kinds=["kill", "proxy-stall"]' --allow names-the-cause"#;
    let result = sandbox.rankfall(&format!("{command} --allow no-hang:process-kill --json")).exits(1).json();
    let causes: Vec<_> = list(&result["findings"]).iter().map(|it| &it["cause"]).collect();
    assert_eq!(causes, ["launcher-failure"]);
    assert!(result["properties"]["no-hang"]["causes"]["process-kill"].as_u64() > Some(0));
    sandbox
        .rankfall(&format!(
            "{command} --allow no-hang:process-kill --set check.allow=no-hang:launcher-failure"
        ))
        .exits(0);
    sandbox
        .rankfall("check job.toml --allow no-hang:proces-kill")
        .exits(2)
        .complains("did you mean `process-kill`?");
    sandbox
        .rankfall("check job.toml --set check.allow=no-hung:firewall")
        .exits(2)
        .complains("did you mean `no-hang`?");
}

#[test]
fn a_finding_loads_however_its_steps_name_their_ranks() {
    for ranks in ["1-", "0-11", "3-last", "5,9-10"] {
        let sandbox = Sandbox::with(format!(
            "cluster.nodes = 3\njob = {{ stack = 'intel-2019.0', ranks_per_node = 4 }}
             step = [{{ op = 'send', ranks = '{ranks}', peer = 0 }}]"
        ));
        let result =
            sandbox.rankfall("check job.toml --runs 60 --set check.kinds=kill --json").exits(1).json();
        assert!(
            list(&result["findings"])
                .iter()
                .all(|it| it["file"].is_string() && it["ranks"].as_u64() < Some(12))
        );
        sandbox.rankfall("test findings").exits(0);
    }
}

#[test]
fn a_job_that_an_override_shrank_is_shown_as_one_that_loads_and_runs_alike() {
    let sandbox = Sandbox::with(
        "job = { stack = 'reference', ranks = 6 }
         step = [
             { op = 'compute', ranks = '1-5', time = '1s' },
             { name = 'gone', op = 'pingpong', ranks = 4, peer = 5 },
             { op = 'barrier' },
         ]
         fault = [{ kind = 'kill', step = 3 }]
         choice = [{ rank = 1, sender = 0 }, { rank = 5, sender = 0 }]",
    );
    sandbox
        .shell("rankfall show job.toml --set job.ranks=3 > small.toml")
        .exits(0)
        .complains("choice 2 is skipped");
    let [small, large] = ["small.toml", "job.toml --set job.ranks=3"]
        .map(|job| sandbox.rankfall(&format!("run {job} --json")).exits(0).json());
    assert_eq!((&small["digest"], &small["choices"]), (&large["digest"], &large["choices"]));
}

#[test]
fn a_users_code_keeps_its_size_unless_it_is_let_shrink() {
    let scenario = Scenario::parse("cluster.nodes = 4\njob = { stack = 'reference', errors = 'ulfm' }")
        .unwrap()
        .program(|rank| async move {
            rank.record(rank.world().allreduce_sum(100u32).await.ok());
            Ok(())
        })
        .property("total-is-400", |report| {
            let is_hit = report.records::<Option<u32>>().iter().any(|(_, total)| total.is_none());
            is_hit.then_some(false)
        });
    let check = scenario.check().runs(50).kinds(["kill"]);
    let first = |check: rankfall::Check| check.run().unwrap().findings()[0].plan().to_toml();
    assert!(first(check.clone()).contains("nodes = 4"));
    assert!(first(check.shrink_job()).contains("nodes = 2"));
}

#[test]
fn a_failure_that_does_not_replay_is_told_but_not_saved() {
    use std::sync::atomic::{AtomicU32, Ordering};
    static JUDGED: AtomicU32 = AtomicU32::new(0);
    // The survey, the first run and its repeat, and the witness.
    let fickle = |_: &_| JUDGED.fetch_add(1, Ordering::Relaxed) >= 4;
    let (scenario, folder) = (Scenario::parse(HEALTHY).unwrap().property("fickle", fickle), Sandbox::new());
    let found = scenario.check().runs(1).regressions(folder.path("saved")).run().unwrap();
    assert!(!found.passed() && found.findings()[0].file().is_none(), "{found}");
    assert!(found.to_string().contains("so it is not saved") && !folder.path("saved").exists());
}
