//! Sends, receives and probes.

use std::rc::Rc;
use std::slice::from_ref;

use super::buffered;
use super::prelude::*;
use crate::library::audit::{self, buffers, signals};
use crate::library::communicator::Scope;
use crate::library::error::Owner;
use crate::library::messages::{Address, status_after, status_of};
use crate::library::operation::Operation;
use crate::library::polling::{self, Question};
use crate::library::{entry, link};
use crate::protocol::{Envelope, Order, Outcome, SendMode, Unit};

#[derive(Clone, Copy)]
enum Mode {
    Direct(SendMode),
    Buffered,
}

pub struct Sending {
    comm: Comm,
    to: Option<Address>,
    data: Region,
    mode: Mode,
}

impl Sending {
    fn start(&self, blocks: Blocks) -> Result<Pending> {
        let Some(to) = self.to else { return Ok(Pending::ended(Status::from_nobody())) };
        buffers::inspect(from_ref(&self.data), &[]);
        let Mode::Direct(mode) = self.mode else {
            return buffered::send(&self.comm, to, &self.data).map(|()| Pending::ended(Status::empty()));
        };
        Ok(Pending::of(vec![
            self.comm.scope.send(to, &self.data, mode, blocks).holding(from_ref(&self.data), &[]),
        ]))
    }
}

pub fn send(data: Const<Data>, destination: i32, tag: i32, comm: Comm) -> Result<Sending> {
    Ok(Sending {
        to: comm.scope.destination(destination, tag)?,
        data: data.region()?,
        comm,
        mode: Mode::Direct(SendMode::Standard),
    })
}

pub fn ssend(data: Const<Data>, destination: i32, tag: i32, comm: Comm) -> Result<Sending> {
    Ok(Sending { mode: Mode::Direct(SendMode::Synchronous), ..send(data, destination, tag, comm)? })
}

pub fn bsend(data: Const<Data>, destination: i32, tag: i32, comm: Comm) -> Result<Sending> {
    Ok(Sending { mode: Mode::Buffered, ..send(data, destination, tag, comm)? })
}

pub fn rsend(data: Const<Data>, destination: i32, tag: i32, comm: Comm) -> Result<Sending> {
    Ok(Sending { mode: Mode::Direct(SendMode::Ready), ..send(data, destination, tag, comm)? })
}

pub fn MPI_Name(sending: Sending) -> Result<()> {
    sending.start(Blocks::Yes)?.finish().1
}

pub fn MPI_Iname(sending: Sending, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(sending.start(Blocks::No)?))
}

pub fn MPI_Name_init(sending: Sending, request: Out<Request>) -> Result<()> {
    request.create(Requested::persistent(move || sending.start(Blocks::No)))
}

fn receive(scope: &Scope, from: Option<Address>, into: &Region, blocks: Blocks) -> Pending {
    let mut pending = post(scope, from, into, blocks);
    pending.operations = pending.operations.drain(..).map(|it| it.holding(&[], from_ref(into))).collect();
    pending
}

fn post(scope: &Scope, from: Option<Address>, into: &Region, blocks: Blocks) -> Pending {
    let Some(from) = from else { return Pending::ended(Status::from_nobody()) };
    buffers::inspect(&[], from_ref(into));
    let (peers, room) = (scope.peers().clone(), into.size());
    let conclusion = move |operations: &[Operation]| (status_after(&peers, &operations[0], room), Ok(()));
    Pending::of(vec![scope.receive(from, into, blocks)]).then(conclusion)
}

fn finish(pending: Pending, status: OutStatus) -> Result<()> {
    let (ended, result) = pending.finish();
    status.set(ended).and(result)
}

pub fn MPI_Recv(data: Data, source: i32, tag: i32, comm: Comm, status: OutStatus) -> Result<()> {
    finish(receive(&comm.scope, comm.scope.source(source, tag)?, &data.region()?, Blocks::Yes), status)
}

pub fn MPI_Irecv(data: Data, source: i32, tag: i32, comm: Comm, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(receive(
        &comm.scope,
        comm.scope.source(source, tag)?,
        &data.region()?,
        Blocks::No,
    )))
}

pub fn MPI_Recv_init(data: Data, source: i32, tag: i32, comm: Comm, request: Out<Request>) -> Result<()> {
    let (from, into) = (comm.scope.source(source, tag)?, data.region()?);
    request.create(Requested::persistent(move || Ok(receive(&comm.scope, from, &into, Blocks::No))))
}

/// With no region of its own, it receives in place of what it sends, which is taken at once.
fn exchange(
    sending: Sending,
    into: Option<Region>,
    (source, tag): (i32, i32),
    blocks: Blocks,
) -> Result<Pending> {
    let Sending { comm, to, data, .. } = &sending;
    let (from, read) =
        (comm.scope.source(source, tag)?, to.and(into.as_ref()).map_or(&[][..], |_| from_ref(data)));
    buffers::inspect(to.map_or(&[], |_| from_ref(data)), &[]);
    buffers::keep_apart(read, from.map_or(&[], |_| into.as_slice()));
    let start = if blocks == Blocks::Yes { post } else { receive };
    let mut pending = start(&comm.scope, from, into.as_ref().unwrap_or(data), Blocks::No);
    let send = to.map(|to| comm.scope.send(to, data, SendMode::Standard, Blocks::No));
    pending.operations.extend(send.map(|it| if blocks == Blocks::Yes { it } else { it.holding(read, &[]) }));
    Ok(pending)
}

pub fn MPI_Sendrecv(
    sent: Const<Data>,
    destination: i32,
    send_tag: i32,
    received: Data,
    source: i32,
    receive_tag: i32,
    comm: Comm,
    status: OutStatus,
) -> Result<()> {
    finish(
        exchange(
            send(sent, destination, send_tag, comm)?,
            Some(received.region()?),
            (source, receive_tag),
            Blocks::Yes,
        )?,
        status,
    )
}

