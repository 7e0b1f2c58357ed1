//! `rankfall campaign`, with shards run by hand. `.ci/checks/campaign` runs one on a real Slurm.

#[cfg(unix)]
mod slurm;
#[cfg(unix)]
mod upgrade;

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{HEALTHY, Sandbox};

/// It has a point that is invalid, points where seeds disagree, and one that is over budget.
const SWEEP: &str = "sweep job.toml --set step.1.op=compute --set step.1.time=1m..3m --set time_limit=170s \
                     --vary cluster.nodes=0,1,2,3,4000 --seeds 7 --max-events 5000";
const SMALL: &str = "sweep job.toml --vary cluster.nodes=1..3 --seeds 4";

/// A sandbox whose folder `c` holds a campaign.
fn planned(work: &str, shards: u32) -> Sandbox {
    let sandbox = Sandbox::with(HEALTHY);
    sandbox.rankfall(&format!("campaign plan c --shards {shards} {work}")).exits(0);
    sandbox
}

fn finished(work: &str, shards: u32) -> Sandbox {
    let sandbox = planned(work, shards);
    for shard in (1..=shards).rev() {
        sandbox.rankfall(&format!("campaign shard c {shard} --jobs {shard}")).exits(0);
    }
    sandbox
}

fn states(sandbox: &Sandbox, command: &str) -> Value {
    let status = sandbox.shell(&format!("{command} --json")).json();
    status["shards"].as_array().unwrap().iter().map(|shard| shard["state"].clone()).collect()
}

#[test]
fn a_merged_sweep_is_what_one_machine_gives() {
    for (work, shards, status) in [(SWEEP, 3, 3), ("sweep job.toml --vary job.ranks=1,2 --seeds 301", 1, 0)] {
        let sandbox = finished(work, shards);
        for format in ["--json", "--csv /dev/stdout --plot /dev/stdout"] {
            let [alone, merged] = [work, "campaign merge c"]
                .map(|command| sandbox.rankfall(&format!("{command} {format}")).exits(status).stdout);
            assert_eq!(merged, alone);
        }
    }
}

#[test]
fn a_merged_check_is_what_one_machine_gives() {
    for work in ["check job.toml --runs 40 --seed 5", "check job.toml --systematic --runs 30 --allow no-hang"]
    {
        let sandbox = finished(work, 3);
        let [alone, merged] = [work, "campaign merge c"].map(|command| {
            let output = sandbox.rankfall(&format!("{command} --json --out found"));
            (output.status, output.json(), sandbox.shell("cat found/*; rm -rf found").stdout)
        });
        assert_eq!(merged, alone);
        assert!(alone.1["runs"].as_u64() >= Some(30));
    }
}

#[test]
fn a_shard_that_is_cut_short_anywhere_loses_and_repeats_nothing() {
    let sandbox = finished(SMALL, 1);
    let (whole, merged) =
        (sandbox.read("c/results/1.jsonl"), sandbox.rankfall("campaign merge c --json").stdout);
    let first_line = whole.find('\n').unwrap();
    for length in [0, 1, first_line - 1, first_line, first_line + 1, whole.len() / 2 + 9, whole.len() - 2] {
        sandbox.write("c/results/1.jsonl", &whole[..length]);
        assert_eq!(sandbox.rankfall("campaign merge c --json").exits(3).complains("in shard 1").stdout, "");
        sandbox.rankfall("campaign shard c 1").exits(0);
        let grown = sandbox.read("c/results/1.jsonl");
        assert!(grown.starts_with(&whole[..length]));
        assert_eq!(grown.lines().filter(|line| serde_json::from_str::<Value>(line).is_ok()).count(), 12);
        assert_eq!(sandbox.rankfall("campaign merge c --json").exits(0).stdout, merged);
    }
}

#[test]
fn a_result_counts_once_and_only_if_it_is_intact() {
    let sandbox = finished(SMALL, 1);
    let (whole, merged) = (sandbox.read("c/results/1.jsonl"), sandbox.rankfall("campaign merge c").stdout);
    sandbox.rankfall("campaign shard c 1").exits(0).prints("0 runs, after 12 earlier");
    assert_eq!(sandbox.read("c/results/1.jsonl"), whole);

    sandbox.write("c/results/1.jsonl", whole.repeat(2).replace('\n', "\r\n"));
    assert_eq!(sandbox.rankfall("campaign merge c").exits(0).stdout, merged);

    sandbox.write("c/results/1.jsonl", whole.replacen("\"peak\":", "\"peak\":1", 1) + "\0\0\0\n");
    let status = sandbox.rankfall("campaign status c --json").exits(3).json();
    assert_eq!([&status["done"], &status["shards"][0]["damaged_lines"]], [11, 2]);
    sandbox.rankfall("campaign shard c 1").exits(0).prints("1 run, after 11 earlier");
    assert_eq!(sandbox.rankfall("campaign merge c").exits(0).stdout, merged);
}

