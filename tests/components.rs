//! The transport components in whole jobs. Each machine has tests of its own beside it.

use std::collections::BTreeSet;

use crate::job::{run, scenario};
use crate::sandbox::Sandbox;

/// The machines of which a check with no network fault leaves some transition unreached.
fn machines(settings: &str) -> BTreeSet<String> {
    let command = format!("check two-networks --runs 3 --set check.kinds=[\\\"kill\\\"] {settings} --json");
    let result = Sandbox::new().rankfall(&command).json();
    let unreached = result["coverage"]["transitions_unreached"].as_array().unwrap();
    let names = unreached.iter().map(|transition| transition.as_str().unwrap().split(':').next().unwrap());
    let in_every_job = ["process", "rank", "message", "stream", "proxy", "launcher"];
    names.filter(|name| !in_every_job.contains(name)).map(str::to_owned).collect()
}

#[test]
fn coverage_names_the_machines_that_a_job_uses_and_no_others() {
    for (settings, expected) in [
        ("", &["queue-pair", "shm", "ucx"][..]),
        ("--set job.env.FI_PROVIDER=tcp", &["rxm-tcp", "shm"]),
        ("--set job.env.FI_PROVIDER=verbs", &["queue-pair", "rxm-verbs", "shm"]),
        ("--set job.stack=mpich-4.0 --set job.env.UCX_TLS=tcp,self", &["ucx", "ucx-tcp"]),
        ("--set job.stack=openmpi-4.1 --set job.env.OMPI_MCA_pml=ob1", &["btl", "shm"]),
        ("--variant reference", &["session", "shm"]),
    ] {
        assert!(machines(settings).iter().eq(expected), "{settings}: {:?}", machines(settings));
    }
}

#[test]
fn ucx_finds_the_one_node_that_refuses_it_wherever_that_is_in_a_large_job() {
    let job = scenario(
        "cluster.nodes = 100\njob.stack = 'mpich-4.0'\ncluster.network = [{ name = 'eth0' }, { name = 'eth1' }]",
    );
    for node in [2, 64, 65, 100] {
        let fault =
            format!("[{{ kind = 'firewall', action = 'reject', network = 'eth1', node = 'n{node}' }}]");
        run(&job.clone().set("fault", fault)).fails_from("firewall").logs("Connection refused");
    }
}

#[test]
fn a_rank_keeps_hundreds_of_connections_and_gives_all_back() {
    for stack in ["intel-2021.11", "openmpi-4.1", "reference"] {
        let job = scenario(&format!(
            "cluster.nodes = 300\njob.stack = '{stack}'\nstep = [{{ op = 'bcast', size = 8, algorithm = 'linear' }}]"
        ));
        assert!(run(&job).completes().peak("nofile") > 299);
    }
}

#[test]
fn a_send_that_is_never_received_leaks_neither_its_pin_nor_its_cells() {
    let job = scenario(
        "cluster = { nodes = 2, network = [{ kind = 'infiniband' }] }
         job = { stack = 'intel-2021.1', ranks_per_node = 2 }
         step = [{ op = 'isend', ranks = 0, peer = 2, size = '1MiB' },
                 { op = 'isend', ranks = 0, peer = 1, size = '8MiB' },
                 { op = 'compute', ranks = 1, time = '1s' }]",
    );
    let report = job.run(1).unwrap();
    assert_eq!((report.outcome(), report.violations()), (rankfall::Outcome::Completed, vec![]));
}
