//! Variants, `--set`, `--unset` and `--env`, and what `show` makes of them.

use crate::sandbox::{HEALTHY, KILL, Sandbox};

const VARIANT: &str = r#"
[[expect]]
outcome = "aborted"

[[variant]]
name = "spared"
set = { "cluster.nodes" = 3, step.work.repeat = 1 }
unset = ["fault"]
expect = [{ outcome = "completed" }]
"#;

fn sandbox() -> Sandbox {
    Sandbox::with(format!("{HEALTHY}{KILL}{VARIANT}"))
}

#[test]
fn a_step_is_reached_by_name_or_number() {
    let messages = |flags: &str| {
        let result =
            sandbox().rankfall(&format!("run job.toml --json --unset fault {flags}")).exits(0).json();
        result["stats"]["messages"].as_u64().unwrap()
    };
    // Each round of the ring is a message from each of four ranks.
    assert_eq!(messages("--set step.work.repeat=5"), messages("") + 8);
    assert_eq!(messages("--set step.2.repeat=5"), messages("") + 8);
    assert_eq!(messages("--set step.3.op=ring"), messages("") + 4);
    assert_eq!(messages("--unset step.1 --set step.2.repeat=1"), 4);
}

#[test]
fn flags_apply_after_the_variant_and_in_the_order_typed() {
    let shown = |flags: &str| sandbox().rankfall(&format!("show job.toml {flags}")).exits(0);
    shown("--set cluster.nodes=5 --variant spared").prints("nodes = 5 # a small one").prints("repeat = 1");
    shown("--unset job.env --env FI_PROVIDER=sockets").prints("FI_PROVIDER = \"sockets\"");
    assert!(!shown("--env FI_PROVIDER=sockets --unset job.env").stdout.contains("FI_PROVIDER"));
    shown("--env UCX_TLS=rc,self --env A=b=c --env B=007")
        .prints("\"rc,self\"")
        .prints("\"b=c\"")
        .prints("\"007\"");
}

#[test]
fn an_override_switches_the_expectations_off() {
    sandbox().rankfall("run job.toml --unset fault").exits(0).prints("Completed");
    sandbox().rankfall("test job.toml --unset fault --seeds 2").exits(0).prints("1 passed");
}

#[test]
fn an_unchanged_scenario_is_shown_as_it_was_written() {
    assert_eq!(sandbox().rankfall("show job.toml").exits(0).stdout, format!("{HEALTHY}{KILL}{VARIANT}"));
}

#[test]
fn json_shows_what_was_given_with_its_units_and_ranks_worked_out() {
    let steps = "[{ op = 'Send', ranks = '0,2-', peer = 'last', size = '1.5K' }, { op = 'compute', time = '1ms..2s' }, \
                 { op = 'recv', ranks = '9-', peer = 'Any', tag = '7' }]";
    let shown =
        sandbox().rankfall(&format!("show job.toml --json --unset fault --set \"step={steps}\"")).json();
    let expected = serde_json::json!({
        "title": "A healthy job",
        "cluster": { "nodes": 2 },
        "job": { "stack": "intel-2021.11", "ranks": 4, "ranks_per_node": 2, "env": { "FI_PROVIDER": "tcp" } },
        "step": [
            { "op": "send", "ranks": [[0, 0], [2, 3]], "peer": 3, "size": 1536 },
            { "op": "compute", "time": [1_000_000, 2_000_000_000] },
            { "op": "recv", "ranks": [], "peer": "any", "tag": 7 },
        ],
    });
    assert_eq!(shown, expected);
}

#[test]
fn what_is_shown_runs_as_the_changed_scenario_does() {
    for flags in [
        "--variant spared",
        "--set fault.1.rank=1 --set cluster.memory=4GiB --set cluster.network.eth0.latency=1ms",
        "--set cluster.nodes=1",
        "--set 'fault=[{kind=\"link-down\", node=\"n2\", at=\"1ms\", for=\"1s\"}]' --set job.policy.rxm.on_cut=fail",
    ] {
        let direct = sandbox().rankfall(&format!("run job.toml --json {flags}")).exits(0).json();
        let piped =
            sandbox().rankfall(&format!("show job.toml {flags} | rankfall run - --json")).exits(0).json();
        assert_eq!(direct["digest"], piped["digest"], "{flags}");
    }
}

#[test]
fn a_fault_whose_target_an_override_took_away_is_unfired() {
    let result = sandbox().rankfall("run job.toml --set cluster.nodes=1 --json").exits(0).json();
    assert_eq!(result["outcome"], "completed");
    assert_eq!(result["unfired"][0]["fault"], 1);
    sandbox()
        .rankfall("run job.toml --set cluster.nodes=1 --set fault.1.rank=9")
        .exits(2)
        .complains("no rank 9");
}

#[test]
fn a_fault_on_several_nodes_keeps_those_that_remain() {
    let scenario =
        HEALTHY.replace("nodes = 2", "nodes = 8") + "[[fault]]\nkind = 'partition'\nnodes = 'n[3-8]'\n";
    Sandbox::with(scenario).rankfall("show job.toml --set cluster.nodes=4").exits(0).prints("\"n[3-4]\"");
}

#[test]
fn a_variable_that_is_not_modelled_gives_a_warning() {
    sandbox()
        .rankfall("run job.toml --env I_MPI_NOVELTY=1")
        .exits(0)
        .complains("warning")
        .complains("I_MPI_NOVELTY");
}

#[test]
fn a_step_whose_ranks_an_override_took_away_is_skipped_with_a_warning() {
    let sandbox = Sandbox::new();
    let smaller = sandbox.rankfall("run disconnect-above-ten-nodes --set cluster.nodes=1").exits(0);
    smaller.complains("step 2 is skipped").complains("step 3 is skipped").prints("Completed");
    sandbox.rankfall("run cma-peer-death --set cluster.nodes=1 --set job.ranks_per_node=20").exits(0);
    sandbox
        .rankfall("run recv-disconnect --set step.send.peer=140")
        .exits(2)
        .complains("there is no rank 140");
}
