//! Every kind of fault and every trigger, on every stack.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use rankfall::{Outcome, Scenario};

use crate::job::{INFINIBAND, Ran, run, scenario};
use crate::sandbox::rankfall;

/// All pairs connect, and then large messages cross the nodes, the leaves and the one spine.
const JOB: &str = "
cluster = { nodes = 4, network = [{ name = 'eth0', nodes_per_leaf = 2, spines = 1 }] }
job = { stack = 'reference', ranks_per_node = 2, env = { I_MPI_SHM_CMA = '2' } }
step = [
    { op = 'alltoall', size = 8 },
    { op = 'barrier' },
    { name = 'work', op = 'ring', size = '16MiB', repeat = 3 },
    { name = 'last', op = 'barrier' },
]
";

const NO_CMA: &[&str] = &["intel-2019.0", "intel-2019.4", "intel-2021.1", "cray-mpich-8.1"];
const OVER_UCX: &[&str] = &["mpich-4.0", "mpich-5.0", "mvapich-4.1"];
/// They copy a message that they cannot read.
const COPIERS: &[&str] = &["openmpi-4.1", "openmpi-5.0", "reference"];

/// A fault, its cause, and the stacks that get round it.
const KINDS: &[(&str, &str, &[&[&str]])] = &[
    ("kind = 'kill', rank = 3, step = 'work'", "process-kill", &[]),
    ("kind = 'kill', rank = 3, step = 'work', signal = 'SEGV'", "process-kill", &[]),
    ("kind = 'kill', rank = 3, step = 'work', signal = 'TERM'", "process-kill", &[&["intel-2021.1"]]),
    ("kind = 'kill', rank = 3, step = 'work', signal = 'STOP'", "process-kill", &[]),
    ("kind = 'unmap', rank = 2, step = 'work', offset = '1MiB'", "bad-buffer", &[]),
    ("kind = 'cma-denied', node = 'n2', step = 'work'", "cma-denied", &[NO_CMA, COPIERS]),
    ("kind = 'isolated', node = 'n2'", "namespace-isolation", &[NO_CMA, COPIERS]),
    ("kind = 'launch-refused', node = 'n2'", "launcher-failure", &[]),
    ("kind = 'unknown-host', node = 'n2'", "launcher-failure", &[]),
    ("kind = 'limit', node = 'n2', memory = '100MiB'", "oom-kill", &[]),
    ("kind = 'limit', node = 'n2', nofile = 3", "fd-limit", &[]),
    ("kind = 'limit', node = 'n2', dev_shm = '4KiB'", "shm-exhausted", &[COPIERS]),
    ("kind = 'driver-mismatch', node = 'n2'", "driver-mismatch", &[]),
    ("kind = 'wrong-subnet', node = 'n2'", "wrong-interface", &[]),
    ("kind = 'duplicate-address', node = 'n2'", "wrong-interface", &[]),
    ("kind = 'stray-interface'", "wrong-interface", &[&["reference"]]),
    ("kind = 'mtu', node = 'n2', mtu = 1000", "mtu-mismatch", &[]),
    ("kind = 'firewall', node = 'n2', action = 'drop'", "firewall", &[]),
    ("kind = 'firewall', node = 'n2', action = 'reject'", "firewall", &[]),
    ("kind = 'link-down', node = 'n2', step = 'work'", "link-failure", &[]),
    ("kind = 'connection-reset', node = 'n2', step = 'work'", "connection-reset", &[&["reference"]]),
    ("kind = 'switch-down', switch = 'spine1', step = 'work'", "link-failure", &[]),
    ("kind = 'link-degraded', link = 'leaf2-spine1', loss = 1.0, step = 'work'", "link-failure", &[]),
    ("kind = 'partition', nodes = 'n[3-4]', step = 'work'", "link-failure", &[]),
    ("kind = 'node-down', node = 'n2', step = 'work'", "node-failure", &[]),
    ("kind = 'proxy-kill', node = 'n2', step = 'work'", "launcher-failure", &[]),
    ("kind = 'proxy-stall', node = 'n2', step = 'work'", "launcher-failure", &[]),
];

static STACKS: LazyLock<Vec<String>> = LazyLock::new(|| listed("stacks"));

/// The names that `rankfall list` gives.
fn listed(topic: &str) -> Vec<String> {
    let list = rankfall(&format!("list {topic} --json")).exits(0).json();
    list[topic].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap().into()).collect()
}

fn job(stack: &str, fault: &str) -> Scenario {
    scenario(&format!("{JOB}fault = [{{ {fault} }}]")).set("job.stack", stack)
}

/// A run in which the fault fired.
#[track_caller]
fn struck(scenario: &Scenario) -> Ran {
    let ran = run(scenario);
    assert!(ran["unfired"][0].is_null(), "{ran:?}");
    ran
}

