//! rxm: reliable datagrams over the connections of a core provider, which is tcp or verbs.
//!
//! It connects at the first send, and until then a send gives EAGAIN, which MPI retries without limit. The peer
//! accepts only while it is inside MPI. psm3 over sockets is taken to behave the same.

use rankfall_sim::{CauseId, Delay, Span};
use serde::Deserialize;

use crate::component::connection::{
    Command, Connection, Crossing, Device, Ending, Error, Info, Input, OnConnectError, Resources,
};
use crate::component::queue_pair::QueuePair;
use crate::component::settings::{Channel, Reaction, delay, span};
use crate::component::tcp::{self, Socket};
use crate::errno::Errno;
use crate::event::{Break, Refusal};
use crate::spec::Signal;
use crate::table::{Current, States, Table, shift, states};
use crate::{Bytes, Resource};

states! {
    pub enum State {
        Idle => [Requested, Accepting],
        Requested => [Connected, Idle, Shutdown],
        Accepting => [Connected, Idle],
        /// One that ends is freed at the next poll, and the next send starts again.
        Connected => [Idle, Shutdown],
        /// Nothing reconnects it.
        Shutdown => [],
    }
}

#[derive(Default)]
pub struct Rxm<C> {
    state: Current<State>,
    core: C,
}

/// The endpoint that a core provider gives rxm for one peer.
pub trait Core: Default {
    type Settings;

    fn info(settings: &Self::Settings) -> Info;
    fn on_connect_error(settings: &Self::Settings) -> &OnConnectError;
    fn resources(settings: &Self::Settings) -> Resources;
    fn opened(&mut self, out: &mut Vec<Command>);
    fn close(&mut self, settings: &Self::Settings, out: &mut Vec<Command>);
    /// Closes it, and puts the error in the completion queue.
    fn broken(&mut self, settings: &Self::Settings, ending: Ending, out: &mut Vec<Command>);
    /// Whether a connection that ends so can be made again.
    fn is_freed_by(how: Break) -> bool;
    /// A send meets a reset that no poll has seen yet. A synchronous one has no `size`, since it is never injected.
    fn send_after_reset(&mut self, settings: &Self::Settings, size: Option<Bytes>) -> Option<Command>;
    fn bad_buffer(settings: &Self::Settings, size: Bytes, cause: CauseId) -> Command;
    /// What the peer hears of this process's death.
    fn died(has_unread: bool) -> Option<Command>;
}

impl<C: Core> Connection for Rxm<C> {
    type Settings = C::Settings;
    const TABLE: &'static Table = &State::TABLE;

    fn info(settings: &C::Settings) -> Info {
        C::info(settings)
    }

    fn is_connected(&self) -> bool {
        self.state.get() == State::Connected
    }

