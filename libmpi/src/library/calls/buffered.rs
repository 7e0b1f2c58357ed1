//! The buffers of buffered sends. The simulator holds the data, so only the room is counted.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::prelude::*;
use crate::library::Serialized;
use crate::library::messages::Address;
use crate::library::operation::{self, Operation};
use crate::protocol::{Context, SendMode};

struct Attached {
    address: usize,
    size: usize,
    /// Each with the room that it takes.
    sends: Vec<(Operation, usize)>,
    used: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Comm(Context),
    Process,
    Session(usize),
}

static ATTACHED: Serialized<RefCell<BTreeMap<Holder, Attached>>> = Serialized(RefCell::new(BTreeMap::new()));

impl Attached {
    fn is_automatic(&self) -> bool {
        self.address == constant::BUFFER_AUTOMATIC.address()
    }

    fn operations(&self) -> Vec<Operation> {
        self.sends.iter().map(|(send, _)| send.clone()).collect()
    }
}

pub(super) fn send(comm: &Comm, to: Address, data: &Region) -> Result<()> {
    let mut all = ATTACHED.borrow_mut();
    let mut holders = all
        .iter_mut()
        .filter(|&(&holder, _)| holder == Holder::Comm(comm.scope.context) || holder >= Holder::Process);
    let (_, attached) = holders.next().ok_or_else(|| Error::new(class::BUFFER, "no buffer is attached"))?;
    // Programs reckon with `MPI_BSEND_OVERHEAD`, which real libraries never quite use up.
    let needed = data.size() + constant::BSEND_OVERHEAD.address() / 2;
    if attached.used + needed > attached.size && !attached.is_automatic()
        || attached.sends.len() % 1024 == 1023
    {
        operation::glance(&attached.operations());
        attached.sends.retain(|(send, _)| !send.is_over());
        attached.used = attached.sends.iter().map(|(_, room)| room).sum();
    }
    let fits = attached.is_automatic() || attached.used + needed <= attached.size;
    ensure!(fits, BUFFER, "the attached buffer has no room for {} bytes", data.size());
    attached.used += needed;
    attached.sends.push((comm.scope.send(to, data, SendMode::Standard, Blocks::No), needed));
    Ok(())
}

pub(super) fn flush_all() -> Result<()> {
    let sends: Vec<_> = ATTACHED.borrow().values().flat_map(Attached::operations).collect();
    operation::wait_all(&sends)
}

fn attach(holder: Holder, buffer: Buffer, Signed(size): Signed) -> Result<()> {
    ensure!(!ATTACHED.borrow().contains_key(&holder), BUFFER, "a buffer is already attached");
    let attached = Attached { address: buffer.address()?, size: size as usize, sends: Vec::new(), used: 0 };
    ensure!(size >= 0 || attached.is_automatic(), ARG, "the size is {size}");
    ATTACHED.borrow_mut().insert(holder, attached);
    Ok(())
}

fn flush(holder: Holder) -> Pending {
    Pending::of(ATTACHED.borrow().get(&holder).map(Attached::operations).unwrap_or_default())
}

fn detach(holder: Holder, buffer: Out<Word>, size: Out<Count>, binding: Binding) -> Result<()> {
    let sends = flush(holder);
    let (address, length) = ATTACHED.borrow_mut().remove(&holder).map_or((0, 0), |it| (it.address, it.size));
    if binding != Binding::Fortran {
        buffer.set(Word(address as i64))?;
    }
    size.set(Count(length)).and(sends.finish().1)
}

impl From<Session> for Holder {
    fn from(session: Session) -> Self {
        Self::Session(&raw const *session as usize)
    }
}

pub fn MPI_Buffer_attach(buffer: Buffer, size: Signed) -> Result<()> {
    attach(Holder::Process, buffer, size)
}

pub fn MPI_Buffer_detach(buffer: Out<Word>, size: Out<Count>, binding: Binding) -> Result<()> {
    detach(Holder::Process, buffer, size, binding)
}

pub fn MPI_Buffer_flush() -> Result<()> {
    flush(Holder::Process).finish().1
}

pub fn MPI_Buffer_iflush(request: Out<Request>) -> Result<()> {
    request.create(Requested::once(flush(Holder::Process)))
}

pub fn MPI_Comm_attach_buffer(comm: Comm, buffer: Buffer, size: Signed) -> Result<()> {
    attach(Holder::Comm(comm.scope.context), buffer, size)
}

pub fn MPI_Comm_detach_buffer(
    comm: Comm,
    buffer: Out<Word>,
    size: Out<Count>,
    binding: Binding,
) -> Result<()> {
    detach(Holder::Comm(comm.scope.context), buffer, size, binding)
}

pub fn MPI_Comm_flush_buffer(comm: Comm) -> Result<()> {
    flush(Holder::Comm(comm.scope.context)).finish().1
}

pub fn MPI_Comm_iflush_buffer(comm: Comm, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(flush(Holder::Comm(comm.scope.context))))
}

pub fn MPI_Session_attach_buffer(session: Session, buffer: Buffer, size: Signed) -> Result<()> {
    attach(session.into(), buffer, size)
}

pub fn MPI_Session_detach_buffer(
    session: Session,
    buffer: Out<Word>,
    size: Out<Count>,
    binding: Binding,
) -> Result<()> {
    detach(session.into(), buffer, size, binding)
}

pub fn MPI_Session_flush_buffer(session: Session) -> Result<()> {
    flush(session.into()).finish().1
}

pub fn MPI_Session_iflush_buffer(session: Session, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(flush(session.into())))
}
