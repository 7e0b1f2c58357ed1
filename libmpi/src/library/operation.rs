//! What the simulator is doing for the rank: where the data is to go, and how it ended.

use std::cell::{Cell, RefCell};
use std::io::{self, Read};
use std::rc::Rc;

use super::Serialized;
use super::audit::buffers::Claim;
use super::audit::{self, signals};
use super::datatype::Region;
use super::error::{Error, Result, class};
use super::link::{self, Answer, Link};
use super::operator::Combiner;
use super::polling::{self, Question};
use crate::protocol::{Called, Order, Outcome, Polls, Start, Ticket, read_bytes};

#[derive(Clone)]
pub struct Operation(Rc<Inner>);

struct Inner {
    ticket: Ticket,
    destination: Destination,
    combiner: Option<Combiner>,
    outcome: Cell<Option<Outcome>>,
    kept: Cell<Vec<u8>>,
    claim: Cell<Option<Claim>>,
    was_tested: Cell<bool>,
    is_send: Cell<bool>,
}

pub enum Destination {
    Nowhere,
    /// With the call that receives.
    Region(Region, Called),
    /// One after the other, once so many bytes have gone by.
    Regions {
        skipped: usize,
        regions: Rc<[Region]>,
    },
    Library,
}

struct Table {
    open: Vec<Option<Operation>>,
    vacant: Vec<Ticket>,
    /// Receives whose request was freed, and whose data has to come all the same.
    abandoned: Vec<Operation>,
}

static TABLE: Serialized<RefCell<Table>> =
    Serialized(RefCell::new(Table { open: Vec::new(), vacant: Vec::new(), abandoned: Vec::new() }));

#[derive(Clone, Copy, PartialEq)]
pub enum Blocks {
    Yes,
    No,
}

/// How many of its operations a test may end.
#[derive(Clone, Copy)]
pub enum Ends {
    One,
    All,
}

impl Operation {
    pub fn new(destination: Destination, combiner: Option<Combiner>) -> Self {
        let Table { open, vacant, .. } = &mut *TABLE.borrow_mut();
        let ticket = vacant.pop().unwrap_or_else(|| {
            open.push(None);
            Ticket(open.len() as u32 - 1)
        });
        let (outcome, kept, claim, was_tested, is_send) = Default::default();
        open[ticket.0 as usize]
            .insert(Self(Rc::new(Inner {
                ticket,
                destination,
                combiner,
                outcome,
                kept,
                claim,
                was_tested,
                is_send,
            })))
            .clone()
    }

    /// If it blocks, it has ended when this returns.
    pub fn start(
        self,
        blocks: Blocks,
        order: impl FnOnce(Start) -> Order,
        data: impl FnOnce(&mut Link) -> io::Result<()>,
    ) -> Self {
        let order = order(Start { ticket: self.0.ticket, blocks: blocks == Blocks::Yes });
        self.0.is_send.set(matches!(order, Order::Send { .. }));
        signals::note_traffic();
        match blocks {
            Blocks::Yes => drop(link::ask_with(&order, data)),
            Blocks::No => link::tell(&order, data),
        }
        self
    }

    /// The program has to leave these buffers alone until it has seen the operation end.
    pub fn holding(self, read: &[Region], written: &[Region]) -> Self {
        if !self.is_over() {
            self.0.claim.set(Some(Claim::new(read, written)));
        }
        self
    }

    pub fn is_collective(&self) -> bool {
        matches!(self.0.destination, Destination::Regions { .. })
    }

    /// For an order that takes no [`Start`].
    pub fn ticket(&self) -> Ticket {
        self.0.ticket
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.0.outcome.get()
    }

    pub fn is_over(&self) -> bool {
        self.outcome().is_some()
    }

    pub fn result(&self) -> Result<()> {
        match self.outcome() {
            Some(Outcome::Failed { failure }) => Err(failure.into()),
            Some(Outcome::Truncated { envelope }) => {
                let detail = format!(
                    "a message of {} bytes from rank {} does not fit",
                    envelope.size, envelope.source
                );
                Err(Error::new(class::TRUNCATE, detail))
            }
            _ => Ok(()),
        }
    }

    /// What came for [`Destination::Library`].
    pub fn take_data(&self) -> Vec<u8> {
        self.0.kept.take()
    }

    pub fn cancel(&self) {
        if !self.is_over() {
            link::tell(&Order::Cancel { ticket: self.0.ticket }, |_| Ok(()));
        }
    }

    /// A send cannot be withdrawn, but the wait that follows a cancel has to end. So it ends as a buffered one would.
    pub fn release_if_sent(&self) {
        if self.0.is_send.get() && !self.is_over() {
            self.clone().abandon();
            self.0.outcome.set(Some(Outcome::Done));
        }
    }

    /// Nobody will wait for it.
    pub fn abandon(self) {
        self.0.claim.take();
        match self.0.destination {
            _ if self.is_over() => {}
            Destination::Nowhere => {
                link::tell(&Order::Forget { ticket: self.0.ticket }, |_| Ok(()));
                remove(self.0.ticket);
            }
            _ => TABLE.borrow_mut().abandoned.push(self),
        }
    }
}

fn remove(ticket: Ticket) -> Option<Operation> {
    let mut table = TABLE.borrow_mut();
    let operation = table.open.get_mut(ticket.0 as usize)?.take()?;
    table.vacant.push(ticket);
    Some(operation)
}

