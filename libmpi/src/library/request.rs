//! Requests: what a program waits for, which may be any number of the simulator's operations.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use super::abi::{Callback, Constant, Handle, Object, Predefined, Status, StatusAt, class, predefined};
use super::entry;
use super::error::{Error, Owner, Result, ensure};
use super::operation::{self, Operation};
use crate::protocol::Called;

type Conclusion = Box<dyn FnOnce(&[Operation]) -> Ending>;

/// Work that has been started.
pub struct Pending {
    pub operations: Vec<Operation>,
    conclusion: Cell<Option<Conclusion>>,
    ending: OnceCell<Ending>,
}

pub type Ending = (Status, Result<()>);

impl Pending {
    pub fn of(operations: Vec<Operation>) -> Self {
        Self { operations, conclusion: Cell::new(None), ending: OnceCell::new() }
    }

    pub fn ended(status: Status) -> Self {
        Self { ending: OnceCell::from((status, Ok(()))), ..Self::of(Vec::new()) }
    }

    /// It is called once, when the operations are over. An error of theirs outranks its own.
    pub fn then(self, conclusion: impl FnOnce(&[Operation]) -> Ending + 'static) -> Self {
        Self { conclusion: Cell::new(Some(Box::new(conclusion))), ..self }
    }

    fn ending(&self) -> Ending {
        let conclude = || {
            let (status, result) =
                self.conclusion.take().map_or((Status::empty(), Ok(())), |it| it(&self.operations));
            (status, self.operations.iter().try_for_each(Operation::result).and(result))
        };
        self.ending.get_or_init(conclude).clone()
    }

    pub fn finish(self) -> Ending {
        match operation::wait_all(&self.operations) {
            Ok(()) => self.ending(),
            Err(error) => {
                self.operations.iter().for_each(Operation::cancel);
                self.operations.into_iter().for_each(Operation::abandon);
                (Status::empty(), Err(error))
            }
        }
    }
}

/// One that the program itself completes.
pub struct Generalized {
    pub query: Callback,
    pub free: Callback,
    pub cancel: Callback,
    pub extra: i64,
    pub is_complete: Cell<bool>,
    pub is_freed: Cell<bool>,
}

impl Generalized {
    fn ending(&self) -> Ending {
        let mut memory = [0_u64; 4];
        let status = StatusAt(memory.as_mut_ptr() as usize);
        let result = status
            .set(Status::empty())
            .and_then(|()| Error::check(self.query.invoke(&[self.extra], &[status.0])));
        (status.get(), result)
    }

    pub fn release(&self) -> Result<()> {
        Error::check(self.free.invoke(&[self.extra], &[]))
    }
}

pub enum Kind {
    Once,
    Persistent(Box<dyn Fn() -> Result<Pending>>),
    Generalized(Generalized),
}

pub struct Requested {
    pub kind: Kind,
    pub owner: Owner,
    /// `None` while it is inactive.
    pending: RefCell<Option<Rc<Pending>>>,
    started: Cell<Called>,
}

pub type Request = Handle<Requested>;

impl Object for Requested {
    const NOUN: &str = "request";
    const CLASS: Constant = class::REQUEST;

    fn table() -> &'static [Predefined] {
        predefined::REQUEST
    }
}

impl Requested {
    pub fn new(kind: Kind, pending: Option<Pending>) -> Self {
        Self {
            kind,
            owner: entry::owner(),
            pending: RefCell::new(pending.map(Rc::new)),
            started: entry::called().into(),
        }
    }

    pub fn once(pending: Pending) -> Self {
        Self::new(Kind::Once, Some(pending))
    }

    pub fn persistent(start: impl Fn() -> Result<Pending> + 'static) -> Self {
        Self::new(Kind::Persistent(Box::new(start)), None)
    }

    pub fn start(&self) -> Result<()> {
        entry::set_owner(self.owner.clone());
        let Kind::Persistent(start) = &self.kind else {
            return Err(Error::new(class::REQUEST, "the request is not persistent"));
        };
        ensure!(!self.is_active(), REQUEST, "the request is already active");
        self.started.set(entry::called());
        self.pending.replace(Some(Rc::new(start()?)));
        Ok(())
    }

    pub fn is_active(&self) -> bool {
        self.pending.borrow().is_some()
    }

    /// The call that made it active, unless it has nothing to do, as with `MPI_PROC_NULL`.
    pub fn started(&self) -> Option<Called> {
        self.operations().first().map(|_| self.started.get())
    }

    pub fn operations(&self) -> Vec<Operation> {
        self.pending.borrow().as_ref().map(|pending| pending.operations.clone()).unwrap_or_default()
    }

    /// An inactive one is.
    pub fn is_over(&self) -> bool {
        match &self.kind {
            Kind::Generalized(generalized) => generalized.is_complete.get(),
            _ => self.pending.borrow().iter().flat_map(|pending| &pending.operations).all(Operation::is_over),
        }
    }

    /// Of one that is over.
    pub fn ending(&self) -> Ending {
        let pending = self.pending.borrow().clone();
        match &self.kind {
            Kind::Generalized(generalized) => generalized.ending(),
            _ => pending.map_or((Status::empty(), Ok(())), |pending| pending.ending()),
        }
    }

    /// Makes one that is over inactive.
    pub fn complete(&self) -> Ending {
        let (status, result) = self.ending();
        self.pending.take();
        match &self.kind {
            Kind::Generalized(generalized) => (status, result.and(generalized.release())),
            _ => (status, result),
        }
    }
}
