//! What `rankfall run` prints, for a person and as JSON.

use crate::sandbox::{HEALTHY, KILL, Sandbox};

const DEADLOCK: &str = r#"
job = { stack = "intel-2021.11", ranks = 2 }
step = [{ op = "recv", peer = "next", size = 4 }]
variant = [{ name = "no wait", description = "Nobody receives", unset = ["step"] }]
"#;

fn killed() -> Sandbox {
    Sandbox::with(format!("{HEALTHY}{KILL}"))
}

#[test]
fn an_abort_a_hang_and_a_success_are_each_told() {
    snapshot!("report-abort", killed().rankfall("run job.toml").exits(0).stdout);
    snapshot!("report-hang", Sandbox::with(DEADLOCK).rankfall("run job.toml").exits(0).stdout);
    let healthy = Sandbox::with(HEALTHY).rankfall("run job.toml --set cluster.memory=1GiB").exits(0);
    snapshot!("report-success", healthy.stdout);
}

#[test]
fn the_json_has_the_keys_that_scripts_rely_on() {
    let result = killed().rankfall("run job.toml --json --seed 18446744073709551615").exits(0).json();
    let keys = "format seed digest outcome exit time_ns log log_omitted ends cause chain waiting violations unfired resources stats";
    for key in keys.split(' ') {
        assert!(!result[key].is_null(), "no {key} in {result}");
    }
    assert_eq!(result["seed"], "18446744073709551615");
    let cause = &result["cause"];
    assert_eq!(
        (&cause["kind"], &cause["rank"], &cause["node"]),
        (&"process-kill".into(), &3.into(), &"n2".into())
    );
    assert_eq!(cause["text"], result["chain"][0]["text"]);
    assert_eq!(result["stats"]["ranks"], 4);
}

#[test]
fn a_large_job_fits_a_screen_and_full_shows_it_all() {
    let run = |flags: &str| {
        killed().rankfall(&format!("run job.toml --set job.ranks_per_node=200 {flags}")).exits(0)
    };
    assert!(run("").prints("more like these lines").stdout.lines().count() <= 50);
    let (result, full) = (run("--json").json(), run("--full").stdout);
    let log: Vec<_> = result["log"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
    assert!(log.len() > 500 && full.contains(&log.join("\n")));
    let hang = Sandbox::with(DEADLOCK).rankfall("run job.toml --set cluster.nodes=500 --set job.ranks=5000");
    assert!(hang.exits(0).prints("Who waits for whom").stdout.lines().count() <= 50);
}

#[test]
fn colour_goes_only_where_it_is_wanted() {
    let coloured = |line: &str| killed().shell(line).exits(0).stdout.contains('\x1b');
    assert!(!coloured("rankfall run job.toml"));
    assert!(coloured("CLICOLOR_FORCE=1 rankfall run job.toml"));
    assert!(!coloured("CLICOLOR_FORCE=1 rankfall run job.toml --json"));
}
