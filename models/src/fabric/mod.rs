//! Networks: links that transmissions contend for, and TCP and InfiniBand's retries over them.
//!
//! A transmission reserves its whole path when it is sent, and meets whatever is broken when it is due.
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
use crate::event::{Body, Event, Stream, Transmission};
use crate::{Bandwidth, Bytes, NetworkId, NodeId, Observation, SwitchId};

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
    bandwidth: Bandwidth,
    latency: Span,
    mtu: u32,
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
    leaf: Option<SwitchId>,
    sending_until: Time,
    receiving_until: Time,
}

impl<'m> Fabric<'m> {
    pub fn new(cx: &Context, topologies: &'m Dense<NetworkId, Topology>) -> Self {
        let state = |(network, topology): (NetworkId, &'m Topology)| NetworkState {
            topology,
            latency: cx.draw(cx.spec.cluster.networks[network].latency, LATENCY, network),
            bandwidth: cx.spec.cluster.networks[network].bandwidth,
            mtu: cx.spec.cluster.networks[network].mtu.0.try_into().unwrap_or(u32::MAX),
            routes: Routes::default(),
            defects: Defects::default(),
            is_sound: topology.is_whole(),
            ports: Dense::from_fn(cx.spec.busy_nodes() as usize, |node| Port {
                leaf: topology.leaf_of(node),
                ..Port::default()
            }),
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
    pub fn send(
        &mut self,
        cx: &mut Context,
        stream: Stream,
        body: Body,
        size: Bytes,
        departure: Time,
    ) -> Time {
        self.send_between(cx, (stream, stream.nodes(cx.spec)), body, size, departure)
    }

    /// The same, for a caller that knows the stream's nodes.
    #[inline(always)]
    pub fn send_between(
        &mut self,
        cx: &mut Context,
        (stream, (from, to)): (Stream, (NodeId, NodeId)),
        body: Body,
        size: Bytes,
        departure: Time,
    ) -> Time {
        let (size, state) = (size + HEADER, &mut self.networks[stream.network]);
        let due = if from == to { departure + LOOPBACK } else { state.reserve((from, to), size, departure) };
        let widest = size.0.min(state.mtu.into()) as u32;
        cx.schedule(due, Event::Transmission(Transmission { stream, widest, body }));
        if due - departure > Span::secs(1) {
            cx.observe(Observation::BusyUntil(due));
        }
        due
    }

    /// Sends a few bytes that slip between the packets of long transfers.
    pub fn signal(&mut self, cx: &mut Context, stream: Stream, body: Body) {
        let transmission = Transmission { stream, widest: HEADER.0 as u32, body };
        cx.after(self.latency(cx, stream), Event::Transmission(transmission));
    }

    /// What a few bytes take, if nothing on the network is broken or being retried.
    #[inline]
    pub fn clear_latency(&self, network: NetworkId, (from, to): (NodeId, NodeId)) -> Option<Span> {
        let state = &self.networks[network];
        (state.is_sound && self.stalls.is_empty()).then_some(if from == to {
            LOOPBACK
        } else {
            state.latency
        })
    }

    pub fn latency(&self, cx: &Context, stream: Stream) -> Span {
        let (from, to) = stream.nodes(cx.spec);
        if from == to { LOOPBACK } else { self.networks[stream.network].latency }
    }

    /// What holds up a stream or a connect.
    pub fn obstacles(&self) -> impl Iterator<Item = (Stream, CauseId)> {
        let stalls = self.stalls.iter().map(|(&stream, stall)| (stream, stall.cause));
        stalls.chain(self.dialing.iter().map(|(&stream, &cause)| (stream, cause)))
    }
}

impl NetworkState<'_> {
    /// Switches cut through: the head waits for each link in turn, and holds it until the tail has passed.
    #[inline(always)]
    fn reserve(&mut self, (from, to): (NodeId, NodeId), size: Bytes, departure: Time) -> Time {
        let (mut bandwidth, mut latency) = (self.bandwidth, self.latency);
        if !self.is_sound {
            (bandwidth, latency) = self.slowed((from, to), (bandwidth, latency));
        }
        let length = bandwidth.time_for(size);
        let mut head = occupy(&mut self.ports[from].sending_until, departure, length);
        let (near, far) = (self.ports[from].leaf, self.ports[to].leaf);
        if near != far {
            head = self.cross_trunks(near.zip(far), head, length);
        }
        occupy(&mut self.ports[to].receiving_until, head + latency, length) + length
    }

    #[inline(never)]
    fn cross_trunks(&mut self, leaves: Option<(SwitchId, SwitchId)>, head: Time, length: Span) -> Time {
        let Self { topology, routes, defects, trunks, .. } = self;
        let route =
            leaves.and_then(|leaves| routes.between(topology, leaves, |a, b| defects.is_routed_over(a, b)));
        route.unwrap_or_default().iter().fold(head, |head, hop| {
            occupy(&mut trunks[hop.trunk.index()][usize::from(hop.from > hop.to)], head, length) + SWITCHING
        })
    }
}

/// Gives the time at which the head gets the link.
#[inline(always)]
fn occupy(free: &mut Time, head: Time, length: Span) -> Time {
    let start = head.max(*free);
    *free = start + length;
    start
}
