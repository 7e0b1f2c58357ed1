//! Where a rank's handles leave their calls, and what the ranks of a run share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use rankfall_models::spec::{CollectiveKind, ErrorMode, Spec};
use rankfall_models::{Call, CommId, Communicators, Rank, Reply};
use rankfall_sim::{Id, Random, Time};

use super::MpiError;
use super::collective::Meetings;
use super::payload::Mail;
use crate::program::Notebook;

pub struct Job {
    pub is_ulfm: bool,
    pub random: Random,
    pub now: Cell<Time>,
    pub mail: RefCell<Mail>,
    pub meetings: RefCell<Meetings>,
    pub notes: Notebook,
    members: RefCell<BTreeMap<CommId, Rc<[usize]>>>,
}

pub struct Desk {
    pub job: Rc<Job>,
    pub rank: Rank,
    pub draws: Cell<u64>,
    /// How many of each it has started.
    pub collectives: RefCell<BTreeMap<(CommId, CollectiveKind), u64>>,
    asks: RefCell<VecDeque<(Ask, Ticket)>>,
}

pub enum Ask {
    Call(Call),
    /// A new one of these ranks. It takes no time.
    Communicator(Vec<Rank>),
}

/// The answer to an ask, as a future. The ask is made whether or not this is awaited.
#[derive(Clone, Default)]
pub struct Ticket(Rc<Stub>);

#[derive(Default)]
struct Stub {
    answer: Cell<Option<Result<Reply, MpiError>>>,
    waker: Cell<Option<Waker>>,
}

impl Job {
    pub fn new(spec: &Spec, seed: u64, notes: Notebook) -> Self {
        Self {
            is_ulfm: spec.job.errors == ErrorMode::Ulfm,
            random: Random::new(seed),
            now: Cell::default(),
            mail: RefCell::default(),
            meetings: RefCell::default(),
            notes,
            members: RefCell::default(),
        }
    }

    pub fn learn(&self, comm: CommId, comms: &Communicators) {
        self.members.borrow_mut().entry(comm).or_insert_with(|| comms.members(comm).map(Id::index).collect());
    }

    /// Of a communicator that it has learnt of.
    pub fn members(&self, comm: CommId) -> Rc<[usize]> {
        self.members.borrow()[&comm].clone()
    }
}

impl Desk {
    pub fn new(job: Rc<Job>, rank: Rank) -> Self {
        Self { job, rank, draws: Cell::default(), collectives: RefCell::default(), asks: RefCell::default() }
    }

    pub fn call(&self, call: Call) -> Ticket {
        let ticket = Ticket::default();
        self.asks.borrow_mut().push_back((Ask::Call(call), ticket.clone()));
        ticket
    }

    /// It goes before any call, so it is answered before another rank can look at the ticket.
    pub fn communicator(&self, members: Vec<Rank>) -> Ticket {
        let ticket = Ticket::default();
        self.asks.borrow_mut().push_front((Ask::Communicator(members), ticket.clone()));
        ticket
    }

    pub fn next_ask(&self) -> Option<(Ask, Ticket)> {
        self.asks.borrow_mut().pop_front()
    }

    pub fn is_idle(&self) -> bool {
        self.asks.borrow().is_empty()
    }
}

impl Ticket {
    pub fn answer(&self, answer: Result<Reply, MpiError>) {
        self.0.answer.set(Some(answer));
        self.0.waker.take().into_iter().for_each(Waker::wake);
    }
}

impl Future for Ticket {
    type Output = Result<Reply, MpiError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(answer) = self.0.answer.get() else {
            self.0.waker.set(Some(context.waker().clone()));
            return Poll::Pending;
        };
        Poll::Ready(answer)
    }
}
