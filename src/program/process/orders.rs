//! Turning a rank's orders into calls, and what comes of those into notes.
//!
//! A rank can write anything into the pages, so each order is checked. `None` is one that the library would not give.

use rankfall_libmpi::protocol::{
    self, Called, Context, Envelope, Label, Membership, Message, Moment, Note, Order, Outcome, SendMode,
    Signature, Start, Ticket, Unit, Wire,
};
use rankfall_models::data::{Buffer, BuffersId};
use rankfall_models::faults::Trigger;
use rankfall_models::spec::{Algorithm, CollectiveKind, Datatype, Tag};
use rankfall_models::{
    Bytes, Call, Collective, CommId, Communicators, Completion, Failure, Poll, Rank, Reply, RequestId, Root,
    Transfer,
};
use rankfall_sim::{Delay, Span};

use super::audit::Audit;
use super::rank::{Awaiting, Data, Operation, Process};
use super::registry::Registry;
use super::store::{Buffers, Store};
use crate::text::{escape, shorten};

/// No collective's result is larger.
const MOST_BYTES: u64 = 1 << 40;

pub enum Step {
    Call(Call),
    /// It needed none.
    Done,
}

/// A limit of the library's, for which a call that MPI allows is refused.
pub enum Limit {
    Tag,
    Communicators,
}

impl Limit {
    /// A negative tag is the program's error.
    pub fn behind(class: &str, complaint: &str) -> Option<Self> {
        match class {
            "MPI_ERR_TAG" => (!complaint.contains('-')).then_some(Self::Tag),
            _ => complaint.starts_with("Too many communicators").then_some(Self::Communicators),
        }
    }
}

/// What one rank's orders act on.
pub struct Desk<'a> {
    pub rank: Rank,
    pub ranks: u32,
    pub process: &'a mut Process,
    pub store: &'a mut Store,
    pub registry: &'a mut Registry,
    pub audit: &'a mut Audit,
}

