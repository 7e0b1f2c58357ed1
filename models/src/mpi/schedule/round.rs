//! What a rank does in one round: local work, at most one send and one receive, and more local work once they are done.

use crate::data::{Range, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// For every message so far.
    Wait,
    /// Straight on to the next round.
    Go,
    Done,
}

impl Next {
    /// For rounds that are waited for together, at the last of them.
    #[inline]
    pub fn wait_if(is_last: bool) -> Self {
        if is_last { Self::Wait } else { Self::Go }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Local {
    Copy { from: Range, into: Range },
    Reduce { from: Range, into: Range, side: Side },
}

/// Peers are numbered as in the communicator.
pub struct Round<'a> {
    pub send: Option<(u32, Range)>,
    pub receive: Option<(u32, Range)>,
    /// What to do before the messages, and after the next wait. `None` if there are only lengths to move.
    work: Option<(&'a mut Vec<Local>, &'a mut Vec<Local>)>,
}

impl<'a> Round<'a> {
    #[inline]
    pub fn new(work: Option<(&'a mut Vec<Local>, &'a mut Vec<Local>)>) -> Self {
        Self { send: None, receive: None, work }
    }

    #[inline]
    pub fn has_data(&self) -> bool {
        self.work.is_some()
    }

    #[inline]
    pub fn send(&mut self, to: u32, from: Range) -> &mut Self {
        self.send = Some((to, from));
        self
    }

    #[inline]
    pub fn receive(&mut self, from: u32, into: Range) -> &mut Self {
        self.receive = Some((from, into));
        self
    }

    /// For peers that were numbered within a part of the communicator.
    pub fn renumber(&mut self, in_communicator: impl Fn(u32) -> u32) {
        for (peer, _) in self.send.iter_mut().chain(&mut self.receive) {
            *peer = in_communicator(*peer);
        }
    }

    #[inline]
    pub fn copy(&mut self, from: Range, into: Range) {
        self.work.iter_mut().for_each(|(before, _)| before.push(Local::Copy { from, into }));
    }

    #[inline]
    pub fn then_copy(&mut self, from: Range, into: Range) {
        self.work.iter_mut().for_each(|(_, after)| after.push(Local::Copy { from, into }));
    }

    /// Receives beside `into`, and then reduces into it.
    #[inline]
    pub fn receive_reducing(&mut self, peer: u32, from: Range, into: Range, side: Side) {
        self.receive(peer, from);
        self.then_reduce(from, into, side);
    }

    #[inline]
    pub fn then_reduce(&mut self, from: Range, into: Range, side: Side) {
        self.work.iter_mut().for_each(|(_, after)| after.push(Local::Reduce { from, into, side }));
    }
}
