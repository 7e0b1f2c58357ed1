//! From a healthy job and no hint, the search finds what is known of the real stacks, and nothing in `reference`.

use rankfall::Scenario;
use serde_json::Value;

use crate::sandbox::{Sandbox, rankfall};

#[test]
fn intel_mpi_and_mpich_hang_when_a_node_or_link_is_lost_and_blame_the_wrong_rank() {
    for stack in ["intel-2021.11", "mpich-4.0"] {
        let others = "--allow no-silent-failure,survives-transients,falls-back,cleans-up";
        let command = format!("check two-networks --set job.stack={stack} --runs 1000 {others} --json");
        let result = Sandbox::new().rankfall(&command).exits(1).json();
        let found = |property: &str, cause: &str| {
            let mut findings = result["findings"].as_array().unwrap().iter();
            let finding = findings.find(|it| it["property"] == property && it["cause"] == cause);
            let finding = finding.unwrap_or_else(|| panic!("no {property} after {cause} in {result:#}"));
            assert!(finding["faults"].as_u64() <= Some(2), "{finding:#}");
            finding["text"].as_str().unwrap()
        };
        found("no-hang", "node-failure");
        found("no-hang", "link-failure");
        assert_eq!(
            found("names-the-cause", "process-kill"),
            "The first error names rank 0; what failed was rank 1 on n1."
        );
    }
}

#[test]
fn no_real_stack_falls_back_to_a_working_network() {
    let result = rankfall("compare two-networks --runs 500 --json").exits(0).json();
    for (stack, properties) in result["stacks"].as_object().unwrap() {
        let after_a_lost_link = &properties["falls-back"]["causes"]["link-failure"];
        assert_eq!(after_a_lost_link.is_null(), stack == "reference", "{stack}: {properties:#}");
    }
}

/// The smallest case of a search in which the job prints a line with all these words.
#[track_caller]
fn some_run_prints(job: &str, words: [&'static str; 2]) -> Vec<String> {
    let has_line =
        move |log: Vec<String>| log.iter().any(|line| words.iter().all(|word| line.contains(word)));
    let scenario =
        Scenario::parse(job).unwrap().property("never-prints", move |report| !has_line(report.log()));
    let known =
        ["no-hang", "no-silent-failure", "survives-transients", "falls-back", "names-the-cause", "cleans-up"];
    let search =
        known.into_iter().fold(scenario.check(), |check, property| check.allow(property)).run().unwrap();
    search.findings().iter().flat_map(|finding| finding.plan().faults()).collect()
}

#[test]
fn the_search_reaches_the_read_of_a_dead_peers_memory() {
    let halo = "cluster.nodes = 2
        job = { stack = 'intel-2021.1', ucx = '1.8', ranks_per_node = 2, env = { I_MPI_FABRICS = 'ofi', FI_PROVIDER = 'mlx' } }
        cluster.network = [{ kind = 'infiniband' }]
        step = [{ op = 'halo', size = 42432, repeat = 5 }]";
    let faults = some_run_prints(halo, ["process_vm_readv", "No such process"]);
    assert!(faults.iter().any(|fault| fault.starts_with("kill")), "{faults:?}");
}

#[test]
fn the_search_reaches_the_middle_of_a_large_message() {
    let transfer = "cluster.nodes = 2
        job = { stack = 'intel-2021.1', env = { FI_PROVIDER = 'tcp' } }
        step = [{ op = 'pingpong', ranks = 0, peer = 1, size = '70MB' }]";
    let faults = some_run_prints(transfer, ["OFI poll failed", "Transport endpoint is not connected"]);
    assert!(faults.iter().any(|fault| fault.starts_with("kill")), "{faults:?}");
}

#[test]
fn reference_keeps_every_property_and_each_applies_in_1_run_of_100() {
    let recovering = (1..=8).map(|step| format!(" --set step.{step}.on_error=recover"));
    let recovering = format!("--set job.errors=ulfm{}", recovering.collect::<String>());
    for flags in ["", "--set job.launcher=srun --seed 2", &recovering] {
        let result = rankfall(&format!("check two-networks --variant reference --runs 1000 --json {flags}"))
            .exits(0)
            .json();
        let applies = |counts: &Value| counts["held"].as_u64() >= Some(10);
        assert!(result["properties"].as_object().unwrap().values().all(applies), "{result:#}");
    }
}
