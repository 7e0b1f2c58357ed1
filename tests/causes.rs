//! Where the blame lands, and how a hang is told.

use rankfall::{Outcome, Scenario};
use serde_json::{Value, json};

fn result(scenario: Scenario) -> Value {
    serde_json::from_str(&scenario.run(1).unwrap().to_json()).unwrap()
}

fn saved(name: &str) -> Scenario {
    let path = format!("{}/tests/data/causes/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    Scenario::parse(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// One rank on each node.
fn job(stack: &str, nodes: u32, steps: &str, faults: &str) -> Scenario {
    let cluster = format!(
        "nodes = {nodes}, network = [{{ name = 'eth0' }}, {{ name = 'eth1', bandwidth = '25Gb/s' }}]"
    );
    let text =
        format!("cluster = {{ {cluster} }}\njob.stack = '{stack}'\nstep = [{steps}]\nfault = [{faults}]");
    Scenario::parse(&text).unwrap()
}

fn cause(result: &Value) -> (&str, Option<u64>) {
    (result["cause"]["kind"].as_str().unwrap_or("none"), result["cause"]["fault"].as_u64())
}

fn all<'r>(result: &'r Value, list: &str, key: &str) -> Vec<&'r str> {
    result[list].as_array().unwrap().iter().map(|entry| entry[key].as_str().unwrap()).collect()
}

const DEADLOCK: (&str, Option<u64>) = ("program-error", None);
const PAUSE: &str = "{ op = 'barrier' }, { name = 'pause', op = 'compute', time = '1s' }";
const CABLE: &str = "{ kind = 'link-down', node = 'n2', network = 'eth1', step = 'pause', delay = '500ms' }";

#[test]
fn a_fault_that_no_wait_leads_to_is_not_blamed_for_a_deadlock() {
    let bystander = result(saved("bystander"));
    assert_eq!(
        (cause(&bystander), all(&bystander, "violations", "property")),
        (DEADLOCK, vec!["no-deadlock"])
    );
    // Rank 2 goes on retrying for a quarter of an hour.
    assert!(bystander["cause"]["time_ns"].as_u64().unwrap() < bystander["time_ns"].as_u64().unwrap() / 100);
    assert_eq!(cause(&result(saved("bystander").set("time_limit", "1m"))), DEADLOCK);
    let stopped = saved("bystander").set("fault", "[{ kind = 'kill', signal = 'STOP', rank = 2, step = 2 }]");
    assert_eq!(cause(&result(stopped)), DEADLOCK);
}

#[test]
fn a_broken_path_between_deadlocked_ranks_is_blamed_only_if_it_stops_them_earlier() {
    let hang = |steps: &str| {
        let steps = format!("{PAUSE}, {steps}, {{ op = 'recv', peer = 'next' }}");
        result(job("intel-2021.11", 2, &steps, CABLE))
    };
    assert_eq!(cause(&hang("{ op = 'send', peer = 'next', tag = 9 }")), DEADLOCK);
    let earlier = hang("{ op = 'pingpong', ranks = 0, peer = 1 }");
    assert_eq!(all(&earlier, "waiting", "call"), ["MPI_Recv"; 2]);
    assert_eq!(cause(&earlier), ("link-failure", Some(1)));
}

#[test]
fn a_receive_from_anyone_is_a_deadlock_only_if_nobody_could_send() {
    let steps = format!(
        "{PAUSE}, {{ op = 'send', ranks = 1, peer = 0 }}, {{ op = 'recv', ranks = 0, peer = 'any' }}"
    );
    assert_eq!(cause(&result(job("intel-2021.11", 3, &steps, CABLE))), ("link-failure", Some(1)));
    let unanswered = result(job("reference", 3, "{ op = 'recv', ranks = 0, peer = 'any' }", ""));
    assert_eq!(cause(&unanswered), DEADLOCK);
    assert!(
        all(&unanswered, "violations", "text")[0].contains("waits in MPI_Recv for any rank"),
        "{unanswered}"
    );
}

