//! Sessions: numbered frames, acknowledged, and replayed over whichever network works.
//!
//! A thread of their own drives them, so they acknowledge and retry while the rank computes.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rankfall_sim::{CauseId, Span, Time};

use super::offer::Wire;
use super::{Component, Problem, Transports};
use crate::event::{Cargo, Event, Packet, Parcel, Sequence, SessionId, Stream};
use crate::happening::{Happening, Trouble};
use crate::machine::machine;
use crate::planted::Bug;
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::{Medium, Point};
use crate::{Bytes, NetworkId, NodeId, Observation, Rank, Resource, Subject};

machine! {
    pub enum SessionState of Session {
        Closed => [Dialing],
        Dialing => [Open, Closed, GivenUp],
        Open => [Dialing, Closed],
        GivenUp => [],
    }
}

/// One direction between two ranks. The sender pays for its path.
pub(super) struct Session {
    stream: Stream,
    pair: (Rank, Rank),
    state: SessionState,
    /// How many paths it has tried; that picks the next.
    tries: usize,
    unacknowledged: VecDeque<Frame>,
    first_unacknowledged: Sequence,
    /// The receiver's side: the frame that it takes next.
    expected: Sequence,
    /// When the next dial is made, or the last frame's acknowledgement is overdue.
    deadline: Time,
    timer: Option<Time>,
    outage: Option<Outage>,
    /// What stopped its last parcel or dial.
    lost_to: Option<CauseId>,
}

struct Frame {
    packet: Packet,
    size: Bytes,
    was_handed_over: bool,
}

struct Outage {
    since: Time,
    pause: Span,
    lacking: Option<Resource>,
}

impl Session {
    pub fn obstacle(&self) -> Option<((Rank, Rank), CauseId)> {
        Some((self.pair, self.lost_to.filter(|_| !self.unacknowledged.is_empty())?))
    }

    fn shift(&mut self, site: &mut Site, to: SessionState) {
        site.cx.shift(Subject::Pair(self.pair.0, self.pair.1), &mut self.state, to);
    }

    /// A timer that is early only sets the next, so a busy session needs few.
    fn wake_at(&mut self, site: &mut Site, id: SessionId, deadline: Time) {
        self.deadline = deadline;
        if self.timer.is_none_or(|set| set > deadline) {
            self.timer = Some(deadline);
            site.cx.queue.push(deadline, Event::SessionTimer(id));
        }
    }

    fn transmit(&mut self, site: &mut Site, id: SessionId, place: usize) -> Time {
        let cargo = Cargo::Frame(id, Sequence(self.first_unacknowledged.0 + place as u32));
        let departure = site
            .os
            .clock(&site.cx, self.pair.0)
            .min(site.cx.now() + site.cx.profile.session.channel.overhead);
        let due =
            site.fabric.send(&mut site.cx, self.stream, cargo, self.unacknowledged[place].size, departure);
        due + site.fabric.latency(&site.cx, self.stream) + site.cx.profile.session.timeout
    }

    fn price(&self, site: &Site) -> [(Resource, u64); 2] {
        match site.cx.spec.cluster.networks[self.stream.network].medium {
            Medium::Ethernet => [(Resource::Descriptors, 1), (Resource::Pinned, 0)],
            Medium::Infiniband => [
                (Resource::QueuePairs, 1),
                (Resource::Pinned, site.cx.profile.session.pinned_per_queue_pair.0),
            ],
        }
    }

    fn leave_path(&mut self, site: &mut Site, to: SessionState) {
        if self.state == SessionState::Open
            && !(to == SessionState::Dialing && site.cx.planted(Bug::LeakedDescriptor))
        {
            for (resource, amount) in self.price(site) {
                site.os.release(&mut site.cx, self.pair.0, resource, amount);
            }
        }
        self.shift(site, to);
    }

    fn note_loss(&mut self, site: &mut Site, cause: CauseId) {
        if self.lost_to.is_none_or(|known| site.cx.causes[known].root != site.cx.causes[cause].root) {
            self.lost_to = Some(site.cx.record(cause, Happening::Stalled(self.stream)));
        }
    }
}

