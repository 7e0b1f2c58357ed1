//! The library's own shared memory: a segment in /dev/shm for each rank, and cells that grow with the traffic.
//!
//! A cell's pages are charged when they are first touched, so a rank costs its busiest moment. Large messages
//! bypass the cells, by [`cma`].

use rankfall_sim::CauseId;
use serde::Deserialize;

use super::cma;
use super::settings::{Channel, Reaction};
use crate::Bytes;
use crate::planted::{Bug, Planted};
use crate::table::{Current, Move, shift, states};

states! {
    pub enum State {
        Unmapped => [Mapped, Full],
        Mapped => [Full, Unmapped],
        /// /dev/shm had no room for it.
        Full => [],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub channel: Channel,
    /// Of /dev/shm: what a rank wants free before it makes its segment.
    pub checked: Bytes,
    /// Of /dev/shm: what a rank touches.
    pub touched: Bytes,
    /// Of /dev/shm: what the node's first rank touches besides.
    pub touched_once: Bytes,
    /// Of /dev/shm: the most that one message touches on its way. Zero where queues are of a fixed size.
    pub touched_by_message: Bytes,
    pub when_full: Reaction,
    pub cma: cma::Settings,
}

/// What a rank asks of /dev/shm in `MPI_Init`. UCX's posix transport makes one too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Segment {
    pub checked: Bytes,
    pub size: Bytes,
    pub when_full: Reaction,
}

impl Settings {
    pub(crate) fn segment(&self, is_first_on_node: bool) -> Segment {
        let size = self.touched + if is_first_on_node { self.touched_once } else { Bytes::ZERO };
        Segment { checked: self.checked, size, when_full: self.when_full }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Input {
    /// The rank has made its segment.
    Mapped(Bytes),
    /// /dev/shm has refused the segment, or the pages of [`Command::Touch`].
    NoRoom(CauseId),
    /// A message needs this much of cells.
    Take(Bytes),
    Return(Bytes),
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Command {
    Moved(Move),
    Touch(Bytes),
    Unmap(Bytes),
    /// A page of a mapped file has no room behind it.
    BusError(CauseId),
}

#[derive(Default)]
pub(crate) struct Shm {
    state: Current<State>,
    segment: Bytes,
    /// Cells that have been touched, and hold no message.
    free: Bytes,
}

impl Shm {
    #[inline(always)]
    pub fn handle(&mut self, planted: Planted, input: Input, out: &mut Vec<Command>) {
        match (self.state.get(), input) {
            (State::Unmapped, Input::Mapped(size)) => {
                shift!(self.state, Unmapped => Mapped, out);
                self.segment = size;
            }
            (State::Unmapped, Input::NoRoom(_)) => shift!(self.state, Unmapped => Full, out),
            (State::Mapped, Input::Take(size)) => {
                if size > self.free {
                    out.push(Command::Touch(size - self.free));
                }
                self.free = self.free - size;
            }
            (State::Mapped, Input::NoRoom(cause)) => {
                shift!(self.state, Mapped => Full, out);
                out.push(Command::BusError(cause));
            }
            (State::Mapped, Input::Return(size)) => self.free += size,
            // A cell that was never returned stays charged, for `no-leaks` to see.
            (State::Mapped, Input::Close) => {
                shift!(self.state, Mapped => Unmapped, out);
                let segment = if planted.has(Bug::SegmentKept) { Bytes::ZERO } else { self.segment };
                out.push(Command::Unmap(segment + std::mem::take(&mut self.free)));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::component::testing::{self, CAUSE};

    fn run(inputs: &[Input]) -> Vec<Command> {
        let (mut shm, mut out) = (Shm::default(), Vec::new());
        for &input in [Input::Mapped(Bytes(100))].iter().chain(inputs) {
            shm.handle(Planted::default(), input, &mut out);
        }
        out.retain(|command| !matches!(command, Command::Moved(_)));
        out
    }

    #[test]
    fn the_first_rank_of_a_node_touches_more() {
        let settings = testing::shm(Reaction::Bus);
        assert_eq!(
            [true, false].map(|is_first| settings.segment(is_first).size),
            [Bytes::mib(3), Bytes::mib(1)]
        );
    }

    #[test]
    fn cells_are_charged_for_the_busiest_moment() {
        let (take, back) = (|size| Input::Take(Bytes(size)), |size| Input::Return(Bytes(size)));
        assert_eq!(
            run(&[take(5), back(5), take(3), take(4), back(7), Input::Close]),
            [Command::Touch(Bytes(5)), Command::Touch(Bytes(2)), Command::Unmap(Bytes(107))]
        );
    }

    #[test]
    fn a_cell_that_is_never_returned_is_not_given_back() {
        assert_eq!(run(&[Input::Take(Bytes(5)), Input::Close]).pop(), Some(Command::Unmap(Bytes(100))));
    }

    #[test]
    fn a_cell_with_no_room_behind_it_is_a_bus_error() {
        assert_eq!(run(&[Input::Take(Bytes(5)), Input::NoRoom(CAUSE)]).pop(), Some(Command::BusError(CAUSE)));
    }
}
