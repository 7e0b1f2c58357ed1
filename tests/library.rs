//! The public library. `Scenario`, `Report` and `Error` are tested here.

mod programs;
mod requests;
#[path = "../examples/retransmit.rs"]
mod retransmit;
mod searches;
#[path = "../examples/solver.rs"]
mod solver;
mod transports;

use rankfall::{Error, ErrorKind, Outcome, Report, Scenario};

use crate::sandbox::{HEALTHY, KILL, Sandbox};

fn job(stack: &str, nodes: usize) -> Scenario {
    Scenario::parse(&format!("cluster.nodes = {nodes}\njob.stack = '{stack}'")).unwrap()
}

fn ulfm(nodes: usize) -> Scenario {
    job("reference", nodes).set("job.errors", "ulfm")
}

/// How the property broke.
#[track_caller]
fn broken(report: &Report, property: &str) -> String {
    let found = report.violations().into_iter().find(|&(name, _)| name == property);
    found.unwrap_or_else(|| panic!("{property} did not break:\n{report}")).1.into()
}

#[test]
fn the_library_gives_what_the_command_prints() {
    let sandbox = Sandbox::with(format!("{HEALTHY}{KILL}"));
    let path = sandbox.path("job.toml");
    let report = Scenario::load(&path).unwrap().set("fault.1.rank", 2).run(7).unwrap();
    let command = format!("run '{}' --set fault.1.rank=2 --seed 7", path.display());
    assert_eq!(report.to_string(), sandbox.rankfall(&command).stdout);
    let printed = sandbox.rankfall(&format!("{command} --json"));
    assert_eq!(report.to_json() + "\n", printed.stdout);
    let result = printed.json();
    assert_eq!(
        (report.outcome(), report.cause(), report.seed()),
        (Outcome::Aborted, Some("process-kill"), 7)
    );
    assert_eq!(result["digest"], format!("{:016x}", report.digest()));
    assert_eq!(result["exit"], report.exit().unwrap());
    assert_eq!(result["time_ns"], report.time().as_nanos() as u64);
    assert_eq!(result["log"], serde_json::json!(report.log()));
    assert_eq!(result["chain"][0]["text"], report.chain()[0]);
    assert_eq!(result["violations"].as_array().unwrap().len(), report.violations().len());
}

#[test]
fn a_change_leaves_its_clones_alone() {
    let doomed = Scenario::parse(&format!("{HEALTHY}{KILL}")).unwrap();
    assert_eq!(doomed.clone().unset("fault").run(1).unwrap().outcome(), Outcome::Completed);
    assert_eq!(doomed.run(1).unwrap().outcome(), Outcome::Aborted);
}

#[test]
fn errors_say_their_kind() {
    let tiny = Scenario::built_in("tiny").unwrap();
    assert_eq!(tiny.clone().variant("none").run(1).unwrap_err().kind(), ErrorKind::Input);
    assert_eq!(tiny.set("job.ranks", 1 << 24).run(1).unwrap_err().kind(), ErrorKind::Budget);
    assert!(Scenario::built_in("tinny").unwrap_err().to_string().contains("did you mean `tiny`?"));
}

/// Users share these between threads, and put errors in a `Box<dyn Error + Send + Sync>`.
const _: fn() = || {
    fn shared<T: Send + Sync + 'static>() {}
    shared::<(Scenario, Report, Error, rankfall::Check, rankfall::Findings, rankfall::FaultPlans)>();
};
