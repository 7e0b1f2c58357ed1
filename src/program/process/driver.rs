//! The processes of one run, as the simulator's source of calls.

use std::collections::VecDeque;
use std::io;

use rankfall_libmpi::host::{Host, Interruption};
use rankfall_libmpi::protocol::{Exit, Function, Identity, Note, Operator, Order, Welcome};
use rankfall_models::data::{Buffer, BuffersId, Memory, Part, PayloadId, Range, Side};
use rankfall_models::faults::Trigger;
use rankfall_models::spec::ErrorMode;
use rankfall_models::{
    Call, Caller, CommId, Communicators, Completion, End, Envelope, Inputs, Program, Rank, Reply, RequestId,
    Transfer,
};
use rankfall_sim::{Dense, Span, Time};
use rankfall_stacks::Model;

use super::hosts::Lease;
use super::orders::{Desk, Step};
use super::rank::{Awaiting, Breakdown, Life, Orders, Process};
use super::registry::Registry;
use super::store::Store;
use super::{room, variables};
use crate::program::span;

/// What a rank is taken to spend between a wait and its next call. The ranks that are ready within it run as a batch.
const PAUSE: Span = Span::nanos(500);
/// The bytes of a batch's notes. Each page of the windows that a rank gets to use costs it a page fault.
const BATCH: usize = 24 << 10;
/// Memory is looked at after so many births, and after so many turns.
const BIRTHS_PER_LOOK: u32 = 16;
const TURNS_PER_LOOK: u64 = 4096;

pub struct Driver {
    /// An error ends the run: every rank then stands still.
    lease: Result<Lease, String>,
    model: Model,
    seed: u64,
    /// The functions at which faults wait.
    watches: Vec<(Rank, Function)>,
    has_faults: bool,
    processes: Dense<Rank, Process>,
    /// Those that pause, oldest first. Some may have run since.
    ready: VecDeque<Rank>,
    store: Store,
    /// Those of the last answers to active messages.
    answers: Vec<BuffersId>,
    registry: Registry,
    born: u32,
    has_initialized: bool,
    calls: u64,
    turns: u64,
}

impl Driver {
    pub(super) fn new(lease: Result<Lease, String>, model: &Model, inputs: Inputs) -> Self {
        let parts = lease.as_ref().map_or(&[][..], Lease::parts).iter().enumerate();
        let mut parts = parts
            .flat_map(|(place, part)| std::iter::repeat_n(place, part.ranks.unwrap_or(u32::MAX) as usize));
        let process = |_| Process { part: parts.next().unwrap_or_default(), ..Process::default() };
        let processes = (0..model.spec().job.ranks).map(process).collect();
        let watches = inputs.faults.iter().filter_map(|fault| match fault.trigger {
            Trigger::Call { function, .. } => Some((fault.rank, Function::named(function)?)),
            _ => None,
        });
        Self {
            processes,
            lease,
            model: model.clone(),
            seed: inputs.seed,
            watches: watches.collect(),
            has_faults: !inputs.faults.is_empty(),
            ready: VecDeque::new(),
            store: Store::default(),
            answers: Vec::new(),
            registry: Registry::default(),
            born: 0,
            has_initialized: false,
            calls: 0,
            turns: 0,
        }
    }

