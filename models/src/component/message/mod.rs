//! The life of a message, which every component shares: eager, or by rendezvous with a copy, CMA or RDMA.
//!
//! One machine stands for both ends, and one piece of it is on its way at a time. Each end keeps its own place in
//! its buffer.

#[cfg(test)]
mod tests;

use rankfall_sim::CauseId;

use super::cma;
use super::settings::{Channel, Reaction};
use crate::Bytes;
use crate::errno::Errno;
use crate::event::{Piece, Refusal};
use crate::planted::{Bug, Planted};
use crate::spec::Point;
use crate::table::{Current, Move, shift, states};

states! {
    pub enum State {
        Posted => [Eager, Offered],
        /// It goes without asking.
        Eager => [Delivered],
        /// Only its envelope has gone.
        Offered => [Reading, Streaming],
        /// The receiver takes it from the sender's memory.
        Reading => [Streaming, Delivered],
        /// The sender copies it out, as the receiver has asked.
        Streaming => [Delivered],
        Delivered => [],
    }
}

/// A large message goes in its first piece and at most this many more.
const MOST_CHUNKS: u64 = 15;
/// Several small reads share an event, up to this much.
const LARGEST_BATCH: Bytes = Bytes::mib(1024);

/// How a lane moves messages.
#[derive(Clone, Copy)]
pub(crate) struct Protocol {
    pub channel: Channel,
    pub cma: Option<cma::Settings>,
    /// Whether the receiver's adapter fetches large messages from pinned memory.
    pub rdma: bool,
    /// The most of the sender's cells that one message takes.
    pub cells: Bytes,
}

impl Protocol {
    #[inline]
    fn cma_for(&self, size: Bytes) -> Option<&cma::Settings> {
        self.cma.as_ref().filter(|cma| size >= cma.from)
    }

    /// The sender of such a message pins it before it starts.
    #[inline]
    pub fn is_fetched(&self, size: Bytes) -> bool {
        size > self.channel.eager_limit && self.rdma && self.cma_for(size).is_none()
    }

    /// A message that fits in one cell goes through the queue that was made at the start.
    #[inline]
    fn cells_for(&self, size: Bytes) -> Option<Bytes> {
        (self.cells != Bytes::ZERO && size > self.channel.cell).then(|| size.min(self.cells))
    }
}