    fn handle(&mut self, settings: &C::Settings, input: Input, out: &mut Vec<Command>) {
        use State::*;
        match (self.state.get(), input) {
            (Idle, Input::Send { .. }) => {
                out.push(Command::Hold { blocks: true });
                self.handle(settings, Input::Connect, out);
            }
            (Requested, Input::Send { .. }) => out.push(Command::Hold { blocks: true }),
            (Connected, Input::Send { size, is_synchronous, reset: Some(_) }) => {
                out.extend(self.core.send_after_reset(settings, Some(size).filter(|_| !is_synchronous)));
            }

            (Idle, Input::Connect) => {
                shift!(self.state, Idle => Requested, out);
                out.push(Command::Connect(C::resources(settings)));
            }
            (Requested, Input::Opened(Ok(()))) => self.core.opened(out),
            (Requested, Input::Opened(Err(Refusal { errno, cause }))) => {
                shift!(self.state, Requested => Idle, out);
                out.push(Command::Report(Error::Connect(errno), cause, Reaction::Fail));
            }
            (_, Input::Dialed(Ok(()))) => out.push(Command::SendRequest),
            (_, Input::Dialed(Err(Refusal { errno, cause }))) => {
                out.push(Command::FailAfter(Span::ZERO, errno, cause));
            }
            (Requested, Input::ConnectFailed(Refusal { errno, cause })) => {
                shift!(self.state, Requested => Idle, out);
                self.core.close(settings, out);
                let reaction = C::on_connect_error(settings).reaction(errno);
                out.extend((reaction == Reaction::Retry).then_some(Command::RetryOnChange));
                out.push(Command::Report(Error::Connect(errno), cause, reaction));
            }
            (Requested, Input::Reply | Input::Accepted(Ok(()))) => self.establish(out),

            (Idle, Input::Request) => {
                shift!(self.state, Idle => Accepting, out);
                out.push(Command::Accept(C::resources(settings)));
            }
            // Two requests have crossed, and share the endpoint that is there.
            (Requested | Connected, Input::Request) => {
                out.push(Command::Accept(C::resources(settings).map(|(resource, _)| (resource, 0))));
            }
            (Accepting, Input::Accepted(Ok(()))) => {
                self.core.opened(out);
                self.establish(out);
            }
            (Accepting, Input::Accepted(Err(Refusal { errno, cause }))) => {
                shift!(self.state, Accepting => Idle, out);
                out.push(Command::Report(Error::Accept(errno), cause, Reaction::Ignore));
            }

            (Requested | Connected, Input::Broken(ending)) => {
                match C::is_freed_by(ending.how) {
                    true => shift!(self.state, Requested | Connected => Idle, out),
                    false => shift!(self.state, Requested | Connected => Shutdown, out),
                }
                self.core.broken(settings, ending, out);
            }
            (_, Input::BadBuffer(size, cause)) => out.push(C::bad_buffer(settings, size, cause)),
            (_, Input::Close) => self.core.close(settings, out),
            (Connected, Input::Died { has_unread }) => out.extend(C::died(has_unread)),
            _ => {}
        }
    }
}

impl<C> Rxm<C> {
    fn establish(&mut self, out: &mut Vec<Command>) {
        shift!(self.state, Requested | Accepting => Connected, out);
        out.push(Command::Established);
    }
}

#[derive(Default)]
pub struct Tcp {
    socket: Socket,
    lost: Option<LostSend>,
}

/// What was written to a socket that had been reset. The next poll deals with it.
#[derive(Clone, Copy)]
enum LostSend {
    /// It has no completion of its own.
    Injected,
    Awaited,
    /// An inject before it has taken the socket's error.
    AwaitedAfterInject,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TcpSettings {
    pub channel: Channel,
    /// Whether the variables for rxm's sizes change its eager limit.
    pub is_tunable: bool,
    pub checks_subnet: bool,
    pub descriptors: u64,
    /// Its buffers in each rank.
    pub memory: Bytes,
    #[serde(deserialize_with = "delay")]
    pub looks_after: Delay,
    #[serde(flatten)]
    pub connect: OnConnectError,
    #[serde(flatten)]
    pub socket: tcp::Settings,
    /// The largest message whose send is done at once, and the reaction when a reset has lost one.
    pub injects_up_to: Bytes,
    pub on_lost_inject: Reaction,
}

impl Core for Tcp {
    type Settings = TcpSettings;

    fn info(&TcpSettings { channel, descriptors, memory, looks_after, .. }: &TcpSettings) -> Info {
        Info {
            device: Device::Interface,
            channel,
            descriptors,
            memory,
            looks_after,
            crossing: Crossing::Higher,
        }
    }

    fn on_connect_error(settings: &TcpSettings) -> &OnConnectError {
        &settings.connect
    }

    fn resources(_: &TcpSettings) -> Resources {
        Socket::RESOURCES
    }

    fn opened(&mut self, _: &mut Vec<Command>) {
        self.socket.opened();
    }

    fn close(&mut self, _: &TcpSettings, out: &mut Vec<Command>) {
        self.socket.close(out);
    }

    fn broken(&mut self, settings: &TcpSettings, ending: Ending, out: &mut Vec<Command>) {
        self.socket.close(out);
        let errno =
            if ending.how == Break::Aborted { Errno::ConnectionAborted } else { Errno::ConnectionReset };
        let report = |errno, reaction| Some(Command::Report(Error::Write(errno), ending.cause, reaction));
        out.extend(match self.lost.take() {
            None => settings.socket.read_error(ending),
            Some(LostSend::Injected) => report(errno, settings.on_lost_inject),
            Some(LostSend::Awaited) => report(errno, Reaction::Fail),
            Some(LostSend::AwaitedAfterInject) => report(Errno::NotConnected, Reaction::Fail),
        });
    }

