//! One end of a TCP stream, as a part of a component's connection.

use rankfall_sim::CauseId;
use serde::Deserialize;

use super::connection::{Command, Ending, Error, Resources};
use super::settings::Reaction;
use crate::errno::Errno;
use crate::event::Break;
use crate::spec::Signal;
use crate::{Bytes, Resource};

/// How a component treats the errors of its sockets.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Settings {
    /// The peer closed in the middle of a message.
    pub on_cut: Reaction,
    /// The peer closed between messages, with data unread.
    pub on_unread: Reaction,
    pub on_reset: Reaction,
    pub on_timeout: Reaction,
    /// The largest message that is copied on its way to the socket, and then forgotten.
    pub copies_up_to: Bytes,
    /// The kernel meets an unmapped page in a larger one.
    pub on_bad_buffer: Reaction,
}

impl Settings {
    /// What a read from a broken stream gives. An end of file between messages is no error.
    pub(crate) fn read_error(&self, Ending { how, cause, is_mid_message }: Ending) -> Option<Command> {
        let on_reset = match self.on_reset {
            Reaction::Ignore if is_mid_message => self.on_cut,
            reaction => reaction,
        };
        let (errno, reaction) = match how {
            Break::Fin | Break::Unread if is_mid_message => (Errno::NotConnected, self.on_cut),
            Break::Fin => return None,
            Break::Unread => (Errno::ConnectionReset, self.on_unread),
            Break::Reset => (Errno::ConnectionReset, on_reset),
            Break::Aborted => (Errno::ConnectionAborted, on_reset),
            Break::TimedOut => (Errno::TimedOut, self.on_timeout),
        };
        Some(Command::Report(Error::Disconnected(errno), cause, reaction))
    }

    /// A rank that copies from a hole gets SIGSEGV. One that hands the buffer to its socket gets EFAULT.
    pub(crate) fn bad_buffer(&self, size: Bytes, cause: CauseId) -> Command {
        match size > self.copies_up_to {
            true => Command::Report(Error::Write(Errno::BadAddress), cause, self.on_bad_buffer),
            false => Command::Signal(Signal::Segv, cause),
        }
    }
}

#[derive(Default)]
pub(crate) struct Socket {
    is_open: bool,
}

impl Socket {
    pub const RESOURCES: Resources = [(Resource::Descriptors, 1), (Resource::Pinned, 0)];

    pub fn opened(&mut self) {
        self.is_open = true;
    }

    pub fn close(&mut self, out: &mut Vec<Command>) {
        if std::mem::take(&mut self.is_open) {
            out.push(Command::Release(Self::RESOURCES));
        }
    }
}

/// Linux closes a dead process's socket with a FIN, or with a RST if data lay unread in it.
pub(crate) fn hang_up(has_unread: bool) -> Command {
    Command::HangUp(if has_unread { Break::Unread } else { Break::Fin })
}

/// Whether the peer closed it, so that a new connect may work.
pub(crate) fn is_close(how: Break) -> bool {
    matches!(how, Break::Fin | Break::Unread)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::component::testing::{CAUSE, tcp};

    fn read(settings: Settings, how: Break, is_mid_message: bool) -> Option<(Error, Reaction)> {
        match settings.read_error(Ending { how, cause: CAUSE, is_mid_message })? {
            Command::Report(error, _, reaction) => Some((error, reaction)),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn an_end_of_file_is_an_error_only_in_the_middle_of_a_message() {
        assert_eq!(read(tcp(), Break::Fin, false), None);
        assert_eq!(
            read(tcp(), Break::Fin, true),
            Some((Error::Disconnected(Errno::NotConnected), Reaction::Fail))
        );
    }

    #[test]
    fn a_reset_that_is_ignored_still_fails_the_message_that_it_cuts() {
        let reset = Error::Disconnected(Errno::ConnectionReset);
        assert_eq!(read(tcp(), Break::Reset, false), Some((reset, Reaction::Ignore)));
        assert_eq!(read(tcp(), Break::Reset, true), Some((reset, Reaction::Fail)));
    }

    #[test]
    fn a_hole_kills_the_rank_that_copies_and_fails_the_write_that_does_not() {
        assert_eq!(tcp().bad_buffer(Bytes::kib(1), CAUSE), Command::Signal(Signal::Segv, CAUSE));
        let efault = Command::Report(Error::Write(Errno::BadAddress), CAUSE, Reaction::Ignore);
        assert_eq!(tcp().bad_buffer(Bytes::kib(2), CAUSE), efault);
    }
}
