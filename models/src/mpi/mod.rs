//! The MPI library: it takes each rank's calls from a program, and blocks them until they are done.
//!
//! Not modelled: threads, one-sided calls, derived datatypes, and collectives that know about nodes.

mod abort_code;
mod collective;
mod communicators;
mod errors;
mod lifetime;
mod matching;
mod program;
mod schedule;
mod ulfm;
mod waits;

use std::collections::BTreeMap;
use std::hint::black_box;

use rankfall_sim::{CauseId, Dense, Purpose, Span};

use crate::{Call, Failure, Gathering, Reply, Transfer};
pub use communicators::Communicators;
pub use program::Program;
pub use waits::Waiter;

use crate::event::{CommId, Event, Group, MessageId, Notice, Serial};
use crate::machine::machine;
use crate::site::Site;
use crate::transport::Transports;
use crate::waitlist::Waitlist;
use crate::{Bytes, Observation, Rank, StepId, Subject};

machine! {
    pub enum RankState of Rank {
        Starting => [Initializing],
        Initializing => [Working, Aborting],
        /// Outside MPI, or in a call that does not block.
        Working => [Waiting, Finalizing, Aborting],
        Waiting => [Working],
        Finalizing => [Finalized, Aborting],
        Finalized => [],
        /// It has asked the launcher to end the job.
        Aborting => [],
    }
}

/// How far a rank's clock may run ahead of the world's before it gives way.
const QUANTUM: Span = Span::micros(2);
const COMPUTE: Purpose = Purpose::named("compute");

pub struct Mpi<'m> {
    pub transports: Transports<'m>,
    program: Box<dyn Program + 'm>,
    members: Dense<Rank, Member>,
    comms: Communicators,
    meetings: BTreeMap<(CommId, Gathering), ulfm::Meeting>,
    next_serial: Serial,
    receives_started: u64,
    pub matched: u64,
}

#[repr(align(64))]
struct Member {
    state: RankState,
    on_wake: OnWake,
    /// Its wake came while it was stopped.
    is_overdue: bool,
    waits_on: Option<Group>,
    turn: u32,
    /// By group: requests that are not done, and why one of them failed.
    pending: [u32; 3],
    failed: [Option<CauseId>; 3],
    /// An error that came while no call was waiting.
    owed: Option<CauseId>,
    last_error: Option<CauseId>,
    call: Call,
    reply: Reply,
    cost: Span,
    step: StepId,
    draws: u32,
    unfolding: Option<collective::Unfolding>,
    posted: Waitlist<matching::Receive, 1>,
    unexpected: Waitlist<MessageId, 2>,
}

#[derive(Clone, Copy, PartialEq)]
enum OnWake {
    EnterInit,
    Open,
    WireUp,
    Advance,
    EndProbe,
    Close,
}

/// Whether a rank can go straight on.
#[derive(PartialEq)]
enum Flow {
    Go,
    Blocked,
}

impl<'m> Mpi<'m> {
    pub fn new(site: &Site, transports: Transports<'m>, program: Box<dyn Program + 'm>) -> Self {
        const COST: Purpose = Purpose::named("call cost");
        let member = |rank: Rank| Member {
            state: RankState::Starting,
            on_wake: OnWake::EnterInit,
            is_overdue: false,
            waits_on: None,
            turn: 0,
            pending: [0; 3],
            failed: [None; 3],
            owed: None,
            last_error: None,
            call: Call::Init,
            reply: Reply::Joined(CommId::WORLD),
            cost: site.cx.draw(site.cx.profile.library.call, COST, rank),
            step: StepId::default(),
            draws: 0,
            unfolding: None,
            posted: Waitlist::default(),
            unexpected: Waitlist::default(),
        };
        Self {
            transports,
            program,
            members: Dense::from_fn(site.cx.spec.job.ranks as usize, member),
            comms: Communicators::new(site.cx.spec.job.ranks),
            meetings: BTreeMap::new(),
            next_serial: Serial::default(),
            receives_started: 0,
            matched: 0,
        }
    }