#[test]
fn a_deadlock_by_the_order_of_matching_is_the_programs_though_a_delay_brought_it_out() {
    let steps = "{ op = 'barrier' }, { op = 'compute', time = '1s' }, { op = 'compute', ranks = 2, time = '50ms' }, { op = 'send', ranks = '1-2', peer = 0 },
                 { op = 'recv', ranks = 0, peer = 'any' }, { op = 'recv', ranks = 0, peer = 2 }";
    assert_eq!(result(job("mpich-4.0", 3, steps, ""))["outcome"], "completed");
    let slow = "{ kind = 'kill', signal = 'STOP', for = '1s', rank = 1, step = 3 }";
    let slowed = result(job("mpich-4.0", 3, steps, slow));
    assert_eq!((cause(&slowed), all(&slowed, "violations", "property")), (DEADLOCK, vec!["no-deadlock"]));
}

#[test]
fn a_harmless_fault_beside_the_guilty_one_is_not_blamed() {
    assert_eq!(cause(&result(saved("env-blamed"))), ("driver-mismatch", Some(2)));
    assert_eq!(cause(&result(saved("pmi-blamed"))), ("launcher-failure", Some(2)));
}

#[test]
fn a_harmless_fault_is_not_blamed_for_what_the_job_does_on_its_own() {
    let no_transport =
        saved("env-blamed").unset("fault.2").env("OMPI_MCA_btl", "self").env("OMPI_MCA_pml", "ob1");
    assert_eq!(cause(&result(no_transport)), ("no-transport", None));
    let steps = format!(
        "{PAUSE}, {{ op = 'barrier', on_error = 'continue' }}, {{ op = 'abort', ranks = 0, code = 5 }}"
    );
    let survived =
        job("reference", 2, &steps, "{ kind = 'kill', rank = 1, step = 'pause' }").set("job.errors", "ulfm");
    assert_eq!(cause(&result(survived)), ("program-error", None));
}

#[test]
fn a_job_that_runs_out_of_time_blames_a_fault_only_if_it_would_not_anyway() {
    let slow = |node, by| format!("{{ kind = 'link-degraded', network = 'eth1', nodes = '{node}', {by} }}");
    let faults = [slow("n1", "latency = '1us'"), slow("n2", "bandwidth = '10kb/s'")].join(", ");
    let limited = |steps| result(job("mpich-4.0", 2, steps, &faults).set("time_limit", "1m"));
    assert_eq!(cause(&limited("{ op = 'ring', size = '1MiB' }")), ("link-failure", Some(2)));
    assert_eq!(cause(&limited("{ op = 'compute', time = '1h' }")), ("none", None));
}

#[test]
fn a_premise_comes_from_the_faults_that_mattered() {
    let healed = result(saved("healed-fault"));
    assert_eq!(cause(&healed), ("connection-reset", Some(2)));
    assert!(
        ["falls-back", "survives-transients"].iter().all(|it| healed["properties"][it] == "not_applicable")
    );

    let struck_anyway = result(saved("healed-fault").set("fault.2.at", "15s"));
    assert_eq!(struck_anyway["properties"]["falls-back"], "not_applicable");
    assert!(all(&struck_anyway, "violations", "text")[0].contains("over at once"), "{struck_anyway}");

    let too_late = result(saved("healed-fault").set("fault.1.for", "10s").set("fault.2.at", "20s"));
    assert_eq!(too_late["properties"]["survives-transients"], "broken");

    let faults = format!("{{ kind = 'kill', signal = 'STOP', for = '1ms', step = 1 }}, {CABLE}");
    let beside = result(job("intel-2021.11", 2, &format!("{PAUSE}, {{ op = 'barrier' }}"), &faults));
    assert_eq!(beside["properties"]["falls-back"], "broken");
}

#[test]
fn a_program_that_fails_by_itself_is_no_failure_to_fall_back() {
    let scenario = saved("error-hidden-by-a-death");
    let both = scenario.replay().unwrap();
    assert!(both.outcome() == Outcome::Aborted && both.violations().is_empty(), "{both}");
    let death = scenario.set("fault", "[{ kind = 'node-down', node = 'n2', at = '252100000ns' }]");
    assert_eq!(death.replay().unwrap().outcome(), Outcome::Completed);
}

