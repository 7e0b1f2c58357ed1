//! What every command shares, and the small commands.

use crate::sandbox::{HEALTHY, KILL, Sandbox, rankfall};

#[test]
fn a_bare_test_holds_every_built_in_scenario_but_the_benchmarks() {
    let tested = rankfall("test").exits(0).stdout;
    for scenario in rankfall("list scenarios --json").json()["scenarios"].as_array().unwrap() {
        let line = format!("ok    {}\n", scenario["name"].as_str().unwrap());
        assert_eq!(tested.contains(&line), scenario["group"] != "bench", "{scenario}");
        assert_ne!(scenario["summary"], "", "{scenario} has no title");
    }
}

#[test]
fn list_shows_the_words_that_a_scenario_takes() {
    let listed = rankfall("list").exits(0);
    listed
        .prints("tiny")
        .prints("intel-2021.1 ")
        .prints("link-down")
        .prints("mid-transfer")
        .prints("no-hang");
    rankfall("list faults").exits(0).prints("(node, network, action)");
    rankfall("list Intel-2021.11").exits(0).prints("observed").prints("assumed");
    rankfall("list stakcs").exits(2).complains("did you mean `stacks`?");
}

#[test]
fn the_reference_names_every_key_and_word() {
    let reference = include_str!("../docs/scenarios.md");
    let schema = rankfall("schema").exits(0).json();
    let tables = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys = tables.flat_map(|table| table["properties"].as_object().unwrap().keys().map(String::as_str));
    let lists = rankfall("list --json").json();
    let words = ["faults", "steps"].into_iter().flat_map(|topic| lists[topic].as_array().unwrap());
    for word in keys.chain(words.map(|entry| entry["name"].as_str().unwrap())) {
        assert!(
            reference.contains(&format!("`{word}`")) || reference.contains(&format!("{word}]")),
            "{word}"
        );
    }
}

#[test]
fn the_schema_refuses_unknown_keys_and_offers_the_words() {
    let schema = rankfall("schema").json();
    let job = &schema["definitions"]["Job"];
    assert_eq!(job["additionalProperties"], false);
    assert_eq!(job["required"][0], "stack");
    assert!(job["properties"]["stack"]["enum"].as_array().unwrap().contains(&"mpich-4.0".into()));
}

#[test]
fn bash_completes_flags_and_built_in_scenarios() {
    let complete = |word: &str| {
        let call = format!("COMP_WORDS=(rankfall run {word}); COMP_CWORD=2; _rankfall rankfall {word} run");
        rankfall(&format!("completions bash > script; . ./script; {call}; echo \"${{COMPREPLY[@]}}\"")).stdout
    };
    assert_eq!(complete("--vari"), "--variant\n");
    assert_eq!(complete("tin"), "tiny\n");
}

#[test]
fn every_command_has_examples_in_its_help() {
    let help = rankfall("--help").exits(0).prints("Examples:").stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.contains(&"run"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        rankfall(&format!("{command} --help")).exits(0).prints("Example");
    }
}

#[test]
fn a_run_past_its_budget_ends_with_status_3() {
    for command in ["run", "test"] {
        rankfall(&format!("{command} tiny --max-events 50")).exits(3).complains("--max-events (50)");
        rankfall(&format!("{command} tiny --set job.ranks=100000 --max-memory 1M"))
            .exits(3)
            .complains("--max-memory");
    }
    Sandbox::new()
        .shell("ulimit -v 1048576; rankfall run tiny --set job.ranks=16777216")
        .exits(3)
        .complains("memory");
}

#[test]
fn a_reader_that_leaves_early_changes_nothing() {
    let sandbox = Sandbox::with(format!("{HEALTHY}{KILL}"));
    // The log is far larger than a pipe holds.
    let output = sandbox.rankfall("run job.toml --full --set job.ranks_per_node=600 | head -1").exits(0);
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("A healthy job\n", ""));
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    rankfall("test tiny --seeds 1 --junit nowhere/out.xml")
        .exits(2)
        .complains("cannot write nowhere/out.xml");
}
