//! A user's own transport, and the checks that catch its bugs.

use std::time::Duration;

use rankfall::{Outcome, Packet, Scenario, Transport, Wire};

use super::retransmit::{Datagram, JOB, Retransmit};
use super::solver::{Commit, solver};
use super::{broken, job};

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    NeverResends,
    DeliversRepeats,
    DeliversEarlyPackets,
    NeverGivesUp,
    GivesUpAtOnce,
    NamesNoNetwork,
}

/// Sends each packet until it is echoed.
struct Flawed {
    flaw: Flaw,
    open: Vec<Option<(usize, Packet)>>,
    seen: Vec<Packet>,
}

impl Transport for Flawed {
    type Datagram = (usize, Option<Packet>);

    fn send(&mut self, wire: &mut Wire<Self::Datagram>, to: usize, packet: Packet) {
        let id = self.open.len();
        self.open.push(Some((to, packet)));
        wire.transmit(
            to,
            if self.flaw == Flaw::NamesNoNetwork { 5 } else { 0 },
            packet.size(),
            (id, Some(packet)),
        );
        wire.set_timer(Duration::from_secs(4), id as u64);
    }

    fn receive(
        &mut self,
        wire: &mut Wire<Self::Datagram>,
        from: usize,
        _: usize,
        (id, packet): Self::Datagram,
    ) {
        let Some(packet) = packet else { return self.open[id] = None };
        wire.transmit(from, 0, 0, (id, None));
        if self.flaw == Flaw::DeliversRepeats || !self.seen.contains(&packet) {
            self.seen.push(packet);
            wire.deliver(packet);
        }
    }

    fn timer(&mut self, wire: &mut Wire<Self::Datagram>, id: u64) {
        match (self.flaw, self.open[id as usize]) {
            (Flaw::NeverResends, _) | (_, None) => {}
            (Flaw::GivesUpAtOnce, Some((to, _))) => wire.give_up(to),
            (_, Some((to, packet))) => {
                wire.transmit(to, 0, packet.size(), (id as usize, Some(packet)));
                wire.set_timer(Duration::from_secs(4), id);
            }
        }
    }
}

fn flawed(flaw: Flaw) -> Scenario {
    let burst = "[{ op = 'send', ranks = 0, peer = 1, size = 8, repeat = 20 }, { op = 'recv', ranks = 1, peer = 0, size = 8, repeat = 20 }]";
    let scenario =
        Scenario::parse(JOB).unwrap().set("cluster.nodes", 2).set("step", burst).set("check.deadline", "1m");
    let networks = "[{ name = 'ib0', kind = 'infiniband' }, { name = 'eth0', kind = 'ethernet' }]";
    scenario.set("cluster.network", networks).transport(move || Flawed {
        flaw,
        open: Vec::new(),
        seen: Vec::new(),
    })
}

#[test]
fn the_retransmitting_example_keeps_every_property() {
    super::retransmit::main().unwrap();
}

#[test]
fn each_flaw_breaks_its_property_and_only_under_a_fault() {
    for (flaw, property) in [
        (Flaw::NeverResends, "survives-transients"),
        (Flaw::DeliversRepeats, "exactly-once"),
        (Flaw::DeliversEarlyPackets, "in-order"),
        (Flaw::NeverGivesUp, "no-hang"),
        (Flaw::NeverGivesUp, "falls-back"),
        (Flaw::GivesUpAtOnce, "survives-transients"),
    ] {
        let found =
            flawed(flaw).check().runs(400).max_faults(1).kinds(["link-down", "link-degraded"]).run().unwrap();
        let finding = found.findings().iter().find(|finding| finding.property() == property);
        assert_eq!(finding.map(|finding| finding.plan().faults().len()), Some(1), "{property}: {found}");
    }
}

/// The example, but for its acknowledgements, which all take one network.
struct AcksOn(usize, Retransmit);

impl Transport for AcksOn {
    type Datagram = Datagram;

    fn send(&mut self, wire: &mut Wire<Datagram>, to: usize, packet: Packet) {
        self.1.send(wire, to, packet);
    }

    fn receive(&mut self, wire: &mut Wire<Datagram>, from: usize, network: usize, datagram: Datagram) {
        let back = if matches!(datagram, Datagram::Data { .. }) { self.0 } else { network };
        self.1.receive(wire, from, back, datagram);
    }

    fn timer(&mut self, wire: &mut Wire<Datagram>, id: u64) {
        self.1.timer(wire, id);
    }
}

