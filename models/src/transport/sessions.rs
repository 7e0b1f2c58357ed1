//! The driver of the sessions.

use std::cmp::Reverse;

use rankfall_sim::{CauseId, Dense};

use super::offer::Offers;
use super::peer_map::PeerMap;
use super::{Problem, Transports};
use crate::component::connection::Resources;
use crate::component::session::{Command, Env, Input, Path, Session};
use crate::component::{Component, NetworkSet};
use crate::event::{Body, Event, Packet, Sequence, SessionId, Stream, Transmission};
use crate::happening::{Happening, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
use crate::{Bytes, Machine, NetworkId, NodeId, Observation, Rank, Resource, Subject};

#[derive(Default)]
pub(super) struct Sessions {
    all: Dense<SessionId, Entry>,
    /// Empty until there is a session.
    of: Dense<Rank, Ends>,
    commands: Vec<Command>,
}

#[derive(Default)]
struct Ends {
    outgoing: PeerMap<SessionId>,
    last_incoming: Option<SessionId>,
}

struct Entry {
    machine: Session,
    pair: (Rank, Rank),
    /// The one before it that has the same receiver.
    earlier_incoming: Option<SessionId>,
    /// What stopped its last transmission or dial.
    lost_to: Option<CauseId>,
}

impl Entry {
    fn stream(&self) -> Stream {
        Stream::between(
            self.pair.0,
            self.pair.1,
            self.machine.path().map(|path| path.network).unwrap_or_default(),
        )
    }
}

impl Transports<'_> {
    pub fn session_timer(&mut self, site: &mut Site, id: SessionId) {
        let sessions = &mut self.endpoints.sessions;
        if site.os.is_alive(sessions.all[id].pair.0) {
            sessions.feed(site, id, Input::Timer, None);
        }
    }

    pub(super) fn take_session_transmission(&mut self, site: &mut Site, transmission: Transmission) {
        let (id, input) = match transmission.body {
            Body::Frame(id, sequence) => (id, Input::Frame(sequence)),
            Body::FrameAck(id, sequence) => (id, Input::Acknowledgement(sequence)),
            _ => return,
        };
        let sessions = &mut self.endpoints.sessions;
        let (from, to) = sessions.all[id].pair;
        if let Some(obstacle) = site.fabric.obstacle(&mut site.cx, transmission.stream, transmission.widest) {
            sessions.note_loss(site, id, obstacle.cause);
        } else if matches!(input, Input::Frame(_)) && site.os.is_closed(to) {
            site.os.cause(to).into_iter().for_each(|death| sessions.note_loss(site, id, death));
        } else if let Some(packet) = sessions.feed(site, id, input, Some(transmission.stream.reversed())) {
            self.receive_rare(site, from, to, packet);
        }
    }
}

impl Sessions {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn obstacles(&self) -> impl Iterator<Item = ((Rank, Rank), CauseId)> {
        self.all
            .iter()
            .filter(|entry| !entry.machine.is_idle())
            .filter_map(|entry| Some((entry.pair, entry.lost_to?)))
    }

    #[inline(never)]
    pub fn send(
        &mut self,
        site: &mut Site,
        offers: &Offers,
        pair: (Rank, Rank),
        networks: NetworkSet,
        (packet, size): (Packet, Bytes),
    ) {
        if self.of.is_empty() {
            self.of = Dense::from_fn(site.cx.spec.job.ranks as usize, |_| Ends::default());
        }
        let known = self.of[pair.0].outgoing.get_mut(pair.1).copied();
        let id = known.unwrap_or_else(|| self.add(site, offers, pair, networks));
        self.feed(site, id, Input::Send(packet, size), None);
    }

    /// Its paths are the fastest first, and the launcher's last among equals.
    fn add(&mut self, site: &Site, offers: &Offers, pair: (Rank, Rank), networks: NetworkSet) -> SessionId {
        let cluster = &site.cx.spec.cluster;
        let path = |network| {
            let latency = site.fabric.latency(&site.cx, Stream::between(pair.0, pair.1, network));
            Path { network, medium: cluster.networks[network].medium, latency }
        };
        let mut paths: smallvec::SmallVec<_> =
            cluster.networks.ids().filter(|&id| networks.has(id)).map(path).collect();
        paths.sort_by_key(|&Path { network, .. }| {
            (Reverse(cluster.networks[network].bandwidth), network == cluster.control_network())
        });
        let id = self.all.push(Entry {
            lost_to: offers.blame(pair).filter(|_| paths.is_empty()),
            machine: Session::new(paths, site.cx.bugs()),
            pair,
            earlier_incoming: self.of[pair.1].last_incoming,
        });
        self.of[pair.0].outgoing.insert(pair.1, id);
        self.of[pair.1].last_incoming = Some(id);
        id
    }

    fn incoming(&self, rank: Rank) -> impl Iterator<Item = SessionId> {
        let last = self.of.get(rank.0 as usize).and_then(|ends| ends.last_incoming);
        std::iter::successors(last, |&id| self.all[id].earlier_incoming)
    }

    fn outgoing(&self, rank: Rank) -> impl Iterator<Item = SessionId> {
        self.of.get(rank.0 as usize).into_iter().flat_map(|ends| ends.outgoing.iter()).map(|(_, &id)| id)
    }

