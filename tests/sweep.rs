//! `rankfall sweep`

use serde_json::{Value, json};

use crate::sandbox::{HEALTHY, Sandbox};

/// Rank 0 takes 100 MiB for each rank, so that its node has room for ten.
const GROWING: &str = r#"title = "Rank 0 <grows> & dies"
cluster.memory = "1150MiB"
job.stack = "intel-2021.11"
step = [{ op = "allocate", ranks = 0, per_rank = "100MiB" }, { op = "barrier" }]
"#;

/// One rank that outlasts its time limit when it computes for more than 700 minutes.
const SLOW: &str = "time_limit = '700.5m'\njob.stack = 'reference'\nstep = [{ op = 'compute', time = '1m' }]";

#[track_caller]
fn sweep(scenario: &str, arguments: &str) -> Value {
    Sandbox::with(scenario).rankfall(&format!("sweep job.toml {arguments} --json")).exits(0).json()
}

fn column(sweep: &Value, pointer: &str) -> Value {
    sweep["points"].as_array().unwrap().iter().map(|point| point.pointer(pointer).cloned()).collect()
}

fn edge(threshold: &Value) -> Value {
    json!([threshold["last_good"], threshold["first_bad"], threshold["cause"]])
}

#[test]
fn the_chart_ends_with_the_edge_and_the_resource_behind_it() {
    let sandbox = Sandbox::with(GROWING);
    let output = sandbox.rankfall("sweep job.toml --vary cluster.nodes=0..20 --seeds 4").exits(0);
    snapshot!("sweep-chart", output.stdout);
    let replay = output.stdout.lines().last().unwrap().trim_start_matches("See it fail: ");
    assert_eq!(sandbox.shell(&format!("{replay} --json")).json()["cause"]["kind"], "oom-kill");
}

#[test]
fn the_incident_and_its_rivals_share_an_edge_and_differ_in_its_cause() {
    for (rival, cause, words) in [
        ("", "oom-kill", "memory on n1 (rank 0)"),
        ("-descriptors", "fd-limit", "descriptors (nofile) by rank 0"),
        ("-uplink", "link-failure", "the link leaf2-spine1"),
    ] {
        let arguments =
            format!("sweep disconnect-above-ten-nodes{rival} --vary cluster.nodes=2..32 --seeds 1 --json");
        let found = Sandbox::new().rankfall(&arguments).exits(0).json();
        assert_eq!(edge(&found["threshold"]), json!([10, 11, cause]));
        assert!(found["summary"].as_str().unwrap().contains(words), "{}", found["summary"]);
    }
}

#[test]
fn the_edge_is_the_same_whichever_way_the_values_are_given() {
    for values in
        ["8..13", "13..8", "11,2,12,10", "'[12, 11, 10]'", "2..100000 --bisect", "100000..2 --bisect"]
    {
        let threshold = &sweep(GROWING, &format!("--seeds 2 --vary cluster.nodes={values}"))["threshold"];
        assert_eq!(edge(threshold), json!([10, 11, "oom-kill"]), "{values}");
    }
}

#[test]
fn a_limit_has_its_edge_at_the_small_end() {
    let found = sweep(GROWING, "--set cluster.nodes=35 --vary cluster.memory=1GiB..6GiB --seeds 2");
    assert_eq!(edge(&found["threshold"]), json!(["4GiB", "3GiB", "oom-kill"]));
}

