//! A user's own state machine, between MPI and the wire.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rankfall_models::spec::Spec;
use rankfall_models::{Bytes, Carrier, Command, DatagramId, Input, NetworkId, Rank, Sealed};
use rankfall_sim::{Id, Time};

use crate::program::guard::{guarded, misuse};
use crate::program::{Notebook, PANIC_STATUS, span};
use crate::text::count;

/// A state machine that carries MPI's packets between nodes, over datagrams that faults may drop or delay.
///
/// Each rank has one; see [`Scenario::transport`](crate::Scenario::transport). Its job is to
/// [deliver](Wire::deliver) every packet at its peer once and in order, or else to [give up](Wire::give_up). It
/// runs as a kernel's would: whether or not its rank is inside MPI, and until that has ended. It is judged by
/// the same properties as the built-in stacks, and a panic in it breaks `no-panic`.
///
/// This one trusts the network, so the first datagram that is lost hangs the job. `examples/retransmit.rs` in
/// the repository is one that passes.
///
/// ```
/// use rankfall::{Packet, Scenario, Transport, Wire};
///
/// struct Trusting;
///
/// impl Transport for Trusting {
///     type Datagram = Packet;
///
///     fn send(&mut self, wire: &mut Wire<Packet>, to: usize, packet: Packet) {
///         wire.transmit(to, 0, packet.size(), packet);
///     }
///
///     fn receive(&mut self, wire: &mut Wire<Packet>, _from: usize, _network: usize, packet: Packet) {
///         wire.deliver(packet);
///     }
/// }
///
/// let job = "cluster.nodes = 2\njob.stack = 'reference'\nstep = [{ op = 'ring', size = 8, repeat = 9 }]";
/// let scenario = Scenario::parse(job)?.transport(|| Trusting);
/// scenario.run(1)?.assert();
/// let found = scenario.check().runs(100).kinds(["link-down"]).run()?;
/// assert!(found.findings().iter().any(|finding| finding.property() == "no-hang"));
/// # Ok::<(), rankfall::Error>(())
/// ```
pub trait Transport: 'static {
    /// What it puts on the wire, such as an enum of data and acknowledgements.
    type Datagram: 'static;

    /// MPI has a packet for the rank `to`, which is on another node.
    fn send(&mut self, wire: &mut Wire<Self::Datagram>, to: usize, packet: Packet);

    /// A datagram has arrived from the rank `from`.
    fn receive(
        &mut self,
        wire: &mut Wire<Self::Datagram>,
        from: usize,
        network: usize,
        datagram: Self::Datagram,
    );

    /// A [timer](Wire::set_timer) has run out.
    #[allow(unused_variables)]
    fn timer(&mut self, wire: &mut Wire<Self::Datagram>, token: u64) {}

    /// Under ULFM: the launcher has declared this rank dead, and nothing more is owed to it.
    #[allow(unused_variables)]
    fn peer_failed(&mut self, wire: &mut Wire<Self::Datagram>, peer: usize) {}
}

/// A piece of an MPI message, or of the protocol around one. A [`Transport`] moves it, and cannot look inside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Packet(Sealed);

impl Packet {
    /// The bytes of the message that it holds.
    pub fn size(&self) -> usize {
        self.0.size.0.try_into().unwrap_or(usize::MAX)
    }
}

impl fmt::Debug for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packet").field("size", &self.size()).finish_non_exhaustive()
    }
}

/// All that a [`Transport`] can see and do. `D` is its datagram.
pub struct Wire<D> {
    rank: Rank,
    ranks: usize,
    networks: usize,
    now: Time,
    commands: Vec<Command>,
    in_flight: BTreeMap<DatagramId, D>,
    last: DatagramId,
}

impl<D> Wire<D> {
    /// The rank whose transport this is.
    pub fn rank(&self) -> usize {
        self.rank.index()
    }

    /// How many networks the cluster has. They are numbered from 0, in the scenario's order.
    pub fn networks(&self) -> usize {
        self.networks
    }

