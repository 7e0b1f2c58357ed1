//! Topologies, routes, lossy and slow links, and what InfiniBand's transports cost.

use rankfall::Scenario;

use crate::job::{run, scenario};

const MIB: u64 = 1 << 20;

/// Sixteen nodes on eight leaves of an InfiniBand fat tree.
fn fabric() -> Scenario {
    scenario(
        "cluster = { nodes = 16, network = [{ kind = 'infiniband', nodes_per_leaf = 2 }] }
         job.stack = 'mpich-4.0'
         step = [{ op = 'barrier' }, { name = 'work', op = 'alltoall', size = '1MiB' }]",
    )
}

fn with(scenario: Scenario, fault: &str) -> Scenario {
    scenario.set("fault", format!("[{{ step = 'work', {fault} }}]"))
}

/// The time of the step named `work`, apart from the launch and the end.
fn work(scenario: &Scenario) -> f64 {
    let seconds = |repeat| run(&scenario.clone().set("step.work.repeat", repeat)).completes().seconds();
    seconds(2) - seconds(1)
}

fn pingpong(peer: u32, size: &str) -> Scenario {
    fabric().set(
        "step",
        format!("[{{ name = 'work', op = 'pingpong', ranks = 0, peer = {peer}, size = '{size}' }}]"),
    )
}

#[test]
fn each_switch_on_the_way_adds_latency() {
    let round_trip = |topology, peer| {
        let repeated = pingpong(peer, "8").set("cluster.network.1.topology", topology);
        let seconds = |repeat| run(&repeated.clone().set("step.work.repeat", repeat)).completes().seconds();
        (seconds(2_000) - seconds(1_000)) / 1e3
    };
    // A fat tree has two more switches on the way to another leaf, and a cube's far corner has three.
    for (topology, more_switches) in [("fat-tree", 2.0), ("torus", 3.0)] {
        let added = round_trip(topology, 15) - round_trip(topology, 1);
        assert!((added / (2.0 * 100e-9) - more_switches).abs() < 0.1, "{topology}: {added}");
    }
    assert!(round_trip("dragonfly", 15) > round_trip("dragonfly", 2));
}

#[test]
fn messages_contend_for_an_uplink() {
    let one_spine =
        work(&fabric().set("cluster.network.1.nodes_per_leaf", 8).set("cluster.network.1.spines", 1));
    let one_switch = work(&fabric().set("cluster.network", "[{ kind = 'infiniband' }]"));
    assert!(one_spine > 3.0 * one_switch, "{one_spine} against {one_switch}");
}

#[test]
fn routes_avoid_a_dead_link_only_after_the_sweep() {
    for (topology, link) in
        [("fat-tree", "leaf1-spine1"), ("torus", "leaf1-leaf2"), ("dragonfly", "leaf1-leaf2")]
    {
        let whole = fabric().set("cluster.network.1.topology", topology);
        let broken = with(whole.clone(), &format!("kind = 'switch-down', link = '{link}'"));
        let delay = run(&broken).completes().seconds() - run(&whole).seconds();
        assert!((1.0..2.5).contains(&delay), "{topology}: {delay}");
        // Eight tries of 67 ms are over before the sweep.
        run(&broken.env("UCX_RC_TIMEOUT", "50ms")).fails_from("link-failure");
    }
}

#[test]
fn a_link_that_was_down_before_the_launch_is_never_routed_over() {
    let broken = fabric().set("fault", "[{ kind = 'switch-down', switch = 'spine1' }]");
    assert!(run(&broken).completes().seconds() < 0.5);
}

#[test]
fn no_route_avoids_a_leaf_and_its_queue_pairs_fail_after_their_retries() {
    let broken = with(fabric(), "kind = 'switch-down', switch = 'leaf3'");
    let lasts = |scenario: &Scenario| {
        let ran = run(scenario).fails_from("link-failure").logs("Transport retry count exceeded");
        ran.seconds() - ran.struck().as_secs_f64()
    };
    assert!((8.58..8.7).contains(&lasts(&broken)));
    assert!((2.14..2.3).contains(&lasts(&broken.env("UCX_RC_RETRY_COUNT", 1))));
}

#[test]
fn listed_switches_carry_traffic_only_where_they_are_cabled() {
    let listed = |uplinks: &str| {
        let switches = format!(
            "[{{ name = 'a', nodes = 'n[1-8]' }}, {{ name = 'b', nodes = 'n[9-16]' }}, {{ name = 'top', switches = '{uplinks}' }}]"
        );
        fabric().set("cluster.network", format!("[{{ kind = 'infiniband', switch = {switches} }}]"))
    };
    run(&listed("a,b")).completes();
    run(&listed("a")).fails_from("link-failure");
    run(&with(listed("a,b"), "kind = 'switch-down', link = 'b-top'")).fails_from("link-failure");
}

#[test]
fn a_degraded_link_slows_only_what_crosses_it() {
    let degraded = |peer, size, by: &str| {
        let fault = format!("[{{ kind = 'link-degraded', switch = 'leaf8', {by} }}]");
        work(&pingpong(peer, size).set("fault", fault))
    };
    // 100 MB each way at 1 Gb/s.
    assert!((1.6..1.7).contains(&degraded(15, "100MB", "bandwidth = '1Gb/s'")));
    assert!(degraded(2, "100MB", "bandwidth = '1Gb/s'") < 0.02);
    assert!((0.2..0.21).contains(&degraded(15, "8", "latency = '100ms'")));
    assert!(degraded(2, "8", "latency = '100ms'") < 0.001);
}

