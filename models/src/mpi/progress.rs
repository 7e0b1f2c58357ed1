//! The progress engine: a rank makes calls and runs its collectives until it has to wait.

use rankfall_sim::{Purpose, Span, Time};

use super::Mpi;
use super::instance::{OnWake, RankState};
use super::requests::{Blocking, Kind};
use crate::call::{Call, Poll, Reply, Transfer};
use crate::event::{Event, Notice, RequestId};
use crate::site::Site;
use crate::{Bytes, Observation, Rank, Subject};

/// How far a rank's clock may run ahead of the world's before it gives way.
const QUANTUM: Span = Span::micros(2);
const COMPUTE: Purpose = Purpose::named("compute");

/// Whether a rank goes on, or waits for a wake that may never come.
#[derive(PartialEq)]
pub(super) enum Flow {
    Go,
    Stop,
}

impl<'m> Mpi<'m> {
    #[inline]
    pub fn wake(&mut self, site: &mut Site<'m>, rank: Rank, generation: u32) {
        let instance = &mut self.ranks[rank];
        if instance.generation != generation {
            return;
        }
        instance.is_overdue = !site.os.runs(rank);
        match instance.on_wake {
            _ if instance.is_overdue => {}
            OnWake::Advance => self.advance(site, rank),
            OnWake::EndPoll => self.end_poll(site, rank),
            OnWake::Review => self.review_wait(site, rank),
            OnWake::EnterInit => self.enter_init(site, rank),
            OnWake::Open => self.open(site, rank),
            OnWake::WireUp => self.wire_up(site, rank),
            OnWake::Close => self.close(site, rank),
        }
    }

    /// A stopped process runs again.
    pub fn continued(&mut self, site: &mut Site<'m>, rank: Rank) {
        let instance = &self.ranks[rank];
        if instance.is_overdue {
            site.cx.after(Span::ZERO, Event::Wake { rank, generation: instance.generation });
        }
        if instance.is_polling() {
            self.poll(site, rank);
        }
    }

    /// A transport reports the end of one of a request's messages.
    #[inline(never)]
    pub fn completed(&mut self, site: &mut Site, rank: Rank, id: RequestId) {
        let instance = &mut self.ranks[rank];
        match id {
            RequestId::COMPLETE => return,
            RequestId::CALL => instance.outstanding -= u32::from(std::mem::take(&mut instance.is_connecting)),
            _ => instance.count_done(id),
        }
        self.take_news(site, rank);
    }

    /// Something has ended or arrived at a rank, which may now go on.
    #[inline(always)]
    pub(super) fn take_news(&mut self, site: &mut Site, rank: Rank) {
        let instance = &mut self.ranks[rank];
        if !instance.is_blocked {
            return;
        }
        if instance.awaits_news {
            instance.outstanding = 0;
        }
        if instance.outstanding == 0 || !instance.runnable.is_empty() {
            self.unblock(site, rank);
            self.advance(site, rank);
        }
    }

    /// Goes on until a call blocks, or until the rest of the world has to catch up.
    pub(super) fn advance(&mut self, site: &mut Site, rank: Rank) {
        loop {
            let instance = &self.ranks[rank];
            if instance.is_in_call && instance.runnable.is_empty() {
                if instance.outstanding > 0 {
                    return self.block(site, rank);
                }
                if self.end_call(site, rank) == Flow::Stop {
                    return;
                }
            }
            if !site.os.runs(rank)
                || site.cx.fault_due
                || site.os.clock(&site.cx, rank) > site.cx.now() + QUANTUM
            {
                return self.sleep(site, rank, Span::ZERO, OnWake::Advance);
            }
            if let Some(id) = self.ranks[rank].runnable.pop() {
                self.run_round(site, rank, id);
            } else if self.start_call(site, rank) == Flow::Stop {
                return;
            }
        }
    }

