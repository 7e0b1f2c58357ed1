//! Where a rank's handles queue their calls, and what the ranks of a run share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use rankfall_models::profile::Library;
use rankfall_models::spec::{CollectiveKind, ErrorMode, Spec};
use rankfall_models::{Call, CommId, Completion, Rank, Reply, RequestId};
use rankfall_sim::{Random, Time};

use super::MpiError;
use super::buffers::Store;
use super::group::Registry;
use crate::program::{Notebook, rejection};

pub struct Job {
    pub is_ulfm: bool,
    /// How many a rank may hold besides the predefined ones, and the call that stands for making one more.
    pub most_communicators: u32,
    pub one_too_many: Option<Call>,
    pub random: Random,
    pub now: Cell<Time>,
    /// Vain polls in loops that have outlasted the deadline, since any loop of polls last ended.
    pub late_polls: Cell<u64>,
    pub store: RefCell<Store>,
    pub registry: RefCell<Registry>,
    pub notes: Notebook,
}

pub struct Caller {
    pub job: Rc<Job>,
    pub rank: Rank,
    pub draws: Cell<u64>,
    /// How many it has made and still holds.
    communicators: Cell<u32>,
    /// Since its last poll.
    pub has_read_clock: Cell<bool>,
    /// How many collectives of each kind it has started; with no kind, how many communicators it has set out to make.
    counts: RefCell<BTreeMap<(CommId, Option<CollectiveKind>), u64>>,
    queue: RefCell<VecDeque<Queued>>,
}

/// A communicator's place among those that its rank may hold.
pub struct Allotment(Rc<Caller>);

impl Allotment {
    pub fn take(caller: &Rc<Caller>) -> Option<Self> {
        (caller.communicators.get() < caller.job.most_communicators).then(|| {
            caller.communicators.update(|held| held + 1);
            Self(caller.clone())
        })
    }
}

impl Drop for Allotment {
    fn drop(&mut self) {
        self.0.communicators.update(|held| held - 1);
    }
}

pub struct Queued {
    pub work: Work,
    pub answer: Answer,
}

pub enum Work {
    /// With the request that it starts, or those that it names.
    Call(Call, Vec<Handle>),
    /// A new communicator of these ranks, or between two such groups. It takes no time.
    Create(Vec<Rank>, Option<Vec<Rank>>),
}

/// A request's state. The driver keeps it, so it stays true even if a future that waits for it is dropped.
pub type Handle = Rc<Cell<Progress>>;

#[derive(Clone, Copy, Default)]
pub enum Progress {
    #[default]
    Starting,
    Active(RequestId),
    Ended(Result<Completion, MpiError>),
}

/// What a call returns, as a future. The call is made whether or not this is awaited.
#[derive(Clone, Default)]
pub struct Answer(Rc<Slot>);

#[derive(Default)]
struct Slot {
    reply: Cell<Option<Result<Reply, MpiError>>>,
    /// Of the last request that the call found over.
    index: Cell<Option<usize>>,
    waker: Cell<Option<Waker>>,
}

impl Job {
    pub fn new(spec: &Spec, library: &Library, seed: u64, notes: Notebook) -> Self {
        Self {
            most_communicators: library.communicators,
            one_too_many: rejection(&library.out_of_communicators, true),
            is_ulfm: spec.job.errors == ErrorMode::Ulfm,
            random: Random::new(seed),
            now: Cell::default(),
            late_polls: Cell::default(),
            store: RefCell::default(),
            registry: RefCell::default(),
            notes,
        }
    }
}

impl Caller {
    pub fn new(job: Rc<Job>, rank: Rank) -> Self {
        Self {
            job,
            rank,
            draws: Cell::default(),
            communicators: Cell::default(),
            has_read_clock: Cell::default(),
            counts: RefCell::default(),
            queue: RefCell::default(),
        }
    }

    pub fn call(&self, call: Call) -> Answer {
        self.call_on(call, Vec::new())
    }

    pub fn call_on(&self, call: Call, handles: Vec<Handle>) -> Answer {
        let answer = Answer::default();
        self.queue.borrow_mut().push_back(Queued { work: Work::Call(call, handles), answer: answer.clone() });
        answer
    }

    /// It goes before any call, so it is answered before another rank can look at the answer.
    pub fn create(&self, first: Vec<Rank>, second: Option<Vec<Rank>>) -> Answer {
        let answer = Answer::default();
        self.queue
            .borrow_mut()
            .push_front(Queued { work: Work::Create(first, second), answer: answer.clone() });
        answer
    }

    /// Gives the number of one more, which is the same at every member.
    pub fn count(&self, comm: CommId, kind: Option<CollectiveKind>) -> u64 {
        *self.counts.borrow_mut().entry((comm, kind)).and_modify(|count| *count += 1).or_default()
    }

    pub fn dequeue(&self) -> Option<Queued> {
        self.queue.borrow_mut().pop_front()
    }

    pub fn is_idle(&self) -> bool {
        self.queue.borrow().is_empty()
    }
}

impl Answer {
    pub fn give(&self, reply: Result<Reply, MpiError>) {
        self.0.reply.set(Some(reply));
        self.0.waker.take().into_iter().for_each(Waker::wake);
    }

    pub fn index(&self) -> &Cell<Option<usize>> {
        &self.0.index
    }
}

impl Future for Answer {
    type Output = Result<Reply, MpiError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(reply) = self.0.reply.get() else {
            self.0.waker.set(Some(context.waker().clone()));
            return Poll::Pending;
        };
        Poll::Ready(reply)
    }
}