impl Desk<'_> {
    pub fn carry_out(&mut self, order: Order, data: Vec<u8>, comms: &mut Communicators) -> Option<Step> {
        let poll = |within| Poll::UntilNews(Span(within));
        if matches!(order, Order::Test { .. } | Order::TestAny { .. } | Order::Probe { within: Some(_), .. })
        {
            self.audit.conduct.has_polled |= self.process.is_polling();
        }
        Some(Step::Call(match order {
            Order::Reach => Call::Enter(self.process.function()?),
            Order::Finalize => Call::Finalize,
            Order::Abort { code } => Call::Abort(code),
            Order::Reject { class, detail } => {
                self.process.complaint = Some(escape(&shorten(&detail, 200)).into());
                crate::program::rejection(&class, Limit::behind(&class, &detail).is_some())?
            }

            Order::Send { start, message, mode, signature } => {
                let (transfer, is_synchronous) =
                    (self.outgoing(message, signature, data)?, mode == SendMode::Synchronous);
                self.process.sent = Some(transfer);
                self.open(start, transfer.buffers)?.sent = (!is_synchronous).then_some(transfer.size);
                [[Call::Isend, Call::Send], [Call::Issend, Call::Ssend]][usize::from(is_synchronous)]
                    [usize::from(start.blocks)](transfer)
            }
            Order::Active { start, message, .. } if !start.blocks => {
                let transfer = self.outgoing(message, None, data)?;
                self.open(start, transfer.buffers)?;
                self.audit.conduct.has_locked |=
                    self.process.function().is_some_and(|it| it.contains("lock") || it.contains("flush"));
                Call::Active(transfer)
            }
            Order::Receive { start, message } => {
                // A message that does not fit is no breach if its error is to be returned.
                let called = self.process.called.filter(|_| !self.process.returns_errors);
                let buffers = self.store.add(Buffers::receiving(self.rank, message.size, called));
                let transfer = Transfer { buffers, ..self.transfer(message)? };
                self.process.received = Some(transfer);
                self.open(start, buffers)?.wanted = Some(transfer);
                if start.blocks { Call::Recv(transfer) } else { Call::Irecv(transfer) }
            }
            Order::Collective { start, collective } => {
                let collective = self.collective(start, &collective, data, comms)?;
                if start.blocks { Call::Collective(collective) } else { Call::Icollective(collective) }
            }
            Order::Probe { message, within: None } => Call::Probe(self.transfer(message)?),
            Order::Probe { message, within: Some(within) } => {
                Call::Iprobe(self.transfer(message)?, poll(within))
            }

            Order::WaitAll { tickets } => Call::Waitall(self.name(tickets)?),
            Order::WaitAny { tickets } => Call::Waitany(self.name(tickets)?),
            Order::Test { tickets, within } => self.name(tickets).map(|_| Call::Test(poll(within)))?,
            Order::TestAny { tickets, within } => self.name(tickets).map(|_| Call::Testany(poll(within)))?,
            Order::Cancel { ticket } => {
                // A real library may withdraw a send.
                self.audit.is_disrupted |= self.process.operation(ticket)?.wanted.is_none();
                self.name(vec![ticket]).map(|_| Call::Cancel)?
            }
            Order::Forget { ticket } => {
                self.name(vec![ticket])?;
                let Operation { request, buffers, .. } = self.process.operations[ticket.0 as usize].take()?;
                self.store.take(buffers).filter(|buffers| buffers.is_plain_send())?;
                if request == RequestId::COMPLETE {
                    return Some(Step::Done);
                }
                Call::RequestFree
            }

            Order::Join { membership } => {
                let description = match membership {
                    Membership::Duplicate { parent, nth } => (Some((self.comm(parent)?, nth)), None),
                    Membership::Part { parent, nth, first, second } => {
                        (Some((self.comm(parent)?, nth)), Some([first, second]))
                    }
                    Membership::Listed { first, second } => (None, Some([first, second])),
                };
                self.process.add_comm(Some(self.registry.join(self.rank, description, comms)?));
                return Some(Step::Done);
            }
            Order::Revoke { context } => {
                self.audit.is_disrupted = true;
                Call::Revoke(self.comm(context)?)
            }
            Order::Agree { ticket, context, flags } => {
                self.open(Start { ticket, blocks: false }, BuffersId::NONE)?;
                Call::Iagree(self.comm(context)?, flags.into())
            }
            Order::Shrink { ticket, context } => {
                let new = self.process.add_comm(None);
                self.open(Start { ticket, blocks: false }, BuffersId::NONE)?.context = Some(new);
                Call::Ishrink(self.comm(context)?)
            }
            Order::AskHealth { context, acknowledged } => {
                let comm = self.comm(context)?;
                comms.acknowledge(comm, self.rank, acknowledged);
                let dead = comms.dead(comm).iter().map(|rank| rank.0).collect();
                self.process
                    .tell(Note::Health { dead, is_revoked: comms.revocation(comm, self.rank).is_some() });
                return Some(Step::Done);
            }
            other => return self.carry_out_anywhere(other),
        }))
    }

    /// The orders that may come before `MPI_Init` too.
    pub fn carry_out_anywhere(&mut self, order: Order) -> Option<Step> {
        let (rank, conduct) = (self.rank, &mut self.audit.conduct);
        match order {
            Order::Elapse { nanos } => {
                conduct.longest_absence = conduct.longest_absence.max(Span(nanos));
                return Some(Step::Call(Call::Compute(Delay::exactly(Span(nanos)))));
            }
            Order::Enter { function, site, returns_errors } => {
                let process = &mut *self.process;
                process.called = Some(function.name().map(|_| Called { rank: rank.0, function, site })?);
                (process.returns_errors, process.sent, process.received) = (returns_errors, None, None);
            }
            Order::Misused { misuse } => self.audit.report(misuse),
            Order::Returned => conduct.returned_errors += 1,
            Order::KeepsTime => conduct.keeps_time = true,
            Order::Leaving { frames } => self.process.last_frames = frames,
            Order::Changing { moment: Moment { function, nth } } => {
                conduct.changes.push((rank, Trigger::Call { function: function.name()?, nth }));
            }
            Order::Wrote { after: Moment { function, nth }, from, to } => {
                let (function, mut offsets) =
                    (function.name()?, vec![from.midpoint(to), to.saturating_sub(1), from]);
                offsets.dedup();
                let tear = |offset| (rank, Trigger::Writing { function, nth, offset: Bytes(offset) });
                conduct.changes.extend(offsets.into_iter().map(tear));
            }
            _ => return None,
        }
        Some(Step::Done)
    }

    fn comm(&self, context: Context) -> Option<CommId> {
        *self.process.comms.get(context.0 as usize)?
    }

    fn transfer(&self, Message { context, peer, tag, size, unit }: Message) -> Option<Transfer> {
        let datatype = match unit {
            Unit::Byte => Datatype::Char,
            Unit::Int => Datatype::Int,
            Unit::Double => Datatype::Double,
        };
        let transfer = Transfer::new(
            self.comm(context)?,
            peer.map_or(Rank::ANY, Rank),
            tag.map_or(Tag::ANY, Tag),
            Bytes(size),
        );
        peer.is_none_or(|peer| peer < self.ranks).then_some(Transfer { datatype, ..transfer })
    }

    pub fn outgoing(
        &mut self,
        message: Message,
        signature: Option<Signature>,
        data: Vec<u8>,
    ) -> Option<Transfer> {
        let tag = message.peer.and(message.tag).filter(|&tag| Tag(tag) != Tag::ANY)?;
        let transfer = self.transfer(message)?;
        let label = self.process.called.zip(signature).map(|(called, signature)| Label { called, signature });
        let envelope = Envelope { source: self.rank.0, tag, size: data.len() as u64, label };
        Some(Transfer {
            buffers: self.store.add(Buffers::sending(transfer.peer, envelope, data)),
            ..transfer
        })
    }

    fn collective(
        &mut self,
        start: Start,
        given: &protocol::Collective,
        data: Vec<u8>,
        comms: &Communicators,
    ) -> Option<Collective> {
        use protocol::CollectiveKind as Given;
        let kind = match given.kind {
            Given::Barrier => CollectiveKind::Barrier,
            Given::Bcast => CollectiveKind::Bcast,
            Given::Reduce => CollectiveKind::Reduce,
            Given::Allreduce => CollectiveKind::Allreduce,
            Given::Gather => CollectiveKind::Gatherv,
            Given::Scatter => CollectiveKind::Scatterv,
            Given::Allgather => CollectiveKind::Allgather,
            Given::Alltoall => CollectiveKind::Alltoall,
            Given::Scan => CollectiveKind::Scan,
            Given::Exscan => CollectiveKind::Exscan,
        };
        let root = match given.root {
            protocol::Root::Member { number } => Root::Member(number),
            protocol::Root::Here => Root::Here,
            protocol::Root::InThisGroup => Root::InThisGroup,
        };
        let comm = self.comm(given.context)?;
        let room = given
            .received
            .iter()
            .try_fold(0_u64, |all, &part| all.checked_add(part))
            .filter(|&it| it < MOST_BYTES)?;
        let each = given
            .count
            .checked_mul(given.width.into())
            .filter(|&each| each <= room.max(data.len() as u64))?;
        let may_vary =
            matches!(given.kind, Given::Gather | Given::Scatter | Given::Allgather | Given::Alltoall);
        if given.width == 0
            || given.varies && !may_vary
            || each.saturating_mul(comms.size(comm).into()) > MOST_BYTES << 8
        {
            return None;
        }
        self.audit.conduct.has_collectives |= given.kind != Given::Barrier;
        if let Some(called) = self.process.called.filter(|_| !self.audit.is_disrupted) {
            let agreed = self.audit.ledger.enter(comm, called, given, comms);
            agreed.unwrap_or_else(|misuse| self.audit.report(misuse));
        }
        let buffers = Buffers::of_collective(self.rank, start.ticket, given, data);
        let own = if given.kind == Given::Scatter { Buffer::Receive } else { Buffer::Send };
        let count = if given.varies { buffers.length(own) } else { given.count };
        let buffers = self.store.add(buffers);
        self.open(start, buffers)?;
        // The stacks' tables are for the forms that vary. With equal parts, MPICH and Open MPI both use a tree.
        let is_tree = matches!(given.kind, Given::Gather | Given::Scatter) && !given.varies;
        Some(Collective {
            root,
            algorithm: is_tree.then_some(Algorithm::Binomial),
            varies: given.varies,
            commutes: given.operator != protocol::Operator::Own { commutes: false },
            buffers,
            ..Collective::new(comm, kind, count, given.width)
        })
    }

    fn open(&mut self, Start { ticket, blocks }: Start, buffers: BuffersId) -> Option<&mut Operation> {
        let Process { operations, awaiting, .. } = self.process;
        if ticket.0 as usize == operations.len() {
            operations.push(None);
        }
        *awaiting = if blocks { Awaiting::End(ticket) } else { Awaiting::Start(ticket) };
        let place = operations.get_mut(ticket.0 as usize).filter(|place| place.is_none())?;
        Some(place.insert(Operation {
            request: RequestId::COMPLETE,
            buffers,
            outcome: None,
            context: None,
            is_named: false,
            sent: None,
            wanted: None,
        }))
    }

    /// A program may name a request twice. It gives how many there are.
    fn name(&mut self, mut tickets: Vec<Ticket>) -> Option<u32> {
        let process = &mut *self.process;
        tickets
            .iter()
            .try_for_each(|&ticket| process.operation(ticket).map(|operation| operation.is_named = false))?;
        process.named.clear();
        tickets.retain(|&ticket| {
            let Some(operation) = process.operation(ticket).filter(|operation| !operation.is_named) else {
                return false;
            };
            operation.is_named = true;
            let request = operation.request;
            process.named.push(request);
            true
        });
        process.tickets = tickets;
        Some(process.named.len() as u32)
    }

    pub fn settle(&mut self, reply: Reply) {
        match (std::mem::take(&mut self.process.awaiting), reply) {
            (Awaiting::Start(ticket), _) => match (self.process.operation(ticket), reply) {
                (Some(operation), Reply::Started(request)) => operation.request = request,
                // The rank has gone on, and learns of it when it waits.
                (Some(operation), Reply::Failed(failure)) => {
                    operation.outcome = Some((failed(failure), Vec::new()))
                }
                _ => {}
            },
            (Awaiting::End(ticket), Reply::Failed(failure)) => self.end(ticket, Completion::Failed(failure)),
            (Awaiting::End(ticket), _) => self.end(ticket, Completion::Done),
            (_, Reply::Found(found)) => {
                let envelope =
                    Envelope { source: found.source.0, tag: found.tag.0, size: found.size.0, label: None };
                self.process.tell(Note::Found { envelope });
            }
            (_, Reply::Failed(failure)) => self.process.tell(Note::Failed { failure: class_of(failure) }),
            _ => {}
        }
    }

    pub fn decide(&mut self, request: RequestId, decision: Reply, comms: &Communicators) {
        let is_its =
            |operation: &&mut Operation| operation.request == request && operation.buffers == BuffersId::NONE;
        let starting =
            if let Awaiting::Start(ticket) = self.process.awaiting { Some(ticket.0 as usize) } else { None };
        let operations = &mut self.process.operations;
        // A rank that is alone has the decision before it has been told its request.
        let place = operations.iter_mut().position(|it| it.as_mut().filter(is_its).is_some()).or(starting);
        let Some(operation) = place.and_then(|place| operations[place].as_mut()) else { return };
        match (decision, operation.context) {
            (Reply::Agreed { value, failed }, _) => {
                operation.outcome =
                    Some((Outcome::Agreed { flags: value as u32, has_dead: failed.is_some() }, Vec::new()));
            }
            (Reply::Joined(comm), Some(context)) => {
                let mut survivors = Vec::new();
                _ = comms.members(comm).map(|rank| rank.0).collect::<Vec<_>>().put(&mut survivors);
                operation.outcome = Some((Outcome::Shrunk, survivors));
                self.process.set_comm(context, comm);
            }
            _ => {}
        }
    }

    pub fn end(&mut self, ticket: Ticket, completion: Completion) {
        let Some(operation) = self.process.operations[ticket.0 as usize].take() else { return };
        let nothing = |outcome| (outcome, Data::Bytes(Vec::new()));
        let (outcome, data) = match (operation.outcome, self.store.take(operation.buffers), completion) {
            (_, _, Completion::Cancelled) => nothing(Outcome::Cancelled),
            (Some((outcome, bytes)), ..) => (outcome, Data::Bytes(bytes)),
            (_, _, Completion::Failed(failure)) if failure != Failure::Truncated => nothing(failed(failure)),
            (_, None, _) => nothing(Outcome::Done),
            (_, Some(buffers), _) => {
                let outcome = match (buffers.envelope, buffers.is_truncated) {
                    (Some(envelope), false) => Outcome::Received { envelope },
                    (Some(envelope), true) => Outcome::Truncated { envelope },
                    (None, false) => Outcome::Done,
                    (None, true) => failed(Failure::Truncated),
                };
                (outcome, Data::Result(buffers))
            }
        };
        if matches!(outcome, Outcome::Done | Outcome::Received { .. }) {
            self.process.errors_in_a_row = 0;
        }
        let length = match &data {
            Data::Bytes(bytes) => bytes.len() as u64,
            Data::Result(buffers) => buffers.result_length(),
        };
        self.process.notes.push((Note::Done { ticket, outcome, length }, data));
    }
}

fn class_of(failure: Failure) -> protocol::Failure {
    match failure {
        Failure::ProcessFailed(_) => protocol::Failure::ProcessFailed,
        Failure::Revoked => protocol::Failure::Revoked,
        Failure::Truncated => protocol::Failure::Truncated,
        Failure::InvalidRank | Failure::Other => protocol::Failure::Other,
    }
}

fn failed(failure: Failure) -> Outcome {
    Outcome::Failed { failure: class_of(failure) }
}
