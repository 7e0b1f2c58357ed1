//! A user's own state machine, which carries sealed packets between nodes over bare datagrams.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_sim::{CauseId, Span, Time};

use super::{Component, Problem, Transports};
use crate::event::{Cargo, DatagramId, Event, Packet, Parcel, Serial, Stream};
use crate::happening::{Happening, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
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
    Send {
        to: Rank,
        packet: Sealed,
    },
    Datagram {
        from: Rank,
        network: NetworkId,
        datagram: DatagramId,
    },
    Timer(u64),
    /// The launcher has declared this rank dead.
    Dead(Rank),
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
    /// Unless the peer was declared dead, the rank reports it as unreachable, and exits with status 1.
    GiveUp(Rank),
    /// The machine has failed, and takes its rank with it.
    Exit(u8),
}

pub(super) struct Carried<'m> {
    machine: Box<dyn Carrier + 'm>,
    undelivered: BTreeMap<u64, (Rank, Rank, Packet)>,
    sealed: u64,
    /// By sender and receiver: what last stopped a datagram, and the record of that.
    losses: BTreeMap<(Rank, Rank), (CauseId, CauseId)>,
    declared: BTreeSet<Rank>,
}

impl<'m> Carried<'m> {
    pub fn new(machine: Box<dyn Carrier + 'm>) -> Self {
        Self {
            machine,
            undelivered: BTreeMap::new(),
            sealed: 0,
            losses: BTreeMap::new(),
            declared: BTreeSet::new(),
        }
    }

    /// A loss that was made good holds nothing up.
    pub fn obstacles(&self) -> impl Iterator<Item = ((Rank, Rank), CauseId)> {
        self.undelivered.values().filter_map(|&(from, to, _)| Some(((from, to), self.last_loss(from, to)?)))
    }

    fn last_loss(&self, a: Rank, b: Rank) -> Option<CauseId> {
        [(a, b), (b, a)].iter().filter_map(|pair| self.losses.get(pair)).map(|&(_, record)| record).max()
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
        let Some(carried) = &mut self.carried else { return };
        carried.machine.forget(datagram);
        let known = carried.losses.get(&(from, to)).map(|&(cause, _)| cause);
        if let Some(cause) = obstacle.or(site.os.cause(to)).filter(|&cause| Some(cause) != known) {
            carried
                .losses
                .insert((from, to), (cause, site.cx.record(cause, Happening::Dropped(parcel.stream))));
        }
    }

    pub fn tell_carriers(&mut self, site: &mut Site, dead: Rank) {
        let Some(carried) = &mut self.carried else { return };
        carried.declared.insert(dead);
        for rank in self.ports.ids().filter(|&rank| rank != dead) {
            if self.holdings[rank].is_open {
                self.drive(site, rank, Input::Dead(dead));
            }
        }
    }

    pub fn drive(&mut self, site: &mut Site, rank: Rank, input: Input) {
        let Some(carried) = self.carried.as_mut().filter(|_| site.os.is_alive(rank)) else { return };
        let mut commands = Vec::new();
        carried.machine.handle(rank, site.cx.now(), input, &mut commands);
        for command in commands {
            if site.os.is_alive(rank) {
                self.obey(site, rank, command);
            }
        }
    }

    fn obey(&mut self, site: &mut Site, rank: Rank, command: Command) {
        let Some(carried) = &mut self.carried else { return };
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
            Command::Deliver(Sealed { number, message, .. }) => {
                match carried.undelivered.extract_if(number..=number, |_, &mut (_, to, _)| to == rank).next()
                {
                    Some((_, (from, to, packet))) => {
                        site.cx.after(Span::ZERO, Event::Packet { from, to, packet })
                    }
                    None => site.cx.observe(Observation::Redelivered { to: rank, message: Some(message) }),
                }
            }
            Command::GiveUp(peer) if carried.declared.contains(&peer) => {}
            Command::GiveUp(peer) => {
                let trouble = Trouble::Unreachable { peer, lacking: None };
                Problem::new(Component::Carrier, trouble, carried.last_loss(rank, peer)).meet(
                    site,
                    rank,
                    Reaction::Assert,
                );
            }
            Command::Exit(code) => site.os.quit(&mut site.cx, rank, code, None),
        }
    }
}
