//! Bad input gets status 2 and a message that shows the place and the cause.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankfall::{ErrorKind, Scenario};

use crate::sandbox::{HEALTHY, KILL, Sandbox, rankfall};

#[test]
fn each_mistake_in_a_file_is_shown_on_its_line() {
    let replaced = [
        ("nodes = 2", "nodse = 2"),
        ("nodes = 2", "nodes = 0"),
        ("nodes = 2", "nodes = 2.5"),
        ("nodes = 2", "nodes = 3\nhosts = 'a[1-2]'"),
        ("nodes = 2", "hosts = 'a[1-'"),
        ("nodes = 2", "nodes = 2\nnodes = 3"),
        ("[cluster]", "[clutser]"),
        ("[cluster]", "format = 2\nnovelty = 1\n[cluster]"),
        ("intel-2021.11", "intel-2021.12"),
        ("stack = \"intel-2021.11\"", ""),
        ("ranks_per_node = 2", "ranks_per_node = 2\nerrors = 'ulfm'"),
        ("ranks_per_node = 2", "policy = { shm.cma.enabeld = false }"),
        ("\"barrier\"", "\"barier\""),
        ("\"barrier\"", "barrier"),
        ("\"barrier\"", "'send'"),
        ("\"barrier\"", "'send'\npeer = 'nxet'"),
        ("\"barrier\"", "'barrier'\nranks = '0-1'"),
        ("\"barrier\"", "'bcast'\nalgorithm = 'bruck'"),
        ("8KiB", "8 kilo"),
        ("repeat = 3", "time = '3s'"),
        ("[[fault]]", "[fault]"),
        ("rank = 3", "rank = 4"),
        ("rank = 3", "at = '1s'"),
        ("rank = 3", "delay = '2s..1s'"),
        ("rank = 3", "for = '1s'"),
        ("step = \"work\"", "step = 'wrok'"),
        ("\"kill\"", "'node-down'\nnode = 'n3'"),
        ("\"kill\"", "'switch-down'\nswitch = 'lef1'"),
        ("step = \"work\"", "[[expect]]\nends = { SIGKIL = 3 }"),
    ];
    let errors = replaced.map(|(old, new)| {
        let error = Scenario::parse(&format!("{HEALTHY}{KILL}").replace(old, new)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        error.to_string()
    });
    snapshot!("bad-files", errors.join("\n\n"));
}

#[test]
fn each_mistake_in_a_flag_names_the_flag() {
    let sandbox = Sandbox::with(format!(
        "{HEALTHY}{KILL}\n[[variant]]\nname = 'typo'\nset = {{ cluster.ndoes = 1 }}\n"
    ));
    let errors = [
        "--set cluster.nodse=4",
        "--set cluster.nodes=many",
        "--set cluster.nodes.first=1",
        "--set step.wrok.size=1",
        "--set step.9.size=1",
        "--set fault.1.rank=9",
        "--set =1",
        "--unset cluster.memroy",
        "--unset step.work",
        "--env 'A B=1'",
        "--variant tpyo",
        "--variant typo",
    ]
    .map(|flags| sandbox.rankfall(&format!("run job.toml {flags}")).exits(2).stderr);
    snapshot!("bad-flags", errors.join("\n"));
}

#[test]
fn a_missing_scenario_suggests_the_nearest() {
    rankfall("run tinny").exits(2).complains("did you mean `tiny`?");
    Sandbox::with(HEALTHY).rankfall("run job").exits(2).complains("did you mean `job.toml`?");
    rankfall("run .").exits(2).complains("cannot read .");
}

#[test]
fn input_past_a_limit_is_refused_within_a_gibibyte() {
    let with = |lines: &str| format!("job.stack = 'intel-2021.11'\n{lines}");
    for (scenario, limit) in [
        (with("job.ranks = 16_777_217"), "16,777,216"),
        (with("cluster.nodes = 1_048_577"), "1,048,576"),
        (with("cluster.nodes = 1_048_576\njob.ranks_per_node = 17"), "16,777,216"),
        (with("cluster.hosts = 'n[1-99999]r[1-99999]'"), "limit"),
        (with(&format!("step = [{}]", "{},".repeat(1_000_000))), "limit"),
        (with(&format!("#{}", "x".repeat(16 << 20))), "16 MiB"),
        (with(&format!("title = {}", "[".repeat(100_000))), "not valid TOML"),
    ] {
        let output = Sandbox::with(scenario).shell("ulimit -v 1048576; rankfall run job.toml");
        assert!(output.exits(2).complains(limit).stderr.len() < 1000);
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let sandbox = Sandbox::with(HEALTHY.replace("A healthy job", r"\u001b[2Jgone\u0007"));
    let colour = |arguments: &str| sandbox.shell(&format!("CLICOLOR_FORCE=1 rankfall {arguments} 2>&1"));
    for output in [colour("run job.toml").exits(0), colour(r"run job.toml --set $'\e[2Jgone\a=1'").exits(2)] {
        assert!(!output.prints("[2Jgone").stdout.contains("\x1b[2J"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused(at in 0..HEALTHY.len(), cut in 0..4usize, junk in r#"[\]\[{}=.,"'#0-9a\n\r é-]{0,3}"#) {
        let mut text = format!("{HEALTHY}{KILL}");
        text.replace_range(at..at + cut, &junk);
        if let Err(error) = Scenario::parse(&text) {
            prop_assert!(error.to_string().contains("scenario.toml"), "{error}");
        }
    }

    #[test]
    fn any_override_is_applied_or_refused(
        key in r"(step|fault|job|cluster|variant|expect|check)(\.(0|1|2|3|work|env|network|eth0|size|rank|name|set)){0,3}",
        value in r"0|1|x|last|\[\]|\[1\]|\[\{\}\]|\{\}|\{a=1\}|''",
        drops: bool,
    ) {
        let scenario = Scenario::parse(&format!("{HEALTHY}{KILL}")).unwrap();
        let changed = if drops { scenario.unset(&key) } else { scenario.set(&key, &value) };
        if let Err(error) = changed.run(1) {
            prop_assert!(error.to_string().contains(&key), "{error}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_that_outgrows_the_process_stops_before_an_allocation_fails() {
    let endless = "--set step.1.op=isend --set step.1.peer=next --set step.1.repeat=9999999999";
    let capped = Sandbox::new().shell(&format!("ulimit -v 400000; rankfall run tiny {endless}"));
    capped.exits(3).complains("which this process cannot get");
}
