//! Returned errors and ULFM, on both stacks that have them.

use rankfall::Scenario;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, rankfall};

const STACKS: [&str; 2] = ["openmpi-5.0", "reference"];
const KILL_3: &str = "{ kind = 'kill', rank = 3, step = 1 }";

/// Four ranks on four nodes. The first step is a pause, in which a fault can strike.
fn job(stack: &str, errors: &str, steps: &str, faults: &str) -> String {
    format!(
        "cluster.nodes = 4\njob = {{ stack = '{stack}', errors = '{errors}' }}\n\
         step = [{{ op = 'compute', time = '1ms' }}, {steps}]\nfault = [{faults}]"
    )
}

fn run(job: &str) -> Value {
    serde_json::from_str(&Scenario::parse(job).unwrap().run(1).unwrap().to_json()).unwrap()
}

/// Holds each stack's result against what it must have at each JSON pointer.
#[track_caller]
fn expect(errors: &str, steps: &str, faults: &str, expected: Value) {
    for stack in STACKS {
        let result = run(&job(stack, errors, steps, faults));
        for (pointer, value) in expected.as_object().unwrap() {
            assert_eq!(result.pointer(pointer), Some(value), "{pointer} of {steps} in {result:#}");
        }
    }
}

#[test]
fn a_returned_error_is_the_programs_to_handle() {
    let truncated = |on_error| {
        format!(
            "{{ op = 'send', ranks = 0, peer = 1, size = 16 }},
             {{ op = 'recv', ranks = 1, peer = 0, size = 8, on_error = '{on_error}' }}"
        )
    };
    expect("return", &truncated("exit"), "", json!({ "/exit": 1, "/ends/exit 1": "1" }));
    expect("return", &truncated("continue"), "", json!({ "/outcome": "completed" }));
    expect("fatal", &truncated("continue"), "", json!({ "/outcome": "aborted" }));
}

#[test]
fn only_under_ulfm_do_survivors_outlive_a_death_and_go_on_talking() {
    let steps = "{ op = 'compute', time = '5s' }, { op = 'pingpong', ranks = 0, peer = 1, size = '1MiB', repeat = 5 }";
    expect("return", steps, KILL_3, json!({ "/exit": 137, "/stats/messages": 0 }));
    let ends = json!({ "exit 0": "0-2", "SIGKILL": "3" });
    expect("ulfm", steps, KILL_3, json!({ "/outcome": "completed", "/ends": ends, "/stats/messages": 10 }));
}

#[test]
fn no_call_blocks_for_ever_on_a_dead_rank_whether_it_starts_before_or_after_the_news() {
    for call in [
        "{ op = 'recv', ranks = 0, peer = 3, size = 8 }",
        "{ op = 'recv', ranks = 0, peer = 'any', size = 8 }",
        "{ op = 'ssend', ranks = 0, peer = 3, size = 8 }",
        "{ op = 'send', ranks = 0, peer = 3, size = '1MiB' }",
        "{ op = 'iprobe', ranks = 0, peer = 3, time = '1h' }",
        "{ op = 'isend', ranks = 0, peer = 3, size = '1MiB' }, { op = 'waitall' }",
        "{ op = 'irecv', ranks = 0, peer = 3, size = 8 }, { op = 'waitall' }",
        "{ op = 'irecv', ranks = 0, peer = 'any', size = 8 }, { op = 'waitall' }",
    ] {
        for pause in ["0", "1s"] {
            let steps = format!("{{ op = 'compute', time = '{pause}' }}, {call}");
            let ends = json!({ "exit 0": "1-2", "exit 1": "0", "SIGKILL": "3" });
            expect("ulfm", &steps, KILL_3, json!({ "/ends": ends, "/cause/rank": 3 }));
        }
    }
}

#[test]
fn a_nonblocking_receive_from_anyone_stays_posted_and_a_blocking_one_does_not() {
    // The synchronous send ends only if a receive is still there to take it.
    let late = "{ op = 'compute', ranks = 1, time = '1s' }, { op = 'ssend', ranks = 1, peer = 0, size = 8 }";
    let pending =
        "{ op = 'irecv', ranks = 0, peer = 'any', size = 8 }, { op = 'waitall', on_error = 'continue' }";
    expect(
        "ulfm",
        &format!("{pending}, {late}"),
        KILL_3,
        json!({ "/outcome": "completed", "/stats/messages": 1 }),
    );
    let blocking = "{ op = 'recv', ranks = 0, peer = 'any', size = 8, on_error = 'continue' }";
    expect(
        "ulfm",
        &format!("{blocking}, {late}"),
        KILL_3,
        json!({ "/outcome": "hung", "/stats/messages": 0 }),
    );
}