#[test]
fn acknowledging_on_one_network_is_caught_or_said_to_be_untried() {
    let check = |network| {
        // The job outlasts the time for which a packet is resent.
        let steps = "[{ op = 'ring', size = 8 }, { op = 'compute', time = '2m' }, { op = 'barrier' }]";
        let scenario = Scenario::parse(JOB)
            .unwrap()
            .set("step", steps)
            .transport(move || AcksOn(network, Retransmit::default()));
        scenario.check().runs(200).kinds(["link-down"]).run().unwrap()
    };
    let found = check(1);
    assert!(found.findings().iter().any(|finding| finding.property() == "falls-back"), "{found}");
    let told = check(0).to_string();
    assert!(
        told.contains("Never tried: whether the job falls back when a link of eth0")
            && !told.contains("of ib0"),
        "{told}"
    );
}

#[test]
fn a_transport_that_gives_up_names_its_peer_and_is_traced_to_the_fault() {
    let cut = "[{ kind = 'link-down', node = 'n2' }]";
    let report = flawed(Flaw::GivesUpAtOnce).set("fault", cut).run(1).unwrap();
    assert_eq!((report.outcome(), report.cause()), (Outcome::Aborted, Some("link-failure")));
    assert!(report.log()[0].contains("rank 1"), "{report}");
    assert_eq!(flawed(Flaw::NeverGivesUp).set("fault", cut).run(1).unwrap().outcome(), Outcome::Hung);
}

#[test]
fn a_transport_that_retries_for_ever_is_stopped_only_when_nothing_else_can_happen() {
    let cut = |lasts: &str| {
        let fault = format!("[{{ kind = 'link-down', node = 'n2', {lasts} }}]");
        flawed(Flaw::NeverGivesUp).set("fault", fault).run(1).unwrap()
    };
    let hung = cut("");
    assert!(hung.outcome() == Outcome::Hung && hung.time() < Duration::from_secs(80), "{hung}");
    assert!(broken(&hung, "no-hang").contains("waits for ever"));
    assert_eq!(cut("for = '10m'").outcome(), Outcome::Completed);
}

/// Delivers every packet late, some twice, and some at the rank that sent them.
#[derive(Default)]
struct Wild(Vec<Packet>);

impl Transport for Wild {
    type Datagram = Packet;

    fn send(&mut self, wire: &mut Wire<Packet>, to: usize, packet: Packet) {
        wire.transmit(to, 0, packet.size(), packet);
        wire.transmit(wire.rank(), 0, 0, packet);
    }

    fn receive(&mut self, wire: &mut Wire<Packet>, _: usize, _: usize, packet: Packet) {
        let luck = (wire.now().as_nanos() % 97) as u64;
        wire.set_timer(Duration::from_micros(luck * luck), self.0.len() as u64);
        wire.set_timer(
            if luck < 9 { Duration::from_millis(luck) } else { Duration::MAX },
            self.0.len() as u64,
        );
        self.0.push(packet);
    }

    fn timer(&mut self, wire: &mut Wire<Packet>, token: u64) {
        wire.deliver(self.0[token as usize]);
    }
}

#[test]
fn a_wild_transport_is_a_finding_and_never_a_crash() {
    let found = Scenario::parse(JOB).unwrap().transport(Wild::default).check().runs(100).run().unwrap();
    assert!(found.findings().iter().any(|finding| finding.property() == "exactly-once"), "{found}");
}

#[test]
fn a_misuse_of_the_wire_is_told() {
    let report = flawed(Flaw::NamesNoNetwork).run(1).unwrap();
    assert_eq!(
        broken(&report, "no-panic"),
        "Rank 0's transport named network 5, but the cluster has 2 networks."
    );
}

#[test]
fn a_transport_goes_under_any_stack() {
    for stack in ["openmpi-4.1", "mpich-4.0", "intel-2019.0", "intel-2021.11"] {
        let lossy = job(stack, 3)
            .set("step", "[{ name = 'all', op = 'alltoall', size = '1MB', repeat = 3 }]")
            .set("fault", "[{ kind = 'link-down', node = 'n2', step = 'all', for = '2s' }]");
        let report = lossy.transport(Retransmit::default).run(1).unwrap();
        assert!(report.outcome() == Outcome::Completed && report.time() > Duration::from_secs(2), "{report}");
    }
}

#[test]
fn a_program_and_a_transport_survive_together_under_ulfm() {
    solver(Commit::OnAgreement).unwrap().transport(Retransmit::default).check().runs(300).assert();
}

#[test]
fn a_rank_that_gives_up_on_a_node_that_is_cut_off_is_lost_with_it() {
    let faults = "[{ kind = 'link-down', node = 'n2', on = 'eager-sent', for = '20s' }, \
                   { kind = 'link-down', node = 'n4', on = 'matched' }]";
    let scenario = solver(Commit::OnAgreement).unwrap().transport(Retransmit::default);
    let report = scenario.set("fault", faults).run(1).unwrap();
    assert!(report.to_string().contains("exit 1 for rank 3"), "{report}");
    assert_eq!((report.outcome(), report.violations()), (Outcome::Completed, vec![]));
}
