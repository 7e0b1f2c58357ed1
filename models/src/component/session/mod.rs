//! Sessions: numbered frames, acknowledged, and replayed over whichever network works.
//!
//! A session is one direction between two ranks, and its sender pays for its path. A thread of its own drives it, so
//! it acknowledges and retries while the rank computes.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use rankfall_sim::{Span, Time};
use serde::Deserialize;
use smallvec::SmallVec;

use super::connection::Resources;
use super::settings::{Channel, span};
use super::tcp::Socket;
use crate::event::{Packet, Sequence};
use crate::planted::{Bug, Planted};
use crate::spec::{Medium, Point};
use crate::table::{Current, Move, shift, states};
use crate::{Bytes, NetworkId, Resource};

states! {
    pub enum State {
        Closed => [Dialing],
        Dialing => [Open, Closed, GivenUp],
        Open => [Dialing, Closed],
        GivenUp => [],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub channel: Channel,
    /// How long past its due time an acknowledgement is awaited, and the longest pause between dials.
    #[serde(deserialize_with = "span")]
    pub timeout: Span,
    #[serde(deserialize_with = "span")]
    pub longest_pause: Span,
    /// How long it tries with no progress before it gives up.
    #[serde(deserialize_with = "span")]
    pub lease: Span,
    pub pinned_per_queue_pair: Bytes,
}

/// What a session knows besides its input.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub settings: &'a Settings,
    pub planted: Planted,
    pub now: Time,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Input {
    Send(Packet, Bytes),
    /// The answer to [`Command::Transmit`]: when the last of the frames should arrive.
    Transmitted {
        due: Time,
        is_replay: bool,
    },
    Timer,
    /// The answers to [`Command::Probe`]. A refusal may name the resource that is lacking.
    Connected,
    Refused(Option<Resource>),
    /// A frame or an acknowledgement has been lost. That only holds back the timer, which is what notices.
    Lost,
    Reset,
    /// Every frame before this one has arrived.
    Acknowledgement(Sequence),
    /// At the receiver.
    Frame(Sequence),
    /// The sender is finalizing, or its peer has been declared dead.
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Command {
    Moved(Move),
    Passed(Point),
    SetTimer(Time),
    /// Find out whether the present path takes a connection, and whether there is room for these.
    Probe(Resources),
    Acquire(Resources),
    Release(Resources),
    /// Send the unacknowledged frames from this one on.
    Transmit {
        from: Sequence,
        is_replay: bool,
    },
    /// Frames are getting through.
    Progress,
    GiveUp(Option<Resource>),
    /// At the receiver: every frame before this one has arrived.
    Acknowledge(Sequence),
    HandOver(Packet),
    /// The same for a packet that has been handed over before.
    HandOverAgain,
}

#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub network: NetworkId,
    pub medium: Medium,
    pub latency: Span,
}

pub(crate) struct Session {
    state: Current<State>,
    /// The best first.
    paths: SmallVec<[Path; 2]>,
    /// How many paths it has left; that picks the next.
    tries: usize,
    unacknowledged: VecDeque<Frame>,
    first_unacknowledged: Sequence,
    /// The receiver's side: the frame that it takes next.
    expected: Sequence,
    /// When the next dial is made, or the last frame's acknowledgement is overdue.
    deadline: Time,
    timer: Option<Time>,
    outage: Option<Outage>,
    is_stalled: bool,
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
    pub fn new(mut paths: SmallVec<[Path; 2]>, planted: Planted) -> Self {
        paths.truncate(if planted.has(Bug::NoFailover) { 1 } else { usize::MAX });
        Self {
            state: Current::default(),
            paths,
            tries: 0,
            unacknowledged: VecDeque::new(),
            first_unacknowledged: Sequence::default(),
            expected: Sequence::default(),
            deadline: Time::NEVER,
            timer: None,
            outage: None,
            is_stalled: false,
        }
    }

    /// The path that it is on, or is dialing.
    pub fn path(&self) -> Option<Path> {
        self.paths.get(self.tries.checked_rem(self.paths.len())?).copied()
    }

    pub fn is_open(&self) -> bool {
        self.state.get() == State::Open
    }

    /// The unacknowledged frames from one on, with their sizes.
    pub fn frames(&self, from: Sequence) -> impl Iterator<Item = (Sequence, Bytes)> {
        let skipped = from.0.saturating_sub(self.first_unacknowledged.0) as usize;
        self.unacknowledged
            .range(skipped..)
            .zip(from.0..)
            .map(|(frame, number)| (Sequence(number), frame.size))
    }

    pub fn is_idle(&self) -> bool {
        self.unacknowledged.is_empty()
    }

    #[inline]
    pub fn handle(&mut self, env: Env, input: Input, out: &mut Vec<Command>) {
        use State::*;
        match (self.state.get(), input) {
            (state, Input::Send(packet, size)) => {
                let from = Sequence(self.first_unacknowledged.0 + self.unacknowledged.len() as u32);
                self.unacknowledged.push_back(Frame { packet, size, was_handed_over: false });
                match state {
                    Closed => self.dial(env, Span::ZERO, out),
                    Open => out.push(Command::Transmit { from, is_replay: false }),
                    Dialing | GivenUp => {}
                }
            }
            (_, Input::Transmitted { due, is_replay }) => {
                self.await_acknowledgement(env, due, is_replay, out)
            }
            (_, Input::Timer) => self.take_timer(env, out),
            (Dialing, Input::Connected) => {
                shift!(self.state, Dialing => Open, out);
                self.replay(env, out);
            }
            (Dialing, Input::Refused(lacking)) => self.try_next_path(env, lacking, out),
            (_, Input::Lost) => self.is_stalled = true,
            (Open, Input::Reset) if env.planted.has(Bug::ReopenedUndialed) => {
                self.release_path(env, out);
                out.extend(
                    [Closed, Open]
                        .map(|to| self.state.set_unchecked(to))
                        .into_iter()
                        .flatten()
                        .map(Command::Moved),
                );
                self.replay(env, out);
            }
            (Open, Input::Reset) => self.dial(env, Span::ZERO, out),
            (_, Input::Acknowledgement(next)) if next > self.first_unacknowledged => {
                let count = (next.0 - self.first_unacknowledged.0) as usize;
                self.unacknowledged.drain(..count.min(self.unacknowledged.len()));
                (self.first_unacknowledged, self.outage, self.is_stalled) = (next, None, false);
                out.push(Command::Progress);
            }
            (_, Input::Frame(sequence)) => self.take_frame(env.planted, sequence, out),
            (Closed | Dialing | Open, Input::Close) => {
                self.release_path(env, out);
                shift!(self.state, Closed | Dialing | Open => Closed, out);
                self.unacknowledged = VecDeque::new();
            }
            _ => {}
        }
    }

    fn dial(&mut self, env: Env, pause: Span, out: &mut Vec<Command>) {
        self.leave_path(env, out);
        let Some(path) = self.path() else { return self.give_up(out) };
        self.wake_at(env.now + pause + path.latency * 2, out);
        out.push(Command::Passed(Point::ConnectionRequested));
    }

    /// Takes the new path, and sends all that is not known to have arrived.
    fn replay(&mut self, env: Env, out: &mut Vec<Command>) {
        out.extend(self.resources(env).map(Command::Acquire));
        out.push(Command::Passed(Point::Connected));
        out.push(Command::Transmit { from: self.first_unacknowledged, is_replay: true });
    }

    fn await_acknowledgement(&mut self, env: Env, due: Time, is_replay: bool, out: &mut Vec<Command>) {
        let overdue = due + self.path().map_or(Span::ZERO, |path| path.latency) + env.settings.timeout;
        if is_replay && self.tries > 0 && env.planted.has(Bug::TimerNeverArmed) {
            return;
        }
        if is_replay || self.unacknowledged.len() == 1 {
            self.wake_at(overdue, out);
        } else if !self.is_stalled {
            // Later frames do not put off an outage's next try.
            self.deadline = self.deadline.max(overdue);
        }
    }

    fn take_timer(&mut self, env: Env, out: &mut Vec<Command>) {
        if self.timer.take_if(|set| *set == env.now).is_none() {
            return;
        }
        match self.state.get() {
            _ if env.now < self.deadline => self.wake_at(self.deadline, out),
            State::Dialing => out.extend(self.resources(env).map(Command::Probe)),
            State::Open if !self.is_idle() => self.try_next_path(env, None, out),
            _ => {}
        }
    }

    fn try_next_path(&mut self, env: Env, lacking: Option<Resource>, out: &mut Vec<Command>) {
        self.leave_path(env, out);
        let outage = self.outage.get_or_insert(Outage { since: env.now, pause: Span::ZERO, lacking: None });
        outage.lacking = lacking.or(outage.lacking);
        if env.now - outage.since
            >= env.settings.lease / if env.planted.has(Bug::ShortLease) { 10 } else { 1 }
        {
            return self.give_up(out);
        }
        let pause = outage.pause;
        outage.pause = (pause * 2).max(Span::millis(1)).min(env.settings.longest_pause);
        self.tries += 1;
        self.dial(env, pause, out);
    }

    fn give_up(&mut self, out: &mut Vec<Command>) {
        shift!(self.state, Dialing => GivenUp, out);
        out.push(Command::GiveUp(self.outage.as_ref().and_then(|outage| outage.lacking)));
    }

    fn take_frame(&mut self, planted: Planted, sequence: Sequence, out: &mut Vec<Command>) {
        let (is_old, is_early) = (sequence < self.expected, sequence > self.expected);
        let is_next = sequence == self.expected || (is_early && planted.has(Bug::GapSkipped));
        if is_next {
            self.expected = Sequence(sequence.0 + 1);
        }
        if !(is_old && planted.has(Bug::LostAcknowledgement)) {
            out.push(Command::Acknowledge(self.expected));
        }
        // A frame on the wire is only its number, so the packet is read from the sender's copy.
        let place = sequence.0.checked_sub(self.first_unacknowledged.0);
        let Some(frame) = place.and_then(|place| self.unacknowledged.get_mut(place as usize)) else { return };
        let is_due = if planted.has(Bug::GapOvertaken) { !frame.was_handed_over } else { is_next };
        if is_due || (is_old && planted.has(Bug::ReplayedTwice)) {
            out.push(match std::mem::replace(&mut frame.was_handed_over, true) {
                true => Command::HandOverAgain,
                false => Command::HandOver(frame.packet),
            });
        }
    }

    /// A timer that is early only sets the next, so a busy session needs few.
    fn wake_at(&mut self, deadline: Time, out: &mut Vec<Command>) {
        self.deadline = deadline;
        if self.timer.is_none_or(|set| set > deadline) {
            self.timer = Some(deadline);
            out.push(Command::SetTimer(deadline));
        }
    }

    fn leave_path(&mut self, env: Env, out: &mut Vec<Command>) {
        if !env.planted.has(Bug::LeakedDescriptor) {
            self.release_path(env, out);
        }
        shift!(self.state, Closed | Dialing | Open => Dialing, out);
    }

    fn release_path(&self, env: Env, out: &mut Vec<Command>) {
        out.extend(self.resources(env).filter(|_| self.is_open()).map(Command::Release));
    }

    fn resources(&self, env: Env) -> Option<Resources> {
        Some(match self.path()?.medium {
            Medium::Ethernet => Socket::RESOURCES,
            _ => [(Resource::QueuePairs, 1), (Resource::Pinned, env.settings.pinned_per_queue_pair.0)],
        })
    }
}
