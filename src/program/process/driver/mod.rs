//! The processes of one run, as the simulator's source of calls.

mod birth;
mod breaches;
mod calls;
mod memory;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::Hasher;
use std::io;
use std::rc::Rc;

use rankfall_libmpi::host::{Host, Interruption};
use rankfall_libmpi::protocol::{Exit, Function, Moment, Note, Order};
use rankfall_models::data::BuffersId;
use rankfall_models::faults::Trigger;
use rankfall_models::spec::Signal;
use rankfall_models::{Call, End, Inputs, Manner, Rank};
use rankfall_sim::{Dense, Digest, Span, Time};
use rankfall_stacks::{CallSite, Model};

use super::audit::Audit;
use super::debugger::Debugger;
use super::hosts::Lease;
use super::listener::Listener;
use super::orders::{Desk, Step};
use super::rank::{Breakdown, Life, Orders, Process};
use super::registry::Registry;
use super::room;
use super::store::Store;
use super::trace::Trace;
use super::wishes::{Remains, Wishes};
use crate::program::span;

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
    manner: Manner,
    wishes: Wishes,
    remains: Rc<RefCell<Remains>>,
    /// The calls at which faults wait, and for those that strike in a later write, its offset.
    watches: Vec<(Rank, Moment, Option<u64>)>,
    has_faults: bool,
    processes: Dense<Rank, Process>,
    /// Those that pause, oldest first. Some may have run since.
    ready: VecDeque<Rank>,
    store: Store,
    /// Those of the last answers to active messages.
    answers: Vec<BuffersId>,
    registry: Registry,
    audit: Audit,
    listeners: Vec<(Rank, Listener)>,
    debugger: Option<Debugger>,
    difference: Option<String>,
    reached: Option<CallSite>,
    fingerprint: Digest,
    /// When a rank was last asked for a call.
    now: Time,
    finalizing: u32,
    born: u32,
    has_initialized: bool,
    calls: u64,
    turns: u64,
}

impl Driver {
    pub(super) fn new(lease: Result<Lease, String>, model: &Model, inputs: Inputs, wishes: Wishes) -> Self {
        let parts = lease.as_ref().map_or(&[][..], Lease::parts).iter().enumerate();
        let mut parts = parts
            .flat_map(|(place, part)| std::iter::repeat_n(place, part.ranks.unwrap_or(u32::MAX) as usize));
        let process = |_| Process { part: parts.next().unwrap_or_default(), ..Process::default() };
        let processes = (0..model.spec().job.ranks).map(process).collect();
        let moment = |function, nth| Some(Moment { function: Function::named(function)?, nth });
        let watches = inputs.faults.iter().filter_map(|fault| match fault.trigger {
            Trigger::Call { function, nth } => Some((fault.rank, moment(function, nth)?, None)),
            Trigger::Writing { function, nth, offset } => {
                Some((fault.rank, moment(function, nth)?, Some(offset.0)))
            }
            _ => None,
        });
        Self {
            processes,
            lease,
            model: model.clone(),
            seed: inputs.seed,
            manner: inputs.choices.manner,
            wishes,
            remains: Rc::default(),
            watches: watches.collect(),
            has_faults: !inputs.faults.is_empty(),
            ready: VecDeque::new(),
            store: Store::default(),
            answers: Vec::new(),
            registry: Registry::default(),
            audit: Audit { is_disrupted: !inputs.faults.is_empty(), ..Audit::default() },
            listeners: Vec::new(),
            debugger: None,
            difference: None,
            reached: None,
            fingerprint: Digest::default(),
            now: Time::LAUNCH,
            finalizing: 0,
            born: 0,
            has_initialized: false,
            calls: 0,
            turns: 0,
        }
    }

    /// It is filled when the driver is dropped.
    pub(super) fn remains(&self) -> Rc<RefCell<Remains>> {
        self.remains.clone()
    }

