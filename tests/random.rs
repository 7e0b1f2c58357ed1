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
    (select(STACKS), data, launcher(), 1..4u32).prop_flat_map(|(stack, data, launcher, per_node)| {
        let head = format!(
            "cluster = {{ nodes = 3, network = [{{ name = 'eth0' }}, {{ {data} }}] }}\n\
             job = {{ stack = '{stack}', launcher = '{launcher}', ranks_per_node = {per_node} }}\n"
        );
        program(3 * per_node).prop_map(move |steps| format!("{head}step = [{steps}]\n"))
    })
}

/// A job of 2 to 25 ranks on any healthy cluster, which handles errors in any way that `stack` has. One in twenty
/// ends itself.
pub fn job_on(stack: String) -> impl Strategy<Value = String> {
    const HANDLING: &[(&str, &str)] =
        &[("fatal", "exit"), ("return", "exit"), ("ulfm", "recover"), ("ulfm", "exit"), ("ulfm", "recover")];
    let can_return = stack == "reference" || stack == "openmpi-5.0";
    let handling = select(if can_return { HANDLING } else { &HANDLING[..1] });
    let size = (select(&[1, 2, 2, 2, 3, 3, 4, 5, 8][..]), 1..4u32, prop::bool::weighted(0.25));
    (size, networks(), launcher(), handling).prop_flat_map(move |(size, networks, launcher, handling)| {
        let ((nodes, per_node, wraps), (errors, on_error)) = (size, handling);
        let per_node = per_node + u32::from(nodes == 1);
        let ranks = nodes * per_node + u32::from(wraps);
        let launcher = if errors == "ulfm" && stack != "reference" { "mpirun" } else { launcher };
        let head = format!(
            "cluster = {{ nodes = {nodes}, network = [{networks}] }}\n\
             job = {{ stack = '{stack}', launcher = '{launcher}', errors = '{errors}', ranks = {ranks}, \
             ranks_per_node = {per_node} }}\n"
        );
        (program(ranks), prop::option::weighted(0.05, own_end(ranks))).prop_map(move |(steps, end)| {
            let steps = steps.replace("{ op =", &format!("{{ on_error = '{on_error}', op ="));
            format!("{head}step = [{steps},\n  {}]\n", end.unwrap_or_default())
        })
    })
}

fn launcher() -> impl Strategy<Value = &'static str> {
    select(&["mpirun", "mpirun", "srun"][..])
}

fn networks() -> impl Strategy<Value = String> {
    let shape = || {
        let generated = (select(&["fat-tree", "dragonfly", "torus"][..]), 1..3)
            .prop_map(|(topology, per_leaf)| format!("topology = '{topology}', nodes_per_leaf = {per_leaf}"));
        prop_oneof![2 => Just("topology = 'switch'".into()), 3 => generated]
    };
    let ethernet = |name: &'static str| {
        (select(&[1, 10, 25][..]), shape()).prop_map(move |(speed, shape)| {
            format!("{{ name = '{name}', bandwidth = '{speed}Gb/s', {shape} }}")
        })
    };
    let infiniband = shape().prop_map(|shape| format!("{{ kind = 'infiniband', {shape} }}"));
    (ethernet("eth0"), prop::option::weighted(0.4, ethernet("eth1")), prop::option::weighted(0.6, infiniband))
        .prop_map(|(first, second, third)| {
            Vec::from_iter([Some(first), second, third].into_iter().flatten()).join(", ")
        })
}

fn program(ranks: u32) -> impl Strategy<Value = String> {
    prop::collection::vec(phase(ranks), 1..5).prop_map(|phases| phases.join(",\n  "))
}