#[test]
fn a_collective_may_fail_at_some_ranks_and_succeed_at_others() {
    let steps = "{ op = 'alltoall', size = 8 }, { op = 'compute', ranks = 2, time = '1s' },
                 { op = 'bcast', size = 8, algorithm = 'binomial' }";
    let kill = "{ kind = 'kill', rank = 3, step = 4, delay = '500ms' }";
    expect("ulfm", steps, kill, json!({ "/ends": { "exit 0": "0-1", "exit 1": "2", "SIGKILL": "3" } }));
}

#[test]
fn a_rank_that_waits_on_a_survivor_who_gave_up_needs_the_revoke() {
    let chain = "{ op = 'recv', ranks = 0, peer = 3, size = 8, on_error = 'continue' },
                 { op = 'recv', ranks = 1, peer = 0, size = 8, on_error = 'continue' }";
    expect("ulfm", chain, KILL_3, json!({ "/outcome": "hung" }));
    expect(
        "ulfm",
        &format!("{chain}, {{ op = 'revoke', ranks = 0 }}"),
        KILL_3,
        json!({ "/outcome": "completed" }),
    );
}

#[test]
fn one_revoke_fails_every_later_call_at_every_rank_but_shrink_and_agree() {
    let revoked = "{ op = 'revoke', ranks = 2 }, { op = 'agree' }";
    expect("ulfm", &format!("{revoked}, {{ op = 'ring', size = 8 }}"), "", json!({ "/ends/exit 1": "0-3" }));
    let renewed = format!("{revoked}, {{ op = 'shrink' }}, {{ op = 'ring', size = 8 }}");
    expect("ulfm", &renewed, "", json!({ "/outcome": "completed", "/stats/messages": 4 }));
}

#[test]
fn shrink_leaves_out_the_dead_and_keeps_the_order() {
    let steps = "{ op = 'shrink' }, { op = 'ssend', ranks = 0, peer = 'next', size = 8 },
                 { op = 'recv', ranks = 2, peer = 0, size = 8 }, { op = 'ring', size = 8 }";
    let kill = "{ kind = 'kill', rank = 1, step = 1 }";
    expect("ulfm", steps, kill, json!({ "/outcome": "completed", "/stats/messages": 4 }));
}

#[test]
fn agree_gives_every_survivor_the_same_error_until_they_shrink() {
    expect("ulfm", "{ op = 'agree' }", KILL_3, json!({ "/ends/exit 1": "0-2" }));
    expect("ulfm", "{ op = 'shrink' }, { op = 'agree' }", KILL_3, json!({ "/outcome": "completed" }));
}

#[test]
fn a_dead_process_is_reported_at_once_and_a_silent_node_after_its_timeout() {
    let seconds = |stack, fault| {
        let result = run(&job(stack, "ulfm", "{ op = 'shrink' }", fault));
        assert_eq!(result["outcome"], "completed");
        result["time_ns"].as_u64().unwrap() / 1_000_000_000
    };
    assert_eq!(STACKS.map(|stack| seconds(stack, KILL_3)), [0, 0]);
    let silent = "{ kind = 'node-down', node = 'n4', step = 1 }";
    assert_eq!(seconds("reference", silent), 45);
    assert_eq!(run(&job("openmpi-5.0", "ulfm", "{ op = 'shrink' }", silent))["outcome"], "aborted");
}

#[test]
fn a_job_that_recovers_survives_a_death_at_any_point_and_another_during_the_recovery() {
    let steps = "{ op = 'halo', size = '1MiB', repeat = 2, on_error = 'recover' },
                 { op = 'allreduce', size = 8, repeat = 2, on_error = 'recover' }";
    for point in ["request-sent", "matched", "mid-transfer", "received", "in-collective", "in-agreement"] {
        for nth in [1, 2] {
            let faults = format!(
                "{{ kind = 'kill', rank = 0, on = '{point}', nth = {nth} }}, {{ kind = 'kill', rank = 2, on = 'in-agreement' }}"
            );
            expect("ulfm", steps, &faults, json!({ "/outcome": "completed", "/ends/exit 0": "1,3" }));
        }
    }
}

