//! Strategies for whole scenarios, and the seeded runner that tries them.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestCaseResult, TestRng, TestRunner};

const STACKS: &[&str] = &[
    "intel-2019.0",
    "intel-2019.12",
    "intel-2021.1",
    "intel-2021.4",
    "intel-2021.11",
    "intel-2021.19",
    "mpich-4.0",
    "openmpi-4.1",
    "openmpi-5.0",
    "reference",
];

const EARLY: &str = "at = '0s..400ms'";

/// Tries the same cases on every machine. `PROPTEST_CASES` asks for more.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value) -> TestCaseResult) {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    runner.run(&strategy, test).unwrap_or_else(|failure| panic!("{failure}"));
}

/// A job that completes when nothing is broken: three nodes on two networks, and at least three ranks.
pub fn job() -> impl Strategy<Value = String> {
    let data =
        select(&["name = 'eth1'", "kind = 'infiniband'", "kind = 'infiniband', nodes_per_leaf = 2"][..]);
    let launcher = select(&["mpirun", "mpirun", "srun"][..]);
    let steps = prop::collection::vec(step(), 1..5);
    (select(STACKS), data, launcher, 1..4, steps).prop_map(|(stack, data, launcher, per_node, steps)| {
        let steps = steps.join(",\n  ");
        format!(
            "cluster = {{ nodes = 3, network = [{{ name = 'eth0' }}, {{ {data} }}] }}\n\
             job = {{ stack = '{stack}', launcher = '{launcher}', ranks_per_node = {per_node} }}\n\
             step = [{steps}]\n"
        )
    })
}

fn step() -> impl Strategy<Value = String> {
    let size = select(&["0", "8", "4096", "42432", "'1MB'", "'20MB'"][..]);
    let together = "ring halo barrier bcast reduce allreduce gatherv scatterv allgather alltoall";
    let together = select(together.split(' ').collect::<Vec<_>>());
    prop_oneof![
        6 => (together, size.clone(), 1..4)
            .prop_map(|(op, size, repeat)| format!("{{ op = '{op}', size = {size}, repeat = {repeat} }}")),
        1 => (1..3, size.clone())
            .prop_map(|(peer, size)| format!("{{ op = 'pingpong', ranks = 0, peer = {peer}, size = {size} }}")),
        1 => size.prop_map(|size| format!(
            "{{ op = 'isend', peer = 'next', size = {size} }}, {{ op = 'compute', time = '0s..2ms' }}, \
             {{ op = 'recv', peer = 'prev', size = {size} }}, {{ op = 'waitall' }}"
        )),
    ]
}

pub fn kill() -> impl Strategy<Value = String> {
    (select(&["KILL", "SEGV", "TERM"][..]), prop_oneof![Just(format!("rank = 1, {EARLY}")), at_a_rank()])
        .prop_map(|(signal, moment)| format!("{{ kind = 'kill', signal = '{signal}', {moment} }}"))
}

pub fn fault() -> impl Strategy<Value = String> {
    const ON_A_NODE: &[&str] = &[
        "kind = 'cma-denied'",
        "kind = 'isolated'",
        "kind = 'launch-refused'",
        "kind = 'limit', nofile = 24",
        "kind = 'limit', memory = '100MiB'",
        "kind = 'limit', memlock = '64KiB'",
        "kind = 'wrong-subnet'",
        "kind = 'mtu', mtu = 1000",
        "kind = 'firewall', action = 'reject'",
        "kind = 'link-down'",
        "kind = 'link-down', for = '1s..20s'",
        "kind = 'connection-reset'",
        "kind = 'node-down'",
        "kind = 'proxy-kill'",
        "kind = 'proxy-stall'",
    ];
    let moment = prop_oneof![1 => Just(String::new()), 1 => Just(EARLY.into()), 3 => at_a_rank()];
    let on_a_node = (select(ON_A_NODE), 1..4, moment)
        .prop_map(|(what, node, moment)| format!("{{ {what}, node = 'n{node}', {moment} }}"));
    prop_oneof![1 => kill(), 4 => on_a_node]
}

fn at_a_rank() -> impl Strategy<Value = String> {
    const POINTS: &[&str] =
        &["in-init", "connected", "eager-sent", "request-sent", "matched", "mid-transfer", "in-finalize"];
    let when = prop_oneof![
        Just("step = 1, delay = '0s..5ms'".to_owned()),
        (select(POINTS), 1..3).prop_map(|(point, nth)| format!("on = '{point}', nth = {nth}")),
    ];
    (0..3, when).prop_map(|(rank, when)| format!("rank = {rank}, {when}"))
}
