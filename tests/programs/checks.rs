//! `rankfall check` on real programs.

use serde_json::Value;

use super::built;
use crate::sandbox::Sandbox;

/// With the program of this name from `examples/bugs`, and its cure as `fixed`.
fn example(name: &str) -> Sandbox {
    let (sandbox, folder) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bugs"));
    sandbox.write(&format!("{name}.c"), std::fs::read(format!("{folder}/{name}.c")).unwrap());
    sandbox.rankfall(&format!("mpicc -g -Wall -Werror {name}.c -o {name}")).exits(0);
    sandbox.rankfall(&format!("mpicc -g -Wall -Werror -DFIXED {name}.c -o fixed")).exits(0);
    sandbox
}

fn only_finding(sandbox: &Sandbox, flags: &str) -> Value {
    let result = sandbox.rankfall(&format!("check --json {flags}")).exits(1).json();
    assert_eq!(result["findings"].as_array().unwrap().len(), 1, "{flags}: {result:#}");
    result["findings"][0].clone()
}

fn marked_line(source: &str, mistake: &str) -> usize {
    let marks = |line: &str| {
        line.split_once("; /* ").is_some_and(|(_, words)| words.split(' ').any(|it| it == mistake))
    };
    1 + source.lines().position(marks).unwrap()
}

/// Each is found once, on its line; its file replays; and the same done rightly passes.
fn finds(property: &str, mistakes: &str) {
    let sandbox = built("misuse");
    for mistake in mistakes.split(' ') {
        let finding = only_finding(&sandbox, &format!("-n 3 --deny frees-handles -- ./misuse {mistake}"));
        let (call, line) = (&finding["calls"][0], marked_line(&sandbox.read("misuse.c"), mistake));
        assert_eq!(
            (&finding["property"], &finding["owner"]),
            (&property.into(), &"program".into()),
            "{finding:#}"
        );
        assert_eq!(
            (&call["file"], &call["line"]),
            (&"misuse.c".into(), &line.into()),
            "{mistake}: {finding:#}"
        );
        sandbox.rankfall(&format!("test --exec --seeds 1 {}", finding["file"])).exits(0);
        sandbox.rankfall(&format!("check -n 3 --deny frees-handles -- ./misuse {mistake} rightly")).exits(0);
    }
}

#[test]
fn calls_against_the_standard_are_found() {
    finds("valid-calls", "bad-rank no-wait freed not-ready communicators win-unfenced");
}

#[test]
fn calls_that_disagree_are_found() {
    finds("calls-agree", "fields unreceived root operator parts shares alone groups");
}

#[test]
fn buffers_that_change_overlap_or_race_are_found() {
    finds(
        "buffers-respected",
        "changed columns aliased win-store win-late-store win-operators win-race win-counter",
    );
}

#[test]
fn what_only_another_order_shows_is_found() {
    finds("no-deadlock", "early-root win-locks");
    finds("exits-cleanly", "one-probe rounds tests testany waitsome crash unfinalized");
}

#[test]
fn handles_that_are_left_and_errors_that_return_are_only_counted() {
    finds("frees-handles", "leak");
    let sandbox = built("misuse");
    let leak = sandbox.rankfall("check -n 3 --json -- ./misuse leak").exits(0).json();
    assert_eq!(leak["properties"]["frees-handles"]["broken"], leak["runs"]);
    assert_eq!(
        sandbox.rankfall("check -n 3 --json -- ./misuse returned").exits(0).json()["returned_errors"],
        3
    );
    assert_eq!(sandbox.rankfall("mpirun -n 3 ./misuse leak").exits(0).stderr, "");
}

#[test]
fn a_plain_run_goes_on_past_a_misuse_and_tells_of_it() {
    built("misuse").rankfall("mpirun -n 3 ./misuse changed").exits(0).complains("buffers-respected breaks");
}

#[test]
fn no_order_undoes_a_cancel_or_what_a_rank_knows_or_outlasts_its_timeout() {
    let sandbox = built("misuse");
    for conduct in ["cancelled", "known", "patient"] {
        sandbox.rankfall(&format!("check -n 3 -- ./misuse {conduct}")).exits(0);
    }
}

