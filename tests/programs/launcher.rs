//! `mpirun`'s flags, and the world that it shows a program.

use serde_json::Value;

use super::built;

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().filter(|&line| line != "done").collect();
    lines.sort_unstable();
    lines
}

#[test]
fn one_seed_gives_one_output_and_one_digest() {
    let sandbox = built("conduct");
    let run = |seed: u32| {
        let launch = format!("mpirun --scenario job.toml --seed {seed} --report report.json");
        let output = sandbox.rankfall(&format!("{launch} ./conduct surroundings")).exits(0);
        (output.prints("3 on n2: pid").stdout, sandbox.read("report.json"))
    };
    let (first, other) = (run(1), run(2));
    assert_eq!(first, run(1));
    assert!(first.0.lines().filter(|&line| line != "done").all(|line| !other.0.contains(line)));
}

#[test]
fn sleeping_and_watching_the_clock_take_simulated_time() {
    let sandbox = built("conduct");
    for (conduct, seconds) in [("sleep", 3600), ("watch-the-clock", 5)] {
        let result = sandbox
            .rankfall(&format!("run -n 2 --json -- ./conduct {conduct}"))
            .exits(0)
            .complains("done")
            .json();
        assert_eq!(result["time_ns"].as_u64().unwrap() / 1_000_000_000, seconds);
    }
}

#[test]
fn only_rank_0_reads_the_input() {
    let output = built("conduct").shell("echo hello | rankfall-mpirun -np 3 ./conduct input").exits(0);
    assert_eq!(sorted(&output.stdout), ["0 read hello", "1 read nothing", "2 read nothing"]);
}

#[test]
fn the_real_launchers_flags_are_understood() {
    let sandbox = built("conduct");
    for flags in ["-x A=7", "-genv A 7", "--env A=7", "-env A 7 --oversubscribe --bind-to none --map-by core"]
    {
        sandbox
            .rankfall(&format!("mpirun {flags} -n 2 ./conduct variable A"))
            .exits(0)
            .prints("1 of 2 has 7");
    }
    let two = sandbox
        .rankfall("mpirun -n 1 -env A x ./conduct variable A : -n 2 sh -c './conduct variable PMI_RANK'");
    assert_eq!(sorted(&two.exits(0).stdout), ["0 of 3 has x", "1 of 3 has 1", "2 of 3 has 2"]);

    sandbox.write("hosts", "\u{feff}# two\r\nfirst slots=2\r\nsecond slots=2\r\n");
    for flags in ["-hostfile hosts", "-host first:2,second:2", "-n 4 -ppn 2 -hosts first,second"] {
        sandbox
            .rankfall(&format!("mpirun {flags} ./conduct surroundings"))
            .exits(0)
            .prints("1 on first")
            .prints("3 on second");
    }
}

#[test]
fn the_stacks_variables_apply_from_a_flag_or_from_the_environment() {
    let sandbox = built("conduct");
    let launch = "rankfall mpirun -n 2 -ppn 1 --stack openmpi-4.1 --report report.json";
    for line in [
        format!("{launch} --mca btl self --mca pml ob1"),
        format!("OMPI_MCA_btl=self OMPI_MCA_pml=ob1 {launch}"),
    ] {
        assert_ne!(sandbox.shell(&format!("{line} ./conduct plain")).status, Some(0));
        let report: Value = serde_json::from_str(&sandbox.read("report.json")).unwrap();
        assert_eq!(report["cause"]["kind"], "no-transport");
    }
}

#[test]
fn inspect_tells_the_abi_and_what_is_not_supported() {
    let output = built("conduct").rankfall("mpirun --inspect ./conduct spin").exits(0);
    output.prints("needs the standard ABI").prints("MPI_Comm_spawn");
    built("files").rankfall("mpirun --inspect ./files").exits(0).prints("no function that rankfall lacks");
}

#[test]
fn many_short_sleeps_add_up() {
    built("conduct").rankfall("mpirun -n 2 ./conduct nap").exits(0).prints("napped for 100.0 s");
}

#[test]
fn the_clock_passes_from_thread_to_thread() {
    built("conduct").rankfall("mpirun -n 2 ./conduct thread").exits(0).prints("done");
}

#[test]
fn ranks_write_to_a_pipe_when_the_output_goes_to_a_file() {
    let sandbox = built("conduct");
    let rank = "echo a; echo b >/dev/stderr; exec ./conduct plain";
    sandbox
        .shell(&format!("(echo before; rankfall mpirun -n 2 sh -c '{rank}'; echo after) >log 2>&1"))
        .exits(0);
    assert_eq!(sandbox.read("log"), "before\na\nb\na\nb\ndone\nafter\n");
}

#[test]
fn each_program_has_its_own_exported_variables() {
    let line = "mpirun -x A=1 ./conduct variable A : -x A=2 ./conduct variable A";
    built("conduct").rankfall(line).exits(0).prints("0 of 2 has 1").prints("1 of 2 has 2");
}