#[test]
fn the_built_in_fault_scenarios_meet_their_expectations_without_a_warning() {
    let output = rankfall(concat!("test '", env!("CARGO_MANIFEST_DIR"), "/scenarios/faults'")).exits(0);
    assert_eq!(output.stderr, "");
}

#[test]
fn each_kind_has_a_built_in_scenario_of_its_name() {
    for kind in listed("faults") {
        rankfall(&format!("show {kind}")).exits(0).prints(&format!("kind = \"{kind}\""));
    }
}

#[test]
fn each_kind_gets_its_cause_on_every_stack_that_cannot_get_round_it() {
    for stack in STACKS.iter() {
        for (fault, cause, survivors) in KINDS {
            let ran = struck(&job(stack, fault));
            _ = if survivors.concat().contains(&stack.as_str()) {
                ran.completes()
            } else {
                ran.fails_from(cause)
            };
        }
    }
    let tried: BTreeSet<_> = KINDS.iter().filter_map(|(fault, ..)| fault.split('\'').nth(1)).collect();
    let others: Vec<_> = listed("faults").into_iter().filter(|kind| !tried.contains(kind.as_str())).collect();
    assert_eq!(others, ["pmi-mismatch", "env", "no-credentials"], "these have tests of their own");
}

#[test]
fn without_its_pmi_a_rank_gives_up_or_runs_alone() {
    for stack in STACKS.iter() {
        let ran = struck(&job(stack, "kind = 'pmi-mismatch'").set("job.launcher", "srun"));
        let gives_up = ["openmpi-4.1", "reference"].contains(&stack.as_str());
        assert_eq!(ran.report.cause(), Some("pmi-mismatch"), "{ran:?}");
        assert_eq!(ran.report.outcome() == Outcome::Aborted, gives_up, "{ran:?}");
    }
}

#[test]
fn a_node_with_other_variables_cannot_reach_the_rest() {
    let fault =
        "kind = 'env', node = 'n2', env = { FI_PROVIDER = 'tcp', UCX_TLS = 'self,sm', OMPI_MCA_pml = 'ob1' }";
    for stack in STACKS.iter() {
        let ran = struck(&job(stack, fault).set("cluster.network", INFINIBAND).env("FI_PROVIDER", "verbs"));
        _ = match stack.as_str() {
            "reference" => ran.completes(),
            stack if OVER_UCX.contains(&stack) => ran.fails_from("no-transport"),
            _ => ran.fails_from("provider-mismatch"),
        };
    }
}

#[test]
fn faults_on_infiniband_get_their_causes_and_reference_takes_the_ethernet() {
    let faults = [
        ("kind = 'limit', node = 'n2', memlock = '4KiB'", "memlock-limit"),
        ("kind = 'limit', node = 'n2', queue_pairs = 1", "nic-resources"),
        ("kind = 'link-down', node = 'n2', step = 'work'", "link-failure"),
        ("kind = 'mtu', node = 'n2', mtu = 1000", "mtu-mismatch"),
        ("kind = 'driver-mismatch', node = 'n2'", "driver-mismatch"),
    ];
    for stack in STACKS.iter() {
        for (fault, cause) in faults {
            let ran = struck(&job(stack, fault).set("cluster.network", INFINIBAND));
            _ = match (stack.as_str(), cause) {
                // UCX alone has tcp left.
                (stack, "driver-mismatch") if OVER_UCX.contains(&stack) => ran.completes(),
                ("reference", _) => ran.completes(),
                _ => ran.fails_from(cause),
            };
        }
    }
}

#[test]
fn a_fault_strikes_at_its_time_or_step_and_after_its_delay() {
    for stack in STACKS.iter() {
        let when = |trigger: &str| {
            let slow = job(stack, &format!("kind = 'kill', rank = 3, {trigger}"));
            struck(&slow.set("step.work.repeat", 200)).fails_from("process-kill").struck()
        };
        let ms = Duration::from_millis;
        assert_eq!(when("at = '500ms'"), ms(500));
        assert_eq!(when("at = '500ms', delay = '7ms'"), ms(507));
        assert_eq!(when("step = 'work', delay = '7ms'"), when("step = 'work'") + ms(7));
        assert_eq!(when("on = 'matched', delay = '7ms'"), when("on = 'matched'") + ms(7));
        assert!(when("on = 'matched', nth = 50") > when("on = 'matched', nth = 49"));
    }
}

