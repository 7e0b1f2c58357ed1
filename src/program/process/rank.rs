//! One rank's process: giving it the turn, and what it has ordered and is owed.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};

use rankfall_libmpi::host::{Host, Interruption, Turns};
use rankfall_libmpi::pages::Channel;
use rankfall_libmpi::protocol::{
    Called, Context, Exit, Frame, Note, Order, Outcome, Ticket, Wire, read_bytes,
};
use rankfall_models::data::BuffersId;
use rankfall_models::spec::Signal;
use rankfall_models::{Bytes, CommId, End, Rank, RequestId, Transfer, Vocabulary};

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
    /// The size of a standard send, and what a receive accepts.
    pub sent: Option<Bytes>,
    pub wanted: Option<Transfer>,
}

/// Each with its data.
pub type Orders = VecDeque<(Order, Vec<u8>)>;

#[expect(clippy::large_enum_variant, reason = "a box would be one more allocation for each message")]
pub enum Data {
    Bytes(Vec<u8>),
    Result(Buffers),
}

#[derive(Default)]
pub struct Process {
    pub life: Life,
    /// Which of the job's programs it runs.
    pub part: usize,
    pub orders: Orders,
    pub notes: Vec<(Note, Data)>,
    pub awaiting: Awaiting,
    /// Whether its notes are complete, and it runs at the end of its pause if not before.
    pub is_ready: bool,

    pub called: Option<Called>,
    /// Where it was as it crashed or exited.
    pub last_frames: Vec<Frame>,
    /// Whether a fault waits for it in the middle of a write.
    pub may_tear: bool,
    pub returns_errors: bool,
    pub errors_in_a_row: u32,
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
    Interrupted(Rank, Interruption),
    Killed(Rank),
}

impl Breakdown {
    pub fn scribbled(rank: Rank) -> Self {
        Self::Interrupted(rank, Interruption::Scribbled)
    }
}

impl Process {
    pub fn tell(&mut self, note: Note) {
        self.notes.push((note, Data::Bytes(Vec::new())));
    }

    pub fn function(&self) -> Option<&'static str> {
        self.called?.function.name()
    }

    /// Whether its function may return with less than it was asked about.
    pub fn is_polling(&self) -> bool {
        let polls = [
            "MPI_Test",
            "MPI_Iprobe",
            "MPI_Improbe",
            "MPI_Waitsome",
            "MPI_Win_test",
            "MPI_Request_get_status",
        ];
        self.function().is_some_and(|function| polls.iter().any(|poll| function.starts_with(poll)))
    }

    /// The largest of the standard sends that its present call waits for.
    pub fn awaited_send(&self) -> Option<Bytes> {
        let tickets = if let Awaiting::End(ticket) = &self.awaiting {
            std::slice::from_ref(ticket)
        } else {
            &self.tickets
        };
        tickets.iter().filter_map(|ticket| self.operations.get(ticket.0 as usize)?.as_ref()?.sent).max()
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

    /// At most so many bytes go into the window for its notes.
    pub fn size_of_notes(&self) -> usize {
        let size = |(note, _): &(Note, Data)| match note {
            Note::Done { length, .. } => 96 + *length as usize,
            Note::Health { dead, .. } => 64 + 4 * dead.len(),
            Note::Welcome { welcome } => 128 + 2 * welcome.watched.len(),
            _ => 96,
        };
        self.notes.iter().map(size).sum()
    }

    /// Whether it was killed while it waited, and so not by its own doing.
    pub fn check_alive(&self, host: &Host, rank: Rank) -> Result<(), Breakdown> {
        let is_killed = host.exit_of(rank.0) == Some(Exit::Signal(Signal::Kill.number()));
        if is_killed { Err(Breakdown::Killed(rank)) } else { Ok(()) }
    }

    pub fn give_notes(&mut self, host: &mut Host, rank: Rank) -> io::Result<()> {
        let channel =
            host.turn_to(rank.0, self.part, std::mem::replace(&mut self.life, Life::Parked) == Life::Unborn);
        for (note, data) in self.notes.drain(..) {
            note.put(channel)?;
            match data {
                Data::Bytes(bytes) => channel.write_all(&bytes)?,
                Data::Result(buffers) => buffers.write_result(channel)?,
            }
        }
        channel.flush()
    }

    /// Of the rank that the channel is turned to. It runs, if it has not yet, until it waits or ends.
    pub fn take_orders(
        &mut self,
        channel: &mut Channel<Turns>,
        given: io::Result<()>,
    ) -> Result<(), Breakdown> {
        let read = given.and_then(|()| read_orders(channel, &mut self.orders));
        self.conclude(channel, read)
    }

    /// Has it do something while it goes on waiting, and gives its answer.
    pub fn ask(
        &mut self,
        host: &mut Host,
        rank: Rank,
        note: &Note,
        data: &[&[u8]],
    ) -> Result<Orders, Breakdown> {
        let mut answers = Orders::new();
        if self.life == Life::Parked {
            self.check_alive(host, rank)?;
            host.begin();
            let channel = host.turn_to(rank.0, self.part, false);
            let given =
                note.put(channel).and_then(|()| data.iter().try_for_each(|bytes| channel.write_all(bytes)));
            let read = given.and_then(|()| read_orders(channel, &mut answers));
            self.conclude(channel, read)?;
        }
        Ok(answers)
    }

    fn conclude(&mut self, channel: &Channel<Turns>, talked: io::Result<()>) -> Result<(), Breakdown> {
        self.life = Life::Ended(match (talked, channel.side.interruption) {
            (Ok(()), None) => return Ok(()),
            (_, Some(Interruption::Exited(Exit::Code(code)))) => End::Exited(code),
            (_, Some(Interruption::Exited(Exit::Signal(number)))) => {
                let signal = Signal::ALL.iter().copied().find(|signal| signal.number() == number);
                signal.map_or(End::Exited(number.saturating_add(128)), End::Signalled)
            }
            (_, other) => {
                return Err(Breakdown::Interrupted(
                    Rank(channel.side.rank),
                    other.unwrap_or(Interruption::Scribbled),
                ));
            }
        });
        Ok(())
    }
}

fn read_orders(channel: &mut Channel<Turns>, orders: &mut Orders) -> io::Result<()> {
    loop {
        match Order::get(channel)? {
            Order::Sync => return Ok(()),
            order => orders.push_back(read_bytes(channel, order.length()).map(|data| (order, data))?),
        }
    }
}
