//! The driver of every machine that is one end of a connection: a provider's, the tcp BTL's, or UCX's over tcp.

use rankfall_sim::CauseId;
use smallvec::SmallVec;

use super::lane::LaneId;
use super::{Problem, Transports};
use crate::component::btl::Btl;
use crate::component::connection::{Command, Connection as _, Crossing, Ending, Error, Input, Resources};
use crate::component::ucx::{self, worker};
use crate::component::{Address, Component, providers, tcp};
use crate::errno::Errno;
use crate::event::{Body, Break, Event, MessageId, Packet, Refusal, Stream};
use crate::happening::{Happening, Killer, Trouble};
use crate::profile::{Profile, Reaction};
use crate::site::Site;
use crate::spec::Point;
use crate::{Bytes, Machine, NetworkId, NodeId, Rank, Resource, Subject};

/// One rank's end: its machine, and what the kernel or the adapter knows of it.
pub(super) struct Connection {
    machine: Any,
    pub is_connected: bool,
    pub lane: LaneId,
    dialed_over: NetworkId,
    dial: Dial,
    /// Messages, either way, of which only a part has arrived.
    pub partial: u32,
    /// Nothing crosses it from a reset until it is made again, whether or not the machine has heard yet.
    pub reset: Option<Refusal>,
    /// A reset has lost a packet from the peer, so nothing later is taken out of its order.
    pub gap: Option<CauseId>,
    pub held: SmallVec<[MessageId; 4]>,
}

/// This end's own connect.
#[derive(Clone, Copy, PartialEq)]
enum Dial {
    None,
    Unanswered,
    /// The peer's request waits for what becomes of it.
    Crossed,
}

enum Any {
    Provider(providers::Any),
    Btl(Btl),
    UcxTcp(ucx::tcp::Endpoint),
}

/// The commands that are for whoever gave the input.
#[derive(Clone, Copy, Default)]
pub(super) enum Answer {
    #[default]
    Nothing,
    Held {
        blocks: bool,
    },
    Refused(CauseId),
    HungUp(Break),
}

impl Answer {
    /// Asking may have killed the sender.
    pub fn unless_dead(self, site: &Site, rank: Rank) -> Self {
        site.os.cause(rank).filter(|_| !site.os.is_alive(rank)).map_or(self, Self::Refused)
    }
}

impl Any {
    fn new(component: Component) -> Option<Self> {
        match component {
            Component::Provider(provider) => provider.connection().map(Self::Provider),
            Component::BtlTcp => Some(Self::Btl(Btl::default())),
            Component::UcxTcp => Some(Self::UcxTcp(Default::default())),
            _ => None,
        }
    }

    /// Says whether it is connected afterwards.
    fn handle(&mut self, profile: &Profile, input: Input, out: &mut Vec<Command>) -> bool {
        match self {
            Self::Provider(provider) => provider.handle(&profile.ofi, input, out),
            Self::Btl(btl) => {
                btl.handle(&profile.btl, input, out);
                btl.is_connected()
            }
            Self::UcxTcp(endpoint) => {
                endpoint.handle(&profile.ucx.tcp, input, out);
                endpoint.is_connected()
            }
        }
    }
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
    #[inline]
    pub(super) fn connection(&mut self, (rank, peer): (Rank, Rank)) -> Option<&mut Connection> {
        self.endpoints.holdings[rank].connections.get_mut(peer)
    }