#[test]
fn recovery_gives_up_on_an_error_that_no_shrink_cures() {
    let truncated = "{ op = 'send', ranks = 0, peer = 1, size = 16, on_error = 'recover' },
                     { op = 'recv', ranks = 1, peer = 0, size = 8, on_error = 'recover' }";
    expect("ulfm", truncated, "", json!({ "/ends/exit 1": "1" }));
    // PRRTE tells the survivors of no exit but one with code 0.
    assert_eq!(
        STACKS.map(|stack| run(&job(stack, "ulfm", truncated, ""))["outcome"].clone()),
        ["hung", "aborted"]
    );
}

#[test]
fn other_stacks_and_launchers_refuse_and_say_what_would_work() {
    for errors in ["return", "ulfm"] {
        let refused = rankfall(&format!("run tiny --set job.stack=mpich-4.0 --set job.errors={errors}"));
        refused.exits(2).complains("openmpi-5.0 and reference");
    }
    let sandbox = Sandbox::with(job("openmpi-5.0", "ulfm", "{ op = 'shrink' }", ""));
    sandbox
        .rankfall("run job.toml --set job.errors=return")
        .exits(2)
        .complains("needs job.errors = \"ulfm\"");
    sandbox.rankfall("run job.toml --set job.launcher=srun").exits(2).complains("needs its own mpirun");
}

#[test]
fn a_recovery_that_cures_nothing_is_given_up() {
    let steps = "{ op = 'revoke', ranks = 0 }, { op = 'compute', ranks = 0, time = '1s' },
                 { op = 'agree' }, { op = 'loop', steps = 2, repeat = 2 },
                 { op = 'barrier', on_error = 'recover' }, { op = 'revoke' }";
    expect("ulfm", steps, "", json!({ "/outcome": "completed" }));
    let again = "{ op = 'isend', peer = 'next', on_error = 'recover' }, { op = 'revoke' },
                 { op = 'recv', peer = 'prev', on_error = 'recover' }";
    expect("ulfm", again, "", json!({ "/exit": 1, "/cause/kind": "program-error" }));
}

#[test]
fn a_revoke_and_an_agreement_cross_the_network() {
    let cut = "{ kind = 'link-down', node = 'n4', step = 1, for = '3s' }";
    let revoke = "{ op = 'revoke', ranks = 0 }, { op = 'recv', ranks = 3, peer = 0, on_error = 'continue' }";
    for first in [revoke, "{ op = 'agree' }"] {
        let steps = format!("{first}, {{ op = 'compute', ranks = 3, time = '10s' }}");
        let result = run(&job("reference", "ulfm", &steps, cut));
        assert_eq!(result["outcome"], "completed");
        assert!(result["time_ns"].as_u64().unwrap() > 13_000_000_000, "{result:#}");
    }
}

fn killed_anywhere(steps: &str) -> rankfall::Findings {
    let job =
        format!("cluster.nodes = 4\njob = {{ stack = 'reference', errors = 'ulfm' }}\nstep = [{steps}]");
    let scenario = rankfall::Scenario::parse(&job).unwrap().set("check.signals", "['KILL']");
    scenario.check().kinds(["kill"]).runs(300).run().unwrap()
}

#[test]
fn a_recovery_meets_the_steps_that_agree_or_shrink() {
    for op in ["agree", "shrink"] {
        let found = killed_anywhere(&format!(
            "{{ op = 'loop', steps = 3, repeat = 2, on_error = 'recover' }},
             {{ op = 'allreduce', size = 8 }}, {{ op = '{op}' }}, {{ op = 'barrier' }}"
        ));
        assert!(found.findings().is_empty(), "{found}");
    }
}

#[test]
fn steps_that_wait_for_a_dead_ranks_message_after_a_shrink_have_one_bug_and_it_is_theirs() {
    let found = killed_anywhere(
        "{ op = 'send', ranks = '1-', peer = 0, size = '2MB', on_error = 'recover' },
         { op = 'recv', ranks = 0, peer = 'any', size = '2MB', repeat = 3, on_error = 'recover' }",
    );
    let told = found.to_string();
    assert!(told.contains("In the program") && !told.contains("In the stack"), "{told}");
    assert_eq!(found.findings().len(), 1, "{told}");
    assert!(!found.findings()[0].plan().run().unwrap().to_string().contains("which is dead"));
}
