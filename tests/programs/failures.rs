//! Programs that fail, and programs that cannot be simulated.

use super::built;

#[test]
fn a_fault_at_a_call_kills_the_job_as_the_stack_would() {
    let sandbox = built("conduct");
    let launch = r#"mpirun -n 4 --set 'fault=[{kind="kill", rank=1, on="mpi_allreduce", nth=2}]'"#;
    let output = sandbox.rankfall(&format!("{launch} ./conduct plain")).exits(9);
    assert_eq!(output.complains("BAD TERMINATION").complains("Rank 1 on n1 is sent SIGKILL").stdout, "");
    let output = sandbox.rankfall(&format!("{launch} --stack openmpi-4.1 ./conduct plain")).exits(137);
    output.complains("exited on signal 9 (Killed)");
    let caught =
        sandbox.rankfall(&format!("{} ./conduct plain", launch.replace("nth=2", r#"signal="TERM""#)));
    caught.complains("if the program has a handler for this signal, it is not run");
    let never = sandbox.rankfall(&format!("{} ./conduct plain", launch.replace("nth=2", "nth=3")));
    never.exits(0).prints("done").complains("Faults that never fired");
}

#[test]
fn a_fault_at_a_call_strikes_steps_too() {
    let fault = "[[fault]]\nkind = 'kill'\nrank = 1\non = 'MPI_Sendrecv'\n";
    let outcome = |nth: u32| {
        let sandbox = crate::sandbox::Sandbox::with(format!("{}{fault}nth = {nth}", crate::sandbox::HEALTHY));
        sandbox.rankfall("run job.toml --json").json()["outcome"].clone()
    };
    assert_eq!([outcome(3), outcome(4)], ["aborted", "completed"]);
}

#[test]
fn a_crash_an_exit_and_an_abort_enter_the_story() {
    let sandbox = built("conduct");
    for (conduct, status, story) in [
        ("crash", 139, "Rank 1 dies of SIGSEGV"),
        ("exit", 3, "Rank 1 exits with status 3, without calling MPI_Finalize"),
        ("fail-late", 4, "Rank 1 exits with status 4, after MPI_Finalize"),
        ("usage", 64, "exits with status 64, without calling MPI_Init"),
        ("abort", 7, "Rank 1 calls MPI_Abort at conduct.c:"),
        ("negative-count", 2, "MPI_ERR_COUNT: invalid count argument"),
    ] {
        let output = sandbox.rankfall(&format!("mpirun -n 3 --stack openmpi-4.1 ./conduct {conduct}"));
        let output = output.exits(status).complains(story).complains("Cause: program-error");
        let broken = output.stderr.split_once("Broken properties\n").unwrap().1;
        let property = if conduct == "negative-count" { "valid-calls" } else { "exits-cleanly" };
        let properties = broken
            .lines()
            .filter(|line| !line.starts_with("   "))
            .flat_map(|line| line.split_whitespace().next());
        assert_eq!(properties.collect::<Vec<_>>(), [property]);
    }
}

#[test]
fn a_hang_names_each_call_and_its_line() {
    let sandbox = built("conduct");
    let line =
        sandbox.read("conduct.c").lines().position(|line| line.contains("/* the wait */")).unwrap() + 1;
    let output = sandbox.rankfall("mpirun -n 2 ./conduct deadlock").exits(124);
    output.complains(&format!("Rank 0 waits in MPI_Recv at conduct.c:{line} for rank 1."));
    let polls = sandbox.rankfall("mpirun -n 64 --set check.deadline=1s ./conduct poll").exits(124);
    let polls = polls.complains(&format!("in MPI_Iprobe at conduct.c:{}", line + 1)).complains("a deadlock");
    polls.complains("check.deadline");
}

#[test]
fn a_loop_of_polls_that_ends_by_itself_is_no_hang() {
    built("conduct")
        .rankfall("mpirun -n 48 --set check.deadline=1ms ./conduct poll-and-work")
        .exits(0)
        .prints("done");
}

#[test]
fn a_loop_that_sleeps_between_its_polls_reaches_the_time_limit() {
    built("conduct").rankfall("mpirun -n 2 ./conduct poll-and-nap").exits(124).complains("Timed out");
}

#[test]
fn what_cannot_be_simulated_gets_a_clear_error() {
    let sandbox = built("conduct");
    for (arguments, error) in [
        ("-n 2 ./conduct no-init", "without calling MPI_Init"),
        ("-n 2 ./conduct spawn", "called MPI_Comm_spawn, which rankfall does not support"),
        ("-n 2 ./conduct scribble", "it shows first at rank 1"),
        ("-n 2 --patience 1s ./conduct spin", "rank 1 has run for 1 s of real time since its MPI_Allreduce"),
        ("-n 1000000 ./conduct plain", "1,000,000 ranks are too many"),
        ("-n 2 sh -c './conduct plain; ./conduct plain'", "a second MPI process"),
        ("-n 0 ./conduct plain", "the least is 1"),
        ("--oversubscrib ./conduct plain", "did you mean `oversubscribe`?"),
        ("-wdir absent ./conduct plain", "there is no folder `absent`"),
        ("--report conduct ./conduct plain", "it is an input of this command"),
        ("-n 2", "there is no program to run"),
    ] {
        sandbox.rankfall(&format!("mpirun {arguments}")).exits(125).complains(error);
    }
}

#[test]
fn a_program_that_cannot_be_run_gets_a_shells_status() {
    let sandbox = built("conduct");
    sandbox.write("bare.c", "void _start(void) { for (;;) {} }");
    sandbox.shell("cc -static -nostdlib bare.c -o bare").exits(0);
    sandbox.rankfall("mpirun ./bare").exits(126).complains("it is statically linked");
    sandbox.rankfall("mpirun ./conduct.c").exits(126).complains("not an executable file");
    sandbox.rankfall("mpirun ./absent").exits(127).complains("no such program");
    sandbox.shell("./conduct plain").exits(1).complains("only under `rankfall mpirun`");
}

#[test]
fn nothing_is_left_when_rankfall_is_killed() {
    let sandbox = built("conduct");
    let script = r#"
        mkdir scratch
        running() { ls -l /proc/[0-9]*/exe 2>/dev/null | grep -c "$PWD/conduct"; }
        for signal in KILL TERM; do
            TMPDIR=$PWD/scratch rankfall test -n 3 --jobs 1 -- ./conduct spin &
            until [ "$(running)" = 4 ]; do sleep 0.05; done
            ls scratch | grep -c rankfall
            kill -$signal $!
            for _ in $(seq 200); do [ "$(running)$(ls scratch)" = 0 ] || sleep 0.05; done
            echo "$(running) left$(ls scratch)"
        done"#;
    assert_eq!(sandbox.shell(script).stdout, "1\n0 left\n1\n0 left\n");
}
