//! The stacks' real variables, with their real grammar.

use rankfall::{Outcome, Scenario};

use crate::job::{INFINIBAND, run, scenario};
use crate::sandbox::{HEALTHY, Sandbox};

/// Two ranks on each of two nodes pass a message round.
fn ring(stack: &str, variables: &str) -> Scenario {
    let job = scenario(
        "cluster.nodes = 2
         job = { stack = 'reference', ranks_per_node = 2 }
         step = [{ op = 'barrier' }, { name = 'work', op = 'ring', size = '16MiB' }]",
    );
    let pairs = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.fold(job.set("job.stack", stack), |job, (name, value)| job.env(name, value))
}

#[test]
fn lists_of_transports_allow_and_deny() {
    let cases = [
        ("mpich-4.0", "UCX_TLS=tcp,sm,self", None),
        ("mpich-4.0", "UCX_TLS=^posix,sysv", None),
        ("mpich-4.0", "UCX_TLS=^tcp", Some("no-transport")),
        ("mpich-4.0", "UCX_TLS=sm,self,tcp:aux", Some("no-transport")),
        ("mpich-4.0", "UCX_TLS=rc,sm,self", Some("no-transport")),
        ("mpich-4.0", "UCX_NET_DEVICES=eth0", None),
        ("mpich-4.0", "UCX_NET_DEVICES=eth", Some("no-transport")),
        ("intel-2021.11", "FI_PROVIDER=verbs,tcp", None),
        ("intel-2021.11", "FI_PROVIDER=^tcp", Some("provider-mismatch")),
        ("intel-2021.11", "FI_PROVIDER=sockets", Some("provider-mismatch")),
        ("intel-2021.11", "FI_PROVIDER=verbs I_MPI_OFI_PROVIDER=tcp", None),
        ("intel-2021.1", "FI_PROVIDER=mlx FI_MLX_TLS=self", Some("no-transport")),
        ("intel-2021.1", "FI_PROVIDER=mlx FI_MLX_TLS=self UCX_TLS=all", None),
        ("intel-2021.11", "I_MPI_FABRICS=shm", None),
        ("openmpi-4.1", "OMPI_MCA_btl=tcp,self", None),
        ("openmpi-4.1", "OMPI_MCA_btl=^tcp", Some("no-transport")),
        ("openmpi-4.1", "OMPI_MCA_btl=tcp,^vader", Some("no-transport")),
        ("openmpi-5.0", "OMPI_MCA_btl=vader,tcp,self", None),
    ];
    for (stack, variables, cause) in cases {
        let ran = run(&ring(stack, variables));
        assert_eq!(ran.report.cause(), cause, "{variables}: {ran:?}");
    }
}

#[test]
fn only_the_newer_ucx_reads_a_deny_list() {
    let denying = ring("mpich-4.0", "UCX_TLS=^cma");
    run(&denying).completes();
    run(&denying.set("job.ucx", "'1.8'")).fails_from("no-transport");
}

/// Each variable steers round a fault that fails the job without it.
#[test]
fn variables_choose_the_path() {
    let (stray, denied) = ("kind = 'stray-interface'", "kind = 'cma-denied', step = 'work'");
    let cases = [
        ("intel-2021.1", "", "FI_TCP_IFACE=eth", stray),
        ("intel-2021.1", "FI_PROVIDER=sockets", "FI_SOCKETS_IFACE=eth0", stray),
        ("mpich-4.0", "", "UCX_NET_DEVICES=eth0", stray),
        ("openmpi-4.1", "", "OMPI_MCA_btl_tcp_if_include=eth0", stray),
        ("openmpi-4.1", "", "OMPI_MCA_btl_tcp_if_include=10.77.0.0/16", stray),
        ("openmpi-4.1", "", "OMPI_MCA_btl_tcp_if_exclude=lo,docker0", stray),
        ("mpich-4.0", "", "UCX_TLS=tcp,mm,self", denied),
        ("mpich-4.0", "", "UCX_RNDV_THRESH=inf", denied),
        ("intel-2021.4", "I_MPI_SHM_CMA=2", "I_MPI_SHM_CMA=0", denied),
        ("intel-2021.4", "I_MPI_SHM_CMA=2", "I_MPI_SHM_CMA_THRESHOLD=32M", denied),
        ("intel-2021.4", "I_MPI_SHM_CMA=2", "I_MPI_FABRICS=ofi", denied),
        ("intel-2021.4", "I_MPI_SHM_CMA=2", "I_MPI_SHM=off", denied),
        ("mpich-4.0", "UCX_TLS=^cma", "UCX_POSIX_USE_PROC_LINK=n", "kind = 'isolated'"),
    ];
    for (stack, given, cure, fault) in cases {
        let ran = |variables: &str| run(&ring(stack, variables).set("fault", format!("[{{ {fault} }}]")));
        assert_ne!(ran(given).report.outcome(), Outcome::Completed, "{cure}");
        ran(&format!("{given} {cure}")).completes();
    }
}

