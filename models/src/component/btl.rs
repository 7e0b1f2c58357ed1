//! Open MPI's tcp BTL. It connects at the first send, queues fragments meanwhile, and prints most of its errors
//! and goes on.

use rankfall_sim::{CauseId, Delay, Span};
use serde::Deserialize;

use super::connection::{Command, Connection, Crossing, Device, Error, Info, Input, OnConnectError};
use super::settings::{Channel, Reaction, delay};
use super::tcp::{self, Socket};
use crate::event::Refusal;
use crate::spec::Signal;
use crate::table::{Current, States, Table, shift, states};
use crate::{Bytes, Resource};

states! {
    pub enum State {
        Closed => [Connecting, Accepting],
        Connecting => [ConnectAck, Connected, Closed, Failed],
        /// It has said who it is, and waits to hear the same of the peer.
        ConnectAck => [Connected, Closed, Failed],
        Accepting => [Connected, Closed],
        Connected => [Closed, Failed],
        Failed => [],
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub channel: Channel,
    /// ob1's, which the variables count in every BTL's eager limit.
    pub header: Bytes,
    pub descriptors: u64,
    #[serde(deserialize_with = "delay")]
    pub looks_after: Delay,
    /// Whether a request that crosses this end's own needs a second socket for a moment.
    pub crossing_costs: bool,
    #[serde(flatten)]
    pub connect: OnConnectError,
    #[serde(flatten)]
    pub socket: tcp::Settings,
    /// A message is sent on a socket that has been reset.
    pub on_broken_send: Reaction,
    /// Whether it writes without `MSG_NOSIGNAL`.
    pub raises_sigpipe: bool,
}

impl Settings {
    /// Under ULFM a lost socket fails nothing by itself: the launcher's news of the peer does.
    pub fn tolerate_lost_peers(&mut self) {
        let (connect, socket) = (&mut self.connect, &mut self.socket);
        let of_connects = [&mut connect.on_refused, &mut connect.on_unanswered, &mut connect.on_unreachable];
        let of_sockets = [&mut socket.on_reset, &mut socket.on_timeout, &mut self.on_broken_send];
        of_connects.into_iter().chain(of_sockets).for_each(|reaction| *reaction = Reaction::Log);
    }
}

#[derive(Default)]
pub struct Btl {
    state: Current<State>,
    socket: Socket,
    unread_close: Option<UnreadClose>,
}

/// The peer has closed, and no poll has seen that yet. The first write draws a reset, and the second meets it.
#[derive(Clone, Copy)]
struct UnreadClose {
    cause: CauseId,
    has_written: bool,
}

impl Connection for Btl {
    type Settings = Settings;
    const TABLE: &'static Table = &State::TABLE;

    fn info(&Settings { channel, descriptors, looks_after, .. }: &Settings) -> Info {
        Info {
            device: Device::Interface,
            channel,
            descriptors,
            memory: Bytes::ZERO,
            looks_after,
            crossing: Crossing::Lower,
        }
    }

    fn is_connected(&self) -> bool {
        self.state.get() == State::Connected && self.unread_close.is_none()
    }

    fn handle(&mut self, settings: &Settings, input: Input, out: &mut Vec<Command>) {
        use State::*;
        let second_socket = [(Resource::Descriptors, settings.crossing_costs.into()), (Resource::Pinned, 0)];
        match (self.state.get(), input) {
            (Closed, Input::Send { .. }) => {
                shift!(self.state, Closed => Connecting, out);
                out.extend([Command::Hold { blocks: false }, Command::Connect(Socket::RESOURCES)]);
            }
            (Connecting | ConnectAck, Input::Send { .. }) => out.push(Command::Hold { blocks: false }),
            (Connected, Input::Send { reset: Some(Refusal { errno, cause }), .. }) => {
                shift!(self.state, Connected => Failed, out);
                self.socket.close(out);
                out.push(Command::Report(Error::Write(errno), cause, settings.on_broken_send));
            }
            (Connected, Input::PeerClosed(cause)) if settings.raises_sigpipe => {
                self.unread_close = Some(UnreadClose { cause, has_written: false });
            }
            (Connected, Input::Send { .. }) if let Some(close) = &mut self.unread_close => {
                let is_second = std::mem::replace(&mut close.has_written, true);
                out.extend(is_second.then_some(Command::Signal(Signal::Pipe, close.cause)));
            }

            (Connecting, Input::Opened(Ok(()))) => self.socket.opened(),
            (Connecting, Input::Opened(Err(Refusal { errno, cause }))) => {
                shift!(self.state, Connecting => Closed, out);
                out.push(Command::Report(Error::Connect(errno), cause, Reaction::Fail));
            }
            (state, Input::Dialed(Ok(()))) => {
                if state == Connecting {
                    shift!(self.state, Connecting => ConnectAck, out);
                }
                out.push(Command::SendRequest);
            }
            (_, Input::Dialed(Err(Refusal { errno, cause }))) => {
                out.push(Command::FailAfter(Span::ZERO, errno, cause));
            }
            (Connecting | ConnectAck, Input::ConnectFailed(Refusal { errno, cause })) => {
                shift!(self.state, Connecting | ConnectAck => Closed, out);
                self.socket.close(out);
                out.push(Command::Report(Error::Connect(errno), cause, settings.connect.reaction(errno)));
            }
            (Connecting | ConnectAck, Input::Reply) => self.establish(out),

            (Closed, Input::Request) => {
                shift!(self.state, Closed => Accepting, out);
                out.push(Command::Accept(Socket::RESOURCES));
            }
            (Connecting | ConnectAck | Connected, Input::Request) => out.push(Command::Accept(second_socket)),
            (Accepting, Input::Accepted(Ok(()))) => {
                self.socket.opened();
                self.establish(out);
            }
            (Connecting | ConnectAck, Input::Accepted(Ok(()))) => {
                out.push(Command::Release(second_socket));
                self.establish(out);
            }
            (Connected, Input::Accepted(Ok(()))) => out.push(Command::Release(second_socket)),
            (state, Input::Accepted(Err(Refusal { errno, cause }))) => {
                if state == Accepting {
                    shift!(self.state, Accepting => Closed, out);
                }
                out.push(Command::Report(Error::Accept(errno), cause, Reaction::Log));
            }

            (Connecting | ConnectAck | Connected, Input::Broken(ending)) => {
                match tcp::is_close(ending.how) {
                    true => shift!(self.state, Connecting | ConnectAck | Connected => Closed, out),
                    false => shift!(self.state, Connecting | ConnectAck | Connected => Failed, out),
                }
                self.unread_close = None;
                self.socket.close(out);
                out.extend(settings.socket.read_error(ending));
            }
            (_, Input::BadBuffer(size, cause)) => out.push(settings.socket.bad_buffer(size, cause)),
            (_, Input::Close) => self.socket.close(out),
            (Connected, Input::Died { has_unread }) => out.push(tcp::hang_up(has_unread)),
            _ => {}
        }
    }
}

impl Btl {
    fn establish(&mut self, out: &mut Vec<Command>) {
        shift!(self.state, Connecting | ConnectAck | Accepting => Connected, out);
        out.push(Command::Established);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::component::testing::*;
    use crate::errno::Errno;

    fn btl() -> End<Btl> {
        End::new(Settings {
            channel: channel(),
            descriptors: 0,
            looks_after: Delay::default(),
            header: Bytes(56),
            crossing_costs: true,
            connect: on_connect_error(Reaction::Log),
            socket: tcp(),
            on_broken_send: Reaction::Log,
            raises_sigpipe: true,
        })
    }

    #[test]
    fn a_nonblocking_send_returns_before_there_is_a_connection() {
        assert_eq!(btl().feed(SEND)[0], Command::Hold { blocks: false });
    }

    #[test]
    fn a_request_that_crosses_needs_a_second_descriptor_for_a_moment() {
        let mut btl = btl();
        btl.feed(SEND);
        btl.has_room = false;
        let emfile = Command::Report(Error::Accept(Errno::TooManyFiles), CAUSE, Reaction::Log);
        assert_eq!(btl.feed(Input::Request).pop(), Some(emfile));
        btl.has_room = true;
        assert_eq!(btl.feed(Input::Request).pop(), Some(Command::Established));
        assert_eq!(btl.holds(Resource::Descriptors), 1);
    }

    #[test]
    fn a_write_to_a_reset_socket_is_printed_once_and_the_send_goes_on() {
        let mut btl = btl().accepted();
        let send = send_after_reset(Bytes(8));
        let printed = Command::Report(Error::Write(Errno::ConnectionReset), CAUSE, Reaction::Log);
        assert_eq!(btl.feed(send), [Command::Release(Socket::RESOURCES), printed]);
        assert_eq!(btl.feed(send), []);
    }

    #[test]
    fn the_second_write_to_a_peer_that_has_closed_raises_sigpipe_unless_a_poll_came_between() {
        for (polls, dies) in [(false, true), (true, false)] {
            let mut btl = btl().accepted();
            btl.feed(Input::PeerClosed(CAUSE));
            assert_eq!(btl.feed(SEND), []);
            if polls {
                btl.feed(broken(crate::event::Break::Fin));
            }
            assert_eq!(btl.feed(SEND).contains(&Command::Signal(Signal::Pipe, CAUSE)), dies);
        }
    }

    #[test]
    fn no_order_of_inputs_leaves_the_table_or_leaks() {
        explore(btl);
    }
}
