//! An endpoint of UCX's tcp transport. It is connected once, in `MPI_Init`, and its worker holds the socket.
//!
//! A connect that works there takes no time worth an event, so an endpoint that has carried nothing is taken to be
//! connected, and gets its machine at its first message.

use rankfall_sim::{Delay, Span};
use serde::Deserialize;

use crate::Bytes;
use crate::component::connection::{
    Command, Connection, Crossing, Device, Error, Info, Input, OnConnectError,
};
use crate::component::settings::{Channel, Reaction};
use crate::component::tcp::{self, Socket};
use crate::event::Refusal;
use crate::table::{Current, States, Table, shift, states};

states! {
    pub enum State {
        Unused => [Connecting, Connected],
        Connecting => [Connected, Unused, Failed],
        /// It connects to its peer even if the peer has connected to it.
        Connected => [Connecting, Failed],
        Failed => [],
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub channel: Channel,
    #[serde(flatten)]
    pub connect: OnConnectError,
    #[serde(flatten)]
    pub socket: tcp::Settings,
    /// A message is sent on a socket that has been reset: `fail`, `segv` or `ignore`.
    pub on_broken_send: Reaction,
}

#[derive(Default)]
pub struct Endpoint {
    state: Current<State>,
}

impl Connection for Endpoint {
    type Settings = Settings;
    const TABLE: &'static Table = &State::TABLE;

    fn info(&Settings { channel, .. }: &Settings) -> Info {
        Info {
            device: Device::Interface,
            channel,
            descriptors: 0,
            memory: Bytes::ZERO,
            looks_after: Delay::default(),
            crossing: Crossing::Either,
        }
    }

    fn is_connected(&self) -> bool {
        self.state.get() == State::Connected
    }

    fn handle(&mut self, settings: &Settings, input: Input, out: &mut Vec<Command>) {
        use State::*;
        match (self.state.get(), input) {
            (_, Input::Send { reset: Some(reset), .. }) if settings.on_broken_send == Reaction::Fail => {
                out.push(Command::Refuse(Error::Write(reset.errno), reset.cause));
            }
            (_, Input::Send { reset: Some(reset), .. }) if settings.on_broken_send == Reaction::Segv => {
                out.push(Command::Report(Error::Write(reset.errno), reset.cause, Reaction::Segv));
            }
            (Unused, Input::Send { .. }) => {
                shift!(self.state, Unused => Connected, out);
                out.push(Command::RequestAtOnce);
            }
            (Connecting, Input::Send { .. }) => out.push(Command::Hold { blocks: true }),
            // While it is connecting, its own connect may yet fail.
            (Unused, Input::Request) => shift!(self.state, Unused => Connected, out),

            (Unused | Connected, Input::Connect) => {
                shift!(self.state, Unused | Connected => Connecting, out);
                out.push(Command::Connect(Socket::RESOURCES.map(|(resource, _)| (resource, 0))));
            }
            (state, Input::Dialed(Ok(()))) => {
                if state != Failed {
                    shift!(self.state, Unused | Connecting | Connected => Connected, out);
                }
                out.extend([Command::RequestAtOnce, Command::Established, Command::WiredUp]);
            }
            (_, Input::Dialed(Err(Refusal { errno, cause }))) => {
                out.push(Command::FailAfter(Span::ZERO, errno, cause));
            }
            (Connecting, Input::ConnectFailed(Refusal { errno, cause })) => {
                shift!(self.state, Connecting => Unused, out);
                out.push(Command::Report(Error::Connect(errno), cause, settings.connect.reaction(errno)));
            }

            (Connecting | Connected, Input::Broken(ending)) => {
                shift!(self.state, Connecting | Connected => Failed, out);
                out.extend(settings.socket.read_error(ending));
            }
            (_, Input::BadBuffer(size, cause)) => out.push(settings.socket.bad_buffer(size, cause)),
            (Connected, Input::Died { has_unread }) => out.push(tcp::hang_up(has_unread)),
            _ => {}
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::component::testing::*;
    use crate::errno::Errno;
    use crate::event::Break;

    pub fn settings() -> Settings {
        let connect = on_connect_error(Reaction::Fail);
        Settings { channel: channel(), connect, socket: tcp(), on_broken_send: Reaction::Fail }
    }

    fn endpoint() -> End<Endpoint> {
        End::new(settings())
    }

    #[test]
    fn the_first_send_waits_for_nothing() {
        assert_eq!(endpoint().feed(SEND), [Command::RequestAtOnce]);
    }

    #[test]
    fn its_own_connect_fails_init_though_the_peer_has_connected() {
        let mut endpoint = endpoint();
        endpoint.feed(Input::Connect);
        endpoint.feed(Input::Request);
        let refused = Command::Report(Error::Connect(Errno::Refused), CAUSE, Reaction::Fail);
        assert_eq!(endpoint.feed(Input::ConnectFailed(refusal(Errno::Refused))), [refused]);
    }

    #[test]
    fn it_never_connects_a_second_time() {
        let mut endpoint = endpoint().accepted();
        endpoint.feed(broken(Break::Fin));
        assert_eq!(endpoint.feed(SEND), []);
    }

    #[test]
    fn no_order_of_inputs_leaves_the_table_or_leaks() {
        explore(endpoint);
    }
}
