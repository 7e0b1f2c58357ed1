//! `rankfall diagnose`, as a user runs it. The scores on whole sets of logs are in `src/diagnose/tests.rs`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, rankfall};

const DEAD_PEER: &str = "\
step 41 done
[1690463626.483072] [n148:434957:0] cma_ep.c:62 UCX ERROR process_vm_readv(pid=434958 length=42432) returned -1: No such process
[1690463626.521152] [n148:434969:0] cma_ep.c:62 UCX ERROR process_vm_readv(pid=434968 length=42432) returned -1: No such process
solver: cannot write the checkpoint
=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES
=   RANK 0 PID 434942 RUNNING AT n148
=   KILLED BY SIGNAL: 9 (Killed)
";

fn diagnosis(log: impl AsRef<[u8]>) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("job.log", log);
    sandbox.rankfall("diagnose - --json < job.log").exits(0).json()
}

fn causes(diagnosis: &Value) -> Vec<&str> {
    diagnosis["candidates"].as_array().unwrap().iter().map(|found| found["cause"].as_str().unwrap()).collect()
}

#[test]
fn a_log_gets_its_candidates_and_what_tells_them_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("job.log", DEAD_PEER);
    snapshot!("diagnose", sandbox.rankfall("diagnose job.log").exits(0).stdout);
}

#[test]
fn each_saved_scenario_replays_its_cause_and_the_line() {
    let sandbox = Sandbox::new();
    sandbox.write("job.log", DEAD_PEER);
    let found = sandbox.rankfall("diagnose job.log --out 'my replays' --json").exits(0).json();
    assert_eq!(found["unexplained"], json!(["solver: cannot write the checkpoint"]));
    assert_eq!(found["rivals"], json!(["oom-kill", "process-kill"]));
    assert_eq!(found["experiments"][0]["cures"], json!(["oom-kill"]));
    for candidate in found["candidates"].as_array().unwrap() {
        let run = sandbox.shell(&format!("{} --json", candidate["replay"].as_str().unwrap())).exits(0).json();
        assert_eq!(run["cause"]["kind"], candidate["cause"]);
        assert!(run["log"].to_string().contains("No such process"), "{run}");
    }
    sandbox.rankfall("test 'my replays'").exits(0);
}

#[test]
fn line_numbers_tell_the_release() {
    let found = diagnosis(
        "internal_Iprobe(14309).........: MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm=0x84000006) failed\n\
         MPIDI_OFI_handle_cq_error(1127): OFI poll failed (ofi_events.c:1127:x:Transport endpoint is not connected)",
    );
    assert_eq!(found["stacks"], json!(["intel-2021.10"]));
    assert_eq!(found["stack"], "intel-2021.10");
}

#[test]
fn colours_prefixes_and_stray_bytes_change_nothing() {
    let mut log = b"\xff\xfe\xfd".repeat(3000)[2..].to_vec();
    log.extend(
        b"\r50%\r[1,3]<stderr>: \x1b[31m[n1:7] READ\x1b[0m  -1,\xc2\xa0expected 4096, errno = 1\x07\r\n\0\0",
    );
    let found = diagnosis(log);
    assert_eq!(causes(&found)[0], "cma-denied");
    assert!(!found.to_string().contains("\\u001b"));
}

#[test]
fn a_log_saved_as_utf_16_reads_like_a_clean_one() {
    let text = format!("\u{feff}{}", DEAD_PEER.replace('\n', "\r\n"));
    assert_eq!(
        diagnosis(Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))),
        diagnosis(DEAD_PEER)
    );
}

#[test]
fn an_error_is_found_anywhere_in_an_endless_line() {
    // The reader cuts a line at 2,048 bytes, which is within this phrase.
    let log = format!("{}srun: error: n1: task 4: Out Of Memory{}", ".".repeat(2020), ".".repeat(100_000));
    assert_eq!(causes(&diagnosis(log)), ["oom-kill"]);
}

#[test]
fn the_errors_of_other_programs_get_no_candidate() {
    let lines =
        ["nginx: accept() failed (24: Too many open files)", "compile.sh: line 3: 77 Segmentation fault"];
    let found = diagnosis(lines.join("\n"));
    assert_eq!(
        (causes(&found), &found["stack"], &found["unexplained"]),
        (vec![], &Value::Null, &json!(lines))
    );
}

#[test]
fn the_echo_of_an_error_that_gives_no_reason_is_not_taken_for_its_cause() {
    let found = diagnosis("Fatal error in PMPI_Win_fence: Other MPI error\n=   KILLED BY SIGNAL: 9 (Killed)");
    assert_eq!(found["guess"], true);
    assert!(!["oom-kill", "process-kill"].contains(&causes(&found)[0]), "{found}");
}

#[test]
fn an_unknown_error_far_into_a_log_is_guessed_at_from_reports_in_like_words() {
    let error = "[n2:77] btl: tcp: no locally known IP can match the incoming connection (iface 0/2), failed";
    let found = diagnosis("step done\n".repeat(500) + error);
    let best = &found["candidates"][0];
    assert_eq!((&found["guess"], &best["cause"]), (&json!(true), &json!("wrong-interface")));
    assert_eq!((&best["matched"], &found["unexplained"]), (&json!([]), &json!([error])));
}

#[test]
fn an_error_that_the_job_outlives_gets_no_candidate() {
    let warning = "libibverbs: Warning: no userspace device-specific driver found for uverbs0\n";
    assert_eq!(causes(&diagnosis(warning))[0], "driver-mismatch");
    let found = diagnosis(warning.to_owned() + &"step done\n".repeat(60));
    assert_eq!((causes(&found), &found["unexplained"]), (vec![], &json!([warning.trim()])));
}

#[test]
fn a_warning_at_the_start_is_not_blamed_for_a_failure_much_later() {
    let warning = "libibverbs: Warning: no userspace device-specific driver found for uverbs0\n";
    let end = "srun: error: n1: task 3: Killed\n";
    assert_eq!(causes(&diagnosis(warning.to_owned() + end))[0], "driver-mismatch");
    assert_eq!(causes(&diagnosis(warning.to_owned() + &"step done\n".repeat(60) + end))[0], "oom-kill");
}

#[test]
fn a_healthy_start_and_an_epilogue_do_not_hide_a_fatal_error() {
    let output =
        "Timing for main: time 2023-06-01_04:57:00 on domain 1: 0.95185 elapsed seconds\n".repeat(100);
    let error = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n";
    let epilogue = "Job ID: 7\nNodes: 4\nCPU Utilized: 07:11:02\nJob Wall-clock time: 00:13:52\n";
    assert_eq!(causes(&diagnosis(output + error + epilogue))[0], "oom-kill");
}

#[test]
fn a_log_that_cannot_be_read_is_bad_input() {
    rankfall("diagnose absent.log").exits(2).complains("cannot read absent.log");
    rankfall("diagnose job.log.gz").exits(2).complains("zcat");
}