#[test]
fn two_processes_on_one_shard_do_its_work_once() {
    let sandbox = planned("sweep job.toml --vary cluster.nodes=2..5 --seeds 25", 1);
    sandbox.shell("rankfall campaign shard c 1 & rankfall campaign shard c 1 && wait $!").exits(0);
    assert_eq!(sandbox.read("c/results/1.jsonl").lines().count(), 100);
}

#[test]
fn an_incomplete_campaign_never_passes() {
    let sandbox = planned(SMALL, 3);
    sandbox.rankfall("campaign shard c 2").exits(0);
    assert_eq!(states(&sandbox, "rankfall campaign status c"), json!(["not-started", "done", "not-started"]));
    sandbox
        .rankfall("campaign status c")
        .exits(3)
        .prints("4 of 12 runs")
        .prints("rankfall campaign shard c 1");
    sandbox.rankfall("campaign merge c --csv rates.csv").exits(3).complains("8 of 12 runs, in shards 1,3");
    assert!(!sandbox.path("rates.csv").exists());
    sandbox
        .shell("rankfall campaign shard c 1 && rankfall campaign shard c 3 && rankfall campaign status c")
        .exits(0);
}

#[test]
fn what_does_not_belong_together_is_refused() {
    let version = env!("CARGO_PKG_VERSION");
    for (file, from, to, cause) in [
        ("c/manifest.json", version, "0.0.1", "is for version 0.0.1+"),
        ("c/results/2.jsonl", version, "0.0.1", "2.jsonl:1: this result is from version 0.0.1+"),
        ("c/results/2.jsonl", "\"batch\":", "\"batch\":99", "from another shard"),
        ("c/manifest.json", "\"format\": 1", "\"format\": 2", "reads format 1"),
        ("c/manifest.json", "1..3", "2..4", "has changed"),
        ("c/scenario.toml", "8KiB", "9KiB", "has changed"),
        ("c/manifest.json", "\"shards\": 2", "\"shards\": 0", "not a campaign's manifest"),
        ("c/manifest.json", "\"shards\": 2", "\"shards\": 4000000000", "cannot have"),
    ] {
        let sandbox = finished(SMALL, 2);
        sandbox.write(file, sandbox.read(file).replacen(from, to, 1));
        for command in ["merge c", "status c", "resume c", "shard c 2"] {
            assert_eq!(sandbox.rankfall(&format!("campaign {command}")).exits(2).complains(cause).stdout, "");
        }
    }
}

#[test]
fn a_campaign_needs_only_its_folder() {
    let sandbox = planned(SMALL, 1);
    let alone = sandbox.rankfall(SMALL).stdout;
    sandbox.write("job.toml", "not a scenario");
    fs::rename(sandbox.path("c"), sandbox.path("it's moved")).unwrap();
    sandbox.rankfall("campaign shard \"it's moved\" 1").exits(0);
    assert_eq!(sandbox.rankfall("campaign merge \"it's moved\"").exits(0).stdout, alone);
    sandbox
        .shell("echo 'job.stack = \"reference\"' | rankfall campaign plan piped check - --runs 2")
        .exits(0);
    sandbox.rankfall("campaign shard piped 2").exits(0).prints("Shard 2 of 2");
}

#[test]
fn machines_that_each_write_the_plan_make_one_campaign() {
    let gathering = Sandbox::with(HEALTHY);
    for shard in [1, 2] {
        let (machine, results) = (planned(SMALL, 2), format!("c/results/{shard}.jsonl"));
        machine.rankfall(&format!("campaign shard c {shard}")).exits(0);
        gathering.write(&results, machine.read(&results));
    }
    gathering.rankfall(&format!("campaign plan c {SMALL} --shards 2")).exits(0);
    assert_eq!(gathering.rankfall("campaign merge c").exits(0).stdout, gathering.rankfall(SMALL).stdout);
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let sandbox = finished(SMALL, 2);
    let before = sandbox.shell("ls -R; cat c/*.*").stdout;
    for (arguments, cause) in [
        ("plan new sweep job.toml --vary cluster.node=1..3", "did you mean `nodes`"),
        ("plan new check absent.toml", "absent.toml"),
        ("plan new --shards 0 check job.toml", "--shards"),
        ("plan . check job.toml", "not empty"),
        ("plan c check job.toml", "another campaign"),
        ("submit new check job.toml -- --array=1-3", "--shards"),
        ("status new", "no manifest.json"),
        ("shard c 0", "from 1 to 2"),
        ("shard c 3", "from 1 to 2"),
        ("merge c --junit check.xml", "is a sweep"),
    ] {
        sandbox.rankfall(&format!("campaign {arguments}")).exits(2).complains(cause);
    }
    assert_eq!(sandbox.shell("ls -R; cat c/*.*").stdout, before);
}