    #[inline]
    pub fn wake(&mut self, site: &mut Site<'m>, rank: Rank, turn: u32) {
        let member = &mut self.members[rank];
        if member.turn != turn {
            return;
        }
        member.is_overdue = !site.os.runs(rank);
        match member.on_wake {
            _ if member.is_overdue => {}
            OnWake::Advance => self.advance(site, rank),
            OnWake::EndProbe => self.end_probe(site, rank, false),
            OnWake::EnterInit => self.enter_init(site, rank),
            OnWake::Open => self.open(site, rank),
            OnWake::WireUp => self.wire_up(site, rank),
            OnWake::Close => self.close(site, rank),
        }
    }

    /// An estimate of the bytes that grow with the traffic.
    pub fn footprint(&self) -> usize {
        self.transports.footprint() + (self.receives_started - self.matched) as usize * 128
    }

    #[inline]
    pub fn warm(&self, rank: Rank) {
        let member = &self.members[rank];
        black_box((member.turn, matches!(member.call, Call::Init), member.owed.is_some()));
        member.posted.warm();
        self.program.warm(rank);
    }

    /// A stopped process runs again.
    pub fn continued(&mut self, site: &mut Site<'m>, rank: Rank) {
        let member = &self.members[rank];
        if member.is_overdue {
            site.cx.after(Span::ZERO, Event::Wake { rank, turn: member.turn });
        }
        if member.waits_on.is_some() || member.state == RankState::Finalizing {
            self.transports.poll(site, rank);
        }
    }

    /// Makes calls until one blocks, or until the rest of the world has to catch up.
    #[inline]
    fn advance(&mut self, site: &mut Site, rank: Rank) {
        loop {
            if !site.os.runs(rank)
                || site.cx.fault_due
                || site.os.clock(&site.cx, rank) > site.cx.now() + QUANTUM
            {
                return self.sleep(site, rank, Span::ZERO, OnWake::Advance);
            }
            let flow = match self.members[rank].unfolding {
                Some(_) => self.next_round(site, rank),
                None => self.next_call(site, rank),
            };
            if flow == Flow::Blocked {
                return;
            }
        }
    }

    #[inline]
    fn next_call(&mut self, site: &mut Site, rank: Rank) -> Flow {
        while let Some((token, envelope)) = site.cx.received.pop() {
            self.program.received(token, &envelope);
        }
        let member = &mut self.members[rank];
        let reply = std::mem::replace(&mut member.reply, Reply::Done);
        member.call = self.program.next(rank, reply, site.cx.now(), &mut self.comms);
        let (call, at) = (member.call, site.os.spend(&site.cx, rank, member.cost));
        site.cx.observe(Observation::Called { rank, call, at });
        match call {
            Call::Init => Flow::Go,
            Call::Reach(step) => {
                member.step = step;
                site.cx.reach(rank, step);
                Flow::Go
            }
            Call::Compute(time) => {
                member.draws += 1;
                let span = site.cx.random.span(time, COMPUTE, rank.into(), member.draws.into());
                self.stay_busy(site, rank, span)
            }
            Call::Allocate(size, span) => {
                site.os.touch(&mut site.cx, rank, size);
                self.stay_busy(site, rank, span)
            }
            Call::Send(transfer, group) => self.send_then_wait(site, rank, transfer, group, false),
            Call::Ssend(transfer) => self.send_then_wait(site, rank, transfer, Group::Call, true),
            Call::Recv(transfer, group) => {
                self.post_receive(site, rank, transfer, group);
                self.wait(site, rank, Group::Call)
            }
            Call::Sendrecv(transfer, source) => {
                let receive = Transfer { peer: source, size: Bytes::UNLIMITED, ..transfer };
                self.post_receive(site, rank, receive, Group::Call);
                self.send_then_wait(site, rank, transfer, Group::Call, false)
            }
            Call::Iprobe(transfer, span) => self.start_probe(site, rank, transfer, span),
            Call::Wait(group) => self.wait(site, rank, group),
            Call::WaitFor(request) => self.wait_for(site, rank, &request),
            Call::Collective(comm, collective) => self.start_collective(site, rank, comm, &collective),
            Call::Revoke(comm) => self.revoke(site, rank, comm),
            Call::Gather(comm, gathering, value) => self.join_meeting(site, rank, (comm, gathering), value),
            Call::Finalize => self.finalize(site, rank),
            Call::Exit(code) => {
                site.os.quit(&mut site.cx, rank, code as u8, member.last_error);
                Flow::Blocked
            }
            Call::Abort(code) => self.abort_by_program(site, rank, code),
            Call::Spin => Flow::Blocked,
        }
    }

