//! A user's own state machine, which carries sealed packets between nodes over bare datagrams; and what is kept
//! beside it, since it is not trusted to say what it has lost or whether it will ever stop.

use rankfall_sim::{CauseId, Span, Time};

use crate::event::{DatagramId, Serial};
use crate::table::{Current, Move, shift, states};
use crate::{Bytes, NetworkId, Rank};

/// One machine for each rank. It runs whether or not its rank is inside MPI, until that is dead.
pub trait Carrier {
    fn handle(&mut self, rank: Rank, now: Time, input: Input, commands: &mut Vec<Command>);

    /// The datagram will never arrive. This is for freeing it; no machine may be told.
    fn forget(&mut self, datagram: DatagramId);
}

/// What must reach its peer once, and in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sealed {
    pub(crate) number: u64,
    pub(crate) message: Serial,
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

/// How the datagrams from one rank to another fare.
pub(crate) mod flow {
    use super::*;

    states! {
        pub enum State {
            Arriving => [Dropping, GivenUp],
            Dropping => [Arriving, GivenUp],
            GivenUp => [],
        }
    }

    #[derive(Clone, Copy, Debug)]
    pub enum Input {
        Arrived,
        Dropped(CauseId),
        GiveUp { is_peer_declared: bool },
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Command {
        Moved(Move),
        RecordLoss(CauseId),
        ReportUnreachable,
    }

    #[derive(Default)]
    pub struct Flow {
        state: Current<State>,
        last_dropped_by: Option<CauseId>,
    }

    impl Flow {
        pub fn handle(&mut self, input: Input, out: &mut Vec<Command>) {
            match (self.state.get(), input) {
                (State::GivenUp, _) | (_, Input::GiveUp { is_peer_declared: true }) => {}
                (_, Input::Arrived) => shift!(self.state, Arriving | Dropping => Arriving, out),
                (_, Input::Dropped(cause)) => {
                    shift!(self.state, Arriving | Dropping => Dropping, out);
                    if self.last_dropped_by.replace(cause) != Some(cause) {
                        out.push(Command::RecordLoss(cause));
                    }
                }
                (_, Input::GiveUp { .. }) => {
                    shift!(self.state, Arriving | Dropping => GivenUp, out);
                    out.push(Command::ReportUnreachable);
                }
            }
        }
    }
}

/// Tells a machine that retries for ever from one that is slow. The built-in machines park an endless retry, so
/// that a hang is an empty queue; a user's cannot, so its timers are stopped when nothing else is left.
#[derive(Default)]
pub(crate) struct Livelock {
    /// Since when the machines have had the world to themselves, and have handed nothing up.
    since: Option<Time>,
}

impl Livelock {
    pub fn progressed(&mut self) {
        self.since = None;
    }

    /// A timer is due. `is_alone` says that no event is pending but the machines' own.
    pub fn stops_timer(&mut self, now: Time, is_alone: bool, deadline: Span) -> bool {
        self.since = is_alone.then(|| self.since.unwrap_or(now));
        self.since.is_some_and(|since| now - since > deadline)
    }
}

#[cfg(test)]
mod tests {
    use rankfall_sim::Id;

    use super::flow::{Command, Flow, Input};
    use super::*;

    fn run(inputs: &[Input]) -> Vec<Command> {
        let (mut flow, mut out) = (Flow::default(), Vec::new());
        inputs.iter().for_each(|&input| flow.handle(input, &mut out));
        out.retain(|command| !matches!(command, Command::Moved(_)));
        out
    }

    #[test]
    fn many_losses_to_one_cause_are_recorded_once() {
        let [first, second] = [CauseId::from_index(1), CauseId::from_index(2)];
        let inputs = [Input::Dropped(first), Input::Arrived, Input::Dropped(first), Input::Dropped(second)];
        assert_eq!(run(&inputs), [Command::RecordLoss(first), Command::RecordLoss(second)]);
    }

    #[test]
    fn giving_up_on_a_peer_that_was_declared_dead_is_no_error() {
        assert_eq!(run(&[Input::GiveUp { is_peer_declared: true }]), []);
        assert_eq!(run(&[Input::GiveUp { is_peer_declared: false }]), [Command::ReportUnreachable]);
    }

    #[test]
    fn timers_stop_only_after_a_whole_deadline_in_which_nothing_else_could_happen() {
        let mut livelock = Livelock::default();
        let mut stops = |seconds, is_alone| {
            livelock.stops_timer(Time::LAUNCH + Span::secs(seconds), is_alone, Span::secs(60))
        };
        assert!(!stops(0, true) && !stops(100, false) && !stops(200, true) && !stops(260, true));
        assert!(stops(261, true));
        livelock.progressed();
        assert!(!livelock.stops_timer(Time::LAUNCH + Span::secs(262), true, Span::secs(60)));
    }
}
