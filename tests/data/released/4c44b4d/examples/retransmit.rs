//! A small reliable transport, put under the same faults and checks as the built-in stacks.
//!
//! Run it with `cargo run --example retransmit`.

use std::collections::BTreeMap;
use std::time::Duration;

use rankfall::{Error, Packet, Scenario, Transport, Wire};

pub const JOB: &str = r#"
cluster.nodes = 3
cluster.network = [{ name = "eth0", kind = "ethernet" }, { name = "ib0", kind = "infiniband" }]
job.stack = "reference"
step = [{ op = "halo", size = "2KiB", repeat = 4 }, { op = "ring", size = "1MiB" }, { op = "allreduce", size = 8 }]
"#;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);
/// Longer than the 30 s that `survives-transients` asks for, and than the launcher takes to notice a lost node.
const PATIENCE: Duration = Duration::from_secs(60);

pub enum Datagram {
    /// `id` names it at the sender, and `place` counts the packets for this peer.
    Data {
        id: u64,
        place: u64,
        packet: Packet,
    },
    Ack {
        id: u64,
    },
}

/// Sends each packet until it is acknowledged, on another network each time.
#[derive(Default)]
pub struct Retransmit {
    peers: BTreeMap<usize, Peer>,
    unacknowledged: BTreeMap<u64, Outgoing>,
    next_id: u64,
}

#[derive(Default)]
struct Peer {
    /// The last that carried an acknowledgement.
    network: usize,
    sent: u64,
    delivered: u64,
    /// Packets that overtook one which was lost.
    early: BTreeMap<u64, Packet>,
}

struct Outgoing {
    to: usize,
    place: u64,
    packet: Packet,
    network: usize,
    pause: Duration,
    since: Duration,
}

impl Outgoing {
    fn transmit(&self, wire: &mut Wire<Datagram>, id: u64) {
        let Self { to, place, packet, network, pause, .. } = *self;
        wire.transmit(to, network, packet.size(), Datagram::Data { id, place, packet });
        wire.set_timer(pause, id);
    }
}

impl Transport for Retransmit {
    type Datagram = Datagram;

    fn send(&mut self, wire: &mut Wire<Datagram>, to: usize, packet: Packet) {
        let Peer { network, sent, .. } = self.peers.entry(to).or_default();
        let outgoing =
            Outgoing { to, place: *sent, packet, network: *network, pause: FIRST_PAUSE, since: wire.now() };
        outgoing.transmit(wire, self.next_id);
        self.unacknowledged.insert(self.next_id, outgoing);
        *sent += 1;
        self.next_id += 1;
    }

    fn receive(&mut self, wire: &mut Wire<Datagram>, from: usize, network: usize, datagram: Datagram) {
        let peer = self.peers.entry(from).or_default();
        match datagram {
            Datagram::Data { id, place, packet } => {
                // A repeat is acknowledged too, since the first acknowledgement may be what was lost.
                wire.transmit(from, network, 0, Datagram::Ack { id });
                if place >= peer.delivered {
                    peer.early.insert(place, packet);
                }
                while let Some(packet) = peer.early.remove(&peer.delivered) {
                    wire.deliver(packet);
                    peer.delivered += 1;
                }
            }
            Datagram::Ack { id } => {
                self.unacknowledged.remove(&id);
                peer.network = network;
            }
        }
    }

    fn timer(&mut self, wire: &mut Wire<Datagram>, id: u64) {
        let Some(outgoing) = self.unacknowledged.get_mut(&id) else { return };
        if wire.now() - outgoing.since > PATIENCE {
            return wire.give_up(outgoing.to);
        }
        outgoing.network = (outgoing.network + 1) % wire.networks();
        outgoing.pause = LONGEST_PAUSE.min(outgoing.pause * 2);
        outgoing.transmit(wire, id);
    }

    fn peer_failed(&mut self, _: &mut Wire<Datagram>, peer: usize) {
        self.unacknowledged.retain(|_, outgoing| outgoing.to != peer);
    }
}

pub fn main() -> Result<(), Error> {
    let found = Scenario::parse(JOB)?.transport(Retransmit::default).check().runs(1_000).run()?;
    println!("{found}");
    assert!(found.passed());
    Ok(())
}
