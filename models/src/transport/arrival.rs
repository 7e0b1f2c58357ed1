//! From the wire to the rank: what is lost, what waits in the inbox, and who handles the rest.

use rankfall_sim::{CauseId, Purpose};

use super::Transports;
use crate::Rank;
use crate::component::connection;
use crate::component::message::Input;
use crate::errno::Errno;
use crate::event::{Body, Break, Event, MessageId, Notice, Packet, Refusal, Stream, Transmission};
use crate::fabric::Arrival;
use crate::os::ProcessState;
use crate::site::Site;
use crate::spec::Medium;

const LOOK: Purpose = Purpose::named("look at connections");

fn announce(site: &mut Site, to: Rank, message: Option<MessageId>) {
    if let Some(message) = message {
        site.cx.notify(Notice::Envelope(to, message));
    }
}

impl Transports<'_> {
    /// The rank is in a call that makes progress, until it is paused.
    #[inline(always)]
    pub fn poll(&mut self, site: &mut Site, rank: Rank) {
        let port = &mut self.endpoints.ports[rank];
        port.polling = true;
        if !port.inbox.is_empty() {
            self.empty_inbox(site, rank);
        }
    }

    #[inline(never)]
    fn empty_inbox(&mut self, site: &mut Site, rank: Rank) {
        if self.endpoints.has_adapter_queues {
            self.check_events(site, rank);
        }
        while site.os.runs(rank)
            && let Some((from, packet)) = self.endpoints.ports[rank].inbox.pop_front()
        {
            let begun = self.take(site, from, rank, packet);
            announce(site, rank, begun);
        }
    }

    #[inline]
    pub fn pause(&mut self, rank: Rank) {
        self.endpoints.ports[rank].polling = false;
    }

    #[inline(always)]
    pub fn prefetch_port(&self, rank: Rank) {
        self.endpoints.ports.prefetch(rank);
    }

    #[inline(always)]
    pub fn prefetch(&self, rank: Rank, message: MessageId) {
        self.prefetch_port(rank);
        self.messages.prefetch(message);
    }

    /// A transmission is due. Gives its packet, if that is now in the receiver's node.
    #[inline(always)]
    pub fn arrive(
        &mut self,
        site: &mut Site,
        transmission: &Transmission,
        pair: (Rank, Rank),
    ) -> Option<Packet> {
        match transmission.body {
            Body::Packet(_) => match site.fabric.arrive(&mut site.cx, transmission) {
                Arrival::Delivered => return self.enter_node(site, transmission, pair),
                Arrival::Held => {}
                Arrival::Lost(cause) => self.retry(site, *transmission, pair, cause, false),
            },
            Body::Datagram(id) => self.take_datagram(site, *transmission, pair, id),
            _ => self.take_session_transmission(site, *transmission),
        }
        None
    }

    fn retry(
        &mut self,
        site: &mut Site,
        transmission: Transmission,
        (from, to): (Rank, Rank),
        cause: CauseId,
        hopeless: bool,
    ) {
        match self.lane(site, from, to) {
            Ok(lane) if site.os.state(from) != ProcessState::Lost => {
                site.fabric.stall(&mut site.cx, transmission, cause, self.lanes[lane].backoff, hopeless);
            }
            _ => {}
        }
    }

    /// A transmission that was held up has crossed its network.
    pub fn arrive_late(&mut self, site: &mut Site, transmission: &Transmission, (from, to): (Rank, Rank)) {
        if let Some(packet) = self.enter_node(site, transmission, (from, to)) {
            self.receive_rare(site, from, to, packet);
        }
    }

    /// Gives its packet, unless that is lost, or is for the adapter or the kernel.
    #[inline(always)]
    fn enter_node(
        &mut self,
        site: &mut Site,
        transmission: &Transmission,
        (from, to): (Rank, Rank),
    ) -> Option<Packet> {
        let Body::Packet(packet) = transmission.body else { return None };
        if site.os.is_closed(to) {
            self.find_port_closed(site, *transmission, (from, to));
            return None;
        }
        if self.endpoints.any_reset && self.is_lost_to_reset((from, to), packet) {
            return None;
        }
        match packet {
            Packet::Fetch(id) => self.take_fetch(site, id),
            Packet::Chunk(id) if self.is_fetching_more(site, id) => self.take_chunk(site, id),
            Packet::ConnectionRequest | Packet::Broken(..) => self.look_later(site, (from, to), packet),
            _ => return Some(packet),
        }
        None
    }

    /// Only what makes the connection again gets through.
    #[cold]
    fn is_lost_to_reset(&mut self, (from, to): (Rank, Rank), packet: Packet) -> bool {
        let Some(connection) = self.connection((to, from)) else { return false };
        let Some(cause) = connection.gap.or(connection.reset.map(|reset| reset.cause)) else { return false };
        match packet {
            // What follows it is on the new socket, even if the rank has yet to poll.
            Packet::ConnectionAccepted if !connection.is_connected => {
                connection.reset = None;
                return false;
            }
            Packet::ConnectionRequest | Packet::ConnectionAccepted => return false,
            Packet::Broken(..) => {}
            _ => connection.gap = Some(cause),
        }
        self.endpoints.obstacles.insert((to, from), cause);
        true
    }

    #[cold]
    fn look_later(&mut self, site: &mut Site, (from, to): (Rank, Rank), packet: Packet) {
        if let Packet::Broken(Break::Fin, cause) = packet {
            self.feed_connection(site, (to, from), connection::Input::PeerClosed(cause));
        }
        let delay = self.lane(site, from, to).ok().and_then(|lane| self.lanes[lane].connections);
        let look = site.cx.random.span(delay.unwrap_or_default(), LOOK, to.into(), from.into());
        site.cx.after(look, Event::Packet { from, to, packet });
    }

    /// A destroyed queue pair answers nothing, so a dead process looks like a pulled cable. The adapters that
    /// have no connections answer that nobody is there.
    #[cold]
    fn find_port_closed(&mut self, site: &mut Site, transmission: Transmission, (from, to): (Rank, Rank)) {
        let Some(cause) = site.os.cause(to) else { return };
        let medium = site.cx.spec.cluster.networks[transmission.stream.network].medium;
        if matches!(transmission.body, Body::Packet(Packet::ConnectionRequest)) {
            self.receive_rare(site, to, from, Packet::DialFailed(Errno::Refused, cause));
        } else if medium.has_verbs() {
            self.retry(site, transmission, (from, to), cause, true);
        } else if medium != Medium::Ethernet {
            self.receive_rare(site, to, from, Packet::Broken(Break::Unread, cause));
        }
    }

    pub fn gave_up(&mut self, site: &mut Site, stream: Stream, cause: CauseId) {
        if let Some((from, to)) = stream.ranks() {
            self.receive_rare(site, to, from, Packet::Broken(Break::TimedOut, cause));
        }
    }

    /// A packet is in the receiver's node. Gives the message whose envelope the rank has read from it, if any.
    #[inline(always)]
    pub fn receive(&mut self, site: &mut Site, from: Rank, to: Rank, packet: Packet) -> Option<MessageId> {
        let port = &mut self.endpoints.ports[to];
        if port.polling && site.os.runs(to) {
            return self.take(site, from, to, packet);
        }
        if !site.os.is_closed(to) {
            port.inbox.push_back((from, packet));
        }
        None
    }

    /// The same for packets that are too rare to be worth a copy of it. An envelope becomes a notice.
    #[inline(never)]
    pub(super) fn receive_rare(&mut self, site: &mut Site, from: Rank, to: Rank, packet: Packet) {
        let begun = self.receive(site, from, to, packet);
        announce(site, to, begun);
    }

    #[inline(always)]
    fn take(&mut self, site: &mut Site, from: Rank, to: Rank, packet: Packet) -> Option<MessageId> {
        match packet {
            Packet::Eager(id) => {
                self.feed(site, id, Input::Eager);
                return Some(id);
            }
            Packet::RequestToSend(id) => return Some(id),
            Packet::Chunk(id) => self.take_chunk(site, id),
            Packet::Ack(id) => self.take_acknowledgement(site, id),
            _ => self.take_other(site, from, to, packet),
        }
        None
    }

    #[inline(never)]
    fn take_other(&mut self, site: &mut Site, from: Rank, to: Rank, packet: Packet) {
        let pair = (to, from);
        match packet {
            Packet::Eager(_) | Packet::RequestToSend(_) | Packet::Chunk(_) | Packet::Ack(_) => {}
            Packet::Fetch(id) => self.take_fetch(site, id),
            Packet::ClearToSend(id) => self.feed_any(site, id, Input::ClearToSend),
            Packet::Room(id) => self.feed_any(site, id, Input::Room),
            Packet::Read(id) => self.feed_any(site, id, Input::ReaderFree),
            Packet::ConnectionRequest => self.take_request(site, pair),
            Packet::ConnectionAccepted => _ = self.feed_connection(site, pair, connection::Input::Reply),
            Packet::Redial => _ = self.feed_connection(site, pair, connection::Input::Connect),
            Packet::DialFailed(errno, cause) => {
                self.feed_connection(site, pair, connection::Input::ConnectFailed(Refusal { errno, cause }));
            }
            Packet::Flush => self.take_flush(site, pair),
            Packet::Flushed => self.end_flush(site, pair),
            Packet::Broken(how, cause) => self.take_break(site, pair, how, cause),
        }
    }

    #[inline(never)]
    fn take_chunk(&mut self, site: &mut Site, id: MessageId) {
        self.feed(site, id, Input::Chunk);
    }

    #[inline(never)]
    fn take_acknowledgement(&mut self, site: &mut Site, id: MessageId) {
        self.feed(site, id, Input::Acknowledgement);
    }
}
