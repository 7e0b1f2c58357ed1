//! Each degradation property is held, broken and not applicable where it should be.

use rankfall::Scenario;
use serde_json::Value;

const HELD: &str = "held";
const BROKEN: &str = "broken";
const IDLE: &str = "not_applicable";

/// Two nodes of two ranks. The launcher has eth0, and the ranks take the faster eth1.
fn job(stack: &str, faults: &str) -> Scenario {
    let text = format!(
        "cluster = {{ nodes = 2, network = [{{ name = 'eth0' }}, {{ name = 'eth1', bandwidth = '25Gb/s' }}] }}
         job = {{ stack = '{stack}', ranks_per_node = 2 }}
         step = [{{ op = 'alltoall', size = 8 }}, {{ op = 'ring', size = '1MiB', repeat = 3 }}]
         fault = [{faults}]"
    );
    Scenario::parse(&text).unwrap()
}

fn intel(faults: &str) -> Scenario {
    job("intel-2021.11", faults)
}

fn reference(faults: &str) -> Scenario {
    job("reference", faults)
}

fn cable(network: &str, more: &str) -> String {
    format!("{{ kind = 'link-down', node = 'n2', network = '{network}', step = 2, {more} }}")
}

const KILL: &str = "{ kind = 'kill', rank = 3, step = 2 }";
const STOP: &str = "{ kind = 'kill', signal = 'STOP', rank = 3, step = 2 }";
const RESET: &str = "{ kind = 'connection-reset', node = 'n2', network = 'eth0', step = 2 }";
const LAUNCHER_LOST: &str = "{ kind = 'node-down', node = 'n1', step = 2 }";

/// Gives the sentence of a broken one.
#[track_caller]
fn judge(property: &str, verdict: &str, scenario: Scenario) -> String {
    let report = scenario.run(1).unwrap();
    let result: Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(result["properties"][property], verdict, "{property}\n{report}");
    let how =
        report.violations().into_iter().find(|&(name, _)| name == property).map(|(_, how)| how.to_owned());
    assert_eq!(how.is_some(), verdict == BROKEN);
    assert!(how.is_none() || report.to_string().contains(property), "{report}");
    how.unwrap_or_default()
}

#[test]
fn no_hang_breaks_on_a_wait_for_ever_or_past_the_deadline() {
    assert!(judge("no-hang", BROKEN, intel(STOP)).contains("waits for ever"));
    judge("no-hang", HELD, intel(KILL));
    judge("no-hang", HELD, reference(STOP));
    assert!(
        judge("no-hang", BROKEN, reference(STOP).set("check.deadline", "20s")).contains("deadline of 20 s")
    );
}

#[test]
fn no_hang_spares_a_job_that_is_merely_slow() {
    let trickle = "{ kind = 'link-degraded', network = 'eth1', nodes = 'n2', bandwidth = '10kb/s' }";
    let slow = intel(trickle).run(1).unwrap();
    assert!(slow.time().as_secs() > 600 && slow.violations().is_empty(), "{slow}");
    let long =
        intel("{ kind = 'kill', rank = 3, at = '50m' }").set("step", "[{ op = 'compute', time = '1h' }]");
    judge("no-hang", HELD, long);
}

#[test]
fn no_hang_needs_a_fault_a_sound_program_and_time_to_tell() {
    judge("no-hang", IDLE, intel(""));
    let deadlock = "[{ op = 'recv', peer = 'next', size = 8 }]";
    judge("no-hang", IDLE, intel("{ kind = 'cma-denied' }").set("step", deadlock));
    judge("no-hang", IDLE, reference(STOP).set("time_limit", "10s"));
}

#[test]
fn no_silent_failure_breaks_when_the_launcher_gives_0_for_work_not_done() {
    let alone = "{ kind = 'pmi-mismatch' }";
    assert!(judge("no-silent-failure", BROKEN, job("mpich-4.0", alone)).contains("ran alone"));
    judge("no-silent-failure", HELD, reference(alone));
    judge("no-silent-failure", HELD, intel(""));
    judge("no-silent-failure", IDLE, intel(STOP));
}

#[test]
fn survives_transients_covers_network_faults_that_heal_within_the_grace_time() {
    assert!(judge("survives-transients", BROKEN, intel(RESET)).contains("completes without it"));
    judge("survives-transients", HELD, reference(RESET));
    judge("survives-transients", HELD, intel(&cable("eth1", "for = '30s'")));
    judge("survives-transients", IDLE, intel(&cable("eth1", "for = '31s'")));
    judge("survives-transients", IDLE, intel(&cable("eth1", "")));
}

#[test]
fn survives_transients_does_not_blame_a_transient_for_a_job_that_fails_anyway() {
    judge("survives-transients", IDLE, intel(&format!("{RESET}, {KILL}")));
    judge("survives-transients", IDLE, intel(RESET).set("step.3.op", "abort"));
}

#[test]
fn falls_back_breaks_when_a_working_network_goes_unused() {
    assert!(judge("falls-back", BROKEN, intel(&cable("eth1", ""))).contains("working path"));
    judge("falls-back", HELD, reference(&cable("eth1", "")));
    judge("falls-back", HELD, reference("{ kind = 'cma-denied', step = 2 }"));
}