    #[inline(always)]
    fn start_call(&mut self, site: &mut Site, rank: Rank) -> Flow {
        let instance = &mut self.ranks[rank];
        let reply = std::mem::replace(&mut instance.reply, Reply::Done);
        self.handles += usize::from(matches!(reply, Reply::Started(RequestId(..RequestId::MOST))));
        let call = self.program.next(rank, reply, site.cx.now(), &mut self.comms);
        let at = site.os.spend(&site.cx, rank, instance.cost);
        (instance.call, instance.since, instance.is_in_call) = (call, at, true);
        site.cx.called(rank, &instance.call, at);
        self.chooser.note_call(site, at);
        match call {
            Call::Send(transfer) => self.start_standard_send(site, rank, transfer, Blocking::Yes),
            Call::Isend(transfer) => self.start_standard_send(site, rank, transfer, Blocking::No),
            Call::Recv(transfer) => self.start_receive(site, rank, Kind::Receive, transfer, Blocking::Yes),
            Call::Irecv(transfer) => self.start_receive(site, rank, Kind::Receive, transfer, Blocking::No),
            Call::Sendrecv(transfer, source) => {
                let receive = Transfer { peer: source, size: Bytes::UNLIMITED, ..transfer };
                self.start_receive(site, rank, Kind::Receive, receive, Blocking::Yes);
                self.start_standard_send(site, rank, transfer, Blocking::Yes);
            }
            _ => return self.start_other_call(site, rank),
        }
        Flow::Go
    }

    /// Those that are not made for each message.
    #[inline(never)]
    fn start_other_call(&mut self, site: &mut Site, rank: Rank) -> Flow {
        let instance = &mut self.ranks[rank];
        match instance.call {
            Call::Send(_) | Call::Isend(_) | Call::Recv(_) | Call::Irecv(_) | Call::Sendrecv(..) => {
                unreachable!("`start_call` has started it")
            }

            Call::Init => {}
            Call::Finalize => return self.finalize(site, rank),
            Call::Abort(code) => return self.abort_by_program(site, rank, code),

            Call::Ssend(transfer) => self.start_synchronous_send(site, rank, transfer, Blocking::Yes),
            Call::Issend(transfer) => self.start_synchronous_send(site, rank, transfer, Blocking::No),
            Call::Probe(transfer) | Call::Iprobe(transfer, _) => {
                self.start_receive(site, rank, Kind::Probe, transfer, Blocking::Yes);
            }

            Call::Wait | Call::Waitall(_) | Call::Test(_) => self.await_all(rank),
            Call::Waitany(_) => self.await_any(site, rank),
            Call::Cancel => self.cancel(site, rank),
            Call::RequestFree => self.free_named(rank),

            Call::Collective(collective) => self.start_collective(site, rank, &collective, Blocking::Yes),
            Call::Icollective(collective) => self.start_collective(site, rank, &collective, Blocking::No),

            Call::Revoke(comm) => self.revoke(site, rank, comm),
            Call::Shrink(comm) => self.start_shrink(site, rank, comm),
            Call::Agree(comm, value) => self.start_agree(site, rank, comm, value),

            Call::Reach(step) => {
                instance.step = step;
                site.cx.reach(rank, step);
            }
            Call::Compute(time) => {
                instance.draws += 1;
                let span = site.cx.random.span(time, COMPUTE, rank.into(), instance.draws);
                return self.stay_outside(site, rank, span);
            }
            Call::Allocate(size, span) => {
                site.os.touch(&mut site.cx, rank, size);
                return self.stay_outside(site, rank, span);
            }
            Call::Exit(code) => {
                site.os.quit(&mut site.cx, rank, code as u8, instance.last_error);
                return Flow::Stop;
            }
            Call::Spin => return Flow::Stop,
        }
        Flow::Go
    }

    #[inline(always)]
    fn end_call(&mut self, site: &mut Site, rank: Rank) -> Flow {
        match self.ranks[rank].call {
            Call::Wait | Call::Waitall(_) | Call::Test(_) => self.collect_all(site, rank),
            Call::Waitany(_) => self.collect_any(site, rank),
            Call::Iprobe(..) => self.withdraw_probe(site, rank),
            _ => {}
        }
        let instance = &mut self.ranks[rank];
        instance.is_in_call = false;
        match instance.error.take() {
            None => Flow::Go,
            Some(cause) => self.raise(site, rank, cause),
        }
    }

