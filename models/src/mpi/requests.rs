//! One rank's table of requests. Every operation is one, from its start until it is both complete and freed.

use std::ops::{Index, IndexMut};

use rankfall_sim::{CauseId, Id, prefetch};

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

pub struct Requests {
    /// It takes no allocation, and most blocking calls need no more.
    first: Slot,
    rest: Vec<Slot>,
    /// One past the last slot if none is.
    vacant: RequestId,
}

impl Default for Requests {
    fn default() -> Self {
        Self { first: Slot::Vacant(RequestId(1)), rest: Vec::new(), vacant: RequestId(0) }
    }
}

impl Requests {
    /// As many as an exchange with four neighbours has.
    #[inline(always)]
    pub fn prefetch(&self) {
        if !self.rest.is_empty() {
            prefetch(&self.rest, 0, 7 * size_of::<Slot>());
        }
    }

    /// What the next insertion will give.
    #[inline]
    pub fn next_id(&self) -> RequestId {
        self.vacant
    }

    #[inline(always)]
    pub fn insert(&mut self, request: Request) -> RequestId {
        let id = self.vacant;
        if id.index() > self.rest.len() {
            self.grow();
        }
        let Slot::Vacant(next) = std::mem::replace(self.slot(id), Slot::Used(request)) else {
            unreachable!("only a vacant slot is listed as one")
        };
        self.vacant = next;
        id
    }

    #[cold]
    fn grow(&mut self) {
        self.rest.push(Slot::Vacant(RequestId::from_index(self.rest.len() + 2)));
    }

    #[inline(always)]
    pub fn remove(&mut self, id: RequestId) {
        let next = std::mem::replace(&mut self.vacant, id);
        *self.slot(id) = Slot::Vacant(next);
    }

    /// The program gives up its handle.
    #[inline(always)]
    pub fn free(&mut self, id: RequestId) {
        let request = &mut self[id];
        request.is_freed = true;
        if request.is_over() && request.pending == 0 {
            self.remove(id);
        }
    }

    /// Those that are not over.
    pub fn open(&self) -> impl Iterator<Item = (RequestId, &Request)> {
        let slots = std::iter::once(&self.first).chain(&self.rest);
        (0..).map(RequestId).zip(slots).filter_map(|(id, slot)| match slot {
            Slot::Used(request) if !request.is_over() => Some((id, request)),
            _ => None,
        })
    }

    #[inline(always)]
    fn slot(&mut self, id: RequestId) -> &mut Slot {
        id.index().checked_sub(1).map_or(&mut self.first, |place| &mut self.rest[place])
    }
}

impl Index<RequestId> for Requests {
    type Output = Request;

    #[inline(always)]
    fn index(&self, id: RequestId) -> &Request {
        let slot = id.index().checked_sub(1).map_or(&self.first, |place| &self.rest[place]);
        let Slot::Used(request) = slot else { unreachable!("the request is not freed") };
        request
    }
}

impl IndexMut<RequestId> for Requests {
    #[inline(always)]
    fn index_mut(&mut self, id: RequestId) -> &mut Request {
        let Slot::Used(request) = self.slot(id) else { unreachable!("the request is not freed") };
        request
    }
}

/// A stack of the collectives that have a round to start.
#[derive(Default)]
pub struct Runnable {
    top: Option<RequestId>,
    #[expect(clippy::box_collection, reason = "every rank has a stack, and few run several collectives")]
    below: Option<Box<Vec<RequestId>>>,
}

impl Runnable {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.top.is_none()
    }

    #[inline(always)]
    pub fn push(&mut self, id: RequestId) {
        if let Some(covered) = self.top.replace(id) {
            self.cover(covered);
        }
    }

    #[cold]
    fn cover(&mut self, id: RequestId) {
        self.below.get_or_insert_default().push(id);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<RequestId> {
        let top = self.top?;
        self.top = self.below.as_mut().and_then(|below| below.pop());
        Some(top)
    }

    pub fn retain(&mut self, test: impl Fn(&RequestId) -> bool) {
        self.below.iter_mut().for_each(|below| below.retain(&test));
        if self.top.is_some_and(|top| !test(&top)) {
            self.pop();
        }
    }
}