    fn desk(&mut self, rank: Rank) -> Desk<'_> {
        let Self { processes, store, registry, audit, .. } = self;
        Desk { rank, ranks: processes.len() as u32, process: &mut processes[rank], store, registry, audit }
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
                    .function()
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
                (Some((Order::Attach { pid }, _)), _) if self.wishes.debugged == Some(rank) => {
                    match Debugger::attach(pid) {
                        Ok(debugger) => self.debugger = Some(debugger),
                        Err(why) => self.stop(why),
                    }
                }
                (Some(order), _) => return Ok(order),
                (None, Life::Ended(End::Signalled(Signal::Xfsz)))
                    if std::mem::take(&mut self.processes[rank].may_tear) =>
                {
                    return Err(Call::Enter(Trigger::WRITE));
                }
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

    fn ask(&mut self, rank: Rank, note: &Note, data: &[&[u8]]) -> Orders {
        let Ok(lease) = &mut self.lease else { return Orders::new() };
        let answers = self.processes[rank].ask(&mut lease.ready().host, rank, note, data);
        answers.map_err(|breakdown| self.break_down(breakdown)).unwrap_or_default()
    }

    /// Takes orders until one makes a call.
    fn call(
        &mut self,
        rank: Rank,
        (now, pause): (Time, Option<Span>),
        mut carry_out: impl FnMut(&mut Self, Order, Vec<u8>) -> Option<Step>,
    ) -> Call {
        loop {
            let (order, data) = match self.next_order(rank, now, pause) {
                Ok(order) => order,
                Err(call) => return call,
            };
            let traced = self
                .wishes
                .trace
                .as_ref()
                .map(|_| (Trace::hash(&order), matches!(order, Order::Elapse { .. })));
            if self.wishes.follows_files || self.has_faults {
                self.count(rank, &order);
            }
            let step = carry_out(self, order, data);
            traced.into_iter().for_each(|(hash, is_time)| self.trace(rank, hash, is_time));
            if !self.audit.unplaced.is_empty() {
                self.place_misuses();
            }
            match step {
                Some(Step::Call(call)) => return call,
                Some(Step::Done) => {}
                None => self.break_down(Breakdown::scribbled(rank)),
            }
        }
    }

    /// Counts the calls that a kill could wait for, and with a fault, those that it does.
    fn count(&mut self, rank: Rank, order: &Order) {
        let function = match *order {
            Order::Enter { function, .. } if !self.has_faults => function,
            Order::Reach => self.processes[rank].called.map(|called| called.function).unwrap_or_default(),
            _ => return,
        };
        let name = function.name().unwrap_or_default();
        let nth = *self.audit.conduct.entries.entry((rank, name)).and_modify(|nth| *nth += 1).or_insert(1);
        let is_awaited = self
            .watches
            .iter()
            .any(|&(watched, moment, _)| (watched, moment) == (rank, Moment { function, nth }));
        if is_awaited && self.wishes.keeps_folder {
            self.reached = Some(CallSite { rank, function: name, place: self.place(rank) });
        }
    }

    /// Time that differs is told at the call that follows it.
    fn trace(&mut self, rank: Rank, hash: u64, is_time: bool) {
        let (Some(trace), process) = (&mut self.wishes.trace, &self.processes[rank]) else { return };
        trace.add(rank, hash, process.function().unwrap_or("MPI_Init"));
        if let Some(called) = process.called.filter(|_| !is_time)
            && let Some(earlier) = trace.take_parting(rank)
        {
            self.note_parting(called, earlier);
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // The ranks have to be gone before their output ends, or their debugger.
        let lease =
            std::mem::replace(&mut self.lease, Err(String::new())).ok().filter(|_| self.wishes.keeps_folder);
        let lease = lease.and_then(Lease::emptied);
        let printed = self.listeners.drain(..).map(|(rank, listener)| (rank, listener.finish())).collect();
        self.audit.conduct.fingerprint = self.fingerprint.finish();
        let (audit, trace) = (std::mem::take(&mut self.audit), self.wishes.trace.take());
        let (difference, reached) = (self.difference.take(), self.reached.take());
        self.remains.replace(Remains { audit, printed, lease, trace, difference, reached });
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
