//! What the tests of the machines share: settings to start from, and a stand-in for the driver of a connection.

use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Span};

use super::connection::{Command, Connection, Ending, Input, OnConnectError};
use super::settings::{Channel, Reaction};
use super::{cma, shm, tcp};
use crate::errno::Errno;
use crate::event::{Break, Refusal};
use crate::{Bytes, Resource};

pub const CAUSE: CauseId = CauseId::LAST;
pub const SEND: Input = Input::Send { size: Bytes(8), is_synchronous: false, reset: None };

pub fn channel() -> Channel {
    Channel {
        eager_limit: Bytes::kib(64),
        window: Bytes::kib(16),
        room: Bytes::mib(1),
        cell: Bytes::kib(1),
        overhead: Span::micros(1),
        copy: "1GB/s".parse().unwrap(),
    }
}

pub fn cma() -> cma::Settings {
    cma::Settings {
        built: true,
        enabled: true,
        from: Bytes::kib(64),
        floor: Bytes::ZERO,
        reads_unexpected: false,
        piece: Bytes::mib(1),
        speed: "1GB/s".parse().unwrap(),
        probes: true,
        reads_on: true,
        on_error: Reaction::Copy,
    }
}

pub fn shm(when_full: Reaction) -> shm::Settings {
    shm::Settings {
        channel: channel(),
        checked: Bytes::ZERO,
        touched: Bytes::mib(1),
        touched_once: Bytes::mib(2),
        touched_by_message: Bytes::mib(9),
        when_full,
        cma: cma(),
    }
}

pub fn tcp() -> tcp::Settings {
    tcp::Settings {
        on_cut: Reaction::Fail,
        on_unread: Reaction::Ignore,
        on_reset: Reaction::Ignore,
        on_timeout: Reaction::Log,
        copies_up_to: Bytes::kib(1),
        on_bad_buffer: Reaction::Ignore,
    }
}

pub fn on_connect_error(all: Reaction) -> OnConnectError {
    OnConnectError { on_refused: all, on_unanswered: all, on_unreachable: all, on_no_route: all }
}

pub fn refusal(errno: Errno) -> Refusal {
    Refusal { errno, cause: CAUSE }
}

pub fn send_after_reset(size: Bytes) -> Input {
    Input::Send { size, is_synchronous: false, reset: Some(refusal(Errno::ConnectionReset)) }
}

pub fn broken(how: Break) -> Input {
    Input::Broken(Ending { how, cause: CAUSE, is_mid_message: false })
}

/// A connection, and what it has taken from a node that gives all or nothing.
pub struct End<C: Connection> {
    machine: C,
    settings: C::Settings,
    held: BTreeMap<Resource, u64>,
    moves: u64,
    pub has_room: bool,
}

impl<C: Connection> End<C> {
    pub fn new(settings: C::Settings) -> Self {
        Self { machine: C::default(), settings, held: BTreeMap::new(), moves: 0, has_room: true }
    }

    pub fn accepted(mut self) -> Self {
        self.feed(Input::Request);
        assert!(self.machine.is_connected());
        self
    }

    pub fn holds(&self, resource: Resource) -> u64 {
        self.held.get(&resource).copied().unwrap_or_default()
    }

    /// The commands but the moves, with those that follow from the node's answers.
    pub fn feed(&mut self, input: Input) -> Vec<Command> {
        let (mut commands, mut all) = (Vec::new(), Vec::new());
        self.machine.handle(&self.settings, input, &mut commands);
        for command in commands {
            match command {
                Command::Moved(moved) => self.moves |= crate::table::bit(moved.from, moved.to),
                Command::QueuePairMoved(_) => {}
                _ => all.push(command),
            }
            match command {
                Command::Connect(wanted) => {
                    let result = self.take(&wanted);
                    all.extend(self.feed(Input::Opened(result)));
                }
                Command::Accept(wanted) => {
                    let result = self.take(&wanted);
                    all.extend(self.feed(Input::Accepted(result)));
                }
                Command::Release(given) => {
                    for (resource, amount) in given {
                        let left = self.holds(resource).checked_sub(amount);
                        self.held.insert(resource, left.expect("it gives back only what it took"));
                    }
                }
                _ => {}
            }
        }
        all
    }

    fn take(&mut self, wanted: &[(Resource, u64)]) -> Result<(), Refusal> {
        if !self.has_room && wanted.iter().any(|&(_, amount)| amount > 0) {
            return Err(refusal(Errno::TooManyFiles));
        }
        wanted.iter().for_each(|&(resource, amount)| *self.held.entry(resource).or_default() += amount);
        Ok(())
    }
}

/// Feeds a connection every sequence of four inputs, and closes it. It must then hold nothing, and between
/// them the sequences must have made exactly the moves of its table.
pub fn explore<C: Connection>(new: impl Fn() -> End<C>) {
    const LENGTH: u32 = 4;
    let refused = refusal(Errno::Refused);
    let inputs = [
        (SEND, true),
        (SEND, false),
        (send_after_reset(Bytes::mib(1)), true),
        (Input::Connect, true),
        (Input::Dialed(Ok(())), true),
        (Input::Dialed(Err(refused)), true),
        (Input::ConnectFailed(refused), true),
        (Input::Request, true),
        (Input::Request, false),
        (Input::Reply, true),
        (broken(Break::Fin), true),
        (broken(Break::TimedOut), true),
    ];
    let mut moves = 0;
    for number in 0..inputs.len().pow(LENGTH) {
        let sequence = (0..LENGTH).map(|place| inputs[number / inputs.len().pow(place) % inputs.len()]);
        let mut end = new();
        for (input, has_room) in sequence.clone() {
            end.has_room = has_room;
            end.feed(input);
        }
        end.feed(Input::Close);
        assert!(end.held.values().all(|&held| held == 0), "{:?}", sequence.collect::<Vec<_>>());
        moves |= end.moves;
    }
    assert_eq!(moves, C::TABLE.legal);
}
