//! What a launcher refuses before it starts anything, and how long srun waits.

use rankfall::Scenario;

use crate::job::{run, scenario};
use crate::sandbox::rankfall;

/// Four cores, and as many ranks as are given.
fn job(stack: &str, launcher: &str, ranks: u32, flags: &str) -> Scenario {
    scenario(&format!(
        "cluster = {{ nodes = 2, cores = 4 }}
         job = {{ stack = '{stack}', launcher = '{launcher}', ranks_per_node = {ranks}, flags = '{flags}' }}
         step = [{{ op = 'barrier' }}]"
    ))
}

#[test]
fn each_launcher_refuses_in_its_own_words_and_with_its_own_status() {
    for (stack, launcher, ranks, flags, status, line) in [
        ("openmpi-4.1", "mpirun", 5, "", 1, "not enough slots available"),
        ("openmpi-4.1", "mpirun", 5, "--oversubscribe --bind-to core", 1, "binding more"),
        ("openmpi-4.1", "mpirun", 2, "-ppn 2", 1, "unknown option \"-ppn\""),
        ("openmpi-5.0", "mpirun", 5, "", 1, "--map-by :OVERSUBSCRIBE"),
        ("openmpi-5.0", "mpirun", 2, "--bind-to foo", 213, "Directive: foo"),
        ("mpich-4.0", "mpirun", 2, "--mca btl self", 255, "unrecognized argument mca"),
        ("mpich-5.0", "mpirun", 2, "-bind-to foo", 141, "unrecognized directive \"foo\""),
        ("intel-2021.11", "mpirun", 2, "--allow-run-as-root", 255, "unrecognized argument allow-run-as-root"),
        ("mpich-4.0", "srun", 3, "-c 2", 1, "More processors requested than permitted"),
        ("mpich-4.0", "srun", 2, "--bind-to=core", 255, "unrecognized option '--bind-to=core'"),
        ("cray-mpich-8.1", "srun", 2, "--cpu-bind=map_cpu:0,4", 192, "allocated CPUs are: 0xF."),
    ] {
        let ran = run(&job(stack, launcher, ranks, flags)).fails_from("bad-launch-request").logs(line);
        assert_eq!(ran["exit"], status, "{ran:?}");
        assert!(ran["violations"][0].is_null(), "{ran:?}");
    }
}

#[test]
fn what_a_launcher_takes_is_not_refused() {
    for (stack, launcher, ranks, flags) in [
        ("openmpi-4.1", "mpirun", 4, "--bind-to core --map-by socket"),
        ("openmpi-5.0", "mpirun", 8, "--map-by :OVERSUBSCRIBE --bind-to core:overload-allowed"),
        ("openmpi-4.1", "mpirun", 8, "--use-hwthread-cpus"),
        ("mpich-4.0", "mpirun", 8, "-ppn 8 -bind-to core -genv A b"),
        ("intel-2021.11", "mpirun", 8, "-bind-to foo"),
        ("mpich-4.0", "srun", 2, "--cpus-per-task=2 --cpu-bind=verbose,cores -N 2"),
        ("mpich-4.0", "srun", 8, "--overcommit"),
        ("mpich-4.0", "srun", 8, "--ntasks-per-core=2"),
        ("mpich-4.0", "srun", 2, "--cpu-bind=map_cpu:0,1,8,9"),
        ("openmpi-4.1", "mpirun", 2, "--map-by slot:PE=4 --bind-to core:overload-allowed"),
        ("openmpi-4.1", "mpirun", 8, "--mca rmaps_base_oversubscribe 1 --mca plm_rsh_args \"-p 22\""),
    ] {
        run(&job(stack, launcher, ranks, flags)).completes();
    }
}

#[test]
fn a_flag_that_is_not_known_is_warned_of_and_a_stray_word_is_refused() {
    rankfall("run tiny --set job.flags=--tune").exits(0).complains("--tune is not modelled");
    rankfall("run tiny --set job.flags=solver").exits(2).complains("`solver` is no flag");
}

#[test]
fn srun_gives_up_a_node_that_does_not_answer() {
    for (fault, status, seconds, line) in [
        ("kind = 'node-down'", 233, 11, "failed on node n2: Communication connection failure"),
        ("kind = 'launch-refused'", 233, 11, "failed on node n2: Communication connection failure"),
        ("kind = 'node-down', at = '50ms'", 140, 20, "Socket timed out on send/recv operation"),
        ("kind = 'proxy-stall'", 140, 20, "Socket timed out on send/recv operation"),
    ] {
        let ran = run(&job("mpich-4.0", "srun", 1, "").set("fault", format!("[{{ {fault}, node = 'n2' }}]")))
            .logs(line);
        assert_eq!(
            (&ran["exit"], ran["time_ns"].as_u64().unwrap() / 1_000_000_000),
            (&status.into(), seconds),
            "{ran:?}"
        );
        assert!(!ran.report.to_string().contains("shell"), "{ran:?}");
    }
}

#[test]
fn srun_outlasts_a_short_outage_as_it_launches() {
    run(&job("mpich-4.0", "srun", 1, "").set("fault", "[{ kind = 'link-down', node = 'n2', for = '1s' }]"))
        .completes();
}
