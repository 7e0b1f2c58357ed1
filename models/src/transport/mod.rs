//! Moving messages between ranks: what each rank opens, which lane joins two of them, and the protocols.
//!
//! A transport makes progress only while its rank polls; meanwhile packets wait in an inbox.
//! Not modelled: striping over several rails, registration caches, and receiver-not-ready retries.

mod arrival;
mod breaks;
mod carrier;
mod cells;
mod connection;
mod lane;
mod message;
mod offer;
mod rendezvous;
mod session;
mod wireup;

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use rankfall_sim::{CauseId, Dense, Slab, id};

use crate::component::{Address, Component, UcxOffer};
pub use carrier::{Carrier, Command, Input, Sealed};
pub use connection::ConnectionState;
pub use message::{MessageState, Progress, Sending};
pub use session::SessionState;
pub use wireup::QueuePairState;

use crate::event::{MessageId, Notice, Packet, SessionId};
use crate::happening::{Happening, Killer, Trouble};
use crate::profile::{Profile, Reaction, ReadVariables};
use crate::site::Site;
use crate::spec::Signal;
use crate::{Bytes, Rank, Resource, Vocabulary};

id! { struct ProfileId(u32); }
id! { struct OfferId(u32); }
id! { struct LaneId(u32); }

pub struct Transports<'m> {
    read_variables: ReadVariables,
    /// The job's profile, then one for each set of `env` faults that some node has.
    profiles: Dense<ProfileId, (Vec<CauseId>, Cow<'m, Profile>)>,
    offers: Dense<OfferId, lane::Known>,
    lanes: Dense<LaneId, lane::Lane>,
    ports: Dense<Rank, Port>,
    holdings: Dense<Rank, Holdings>,
    messages: Slab<MessageId, message::Message>,
    sessions: Slab<SessionId, session::Session>,
    carried: Option<carrier::Carried<'m>>,
    /// Why something that the first rank needs of the second will never come.
    obstacles: BTreeMap<(Rank, Rank), CauseId>,
    /// Connects that would fail in the same way until the fabric changes.
    parked: Vec<(Rank, Rank)>,
    any_reset: bool,
    connections_made: usize,
}

/// What every message reads of a rank.
#[derive(Default)]
#[repr(align(64))]
struct Port {
    polling: bool,
    offer: OfferId,
    /// Sent to it without asking, and not yet taken.
    backlog: Bytes,
    cells: cells::Cells,
    inbox: VecDeque<(Rank, Packet)>,
}

#[derive(Default)]
struct Holdings {
    is_open: bool,
    /// What the endpoint holds for itself, apart from its connections and sessions.
    held: [u64; Resource::ALL.len()],
    queue_pairs: Option<QueuePairState>,

    /// Both sorted by peer.
    connections: Vec<connection::Connection>,
    sessions: Vec<(Rank, SessionId)>,
}

/// An error that a component has met.
#[derive(Clone, Copy)]
struct Problem {
    component: Component,
    trouble: Trouble,
    parent: Option<CauseId>,
}

/// The call fails for this reason, unless the rank has already died of it.
pub struct Halted(pub CauseId);

impl Problem {
    fn new(component: Component, trouble: Trouble, parent: impl Into<Option<CauseId>>) -> Self {
        Self { component, trouble, parent: parent.into() }
    }

    fn meet(self, site: &mut Site, rank: Rank, reaction: Reaction) -> CauseId {
        let Site { cx, os, .. } = site;
        let Self { component, trouble, parent } = self;
        let cause = cx.record(parent, Happening::Trouble { rank, component, trouble });
        if !matches!(reaction, Reaction::Ignore | Reaction::Retry) {
            cx.notify(Notice::Output(rank, cause));
        }
        match reaction {
            Reaction::Ignore | Reaction::Retry | Reaction::Log | Reaction::Copy => {}
            Reaction::Fail => cx.notify(Notice::Error(rank, cause)),
            Reaction::Assert => os.quit(cx, rank, 1, Some(cause)),
            Reaction::Exit => os.quit(cx, rank, 255, Some(cause)),
            Reaction::Abort => os.signal(cx, rank, Signal::Abrt, Killer::Itself, cause),
            Reaction::Bus => os.signal(cx, rank, Signal::Bus, Killer::Kernel, cause),
        }
        cause
    }

    fn fail(self, site: &mut Site, rank: Rank) -> Halted {
        Halted(self.meet(site, rank, Reaction::Log))
    }
}

/// Meets an error of the MPI library itself.
pub fn meet(
    site: &mut Site,
    rank: Rank,
    trouble: Trouble,
    parent: Option<CauseId>,
    reaction: Reaction,
) -> CauseId {
    Problem::new(Component::Library, trouble, parent).meet(site, rank, reaction)
}

impl<'m> Transports<'m> {
    pub fn new(
        site: &Site<'m>,
        read_variables: ReadVariables,
        carrier: Option<Box<dyn Carrier + 'm>>,
    ) -> Self {
        let ranks = site.cx.spec.job.ranks as usize;
        Self {
            profiles: [(Vec::new(), Cow::Borrowed(site.cx.profile))].into_iter().collect(),
            read_variables,
            offers: Dense::default(),
            lanes: Dense::default(),
            ports: Dense::from_fn(ranks, |_| Port::default()),
            holdings: Dense::from_fn(ranks, |_| Holdings::default()),
            messages: Slab::default(),
            sessions: Slab::default(),
            carried: carrier.map(carrier::Carried::new),
            obstacles: BTreeMap::new(),
            parked: Vec::new(),
            any_reset: false,
            connections_made: 0,
        }
    }

    /// Takes some of a resource until it is given back, or the endpoint closes.
    #[inline]
    pub fn hold(
        &mut self,
        site: &mut Site,
        rank: Rank,
        resource: Resource,
        amount: u64,
    ) -> Result<(), CauseId> {
        site.os.acquire(&mut site.cx, rank, resource, amount)?;
        let held = &mut self.holdings[rank].held[resource as usize];
        *held = held.saturating_add(amount);
        Ok(())
    }

    #[inline]
    fn give_back(&mut self, site: &mut Site, rank: Rank, resource: Resource, amount: u64) {
        let held = &mut self.holdings[rank].held[resource as usize];
        let amount = amount.min(*held);
        *held -= amount;
        site.os.release(&mut site.cx, rank, resource, amount);
    }

    pub fn close(&mut self, site: &mut Site, rank: Rank) {
        self.pause(rank);
        self.close_connections(site, rank);
        self.close_sessions(site, rank, None);
        self.move_queue_pairs(site, rank, &[QueuePairState::Reset]);
        for &resource in Resource::ALL {
            self.give_back(site, rank, resource, u64::MAX);
        }
    }

    /// What keeps one rank from hearing of another.
    pub fn obstacles(&self) -> impl Iterator<Item = ((Rank, Rank), CauseId)> {
        let stuck = self.sessions.entries().filter_map(|(_, session)| session.obstacle());
        self.obstacles
            .iter()
            .map(|(&pair, &cause)| (pair, cause))
            .chain(stuck)
            .chain(self.carried.iter().flat_map(carrier::Carried::obstacles))
    }

    /// An estimate of the bytes that grow with the traffic.
    pub fn footprint(&self) -> usize {
        // Vectors double, and each message also waits in an inbox or a queue, and in the checks.
        self.messages.peak() * (2 * size_of::<message::Message>() + 160)
            + self.connections_made * 2 * size_of::<connection::Connection>()
            + self.sessions.peak() * 512
    }
}