    fn stay_busy(&mut self, site: &mut Site, rank: Rank, span: Span) -> Flow {
        site.cx.observe(Observation::BusyUntil(site.os.clock(&site.cx, rank) + span));
        self.sleep(site, rank, span, OnWake::Advance);
        Flow::Blocked
    }

    #[inline]
    fn sleep(&mut self, site: &mut Site, rank: Rank, span: Span, on_wake: OnWake) {
        let member = &mut self.members[rank];
        (member.turn, member.on_wake) = (member.turn.wrapping_add(1), on_wake);
        if site.os.is_alive(rank) {
            site.cx.queue.push(site.os.clock(&site.cx, rank) + span, Event::Wake { rank, turn: member.turn });
        }
    }

    #[inline(always)]
    fn wait(&mut self, site: &mut Site, rank: Rank, group: Group) -> Flow {
        let member = &mut self.members[rank];
        if member.pending[group as usize] == 0 {
            return self.conclude(site, rank, group);
        }
        self.block(site, rank, group);
        if group == Group::Open && self.comms.has_failures() {
            // Behind what the poll has brought in, this makes it look for receives that a death holds up.
            self.members[rank].pending[group as usize] += 1;
            site.cx.notify(Notice::Completed(rank, group));
        }
        Flow::Blocked
    }

    #[inline(always)]
    fn block(&mut self, site: &mut Site, rank: Rank, group: Group) {
        let member = &mut self.members[rank];
        member.waits_on = Some(group);
        if member.state == RankState::Working {
            site.cx.shift(Subject::Rank(rank), &mut member.state, RankState::Waiting);
        }
        if let Some(cause) = member.owed.take() {
            site.cx.notify(Notice::Error(rank, cause));
        }
        self.transports.poll(site, rank);
    }

    #[inline]
    fn unblock(&mut self, site: &mut Site, rank: Rank) {
        self.members[rank].waits_on = None;
        self.transports.pause(rank);
        self.shift(site, rank, RankState::Working);
    }

    #[inline]
    fn conclude(&mut self, site: &mut Site, rank: Rank, group: Group) -> Flow {
        match self.members[rank].failed[group as usize].take() {
            None => Flow::Go,
            Some(cause) => self.raise(site, rank, cause),
        }
    }

    #[inline]
    pub fn completed(&mut self, site: &mut Site, rank: Rank, group: Group) {
        let member = &mut self.members[rank];
        let pending = &mut member.pending[group as usize];
        *pending = pending.saturating_sub(1);
        if *pending == 0 && member.waits_on == Some(group) {
            self.unblock(site, rank);
            if self.conclude(site, rank, group) == Flow::Go {
                self.advance(site, rank);
            }
        } else if self.comms.has_failures() {
            self.interrupt(site, rank);
        }
    }

    #[inline]
    fn shift(&mut self, site: &mut Site, rank: Rank, to: RankState) {
        site.cx.shift(Subject::Rank(rank), &mut self.members[rank].state, to);
    }
}
