//! One rank's table of requests. Every operation is one, from its start until it is both complete and freed.

use std::ops::{Index, IndexMut};

use rankfall_sim::{CauseId, Id};
use smallvec::SmallVec;

use super::collective::CollectiveId;
use crate::Bytes;
use crate::call::Status;
use crate::event::RequestId;
use crate::match_queue::Pattern;

#[derive(Clone, Copy)]
pub struct Request {
    pub kind: Kind,
    pub state: State,
    /// Whom it is with. That of a receive or a probe becomes its message's.
    pub pattern: Pattern,
    /// The room that a receive has, and then the size of its message.
    pub size: Bytes,
    /// Its messages whose end is yet to be reported. Until they are, the slot is not reused.
    pub pending: u32,
    pub error: Option<CauseId>,
    /// Whether the rank's present call waits for it.
    pub is_awaited: bool,
    /// Whether the program has no handle to it, as with a blocking call's.
    pub is_freed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Send,
    Receive,
    Probe,
    Collective(CollectiveId),
    Agreement,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// It goes on when its messages have ended.
    Active,
    /// A collective that has a round to start.
    Runnable,
    Complete,
    Cancelled,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Blocking {
    Yes,
    No,
}

impl Request {
    #[inline]
    pub fn new(kind: Kind, pattern: Pattern, blocking: Blocking) -> Self {
        let is_own = blocking == Blocking::Yes;
        let (state, size) = (State::Active, Bytes::ZERO);
        Self { kind, state, pattern, size, pending: 1, error: None, is_awaited: is_own, is_freed: is_own }
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        matches!(self.state, State::Complete | State::Cancelled)
    }

    #[inline]
    pub fn status(&self) -> Status {
        Status { source: self.pattern.peer, tag: self.pattern.tag, size: self.size }
    }
}

enum Slot {
    Used(Request),
    /// With the next vacant one.
    Vacant(RequestId),
}

/// The first takes no allocation, and most blocking calls need no more.
#[derive(Default)]
pub struct Requests {
    slots: SmallVec<[Slot; 1]>,
    /// One past the last slot if none is.
    vacant: RequestId,
}

impl Requests {
    /// What the next insertion will give.
    #[inline]
    pub fn next_id(&self) -> RequestId {
        self.vacant
    }

    #[inline(always)]
    pub fn insert(&mut self, request: Request) -> RequestId {
        let id = self.vacant;
        match self.slots.get_mut(id.index()) {
            Some(slot @ &mut Slot::Vacant(next)) => (*slot, self.vacant) = (Slot::Used(request), next),
            _ => {
                self.grow();
                self.slots[id.index()] = Slot::Used(request);
            }
        }
        id
    }

    #[cold]
    fn grow(&mut self) {
        self.slots.push(Slot::Vacant(self.vacant));
        self.vacant = RequestId::from_index(self.slots.len());
    }

    #[inline(always)]
    pub fn remove(&mut self, id: RequestId) {
        self.slots.as_mut_slice()[id.index()] = Slot::Vacant(std::mem::replace(&mut self.vacant, id));
    }

    /// The program gives up its handle.
    #[inline]
    pub fn free(&mut self, id: RequestId) {
        let request = &mut self[id];
        request.is_freed = true;
        if request.is_over() && request.pending == 0 {
            self.remove(id);
        }
    }

    /// Those that are not over.
    pub fn open(&self) -> impl Iterator<Item = (RequestId, &Request)> {
        (0..).map(RequestId).zip(&self.slots).filter_map(|(id, slot)| match slot {
            Slot::Used(request) if !request.is_over() => Some((id, request)),
            _ => None,
        })
    }
}

impl Index<RequestId> for Requests {
    type Output = Request;

    #[inline(always)]
    fn index(&self, id: RequestId) -> &Request {
        let Slot::Used(request) = &self.slots[id.index()] else { unreachable!("the request is not freed") };
        request
    }
}

impl IndexMut<RequestId> for Requests {
    #[inline(always)]
    fn index_mut(&mut self, id: RequestId) -> &mut Request {
        let Slot::Used(request) = &mut self.slots.as_mut_slice()[id.index()] else {
            unreachable!("the request is not freed")
        };
        request
    }
}