/// What a message knows besides its input.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub protocol: &'a Protocol,
    pub size: Bytes,
    pub planted: Planted,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Input {
    /// At the sender. `backlog` is what its receiver has been sent without asking, and has not yet taken.
    Start {
        backlog: Bytes,
    },
    /// The answer to the [`Command::Copy`] of the last piece, if that worked.
    CopiedLast,
    ClearToSend,
    /// The receiver has taken the piece that was on its way.
    Room,
    /// At the sender's adapter.
    Fetch,
    Acknowledgement,

    /// At the receiver: the first piece, and each later one.
    Eager,
    Chunk,
    Matched,
    /// No receive has taken it yet.
    Unexpected,
    /// The answer to [`Command::Pin`], if that worked.
    Pinned,
    /// The answer to [`Command::ReadLater`].
    ReaderFree,
    /// The answer to [`Command::Read`]: how much was read, and why if it is less than was asked.
    Read(Result<(Bytes, Option<CauseId>), Refusal>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Side {
    Sender,
    Receiver,
}

/// A packet that holds none of the message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Control {
    RequestToSend,
    ClearToSend,
    Fetch,
    Acknowledgement,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Command {
    Moved(Move),
    Passed(Side, Point),
    Tell(Control),
    /// The sender copies a piece out. The first of an eager message has the envelope with it.
    Copy {
        piece: Piece,
        is_eager: bool,
        is_last: bool,
    },
    /// Of the room for what is sent to the receiver without asking.
    Occupy(Bytes),
    Vacate(Bytes),
    MakeRoom,
    TakeCells(Bytes),
    ReturnCells(Bytes),
    /// The receiver pins its buffer.
    Pin,
    Unpin(Side),
    /// The adapters do these without their processes.
    Serve(Piece),
    FetchNext,
    /// An event of its own, so that the read meets the world as it is when the reader is free.
    ReadLater,
    Read(Piece),
    /// A short count has no errno.
    ReadFailed {
        errno: Option<Errno>,
        asked: Bytes,
        cause: CauseId,
        reaction: Reaction,
    },
    /// A piece of the send buffer is written into the receive buffer.
    Place {
        piece: Piece,
        at: Bytes,
    },
    /// It starts, or ceases, to be partly in its stream.
    MidMessage(bool),
    Done(Side),
    /// Neither end needs it any more.
    Free,
}

/// Where commands go. Every message passes here, so its driver carries them out as they come, with no buffer.
pub(crate) trait Commands {
    fn push(&mut self, command: Command);
}

pub(crate) struct Message {
    state: Current<State>,
    /// In the send buffer: where the piece that is on its way starts.
    offset: Bytes,
    /// In the receive buffer: how much has been written.
    arrived: Bytes,
    sender: Awaits,
    is_matched: bool,
}

/// What the sender still waits for.
#[derive(Clone, Copy, PartialEq)]
enum Awaits {
    LastCopy,
    /// Word from the receiver that it has made room, or has read the message ahead of its receive.
    Room,
    Acknowledgement,
    Nothing,
}

impl Message {
    #[inline]
    pub fn new(is_synchronous: bool) -> Self {
        let sender = if is_synchronous { Awaits::Acknowledgement } else { Awaits::LastCopy };
        Self {
            state: Current::default(),
            offset: Bytes::ZERO,
            arrived: Bytes::ZERO,
            sender,
            is_matched: false,
        }
    }

    #[inline]
    pub fn is_sent(&self) -> bool {
        self.sender == Awaits::Nothing
    }

    /// Whether the piece on its way is one that the receiver's adapter takes alone, and follows with another read.
    #[inline]
    pub fn is_fetching_more(&self, env: Env) -> bool {
        self.state.get() == State::Reading && self.chunk(env).end() < env.size
    }

    /// Inlined, so that each caller keeps only the arm for its own input.
    #[inline(always)]
    pub fn handle(&mut self, env: Env, input: Input, out: &mut impl Commands) {
        match input {
            Input::Start { backlog } => self.start(env, backlog, out),
            Input::CopiedLast => self.finish_send(out),
            Input::ClearToSend => self.copy(env, self.chunk(env), false, out),
            Input::Room => {
                let is_first = self.state.get() == State::Eager && self.offset == Bytes::ZERO;
                self.offset = if is_first { first_piece(env) } else { self.chunk(env) }.end();
                match self.offset == env.size {
                    true => self.finish_send(out),
                    false => self.copy(env, self.chunk(env), false, out),
                }
            }
            Input::Fetch => out.push(Command::Serve(self.chunk(env))),
            Input::Acknowledgement => {
                if env.protocol.is_fetched(env.size) && !env.planted.has(Bug::PinForgotten) {
                    out.push(Command::Unpin(Side::Sender));
                }
                self.finish_send(out);
            }

            Input::Eager => {
                out.push(Command::Vacate(first_piece(env).length.max(env.protocol.channel.cell)));
                self.take_copied(env, first_piece(env), out);
            }
            Input::Chunk if self.state.get() == State::Reading => self.take_fetched(env, out),
            Input::Chunk => self.take_copied(env, self.chunk(env), out),
            Input::Matched => {
                self.is_matched = true;
                if self.state.get() == State::Offered {
                    self.start_rendezvous(env, out);
                } else if self.arrived == env.size {
                    self.deliver(out);
                }
            }
            Input::Unexpected => {
                if (self.state.get(), self.sender) == (State::Offered, Awaits::LastCopy)
                    && env.protocol.cma_for(env.size).is_some_and(|cma| cma.reads_unexpected)
                {
                    self.start_rendezvous(env, out);
                }
            }
            Input::Pinned => out.push(Command::Tell(Control::Fetch)),
            Input::ReaderFree => {
                let Some(cma) = &env.protocol.cma else { return };
                let batch = Bytes(env.size.0 / MOST_CHUNKS).min(LARGEST_BATCH).max(cma.piece);
                out.push(Command::Read(Piece {
                    offset: self.offset,
                    length: batch.min(env.size - self.offset),
                }));
            }
            Input::Read(result) => self.take_read(env, result, out),
        }
    }

    #[inline(always)]
    fn start(&mut self, env: Env, backlog: Bytes, out: &mut impl Commands) {
        let channel = &env.protocol.channel;
        if env.size > channel.eager_limit {
            shift!(self.state, Posted => Offered, out);
            out.push(Command::Tell(Control::RequestToSend));
            return out.push(Command::Passed(Side::Sender, Point::RequestSent));
        }
        shift!(self.state, Posted => Eager, out);
        let piece = first_piece(env);
        let room = piece.length.max(channel.cell);
        out.push(Command::Occupy(room));
        if backlog + room > channel.room && self.sender == Awaits::LastCopy && piece.length == env.size {
            self.sender = Awaits::Room;
        }
        if let Some(cells) = env.protocol.cells_for(env.size) {
            out.push(Command::TakeCells(cells));
        }
        self.copy(env, piece, true, out);
        out.push(Command::Passed(Side::Sender, Point::EagerSent));
    }

    #[inline(always)]
    fn copy(&self, env: Env, piece: Piece, is_eager: bool, out: &mut impl Commands) {
        let is_last = piece.end() == env.size && self.sender == Awaits::LastCopy;
        out.push(Command::Copy { piece, is_eager, is_last });
    }

    #[inline(always)]
    fn chunk(&self, env: Env) -> Piece {
        let (rest, window) = (env.size - self.offset, env.protocol.channel.window);
        let longest = || Bytes(env.size.0.div_ceil(MOST_CHUNKS)).max(window);
        Piece { offset: self.offset, length: if rest <= window { rest } else { rest.min(longest()) } }
    }

    /// Says whether the message is whole.
    #[inline(always)]
    fn place(&mut self, env: Env, piece: Piece, out: &mut impl Commands) -> bool {
        let at = if env.planted.has(Bug::PieceMisplaced) { Bytes::ZERO } else { self.arrived };
        out.push(Command::Place { piece, at });
        self.arrived += piece.length;
        self.arrived == env.size
    }

    #[inline(always)]
    fn take_copied(&mut self, env: Env, piece: Piece, out: &mut impl Commands) {
        let was_partial = self.arrived != Bytes::ZERO;
        let is_whole = self.place(env, piece, out);
        if !is_whole || self.sender == Awaits::Room {
            out.push(Command::MakeRoom);
        }
        if was_partial == is_whole {
            out.push(Command::MidMessage(!is_whole));
        }
        if !is_whole {
            return pass_mid_transfer(out);
        }
        if let Some(cells) = env.protocol.cells_for(env.size).filter(|_| self.state.get() == State::Eager) {
            out.push(Command::ReturnCells(cells));
        }
        if self.is_matched {
            self.deliver(out);
        }
    }

    #[inline(always)]
    fn start_rendezvous(&mut self, env: Env, out: &mut impl Commands) {
        let is_fetched = env.protocol.is_fetched(env.size);
        if !is_fetched && env.protocol.cma_for(env.size).is_none() {
            return self.ask_for_copy(out);
        }
        shift!(self.state, Offered => Reading, out);
        self.sender = Awaits::Acknowledgement;
        if is_fetched {
            out.push(Command::Pin);
        } else {
            out.push(Command::Passed(Side::Receiver, Point::BeforeCmaRead));
            out.push(Command::ReadLater);
        }
    }

    #[inline(always)]
    fn ask_for_copy(&mut self, out: &mut impl Commands) {
        shift!(self.state, Offered | Reading => Streaming, out);
        self.sender = Awaits::LastCopy;
        out.push(Command::Tell(Control::ClearToSend));
    }

    #[inline(always)]
    fn take_fetched(&mut self, env: Env, out: &mut impl Commands) {
        let piece = self.chunk(env);
        self.offset = piece.end();
        if self.place(env, piece, out) {
            out.push(Command::Unpin(Side::Receiver));
            self.deliver(out);
        } else {
            pass_mid_transfer(out);
            out.push(Command::FetchNext);
        }
    }

    #[inline(always)]
    fn take_read(
        &mut self,
        env: Env,
        result: Result<(Bytes, Option<CauseId>), Refusal>,
        out: &mut impl Commands,
    ) {
        let Some(cma) = &env.protocol.cma else { return };
        let asked = cma.piece.min(env.size - self.offset);
        let (errno, cause) = match result {
            Err(Refusal { errno, cause }) => (Some(errno), cause),
            Ok((length, short)) => {
                let piece = Piece { offset: self.offset, length };
                self.offset = piece.end();
                let is_whole = self.place(env, piece, out);
                match short {
                    Some(_) if env.planted.has(Bug::ShortReadAccepted) => return self.deliver(out),
                    Some(cause) if !cma.reads_on => (None, cause),
                    _ if is_whole && self.is_matched => return self.deliver(out),
                    _ if is_whole => {
                        self.sender = Awaits::Room;
                        return out.push(Command::Tell(Control::Acknowledgement));
                    }
                    _ => {
                        pass_mid_transfer(out);
                        return out.push(Command::ReadLater);
                    }
                }
            }
        };
        out.push(Command::ReadFailed { errno, asked, cause, reaction: cma.on_error });
        if cma.on_error == Reaction::Copy {
            self.ask_for_copy(out);
        }
    }

    #[inline(always)]
    fn deliver(&mut self, out: &mut impl Commands) {
        shift!(self.state, Eager | Reading | Streaming => Delivered, out);
        out.push(Command::Done(Side::Receiver));
        out.push(Command::Passed(Side::Receiver, Point::Received));
        match self.sender {
            Awaits::Nothing => out.push(Command::Free),
            Awaits::Acknowledgement => out.push(Command::Tell(Control::Acknowledgement)),
            Awaits::LastCopy | Awaits::Room => {}
        }
    }

    #[inline(always)]
    fn finish_send(&mut self, out: &mut impl Commands) {
        self.sender = Awaits::Nothing;
        out.push(Command::Done(Side::Sender));
        if self.state.get() == State::Delivered {
            out.push(Command::Free);
        }
    }
}

#[inline(always)]
fn first_piece(env: Env) -> Piece {
    Piece { offset: Bytes::ZERO, length: env.size.min(env.protocol.channel.window) }
}

#[inline(always)]
fn pass_mid_transfer(out: &mut impl Commands) {
    out.push(Command::Passed(Side::Sender, Point::MidTransfer));
    out.push(Command::Passed(Side::Receiver, Point::MidTransfer));
}