/// Steps whose sends and receives pair up among themselves.
fn phase(ranks: u32) -> impl Strategy<Value = String> {
    /// On both sides of each threshold between protocols.
    const SIZES: &[&str] =
        &["0", "8", "1000", "16K", "20K", "42432", "64K", "65K", "300K", "1M", "5M", "40M"];
    const ALGORITHMS: &[(&str, &[&str])] = &[
        ("barrier", &["dissemination", "recursive-doubling", "binomial", "linear"]),
        ("bcast", &["binomial", "scatter-allgather", "ring", "linear"]),
        ("reduce", &["binomial", "reduce-scatter", "linear"]),
        ("allreduce", &["recursive-doubling", "reduce-scatter", "ring", "binomial", "linear"]),
        ("gatherv", &["linear", "binomial"]),
        ("scatterv", &["linear", "binomial"]),
        ("allgather", &["recursive-doubling", "bruck", "ring", "linear"]),
        ("alltoall", &["bruck", "scattered", "pairwise", "linear"]),
    ];
    const PATTERNS: &[&str] = &[
        "{ op = 'ring', size = ANY_SIZE, repeat = REPEAT }",
        "{ op = 'halo', size = MODEST, dims = REPEAT }",
        "{ op = 'pingpong', ranks = ONE, peer = OTHER, size = ANY_SIZE, repeat = REPEAT }",
        "{ op = 'compute', ranks = ONE, time = PAUSE }",
        "{ op = 'allocate', size = '100MiB', time = '10ms' }",
        "{ op = SEND, ranks = ONE, peer = OTHER, size = ANY_SIZE }, \
         { op = 'iprobe', ranks = OTHER, peer = ONE, time = '1ms' }, \
         { op = 'recv', ranks = OTHER, peer = ONE, size = ANY_SIZE }",
        "{ op = 'isend', peer = 'next', size = ANY_SIZE, repeat = REPEAT }, { op = 'compute', time = '0s..2ms' }, \
         { op = 'irecv', peer = 'prev', size = ANY_SIZE, tag = 'any', repeat = REPEAT }, { op = 'waitall' }",
        "{ op = 'irecv', peer = 'others', size = MODEST, tag = 5 }, \
         { op = 'isend', peer = 'others', size = MODEST, tag = 5 }, { op = 'waitall' }",
        "{ op = 'isend', peer = 'next', size = MODEST, tag = 6 }, \
         { op = 'recv', peer = 'any', size = MODEST, tag = 6 }, { op = 'waitall' }, { op = 'barrier' }",
    ];
    let collective = select(ALGORITHMS).prop_flat_map(|(op, algorithms)| {
        prop::option::of(select(algorithms)).prop_map(move |algorithm| {
            let algorithm = algorithm.map(|name| format!(", algorithm = '{name}'")).unwrap_or_default();
            format!("{{ op = '{op}', size = MODEST, root = ONE, repeat = REPEAT{algorithm} }}")
        })
    });
    let pattern = prop_oneof![2 => collective, 3 => select(PATTERNS).prop_map(String::from)];
    // Large messages between every pair of a larger job would only cost time.
    let sizes = (select(SIZES), select(&SIZES[..if ranks > 4 { 9 } else { 11 }]));
    let words = (select(&["send", "ssend"][..]), select(&["1ms", "1s..3s", "2m", "20m"][..]));
    (with_pair(pattern, ranks), sizes, 1..4, words).prop_map(
        |(steps, (size, modest), repeat, (send, pause))| {
            let quoted = [("ANY_SIZE", size), ("MODEST", modest), ("SEND", send), ("PAUSE", pause)];
            let steps = steps.replace("REPEAT", &format!("{repeat}"));
            quoted.iter().fold(steps, |steps, (name, value)| steps.replace(name, &format!("'{value}'")))
        },
    )
}

/// Steps with which a program ends its own job.
fn own_end(ranks: u32) -> impl Strategy<Value = String> {
    const ENDS: &[&str] = &[
        "{ op = 'abort', ranks = ONE, code = 7 }",
        "{ op = 'exit', ranks = ONE, code = 0 }",
        "{ op = 'exit', ranks = ONE, code = 3 }",
        "{ op = 'send', ranks = ONE, peer = OTHER, size = 64 }, { op = 'recv', ranks = OTHER, peer = ONE, size = 8 }",
        "{ op = 'send', ranks = ONE, peer = OTHER, size = '1M' }, { op = 'recv', ranks = OTHER, peer = ONE, size = 8 }",
    ];
    with_pair(select(ENDS).prop_map(String::from), ranks)
}

/// Puts two different ranks for `ONE` and `OTHER`.
fn with_pair(steps: impl Strategy<Value = String>, ranks: u32) -> impl Strategy<Value = String> {
    (steps, 0..ranks, 1..ranks).prop_map(move |(steps, one, further)| {
        steps.replace("ONE", &one.to_string()).replace("OTHER", &((one + further) % ranks).to_string())
    })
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
