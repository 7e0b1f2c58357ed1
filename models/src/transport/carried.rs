//! The driver of a user's own machines. It seals their packets, so that each can be handed up only once.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_sim::{CauseId, Span};

use super::{Problem, Transports};
use crate::component::Component;
use crate::component::carrier::{Carrier, Command, Input, Livelock, Sealed, flow};
use crate::event::{Body, DatagramId, Event, Packet, Serial, Stream, Transmission};
use crate::happening::{Happening, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
use crate::{Bytes, Machine, NetworkId, Observation, Rank, Subject};

pub(super) struct Carried<'m> {
    machines: Box<dyn Carrier + 'm>,
    commands: Vec<Command>,
    undelivered: BTreeMap<u64, (Rank, Rank, Packet)>,
    sealed: u64,
    /// By sender and receiver, for those that have lost a datagram or given up; with the record of the last loss.
    flows: BTreeMap<(Rank, Rank), (flow::Flow, Option<CauseId>)>,
    declared: BTreeSet<Rank>,
    /// The machines' timers and datagrams that are in the queue.
    pending: usize,
    livelock: Livelock,
}

impl Transports<'_> {
    pub fn carrier_timer(&mut self, site: &mut Site, rank: Rank, token: u64) {
        let Some(carried) = &mut self.endpoints.carried else { return };
        carried.pending -= 1;
        // While nothing has gone wrong, a machine may take as long as it likes.
        let is_alone = site.cx.queue.len() == carried.pending && site.cx.causes.entries().next().is_some();
        if !carried.livelock.stops_timer(site.cx.now(), is_alone, site.cx.spec.deadline) {
            carried.feed(site, rank, Input::Timer(token));
        }
    }

    pub(super) fn take_datagram(
        &mut self,
        site: &mut Site,
        transmission: Transmission,
        (from, to): (Rank, Rank),
        datagram: DatagramId,
    ) {
        let Some(carried) = &mut self.endpoints.carried else { return };
        carried.pending -= 1;
        let network = transmission.stream.network;
        let obstacle = site.fabric.obstacle(&mut site.cx, transmission.stream, transmission.widest);
        if obstacle.is_none() && site.os.is_alive(to) {
            if carried.flows.contains_key(&(from, to)) {
                carried.feed_flow(site, (from, to), network, flow::Input::Arrived);
            }
            return carried.feed(site, to, Input::Datagram { from, network, datagram });
        }
        carried.machines.forget(datagram);
        if let Some(cause) = obstacle.map(|obstacle| obstacle.cause).or(site.os.cause(to)) {
            carried.feed_flow(site, (from, to), network, flow::Input::Dropped(cause));
        }
    }
}

impl<'m> Carried<'m> {
    pub fn new(machines: Box<dyn Carrier + 'm>) -> Self {
        Self {
            machines,
            commands: Vec::new(),
            undelivered: BTreeMap::new(),
            sealed: 0,
            flows: BTreeMap::new(),
            declared: BTreeSet::new(),
            pending: 0,
            livelock: Livelock::default(),
        }
    }

    /// A loss that was made good holds nothing up.
    pub fn obstacles(&self) -> impl Iterator<Item = ((Rank, Rank), CauseId)> {
        self.undelivered.values().filter_map(|&(from, to, _)| Some(((from, to), self.last_loss(from, to)?)))
    }

    fn last_loss(&self, a: Rank, b: Rank) -> Option<CauseId> {
        [(a, b), (b, a)].iter().filter_map(|pair| self.flows.get(pair)?.1).max()
    }

    #[inline(never)]
    pub fn send(
        &mut self,
        site: &mut Site,
        (from, to): (Rank, Rank),
        (packet, size): (Packet, Bytes),
        message: Serial,
    ) {
        self.sealed += 1;
        self.undelivered.insert(self.sealed, (from, to, packet));
        self.feed(site, from, Input::Send { to, packet: Sealed { number: self.sealed, message, size } });
    }

    pub fn declare_dead(&mut self, site: &mut Site, dead: Rank, ranks: impl Iterator<Item = Rank>) {
        self.declared.insert(dead);
        ranks.filter(|&rank| rank != dead).for_each(|rank| self.feed(site, rank, Input::Dead(dead)));
    }

    fn feed(&mut self, site: &mut Site, rank: Rank, input: Input) {
        if !site.os.is_alive(rank) {
            return;
        }
        let mut commands = std::mem::take(&mut self.commands);
        self.machines.handle(rank, site.cx.now(), input, &mut commands);
        for command in commands.drain(..) {
            if site.os.is_alive(rank) {
                self.obey(site, rank, command);
            }
        }
        self.commands = commands;
    }

    fn obey(&mut self, site: &mut Site, rank: Rank, command: Command) {
        match command {
            Command::Transmit { to, network, size, datagram } => {
                let (stream, now) = (Stream::between(rank, to, network), site.cx.now());
                site.fabric.send(&mut site.cx, stream, Body::Datagram(datagram), size, now);
                self.pending += 1;
            }
            Command::SetTimer(after, token) => {
                site.cx.after(after, Event::CarrierTimer(rank, [(token >> 32) as u32, token as u32]));
                self.pending += 1;
            }
            Command::Deliver(Sealed { number, message, .. }) => {
                match self.undelivered.extract_if(number..=number, |_, &mut (_, to, _)| to == rank).next() {
                    Some((_, (from, to, packet))) => {
                        site.cx.after(Span::ZERO, Event::Packet { from, to, packet });
                        self.livelock.progressed();
                    }
                    None => site.cx.observe(Observation::Redelivered { to: rank, message: Some(message) }),
                }
            }
            Command::GiveUp(peer) => {
                let input = flow::Input::GiveUp { is_peer_declared: self.declared.contains(&peer) };
                self.feed_flow(site, (rank, peer), NetworkId::default(), input);
            }
            Command::Exit(code) => site.os.quit(&mut site.cx, rank, code, None),
        }
        if !site.os.is_alive(rank) {
            self.livelock.progressed();
        }
    }

    fn feed_flow(
        &mut self,
        site: &mut Site,
        (from, to): (Rank, Rank),
        network: NetworkId,
        input: flow::Input,
    ) {
        let mut commands = Vec::new();
        self.flows.entry((from, to)).or_default().0.handle(input, &mut commands);
        for command in commands {
            match command {
                flow::Command::Moved(moved) => {
                    site.cx.moved(Subject::Pair(from, to), Machine::Carrier, moved)
                }
                flow::Command::RecordLoss(cause) => {
                    let record =
                        site.cx.record(cause, Happening::Dropped(Stream::between(from, to, network)));
                    self.flows.entry((from, to)).or_default().1 = Some(record);
                }
                flow::Command::ReportUnreachable => {
                    let trouble = Trouble::Unreachable { peer: to, lacking: None };
                    let problem = Problem::new(Component::Carrier, trouble, self.last_loss(from, to));
                    problem.report(site, from, Reaction::Assert);
                }
            }
        }
    }
}