#[test]
fn a_kill_lands_between_a_rename_and_the_flush_and_a_search_says_which_kills_it_left_out() {
    let sandbox = built("misuse");
    let finding = only_finding(&sandbox, "-n 3 --restart -- ./misuse renamed");
    assert!(finding["text"].as_str().unwrap().contains("just after its 1st rename"), "{finding:#}");
    sandbox.rankfall("check -n 3 --restart -- ./misuse renamed rightly").exits(0).prints("every order");
    sandbox
        .rankfall("check -n 3 --restart --runs 3 -- ./misuse renamed rightly")
        .exits(0)
        .prints("only 2 of its");
}

#[test]
fn a_launch_s_search_writes_to_no_path_that_its_arguments_name() {
    let sandbox = built("misuse");
    sandbox.write("here/input", "");
    sandbox.write("there/input", "");
    for file in ["here/output", "there/output", "there/input"] {
        let launch = format!(
            "RANKFALL_CHECK=20 rankfall mpirun -n 3 ../misuse append '{}'",
            sandbox.path(file).display()
        );
        sandbox.shell(&format!("cd here && {launch}")).exits(0);
        assert_eq!(sandbox.read(file), "x");
    }
}

#[test]
fn an_allowed_breach_hides_no_other() {
    let finding = only_finding(&built("misuse"), "-n 3 --allow calls-agree -- ./misuse unreceived");
    assert_eq!(finding["property"], "no-deadlock");
}

#[test]
fn few_orders_are_all_tried_once_and_many_are_sampled() {
    let sandbox = built("misuse");
    let search = |flags: &str| {
        let result = sandbox.rankfall(&format!("check --json {flags}")).exits(0).json();
        (result["runs"].as_u64().unwrap(), result["search"]["complete"] == true)
    };
    assert_eq!(search("-n 5 -- ./misuse gather"), (4 * 3 * 2, true));
    assert_eq!(search("-n 5 --jobs 1 -- ./misuse gather"), (4 * 3 * 2, true));
    assert_eq!(search("-n 9 --runs 50 -- ./misuse gather"), (50, false));
    assert_eq!(search("-n 3 --runs 500 -- ./misuse nothing"), (1, true));
    assert!(!search("-n 3 -- ./misuse tests rightly").1);
    assert!(!search("-n 9 --time 1ms -- ./misuse gather").1);
}

#[test]
fn only_the_lines_of_the_result_have_to_be_the_same() {
    let sandbox = built("misuse");
    sandbox.rankfall("check -n 3 --result '^sum' -- ./misuse sum").exits(0);
    let finding = only_finding(&sandbox, "-n 3 --result '^first [0-9]' -- ./misuse sum");
    assert_eq!(finding["text"], "Rank 0 prints `first 2`, where another run prints `first 1`.");
    sandbox.rankfall(&format!("run --exec {}", finding["file"])).prints("same-result  Rank 0 prints");
    sandbox.rankfall("check -n 3 --result '(' -- ./misuse sum").exits(2).complains("no regular expression");
    sandbox
        .rankfall("check -n 3 --result '^none' -- ./misuse sum")
        .exits(0)
        .prints("No line of the output matches");
}

#[test]
fn runs_that_do_not_repeat_are_told_by_their_first_different_call() {
    let sandbox = built("misuse");
    let line = marked_line(&sandbox.read("misuse.c"), "unrepeatable");
    let result =
        sandbox.shell("COUNT=$PWD/count rankfall check -n 3 --json -- ./misuse unrepeatable").exits(1).json();
    let text = result["diverged"]["text"].as_str().unwrap();
    assert!(text.contains(&format!("MPI_Sendrecv_replace at misuse.c:{line}")), "{text}");
}

