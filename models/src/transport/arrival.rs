//! From the wire to the rank: what is lost, what waits in the inbox, and who handles the rest.

use std::hint::black_box;

use rankfall_sim::{CauseId, Purpose};

use super::Transports;
use crate::Rank;
use crate::errno::Errno;
use crate::event::{Break, Cargo, Event, Notice, Packet, Parcel, Stream};
use crate::fabric::Arrival;
use crate::os::ProcessState;
use crate::site::Site;
use crate::spec::Medium;

const LOOK: Purpose = Purpose::named("look at connections");

impl Transports<'_> {
    /// The rank is in a call that makes progress, until it is paused.
    #[inline]
    pub fn poll(&mut self, site: &mut Site, rank: Rank) {
        self.ports[rank].polling = true;
        while !self.ports[rank].inbox.is_empty()
            && site.os.runs(rank)
            && let Some((from, packet)) = self.ports[rank].inbox.pop_front()
        {
            self.take(site, from, rank, packet);
        }
    }

    #[inline]
    pub fn pause(&mut self, rank: Rank) {
        self.ports[rank].polling = false;
    }

    #[inline]
    pub fn warm(&self, to: Rank, packet: Option<Packet>) {
        black_box(self.ports[to].polling);
        if let Some(Packet::Eager(id) | Packet::RequestToSend(id)) = packet {
            black_box(
                self.messages
                    .get(id)
                    .map(|message| (message.envelope.size, message.arrived, message.lane, message.state)),
            );
        }
    }

    /// A parcel is due.
    #[inline]
    pub fn arrive(&mut self, site: &mut Site, parcel: Parcel, pair: (Rank, Rank)) {
        match parcel.cargo {
            Cargo::Packet(_) => match site.fabric.arrive(&mut site.cx, parcel) {
                Arrival::Delivered => self.unload(site, parcel, pair),
                Arrival::Held => {}
                Arrival::Lost(cause) => self.retry(site, parcel, pair, cause, false),
            },
            Cargo::Datagram(id) => self.take_datagram(site, parcel, pair, id),
            _ => self.take_session_parcel(site, parcel),
        }
    }

    fn retry(
        &mut self,
        site: &mut Site,
        parcel: Parcel,
        (from, to): (Rank, Rank),
        cause: CauseId,
        hopeless: bool,
    ) {
        match self.lane(site, from, to) {
            Ok(lane) if site.os.state(from) != ProcessState::Lost => {
                site.fabric.stall(&mut site.cx, parcel, cause, self.lanes[lane].backoff, hopeless);
            }
            _ => {}
        }
    }

    /// A parcel has crossed its network.
    #[inline]
    pub fn unload(&mut self, site: &mut Site, parcel: Parcel, (from, to): (Rank, Rank)) {
        let Cargo::Packet(packet) = parcel.cargo else { return };
        if site.os.is_closed(to) {
            return self.meet_closed_port(site, parcel, (from, to));
        }
        if self.any_reset
            && let Some(reset) = self.reset_of(to, from)
        {
            self.obstacles.insert((to, from), reset);
            return;
        }
        match packet {
            Packet::Fetch(id) => self.serve_fetch(site, id),
            Packet::Chunk(id) if self.is_early_fetch(id) => self.take_chunk(site, id),
            Packet::ConnectionRequest | Packet::Broken(..) => {
                let settings = self.lane(site, from, to).ok().and_then(|lane| self.lanes[lane].connected);
                let delay = settings.map(|settings| settings.looks_after).unwrap_or_default();
                let look = site.cx.random.span(delay, LOOK, to.into(), from.into());
                site.cx.after(look, Event::Packet { from, to, packet });
            }
            _ => self.reach(site, from, to, packet),
        }
    }

    /// A destroyed queue pair answers nothing, so a dead process looks like a pulled cable.
    #[cold]
    fn meet_closed_port(&mut self, site: &mut Site, parcel: Parcel, (from, to): (Rank, Rank)) {
        let Some(cause) = site.os.cause(to) else { return };
        if matches!(parcel.cargo, Cargo::Packet(Packet::ConnectionRequest)) {
            self.reach(site, to, from, Packet::DialFailed(Errno::Refused, cause));
        } else if site.cx.spec.cluster.networks[parcel.stream.network].medium == Medium::Infiniband {
            self.retry(site, parcel, (from, to), cause, true);
        }
    }

    pub fn gave_up(&mut self, site: &mut Site, stream: Stream, cause: CauseId) {
        if let Some((from, to)) = stream.ranks() {
            self.reach(site, to, from, Packet::Broken(Break::TimedOut, cause));
        }
    }

    /// A packet is in the receiver's node.
    #[inline(always)]
    pub fn reach(&mut self, site: &mut Site, from: Rank, to: Rank, packet: Packet) {
        if self.ports[to].polling && site.os.runs(to) {
            self.take(site, from, to, packet);
        } else if !site.os.is_closed(to) {
            self.ports[to].inbox.push_back((from, packet));
        }
    }

    #[inline]
    fn take(&mut self, site: &mut Site, from: Rank, to: Rank, packet: Packet) {
        match packet {
            Packet::Eager(id) => {
                let message = &self.messages[id];
                let backlog = &mut self.ports[to].backlog;
                *backlog = *backlog - message.sent.max(self.lanes[message.lane].channel.cell);
                self.take_piece(site, id);
                site.cx.notify(Notice::Envelope(id));
            }
            Packet::RequestToSend(id) => site.cx.notify(Notice::Envelope(id)),
            Packet::ClearToSend(id) | Packet::Room(id) => self.send_more(site, id),
            Packet::Fetch(id) => self.serve_fetch(site, id),
            Packet::Chunk(id) => self.take_chunk(site, id),
            Packet::Read(id) => self.read(site, id),
            Packet::Ack(id) => self.take_acknowledgement(site, id),
            Packet::ConnectionRequest => self.take_request(site, to, from),
            Packet::ConnectionAccepted => self.establish(site, to, from),
            Packet::Redial => self.redial(site, to, from),
            Packet::DialFailed(errno, cause) => self.take_failed_dial(site, (to, from), errno, cause),
            Packet::Broken(how, cause) => self.take_break(site, (to, from), how, cause),
        }
    }
}
