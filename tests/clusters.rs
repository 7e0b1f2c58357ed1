//! RDMA fabrics, the libraries' choices among them, and the settings that no model has.

use std::time::Duration;

use rankfall::{Outcome, Scenario};

use crate::job::{INFINIBAND, run, scenario};
use crate::sandbox::{Sandbox, rankfall};

const CABLE: &str = "[{ kind = 'link-down', node = 'n2', step = 'pause', delay = '500ms' }]";

fn job(stack: &str, kind: &str) -> Scenario {
    scenario(&format!(
        "cluster = {{ nodes = 2, network = [{{ kind = '{kind}' }}] }}
         job = {{ stack = '{stack}', ranks_per_node = 2 }}
         step = [{{ op = 'barrier' }}, {{ name = 'pause', op = 'compute', time = '1s' }}, {{ op = 'ring', size = 8 }}]"
    ))
}

#[test]
fn pinned_pages_and_dev_shm_are_the_nodes_memory() {
    let big = job("mpich-4.0", "infiniband").set("job.ranks_per_node", 32).set("job.memory_per_rank", "1MiB");
    run(&big.clone().set("cluster.memory", "1GiB")).fails_from("oom-kill");
    run(&big.set("cluster.memory", "1GiB").env("UCX_TLS", "ud,sm,self")).completes();
}

#[test]
fn open_mpi_makes_queue_pairs_for_the_peers_that_it_sends_to_and_mpich_for_all() {
    let pairs = |stack, nodes| {
        let ring = job(stack, "infiniband").set("cluster.nodes", nodes).set("step", "[{ op = 'ring' }]");
        run(&ring.env("UCX_TLS", "rc,sm,self")).completes().peak("queue_pairs")
    };
    assert_eq!(pairs("openmpi-4.1", 8), pairs("openmpi-4.1", 32));
    assert!(pairs("mpich-4.0", 32) > 3 * pairs("mpich-4.0", 8));
}

#[test]
fn open_mpi_goes_on_without_a_ucx_that_it_cannot_use() {
    let usual = || job("openmpi-4.1", "infiniband");
    for lacking in [
        usual().set("cluster.memlock", "64KiB"),
        usual().env("UCX_TLS", "self,sm"),
        usual().env("UCX_NET_DEVICES", "mlx5_1:1"),
    ] {
        run(&lacking).completes();
        assert_eq!(run(&lacking.env("OMPI_MCA_pml", "ucx")).report.outcome(), Outcome::Aborted);
    }
}

#[test]
fn device_names_are_matched_as_each_release_of_ucx_does() {
    let with = |ucx, devices| {
        run(&job("mpich-4.0", "infiniband").set("job.ucx", ucx).env("UCX_NET_DEVICES", devices))
    };
    for devices in ["mlx5_0", "^lo", "ETH0"] {
        with("'1.13'", devices)
            .fails_from("no-transport")
            .logs(&format!("network device '{devices}' is not available"));
    }
    with("'1.13'", "mlx5_0:1").completes();
    with("'1.22'", "mlx5_0").completes();
    with("'1.22'", "^lo").completes();
    with("'1.22'", "ETH0").fails_from("no-transport");
}

#[test]
fn rc_needs_a_ud_to_connect_it() {
    let with = |tls| run(&job("mpich-4.0", "infiniband").env("UCX_TLS", tls));
    with("rc_mlx5,sm,self").fails_from("no-transport").logs("no auxiliary transport");
    with("rc_mlx5,ud_mlx5,sm,self").completes();
    with("rc_x,sm,self").completes();
}

#[test]
fn the_timeouts_of_rc_and_ud_are_read_as_ucx_reads_them() {
    let cut = |tls| job("mpich-4.0", "infiniband").set("fault", CABLE).env("UCX_TLS", tls);
    let lasts = |scenario: Scenario| {
        Duration::from_nanos(run(&scenario).fails_from("link-failure")["time_ns"].as_u64().unwrap())
    };
    assert!(lasts(cut("rc,sm,self").env("UCX_RC_TIMEOUT", "0")) < Duration::from_secs(2));
    assert_eq!(run(&cut("rc,sm,self").env("UCX_RC_TIMEOUT", "inf")).report.outcome(), Outcome::Hung);
    assert!((31..42).contains(&lasts(cut("ud,sm,self")).as_secs()));
    run(&cut("ud,sm,self").set("job.ucx", "'1.8'")).logs("ud_iface.c:779  Fatal: transport error");
}