#[test]
fn a_chain_runs_forward_in_time() {
    let result = result(saved("chain-order"));
    let chain = result["chain"].as_array().unwrap();
    assert!(chain.len() > 1 && chain.is_sorted_by_key(|link| link["time_ns"].as_u64()), "{result}");
    assert_eq!(chain[0]["text"], result["cause"]["text"]);
}

#[test]
fn a_hang_in_which_no_rank_waits_says_what_the_launcher_waits_for() {
    let stopped = result(saved("nobody-waits"));
    assert_eq!(all(&stopped, "waiting", "text"), ["The launcher waits for rank 3, which is stopped."]);
    assert_eq!(all(&stopped, "waiting", "peers"), ["3"]);
    assert_eq!(
        all(&result(saved("pmi-blamed")), "waiting", "text"),
        ["The launcher waits for its proxy on n1."]
    );
}

#[test]
fn reference_names_the_rank_that_revoked() {
    for per_node in [3, 1] {
        let job =
            saved("revoke-alone").set("cluster.nodes", 3 / per_node).set("job.ranks_per_node", per_node);
        // A revoke cannot overtake the messages that were sent before it, so it needs a later call to fail.
        assert_eq!(result(job.clone())["violations"], json!([]));
        let result =
            result(job.set("step", "[{ op = 'halo' }, { op = 'revoke', ranks = 1 }, { op = 'halo' }]"));
        let revoker = format!("revoked by rank {} on", result["cause"]["rank"]);
        assert!(result["log"][0].as_str().unwrap().contains(&revoker), "{result}");
        assert_eq!(result["violations"], json!([]));
    }
}

#[test]
fn a_log_that_hides_the_cause_breaks_names_the_cause() {
    let out_of_memory = |stack| {
        result(
            job(stack, 2, "{ op = 'allocate', ranks = 1, size = '8GiB' }", "").set("cluster.memory", "4GiB"),
        )
    };
    let silent = out_of_memory("openmpi-4.1");
    assert_eq!(
        all(&silent, "violations", "text"),
        ["The first error names rank 1, but not that its node ran out of memory."]
    );
    assert_eq!(out_of_memory("reference")["properties"]["names-the-cause"], "held");
    let incident = crate::sandbox::rankfall("run cma-peer-death --json").json();
    assert!(incident["misleading"] != json!([]) && incident["properties"]["names-the-cause"] == "broken");
}

#[test]
fn a_long_cycle_is_told_in_short() {
    let ring = result(job("mpich-4.0", 64, "{ op = 'recv', peer = 'next' }", ""));
    let told = "Rank 0 waits in MPI_Recv for rank 1, rank 1 for rank 2, rank 2 for rank 3, and so on to rank 63 for rank 0: \
                a cycle of 64 ranks";
    let since = ring["cause"]["time_ns"].as_u64().unwrap() / 1000;
    let told = &*format!("{told}, since 0.{since:06} s.");
    assert_eq!((all(&ring, "waiting", "text"), all(&ring, "violations", "text")), (vec![told], vec![told]));
}

#[test]
fn a_long_hang_is_told_from_the_ranks_that_wait_for_what_is_broken() {
    let steps = format!("{PAUSE}, {{ op = 'ring', repeat = 100 }}");
    let result = result(job("intel-2021.11", 64, &steps, CABLE));
    let waits = all(&result, "waiting", "text");
    assert!(waits.len() <= 4 && waits[0].starts_with("Rank "), "{waits:?}");
    assert!(waits.last().unwrap().contains("one another"), "{waits:?}");
}

#[test]
fn waiting_for_a_rank_that_has_left_is_a_deadlock() {
    let left = |code| {
        let steps = format!("{{ op = 'exit', ranks = 1, code = {code} }}, {{ op = 'recv', peer = 1 }}");
        result(job("mpich-4.0", 2, &steps, "").set("job.launcher", "srun"))["properties"]["no-deadlock"]
            .clone()
    };
    assert_eq!([left(0), left(3)], ["broken", "not_applicable"]);
}
