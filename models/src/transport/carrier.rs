//! A user's own state machine, which carries sealed packets between nodes over bare datagrams.

use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Span, Time};

use super::{Component, Problem, Transports};
use crate::event::{Cargo, DatagramId, Event, Packet, Parcel, Serial, Stream};
use crate::happening::{Happening, Trouble};
use crate::site::Site;
use crate::stack::Reaction;
use crate::{Bytes, NetworkId, Observation, Rank};

/// One machine for each rank. It runs whether or not its rank is inside MPI, until that is dead.
pub trait Carrier {
    fn handle(&mut self, rank: Rank, now: Time, input: Input, commands: &mut Vec<Command>);

    /// The datagram will never arrive. This is for freeing it; no machine may be told.
    fn forget(&mut self, datagram: DatagramId);
}

/// What must reach its peer once, and in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sealed {
    number: u64,
    message: Serial,
    pub size: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    Send { to: Rank, packet: Sealed },
    Datagram { from: Rank, network: NetworkId, datagram: DatagramId },
    Timer(u64),
}

#[derive(Clone, Copy, Debug)]
pub enum Command {
    /// The machine keeps what the datagram holds. `to` and `network` exist.
    Transmit {
        to: Rank,
        network: NetworkId,
        size: Bytes,
        datagram: DatagramId,
    },
    SetTimer(Span, u64),
    Deliver(Sealed),
    /// The rank reports the peer as unreachable, and exits with status 1.
    GiveUp(Rank),
}

pub(super) struct Carried<'m> {
    machine: Box<dyn Carrier + 'm>,
    undelivered: BTreeMap<u64, (Rank, Rank, Packet)>,
    sealed: u64,
}

impl<'m> Carried<'m> {
    pub fn new(machine: Box<dyn Carrier + 'm>) -> Self {
        Self { machine, undelivered: BTreeMap::new(), sealed: 0 }
    }
}

impl Transports<'_> {
    pub(super) fn carry(
        &mut self,
        site: &mut Site,
        (from, to): (Rank, Rank),
        (packet, size): (Packet, Bytes),
        message: Serial,
    ) {
        let Some(carried) = &mut self.carried else { return };
        carried.sealed += 1;
        carried.undelivered.insert(carried.sealed, (from, to, packet));
        let packet = Sealed { number: carried.sealed, message, size };
        self.drive(site, from, Input::Send { to, packet });
    }

    pub(super) fn take_datagram(
        &mut self,
        site: &mut Site,
        parcel: Parcel,
        (from, to): (Rank, Rank),
        datagram: DatagramId,
    ) {
        let obstacle =
            site.fabric.obstacle(&mut site.cx, parcel.stream, parcel.widest).map(|obstacle| obstacle.cause);
        if obstacle.is_none() && site.os.is_alive(to) {
            return self.drive(site, to, Input::Datagram { from, network: parcel.stream.network, datagram });
        }
        if let Some(cause) = obstacle.or(site.os.cause(to)) {
            self.obstacles
                .entry((from, to))
                .or_insert_with(|| site.cx.record(cause, Happening::Stalled(parcel.stream)));
        }
        self.carried.iter_mut().for_each(|carried| carried.machine.forget(datagram));
    }

    pub fn drive(&mut self, site: &mut Site, rank: Rank, input: Input) {
        let Some(carried) = self.carried.as_mut().filter(|_| site.os.is_alive(rank)) else { return };
        let mut commands = Vec::new();
        carried.machine.handle(rank, site.cx.now(), input, &mut commands);
        commands.into_iter().for_each(|command| self.obey(site, rank, command));
    }

    fn obey(&mut self, site: &mut Site, rank: Rank, command: Command) {
        match command {
            Command::Transmit { to, network, size, datagram } => {
                let now = site.cx.now();
                site.fabric.send(
                    &mut site.cx,
                    Stream::between(rank, to, network),
                    Cargo::Datagram(datagram),
                    size,
                    now,
                );
            }
            Command::SetTimer(after, token) => site.cx.after(after, Event::CarrierTimer(rank, token)),
            Command::Deliver(sealed) => {
                match self.carried.as_mut().and_then(|carried| carried.undelivered.remove(&sealed.number)) {
                    Some((from, to, packet)) if to == rank => {
                        site.cx.after(Span::ZERO, Event::Packet { from, to, packet })
                    }
                    _ => {
                        site.cx.observe(Observation::Redelivered { to: rank, message: Some(sealed.message) })
                    }
                }
            }
            Command::GiveUp(peer) => {
                let cause: Option<CauseId> =
                    [(rank, peer), (peer, rank)].iter().find_map(|pair| self.obstacles.get(pair).copied());
                Problem::new(Component::Carrier, Trouble::Unreachable { peer, lacking: None }, cause).meet(
                    site,
                    rank,
                    Reaction::Assert,
                );
            }
        }
    }
}