    fn stay_outside(&mut self, site: &mut Site, rank: Rank, span: Span) -> Flow {
        self.note_busy(site, site.os.clock(&site.cx, rank) + span);
        self.sleep(site, rank, span, OnWake::Advance);
        Flow::Stop
    }

    fn note_busy(&mut self, site: &mut Site, until: Time) {
        site.cx.observe(Observation::BusyUntil(until));
        self.chooser.note_busy(until);
    }

    #[inline]
    pub(super) fn sleep(&mut self, site: &mut Site, rank: Rank, span: Span, on_wake: OnWake) {
        let instance = &mut self.ranks[rank];
        (instance.generation, instance.on_wake) = (instance.generation.wrapping_add(1), on_wake);
        if site.os.is_alive(rank) {
            site.cx.queue.push(
                site.os.clock(&site.cx, rank) + span,
                Event::Wake { rank, generation: instance.generation },
            );
        }
    }

    #[inline(always)]
    pub(super) fn block(&mut self, site: &mut Site, rank: Rank) {
        let instance = &mut self.ranks[rank];
        instance.is_blocked = true;
        if instance.state == RankState::Working {
            site.cx.shift(Subject::Rank(rank), &mut instance.state, RankState::Waiting);
        }
        if let Some(cause) = instance.owed.take() {
            site.cx.notify(Notice::Error(rank, cause));
        }
        if poll_of(&instance.call).is_some() || self.comms.has_failures() {
            self.set_alarm(site, rank);
        }
        self.poll(site, rank);
    }

    /// For a wait that may end with nothing complete. A wake comes after whatever the poll brings in.
    #[cold]
    pub(super) fn set_alarm(&mut self, site: &mut Site, rank: Rank) {
        self.ranks[rank].awaits_news = matches!(poll_of(&self.ranks[rank].call), Some(Poll::UntilNews(_)));
        if self.awaits_a_held_up_receive(rank) {
            return self.sleep(site, rank, Span::ZERO, OnWake::Review);
        }
        let Some(poll @ (Poll::For(span) | Poll::UntilNews(span))) = poll_of(&self.ranks[rank].call) else {
            return;
        };
        let end = self.ranks[rank].since + span;
        if let Poll::For(_) = poll {
            self.note_busy(site, end);
        } else if end == Time::NEVER {
            return;
        }
        self.sleep(site, rank, end - site.os.clock(&site.cx, rank), OnWake::EndPoll);
    }

    fn review_wait(&mut self, site: &mut Site, rank: Rank) {
        self.review(site, rank);
        self.take_news(site, rank);
    }

    fn end_poll(&mut self, site: &mut Site, rank: Rank) {
        if self.is_probe_held_back(rank) {
            self.ranks[rank].awaits_news = false;
            return;
        }
        self.ranks[rank].outstanding = 0;
        self.take_news(site, rank);
    }

    #[inline(always)]
    pub(super) fn poll(&mut self, site: &mut Site, rank: Rank) {
        if self.ranks[rank].has_missed_a_death {
            self.route_around_the_dead(site, rank);
        }
        self.transports.poll(site, rank);
    }

    #[inline(always)]
    fn unblock(&mut self, site: &mut Site, rank: Rank) {
        let instance = &mut self.ranks[rank];
        (instance.is_blocked, instance.generation) = (false, instance.generation.wrapping_add(1));
        instance.awaits_news = false;
        site.cx.shift(Subject::Rank(rank), &mut instance.state, RankState::Working);
        self.transports.pause(rank);
    }

    #[inline]
    pub(super) fn shift(&mut self, site: &mut Site, rank: Rank, to: RankState) {
        site.cx.shift(Subject::Rank(rank), &mut self.ranks[rank].state, to);
    }
}

#[inline(always)]
fn poll_of(call: &Call) -> Option<Poll> {
    match *call {
        Call::Iprobe(_, poll) | Call::Test(poll) => Some(poll),
        _ => None,
    }
}