    fn desk(&mut self, rank: Rank) -> Desk<'_> {
        Desk {
            rank,
            ranks: self.processes.len() as u32,
            process: &mut self.processes[rank],
            store: &mut self.store,
        }
    }

    fn stop(&mut self, why: String) {
        if self.lease.is_ok() {
            self.lease = Err(why);
        }
    }

    fn break_down(&mut self, breakdown: Breakdown) {
        let (Breakdown::Killed(Rank(rank)) | Breakdown::Interrupted(Rank(rank), _)) = breakdown;
        let rank = Rank(rank.min(self.processes.len() as u32 - 1));
        let patience = span(self.lease.as_ref().map(Lease::patience).unwrap_or_default());
        let what = match breakdown {
            Breakdown::Killed(_) => {
                "was killed from outside the simulation, perhaps for want of memory".into()
            }
            Breakdown::Interrupted(_, Interruption::Exited(Exit::NeverStarted(errno))) => {
                let why =
                    format!("no more processes can be made: {}", io::Error::from_raw_os_error(errno.into()));
                return self.stop(room::too_many(self.born - 1, self.processes.len() as u32, &why));
            }
            Breakdown::Interrupted(_, Interruption::Overdue) => {
                let since = self.processes[rank]
                    .function
                    .map_or("its start".into(), |function| format!("its {function}"));
                format!(
                    "has run for {patience} of real time since {since} without waiting in MPI. Ranks run one at a time, \
                     so it cannot wait for another in any other way; if it is only computing, raise --patience"
                )
            }
            Breakdown::Interrupted(_, Interruption::ServerLost) => {
                "has lost the process that started it".into()
            }
            Breakdown::Interrupted(..) => {
                return self.stop(format!("a rank has written over the memory that it shares with the simulator; it shows first at rank {rank}"))
            }
        };
        self.stop(format!("rank {rank} {what}"));
    }

    /// `Err` is the call that ends the rank, or holds it still.
    fn next_order(&mut self, rank: Rank, now: Time, pause: Option<Span>) -> Result<(Order, Vec<u8>), Call> {
        while self.lease.is_ok() {
            match (self.processes[rank].orders.pop_front(), self.processes[rank].life) {
                (Some((Order::Stop { reason }, _)), _) => {
                    let place = self.place(rank).map(|place| format!(" at {place}")).unwrap_or_default();
                    self.stop(format!("rank {rank}{place} {reason}"));
                }
                (Some(order), _) => return Ok(order),
                (None, Life::Ended(End::Signalled(signal))) => return Err(Call::Crash(signal)),
                (None, Life::Ended(End::Exited(code))) => return Err(Call::Exit(code.into())),
                (None, _) if self.processes[rank].is_ready => self.run_ready(rank),
                (None, life) => {
                    let note = match life {
                        Life::Unborn => self.birth(rank, now),
                        _ => Note::Resume { now: (now + pause.unwrap_or_default()).0 },
                    };
                    self.processes[rank].tell(note);
                    self.processes[rank].is_ready = true;
                    if let Some(pause) = pause {
                        // A fault may yet strike it in the pause.
                        self.ready.extend((!self.has_faults).then_some(rank));
                        return Err(Call::Pause(pause));
                    }
                }
            }
        }
        Err(Call::Spin)
    }

    /// Runs the rank, and with it those that have become ready since, up to a batch.
    fn run_ready(&mut self, first: Rank) {
        let is_birth = self.processes[first].life == Life::Unborn;
        (self.turns, self.born) = (self.turns + 1, self.born + u32::from(is_birth));
        let is_due = is_birth && self.born.is_multiple_of(BIRTHS_PER_LOOK)
            || self.turns.is_multiple_of(TURNS_PER_LOOK);
        if let Some(Err(why)) = is_due.then(|| room::check(self.born, self.processes.len() as u32)) {
            self.stop(why);
        }
        let (processes, mut batch) = (&mut self.processes, vec![first]);
        let mut room = BATCH.saturating_sub(processes[first].size_of_notes());
        processes[first].is_ready = false;
        while let Some(&rank) = self.ready.front().filter(|_| !is_birth) {
            let process = &mut processes[rank];
            if process.is_ready && process.life == Life::Parked {
                let Some(rest) = room.checked_sub(process.size_of_notes()) else { break };
                (room, process.is_ready) = (rest, false);
                batch.push(rank);
            }
            self.ready.pop_front();
        }
        let Ok(lease) = &mut self.lease else { return };
        run_batch(&mut lease.ready().host, processes, &batch)
            .unwrap_or_else(|breakdown| self.break_down(breakdown));
    }

    fn birth(&self, rank: Rank, now: Time) -> Note {
        let (spec, (pid, launched)) = (self.model.spec(), self.model.pid_and_date(self.seed, rank));
        let host = spec.host(spec.node_of(rank));
        let identity =
            Identity { rank: rank.0, pid: pid as i32, seed: self.seed, launched, started: now.0, host };
        Note::Birth { variables: variables::of(spec, &identity), keeps_input: rank == Rank(0) }
    }

    fn welcome(&mut self, rank: Rank, world: CommId, comms: &Communicators) {
        let (spec, process) = (self.model.spec(), &mut self.processes[rank]);
        let watched =
            self.watches.iter().filter(|&&(watched, _)| watched == rank).map(|&(_, function)| function);
        let welcome = Welcome {
            first: comms.member(world, 0).0,
            size: comms.size(world),
            node: spec.node_of(rank).0,
            command: process.part as u32,
            returns_errors: spec.job.errors == ErrorMode::Return,
            deadline: spec.deadline.0,
            is_in_step: self.has_faults,
            watched: watched.collect(),
        };
        process.add_comm(Some(world));
        process.tell(Note::Welcome { welcome });
    }

    fn ask(&mut self, rank: Rank, note: &Note, data: &[&[u8]]) -> Orders {
        let Ok(lease) = &mut self.lease else { return Orders::new() };
        let answers = self.processes[rank].ask(&mut lease.ready().host, rank, note, data);
        answers.map_err(|breakdown| self.break_down(breakdown)).unwrap_or_default()
    }

    /// A rank that has run on past the call is somewhere else by now.
    fn place(&mut self, rank: Rank) -> Option<String> {
        if self.processes[rank].orders.iter().any(|(order, _)| matches!(order, Order::Enter { .. })) {
            return None;
        }
        let (Order::Frames { frames }, _) = self.ask(rank, &Note::Locate, &[]).pop_front()? else {
            return None;
        };
        self.lease.as_mut().ok()?.ready().sources.place(frames)
    }

    /// Takes orders until one makes a call.
    fn call(
        &mut self,
        rank: Rank,
        (now, pause): (Time, Option<Span>),
        mut carry_out: impl FnMut(&mut Self, Order, Vec<u8>) -> Option<Step>,
    ) -> Call {
        loop {
            match self.next_order(rank, now, pause).map(|(order, data)| carry_out(self, order, data)) {
                Ok(Some(Step::Call(call))) | Err(call) => return call,
                Ok(Some(Step::Done)) => {}
                Ok(None) => self.break_down(Breakdown::scribbled(rank)),
            }
        }
    }

    fn initialized_again(&mut self, rank: Rank) -> Option<Step> {
        self.stop(format!("rank {rank} has started a second MPI process, and a rank can be only one"));
        Some(Step::Done)
    }
}

