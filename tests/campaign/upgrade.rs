//! Campaigns that a released build started, under this one.

#[path = "../../build/source.rs"]
mod source;

use std::path::Path;

use serde_json::{Value, json};

use super::slurm::{campaign, with_slurm};
use crate::released::RELEASE;
use crate::sandbox::Sandbox;

const VERSION: &str = "0.1.0+a7359e964f4d2e13";
/// Each with the status that the release's own merge gave.
const CHECKS: [(&str, i32); 4] = [("check", 1), ("systematic", 0), ("cut-short", 3), ("over-budget", 3)];

/// With the campaign as `c`, and what the release's merge printed.
fn released(name: &str) -> (Sandbox, Value) {
    let sandbox = with_slurm();
    sandbox.shell(&format!("cp -r '{RELEASE}/{name}-campaign' c")).exits(0);
    let merged = sandbox.shell(&format!("cat '{RELEASE}/{name}-campaign.merged.json'")).json();
    (sandbox, merged)
}

/// The first three batches of shard 1 are left, and a part of the fourth.
fn unfinished(name: &str) -> Sandbox {
    let (sandbox, _) = released(name);
    let whole = sandbox.read("c/results/1.jsonl");
    sandbox.write("c/results/1.jsonl", &whole[..whole.match_indices('\n').nth(2).unwrap().0 + 99]);
    sandbox
}

fn released_keys(mut sweep: serde_json::Value) -> serde_json::Value {
    sweep.as_object_mut().unwrap().remove("limits_not_given");
    sweep
}

fn contents(sandbox: &Sandbox, paths: &str) -> String {
    sandbox.shell(&format!("find {paths} -type f | sort | xargs cksum")).exits(0).stdout
}

#[test]
fn a_finished_sweep_merges_as_it_did() {
    let (sandbox, then) = released("sweep");
    let merged = sandbox.rankfall("campaign merge c --json --csv rates.csv --plot edge.svg").exits(0);
    assert_eq!(released_keys(merged.complains(VERSION).json()), then);
    assert_eq!(sandbox.read("rates.csv").lines().count(), 1 + 4);
}

#[test]
fn a_finished_check_merges_to_its_stored_counts_and_status() {
    for (name, status) in CHECKS {
        let (sandbox, then) = released(name);
        let now = sandbox.rankfall("campaign merge c --json --junit check.xml").exits(status).json();
        let same = "scenario variant stack method seed runs passed properties reruns diverged over_budget/runs \
                    over_budget/text coverage/transitions_hit coverage/properties_unreached";
        for key in same.split(' ').map(|key| format!("/{key}")) {
            assert_eq!(now.pointer(&key), then.pointer(&key), "{name}: {key}");
        }
        let findings = |result: &Value| {
            let brief =
                |finding: &Value| ["property", "cause", "runs", "first_run"].map(|key| finding[key].clone());
            Vec::from_iter(result["findings"].as_array().unwrap().iter().map(brief))
        };
        assert_eq!(findings(&now), findings(&then));
        let keys = now.as_object().unwrap();
        assert!(then.as_object().unwrap().keys().all(|key| keys.contains_key(key)));
        let xml = sandbox.read("check.xml");
        assert_eq!([xml.contains("<failure"), xml.contains("<error")], [status == 1, status == 3], "{xml}");
    }
}

#[test]
fn saving_its_findings_needs_a_rerun_whose_command_is_given() {
    let (sandbox, _) = released("check");
    snapshot!("campaign-released", sandbox.rankfall("campaign merge c").exits(1).stdout);
    assert!(!sandbox.path("findings").exists());
    let rerun = sandbox.rankfall("campaign merge c --json").complains("needs a rerun").json()["rerun"].take();
    let again = sandbox.shell(&format!("{} --json", rerun.as_str().unwrap())).json();
    assert_eq!([&again["runs"], &again["seed"]], [&json!(40), &json!("1")]);

    released("over-budget").0.rankfall("campaign merge c").prints(
        "rankfall check c/scenario.toml --runs 6 --seed 1 --allow no-hang --allow cleans-up --max-events 32 \
         --set 'check.signals=[\"STOP\"]'",
    );
    assert!(!released("systematic").0.rankfall("campaign merge c").exits(0).stdout.contains("rerun"));
}

