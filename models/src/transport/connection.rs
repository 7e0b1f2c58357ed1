//! Connections that open at the first send: rxm's, the sockets provider's and the tcp BTL's.
//!
//! UCX's tcp opens its own in `MPI_Init`; here they only get a record when they are first used.

use rankfall_sim::CauseId;

use super::lane::Way;
use super::{Address, Component, LaneId, Problem, Transports};
use crate::errno::Errno;
use crate::event::{Cargo, Envelope, Event, MessageId, Notice, Packet, Refusal, RequestId, Stream};
use crate::happening::Trouble;
use crate::machine::machine;
use crate::profile::{Connected, Reaction};
use crate::site::Site;
use crate::spec::Point;
use crate::{Bytes, NetworkId, Rank, Resource, Subject};

machine! {
    pub enum ConnectionState of Connection {
        Idle => [Requested, Connected],
        Requested => [Connected, Idle, Broken],
        Connected => [Idle, Broken],
        /// Nothing reconnects it.
        Broken => [],
    }
}

/// One rank's end.
pub(super) struct Connection {
    pub peer: Rank,
    pub lane: LaneId,
    pub state: ConnectionState,
    /// Whether it holds a socket or a queue pair.
    is_paid: bool,
    failed_tries: u32,
    dialed_over: NetworkId,
    /// Messages, either way, of which only a part has arrived.
    pub partial: u32,
    pub reset: Option<CauseId>,
    pub was_reset_here: bool,
    queued: Vec<MessageId>,
}

/// A component that uses every interface fails if any one of them refuses it.
pub(super) fn first_refusing(
    site: &mut Site,
    (rank, peer): (Rank, Rank),
    address: Address,
) -> Option<NetworkId> {
    let others = site.cx.spec.cluster.networks.ids().filter(|&id| address.others.has(id));
    [address.network].into_iter().chain(others).find(|&network| {
        site.fabric.probe(&mut site.cx, Stream::between(rank, peer, network), address.stray).is_err()
    })
}

