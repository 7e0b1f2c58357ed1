//! The simulator against real stacks: the recorded runs, and measured ping-pong times.

use std::fs;
use std::path::Path;

use crate::job::{run, scenario};
use crate::sandbox::{Sandbox, rankfall};

/// The names of those whose text has this in it.
fn recordings_with(text: &str) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios/recorded");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| {
            path.extension() == Some("toml".as_ref()) && fs::read_to_string(path).unwrap().contains(text)
        })
        .map(|path| path.file_stem().unwrap().to_str().unwrap().into())
        .collect()
}

#[test]
fn every_recording_is_met() {
    let names = recordings_with("[[expect]]");
    assert!(names.len() > 100, "{names:?}");
    rankfall(&format!("test {}", names.join(" "))).exits(0).prints(&format!("{} passed", names.len()));
}

#[test]
fn what_every_real_run_showed_is_asked_of_every_seed() {
    assert_eq!(recordings_with("runs = \"every\""), recordings_with("[[expect]]"));
}

#[test]
fn the_random_scenarios_are_met_as_the_fidelity_page_states() {
    let output = rankfall(concat!("test '", env!("CARGO_MANIFEST_DIR"), "/tests/data/random'"));
    output.exits(1).prints("59 passed, 1 failed");
}

#[test]
fn a_nodes_memory_is_no_further_from_the_real_one_than_the_fidelity_page_states() {
    for row in include_str!("lab/memory.csv").lines().skip(1) {
        let [stack, nodes, per_node, real, _] = row.split(',').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let job = format!("stack = '{stack}', ranks_per_node = {per_node}, memory_per_rank = 0");
        let text = format!(
            "cluster.nodes = {nodes}\njob = {{ {job} }}\nstep = [{{ op = 'alltoall', size = '4KiB' }}]"
        );
        let ratio = run(&scenario(&text)).completes().peak("memory") as f64 / real.parse::<f64>().unwrap();
        assert!((0.87..1.14).contains(&ratio), "{row}: {ratio}");
    }
}

/// From two runs of different lengths, so that the launch drops out.
fn half_round_trip_ns(stack: &str, nodes: u32, bytes: &str) -> f64 {
    let time = |trips: u32| {
        let sandbox = Sandbox::new();
        let job = format!("stack = '{stack}', ranks_per_node = {}, env.FI_PROVIDER = 'tcp'", 2 / nodes);
        let step = format!("op = 'pingpong', ranks = 0, peer = 1, size = {bytes}, repeat = {trips}");
        sandbox.write(
            "trips.toml",
            format!("cluster.nodes = {nodes}\njob = {{ {job} }}\nstep = [{{ {step} }}]"),
        );
        sandbox.rankfall("run trips.toml --json").exits(0).json()["time_ns"].as_f64().unwrap()
    };
    (time(30) - time(10)) / 40.0
}

#[test]
fn shared_memory_is_as_fast_as_on_the_machine_that_it_was_fitted_to() {
    for (bytes, real_ns) in [("8", 150.0), ("1048576", 40_000.0)] {
        let ratio = half_round_trip_ns("intel-2021.11", 1, bytes) / real_ns;
        assert!((0.95..1.05).contains(&ratio), "{bytes} bytes: {ratio}");
    }
}

#[test]
fn ping_pong_times_are_no_further_from_the_real_ones_than_the_fidelity_page_states() {
    for row in include_str!("lab/pingpong.csv").lines().skip(1) {
        let [stack, path, bytes, real_ns] = row.split(',').collect::<Vec<_>>()[..] else { panic!("{row}") };
        // Each band holds the ratios that the page states, and 1.
        let (nodes, band) = if path == "shm" { (1, 0.15..1.5) } else { (2, 0.9..2.2) };
        let ratio = half_round_trip_ns(stack, nodes, bytes) / real_ns.parse::<f64>().unwrap();
        assert!(band.contains(&ratio), "{row}: {ratio}");
    }
}