#[test]
fn values_of_later_releases_of_ucx_are_not_taken_by_earlier_ones() {
    let keyed = "run tiny --env UCX_RNDV_THRESH=intra:8k,inter:64k --set job.stack";
    rankfall(&format!("{keyed}=mpich-4.0")).exits(2).complains("need job.ucx");
    rankfall(&format!("{keyed}=mpich-5.0")).exits(0);
    let off = |stack| run(&job(stack, "ethernet").env("UCX_POSIX_USE_PROC_LINK", "off"));
    off("mpich-4.0").fails_from("no-transport").logs("Invalid value for USE_PROC_LINK: 'off'");
    off("mpich-5.0").completes();
}

#[test]
fn two_lists_of_interfaces_leave_open_mpi_without_tcp() {
    let both = job("openmpi-4.1", "ethernet")
        .env("OMPI_MCA_btl_tcp_if_include", "eth0")
        .env("OMPI_MCA_btl_tcp_if_exclude", "lo");
    run(&both).fails_from("no-transport").logs("Two mutually-exclusive MCA variables");
    run(&both.set("cluster.nodes", 1)).completes();
}

#[test]
fn each_library_takes_the_provider_of_its_fabric() {
    let pairs = [
        ("cray-mpich-8.1", "slingshot"),
        ("mpich-5.0", "slingshot"),
        ("openmpi-5.0", "slingshot"),
        ("intel-2021.11", "efa"),
        ("mpich-5.0", "efa"),
        ("openmpi-4.1", "efa"),
    ];
    for (stack, kind) in pairs {
        run(&job(stack, kind)).completes();
        let cut = run(&job(stack, kind).set("fault", CABLE)).fails_from("link-failure");
        assert_eq!(cut.report.outcome(), Outcome::Aborted, "{cut:?}");
    }
    run(&job("cray-mpich-8.1", "slingshot").set("fault", CABLE))
        .logs("MPICH ERROR [Rank")
        .logs("UNDELIVERABLE");
}

#[test]
fn psm3_and_shm_are_taken_when_they_are_named() {
    let subnet = "[{ kind = 'wrong-subnet', node = 'n2', network = 'eth1' }]";
    for stack in ["intel-2021.11", "mpich-5.0", "openmpi-5.0"] {
        let two = job(stack, "ethernet").set("cluster.network", "[{ name = 'eth0' }, { name = 'eth1' }]");
        let psm3 = two.env("FI_PROVIDER", "psm3").env("PSM3_NIC", "eth1").env("MPIR_CVAR_CH4_NETMOD", "ofi");
        run(&psm3).completes();
        run(&psm3.set("fault", subnet)).fails_from("wrong-interface").logs("on a different subnet");
    }
    let shm = job("intel-2021.11", "ethernet").env("FI_PROVIDER", "shm").env("I_MPI_FABRICS", "ofi");
    run(&shm.clone().set("cluster.nodes", 1)).completes();
    assert_ne!(run(&shm).report.outcome(), Outcome::Completed);
}

#[test]
fn a_setting_for_something_real_that_no_model_has_is_not_blamed() {
    for (stack, variable) in [
        ("intel-2021.11", "FI_PROVIDER=psm2"),
        ("intel-2021.11", "I_MPI_OFI_PROVIDER=opx"),
        ("openmpi-4.1", "OMPI_MCA_btl=openib,self"),
        ("openmpi-5.0", "OMPI_MCA_btl=uct,self"),
        ("openmpi-4.1", "OMPI_MCA_mtl=psm2 --env OMPI_MCA_pml=cm"),
        ("mpich-4.0", "UCX_TLS=rc,sm,self,cuda_copy"),
        ("mpich-4.0", "UCX_TLS=xpmem,self"),
        ("mpich-4.0", "UCX_NET_DEVICES=ib0"),
        ("intel-2021.11", "FI_PROVIDER=cxi"),
        ("openmpi-5.0", "FI_PROVIDER=psm2 --env OMPI_MCA_pml=cm"),
    ] {
        let line = format!(
            "run tiny --set job.stack={stack} --set \"cluster.network={INFINIBAND}\" --env {variable}"
        );
        rankfall(&line).exits(0).complains("not modelled");
    }
}

#[test]
fn a_rank_holds_no_more_communicators_than_its_library_allows() {
    let making = |count: usize, keeps: bool| {
        let program = Scenario::parse("job.stack = 'mpich-4.0'").unwrap().program(move |rank| async move {
            let mut held = Vec::new();
            for _ in 0..count {
                held.extend(Some(rank.world().dup().await?).filter(|_| keeps));
            }
            Ok(())
        });
        run(&program)
    };
    making(2_046, true).completes();
    making(2_047, true).fails_from("mpi-limit").logs("Too many communicators (0/2048 free");
    making(3_000, false).completes();
}