    /// Simulated time since the launch.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.now.0)
    }

    /// Sends a datagram that takes up `size` bytes of the network. It arrives whole and once, or not at all.
    pub fn transmit(&mut self, to: usize, network: usize, size: usize, datagram: D) {
        let to = self.peer(to);
        if network >= self.networks {
            misuse(format!(
                "named network {network}, but the cluster has {}",
                count(self.networks as u64, "network")
            ));
        }
        self.last = DatagramId(self.last.0.wrapping_add(1));
        self.in_flight.insert(self.last, datagram);
        let (network, size) = (NetworkId::from_index(network), Bytes(size as u64));
        self.commands.push(Command::Transmit { to, network, size, datagram: self.last });
    }

    /// Has [`Transport::timer`] called with this token. A timer cannot be cancelled: ignore it when it comes.
    pub fn set_timer(&mut self, after: Duration, token: u64) {
        self.commands.push(Command::SetTimer(span(after), token));
    }

    /// Hands a packet that was sent to this rank up to MPI.
    pub fn deliver(&mut self, packet: Packet) {
        self.commands.push(Command::Deliver(packet.0));
    }

    /// The rank prints that it cannot reach this peer, and exits with status 1. Nothing happens if the peer
    /// has been [declared dead](Transport::peer_failed).
    pub fn give_up(&mut self, peer: usize) {
        self.commands.push(Command::GiveUp(self.peer(peer)));
    }

    fn peer(&self, rank: usize) -> Rank {
        if rank >= self.ranks {
            misuse(format!("named rank {rank}, but the job has {}", count(self.ranks as u64, "rank")));
        }
        Rank::from_index(rank)
    }
}

impl<D> fmt::Debug for Wire<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wire").field("rank", &self.rank()).field("now", &self.now()).finish_non_exhaustive()
    }
}

pub(super) type Maker = Arc<dyn Fn(&Spec, Notebook) -> Box<dyn Carrier> + Send + Sync>;

pub(super) fn maker<T: Transport>(new: impl Fn() -> T + Send + Sync + 'static) -> Maker {
    let new = Arc::new(new);
    Arc::new(move |spec, notes| {
        let wire = Wire {
            rank: Rank(0),
            ranks: spec.job.ranks as usize,
            networks: spec.cluster.networks.len(),
            now: Time::LAUNCH,
            commands: Vec::new(),
            in_flight: BTreeMap::new(),
            last: DatagramId::default(),
        };
        Box::new(Machines { new: new.clone(), by_rank: BTreeMap::new(), wire, notes })
    })
}

struct Machines<T: Transport> {
    new: Arc<dyn Fn() -> T>,
    by_rank: BTreeMap<Rank, T>,
    wire: Wire<T::Datagram>,
    notes: Notebook,
}

impl<T: Transport> Machines<T> {
    fn feed(&mut self, input: Input) {
        let wire = &mut self.wire;
        let machine = self.by_rank.entry(wire.rank).or_insert_with(&*self.new);
        match input {
            Input::Send { to, packet } => {
                self.notes.borrow_mut().has_carried = true;
                machine.send(wire, to.index(), Packet(packet));
            }
            Input::Datagram { from, network, datagram } => {
                if let Some(datagram) = wire.in_flight.remove(&datagram) {
                    machine.receive(wire, from.index(), network.index(), datagram);
                }
            }
            Input::Timer(token) => machine.timer(wire, token),
            Input::Dead(peer) => machine.peer_failed(wire, peer.index()),
        }
    }
}

impl<T: Transport> Carrier for Machines<T> {
    fn handle(&mut self, rank: Rank, now: Time, input: Input, commands: &mut Vec<Command>) {
        (self.wire.rank, self.wire.now) = (rank, now);
        let result = guarded(|| self.feed(input));
        commands.append(&mut self.wire.commands);
        if let Err(what) = result {
            self.notes.borrow_mut().panicked.get_or_insert(format!("Rank {rank}'s transport {what}"));
            commands.push(Command::Exit(PANIC_STATUS));
        }
    }

    fn forget(&mut self, datagram: DatagramId) {
        self.wire.in_flight.remove(&datagram);
    }
}

impl<T: Transport> Drop for Machines<T> {
    /// A killed process runs no destructor, so one that objects to unfinished work proves nothing.
    fn drop(&mut self) {
        std::mem::take(&mut self.by_rank).into_values().for_each(|machine| _ = guarded(|| drop(machine)));
    }
}
