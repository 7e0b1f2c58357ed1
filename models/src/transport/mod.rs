//! Moving messages between ranks: what each rank opens, which lane joins two of them, and the drivers that carry
//! out the commands of the machines in `component` against `os` and `fabric`.
//!
//! A transport makes progress only while its rank polls; meanwhile packets wait in an inbox.
//! Not modelled: striping over several rails, registration caches, and receiver-not-ready retries.

mod adapter_queues;
mod arrival;
mod carried;
mod connections;
mod exchange;
mod flush;
mod holdings;
mod lane;
mod message;
mod offer;
mod open;
mod packets;
mod peer_map;
mod problem;
mod sessions;
mod transfer;
mod wireup;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rankfall_sim::{CauseId, Dense, Slab};

use crate::component::carrier::Carrier;
use crate::component::{connection, shm};
use crate::event::{MessageId, Packet};
use crate::profile::ReadVariables;
use crate::site::Site;
use crate::{Bytes, NetworkId, NodeId, Rank};
pub use message::{Progress, Sending};
use problem::Problem;
pub use problem::{Halted, report};

pub struct Transports<'m> {
    endpoints: Endpoints<'m>,
    lanes: Dense<lane::LaneId, lane::Lane>,
    messages: Slab<MessageId, message::Message>,
    /// Connects that would fail in the same way until the fabric changes.
    parked: Vec<(Rank, Rank)>,
    /// The ranks that refused a connect in `MPI_Init`, as far as anyone has looked since the fabric last changed.
    suspects: Option<Vec<Rank>>,
    connections_made: usize,
    connected_to_themselves: BTreeSet<Rank>,
    flushes: flush::Flushes,
    match_entries: adapter_queues::MatchEntries,
    commands: Vec<connection::Command>,
}

/// What the ranks have open. It is apart from the messages, so that a message's commands can use it.
struct Endpoints<'m> {
    offers: offer::Offers<'m>,
    ports: Dense<Rank, Port>,
    holdings: Dense<Rank, holdings::Holdings>,
    buffers: holdings::Buffers,
    sessions: sessions::Sessions,
    carried: Option<carried::Carried<'m>>,
    /// Why something that the first rank needs of the second will never come.
    obstacles: BTreeMap<(Rank, Rank), CauseId>,
    any_reset: bool,
    /// Those that met the endpoints which UCX has connected over tcp and not yet used.
    idle_resets: Vec<(NodeId, NetworkId, CauseId)>,
    /// The pairs between which UCX has made endpoints over RC at a send, the lower rank first.
    made_on_demand: BTreeSet<(Rank, Rank)>,
    /// Whether some rank has an adapter whose queues can run out.
    has_adapter_queues: bool,
}

/// What every message reads of a rank.
#[derive(Default)]
#[repr(align(64))]
struct Port {
    is_open: bool,
    polling: bool,
    offer: offer::OfferId,
    /// Sent to it without asking, and not yet taken.
    backlog: Bytes,
    /// What its unfinished messages hold.
    cells: Bytes,
    pinned: Bytes,
    inbox: VecDeque<(Rank, Packet)>,
}

impl<'m> Transports<'m> {
    pub fn new(
        site: &Site<'m>,
        read_variables: ReadVariables,
        carrier: Option<Box<dyn Carrier + 'm>>,
    ) -> Self {
        let ranks = site.cx.spec.job.ranks as usize;
        Self {
            endpoints: Endpoints {
                offers: offer::Offers::new(site.cx.profile, read_variables),
                ports: Dense::from_fn(ranks, |_| Port::default()),
                holdings: Dense::from_fn(ranks, |_| holdings::Holdings::default()),
                buffers: holdings::Buffers::default(),
                sessions: sessions::Sessions::default(),
                carried: carrier.map(carried::Carried::new),
                obstacles: BTreeMap::new(),
                any_reset: false,
                idle_resets: Vec::new(),
                made_on_demand: BTreeSet::new(),
                has_adapter_queues: false,
            },
            lanes: Dense::default(),
            messages: Slab::default(),
            parked: Vec::new(),
            suspects: None,
            connections_made: 0,
            connected_to_themselves: BTreeSet::new(),
            flushes: flush::Flushes::default(),
            match_entries: Default::default(),
            commands: Vec::new(),
        }
    }

    /// The library itself opens descriptors, and keeps them until it closes.
    pub fn open_descriptors(&mut self, site: &mut Site, rank: Rank, count: u64) -> Result<(), CauseId> {
        self.endpoints.holdings[rank].open_descriptors(site, rank, count)
    }

    /// Each owner gives back what it knows that it has. What one has forgotten stays, for `no-leaks` to see.
    pub fn close(&mut self, site: &mut Site, rank: Rank) {
        self.pause(rank);
        self.close_connections(site, rank);
        let endpoints = &mut self.endpoints;
        endpoints.sessions.close_all_of(site, rank);
        // Messages that were never finished are dropped.
        let port = &mut endpoints.ports[rank];
        let (cells, pinned) = (std::mem::take(&mut port.cells), std::mem::take(&mut port.pinned));
        site.os.unpin(&mut site.cx, rank, pinned);
        endpoints.feed_shm(site, rank, shm::Input::Return(cells));
        endpoints.close(site, rank);
    }

    /// The launcher has declared a rank dead, so nothing more is owed to it.
    pub fn declare_dead(&mut self, site: &mut Site, dead: Rank) {
        let Endpoints { sessions, carried, ports, .. } = &mut self.endpoints;
        sessions.close_all_to(site, dead);
        if let Some(carried) = carried {
            carried.declare_dead(site, dead, ports.ids().filter(|&rank| ports[rank].is_open));
        }
    }

    /// Whether anything has been done to the networks. If not, every packet gets through.
    pub fn may_lose_packets(&self, site: &Site) -> bool {
        self.endpoints.any_reset || site.fabric.has_defects()
    }

    /// What keeps one rank from hearing of another.
    pub fn obstacles(&self) -> impl Iterator<Item = ((Rank, Rank), CauseId)> {
        let Endpoints { obstacles, sessions, carried, .. } = &self.endpoints;
        (obstacles.iter().map(|(&pair, &cause)| (pair, cause)))
            .chain(sessions.obstacles())
            .chain(carried.iter().flat_map(carried::Carried::obstacles))
    }

    /// An estimate of the bytes that grow with the traffic.
    pub fn footprint(&self) -> usize {
        // Vectors double, and each message also waits in an inbox or a queue, and in the checks.
        self.messages.peak() * (2 * size_of::<message::Message>() + 160)
            + self.connections_made * 2 * size_of::<(Rank, connections::Connection)>()
            + self.endpoints.made_on_demand.len() * 16
            + self.endpoints.sessions.count() * 640
    }
}
