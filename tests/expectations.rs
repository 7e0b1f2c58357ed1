//! `[[expect]]`, and `rankfall test`.

use crate::sandbox::{HEALTHY, KILL, Output, Sandbox};

fn expecting(block: &str) -> Sandbox {
    Sandbox::with(format!("{HEALTHY}{KILL}\n[[expect]]\n{block}\n"))
}

#[test]
fn each_key_can_hold_and_can_fail() {
    for (holds, fails) in [
        ("outcome = ['hung', 'aborted']", "outcome = 'completed'"),
        ("exit = [9, 137, 255]", "exit = 0"),
        ("cause = 'process-kill'", "cause = 'oom-kill'"),
        ("log = ['=  KILLED BY*9  (Killed)']", "log = ['(Killed)*KILLED BY']"),
        ("not_log = ['BAD TERMINATION*KILLED BY']", "not_log = ['BAD TERMINATION']"),
        ("ends = { SIGKILL = 'last' }", "ends = { 'exit 0' = '2-3' }"),
        ("violates = []", "violates = ['no-silent-failure']"),
    ] {
        for command in ["run job.toml", "test job.toml --seeds 2"] {
            expecting(holds).rankfall(command).exits(0);
            expecting(fails).rankfall(command).exits(1).prints("expected ");
        }
    }
}

/// The job takes up to ten seconds, so the limit sets the share of seeds that complete.
fn racing(limit: &str, runs: &str) -> Sandbox {
    Sandbox::with(format!(
        "time_limit = '{limit}'
        job.stack = 'intel-2021.11'
        step = [{{ op = 'compute', time = '0s..10s' }}]
        expect = [{{ runs = '{runs}', outcome = 'completed' }}]"
    ))
}

#[test]
fn runs_says_how_many_seeds_must_meet_a_block() {
    for (limit, statuses) in [("1m", [0, 0, 0]), ("8s", [1, 0, 0]), ("3s", [1, 1, 0]), ("1us", [1, 1, 1])] {
        for (runs, status) in ["every", "most", "some"].into_iter().zip(statuses) {
            racing(limit, runs).rankfall("test job.toml --seeds 60").exits(status);
        }
    }
    racing("1us", "some").rankfall("run job.toml").exits(0);
}

#[test]
fn a_failure_gives_the_command_that_repeats_it_whatever_the_jobs() {
    let sandbox = racing("8s", "every");
    let Output { stdout, .. } = sandbox.rankfall("test job.toml --jobs 1").exits(1);
    assert_eq!(stdout, sandbox.rankfall("test job.toml --jobs 3").stdout);
    let command = stdout.lines().find_map(|line| line.trim().strip_prefix("To see it: ")).unwrap();
    sandbox.shell(command).exits(1).prints("Timed out");
}

#[test]
fn a_scenario_or_variant_that_expects_nothing_must_complete() {
    let sandbox = Sandbox::with(format!("{HEALTHY}{KILL}[[variant]]\nname = 'spared'\nunset = ['fault']"));
    sandbox
        .rankfall("test job.toml")
        .exits(1)
        .prints("FAIL  job.toml\n")
        .prints("ok    job.toml --variant spared");
    sandbox.rankfall("test job.toml --variant spared").exits(0).prints("1 passed, 0 failed");
}

#[test]
fn a_folder_is_tested_past_a_broken_file_and_reported_as_junit_and_json() {
    let sandbox = Sandbox::new();
    sandbox.write("all/a.toml", "nonsense = 1");
    sandbox.write("all/b <&>.toml", format!("{HEALTHY}{KILL}"));
    sandbox.write("all/deeper/c.toml", HEALTHY);
    sandbox.write("all/notes.txt", "not a scenario");
    let result =
        sandbox.rankfall("test all --json --junit out.xml").exits(2).complains("all/a.toml:1").json();
    let results: Vec<_> = result["cases"].as_array().unwrap().iter().map(|case| &case["result"]).collect();
    assert_eq!(results, ["error", "failed", "passed"]);
    let xml = sandbox.read("out.xml");
    for part in ["tests=\"3\"", "failures=\"1\" errors=\"1\"", "name=\"all/b &lt;&amp;&gt;.toml\""] {
        assert!(xml.contains(part), "no {part} in {xml}");
    }
}

#[test]
fn a_folder_without_scenarios_does_not_pass() {
    Sandbox::new().rankfall("test .").exits(2).complains("no .toml file");
}