#[test]
fn a_run_names_each_limit_that_is_near_and_a_sweep_those_that_it_lacks() {
    let near = "run tiny --set job.stack=mpich-4.0 --set cluster.nofile=80 --set cluster.memory=120MiB --set cluster.dev_shm=1GiB";
    let text = rankfall(near).exits(0).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("of 80") && text.contains("of 120 MiB") && !text.contains("of 1 GiB"), "{text}");
    let sweep = rankfall("sweep tiny --vary cluster.nodes=2,3 --set cluster.memory=1GiB --seeds 1 --json")
        .exits(0)
        .json();
    assert_eq!(sweep["limits_not_given"], serde_json::json!(["cluster.nofile"]));
}

#[test]
fn only_receives_from_other_nodes_take_match_entries() {
    let posting = |sender: u32| {
        let steps = format!(
            "[{{ op = 'irecv', ranks = 0, peer = {sender}, repeat = 17000 }}, {{ op = 'barrier' }},
              {{ op = 'send', ranks = {sender}, peer = 0, repeat = 17000 }}, {{ op = 'waitall' }}]"
        );
        run(&job("cray-mpich-8.1", "slingshot").set("step", steps).env("SLURM_MPI_TYPE", "cray_shasta"))
    };
    assert_eq!(posting(1).completes().report.cause(), None);
    posting(2).fails_from("nic-resources");
}

#[test]
fn what_is_left_of_a_list_or_of_a_mapping_may_be_not_modelled_too() {
    for (settings, warning) in [
        (
            "job.stack=openmpi-4.1 --set \"cluster.network=[{kind='roce'}]\" --env OMPI_MCA_btl=^tcp --env OMPI_MCA_pml=ob1",
            "leaves openib",
        ),
        (
            "job.stack=mpich-5.0 --set \"cluster.network=[{kind='slingshot'},{}]\" --env MPIR_CVAR_CH4_NETMOD=ucx",
            "UCX over slingshot",
        ),
        ("job.stack=openmpi-4.1 --set \"job.flags=['--map-by bogus']\"", "--map-by is not modelled"),
    ] {
        rankfall(&format!("run tiny --set {settings}")).exits(0).complains(warning);
    }
}

#[test]
fn mpichs_flush_hangs_only_a_rank_that_has_answered_and_comes_late() {
    let late = |stack, kind, last: &str| {
        let steps = format!(
            "[{{ op = 'barrier' }}, {{ op = 'compute', ranks = 3, time = '1s' }}, {last} {{ op = 'compute', ranks = 3, time = '1s' }}]"
        );
        run(&job(stack, kind).set("step", steps))
    };
    let polls = "{ op = 'send', ranks = 1, peer = 3 }, { op = 'recv', ranks = 3, peer = 1 },";
    assert_eq!(
        late("mpich-4.0", "ethernet", polls).fails_from("library-bug").report.outcome(),
        Outcome::Hung
    );
    late("mpich-4.0", "ethernet", "").completes();
    late("mpich-4.0", "infiniband", polls).completes();
    late("mvapich-4.1", "ethernet", polls).completes();
}

#[test]
fn a_fault_that_brings_out_the_flush_or_holds_the_job_up_besides_is_blamed() {
    let wide = || job("mpich-4.0", "ethernet").set("cluster.nodes", 4).set("job.ranks_per_node", 3);
    let flap = "[{ kind = 'link-down', rank = 7, node = 'n2', on = 'MPI_Finalize', for = '50ms' }]";
    let steps = "[{ op = 'barrier' }, { op = 'ring', size = 8 }, { op = 'barrier' }]";
    run(&wide().set("step", steps).set("fault", flap)).fails_from("link-failure");

    let steps = "[{ op = 'alltoall', size = 200000 }, { op = 'gatherv', size = 200000 }, { op = 'compute', time = '300ms', ranks = 8 }]";
    let late = wide().set("cluster.nodes", 5).set("step", steps);
    run(&late).fails_from("library-bug");
    run(&late.set("fault", "[{ kind = 'node-down', rank = 5, node = 'n2', step = 2 }]"))
        .fails_from("node-failure");
    let check = Sandbox::new().rankfall("check finalize-hang --runs 5 --set check.max_faults=0");
    check.exits(1).prints("no-hang breaks");
}
