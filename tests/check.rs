//! `rankfall check` and `rankfall compare`.

use serde_json::{Value, json};

use crate::sandbox::{HEALTHY, KILL, Sandbox, rankfall};

const KILLS: &str = "check job.toml --runs 150 --set check.kinds=kill";

fn findings(result: &Value) -> &[Value] {
    result["findings"].as_array().unwrap()
}

#[test]
fn every_finding_is_saved_as_a_scenario_that_run_and_test_replay() {
    let sandbox = Sandbox::with(HEALTHY);
    let result = sandbox.rankfall("check job.toml --runs 150 --json --out found/here").exits(1).json();
    assert!(findings(&result).len() > 3);
    for finding in findings(&result) {
        let file = finding["file"].as_str().unwrap();
        assert!(sandbox.read(file).starts_with("# Found by a check of job.toml."));
        let replayed = sandbox.rankfall(&format!("run {file} --json")).exits(0).json();
        let violation = json!({ "property": finding["property"], "text": finding["text"] });
        assert!(replayed["violations"].as_array().unwrap().contains(&violation), "{finding}\n{replayed}");
    }
    sandbox.rankfall("test found").exits(0).prints(&format!("{} passed", findings(&result).len()));
}

#[test]
fn findings_are_grouped_by_property_and_cause_and_shrunk() {
    let large = "--set cluster.nodes=4 --set job.ranks_per_node=3 --set step.work.size=1MiB";
    let sandbox = Sandbox::with(HEALTHY);
    let result = sandbox.rankfall(&format!("{KILLS} {large} --json")).exits(1).json();
    let shapes: Vec<_> = findings(&result)
        .iter()
        .map(|it| json!([it["property"], it["cause"], it["faults"], it["ranks"]]))
        .collect();
    assert_eq!(
        json!(shapes),
        json!([["no-hang", "process-kill", 1, 1], ["names-the-cause", "process-kill", 1, 2]])
    );
    assert_eq!(findings(&result)[0]["runs"], result["properties"]["no-hang"]["broken"]);
    let file = sandbox.read("findings/job-no-hang-process-kill.toml");
    assert!(
        file.matches("[[step]]").count() <= 1 && !file.contains("1MiB") && !file.contains("nth"),
        "{file}"
    );
}

#[test]
fn the_result_depends_on_the_seed_and_not_on_the_number_of_jobs() {
    let search = |flags| {
        let sandbox = Sandbox::with(HEALTHY);
        sandbox.shell(&format!("rankfall check job.toml --runs 60 --json {flags}; cat findings/*")).stdout
    };
    let alone = search("--jobs 1");
    assert_eq!(alone, search("--jobs 5"));
    assert_ne!(alone, search("--seed 2"));
}

#[test]
fn a_known_weakness_can_be_allowed_by_flag_or_in_the_file() {
    let sandbox = Sandbox::with(HEALTHY);
    sandbox.rankfall(&format!("{KILLS} --allow no-hang --out one")).exits(1).prints("1 finding");
    let result = sandbox
        .rankfall(&format!("{KILLS} --allow No_Hang --set check.allow=names-the-cause --json"))
        .exits(0)
        .json();
    assert!(findings(&result).is_empty() && !sandbox.path("findings").exists());
    assert!(result["properties"]["no-hang"]["broken"].as_u64() > Some(0));
    sandbox.rankfall("check job.toml --allow no-hung").exits(2).complains("did you mean `no-hang`?");
}

#[test]
fn a_search_sends_only_the_signals_that_it_is_given() {
    let command = format!("{KILLS} --allow names-the-cause --set check.signals");
    Sandbox::with(HEALTHY).rankfall(&format!("{command}='[\"KILL\", \"sigterm\"]'")).exits(0);
    Sandbox::with(HEALTHY).rankfall(&format!("{command}=STOP")).exits(1).prints("signal STOP");
}

#[test]
fn it_says_what_it_never_reached_and_how_many_runs_it_repeated() {
    let output = Sandbox::with(HEALTHY).rankfall(KILLS).prints("3 runs made twice went the same way");
    output.prints("No run put survives-transients or falls-back to the test").prints("Running -> Lost");
}