impl Transports<'_> {
    pub(super) fn find(&mut self, rank: Rank, peer: Rank) -> Option<&mut Connection> {
        let connections = &mut self.holdings[rank].connections;
        let place = connections.binary_search_by_key(&peer, |connection| connection.peer).ok()?;
        Some(&mut connections[place])
    }

    fn connection(&mut self, rank: Rank, peer: Rank, lane: LaneId) -> &mut Connection {
        let connections = &mut self.holdings[rank].connections;
        let place =
            connections.binary_search_by_key(&peer, |connection| connection.peer).unwrap_or_else(|place| {
                self.connections_made += 1;
                let (state, queued) = (ConnectionState::Idle, Vec::new());
                connections.insert(
                    place,
                    Connection {
                        peer,
                        lane,
                        state,
                        is_paid: false,
                        failed_tries: 0,
                        dialed_over: NetworkId::default(),
                        partial: 0,
                        reset: None,
                        was_reset_here: false,
                        queued,
                    },
                );
                place
            });
        &mut connections[place]
    }

    pub(super) fn move_connection(&mut self, site: &mut Site, rank: Rank, peer: Rank, to: ConnectionState) {
        if let Some(connection) = self.find(rank, peer) {
            site.cx.shift(Subject::Pair(rank, peer), &mut connection.state, to);
        }
    }

    /// Says whether a message can go now; otherwise it waits for its connection.
    pub(super) fn connect_for(&mut self, site: &mut Site, id: MessageId) -> bool {
        let (lane, Envelope { from, to, .. }) = (self.messages[id].lane, self.messages[id].envelope);
        let Connection { state, lane, .. } = *self.connection(from, to, lane);
        self.messages[id].lane = lane;
        match state {
            ConnectionState::Connected | ConnectionState::Broken => return true,
            ConnectionState::Idle if self.lanes[lane].component == Component::UcxTcp => {
                self.join(site, (from, to), lane);
                return true;
            }
            ConnectionState::Idle => self.dial(site, from, to, lane),
            ConnectionState::Requested => {}
        }
        self.connection(from, to, lane).queued.push(id);
        false
    }

    fn join(&mut self, site: &mut Site, (one, other): (Rank, Rank), lane: LaneId) {
        for (rank, peer) in [(one, other), (other, one)] {
            // The other end's own connect may yet fail.
            let state = self.connection(rank, peer, lane).state;
            if state != ConnectionState::Broken && (rank == one || state != ConnectionState::Requested) {
                self.move_connection(site, rank, peer, ConnectionState::Connected);
            }
        }
    }

    pub(super) fn dial(&mut self, site: &mut Site, rank: Rank, peer: Rank, lane: LaneId) {
        let (Way::Network(address), Some(settings)) = (self.lanes[lane].way, self.lanes[lane].connected)
        else {
            return;
        };
        self.connection(rank, peer, lane);
        if let Err((errno, hit)) = self.pay(site, rank, peer) {
            let trouble = Trouble::Connect { peer, network: address.network, errno };
            return self.obstruct(
                site,
                (rank, peer),
                Problem::new(self.lanes[lane].component, trouble, hit),
                settings.on_no_socket,
            );
        }
        self.move_connection(site, rank, peer, ConnectionState::Requested);
        let network = first_refusing(site, (rank, peer), address).unwrap_or(address.network);
        self.connection(rank, peer, lane).dialed_over = network;
        site.fabric.dial(&mut site.cx, Stream::between(rank, peer, network), address.stray);
        site.cx.pass(rank, Point::ConnectionRequested);
    }

    pub(super) fn redial(&mut self, site: &mut Site, rank: Rank, peer: Rank) {
        if let Some(&mut Connection { state: ConnectionState::Idle, lane, .. }) = self.find(rank, peer) {
            self.dial(site, rank, peer, lane);
        }
    }

    pub fn dialed(&mut self, site: &mut Site, stream: Stream, result: Result<(), Refusal>) {
        let Some((rank, peer)) = stream.ranks().filter(|&(rank, _)| site.os.is_alive(rank)) else { return };
        let Some((lane, settings)) = self.settings_of(rank, peer) else { return };
        match result {
            Ok(()) if self.lanes[lane].component == Component::UcxTcp => {
                self.join(site, (rank, peer), lane);
                site.cx.pass(rank, Point::Connected);
                site.cx.notify(Notice::Completed(rank, RequestId::CALL));
            }
            Ok(()) => {
                let now = site.cx.now();
                site.fabric.send(
                    &mut site.cx,
                    stream,
                    Cargo::Packet(Packet::ConnectionRequest),
                    Bytes::ZERO,
                    now,
                );
            }
            Err(Refusal { errno, cause }) => {
                site.cx.after(
                    settings.pause,
                    Event::Packet { from: peer, to: rank, packet: Packet::DialFailed(errno, cause) },
                );
            }
        }
    }

    pub(super) fn take_failed_dial(
        &mut self,
        site: &mut Site,
        (rank, peer): (Rank, Rank),
        errno: Errno,
        cause: CauseId,
    ) {
        let Some((lane, settings)) = self.settings_of(rank, peer) else { return };
        let connection = self.connection(rank, peer, lane);
        if connection.state != ConnectionState::Requested {
            return;
        }
        connection.failed_tries += 1;
        let network = connection.dialed_over;
        let has_tries_left = connection.failed_tries < settings.tries;
        self.move_connection(site, rank, peer, ConnectionState::Idle);
        self.refund(site, rank, peer);
        let reaction = match errno {
            Errno::Refused => settings.on_refused,
            Errno::TimedOut => settings.on_unanswered,
            Errno::NetworkUnreachable => settings.on_no_route,
            _ => settings.on_unreachable,
        };
        match reaction {
            Reaction::Fail if has_tries_left => return self.dial(site, rank, peer, lane),
            Reaction::Retry => self.parked.push((rank, peer)),
            _ => {}
        }
        let errno = if settings.hides_errno { Errno::NoSuchFile } else { errno };
        let trouble = Trouble::Connect { peer, network, errno };
        self.obstruct(site, (rank, peer), Problem::new(self.lanes[lane].component, trouble, cause), reaction);
    }

    pub fn fabric_changed(&mut self, site: &mut Site) {
        for (rank, peer) in std::mem::take(&mut self.parked) {
            self.reach(site, peer, rank, Packet::Redial);
        }
    }

    pub(super) fn take_request(&mut self, site: &mut Site, rank: Rank, peer: Rank) {
        let Some((lane, settings)) = self.settings_of(peer, rank) else { return };
        let paid = match self.connection(rank, peer, lane).state {
            ConnectionState::Broken => return,
            ConnectionState::Idle => self.pay(site, rank, peer),
            _ => site
                .os
                .has_room(&mut site.cx, rank, Resource::Descriptors, settings.crossing_costs.into())
                .map_err(|hit| (Errno::TooManyFiles, hit)),
        };
        if let Err((errno, hit)) = paid {
            let problem = Problem::new(self.lanes[lane].component, Trouble::Accept { peer, errno }, hit);
            return self.obstruct(site, (rank, peer), problem, settings.on_accept_error);
        }
        let stream = Stream::between(rank, peer, self.lanes[lane].network().unwrap_or_default());
        let now = site.cx.now();
        site.fabric.send(&mut site.cx, stream, Cargo::Packet(Packet::ConnectionAccepted), Bytes::ZERO, now);
        self.establish(site, rank, peer);
    }

    pub(super) fn establish(&mut self, site: &mut Site, rank: Rank, peer: Rank) {
        let is_opening = |connection: &&mut Connection| {
            connection.is_paid
                && matches!(connection.state, ConnectionState::Idle | ConnectionState::Requested)
        };
        let Some(connection) = self.find(rank, peer).filter(is_opening) else { return };
        let queued = std::mem::take(&mut connection.queued);
        self.move_connection(site, rank, peer, ConnectionState::Connected);
        self.obstacles.remove(&(rank, peer));
        site.cx.pass(rank, Point::Connected);
        for id in queued {
            if self.messages[id].holds_call {
                site.cx.notify(Notice::Completed(rank, RequestId::CALL));
            }
            if site.os.runs(rank) {
                self.launch(site, id);
            }
        }
    }

    pub(super) fn count_partial(&mut self, (from, to): (Rank, Rank), begins: bool) {
        for (rank, peer) in [(from, to), (to, from)] {
            if let Some(connection) = self.find(rank, peer) {
                connection.partial = connection.partial.saturating_add_signed(if begins { 1 } else { -1 });
            }
        }
    }

    pub(super) fn close_connections(&mut self, site: &mut Site, rank: Rank) {
        for place in 0..self.holdings[rank].connections.len() {
            self.refund(site, rank, self.holdings[rank].connections[place].peer);
        }
        self.holdings[rank].connections = Vec::new();
    }

    pub(super) fn settings_of(&mut self, rank: Rank, peer: Rank) -> Option<(LaneId, Connected)> {
        let lane = self.find(rank, peer)?.lane;
        Some((lane, self.lanes[lane].connected?))
    }

    /// Meets a problem that leaves the rank without something of its peer.
    pub(super) fn obstruct(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        problem: Problem,
        reaction: Reaction,
    ) {
        self.obstacles.insert(pair, problem.meet(site, pair.0, reaction));
    }

    fn price(&self, lane: LaneId) -> [(Resource, u64); 2] {
        let lane = &self.lanes[lane];
        let endpoint = if lane.rdma { Resource::QueuePairs } else { Resource::Descriptors };
        let pinned = lane.connected.map_or(0, |settings| settings.pinned_per_peer.0);
        [(endpoint, (lane.component != Component::UcxTcp).into()), (Resource::Pinned, pinned)]
    }

    fn pay(&mut self, site: &mut Site, rank: Rank, peer: Rank) -> Result<(), (Errno, CauseId)> {
        let Some(&mut Connection { lane, is_paid: false, .. }) = self.find(rank, peer) else { return Ok(()) };
        for (resource, amount) in self.price(lane) {
            let errno = if resource == Resource::Descriptors { Errno::TooManyFiles } else { Errno::NoMemory };
            site.os.has_room(&mut site.cx, rank, resource, amount).map_err(|hit| (errno, hit))?;
        }
        for (resource, amount) in self.price(lane) {
            _ = site.os.acquire(&mut site.cx, rank, resource, amount);
        }
        self.connection(rank, peer, lane).is_paid = true;
        if self.lanes[lane].rdma {
            self.ready_queue_pairs(site, rank);
        }
        Ok(())
    }

    pub(super) fn refund(&mut self, site: &mut Site, rank: Rank, peer: Rank) {
        let Some(connection) = self.find(rank, peer).filter(|connection| connection.is_paid) else { return };
        connection.is_paid = false;
        let lane = connection.lane;
        for (resource, amount) in self.price(lane) {
            site.os.release(&mut site.cx, rank, resource, amount);
        }
    }
}
