//! Networks: links that parcels contend for, and TCP and InfiniBand's retries over them.
//!
//! A parcel reserves its whole path when it is sent, and meets whatever is broken when it is due.
//! Not modelled: packets, congestion control, fair sharing among flows, and adaptive routing.

mod defects;
mod dial;
mod path;
mod retry;
mod routes;

use std::collections::BTreeMap;
use std::rc::Rc;

use rankfall_sim::{CauseId, Dense, Purpose, Span, Time};

use crate::topology::Topology;
use defects::Defects;
pub use defects::{Defect, Impairment};
pub use retry::{Arrival, Backoff, StreamState};
use routes::Routes;

use crate::changes::PerNode;
use crate::context::Context;
use crate::event::{Cargo, Event, Parcel, Stream};
use crate::{Bytes, NetworkId, NodeId, Observation};

/// What every packet adds to its payload.
pub const HEADER: Bytes = Bytes(64);
/// What each switch after the first adds. Assumed.
const SWITCHING: Span = Span::nanos(100);
/// Through the kernel or an adapter and back. Observed for TCP.
const LOOPBACK: Span = Span::micros(1);
const LATENCY: Purpose = Purpose::named("network latency");

pub struct Fabric<'m> {
    networks: Dense<NetworkId, NetworkState<'m>>,
    /// The names of local bridges, which are on no network.
    bridges: PerNode<Rc<str>>,
    stalls: BTreeMap<Stream, retry::Stall>,
    /// The connects that are being retried, with what stopped the last try.
    dialing: BTreeMap<Stream, CauseId>,
    losses_drawn: u64,
}

struct NetworkState<'m> {
    topology: &'m Topology,
    latency: Span,
    routes: Routes,
    defects: Defects,
    /// It has no defect and joins every node, so no packet needs a closer look.
    is_sound: bool,
    ports: Dense<NodeId, Port>,
    /// When each trunk is free, towards the higher switch and towards the lower.
    trunks: Vec<[Time; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Port {
    sending_until: Time,
    receiving_until: Time,
}

impl<'m> Fabric<'m> {
    pub fn new(cx: &Context, topologies: &'m Dense<NetworkId, Topology>) -> Self {
        let state = |(network, topology): (NetworkId, &'m Topology)| NetworkState {
            topology,
            latency: cx.draw(cx.spec.cluster.networks[network].latency, LATENCY, network),
            routes: Routes::default(),
            defects: Defects::default(),
            is_sound: topology.is_whole(),
            ports: Dense::from_fn(cx.spec.busy_nodes() as usize, |_| Port::default()),
            trunks: vec![Default::default(); topology.trunk_count()],
        };
        let networks = topologies.entries().map(state).collect();
        Self {
            networks,
            bridges: PerNode::default(),
            stalls: BTreeMap::new(),
            dialing: BTreeMap::new(),
            losses_drawn: 0,
        }
    }

    /// Sends bytes that queue for each link on their way, and says when they are due.
    #[inline]
    pub fn send(
        &mut self,
        cx: &mut Context,
        stream: Stream,
        cargo: Cargo,
        size: Bytes,
        departure: Time,
    ) -> Time {
        let size = size + HEADER;
        let (from, to) = stream.nodes(cx.spec);
        let due = if from == to {
            departure + LOOPBACK
        } else {
            self.reserve(cx, stream.network, (from, to), size, departure)
        };
        let widest = size.min(cx.spec.cluster.networks[stream.network].mtu).0.try_into().unwrap_or(u32::MAX);
        cx.queue.push(due, Event::Parcel(Parcel { stream, widest, cargo }));
        if due - departure > Span::secs(1) {
            cx.observe(Observation::BusyUntil(due));
        }
        due
    }

    /// Sends a few bytes that slip between the packets of long transfers.
    pub fn signal(&mut self, cx: &mut Context, stream: Stream, cargo: Cargo) {
        let parcel = Parcel { stream, widest: HEADER.0 as u32, cargo };
        cx.after(self.latency(cx, stream), Event::Parcel(parcel));
    }

    pub fn latency(&self, cx: &Context, stream: Stream) -> Span {
        let (from, to) = stream.nodes(cx.spec);
        if from == to { LOOPBACK } else { self.networks[stream.network].latency }
    }

    /// Switches cut through: the head waits for each link in turn, and holds it until the tail has passed.
    #[inline]
    fn reserve(
        &mut self,
        cx: &Context,
        network: NetworkId,
        (from, to): (NodeId, NodeId),
        size: Bytes,
        departure: Time,
    ) -> Time {
        let state = &mut self.networks[network];
        let (mut bandwidth, mut latency) = (cx.spec.cluster.networks[network].bandwidth, state.latency);
        if !state.is_sound {
            (bandwidth, latency) = state.slowed((from, to), (bandwidth, latency));
        }
        let length = bandwidth.time_for(size);
        let occupy = |free: &mut Time, head: Time| {
            let start = head.max(*free);
            *free = start + length;
            start
        };
        let mut head = occupy(&mut state.ports[from].sending_until, departure);
        let NetworkState { topology, routes, defects, trunks, .. } = state;
        for hop in path::route(topology, routes, defects, (from, to)).unwrap_or_default() {
            head = occupy(&mut trunks[hop.trunk.index()][usize::from(hop.from > hop.to)], head) + SWITCHING;
        }
        occupy(&mut state.ports[to].receiving_until, head + latency) + length
    }

    /// What holds up a stream or a connect.
    pub fn obstacles(&self) -> impl Iterator<Item = (Stream, CauseId)> {
        let stalls = self.stalls.iter().map(|(&stream, stall)| (stream, stall.cause));
        stalls.chain(self.dialing.iter().map(|(&stream, &cause)| (stream, cause)))
    }
}