fn run_batch(host: &mut Host, processes: &mut Dense<Rank, Process>, batch: &[Rank]) -> Result<(), Breakdown> {
    batch.iter().try_for_each(|&rank| processes[rank].check_alive(host, rank))?;
    host.begin();
    if let &[rank] = batch {
        let given = processes[rank].give_notes(host, rank);
        return processes[rank].take_orders(host.channel(), given);
    }
    // Their notes fit, so writing them cannot fail.
    batch.iter().for_each(|&rank| _ = processes[rank].give_notes(host, rank));
    batch.windows(2).for_each(|pair| host.chain(pair[0].0, pair[1].0));
    batch.iter().try_for_each(|&rank| {
        let process = &mut processes[rank];
        process.take_orders(host.turn_to(rank.0, process.part, false), Ok(()))
    })
}

impl Program for Driver {
    fn begin(&mut self, rank: Rank, now: Time) -> Call {
        self.call(rank, (now, None), |driver, order, _| match order {
            Order::Init => {
                (driver.has_initialized, driver.processes[rank].awaiting) = (true, Awaiting::Init);
                Some(Step::Call(Call::Init))
            }
            other => driver.desk(rank).carry_out_anywhere(other),
        })
    }

    fn next(&mut self, rank: Rank, &reply: &Reply, now: Time, comms: &mut Communicators) -> Call {
        self.calls += 1;
        if let (Awaiting::Init, Reply::Joined(world)) = (self.processes[rank].awaiting, reply) {
            self.welcome(rank, world, comms);
        }
        self.desk(rank).settle(reply);
        self.call(rank, (now, Some(PAUSE)), |driver, order, data| {
            if order == Order::Init {
                return driver.initialized_again(rank);
            }
            let Self { processes, store, registry, .. } = driver;
            Desk { rank, ranks: processes.len() as u32, process: &mut processes[rank], store }
                .carry_out(order, data, registry, comms)
        })
    }

    fn finish(&mut self, rank: Rank, now: Time) -> End {
        let last = self.call(rank, (now, None), |driver, order, _| match order {
            Order::Init => driver.initialized_again(rank),
            other => driver.desk(rank).carry_out_anywhere(other).map(|_| Step::Done),
        });
        match last {
            Call::Crash(signal) => End::Signalled(signal),
            Call::Exit(code) => End::Exited(code as u8),
            _ => End::Exited(0),
        }
    }

    fn requests(&self, rank: Rank) -> &[RequestId] {
        &self.processes[rank].named
    }

    fn completed(&mut self, rank: Rank, index: usize, completion: Completion) {
        let ticket = self.processes[rank].tickets[index];
        self.desk(rank).end(ticket, completion);
    }

