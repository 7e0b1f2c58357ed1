//! The sockets provider. It connects inside the first send, and sleeps after each try that fails.

use rankfall_sim::{Delay, Span};
use serde::Deserialize;

use crate::Bytes;
use crate::component::connection::{
    Command, Connection, Crossing, Device, Error, Info, Input, OnConnectError,
};
use crate::component::settings::{Channel, Reaction, span};
use crate::component::tcp::{self, Socket};
use crate::errno::Errno;
use crate::event::Refusal;
use crate::table::{Current, States, Table, shift, states};

states! {
    pub enum State {
        Idle => [Connecting, Accepting],
        Connecting => [Sleeping, Connected, Idle, Broken],
        /// After a try that failed.
        Sleeping => [Connected, Idle, Broken],
        Accepting => [Connected, Idle],
        Connected => [Idle, Broken],
        Broken => [],
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub channel: Channel,
    pub descriptors: u64,
    /// How often a connect is tried before it fails a send, and the sleep after each failure.
    pub tries: u32,
    #[serde(deserialize_with = "span")]
    pub pause: Span,
    /// Whether every failed connect is reported as ENOENT.
    pub hides_errno: bool,
    #[serde(flatten)]
    pub connect: OnConnectError,
    #[serde(flatten)]
    pub socket: tcp::Settings,
}

#[derive(Default)]
pub struct Sockets {
    state: Current<State>,
    socket: Socket,
    failed_tries: u32,
}

impl Connection for Sockets {
    type Settings = Settings;
    const TABLE: &'static Table = &State::TABLE;

    /// A thread of its own watches the sockets, so nothing waits to be looked at.
    fn info(&Settings { channel, descriptors, .. }: &Settings) -> Info {
        Info {
            device: Device::Interface,
            channel,
            descriptors,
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
            (Idle, Input::Send { .. }) => {
                out.push(Command::Hold { blocks: true });
                self.connect(out);
            }
            (Connecting | Sleeping, Input::Send { .. }) => out.push(Command::Hold { blocks: true }),

            (Connecting, Input::Opened(Ok(()))) => self.socket.opened(),
            (Connecting, Input::Opened(Err(Refusal { errno, cause }))) => {
                shift!(self.state, Connecting => Idle, out);
                out.push(Command::Report(Error::Connect(errno), cause, Reaction::Fail));
            }
            (_, Input::Dialed(Ok(()))) => out.push(Command::SendRequest),
            (Connecting, Input::Dialed(Err(Refusal { errno, cause }))) => {
                shift!(self.state, Connecting => Sleeping, out);
                out.push(Command::FailAfter(settings.pause, errno, cause));
            }
            (Connecting | Sleeping, Input::ConnectFailed(refusal)) => self.try_again(settings, refusal, out),
            (Connecting | Sleeping, Input::Reply | Input::Accepted(Ok(()))) => self.establish(out),

            (Idle, Input::Request) => {
                shift!(self.state, Idle => Accepting, out);
                out.push(Command::Accept(Socket::RESOURCES));
            }
            (Connecting | Sleeping | Connected, Input::Request) => {
                out.push(Command::Accept(Socket::RESOURCES.map(|(resource, _)| (resource, 0))));
            }
            (Accepting, Input::Accepted(Ok(()))) => {
                self.socket.opened();
                self.establish(out);
            }
            (Accepting, Input::Accepted(Err(Refusal { errno, cause }))) => {
                shift!(self.state, Accepting => Idle, out);
                out.push(Command::Report(Error::Accept(errno), cause, Reaction::Ignore));
            }

            (Connecting | Sleeping | Connected, Input::Broken(ending)) => {
                match tcp::is_close(ending.how) {
                    true => shift!(self.state, Connecting | Sleeping | Connected => Idle, out),
                    false => shift!(self.state, Connecting | Sleeping | Connected => Broken, out),
                }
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

impl Sockets {
    fn connect(&mut self, out: &mut Vec<Command>) {
        shift!(self.state, Idle => Connecting, out);
        out.push(Command::Connect(Socket::RESOURCES));
    }

    fn try_again(&mut self, settings: &Settings, Refusal { errno, cause }: Refusal, out: &mut Vec<Command>) {
        shift!(self.state, Connecting | Sleeping => Idle, out);
        self.socket.close(out);
        self.failed_tries = self.failed_tries.saturating_add(1);
        let reaction = settings.connect.reaction(errno);
        if reaction == Reaction::Fail && self.failed_tries < settings.tries {
            return self.connect(out);
        }
        let errno = if settings.hides_errno { Errno::NoSuchFile } else { errno };
        out.push(Command::Report(Error::Connect(errno), cause, reaction));
    }

    fn establish(&mut self, out: &mut Vec<Command>) {
        shift!(self.state, Connecting | Sleeping | Accepting => Connected, out);
        out.push(Command::Established);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::component::testing::*;

    fn sockets() -> End<Sockets> {
        End::new(Settings {
            channel: channel(),
            descriptors: 11,
            tries: 5,
            pause: Span::secs(10),
            hides_errno: true,
            connect: OnConnectError { on_unanswered: Reaction::Ignore, ..on_connect_error(Reaction::Fail) },
            socket: tcp(),
        })
    }

    /// The last command of a try that fails so.
    fn fail(sockets: &mut End<Sockets>, errno: Errno) -> Option<Command> {
        let sleep = sockets.feed(Input::Dialed(Err(refusal(errno))));
        assert_eq!(sleep, [Command::FailAfter(Span::secs(10), errno, CAUSE)]);
        sockets.feed(Input::ConnectFailed(refusal(errno))).pop()
    }

    #[test]
    fn a_refused_send_fails_with_enoent_after_five_tries_and_five_sleeps() {
        let mut sockets = sockets();
        sockets.feed(SEND);
        for _ in 0..4 {
            assert_eq!(fail(&mut sockets, Errno::Refused), Some(Command::Connect(Socket::RESOURCES)));
        }
        let enoent = Command::Report(Error::Connect(Errno::NoSuchFile), CAUSE, Reaction::Fail);
        assert_eq!(fail(&mut sockets, Errno::Refused), Some(enoent));
    }

    #[test]
    fn a_try_that_gets_no_answer_is_the_last_and_fails_nothing() {
        let mut sockets = sockets();
        sockets.feed(SEND);
        assert!(matches!(fail(&mut sockets, Errno::TimedOut), Some(Command::Report(.., Reaction::Ignore))));
    }

    #[test]
    fn a_peer_that_connects_during_the_sleep_ends_the_tries() {
        let mut sockets = sockets();
        sockets.feed(SEND);
        sockets.feed(Input::Dialed(Err(refusal(Errno::Refused))));
        assert!(sockets.feed(Input::Request).contains(&Command::Established));
        assert_eq!(sockets.feed(Input::ConnectFailed(refusal(Errno::Refused))), []);
    }

    #[test]
    fn no_order_of_inputs_leaves_the_table_or_leaks() {
        explore(sockets);
    }
}