#[test]
fn junit_has_a_case_for_each_property_and_fails_the_broken_ones() {
    let sandbox = Sandbox::with(HEALTHY);
    sandbox.rankfall(&format!("{KILLS} --junit findings/check.xml")).exits(1);
    let xml = sandbox.read("findings/check.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases: Vec<_> = document.descendants().filter(|node| node.has_tag_name("testcase")).collect();
    let failed = cases.iter().filter(|case| case.children().any(|child| child.has_tag_name("failure")));
    assert_eq!(
        failed.filter_map(|case| case.attribute("name")).collect::<Vec<_>>(),
        ["no-hang", "names-the-cause"]
    );
    assert_eq!(cases.len(), 14);
}

#[test]
fn a_systematic_search_tries_one_fault_at_a_time_and_says_if_it_was_cut_short() {
    let sandbox = Sandbox::with(HEALTHY);
    let command = "check job.toml --systematic --set check.kinds=node-down --json";
    let result = sandbox.rankfall(command).exits(1).json();
    assert_eq!(result["runs"], result["planned"]);
    assert!(findings(&result).iter().all(|finding| finding["faults"] == 1));
    // Every fault fired, but for the first run, which has none.
    let sound = sandbox.rankfall(&format!("{command} --set job.stack=reference")).exits(0).json();
    assert_eq!(sound["properties"]["no-hang"]["not_applicable"], 1);
    sandbox.rankfall(&format!("{command} --set job.stack=reference --runs 5")).exits(3);
}

#[test]
fn its_faults_are_added_to_the_scenarios_own() {
    let sandbox = Sandbox::with(format!("{HEALTHY}{KILL}"));
    let output = sandbox
        .rankfall("check job.toml --runs 1")
        .exits(1)
        .prints("names-the-cause breaks after process-kill");
    output.complains("with no fault added the job ends as `aborted`");
}

#[test]
fn a_search_that_could_prove_nothing_or_save_nothing_is_refused_before_it_starts() {
    let sandbox = Sandbox::with(HEALTHY);
    let check = |flags| sandbox.rankfall(&format!("check job.toml {flags}"));
    check("--set cluster.nodes=1 --set check.kinds=link-down")
        .exits(2)
        .complains("nothing that a fault of kind");
    check("--out job.toml/findings").exits(2).complains("is a file");
    check("--junit absent/check.xml").exits(2).complains("no folder absent");
    check("--runs 0").exits(2);
    check("--max-events 10").exits(3).complains("--max-events");
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupted_search_keeps_its_findings() {
    // The scenario's own fault breaks a property in almost any run. A second of processor time is many runs.
    let sandbox = Sandbox::with(format!("{HEALTHY}{KILL}"));
    let script = "rankfall check job.toml --runs 1000000000000 --set check.kinds=cma-denied &
        while [ $(cut -d' ' -f14 /proc/$!/stat) -lt 100 ]; do sleep 0.05; done; kill -INT $!; wait $!";
    sandbox.shell(script).exits(1).prints("Incomplete: it stopped after");
    sandbox.rankfall("test findings").exits(0);
}

#[test]
fn compare_counts_as_check_does_and_leaves_out_stacks_that_cannot_run_the_job() {
    let sandbox = Sandbox::with(HEALTHY);
    let compared = sandbox
        .rankfall(&format!("{} --stack intel-2021.11 --json", KILLS.replace("check job", "compare job")))
        .json();
    let checked = sandbox.rankfall(&format!("{KILLS} --json")).json();
    assert_eq!(
        compared["stacks"]["intel-2021.11"]["no-hang"]["causes"],
        checked["properties"]["no-hang"]["causes"]
    );
    let tolerant = "compare two-networks --variant reference --set job.errors=ulfm --runs 1";
    let table = rankfall(tolerant).exits(0).complains("mpich-4.0 is left out").prints("untested").stdout;
    assert_eq!(table.lines().count(), 4);
    rankfall(&format!("{tolerant} --stack mpich-4.0")).exits(2);
}