    fn is_freed_by(how: Break) -> bool {
        how != Break::TimedOut
    }

    fn send_after_reset(&mut self, settings: &TcpSettings, size: Option<Bytes>) -> Option<Command> {
        let is_injected = size.is_some_and(|size| size <= settings.injects_up_to);
        self.lost = Some(match (self.lost, is_injected) {
            (None, true) => LostSend::Injected,
            (None, false) => LostSend::Awaited,
            (Some(LostSend::Injected), false) if settings.on_lost_inject == Reaction::Ignore => {
                LostSend::AwaitedAfterInject
            }
            (Some(first), _) => first,
        });
        (!is_injected).then_some(Command::Hold { blocks: false })
    }

    fn bad_buffer(settings: &TcpSettings, size: Bytes, cause: CauseId) -> Command {
        settings.socket.bad_buffer(size, cause)
    }

    fn died(has_unread: bool) -> Option<Command> {
        Some(tcp::hang_up(has_unread))
    }
}

#[derive(Default)]
pub struct Verbs(QueuePair);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VerbsSettings {
    pub channel: Channel,
    pub descriptors: u64,
    /// The receive buffers of one connection.
    pub pinned_per_peer: Bytes,
    /// The time of one of a packet's eight tries.
    #[serde(deserialize_with = "span")]
    pub try_lasts: Span,
    #[serde(deserialize_with = "delay")]
    pub looks_after: Delay,
    #[serde(flatten)]
    pub connect: OnConnectError,
    /// A queue pair is put in error from outside, or runs out of retries.
    pub on_reset: Reaction,
    pub on_timeout: Reaction,
}

impl Core for Verbs {
    type Settings = VerbsSettings;

    fn info(&VerbsSettings { channel, descriptors, looks_after, try_lasts, .. }: &VerbsSettings) -> Info {
        let device = Device::Adapter { timeout: try_lasts, tries: 8 };
        Info { device, channel, descriptors, memory: Bytes::ZERO, looks_after, crossing: Crossing::Higher }
    }

    fn on_connect_error(settings: &VerbsSettings) -> &OnConnectError {
        &settings.connect
    }

    fn resources(settings: &VerbsSettings) -> Resources {
        [(Resource::QueuePairs, 1), (Resource::Pinned, settings.pinned_per_peer.0)]
    }

    fn opened(&mut self, out: &mut Vec<Command>) {
        self.0.connect(out);
    }

    fn close(&mut self, settings: &VerbsSettings, out: &mut Vec<Command>) {
        if self.0.exists() {
            self.0.destroy(out);
            out.push(Command::Release(Self::resources(settings)));
        }
    }

    fn broken(&mut self, settings: &VerbsSettings, ending: Ending, out: &mut Vec<Command>) {
        self.0.fail(out);
        self.close(settings, out);
        let reaction = if ending.how == Break::TimedOut { settings.on_timeout } else { settings.on_reset };
        out.push(Command::Report(Error::RetriesExceeded, ending.cause, reaction));
    }

    fn is_freed_by(how: Break) -> bool {
        tcp::is_close(how)
    }

    fn send_after_reset(&mut self, _: &VerbsSettings, _: Option<Bytes>) -> Option<Command> {
        None
    }

    fn bad_buffer(_: &VerbsSettings, _: Bytes, cause: CauseId) -> Command {
        Command::Signal(Signal::Segv, cause)
    }

    /// A destroyed queue pair says nothing.
    fn died(_: bool) -> Option<Command> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::component::testing::*;

    fn over_tcp(connect: Reaction) -> End<Rxm<Tcp>> {
        End::new(TcpSettings {
            channel: channel(),
            is_tunable: true,
            checks_subnet: false,
            memory: Bytes::ZERO,
            descriptors: 4,
            looks_after: Delay::default(),
            connect: on_connect_error(connect),
            socket: tcp(),
            injects_up_to: Bytes(64),
            on_lost_inject: Reaction::Ignore,
        })
    }