impl Transports<'_> {
    pub(super) fn send_frame(&mut self, site: &mut Site, pair: (Rank, Rank), packet: Packet, size: Bytes) {
        let known = &mut self.holdings[pair.0].sessions;
        let place = known.binary_search_by_key(&pair.1, |&(peer, _)| peer).unwrap_or_else(|place| {
            let session = Session {
                stream: Stream::between(pair.0, pair.1, NetworkId::default()),
                pair,
                state: SessionState::Closed,
                tries: 0,
                unacknowledged: VecDeque::new(),
                first_unacknowledged: Sequence::default(),
                expected: Sequence::default(),
                deadline: Time::NEVER,
                timer: None,
                outage: None,
                lost_to: None,
            };
            known.insert(place, (pair.1, self.sessions.insert(session)));
            place
        });
        let id = known[place].1;
        let session = &mut self.sessions[id];
        session.unacknowledged.push_back(Frame { packet, size, was_handed_over: false });
        match session.state {
            SessionState::Closed => self.dial_session(site, id, Span::ZERO),
            SessionState::Open => {
                let overdue = session.transmit(site, id, session.unacknowledged.len() - 1);
                if session.unacknowledged.len() == 1 {
                    session.wake_at(site, id, overdue);
                }
                // Later frames do not put off an outage's next try.
                if session.lost_to.is_none() {
                    session.deadline = session.deadline.max(overdue);
                }
            }
            SessionState::Dialing | SessionState::GivenUp => {}
        }
    }

    /// The networks that both ranks opened: the fastest first, and the launcher's last among equals.
    fn paths(&self, site: &Site, (from, to): (Rank, Rank)) -> Vec<NetworkId> {
        let cluster = &site.cx.spec.cluster;
        let has = |rank, network| matches!(self.offer(rank).wire, Wire::Sessions(networks) if networks.has(network));
        let mut paths: Vec<NetworkId> =
            cluster.networks.ids().filter(|&id| has(from, id) && has(to, id)).collect();
        paths.sort_by_key(|&id| (Reverse(cluster.networks[id].bandwidth), id == cluster.control_network()));
        paths.truncate(if site.cx.planted(Bug::NoFailover) { 1 } else { usize::MAX });
        paths
    }

    fn dial_session(&mut self, site: &mut Site, id: SessionId, pause: Span) {
        let (from, to) = self.sessions[id].pair;
        let (paths, blame) = (self.paths(site, (from, to)), self.offer(from).blame.or(self.offer(to).blame));
        let session = &mut self.sessions[id];
        session.leave_path(site, SessionState::Dialing);
        let Some(&network) = paths.get(session.tries % paths.len().max(1)) else {
            session.lost_to = blame;
            return self.give_up(site, id);
        };
        session.stream.network = network;
        session.wake_at(site, id, site.cx.now() + pause + site.fabric.latency(&site.cx, session.stream) * 2);
        site.cx.pass(from, Point::ConnectionRequested);
    }

    pub fn session_timer(&mut self, site: &mut Site, id: SessionId) {
        let (session, now) = (&mut self.sessions[id], site.cx.now());
        if session.timer.take_if(|set| *set == now).is_none() || !site.os.is_alive(session.pair.0) {
            return;
        }
        match session.state {
            _ if now < session.deadline => session.wake_at(site, id, session.deadline),
            SessionState::Dialing => match knock(site, session) {
                Ok(()) => self.open_session(site, id),
                Err((cause, lacking)) => {
                    if let Some(cause) = cause {
                        session.note_loss(site, cause);
                    }
                    self.try_next_path(site, id, lacking);
                }
            },
            SessionState::Open if !session.unacknowledged.is_empty() => self.try_next_path(site, id, None),
            _ => {}
        }
    }

    fn open_session(&mut self, site: &mut Site, id: SessionId) {
        let session = &mut self.sessions[id];
        for (resource, amount) in session.price(site) {
            _ = site.os.acquire(&mut site.cx, session.pair.0, resource, amount);
        }
        session.shift(site, SessionState::Open);
        site.cx.pass(session.pair.0, Point::Connected);
        let overdue = (0..session.unacknowledged.len()).map(|place| session.transmit(site, id, place)).max();
        if let Some(overdue) =
            overdue.filter(|_| session.tries == 0 || !site.cx.planted(Bug::TimerNeverArmed))
        {
            session.wake_at(site, id, overdue);
        }
    }

    fn try_next_path(&mut self, site: &mut Site, id: SessionId, lacking: Option<Resource>) {
        let (session, settings, now) = (&mut self.sessions[id], &site.cx.profile.session, site.cx.now());
        let outage = session.outage.get_or_insert(Outage { since: now, pause: Span::ZERO, lacking: None });
        outage.lacking = lacking.or(outage.lacking);
        if now - outage.since >= settings.lease / if site.cx.planted(Bug::ShortLease) { 10 } else { 1 } {
            return self.give_up(site, id);
        }
        let pause = outage.pause;
        outage.pause = (pause * 2).max(Span::millis(1)).min(settings.longest_pause);
        session.tries += 1;
        self.dial_session(site, id, pause);
    }

    fn give_up(&mut self, site: &mut Site, id: SessionId) {
        let session = &mut self.sessions[id];
        session.leave_path(site, SessionState::Dialing);
        session.shift(site, SessionState::GivenUp);
        let lacking = session.outage.as_ref().and_then(|outage| outage.lacking);
        let trouble = Trouble::Unreachable { peer: session.pair.1, lacking };
        Problem::new(Component::Session, trouble, session.lost_to).meet(
            site,
            session.pair.0,
            Reaction::Assert,
        );
    }

    pub(super) fn take_session_parcel(&mut self, site: &mut Site, parcel: Parcel) {
        let (Cargo::Frame(id, sequence) | Cargo::FrameAck(id, sequence)) = parcel.cargo else { return };
        let session = &mut self.sessions[id];
        if let Some(obstacle) = site.fabric.obstacle(&mut site.cx, parcel.stream, parcel.widest) {
            return session.note_loss(site, obstacle.cause);
        }
        if let Cargo::Frame(..) = parcel.cargo {
            return self.take_frame(site, id, sequence, parcel.stream);
        }
        let count = sequence.0.saturating_sub(session.first_unacknowledged.0) as usize;
        if count > 0 {
            session.unacknowledged.drain(..count.min(session.unacknowledged.len()));
            (session.first_unacknowledged, session.outage) = (sequence, None);
            if let Some(stall) = session.lost_to.take() {
                site.cx.record(stall, Happening::Resumed(parcel.stream.reversed()));
            }
        }
    }

    fn take_frame(&mut self, site: &mut Site, id: SessionId, sequence: Sequence, stream: Stream) {
        let session = &mut self.sessions[id];
        let (from, to) = session.pair;
        if site.os.is_closed(to) {
            return site.os.cause(to).into_iter().for_each(|death| session.note_loss(site, death));
        }
        let (is_old, is_early) = (sequence < session.expected, sequence > session.expected);
        let is_next = sequence == session.expected || (is_early && site.cx.planted(Bug::GapSkipped));
        if is_next {
            session.expected = Sequence(sequence.0 + 1);
        }
        if !(is_old && site.cx.planted(Bug::LostAcknowledgement)) {
            site.fabric.signal(&mut site.cx, stream.reversed(), Cargo::FrameAck(id, session.expected));
        }
        let place = sequence.0.checked_sub(session.first_unacknowledged.0);
        let Some(frame) = place.and_then(|place| session.unacknowledged.get_mut(place as usize)) else {
            return;
        };
        let is_due = if site.cx.planted(Bug::GapOvertaken) { !frame.was_handed_over } else { is_next };
        if is_due || (is_old && site.cx.planted(Bug::ReplayedTwice)) {
            let packet = frame.packet;
            match std::mem::replace(&mut frame.was_handed_over, true) {
                true => site.cx.observe(Observation::Redelivered { to, message: None }),
                false => self.reach(site, from, to, packet),
            }
        }
    }

    pub(super) fn reset_sessions(
        &mut self,
        site: &mut Site,
        node: NodeId,
        network: NetworkId,
        cause: CauseId,
    ) {
        let is_hit = |session: &Session| {
            let (from, to) = session.stream.nodes(site.cx.spec);
            session.state == SessionState::Open
                && session.stream.network == network
                && (from == node) != (to == node)
        };
        let hit: Vec<SessionId> =
            self.sessions.entries().filter(|(_, session)| is_hit(session)).map(|(id, _)| id).collect();
        for id in hit {
            let session = &mut self.sessions[id];
            session.note_loss(site, cause);
            if site.cx.planted(Bug::ReopenedUndialed) {
                session.leave_path(site, SessionState::Closed);
                self.open_session(site, id);
            } else if site.os.is_alive(session.pair.0) {
                self.dial_session(site, id, Span::ZERO);
            }
        }
    }

    /// Closes a rank's sessions: all of them, or the one with a peer.
    pub fn close_sessions(&mut self, site: &mut Site, rank: Rank, with: Option<Rank>) {
        for &(_, id) in
            self.holdings[rank].sessions.iter().filter(|(peer, _)| with.is_none_or(|only| only == *peer))
        {
            let session = &mut self.sessions[id];
            if session.state != SessionState::GivenUp {
                session.leave_path(site, SessionState::Closed);
                session.unacknowledged = VecDeque::new();
            }
        }
    }
}

/// Whether a path takes a connection now. If not: why, and the resource if one is lacking.
fn knock(site: &mut Site, session: &Session) -> Result<(), (Option<CauseId>, Option<Resource>)> {
    let (from, to) = session.pair;
    site.fabric.probe(&mut site.cx, session.stream, false).map_err(|refusal| (Some(refusal.cause), None))?;
    if site.os.is_closed(to) {
        return Err((site.os.cause(to), None));
    }
    session.price(site).into_iter().try_for_each(|(resource, amount)| {
        site.os.has_room(&mut site.cx, from, resource, amount).map_err(|hit| (Some(hit), Some(resource)))
    })
}
