//! What the simulator asks of the driver.

use std::hash::Hash;

use rankfall_libmpi::protocol::{Note, Order, SendMode};
use rankfall_models::{
    Call, Caller, Communicators, Completion, End, Envelope, Program, Rank, Reply, RequestId, Transfer,
};
use rankfall_sim::{Span, Time};

use super::super::orders::Step;
use super::super::rank::{Awaiting, Breakdown, Life, Process};
use super::Driver;

/// What a rank is taken to spend between a wait and its next call. The ranks that are ready within it run as a batch.
const PAUSE: Span = Span::nanos(500);
/// After a fault, a rank that gets so many errors with no operation that succeeds is taken to go on so for ever.
const MOST_ERRORS: u32 = 1_000;

impl Driver {
    fn initialized_again(&mut self, rank: Rank) -> Option<Step> {
        self.stop(format!("rank {rank} has started a second MPI process, and a rank can be only one"));
        Some(Step::Done)
    }
}

impl Program for Driver {
    fn begin(&mut self, rank: Rank, now: Time) -> Call {
        let call = self.call(rank, (now, None), |driver, order, _| match order {
            Order::Init => {
                (driver.has_initialized, driver.processes[rank].awaiting) = (true, Awaiting::Init);
                Some(Step::Call(Call::Init))
            }
            other => driver.desk(rank).carry_out_anywhere(other),
        });
        self.note_end(rank, call, false);
        call
    }

    fn next(&mut self, rank: Rank, &reply: &Reply, now: Time, comms: &mut Communicators) -> Call {
        (self.calls, self.now) = (self.calls + 1, now);
        if let (Awaiting::Init, Reply::Joined(world)) = (self.processes[rank].awaiting, reply) {
            self.welcome(rank, world, comms);
        }
        self.desk(rank).settle(reply);
        let call = self.call(rank, (now, Some(PAUSE)), |driver, order, data| {
            match &order {
                Order::Init => return driver.initialized_again(rank),
                Order::Send { message, mode: SendMode::Ready, .. } => driver.expect_receive(rank, message),
                Order::Finalize => driver.finalizing += 1,
                Order::Returned => {
                    let is_poll = driver.processes[rank].is_polling();
                    let errors = &mut driver.processes[rank].errors_in_a_row;
                    (driver.calls, *errors) = (driver.calls + 1, errors.saturating_add((!is_poll).into()));
                    if driver.has_faults && *errors > MOST_ERRORS {
                        driver.note_spinning(rank);
                        return Some(Step::Call(Call::Spin));
                    }
                }
                _ => {}
            }
            if order == Order::Finalize && driver.finalizing == driver.processes.len() as u32 {
                driver.note_unjoined(comms);
            }
            if driver.wishes.listens {
                driver.note_wildcard(rank, &order);
            }
            driver.desk(rank).carry_out(order, data, comms)
        });
        let (transfer, function) =
            (call.transfer().map(|it| (it.peer, it.tag.0, it.size.0)), self.processes[rank].called);
        (function.map(|it| it.function.0), transfer, call.collective().map(|it| it.count))
            .hash(&mut self.fingerprint);
        self.note_end(rank, call, false);
        call
    }

    fn finish(&mut self, rank: Rank, now: Time) -> End {
        if std::mem::take(&mut self.finalizing) == self.processes.len() as u32 {
            self.note_unreceived();
        }
        let last = self.call(rank, (now, None), |driver, order, _| match order {
            Order::Init => driver.initialized_again(rank),
            other => driver.desk(rank).carry_out_anywhere(other).map(|_| Step::Done),
        });
        self.note_end(rank, last, true);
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
        let answers = self.ask(
            to,
            &Note::Serve { context, source: from.0, now: self.now.0, length: bytes.len() as u64 },
            &[&bytes],
        );
        let transfer = |(order, data)| match order {
            Order::Reply { message } => Some(self.desk(to).outgoing(message, None, data)),
            other => self.desk(to).carry_out_anywhere(other).map_or(Some(None), |_| None),
        };
        let transfers: Option<Vec<_>> = answers.into_iter().filter_map(transfer).collect();
        self.place_misuses();
        let transfers =
            transfers.ok_or_else(|| self.break_down(Breakdown::scribbled(to))).unwrap_or_default();
        self.answers.extend(transfers.iter().map(|transfer| transfer.buffers));
        transfers
    }

    fn returns_errors(&self, rank: Rank) -> Option<bool> {
        Some(self.processes[rank].returns_errors)
    }

    fn function(&self, rank: Rank) -> Option<&'static str> {
        Some(self.processes[rank].function().unwrap_or("MPI_Init"))
    }

    fn caller(&mut self, rank: Rank, call: Call) -> Option<Caller> {
        let (function, place) = (self.function(rank)?, self.place(rank));
        let process = &mut self.processes[rank];
        self.audit.conduct.awaited_sends.extend(process.awaited_send().map(|size| (rank, size)));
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