    pub fn reset(&mut self, site: &mut Site, node: NodeId, network: NetworkId, cause: CauseId) {
        let is_hit = |&id: &SessionId| {
            let (entry, stream) = (&self.all[id], self.all[id].stream());
            entry.machine.is_open() && stream.network == network && stream.nodes(site.cx.spec) != (node, node)
        };
        let ends =
            site.cx.spec.ranks_on(node).flat_map(|rank| self.outgoing(rank).chain(self.incoming(rank)));
        let mut hit: Vec<SessionId> = ends.filter(is_hit).collect();
        hit.sort_unstable();
        for id in hit {
            self.note_loss(site, id, cause);
            if site.os.is_alive(self.all[id].pair.0) {
                self.feed(site, id, Input::Reset, None);
            }
        }
    }

    pub fn close_all_of(&mut self, site: &mut Site, rank: Rank) {
        for id in self.outgoing(rank).collect::<Vec<_>>() {
            self.feed(site, id, Input::Close, None);
        }
    }

    pub fn close_all_to(&mut self, site: &mut Site, rank: Rank) {
        for id in self.incoming(rank).collect::<Vec<_>>() {
            self.feed(site, id, Input::Close, None);
        }
    }

    fn note_loss(&mut self, site: &mut Site, id: SessionId, cause: CauseId) {
        let entry = &mut self.all[id];
        if entry.lost_to.is_none_or(|known| site.cx.causes[known].root != site.cx.causes[cause].root) {
            entry.lost_to = Some(site.cx.record(cause, Happening::Stalled(entry.stream())));
        }
        self.feed(site, id, Input::Lost, None);
    }

    /// Gives the packet that the receiver is handed. `back` is the way back, if the input is a transmission.
    ///
    /// A command may feed the machine in turn, so the buffer is used as a stack.
    fn feed(&mut self, site: &mut Site, id: SessionId, input: Input, back: Option<Stream>) -> Option<Packet> {
        let env = Env { settings: &site.cx.profile.session, planted: site.cx.bugs(), now: site.cx.now() };
        let (start, (from, to)) = (self.commands.len(), self.all[id].pair);
        self.all[id].machine.handle(env, input, &mut self.commands);
        let mut handed_over = None;
        for place in start..self.commands.len() {
            match self.commands[place] {
                Command::Moved(moved) => site.cx.moved(Subject::Pair(from, to), Machine::Session, moved),
                Command::Passed(point) => site.cx.pass(from, point),
                Command::SetTimer(time) => site.cx.schedule(time, Event::SessionTimer(id)),
                Command::Probe(resources) => self.probe(site, id, resources),
                Command::Acquire(resources) => {
                    for (resource, amount) in resources {
                        _ = site.os.acquire(&mut site.cx, from, resource, amount);
                    }
                }
                Command::Release(resources) => {
                    for (resource, amount) in resources {
                        site.os.release(&mut site.cx, from, resource, amount);
                    }
                }
                Command::Transmit { from, is_replay } => self.transmit(site, id, from, is_replay),
                Command::Progress => {
                    if let Some((stall, stream)) = self.all[id].lost_to.take().zip(back) {
                        site.cx.record(stall, Happening::Resumed(stream));
                    }
                }
                Command::GiveUp(lacking) => {
                    let trouble = Trouble::Unreachable { peer: to, lacking };
                    Problem::new(Component::Session, trouble, self.all[id].lost_to).report(
                        site,
                        from,
                        Reaction::Assert,
                    );
                }
                Command::Acknowledge(next) => {
                    back.into_iter()
                        .for_each(|back| site.fabric.signal(&mut site.cx, back, Body::FrameAck(id, next)));
                }
                Command::HandOver(packet) => handed_over = Some(packet),
                Command::HandOverAgain => site.cx.observe(Observation::Redelivered { to, message: None }),
            }
        }
        self.commands.truncate(start);
        handed_over
    }

    fn transmit(&mut self, site: &mut Site, id: SessionId, from: Sequence, is_replay: bool) {
        let (entry, stream) = (&self.all[id], self.all[id].stream());
        let soonest = site.cx.now() + site.cx.profile.session.channel.overhead;
        let departure = site.os.clock(&site.cx, entry.pair.0).min(soonest);
        let send =
            |(number, size)| site.fabric.send(&mut site.cx, stream, Body::Frame(id, number), size, departure);
        if let Some(due) = entry.machine.frames(from).map(send).max() {
            self.feed(site, id, Input::Transmitted { due, is_replay }, None);
        }
    }

    fn probe(&mut self, site: &mut Site, id: SessionId, resources: Resources) {
        let input = match probe(site, &self.all[id], resources) {
            Ok(()) => Input::Connected,
            Err((cause, lacking)) => {
                cause.into_iter().for_each(|cause| self.note_loss(site, id, cause));
                Input::Refused(lacking)
            }
        };
        self.feed(site, id, input, None);
    }
}

/// Whether a path takes a connection now. If not: why, and the resource if one is lacking.
fn probe(
    site: &mut Site,
    entry: &Entry,
    resources: Resources,
) -> Result<(), (Option<CauseId>, Option<Resource>)> {
    let (from, to) = entry.pair;
    site.fabric.probe(&mut site.cx, entry.stream(), false).map_err(|refusal| (Some(refusal.cause), None))?;
    if site.os.is_closed(to) {
        return Err((site.os.cause(to), None));
    }
    resources.into_iter().try_for_each(|(resource, amount)| {
        site.os.has_room(&mut site.cx, from, resource, amount).map_err(|hit| (Some(hit), Some(resource)))
    })
}