pub fn MPI_Isendrecv(
    sent: Const<Data>,
    destination: i32,
    send_tag: i32,
    received: Data,
    source: i32,
    receive_tag: i32,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    let sending = send(sent, destination, send_tag, comm)?;
    request.create(Requested::once(exchange(
        sending,
        Some(received.region()?),
        (source, receive_tag),
        Blocks::No,
    )?))
}

pub fn MPI_Sendrecv_replace(
    data: Data,
    destination: i32,
    send_tag: i32,
    source: i32,
    receive_tag: i32,
    comm: Comm,
    status: OutStatus,
) -> Result<()> {
    finish(
        exchange(send(data, destination, send_tag, comm)?, None, (source, receive_tag), Blocks::Yes)?,
        status,
    )
}

pub fn MPI_Isendrecv_replace(
    data: Data,
    destination: i32,
    send_tag: i32,
    source: i32,
    receive_tag: i32,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    request.create(Requested::once(exchange(
        send(data, destination, send_tag, comm)?,
        None,
        (source, receive_tag),
        Blocks::No,
    )?))
}

enum Probed {
    Nobody,
    Found(Envelope),
}

fn probe(
    scope: &Scope,
    (source, tag): (i32, i32),
    blocks: Blocks,
    status: OutStatus,
) -> Result<Option<Probed>> {
    let Some(from) = scope.source(source, tag)? else {
        return status.set(Status::from_nobody()).map(|()| Some(Probed::Nobody));
    };
    let message = scope.message(from, 0, Unit::Byte);
    let answer = match blocks {
        Blocks::Yes => link::ask(&Order::Probe { message, within: None }),
        Blocks::No => {
            let question = Question::Probe(scope.context, from.process, from.tag);
            polling::probe(question, |within| Order::Probe { message, within: Some(within) })
        }
    };
    let Some(envelope) = answer.found else {
        return answer.failure.map_or(Ok(None), |failure| Err(failure.into()));
    };
    polling::note_success();
    polling::note_probed(envelope);
    signals::note_traffic();
    status.set(status_of(scope.peers(), envelope)).map(|()| Some(Probed::Found(envelope)))
}

pub fn MPI_Probe(source: i32, tag: i32, comm: Comm, status: OutStatus) -> Result<()> {
    probe(&comm.scope, (source, tag), Blocks::Yes, status).map(drop)
}

pub fn MPI_Iprobe(source: i32, tag: i32, comm: Comm, flag: Out<bool>, status: OutStatus) -> Result<()> {
    flag.set(probe(&comm.scope, (source, tag), Blocks::No, status)?.is_some())
}

/// A message that a probe has taken, by receiving it into the library. `None` is from `MPI_PROC_NULL`.
pub struct Matched(Option<Rc<(Comm, Operation)>>);

pub type Message = Handle<Matched>;

impl Object for Matched {
    const NOUN: &str = "message";
    const CLASS: Constant = class::REQUEST;

    fn table() -> &'static [Predefined] {
        predefined::MESSAGE
    }

    fn named(_: &str) -> Result<Self> {
        Ok(Self(None))
    }
}

fn take(comm: &Comm, probed: Option<Probed>) -> Result<Option<Message>> {
    let take = |probed| match probed {
        Probed::Nobody => Message::named("MPI_MESSAGE_NO_PROC"),
        Probed::Found(Envelope { source, tag, .. }) => Ok(Message::new(Matched(Some(Rc::new((
            comm.clone(),
            comm.scope.receive_bytes(Address::new(source, tag)),
        )))))),
    };
    probed.map(take).transpose()
}

pub fn MPI_Mprobe(
    source: i32,
    tag: i32,
    comm: Comm,
    message: Out<Option<Message>>,
    status: OutStatus,
) -> Result<()> {
    message.set(take(&comm, probe(&comm.scope, (source, tag), Blocks::Yes, status)?)?)
}

pub fn MPI_Improbe(
    source: i32,
    tag: i32,
    comm: Comm,
    flag: Out<bool>,
    message: Out<Option<Message>>,
    status: OutStatus,
) -> Result<()> {
    let taken = take(&comm, probe(&comm.scope, (source, tag), Blocks::No, status)?)?;
    flag.set(taken.is_some())?;
    message.set(taken)
}

fn receive_matched(data: Data, message: InOut<Message>) -> Result<Pending> {
    let Matched(matched) = &*message.get()?;
    let matched = matched.clone().inspect(|matched| entry::set_owner(Owner::of(&matched.0)));
    let into = data.region()?;
    message.free()?;
    let Some(matched) = matched else { return Ok(Pending::ended(Status::from_nobody())) };
    buffers::inspect(&[], from_ref(&into));
    let (called, operation) = (entry::called(), matched.1.clone().holding(&[], from_ref(&into)));
    Ok(Pending::of(vec![operation]).then(move |_| {
        let (comm, operation) = &*matched;
        if let Some(Outcome::Received { envelope }) = operation.outcome() {
            audit::compare_types(envelope, &into, called);
        }
        let bytes = operation.take_data();
        into.fill(&bytes);
        let result =
            if bytes.len() > into.size() { Err(crate::protocol::Failure::Truncated.into()) } else { Ok(()) };
        (status_after(comm.scope.peers(), operation, into.size()), result)
    }))
}

pub fn MPI_Mrecv(data: Data, message: InOut<Message>, status: OutStatus) -> Result<()> {
    finish(receive_matched(data, message)?, status)
}

pub fn MPI_Imrecv(data: Data, message: InOut<Message>, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(receive_matched(data, message)?))
}