#[test]
fn a_finished_campaign_is_never_run_again_or_replaced() {
    let (sandbox, _) = released("check");
    let before = contents(&sandbox, ".");
    campaign(&sandbox, "status c").exits(0).prints("40 of 40 runs");
    campaign(&sandbox, "shard c 2").exits(0).prints("0 runs, after 20 earlier");
    campaign(&sandbox, "shard c 3").exits(2).complains("from 1 to 2");
    campaign(&sandbox, "resume c").exits(0).prints("Every shard is done");
    campaign(&sandbox, "submit c --shards 2 check - --runs 40 < c/scenario.toml").exits(2);
    assert_eq!(contents(&sandbox, "."), before);
}

#[test]
fn an_unfinished_campaign_says_what_it_will_redo_and_loses_nothing() {
    const OLD_FILES: &str = "c/results c/manifest.json c/scenario.toml";
    let sandbox = unfinished("check");
    let (before, notice) = (contents(&sandbox, OLD_FILES), "with 23 of 40 runs. This version may run a seed");
    let status = campaign(&sandbox, "status c --json").exits(3).complains(notice).json();
    assert_eq!([&status["done"], &status["redo"]], [&json!(0), &json!({ "version": VERSION, "runs": 23 })]);
    assert_eq!(campaign(&sandbox, "merge c").exits(3).complains(notice).complains("will redo").stdout, "");
    assert_eq!(contents(&sandbox, "c"), before);

    campaign(&sandbox, "resume c").exits(0).complains(notice).prints("40 runs in 2 shards");
    sandbox.write("job.toml", sandbox.read("c/scenario.toml"));
    campaign(&sandbox, "submit c --shards 2 check job.toml --runs 41").exits(2).complains("another campaign");
    campaign(&sandbox, "submit c --shards 2 check job.toml --runs 40").exits(0).complains(notice);
    campaign(&sandbox, "shard c 2").exits(0).complains(notice).prints("done: 20 runs.");
    campaign(&sandbox, "merge c").exits(3).complains("lacks 20 of 40 runs, in shard 1");
    campaign(&sandbox, "shard c 1").exits(0).prints("done: 20 runs.");
    let [merged, alone] = ["campaign merge c", "check job.toml --runs 40"].map(|command| {
        let output = sandbox.rankfall(&format!("{command} --json"));
        (output.status, output.stdout, output.stderr)
    });
    assert_eq!(merged, alone);
    assert_eq!(contents(&sandbox, OLD_FILES), before);
}

#[test]
fn a_systematic_check_is_redone_with_this_versions_list() {
    let sandbox = unfinished("systematic");
    campaign(&sandbox, "shard c 1").exits(0).complains("with 3 of 15 runs");
    let [merged, alone] = ["campaign merge c", "check c/scenario.toml --systematic"]
        .map(|command| sandbox.rankfall(&format!("{command} --json")).json());
    assert_eq!([&merged["planned"], &merged["properties"]], [&alone["runs"], &alone["properties"]]);
}

#[test]
fn what_one_later_version_finished_stands_under_the_next() {
    let (sandbox, then) = released("sweep");
    sandbox.shell("mkdir -p c/redone/later && cp -r c/manifest.json c/results c/redone/later").exits(0);
    sandbox.shell("rm c/results/2.jsonl").exits(0);
    assert_eq!(released_keys(sandbox.rankfall("campaign merge c --json").exits(0).json()), then);
}

#[test]
fn any_change_to_the_models_or_the_search_makes_another_version() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    assert_eq!(source::digest(root).unwrap(), env!("RANKFALL_SOURCE_DIGEST"));

    let sandbox = Sandbox::new();
    let digest_with = |file: &str, text: &str| {
        sandbox.write(file, text);
        source::digest(&sandbox.path("")).unwrap()
    };
    let mut last = String::new();
    for file in ["src/search/check/swarm.rs", "models/src/os/mod.rs", "stacks/src/a/b.toml", "sim/src/lib.rs"]
    {
        let first = digest_with(file, "a = 1\n");
        assert_eq!(digest_with(file, "a = 1\r\n"), first);
        last = digest_with(file, "a = 2\n");
        assert_ne!(last, first, "{file}");
    }
    for file in ["src/replay/mod.rs", "src/search/mod.rs.orig", "src/.#lib.rs", "docs/a.toml"] {
        assert_eq!(digest_with(file, "a = 3\n"), last, "{file}");
    }
}