/// Takes in an outcome, and the data that follows it.
pub fn end(ticket: Ticket, outcome: Outcome, length: u64, link: &mut Link) -> io::Result<()> {
    let Operation(operation) = remove(ticket).ok_or(io::ErrorKind::InvalidData)?;
    let mut data = link.take(length);
    signals::note_traffic();
    if let Outcome::Received { envelope } = outcome {
        polling::note_received(envelope);
    }
    operation.claim.take().into_iter().for_each(Claim::verify);
    match &operation.destination {
        Destination::Nowhere => {}
        Destination::Region(region, called) => {
            signals::exchange();
            if let Outcome::Received { envelope } = outcome {
                audit::compare_types(envelope, region, *called);
            }
            region.fill_from(&mut data)?
        }
        Destination::Regions { skipped, regions } => {
            skip(&mut data, *skipped as u64)?;
            regions.iter().try_for_each(|region| region.fill_from(&mut data))?;
        }
        Destination::Library => operation.kept.set(read_bytes(&mut data, length)?),
    }
    operation.outcome.set(Some(outcome));
    let rest = data.limit();
    skip(&mut data, rest)
}

fn skip(data: &mut impl Read, length: u64) -> io::Result<()> {
    if length > 0 {
        io::copy(&mut data.take(length), &mut io::sink())?;
    }
    Ok(())
}

pub fn reduce(ticket: Ticket, left: &[u8], right: &mut [u8]) {
    let operation = TABLE.borrow().open.get(ticket.0 as usize).cloned().flatten();
    operation
        .iter()
        .flat_map(|operation| &operation.0.combiner)
        .for_each(|combiner| combiner.apply(left, right));
}

pub fn collect_abandoned() {
    let mut abandoned = std::mem::take(&mut TABLE.borrow_mut().abandoned);
    glance(&abandoned);
    abandoned.retain(|operation| !operation.is_over());
    TABLE.borrow_mut().abandoned.append(&mut abandoned);
}

/// The simulator answers nothing after `MPI_Finalize`.
pub fn drop_abandoned() {
    TABLE.borrow_mut().abandoned.clear();
}

/// Learns which of them are over by now.
pub fn glance<'a>(operations: impl IntoIterator<Item = &'a Operation>) {
    let tickets = tickets_of(operations);
    if !tickets.is_empty() {
        link::queue(&Order::Test { tickets, within: 0 }, |_| Ok(()));
        link::sync();
    }
}

/// Of those that are not over.
fn tickets_of<'a>(operations: impl IntoIterator<Item = &'a Operation>) -> Vec<Ticket> {
    operations
        .into_iter()
        .filter(|operation| !operation.is_over())
        .map(|operation| operation.0.ticket)
        .collect()
}

/// These three fail only if the call has, with no operation's outcome to show it.
pub fn wait_all<'a>(operations: impl IntoIterator<Item = &'a Operation> + Clone) -> Result<()> {
    let tickets = tickets_of(operations.clone());
    if tickets.is_empty() {
        return Ok(());
    }
    let answer = link::ask(&Order::WaitAll { tickets });
    if operations.into_iter().all(Operation::is_over) { Ok(()) } else { failure_of(&answer) }
}

pub fn wait_any<'a>(operations: impl IntoIterator<Item = &'a Operation>) -> Result<()> {
    let open: Vec<_> = operations.into_iter().filter(|operation| !operation.is_over()).collect();
    let answer = link::ask(&Order::WaitAny { tickets: tickets_of(open.iter().copied()) });
    if open.iter().any(|operation| operation.is_over()) { Ok(()) } else { failure_of(&answer) }
}

pub fn test<'a>(operations: impl IntoIterator<Item = &'a Operation> + Clone, ends: Ends) -> Result<()> {
    let mut open = operations.clone().into_iter().filter(|operation| !operation.is_over());
    let Some(first) = open.next() else { return Ok(()) };
    let (before, all) = (1 + open.count(), operations.clone());
    let order = |within| match ends {
        Ends::One if before > 1 => Order::TestAny { tickets: tickets_of(all), within },
        _ => Order::Test { tickets: tickets_of(all), within },
    };
    let answer = polling::poll(Question::Test(first.0.ticket, before), order);
    if operations.into_iter().filter(|operation| !operation.is_over()).count() == before {
        return failure_of(&answer);
    }
    polling::note_success();
    Ok(())
}

/// With [`Polls::Late`], the first test that would find an operation over does not.
pub fn is_test_denied(operations: &[Operation]) -> bool {
    let is_news = |operation: &&Operation| operation.is_over() && !operation.0.was_tested.replace(true);
    polling::manner() == Polls::Late && operations.iter().filter(is_news).count() > 0
}

/// Waits for them, and gives the first error.
pub fn finish(operations: &[Operation]) -> Result<()> {
    wait_all(operations)?;
    operations.iter().try_for_each(Operation::result)
}

fn failure_of(answer: &Answer) -> Result<()> {
    match answer.failure.map(Error::from) {
        Some(error) if error.code == class::PROC_FAILED.get() => {
            Err(Error { code: class::PROC_FAILED_PENDING.get(), ..error })
        }
        other => other.map_or(Ok(()), Err),
    }
}
