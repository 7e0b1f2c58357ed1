//! The library's state in one rank.

use rankfall_sim::{CauseId, Span, Time};

use super::matching::Receive;
use super::requests::{Kind, Request, Requests, Runnable, State};
use crate::call::{Call, Reply};
use crate::event::{CommId, Event, MessageId, RequestId};
use crate::machine::machine;
use crate::match_queue::{Messages, Receives};
use crate::site::Site;
use crate::{Rank, StepId, Subject};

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

#[derive(Clone, Copy, PartialEq)]
pub enum OnWake {
    EnterInit,
    Open,
    WireUp,
    Advance,
    EndPoll,
    /// Look for requests that a death holds up.
    Review,
    Close,
}

/// In this order, what an arriving message reads lies in few cache lines.
#[repr(C)]
pub struct Instance {
    pub unexpected: Messages<MessageId, 1>,
    pub posted: Receives<Receive, 1>,
    pub runnable: Runnable,

    pub rank: Rank,
    pub state: RankState,
    /// Whether the call has yet to return.
    pub is_in_call: bool,
    /// Whether it waits, and so polls its transports.
    pub is_blocked: bool,
    /// Whether any news ends that wait.
    pub awaits_news: bool,
    /// Whether one of the things that the call waits for is a connection, or a message of the library's own.
    pub is_connecting: bool,
    /// A rank has been declared dead since this one last polled.
    pub has_missed_a_death: bool,
    /// Its wake came while it was stopped.
    pub is_overdue: bool,
    pub on_wake: OnWake,
    /// Only the wake that was set last counts.
    pub generation: u32,
    /// How many things the call waits for.
    pub outstanding: u32,
    pub step: StepId,
    pub requests: Requests,

    /// What the call will fail with.
    pub error: Option<CauseId>,
    /// An error that came while no call was waiting.
    pub owed: Option<CauseId>,
    pub last_error: Option<CauseId>,
    /// How many times the rank has computed, which keys the next length. It may wrap: lengths then only repeat.
    pub draws: u32,
    pub cost: Span,
    /// When the call began.
    pub since: Time,
    pub reply: Reply,
    pub call: Call,
}

impl Instance {
    /// How many of its first bytes an arriving message reads.
    pub const READ_BY_ARRIVAL: usize = std::mem::offset_of!(Self, reply);

    pub fn new(rank: Rank, cost: Span) -> Self {
        Self {
            rank,
            state: RankState::Starting,
            on_wake: OnWake::EnterInit,
            generation: 0,
            is_overdue: false,
            call: Call::Init,
            reply: Reply::Joined(CommId::WORLD),
            since: Time::LAUNCH,
            is_in_call: false,
            outstanding: 0,
            is_blocked: false,
            awaits_news: false,
            is_connecting: false,
            error: None,
            owed: None,
            last_error: None,
            has_missed_a_death: false,
            cost,
            step: StepId::default(),
            draws: 0,
            requests: Requests::default(),
            runnable: Runnable::default(),
            posted: Receives::default(),
            unexpected: Messages::default(),
        }
    }

    /// The call waits for it if it blocks, and else returns it.
    #[inline(always)]
    pub fn start(&mut self, request: Request) -> RequestId {
        let id = self.requests.insert(request);
        match request.is_awaited {
            true => self.outstanding += 1,
            false => self.reply = Reply::Started(id),
        }
        id
    }

    /// One of a request's messages has ended.
    #[inline(always)]
    pub fn count_done(&mut self, id: RequestId) {
        let request = &mut self.requests[id];
        request.pending -= 1;
        if request.pending > 0 {
            return;
        }
        if request.state != State::Active {
            if request.is_over() && request.is_freed {
                self.requests.remove(id);
            }
        } else if let Kind::Collective(_) = request.kind {
            request.state = State::Runnable;
            self.runnable.push(id);
        } else if request.is_freed {
            self.finish(id, State::Complete);
        } else {
            request.state = State::Complete;
            self.outstanding = self.outstanding.saturating_sub(request.is_awaited.into());
        }
    }

    #[inline(always)]
    pub fn finish(&mut self, id: RequestId, state: State) {
        let request = &mut self.requests[id];
        request.state = state;
        if request.is_awaited {
            // A wait for any one request counts one for them all.
            self.outstanding = self.outstanding.saturating_sub(1);
        }
        if !request.is_freed {
            return;
        }
        if request.is_awaited {
            self.error = self.error.or(request.error);
            if matches!(request.kind, Kind::Receive | Kind::Probe) && state == State::Complete {
                self.reply = Reply::Found(request.status());
            }
        }
        if request.pending == 0 {
            self.requests.remove(id);
        }
    }

    #[inline]
    pub fn sleep(&mut self, site: &mut Site, span: Span, on_wake: OnWake) {
        let (rank, generation) = (self.rank, self.generation.wrapping_add(1));
        (self.generation, self.on_wake) = (generation, on_wake);
        if site.os.is_alive(rank) {
            site.cx.schedule(site.os.clock(&site.cx, rank) + span, Event::Wake { rank, generation });
        }
    }

    #[inline(always)]
    pub fn shift(&mut self, site: &mut Site, to: RankState) {
        site.cx.shift(Subject::Rank(self.rank), &mut self.state, to);
    }

    pub fn is_polling(&self) -> bool {
        self.is_blocked || self.state == RankState::Finalizing
    }
}
