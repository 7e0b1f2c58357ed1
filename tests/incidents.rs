//! The documented failures: each prints its reported lines at its own seed, and its controls hold.

use std::collections::BTreeSet;

use crate::sandbox::rankfall;

const INCIDENTS: [&str; 9] = [
    "cma-peer-death",
    "recv-disconnect",
    "disconnect-above-ten-nodes",
    "disconnect-above-ten-nodes-descriptors",
    "disconnect-above-ten-nodes-uplink",
    "bootstrap-failure",
    "cma-short-read",
    "nic-misconfiguration",
    "no-transport-at-init",
];

fn log(arguments: &str) -> Vec<String> {
    serde_json::from_value(rankfall(&format!("run {arguments} --json")).exits(0).json()["log"].take())
        .unwrap()
}

fn outcome(arguments: &str) -> String {
    rankfall(&format!("run {arguments} --json")).exits(0).json()["outcome"].as_str().unwrap().into()
}

#[test]
fn every_incident_and_control_meets_its_expectations() {
    rankfall(&format!("test {}", INCIDENTS.join(" "))).exits(0);
}

#[test]
fn each_report_reads_as_it_did_and_fits_a_screen() {
    for name in INCIDENTS {
        let report = rankfall(&format!("run {name}")).exits(0).stdout;
        assert!(report.lines().count() <= 50, "{report}");
        snapshot!(name, report);
    }
}

#[test]
fn the_lines_that_only_some_seeds_print_are_there_at_the_scenarios_own() {
    for name in ["recv-disconnect", "disconnect-above-ten-nodes"] {
        assert!(
            log(name).iter().any(|line| line.ends_with("Transport endpoint is not connected)")),
            "{name}"
        );
    }
}

#[test]
fn a_rank_that_reports_a_dead_peer_becomes_the_dead_peer_of_the_next_in_most_seeds() {
    let between = |line: &str, before: &str, after: char| {
        Some(line.split_once(before)?.1.split_once(after)?.0.to_owned())
    };
    let cascades = |flags: &str| {
        let reads: Vec<_> = log(&format!("cma-peer-death {flags}"))
            .iter()
            .filter_map(|line| between(line, "[n148:", ':').zip(between(line, "readv(pid=", ' ')))
            .collect();
        let readers: BTreeSet<_> = reads.iter().map(|(reader, _)| reader).collect();
        reads.len() >= 3 && reads.iter().any(|(_, peer)| readers.contains(peer))
    };
    assert!(cascades(""));
    let seeds = (1..=30).filter(|seed| cascades(&format!("--seed {seed}"))).count();
    assert!(seeds > 15, "{seeds} of 30");
}

#[test]
fn the_edge_is_where_the_arithmetic_of_memory_puts_it() {
    for gib in [32, 64, 100, 128] {
        let last_good = (gib * 1024 - 28 * 278) / (28 * 200);
        let at = |nodes| {
            outcome(&format!(
                "disconnect-above-ten-nodes --set cluster.memory={gib}GiB --set cluster.nodes={nodes}"
            ))
        };
        assert_eq!([at(last_good), at(last_good + 1)], ["completed", "aborted"], "{gib} GiB");
    }
}