#[test]
fn values_are_ranges_lists_or_arrays() {
    for (key, values, expected) in [
        ("cluster.nodes", "1..7+3", json!([1, 4, 7])),
        ("cluster.nodes", "1..9*2", json!([1, 2, 4, 8])),
        ("cluster.nodes", " 2, 1 ,2,", json!([2, 1])),
        ("cluster.nofile", "512,unlimited", json!([512, "unlimited"])),
        ("step.work.size", "512..2KiB*2", json!(["512B", "1KiB", "2KiB"])),
        ("step.work.size", "512K..2m*2", json!(["512K", "1M", "2M"])),
        ("time_limit", "58m..1h", json!(["58m", "59m", "1h"])),
        ("time_limit", "1m..2m,3m..4m", json!(["1m..2m", "3m..4m"])),
        ("cluster.network.eth0.bandwidth", "100Mb/s..10Gb/s*10", json!(["100Mb/s", "1Gb/s", "10Gb/s"])),
        ("job.ucx", "1.8,1.13", json!(["1.8", "1.13"])),
        ("job.env.UCX_TLS", r#"["rc,sm", "tcp"]"#, json!(["rc,sm", "tcp"])),
    ] {
        let found = sweep(HEALTHY, &format!("--vary '{key}={values}' --seeds 1"));
        assert_eq!(column(&found, &format!("/values/{key}")), expected);
        assert!(column(&found, "/runs").as_array().unwrap().iter().all(|runs| runs == 1), "{values}");
    }
}

#[test]
fn a_sweep_that_cannot_mean_anything_is_refused() {
    for (arguments, cause) in [
        ("--vary cluster.nodes", "KEY=VALUES"),
        ("--vary cluster.nodes=", "no values"),
        ("--vary cluster.nodes=2..many", "`many`"),
        ("--vary 'cluster.nodes=0..8*2'", "at 0"),
        ("--vary 'cluster.nodes=1..8*1'", "factor"),
        ("--vary cluster.nodes=1..8+0", "not a step"),
        ("--vary cluster.node=1..3", "did you mean `nodes`"),
        ("--vary cluster.node=1..99999 --bisect", "did you mean `nodes`"),
        ("--vary cluster.nodes=1..18446744073709551614", "--bisect"),
        ("--vary job.stack=reference,mpich-4.0 --bisect", "an order"),
        ("--vary seed=1 --vary seed=2", "twice"),
        ("--vary seed=1 --vary job.ranks=2 --vary cluster.nodes=2", "once or twice"),
        ("--vary seed=1 --csv absent/rates.csv", "no folder absent"),
        ("--vary seed=1 --plot rates.png", "SVG"),
    ] {
        let output = Sandbox::with(HEALTHY).rankfall(&format!("sweep job.toml {arguments}"));
        assert_eq!(output.exits(2).complains(cause).stdout, "");
    }
}

#[test]
fn only_a_sharp_edge_is_a_threshold() {
    let one_receiver = "cluster.nodes = 5\njob.stack = 'reference'\n\
                        step = [{ op = 'ssend', ranks = 0, peer = 2 }, { op = 'recv', ranks = 2, peer = 0 }]";
    for (scenario, arguments, shape) in [
        (SLOW, "--set step.1.time=1m..10m --vary time_limit=1m..12m", "soft-edge"),
        (SLOW, "--set step.1.time=1m..10m --vary time_limit=1s..1h --bisect", "soft-edge"),
        (SLOW, "--set step.1.time=1m..1400m --vary cluster.nofile=1000..1003", "flat"),
        (one_receiver, "--vary step.1.peer=1..4", "not-monotonic"),
        (SLOW, "--vary step.1.time=800m,900m", "always-fails"),
        (SLOW, "--vary step.1.time=1m..2m,800m..900m", "unordered"),
    ] {
        let found = sweep(scenario, arguments);
        assert_eq!(
            json!([found["lines"][0]["shape"], found["threshold"]]),
            json!([shape, null]),
            "{arguments}"
        );
    }
}

#[test]
fn where_nothing_fails_the_trend_points_to_the_real_edge() {
    let crossing =
        |arguments| sweep(GROWING, &format!("{arguments} --seeds 1"))["lines"][0]["crossing"].clone();
    assert_eq!(crossing("--vary cluster.nodes=2..6"), json!({ "resource": "memory", "value": 11 }));
    // A node's ranks each hold 1 MiB for every rank, so its use grows as their square.
    let square = "--set step.1.ranks=0- --set step.1.per_rank=1MiB --set job.memory_per_rank=1MiB --vary job.ranks_per_node";
    let real = &sweep(GROWING, &format!("{square}=2..100 --bisect"))["threshold"]["first_bad"];
    assert_eq!(crossing(&format!("{square}=2..12"))["value"], *real);
}

#[test]
fn bisection_finds_any_edge_in_a_few_dozen_runs() {
    for last_good in [2, 3, 700, 29_526, 65_432, 99_999] {
        let found =
            sweep(SLOW, &format!("--set time_limit={last_good}.5m --vary step.1.time=2m..100000m --bisect"));
        let minutes = |side: &str| {
            let text = found["threshold"][side].as_str().unwrap();
            text[..text.len() - 1].parse::<u64>().unwrap() * if text.ends_with('h') { 60 } else { 1 }
        };
        assert_eq!([minutes("last_good"), minutes("first_bad")], [last_good, last_good + 1]);
        assert!(found["runs"].as_u64().unwrap() <= 50, "{}", found["runs"]);
    }
}

#[test]
fn bisection_closes_in_on_values_that_are_invalid() {
    let found = sweep(GROWING, "--set 'cluster.hosts=c[1-12]' --vary cluster.nodes=0..100000 --bisect");
    assert_eq!(edge(&found["threshold"]), json!([10, 11, "oom-kill"]));
}

#[test]
fn a_point_that_is_invalid_or_over_budget_is_marked_and_the_rest_run() {
    let arguments = "sweep job.toml --vary cluster.nodes=0,4000,2 --seeds 3 --max-events 5000 --json";
    let found = Sandbox::with(HEALTHY).rankfall(arguments).exits(3).json();
    assert_eq!(column(&found, "/status"), json!(["invalid", "over-budget", "ok"]));
    assert_eq!(column(&found, "/runs"), json!([0, 0, 3]));
    assert_eq!(found["threshold"], Value::Null);
}

#[test]
fn the_number_of_jobs_changes_nothing_even_when_memory_is_short() {
    let sandbox = Sandbox::with(HEALTHY);
    let [one, many] = [1, 7].map(|jobs| {
        let arguments = "--vary 'cluster.nodes=2..32768*4' --seeds 3 --max-memory 4MiB --json";
        sandbox.rankfall(&format!("sweep job.toml {arguments} --jobs {jobs}")).exits(3).json()
    });
    assert_eq!(one, many);
    assert_eq!(one["points"][3]["status"], "ok");
}

#[test]
fn two_keys_have_an_edge_for_each_value_of_the_shorter() {
    for method in ["", "--bisect"] {
        let keys = "--vary cluster.memory=650MiB,1150MiB --vary cluster.nodes=2..12";
        let found = sweep(GROWING, &format!("{keys} --seeds 2 {method}"));
        let edges: Vec<_> =
            found["lines"].as_array().unwrap().iter().map(|line| edge(&line["threshold"])).collect();
        assert_eq!(edges, [json!([5, 6, "oom-kill"]), json!([10, 11, "oom-kill"])]);
        assert_eq!(found["threshold"], Value::Null);
    }
}

#[test]
fn the_csv_has_the_rates_and_keeps_text_as_text() {
    let sandbox = Sandbox::with(GROWING);
    let keys = r#"--vary cluster.nodes=10,11 --vary 'job.env.NOTE=["=1+1", "a,\"b"]'"#;
    sandbox.rankfall(&format!("sweep job.toml {keys} --seeds 10 --csv rates.csv")).exits(0);
    let rows: Vec<_> =
        csv::Reader::from_path(sandbox.path("rates.csv")).unwrap().records().flatten().collect();
    let start = |row: usize| rows[row].iter().take(8).collect::<Vec<_>>();
    assert_eq!(start(0), ["10", "'=1+1", "10", "0", "0", "0", "0.277533", ""]);
    assert_eq!(start(3), ["11", "a,\"b", "10", "10", "1", "0.722467", "1", "oom-kill:10"]);
}

#[test]
fn a_figure_is_well_formed_and_keeps_text_as_text() {
    let sandbox = Sandbox::with(GROWING);
    for (keys, label) in [
        ("--vary cluster.nodes=0..12", "edge between 10 and 11: oom-kill"),
        ("--vary 'cluster.nodes=1..64*2' --unset cluster.memory", "memory, no limit"),
        ("--vary cluster.nodes=2", "Headroom (% of limit)"),
        ("--vary 'job.env.NOTE=</text>,&'", "</text>"),
        ("--vary cluster.nodes=9..12 --vary 'job.env.NOTE=</text>,&'", "</text>"),
    ] {
        sandbox.rankfall(&format!("sweep job.toml {keys} --seeds 2 --plot figure.svg")).exits(0);
        let svg = sandbox.read("figure.svg");
        let figure = roxmltree::Document::parse(&svg).unwrap();
        let texts: Vec<_> = figure.descendants().filter_map(|node| node.text()).collect();
        assert!(texts.contains(&label) && texts.contains(&"Rank 0 <grows> & dies"), "{keys}: {texts:?}");
        assert!(!svg.contains("NaN") && !svg.contains("inf"), "{keys}");
    }
}
