//! An InfiniBand queue pair, as a part of a verbs connection or of a UCX worker.

use crate::table::{Current, Move, shift, states};

states! {
    pub enum State {
        Reset => [Init],
        Init => [ReadyToReceive],
        ReadyToReceive => [ReadyToSend],
        ReadyToSend => [Error, Reset],
        Error => [Reset],
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Command {
    Moved(Move),
}

#[derive(Default)]
pub(crate) struct QueuePair {
    state: Current<State>,
}

impl QueuePair {
    pub fn exists(&self) -> bool {
        self.state.get() != State::Reset
    }

    pub fn is_ready(&self) -> bool {
        self.state.get() == State::ReadyToSend
    }

    /// The three calls of `ibv_modify_qp`.
    pub fn connect(&mut self, out: &mut Vec<impl From<Command>>) {
        if !self.exists() {
            shift!(self.state, Reset => Init, out);
            shift!(self.state, Init => ReadyToReceive, out);
            shift!(self.state, ReadyToReceive => ReadyToSend, out);
        }
    }

    /// Its retries have run out. It sends nothing more.
    pub fn fail(&mut self, out: &mut Vec<impl From<Command>>) {
        if self.is_ready() {
            shift!(self.state, ReadyToSend => Error, out);
        }
    }

    pub fn destroy(&mut self, out: &mut Vec<impl From<Command>>) {
        shift!(self.state, Reset | ReadyToSend | Error => Reset, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_pair_in_error_stays_so_until_it_is_destroyed() {
        let (mut pair, mut out) = (QueuePair::default(), Vec::<Command>::new());
        pair.connect(&mut out);
        assert!(pair.is_ready() && out.len() == 3);
        pair.fail(&mut out);
        pair.connect(&mut out);
        assert!(pair.exists() && !pair.is_ready());
        pair.destroy(&mut out);
        pair.connect(&mut out);
        assert!(pair.is_ready());
    }
}