#[test]
fn each_example_has_one_bug_and_its_cure_has_none() {
    let examples = [
        ("halo", "-n 4", "no-deadlock", "128 bytes are sent eagerly"),
        ("probe", "-n 3", "calls-agree", "rank 1's message reaches rank 0 first"),
        ("tags", "-n 256 --set job.stack=intel-2021.11", "valid-calls", "where the limit is higher"),
        ("checkpoint", "-n 2 --result ^energy --restart", "restarts", "killed while it writes a file"),
    ];
    for (name, flags, property, words) in examples {
        let sandbox = example(name);
        sandbox.rankfall(&format!("mpirun -n 4 ./{name}")).exits(0);
        let finding = only_finding(&sandbox, &format!("{flags} -- ./{name}"));
        assert!(finding["property"] == property && finding.to_string().contains(words), "{finding:#}");
        sandbox
            .rankfall(&format!("run --exec --html page.html {}", finding["file"]))
            .exits(0)
            .prints(property);
        assert!(sandbox.read("page.html").contains(property));
        sandbox.rankfall(&format!("check {flags} -- ./fixed")).exits(0);
        sandbox.shell(&format!("cp fixed {name} && rankfall test --exec --seeds 1 findings")).exits(1);
    }
}

#[test]
fn sarif_puts_a_finding_on_its_line() {
    let sandbox = example("probe");
    sandbox.rankfall("check -n 3 --sarif findings/check.sarif -- ./probe").exits(1);
    let log: Value = serde_json::from_str(&sandbox.read("findings/check.sarif")).unwrap();
    let result = &log["runs"][0]["results"][0];
    let line = |place: &Value| place["physicalLocation"]["region"]["startLine"].as_u64();
    assert_eq!([line(&result["locations"][0]), line(&result["relatedLocations"][0])], [Some(32), Some(20)]);
    assert!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
            .as_str()
            .unwrap()
            .ends_with("probe.c")
    );
}

#[test]
fn the_variable_makes_a_launch_a_search_and_leaves_the_folder_to_the_plain_run() {
    let sandbox = example("checkpoint");
    let launch = |value: &str, program: &str| {
        sandbox.shell(&format!("rm -f state; RANKFALL_CHECK='{value}' rankfall mpirun -n 2 ./{program}"))
    };
    let passed = launch("50 --restart --result ^energy", "fixed").exits(0);
    assert_eq!((&*passed.stdout, &*passed.stderr), ("energy 36\n", ""));
    assert!(sandbox.path("state").exists() && !sandbox.path("findings").exists());
    assert_eq!(
        launch("50 --restart --result ^energy", "checkpoint").exits(1).complains("restarts breaks").stdout,
        "energy 36\n"
    );
    sandbox.shell("ls findings/checkpoint-*.sarif findings/checkpoint-*.xml").exits(0);
    sandbox.shell("rankfall test --exec --seeds 1 findings/*.toml").exits(0);
    launch("0", "checkpoint").exits(0);
    launch("many", "checkpoint").exits(125).complains("RANKFALL_CHECK");
}

#[test]
fn faults_are_added_only_when_they_are_asked_for() {
    let sandbox = built("survivors");
    let flags = "-n 4 --runs 60 --only program --set job.stack=openmpi-5.0 --set job.errors=ulfm --json";
    let check = |more: &str, program: &str| sandbox.rankfall(&format!("check {flags} {more} -- ./{program}"));
    let kills = r#"--set 'check.kinds=["kill"]' --set 'check.signals=["KILL"]' --set check.max_faults=1"#;
    assert_eq!(check("", "survivors").exits(0).json()["properties"]["recovers"]["held"], 0);
    assert!(check(kills, "survivors").exits(0).json()["properties"]["recovers"]["held"].as_u64() > Some(0));
    let flaws = [
        ("MPIX_Comm_revoke(comm)", "return 3", "exits with status 3"),
        (
            "MPIX_Comm_failure_ack(comm)",
            "MPI_Recv(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)",
            "for ever",
        ),
        ("MPIX_Comm_revoke(comm)", "while (MPI_Barrier(comm)) {}", "goes on for ever with calls that fail"),
    ];
    for (right, wrong, words) in flaws {
        sandbox.write("flawed.c", sandbox.read("survivors.c").replace(right, wrong));
        sandbox.rankfall("mpicc -g flawed.c -o flawed").exits(0);
        let finding = check(kills, "flawed").exits(1).json()["findings"][0].clone();
        assert!(finding["text"].as_str().unwrap().contains(words), "{finding:#}");
    }
}