    fn decided(&mut self, rank: Rank, request: RequestId, decision: Reply, comms: &Communicators) {
        self.desk(rank).decide(request, decision, comms);
    }

    fn serve(&mut self, &Envelope { from, to, context, payload, .. }: &Envelope) -> Vec<Transfer> {
        self.answers.drain(..).for_each(|buffers| drop(self.store.take(buffers)));
        let (bytes, _) = self.store.take_payload(payload);
        let Some(&context) = self.processes[to].contexts.get(&context.comm()) else { return Vec::new() };
        let answers =
            self.ask(to, &Note::Serve { context, source: from.0, length: bytes.len() as u64 }, &[&bytes]);
        let transfer = |(order, data)| {
            if let Order::Reply { message } = order { self.desk(to).outgoing(message, data) } else { None }
        };
        let transfers: Option<Vec<_>> = answers.into_iter().map(transfer).collect();
        let transfers =
            transfers.ok_or_else(|| self.break_down(Breakdown::scribbled(to))).unwrap_or_default();
        self.answers.extend(transfers.iter().map(|transfer| transfer.buffers));
        transfers
    }

    fn returns_errors(&self, rank: Rank) -> Option<bool> {
        Some(self.processes[rank].returns_errors)
    }

    fn function(&self, rank: Rank) -> Option<&'static str> {
        Some(self.processes[rank].function.unwrap_or("MPI_Init"))
    }

    fn caller(&mut self, rank: Rank, call: Call) -> Option<Caller> {
        let (function, place) = (self.function(rank)?, self.place(rank));
        let process = &mut self.processes[rank];
        let call = match (call, process.sent, process.received) {
            (Call::Reject(_), ..) => call,
            (_, Some(sent), Some(received)) if function.starts_with("MPI_Sendrecv") => {
                Call::Sendrecv(sent, received.peer)
            }
            (Call::Waitany(_), ..) if function == "MPI_Wait" => Call::Wait,
            (Call::Waitall(_), ..) if !function.ends_with("all") => Call::Wait,
            _ => call,
        };
        Some(Caller { function, call, place, complaint: process.complaint.take() })
    }

    fn failure(&self) -> Option<String> {
        let ended_well = |process: &Process| process.life == Life::Ended(End::Exited(0));
        let is_no_job = !self.has_initialized
            && self.processes.iter().any(ended_well)
            && self.processes.iter().all(|it| ended_well(it) || it.life == Life::Unborn);
        let never = || {
            "the program ended without calling MPI_Init, so there was no MPI job to simulate; if a script starts it, \
             the script has to pass LD_PRELOAD on"
                .into()
        };
        self.lease.as_ref().err().cloned().or_else(|| is_no_job.then(never))
    }

    fn unbounded_calls(&self) -> u64 {
        self.calls
    }

    fn footprint(&self) -> usize {
        self.store.in_flight
    }
}

impl Memory for Driver {
    fn pack(&mut self, buffers: BuffersId, from: Range) -> PayloadId {
        self.store.pack(buffers, from)
    }

    fn unpack(&mut self, payload: PayloadId, buffers: BuffersId, into: Range) {
        self.store.unpack(payload, buffers, into);
    }

    fn copy(&mut self, buffers: BuffersId, from: Range, into: Range) {
        let buffers = self.store.of(buffers);
        let bytes = buffers.read(from);
        buffers.write(into, bytes);
    }

    fn reduce(&mut self, id: BuffersId, from: Range, into: Range, side: Side) {
        let buffers = self.store.of(id);
        let (left, right) = if side == Side::Left { (from, into) } else { (into, from) };
        let (mut left, mut right) = (buffers.read(left), buffers.read(right));
        match (buffers.operator, buffers.rank, buffers.ticket) {
            (Operator::Predefined { reduction }, ..) => reduction.apply(&left, &mut right),
            (_, rank, ticket) if !right.is_empty() => {
                left.resize(right.len(), 0);
                let answer =
                    self.ask(rank, &Note::Reduce { ticket, length: right.len() as u64 }, &[&left, &right]);
                right = answer.into_iter().next().map_or(right, |(_, reduced)| reduced);
            }
            _ => {}
        }
        self.store.of(id).write(into, right);
    }

    fn part(&self, _: Rank, buffers: BuffersId, member: u32) -> Part {
        Part { displacement: 0, count: self.store.get(buffers).length(Buffer::Part(member)) }
    }

    fn length(&self, buffers: BuffersId, buffer: Buffer) -> Option<u64> {
        Some(self.store.get(buffers).length(buffer))
    }
}