#[test]
fn the_seed_draws_a_time_from_its_range() {
    let ranged = job("mpich-4.0", "kind = 'kill', rank = 3, at = '10ms..20ms'");
    let moment = |seed| {
        let result: serde_json::Value = serde_json::from_str(&ranged.run(seed).unwrap().to_json()).unwrap();
        result["cause"]["time_ns"].as_u64().unwrap()
    };
    let moments: BTreeSet<_> = (1..=10).map(moment).collect();
    assert!(moments.len() == 10 && moments.iter().all(|time| (10_000_000..=20_000_000).contains(time)));
}

#[test]
fn a_step_triggers_at_a_rank_that_takes_no_part_in_it() {
    for stack in STACKS.iter() {
        let aside = job(stack, "kind = 'kill', rank = 3, step = 'work'")
            .set("step", "[{ name = 'work', op = 'compute', ranks = 0, time = '1s' }, { op = 'barrier' }]");
        assert!(struck(&aside).fails_from("process-kill").struck() < Duration::from_secs(1));
    }
}

#[test]
fn each_protocol_point_is_passed_on_every_stack_whose_protocols_have_it() {
    for stack in STACKS.iter() {
        for point in listed_points() {
            let killed = job(stack, &format!("kind = 'kill', rank = 3, on = '{point}'"));
            let killed = killed.set("cluster.network", INFINIBAND);
            match point.as_str() {
                "in-agreement" => {}
                "before-cma-read" if NO_CMA.contains(&stack.as_str()) => {
                    assert_eq!(run(&killed).completes()["unfired"][0]["fault"], 1);
                }
                _ => _ = struck(&killed).fails_from("process-kill"),
            }
        }
    }
}

fn listed_points() -> &'static [String] {
    static POINTS: LazyLock<Vec<String>> = LazyLock::new(|| listed("points"));
    &POINTS
}

#[test]
fn a_rank_can_be_killed_in_an_agreement() {
    for stack in ["openmpi-5.0", "reference"] {
        let agreeing = job(stack, "kind = 'kill', rank = 3, on = 'in-agreement'").set("job.errors", "ulfm");
        let ran = struck(&agreeing.set("step.last.op", "agree"));
        assert_eq!(ran["ends"]["SIGKILL"], "3", "{ran:?}");
    }
}

#[test]
fn a_fault_that_heals_in_time_only_delays_the_job() {
    let transients = [
        "kind = 'kill', rank = 3, signal = 'STOP'",
        "kind = 'link-down', node = 'n2'",
        "kind = 'mtu', node = 'n2', mtu = 1000",
        "kind = 'wrong-subnet', node = 'n2'",
        "kind = 'duplicate-address', node = 'n2'",
        "kind = 'switch-down', switch = 'spine1'",
        "kind = 'link-degraded', link = 'leaf2-spine1', loss = 1.0",
        "kind = 'partition', nodes = 'n[3-4]'",
        "kind = 'proxy-stall', node = 'n2'",
    ];
    for stack in STACKS.iter() {
        for fault in transients {
            let ran = struck(&job(stack, &format!("{fault}, step = 'work', for = '3s'"))).completes();
            assert!((3.0..10.0).contains(&ran.seconds()), "{ran:?}");
        }
    }
}

#[test]
fn a_node_that_comes_back_has_lost_its_ranks() {
    for stack in STACKS.iter() {
        let ran = struck(&job(stack, "kind = 'node-down', node = 'n2', step = 'work', for = '3s'"));
        assert_eq!(ran.fails_from("node-failure")["ends"]["lost"], "2-3");
    }
}

#[test]
fn a_fault_whose_moment_or_target_never_comes_is_unfired() {
    let late = job("mpich-4.0", "kind = 'kill', at = '1h'");
    let shrunk = job("mpich-4.0", "kind = 'node-down', node = 'n4'").set("cluster.nodes", 3);
    for scenario in [late, shrunk] {
        assert_eq!(run(&scenario).completes()["unfired"][0]["fault"], 1);
    }
}

#[test]
fn of_two_faults_that_overlap_the_one_that_heals_last_decides() {
    let kinds = [
        "kind = 'kill', signal = 'STOP', rank = 3",
        "kind = 'proxy-stall', node = 'n2'",
        "kind = 'link-down', node = 'n2'",
        "kind = 'switch-down', switch = 'spine1'",
        "kind = 'partition', nodes = 'n[2-4]'",
    ];
    for kind in kinds {
        for (first, second) in [(5, 20), (20, 5)] {
            let faults = format!(
                "{kind}, step = 'work', for = '{first}s' }}, {{ {kind}, step = 'work', for = '{second}s'"
            );
            let ran = struck(&job("reference", &faults));
            let seconds = ran["time_ns"].as_u64().unwrap() / 1_000_000_000;
            assert!(ran.report.outcome() == Outcome::Completed && (20..30).contains(&seconds), "{ran:?}");
        }
    }
}