#[test]
fn falls_back_needs_a_permitted_path_and_a_launcher_that_reaches_every_node() {
    judge("falls-back", IDLE, intel(&cable("eth1", "")).env("FI_TCP_IFACE", "eth1"));
    judge("falls-back", IDLE, reference(&cable("eth0", "")));
    judge(
        "falls-back",
        IDLE,
        reference("{ kind = 'firewall', node = 'n2', network = 'eth0', action = 'drop' }"),
    );
    let no_path = format!("{}, {{ kind = 'mtu', network = 'eth0', mtu = 576 }}", cable("eth1", ""));
    judge("falls-back", IDLE, reference(&no_path));
    judge("falls-back", IDLE, intel(&format!("{{ kind = 'cma-denied' }}, {RESET}")));
}

#[test]
fn falls_back_does_not_blame_a_path_for_a_deadlock_that_only_a_death_would_end() {
    let faults = "{ kind = 'cma-denied' }, { kind = 'kill', rank = 0, on = 'before-cma-read' }";
    let deadlock = "[{ op = 'bcast', size = '1MiB', root = 1, algorithm = 'linear', on_error = 'recover' },
                     { op = 'recv', ranks = 0, peer = 1, size = 8 }]";
    judge("falls-back", IDLE, reference(faults).set("job.errors", "ulfm").set("step", deadlock));
}

#[test]
fn names_the_cause_breaks_when_the_first_error_blames_another() {
    let how = judge("names-the-cause", BROKEN, intel(KILL));
    assert!(how.contains("names rank 2") && how.contains("was rank 3"), "{how}");
    judge("names-the-cause", HELD, job("openmpi-4.1", "{ kind = 'kill', rank = 3, on = 'in-init' }"));
    judge("names-the-cause", IDLE, intel(""));
    judge("names-the-cause", IDLE, reference(LAUNCHER_LOST));
}

/// The property asks the wording whom it names, so this holds the words themselves to it.
#[test]
fn the_first_line_of_reference_names_what_failed() {
    for (fault, name) in [
        (KILL, "rank 3 on n2"),
        (STOP, "rank 3 on n2"),
        ("{ kind = 'node-down', node = 'n2', step = 2 }", "node n2"),
        ("{ kind = 'proxy-stall', node = 'n2', step = 2 }", "node n2"),
        ("{ kind = 'switch-down', network = 'eth0', switch = 'leaf1', step = 2 }", "eth0"),
        ("{ kind = 'limit', node = 'n2', memory = '100MiB' }", "memory limit"),
        ("{ kind = 'limit', node = 'n2', nofile = 8 }", "nofile limit"),
        ("{ kind = 'pmi-mismatch' }", "PMI"),
    ] {
        judge("names-the-cause", HELD, reference(fault));
        let log = reference(fault).run(1).unwrap().log();
        assert!(log[0].contains(name), "{fault}: {log:?}");
    }
}

#[test]
fn cleans_up_breaks_when_ranks_outlive_the_launcher_unless_their_proxy_is_stopped() {
    let orphaned = "{ kind = 'proxy-kill', node = 'n2', step = 2 }";
    // An orphan ends only when it next writes to its proxy.
    judge("cleans-up", HELD, intel(orphaned));
    let orphans = intel(
        "{ kind = 'proxy-kill', node = 'n2', at = '1s' }, { kind = 'proxy-kill', node = 'n1', at = '1s' }",
    );
    let lease = orphans
        .set("step", "[{ op = 'compute', time = '1h' }]")
        .set("job.policy", "{ 'launcher.lease' = '1s' }");
    assert!(judge("cleans-up", BROKEN, lease).contains("ranks 0-3"));
    judge("cleans-up", HELD, reference(orphaned));
    judge("cleans-up", HELD, reference(LAUNCHER_LOST));
    let stalled =
        "{ kind = 'proxy-kill', node = 'n1', at = '1s' }, { kind = 'proxy-stall', node = 'n2', step = 2 }";
    judge(
        "cleans-up",
        HELD,
        intel(stalled)
            .set("step.2", "{ op = 'compute', time = '2s' }")
            .set("job.policy", "{ 'launcher.orphans_die' = true }"),
    );
    judge("cleans-up", IDLE, intel(STOP));
}

#[test]
fn no_deadlock_breaks_when_steps_wait_with_no_fault_to_blame() {
    let (circle, unsent) = ("[{ op = 'recv', peer = 'next' }]", "[{ op = 'recv', ranks = 0, peer = 1 }]");
    judge("no-deadlock", BROKEN, intel("").set("step", circle));
    judge("no-deadlock", BROKEN, reference("").set("step", unsent));
    judge("no-deadlock", BROKEN, intel("{ kind = 'cma-denied' }").set("step", circle));
    judge("no-deadlock", HELD, intel(""));
    judge("no-deadlock", IDLE, intel(STOP));
    judge("no-deadlock", IDLE, intel(KILL));
}

#[test]
fn no_deadlock_gives_way_to_the_users_own_code() {
    let steps = || intel("").set("step", "[{ op = 'recv', peer = 'next' }]");
    judge("no-deadlock", HELD, steps().property("no-deadlock", |_| true));
    let program = steps().program(|rank| async move { rank.world().recv::<u8>(0, 0).await.map(drop) });
    let report = program.run(1).unwrap();
    assert_eq!(Vec::from_iter(report.violations().iter().map(|broken| broken.0)), ["no-hang"]);
}