#[test]
fn loss_costs_retries_until_it_is_too_heavy_for_them() {
    let lossy = |loss| with(fabric(), &format!("kind = 'link-degraded', switch = 'leaf1', loss = '{loss}'"));
    let [clean, light, heavier] =
        [fabric(), lossy("1%"), lossy("20%")].map(|job| run(&job).completes().seconds());
    assert!(clean + 1.0 < light && light < heavier, "{clean}, {light}, {heavier}");
    run(&lossy("95%")).fails_from("link-failure");
}

#[test]
fn an_mtu_black_hole_passes_small_messages_and_holds_a_large_one_until_tcp_gives_up() {
    let holed = |size| {
        let over_tcp = pingpong(1, size).unset("cluster.network");
        over_tcp.set("fault", "[{ kind = 'mtu', node = 'n2', mtu = 1400 }]")
    };
    run(&holed("1000")).completes();
    assert!((924.6..926.0).contains(&run(&holed("2000")).fails_from("mtu-mismatch").seconds()));
    let impatient = holed("2000").set("cluster.sysctl", "{ 'net.ipv4.tcp_retries2' = 3 }");
    assert!((3.0..4.0).contains(&run(&impatient).fails_from("mtu-mismatch").seconds()));
    run(&holed("2000").set("cluster.network", "[{ mtu = 1400 }]")).completes();
}

#[test]
fn a_fault_on_one_network_leaves_the_others_alone() {
    let two = fabric().set("cluster.network", "[{ name = 'eth0' }, { name = 'eth1' }, { name = 'eth2' }]");
    let cut = with(two, "kind = 'link-down', node = 'n2', network = 'eth1'");
    run(&cut.clone().env("UCX_NET_DEVICES", "eth2")).completes();
    run(&cut.env("UCX_NET_DEVICES", "eth1")).fails_from("link-failure");
}

#[test]
fn rc_costs_a_queue_pair_and_pinned_memory_for_each_peer_and_dc_and_ud_do_not() {
    let cost = |tls, nodes| {
        let ran = run(&fabric().unset("step").set("cluster.nodes", nodes).env("UCX_TLS", tls)).completes();
        (ran.peak("queue_pairs"), ran.peak("memlock"))
    };
    // Each rank has one UD queue pair to set up the others, and one RC pair for itself.
    let (ud, both) = (8_340 * 1_024, 8_340 * 1_024 + 48 * MIB);
    assert_eq!(cost("rc,self", 16), (1 + 16, both + 16 * 65_536));
    assert_eq!(cost("rc,self", 32), (1 + 32, both + 32 * 65_536));
    assert_eq!([cost("dc,self", 16), cost("dc,self", 32)], [(1 + 9, both + 9 * 65_536); 2]);
    assert_eq!([cost("ud,self", 16), cost("ud,self", 32)], [(1, ud); 2]);
    // Left to choose, UCX gives up RC as the job grows.
    assert_eq!([cost("all", 60).0, cost("all", 61).0], [1 + 60, 1 + 9]);
    assert_eq!([cost("rc,ud,self", 110).0, cost("rc,ud,self", 111).0], [1 + 110, 1]);
}

#[test]
fn a_large_message_is_pinned_against_memlock() {
    let limited = |size| pingpong(1, size).set("cluster.memlock", "80MiB");
    run(&limited("8MiB")).completes();
    let ran = run(&limited("24MiB")).fails_from("memlock-limit").logs("ibv_reg_mr(");
    assert!(ran.resource("memlock")["limit"] == 80 * MIB && ran.peak("memlock") > 80 * MIB);
    run(&limited("24MiB").env("UCX_TLS", "ud,self")).completes();
}

#[test]
fn the_verbs_provider_pins_buffers_for_each_peer_that_it_talks_to() {
    let verbs =
        fabric().set("job.stack", "intel-2021.11").env("FI_PROVIDER", "verbs").set("step.work.size", 1024);
    assert_eq!(run(&verbs).completes().peak("memlock"), 15 * 2 * MIB);
    assert_eq!(run(&verbs.env("FI_OFI_RXM_BUFFER_SIZE", 8192)).completes().peak("memlock"), 15 * MIB);
}

#[test]
fn each_resource_is_reported_and_its_peak_is_just_enough() {
    let job = fabric().set("cluster.nodes", 2).set("job.ranks_per_node", 2);
    let free = run(&job).completes();
    let causes = [
        ("memory", "oom-kill"),
        ("dev_shm", "shm-exhausted"),
        ("nofile", "fd-limit"),
        ("memlock", "memlock-limit"),
        ("queue_pairs", "nic-resources"),
    ];
    assert_eq!(free["resources"].as_array().unwrap().len(), causes.len());
    for (resource, cause) in causes {
        let (peak, key) = (free.peak(resource), format!("cluster.{resource}"));
        assert_eq!(run(&job.clone().set(&key, peak)).completes().resource(resource)["limit"], peak);
        run(&job.clone().set(&key, peak - 1)).fails_from(cause);
    }
}

#[test]
fn the_node_nearest_its_own_limit_is_the_one_reported() {
    let ran = run(&fabric().set("fault", "[{ kind = 'limit', node = 'n7', nofile = 100 }]")).completes();
    let usage = ran.resource("nofile");
    assert!(usage["node"] == "n7" && usage["rank"] == 6 && usage["limit"] == 100, "{usage}");
}