#[test]
fn open_mpi_complains_of_a_denied_read_until_it_is_told_not_to_try() {
    let denied = |variables| run(&ring("openmpi-4.1", variables).set("fault", "[{ kind = 'cma-denied' }]"));
    denied("").completes().logs("Read -1, expected");
    assert_eq!(denied("OMPI_MCA_btl_vader_single_copy_mechanism=none").completes().report.log(), [""; 0]);
}

#[test]
fn eager_limits_move_the_size_at_which_crossed_sends_deadlock() {
    let cases = [
        ("mpich-4.0", 1, "UCX_RNDV_THRESH=32K", 32_767),
        ("openmpi-4.1", 1, "OMPI_MCA_btl_vader_eager_limit=8192", 8_192 - 56),
        ("openmpi-5.0", 1, "OMPI_MCA_btl_sm_eager_limit=8192", 8_192 - 80),
        ("openmpi-4.1", 2, "OMPI_MCA_btl_tcp_eager_limit=100000", 100_000 - 56),
        ("intel-2021.1", 2, "FI_OFI_RXM_SAR_LIMIT=200000", 200_000),
        ("intel-2021.4", 2, "FI_OFI_RXM_SAR_LIMIT=200000", 131_072),
        ("intel-2021.4", 2, "FI_OFI_RXM_EAGER_LIMIT=200000", 200_000),
    ];
    for (stack, nodes, variable, largest) in cases {
        let crossed = |size: u32| {
            let steps = format!(
                "[{{ op = 'send', peer = 'next', size = {size} }}, {{ op = 'recv', peer = 'prev', size = {size} }}]"
            );
            run(&ring(stack, variable)
                .set("cluster.nodes", nodes)
                .set("job.ranks_per_node", 2 / nodes)
                .set("step", steps))
        };
        crossed(largest).completes();
        crossed(largest + 1).fails_from("program-error");
    }
}

#[test]
fn timers_and_tries_set_how_long_a_failure_takes() {
    let cut = "[{ kind = 'link-down', node = 'n2', step = 'work' }]";
    let datagrams =
        ring("mpich-4.0", "UCX_TLS=ud,sm,self UCX_UD_TIMEOUT=5s").set("cluster.network", INFINIBAND);
    assert!((5.0..5.5).contains(&run(&datagrams.set("fault", cut)).fails_from("link-failure").seconds()));
    let sockets =
        ring("intel-2019.0", "FI_SOCKETS_MAX_CONN_RETRY=2").set("fault", "[{ kind = 'stray-interface' }]");
    assert!((20.0..20.5).contains(&run(&sockets).fails_from("wrong-interface").seconds()));
}

#[test]
fn slurm_reads_its_own_variables() {
    let under_srun = |variables| ring("openmpi-4.1", variables).set("job.launcher", "srun");
    run(&under_srun("SLURM_MPI_TYPE=pmix_v4")).completes();
    run(&under_srun("SLURM_MPI_TYPE=none")).fails_from("pmi-mismatch");
    let killed = |variables| run(&under_srun(variables).set("fault", "[{ kind = 'kill', step = 'work' }]"));
    assert_eq!(killed("").report.outcome(), Outcome::Hung);
    assert_eq!(killed("SLURM_KILL_BAD_EXIT=1").report.outcome(), Outcome::Aborted);
}

#[test]
fn a_variable_for_one_node_holds_there_alone() {
    let faults =
        "[{ kind = 'env', node = 'n2', env = { UCX_TLS = '^cma' } }, { kind = 'cma-denied', step = 'work' }]";
    let job = ring("mpich-4.0", "").set("fault", faults);
    run(&job.clone().set("fault.2.node", "n2")).completes();
    run(&job.set("fault.2.node", "n1")).fails_from("cma-denied");
}

#[test]
fn a_variable_that_does_nothing_gives_a_warning_and_a_bad_value_an_error() {
    let sandbox = Sandbox::with(HEALTHY);
    let given = |arguments: &str| sandbox.rankfall(&format!("run job.toml {arguments}"));
    given("--env I_MPI_PIN=0").exits(0).complains("I_MPI_PIN is not modelled");
    given("--env OMPI_MCA_pml=ob1").exits(0).complains("OMPI_MCA_pml has no effect");
    given("--set 'fault=[{ kind = \"env\", env = { UCX_ZCOPY_THRESH = 1 } }]'")
        .exits(0)
        .complains("UCX_ZCOPY_THRESH");
    given("--env I_MPI_FABRICS=carrier-pigeon").exits(2).complains("is not shm:ofi, ofi or shm");
}