    fn over_verbs() -> End<Rxm<Verbs>> {
        End::new(VerbsSettings {
            channel: channel(),
            descriptors: 4,
            pinned_per_peer: Bytes::mib(2),
            try_lasts: Span::secs(2),
            looks_after: Delay::default(),
            connect: on_connect_error(Reaction::Fail),
            on_reset: Reaction::Ignore,
            on_timeout: Reaction::Fail,
        })
    }

    #[test]
    fn the_first_send_connects_and_blocks_until_the_peer_accepts() {
        let mut rxm = over_tcp(Reaction::Fail);
        assert_eq!(rxm.feed(SEND), [Command::Hold { blocks: true }, Command::Connect(Socket::RESOURCES)]);
        assert_eq!(rxm.feed(Input::Dialed(Ok(()))), [Command::SendRequest]);
        assert_eq!(rxm.feed(Input::Reply), [Command::Established]);
    }

    #[test]
    fn requests_that_cross_share_one_socket() {
        let mut rxm = over_tcp(Reaction::Fail);
        rxm.feed(SEND);
        assert!(rxm.feed(Input::Request).contains(&Command::Established));
        assert_eq!((rxm.feed(Input::Reply), rxm.holds(Resource::Descriptors)), (vec![], 1));
    }

    #[test]
    fn a_refused_connect_frees_its_socket_and_is_retried_only_if_the_release_does() {
        for (reaction, retries) in [(Reaction::Fail, false), (Reaction::Retry, true)] {
            let mut rxm = over_tcp(reaction);
            rxm.feed(SEND);
            let commands = rxm.feed(Input::ConnectFailed(refusal(Errno::Refused)));
            assert!(commands.contains(&Command::Report(Error::Connect(Errno::Refused), CAUSE, reaction)));
            assert_eq!(
                (commands.contains(&Command::RetryOnChange), rxm.holds(Resource::Descriptors)),
                (retries, 0)
            );
        }
    }

    #[test]
    fn a_connection_that_was_closed_or_reset_is_made_again_and_one_that_timed_out_is_not() {
        for (how, reconnects) in [(Break::Fin, true), (Break::Reset, true), (Break::TimedOut, false)] {
            let mut rxm = over_tcp(Reaction::Fail).accepted();
            rxm.feed(broken(how));
            assert_eq!(rxm.feed(SEND).contains(&Command::Connect(Socket::RESOURCES)), reconnects);
        }
    }

    #[test]
    fn a_send_that_meets_a_reset_is_reported_by_the_next_poll() {
        let (small, large) = (Bytes(64), Bytes(65));
        for (sizes, errno, reaction) in [
            (&[small][..], Errno::ConnectionReset, Reaction::Ignore),
            (&[large], Errno::ConnectionReset, Reaction::Fail),
            (&[small, large], Errno::NotConnected, Reaction::Fail),
        ] {
            let mut rxm = over_tcp(Reaction::Fail).accepted();
            for &size in sizes {
                assert_eq!(rxm.feed(send_after_reset(size)).is_empty(), size == small);
            }
            let report = Command::Report(Error::Write(errno), CAUSE, reaction);
            assert_eq!(rxm.feed(broken(Break::Reset)).pop(), Some(report));
        }
    }

    #[test]
    fn over_verbs_a_peer_costs_a_queue_pair_and_pinned_buffers_until_its_retries_run_out() {
        let mut rxm = over_verbs().accepted();
        assert_eq!((rxm.holds(Resource::QueuePairs), rxm.holds(Resource::Pinned)), (1, 2 << 20));
        assert!(rxm.feed(broken(Break::TimedOut)).contains(&Command::Report(
            Error::RetriesExceeded,
            CAUSE,
            Reaction::Fail
        )));
        assert_eq!((rxm.holds(Resource::QueuePairs), rxm.holds(Resource::Pinned)), (0, 0));
    }

    #[test]
    fn a_death_is_heard_over_tcp_and_not_over_verbs() {
        let died = Input::Died { has_unread: false };
        assert_eq!(over_tcp(Reaction::Fail).accepted().feed(died), [Command::HangUp(Break::Fin)]);
        assert_eq!(over_verbs().accepted().feed(died), []);
    }

    #[test]
    fn no_order_of_inputs_leaves_the_table_or_leaks() {
        explore(|| over_tcp(Reaction::Retry));
        explore(over_verbs);
    }
}