    /// Asks whether a message may go, and gives its lane: a connection keeps that of the end that opened it.
    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        lane: LaneId,
        (size, is_synchronous): (Bytes, bool),
    ) -> (LaneId, Answer) {
        match self.connection(pair) {
            Some(&mut Connection { is_connected: true, reset: None, lane, .. }) => (lane, Answer::Nothing),
            known => {
                let (lane, reset) =
                    known.map_or((lane, None), |connection| (connection.lane, connection.reset));
                let answer = self.feed_or_make(site, pair, lane, Input::Send { size, is_synchronous, reset });
                (lane, answer.unless_dead(site, pair.0))
            }
        }
    }

    pub(super) fn connect(&mut self, site: &mut Site, pair: (Rank, Rank), lane: LaneId) {
        self.feed_or_make(site, pair, lane, Input::Connect);
    }

    pub(super) fn take_request(&mut self, site: &mut Site, (rank, peer): (Rank, Rank)) {
        let Some(&mut Connection { lane, .. }) = self.connection((peer, rank)) else { return };
        let counts = if rank < peer { Crossing::Lower } else { Crossing::Higher };
        let own_counts = self.lanes[lane].crossing == counts;
        match self.connection((rank, peer)) {
            // It came on a socket that has since been reset.
            Some(Connection { is_connected: true, reset: Some(_), .. }) => {}
            Some(Connection { dial: dial @ Dial::Unanswered, .. }) if own_counts => *dial = Dial::Crossed,
            _ => _ = self.feed_or_make(site, (rank, peer), lane, Input::Request),
        }
    }

    pub fn dialed(&mut self, site: &mut Site, stream: Stream, result: Result<(), Refusal>) {
        let Some((rank, peer)) = stream.ranks().filter(|&(rank, _)| site.os.is_alive(rank)) else { return };
        let was = self.connection((rank, peer)).map(|it| std::mem::replace(&mut it.dial, Dial::None));
        self.feed_connection(site, (rank, peer), Input::Dialed(result));
        // A request does not outwait a connect that times out.
        if was == Some(Dial::Crossed) && !result.is_err_and(|refusal| refusal.errno == Errno::TimedOut) {
            self.receive_rare(site, peer, rank, Packet::ConnectionRequest);
        }
    }

    pub fn fabric_changed(&mut self, site: &mut Site) {
        self.suspects = None;
        for (rank, peer) in std::mem::take(&mut self.parked) {
            self.receive_rare(site, peer, rank, Packet::Redial);
        }
    }

    pub(super) fn take_break(&mut self, site: &mut Site, pair: (Rank, Rank), how: Break, cause: CauseId) {
        if let Some(connection) = self.connection(pair) {
            let is_mid_message = std::mem::take(&mut connection.partial) > 0;
            self.feed_connection(site, pair, Input::Broken(Ending { how, cause, is_mid_message }));
            if tcp::is_close(how) {
                self.end_flush(site, pair);
            }
        } else if let Ok(lane) = self.lane(site, pair.0, pair.1)
            && self.lanes[lane].connections.is_none()
            && let Some(reaction) = self.reaction_without_connection(site, pair, lane)
        {
            let error = if how == Break::Unread {
                Error::Disconnected(Errno::NotConnected)
            } else {
                Error::RetriesExceeded
            };
            let met = self.problem(pair, lane, error, cause).report(site, pair.0, reaction);
            self.endpoints.obstacles.insert(pair, met);
        }
    }

    /// To a peer that an adapter has given up.
    fn reaction_without_connection(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        lane: LaneId,
    ) -> Option<Reaction> {
        match self.lanes[lane].component {
            Component::Provider(_) => Some(Reaction::Fail),
            _ => self.endpoints.feed_worker(site, pair, worker::Input::RetriesExceeded).ok()?,
        }
    }

    /// Resets every open connection between a node and the rest. What is on its way is lost.
    pub fn reset(&mut self, site: &mut Site, node: NodeId, network: NetworkId, cause: CauseId) {
        self.endpoints.any_reset = true;
        self.endpoints.sessions.reset(site, node, network, cause);
        if site.cx.spec.ranks_on(node).any(|rank| self.endpoints.holdings[rank].worker.is_wired()) {
            self.endpoints.idle_resets.push((node, network, cause));
        }
        for rank in site.cx.spec.ranks_on(node) {
            let open = self.endpoints.holdings[rank].connections.iter().filter(|&(peer, connection)| {
                connection.is_connected
                    && self.lanes[connection.lane].network() == Some(network)
                    && site.os.node(peer) != node
            });
            for peer in open.map(|(peer, _)| peer).collect::<Vec<_>>() {
                self.reset_end(
                    site,
                    (rank, peer),
                    Break::Aborted,
                    Refusal { errno: Errno::ConnectionAborted, cause },
                );
                self.reset_end(
                    site,
                    (peer, rank),
                    Break::Reset,
                    Refusal { errno: Errno::ConnectionReset, cause },
                );
            }
            if self.endpoints.holdings[rank].worker.has_ready_queue_pairs()
                && let Some(peer) = self.endpoints.offers.first_remote(site, rank)
                && let Ok(lane) = self.lane(site, rank, peer)
                && (self.lanes[lane].connections, self.lanes[lane].network()) == (None, Some(network))
            {
                self.receive_rare(site, peer, rank, Packet::Broken(Break::Reset, cause));
            }
        }
    }

    fn reset_end(&mut self, site: &mut Site, (rank, peer): (Rank, Rank), how: Break, error: Refusal) {
        if let Some(Connection { reset: reset @ None, .. }) = self.connection((rank, peer)) {
            *reset = Some(error);
            self.receive_rare(site, peer, rank, Packet::Broken(how, error.cause));
        }
    }

    /// The kernel closes a dead process's sockets, behind what they still have to send.
    pub fn close_sockets(&mut self, site: &mut Site, rank: Rank) {
        let inbox = std::mem::take(&mut self.endpoints.ports[rank].inbox);
        let Some(death) = site.os.cause(rank) else { return };
        let mut unread: Vec<Rank> = inbox.iter().map(|&(from, _)| from).collect();
        unread.sort_unstable();
        let (mut last, mut closed) = (None, None);
        while let Some(peer) = self.endpoints.holdings[rank].connections.after(last) {
            last = Some(peer);
            let has_unread = unread.binary_search(&peer).is_ok();
            if let Answer::HungUp(how) = self.feed_connection(site, (rank, peer), Input::Died { has_unread })
            {
                let cause =
                    *closed.get_or_insert_with(|| site.cx.record(death, Happening::SocketsClosed { rank }));
                self.tell_peer(site, (rank, peer), Packet::Broken(how, cause));
            }
        }
    }

    pub(super) fn close_connections(&mut self, site: &mut Site, rank: Rank) {
        let mut last = None;
        while let Some(peer) = self.endpoints.holdings[rank].connections.after(last) {
            last = Some(peer);
            self.feed_connection(site, (rank, peer), Input::Close);
        }
        self.endpoints.holdings[rank].connections = Default::default();
    }

    #[inline(never)]
    fn feed_or_make(&mut self, site: &mut Site, pair: (Rank, Rank), lane: LaneId, input: Input) -> Answer {
        if self.connection(pair).is_none()
            && let Some(machine) = Any::new(self.lanes[lane].component)
        {
            let gap = self.idle_reset(site, pair, lane);
            let connection = Connection {
                machine,
                is_connected: false,
                lane,
                dialed_over: NetworkId::default(),
                dial: Dial::None,
                partial: 0,
                reset: None,
                gap,
                held: SmallVec::new(),
            };
            self.endpoints.holdings[pair.0].connections.insert(pair.1, connection);
            self.connections_made += 1;
        }
        self.feed_connection(site, pair, input)
    }

    /// The reset that has met an endpoint of UCX's before its first message, which is then never delivered.
    fn idle_reset(&mut self, site: &mut Site, pair: (Rank, Rank), lane: LaneId) -> Option<CauseId> {
        let (ends, network) = ([pair.0, pair.1].map(|rank| site.os.node(rank)), self.lanes[lane].network());
        let is_idle = self.lanes[lane].component == Component::UcxTcp && ends[0] != ends[1];
        let mut resets = self.endpoints.idle_resets.iter().filter(|_| is_idle);
        let &(.., cause) = resets.find(|(node, on, _)| ends.contains(node) && Some(*on) == network)?;
        let problem = self.problem(pair, lane, Error::Disconnected(Errno::ConnectionAborted), cause);
        Some(problem.report(site, pair.0, Reaction::Log))
    }

    /// A command may feed a machine in turn, so the buffer is used as a stack.
    pub(super) fn feed_connection(&mut self, site: &mut Site, pair: (Rank, Rank), input: Input) -> Answer {
        let Some(connection) = self.endpoints.holdings[pair.0].connections.get_mut(pair.1) else {
            return Answer::Nothing;
        };
        let (lane, start) = (connection.lane, self.commands.len());
        let profile = self.endpoints.offers.profile(self.lanes[lane].profile);
        connection.is_connected = connection.machine.handle(profile, input, &mut self.commands);
        let mut answer = Answer::Nothing;
        for place in start..self.commands.len() {
            self.obey(site, pair, lane, self.commands[place], &mut answer);
        }
        self.commands.truncate(start);
        answer
    }

    fn obey(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        lane: LaneId,
        command: Command,
        answer: &mut Answer,
    ) {
        let (rank, peer) = pair;
        match command {
            Command::Moved(moved) => {
                if let Some(machine) = Machine::of_connection(self.lanes[lane].component) {
                    site.cx.moved(Subject::Pair(rank, peer), machine, moved);
                }
            }
            Command::QueuePairMoved(moved) => {
                site.cx.moved(Subject::Pair(rank, peer), Machine::QueuePair, moved)
            }
            Command::Connect(resources) => self.dial(site, pair, lane, resources),
            Command::Accept(resources) => {
                let taken = acquire(site, rank, resources);
                if taken.is_ok() {
                    // It goes back the way that the request came.
                    let network = self.connection((peer, rank)).map(|theirs| theirs.lane);
                    let network = network.and_then(|lane| self.lanes[lane].network()).unwrap_or_default();
                    send(site, Stream::between(rank, peer, network), Packet::ConnectionAccepted);
                }
                self.feed_connection(site, pair, Input::Accepted(taken));
            }
            Command::Release(resources) => {
                for (resource, amount) in resources {
                    site.os.release(&mut site.cx, rank, resource, amount);
                }
            }
            Command::SendRequest => {
                let network =
                    self.connection(pair).map(|connection| connection.dialed_over).unwrap_or_default();
                send(site, Stream::between(rank, peer, network), Packet::ConnectionRequest);
            }
            Command::RequestAtOnce => self.take_request(site, (peer, rank)),
            Command::FailAfter(pause, errno, cause) => {
                site.cx.after(
                    pause,
                    Event::Packet { from: peer, to: rank, packet: Packet::DialFailed(errno, cause) },
                );
            }
            Command::RetryOnChange => self.parked.push(pair),
            Command::Hold { blocks } => *answer = Answer::Held { blocks },
            Command::Refuse(error, cause) => {
                *answer = Answer::Refused(self.problem(pair, lane, error, cause).fail(site, rank).0);
            }
            Command::Established => self.establish(site, pair),
            Command::WiredUp => self.finish_wire_up(site, rank),
            Command::Report(error, cause, reaction) => {
                self.report(site, pair, lane, (error, cause), reaction)
            }
            Command::Signal(signal, cause) => {
                site.os.signal(&mut site.cx, rank, signal, Killer::Kernel, cause)
            }
            Command::HangUp(how) => *answer = Answer::HungUp(how),
        }
    }

    fn establish(&mut self, site: &mut Site, pair: (Rank, Rank)) {
        let Some(connection) = self.connection(pair) else { return };
        connection.reset = None;
        let held = std::mem::take(&mut connection.held);
        if connection.gap.is_none() {
            self.endpoints.obstacles.remove(&pair);
        }
        site.cx.pass(pair.0, Point::Connected);
        held.into_iter().for_each(|id| self.start_held(site, id));
        self.review_exchange(site, pair.0);
    }

    fn dial(&mut self, site: &mut Site, pair: (Rank, Rank), lane: LaneId, resources: Resources) {
        let Some(address) = self.lanes[lane].address() else { return };
        let (component, nodes) =
            (self.lanes[lane].component, [pair.0, pair.1].map(|rank| site.os.node(rank)));
        let profile = self.endpoints.offers.profile(self.lanes[lane].profile);
        if matches!(component, Component::Provider(provider) if provider.checks_subnet(&profile.ofi))
            && let Some(cause) = site.fabric.subnets_differ(&site.cx, address.network, nodes)
        {
            let trouble = Trouble::OtherSubnet { peer: pair.1, network: address.network };
            Problem::new(component, trouble, cause).report(site, pair.0, Reaction::Abort);
            return;
        }
        let taken =
            self.endpoints.unplugged(site, pair).map_or_else(|| acquire(site, pair.0, resources), Err);
        let network =
            taken.ok().and_then(|()| first_refusing(site, pair, address)).unwrap_or(address.network);
        if let Some(connection) = self.connection(pair) {
            connection.dialed_over = network;
            connection.dial = if taken.is_ok() { Dial::Unanswered } else { Dial::None };
        }
        self.feed_connection(site, pair, Input::Opened(taken));
        if taken.is_ok() {
            site.fabric.dial(&mut site.cx, Stream::between(pair.0, pair.1, network), address.stray);
            site.cx.pass(pair.0, Point::ConnectionRequested);
        }
    }

    pub(super) fn tell_peer(&mut self, site: &mut Site, pair: (Rank, Rank), packet: Packet) {
        let lane = self.connection(pair).map(|connection| connection.lane);
        if let Some(network) = lane.and_then(|lane| self.lanes[lane].network()) {
            send(site, Stream::between(pair.0, pair.1, network), packet);
        }
    }

    /// Reports an error, and keeps it where an account of a hang will look.
    fn report(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        lane: LaneId,
        (error, cause): (Error, CauseId),
        reaction: Reaction,
    ) {
        let reported = self.problem(pair, lane, error, cause).report(site, pair.0, reaction);
        match error {
            Error::Connect(_) | Error::Accept(_) => _ = self.endpoints.obstacles.insert(pair, reported),
            Error::Write(Errno::BadAddress) => {
                self.endpoints.obstacles.extend([(pair, reported), ((pair.1, pair.0), reported)]);
            }
            Error::Write(_) => {}
            Error::Disconnected(_) | Error::RetriesExceeded => {
                if let Some(Connection { reset: Some(reset), .. }) = self.connection(pair) {
                    reset.cause = reported;
                }
            }
        }
    }

    fn problem(&mut self, pair: (Rank, Rank), lane: LaneId, error: Error, cause: CauseId) -> Problem {
        let peer = pair.1;
        let trouble = match error {
            Error::Connect(errno) => {
                let network =
                    self.connection(pair).map(|connection| connection.dialed_over).unwrap_or_default();
                Trouble::Connect { peer, network, errno }
            }
            Error::Accept(errno) => Trouble::Accept { peer, errno },
            Error::Disconnected(errno) => Trouble::Disconnected { peer, errno },
            Error::Write(errno) => Trouble::WriteFailed { peer, errno },
            Error::RetriesExceeded => {
                Trouble::RetriesExceeded { peer, network: self.lanes[lane].network().unwrap_or_default() }
            }
        };
        Problem::new(self.lanes[lane].component, trouble, cause)
    }
}

/// Takes all of these or none.
fn acquire(site: &mut Site, rank: Rank, resources: Resources) -> Result<(), Refusal> {
    for (resource, amount) in resources {
        let errno = if resource == Resource::Descriptors { Errno::TooManyFiles } else { Errno::NoMemory };
        site.os.has_room(&mut site.cx, rank, resource, amount).map_err(|cause| Refusal { errno, cause })?;
    }
    for (resource, amount) in resources {
        _ = site.os.acquire(&mut site.cx, rank, resource, amount);
    }
    if resources.iter().any(|&(_, amount)| amount > 0) {
        let buffers = site.cx.profile.library.memory.per_connection;
        site.os.touch(&mut site.cx, rank, buffers);
    }
    Ok(())
}

fn send(site: &mut Site, stream: Stream, packet: Packet) {
    let now = site.cx.now();
    site.fabric.send(&mut site.cx, stream, Body::Packet(packet), Bytes::ZERO, now);
}
