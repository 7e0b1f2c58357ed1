use std::collections::VecDeque;

use super::*;
use crate::component::testing::{CAUSE, channel, cma};

impl Commands for Vec<Command> {
    fn push(&mut self, command: Command) {
        Vec::push(self, command);
    }
}

fn by_copy() -> Protocol {
    Protocol { channel: channel(), cma: None, rdma: false, cells: Bytes::mib(9) }
}

fn by_rdma() -> Protocol {
    Protocol { rdma: true, cells: Bytes::ZERO, ..by_copy() }
}

fn by_cma(settings: cma::Settings) -> Protocol {
    Protocol { cma: Some(settings), ..by_copy() }
}

/// A message on a wire that loses nothing.
struct Transfer {
    message: Message,
    protocol: Protocol,
    size: Bytes,
    /// CMA fails from here on.
    readable: Bytes,
    commands: Vec<Command>,
}

impl Transfer {
    fn new(protocol: Protocol, size: Bytes, is_synchronous: bool) -> Self {
        Self { message: Message::new(is_synchronous), protocol, size, readable: size, commands: Vec::new() }
    }

    fn started(protocol: Protocol, size: Bytes) -> Self {
        Self::new(protocol, size, false).then(Input::Start { backlog: Bytes::ZERO })
    }

    /// Feeds an input, and all that follows from it.
    fn then(mut self, input: Input) -> Self {
        let mut inputs = VecDeque::from([input]);
        while let Some(input) = inputs.pop_front() {
            let start = self.commands.len();
            let env = Env { protocol: &self.protocol, size: self.size, planted: Planted::default() };
            self.message.handle(env, input, &mut self.commands);
            for &command in &self.commands[start..] {
                inputs.extend(
                    matches!(command, Command::Copy { is_last: true, .. }).then_some(Input::CopiedLast),
                );
                inputs.extend(self.answer(command));
            }
        }
        self
    }

    fn answer(&self, command: Command) -> Option<Input> {
        Some(match command {
            Command::Copy { is_eager: true, .. } => Input::Eager,
            Command::Copy { .. } | Command::Serve(_) => Input::Chunk,
            Command::Tell(Control::ClearToSend) => Input::ClearToSend,
            Command::Tell(Control::Fetch) | Command::FetchNext => Input::Fetch,
            Command::Tell(Control::Acknowledgement) => Input::Acknowledgement,
            Command::MakeRoom => Input::Room,
            Command::Pin => Input::Pinned,
            Command::ReadLater => Input::ReaderFree,
            Command::Read(piece) if piece.offset >= self.readable => {
                Input::Read(Err(Refusal { errno: Errno::BadAddress, cause: CAUSE }))
            }
            Command::Read(piece) if piece.end() > self.readable => {
                Input::Read(Ok((self.readable - piece.offset, Some(CAUSE))))
            }
            Command::Read(piece) => Input::Read(Ok((piece.length, None))),
            _ => return None,
        })
    }

    fn did(&self, command: Command) -> bool {
        self.commands.contains(&command)
    }

    /// Every byte has left once, and has been put in its own place. Gives the number of pieces.
    fn assert_whole(&self) -> u64 {
        let (mut filled, mut pieces, mut left) = (Bytes::ZERO, 0, None);
        for &command in &self.commands {
            match command {
                Command::Copy { piece, .. } | Command::Serve(piece) => left = Some(piece),
                Command::Place { piece, at } => {
                    assert_eq!((piece.offset, at, left.take().unwrap_or(piece)), (filled, filled, piece));
                    (filled, pieces) = (piece.end(), pieces + 1);
                }
                _ => {}
            }
        }
        assert_eq!((filled, self.commands.last()), (self.size, Some(&Command::Free)));
        assert!(self.did(Command::Done(Side::Sender)) && self.did(Command::Done(Side::Receiver)));
        pieces
    }
}

#[test]
fn every_protocol_moves_every_byte_to_its_place_in_at_most_sixteen_pieces() {
    for protocol in [by_copy(), by_rdma(), by_cma(cma())] {
        for size in [0, 1, 16 << 10, (16 << 10) + 1, 64 << 10, (64 << 10) + 1, 1_000_003, 3 << 30] {
            for is_synchronous in [false, true] {
                let start = Input::Start { backlog: Bytes::ZERO };
                let transfer = Transfer::new(protocol, Bytes(size), is_synchronous).then(start);
                assert!(transfer.then(Input::Matched).assert_whole() <= 16);
            }
        }
    }
}

#[test]
fn only_a_small_standard_send_finishes_before_it_is_matched() {
    let start = Input::Start { backlog: Bytes::ZERO };
    let is_sent =
        |size, is_synchronous| Transfer::new(by_copy(), size, is_synchronous).then(start).message.is_sent();
    assert_eq!(
        [is_sent(Bytes(8), false), is_sent(Bytes(8), true), is_sent(Bytes::mib(1), false)],
        [true, false, false]
    );
}

#[test]
fn an_eager_send_waits_while_its_receiver_has_no_room() {
    let (mut message, mut out) = (Message::new(false), Vec::new());
    let env = Env { protocol: &by_copy(), size: Bytes(8), planted: Planted::default() };
    message.handle(env, Input::Start { backlog: channel().room }, &mut out);
    assert!(out.iter().any(|command| matches!(command, Command::Copy { is_last: false, .. })));
    message.handle(env, Input::Eager, &mut out);
    message.handle(env, Input::Room, &mut out);
    assert!(out.contains(&Command::MakeRoom) && message.is_sent());
}

#[test]
fn rdma_unpins_both_buffers_and_an_eager_message_returns_its_cells() {
    let fetched = Transfer::started(by_rdma(), Bytes::mib(1)).then(Input::Matched);
    assert!(fetched.did(Command::Unpin(Side::Sender)) && fetched.did(Command::Unpin(Side::Receiver)));
    let copied = Transfer::started(by_copy(), Bytes::kib(40));
    assert!(
        copied.did(Command::TakeCells(Bytes::kib(40))) && copied.did(Command::ReturnCells(Bytes::kib(40)))
    );
}

#[test]
fn a_copy_takes_over_where_a_failed_read_stopped() {
    let mut transfer = Transfer::started(by_cma(cma()), Bytes::mib(4));
    transfer.readable = Bytes::kib(1500);
    let transfer = transfer.then(Input::Matched);
    assert!(transfer.did(Command::Tell(Control::ClearToSend)));
    transfer.assert_whole();
}

#[test]
fn a_short_count_is_an_error_to_a_release_that_does_not_read_on() {
    let settings = cma::Settings { reads_on: false, on_error: Reaction::Assert, ..cma() };
    let mut transfer = Transfer::started(by_cma(settings), Bytes::mib(1));
    transfer.readable = Bytes::kib(4);
    let failed =
        Command::ReadFailed { errno: None, asked: Bytes::mib(1), cause: CAUSE, reaction: Reaction::Assert };
    assert_eq!(transfer.then(Input::Matched).commands.last(), Some(&failed));
}

#[test]
fn a_receiver_that_reads_unexpected_messages_frees_their_senders() {
    let protocol = by_cma(cma::Settings { reads_unexpected: true, ..cma() });
    let transfer = Transfer::started(protocol, Bytes::mib(1)).then(Input::Unexpected);
    assert!(transfer.message.is_sent() && !transfer.did(Command::Done(Side::Receiver)));
    transfer.then(Input::Matched).assert_whole();
}
