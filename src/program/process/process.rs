//! One rank's process: giving it the turn, and what it has ordered and is owed.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};

use rankfall_libmpi::host::{Host, Interruption, Turns};
use rankfall_libmpi::pages::Channel;
use rankfall_libmpi::protocol::{Context, Exit, Note, Order, Outcome, Ticket, Wire, read_bytes};
use rankfall_models::data::BuffersId;
use rankfall_models::spec::Signal;
use rankfall_models::{CommId, End, Rank, RequestId, Transfer, Vocabulary};

use super::store::Buffers;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Life {
    #[default]
    Unborn,
    /// It waits for its turn.
    Parked,
    /// What it ordered before that may have yet to be carried out.
    Ended(End),
}

/// What the reply to the rank's present call is for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Awaiting {
    #[default]
    Nothing,
    Init,
    Start(Ticket),
    End(Ticket),
}

pub struct Operation {
    pub request: RequestId,
    pub buffers: BuffersId,
    /// Where it is known before the request completes, with the data for it.
    pub outcome: Option<(Outcome, Vec<u8>)>,
    /// That which a shrink will fill.
    pub context: Option<Context>,
    pub is_named: bool,
}

pub enum Data {
    Bytes(Vec<u8>),
    Result(Buffers),
}

#[derive(Default)]
pub struct Process {
    pub life: Life,
    /// Which of the job's programs it runs.
    pub part: usize,
    pub orders: VecDeque<(Order, Vec<u8>)>,
    pub notes: Vec<(Note, Data)>,
    pub awaiting: Awaiting,

    pub function: Option<&'static str>,
    pub returns_errors: bool,
    pub complaint: Option<String>,
    /// The last that the present function has made.
    pub sent: Option<Transfer>,
    pub received: Option<Transfer>,

    /// By context. A shrink's has none until it is decided.
    pub comms: Vec<Option<CommId>>,
    pub contexts: BTreeMap<CommId, Context>,
    /// By ticket.
    pub operations: Vec<Option<Operation>>,
    /// The requests that the present call names, and their tickets.
    pub named: Vec<RequestId>,
    pub tickets: Vec<Ticket>,
}

/// Why a rank can take no more part, for a reason that is not in the job's story.
pub enum Breakdown {
    Interrupted(Interruption),
    /// While it waited, so not by its own doing.
    Killed,
}

pub const SCRIBBLED: Breakdown = Breakdown::Interrupted(Interruption::Scribbled);

impl Process {
    pub fn tell(&mut self, note: Note) {
        self.notes.push((note, Data::Bytes(Vec::new())));
    }

    pub fn add_comm(&mut self, comm: Option<CommId>) -> Context {
        let context = Context(self.comms.len() as u32);
        self.comms.push(None);
        comm.into_iter().for_each(|comm| self.set_comm(context, comm));
        context
    }

    pub fn set_comm(&mut self, context: Context, comm: CommId) {
        self.comms[context.0 as usize] = Some(comm);
        self.contexts.insert(comm, context);
    }

    pub fn operation(&mut self, ticket: Ticket) -> Option<&mut Operation> {
        self.operations.get_mut(ticket.0 as usize)?.as_mut()
    }

    /// Hands over its notes, and lets it run until it waits or ends.
    pub fn run(&mut self, host: &mut Host, rank: Rank) -> Result<(), Breakdown> {
        let (mut notes, mut orders) = (std::mem::take(&mut self.notes), std::mem::take(&mut self.orders));
        let result = self.converse(host, rank, &mut orders, |channel| {
            notes.drain(..).try_for_each(|(note, data)| {
                note.put(channel)?;
                match data {
                    Data::Bytes(bytes) => channel.write_all(&bytes),
                    Data::Result(buffers) => buffers.write_result(channel),
                }
            })
        });
        (self.notes, self.orders) = (notes, orders);
        result
    }

    /// Has it do something while it goes on waiting, and gives its answer.
    pub fn ask(
        &mut self,
        host: &mut Host,
        rank: Rank,
        note: &Note,
        data: &[&[u8]],
    ) -> Result<VecDeque<(Order, Vec<u8>)>, Breakdown> {
        let mut answers = VecDeque::new();
        if self.life == Life::Parked {
            let write = |channel: &mut Channel<Turns>| {
                note.put(channel)?;
                data.iter().try_for_each(|bytes| channel.write_all(bytes))
            };
            self.converse(host, rank, &mut answers, write)?;
        }
        Ok(answers)
    }

    fn converse(
        &mut self,
        host: &mut Host,
        rank: Rank,
        orders: &mut VecDeque<(Order, Vec<u8>)>,
        write: impl FnOnce(&mut Channel<Turns>) -> io::Result<()>,
    ) -> Result<(), Breakdown> {
        if host.exit_of(rank.0) == Some(Exit::Signal(Signal::Kill.number())) {
            return Err(Breakdown::Killed);
        }
        let channel = match std::mem::replace(&mut self.life, Life::Parked) {
            Life::Unborn => host.bear(rank.0, self.part),
            _ => host.turn_to(rank.0, self.part),
        };
        let talked = write(channel).and_then(|()| {
            loop {
                match Order::get(channel)? {
                    Order::Sync => return Ok(()),
                    order => orders.push_back(read_bytes(channel, order.length()).map(|data| (order, data))?),
                }
            }
        });
        self.life = Life::Ended(match (talked, channel.side.interruption) {
            (Ok(()), None) => return Ok(()),
            (_, Some(Interruption::Exited(Exit::Code(code)))) => End::Exited(code),
            (_, Some(Interruption::Exited(Exit::Signal(number)))) => {
                let signal = Signal::ALL.iter().copied().find(|signal| signal.number() == number);
                signal.map_or(End::Exited(number.saturating_add(128)), End::Signalled)
            }
            (_, interruption) => return Err(interruption.map_or(SCRIBBLED, Breakdown::Interrupted)),
        });
        Ok(())
    }
}
