//! The launcher's mechanisms: Hydra's race for wait statuses, and how `reference` redials and keeps its lease.

use std::collections::BTreeMap;

use rankfall::Scenario;
use serde_json::Value;

fn result(text: &str, seed: u64) -> Value {
    serde_json::from_str(&Scenario::parse(text).unwrap().run(seed).unwrap().to_json()).unwrap()
}

/// How often each outcome and status comes in 48 seeds, when rank 1 exits with 3.
fn after_an_exit(nodes: u32, ranks_per_node: u32) -> BTreeMap<String, u32> {
    let text = format!(
        "cluster.nodes = {nodes}
         job = {{ stack = 'mpich-4.0', ranks_per_node = {ranks_per_node} }}
         step = [{{ op = 'barrier' }}, {{ op = 'exit', ranks = 1, code = 3 }}, {{ op = 'recv', ranks = 0, peer = 1 }},
                 {{ op = 'barrier' }}]"
    );
    let mut counts = BTreeMap::new();
    for ran in (1..=48).map(|seed| result(&text, seed)) {
        *counts.entry(format!("{} {}", ran["outcome"].as_str().unwrap(), ran["exit"])).or_default() += 1;
    }
    counts
}

/// Real runs of MPICH 4.0.2 showed the kill in 0, 14 and 22 of 24 runs with two, three and four ranks.
#[test]
fn a_kill_by_hydra_counts_more_often_the_more_ranks_are_left_to_die() {
    let killed = |ranks| after_an_exit(1, ranks).get("aborted 9").copied().unwrap_or(0);
    let counts = [2, 3, 4].map(killed);
    assert!(counts[0] == 0 && (16..=36).contains(&counts[1]) && counts[2] > counts[1].max(33), "{counts:?}");
}

#[test]
fn an_exit_under_hydra_ends_other_nodes_only_through_a_kill_that_counts() {
    assert_eq!(after_an_exit(2, 2), BTreeMap::from([("hung null".into(), 48)]));
    assert!(after_an_exit(2, 8)["aborted 255"] > 40);
}

/// The launcher has eth0, and the ranks take the faster eth1.
fn reference(steps: &str, faults: &str) -> String {
    format!(
        "cluster = {{ nodes = 3, network = [{{ name = 'eth0' }}, {{ name = 'eth1', bandwidth = '25Gb/s' }}] }}
         job = {{ stack = 'reference', ranks_per_node = 1 }}
         step = [{steps}]
         fault = [{faults}]"
    )
}

const BRIEF: &str = "{ op = 'barrier' }";
const LONG: &str = "{ op = 'barrier' }, { op = 'compute', time = '10min' }, { op = 'barrier' }";
const DEADLOCK: &str = "{ op = 'barrier' }, { op = 'recv', ranks = 0, peer = 1 }";

#[test]
fn what_is_in_flight_at_a_reset_is_replayed_once_and_late() {
    let healthy = result(&reference(BRIEF, ""), 1)["time_ns"].as_u64().unwrap();
    let mut latest = 0;
    for point in ["in-init", "in-address-exchange", "in-finalize"] {
        for (node, delay) in
            ["n1", "n2"].into_iter().flat_map(|node| (0..8).map(move |step| (node, step * 4)))
        {
            let reset = format!(
                "{{ kind = 'connection-reset', node = '{node}', rank = 1, on = '{point}', delay = '{delay}us' }}"
            );
            let ran = result(&reference(BRIEF, &reset), 1);
            assert_eq!(ran["outcome"], "completed", "{reset}");
            latest = latest.max(ran["time_ns"].as_u64().unwrap());
        }
    }
    assert!(latest > healthy);
}

#[test]
fn a_proxy_that_cannot_dial_again_is_lost_unless_the_way_opens_within_the_lease() {
    let ran = |firewall: &str, reset: &str| {
        result(
            &reference(
                LONG,
                &format!("{{ kind = 'firewall', node = 'n1', at = '1s', {firewall} }}, {reset}"),
            ),
            1,
        )
    };
    let reset = "{ kind = 'connection-reset', node = 'n2', at = '2s' }";
    assert_eq!(ran("action = 'drop'", "")["outcome"], "completed");
    assert_eq!(ran("for = '40s'", reset)["outcome"], "completed");
    let lost = ran("action = 'drop'", reset);
    assert_eq!(lost["outcome"], "aborted");
    assert!(lost["log"][0].as_str().unwrap().contains("node n2 is lost"), "{lost}");
    assert!(!lost["properties"].to_string().contains("broken"), "{lost}");
}

#[test]
fn heavy_loss_runs_the_lease_out_and_light_loss_costs_nothing() {
    let lossy = |loss| format!("{{ kind = 'link-degraded', nodes = 'n2', loss = '{loss}', at = '1s' }}");
    for seed in 1..=5 {
        let lost = result(&reference(LONG, &lossy("99%")), seed);
        assert!(lost["log"][0].as_str().unwrap().contains("node n2 is lost"), "{lost}");
        assert!(lost["time_ns"].as_u64().unwrap() < 500_000_000_000);
        assert_eq!(result(&reference(LONG, &lossy("30%")), seed)["outcome"], "completed");
        let hung = result(&reference(DEADLOCK, &lossy("60%")), seed);
        assert_eq!(hung["outcome"], "hung");
        assert!(hung["stats"]["events"].as_u64().unwrap() < 200);
    }
}

#[test]
fn no_fault_at_launch_leaves_the_reference_hanging_or_silent() {
    let kinds = [
        "node-down",
        "link-down",
        "proxy-stall",
        "proxy-kill",
        "firewall",
        "connection-reset",
        "wrong-subnet",
    ];
    for (kind, node) in kinds.into_iter().flat_map(|kind| ["n1", "n2"].map(|node| (kind, node))) {
        // Nothing is left to speak when the launcher's own node is down.
        for at in
            ["0", "1010us", "50ms", "150ms", "199ms"].iter().filter(|_| (kind, node) != ("node-down", "n1"))
        {
            for reset in ["", "{ kind = 'connection-reset', at = '150ms' },"] {
                let faults = format!("{reset} {{ kind = '{kind}', node = '{node}', at = '{at}' }}");
                let ran = result(&reference(BRIEF, &faults), 1);
                let has_spoken = ran["outcome"] == "aborted" && ran["log"][0].is_string();
                assert!(has_spoken || ran["outcome"] == "completed", "{faults}: {ran}");
            }
        }
    }
}

#[test]
fn with_no_lease_a_launch_that_cannot_get_through_is_a_proved_hang() {
    let text = reference(BRIEF, "{ kind = 'link-down', node = 'n2' }");
    let ran = result(&text.replace("stack =", "policy.launcher.lease = '0', stack ="), 1);
    assert_eq!((&ran["outcome"], &ran["cause"]["kind"]), (&"hung".into(), &"link-failure".into()));
}
