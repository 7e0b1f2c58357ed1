//! The life of a process. Death takes time: its memory goes first, and its descriptors last.

use rankfall_sim::{CauseId, Delay, Purpose, Span, Time};

use super::Os;
use crate::context::Context;
use crate::event::{Event, Notice};
use crate::happening::{Handler, Happening, Killer};
use crate::machine::machine;
use crate::profile::ProviderHandler;
use crate::spec::Signal;
use crate::{End, NodeId, Observation, Rank, Subject};

machine! {
    pub enum ProcessState of Process {
        Unborn => [Running],
        Running => [Stopped, Exiting, Lost],
        Stopped => [Running, Exiting, Lost],
        /// It has let go of its address space, but its sockets are open.
        Exiting => [Dead, Lost],
        Dead => [],
        /// Its node went silent.
        Lost => [],
    }
}

/// Observed.
const FREEING_A_MIB: Delay = Delay::between(Span::micros(100), Span::micros(200));
const TEARDOWN: Purpose = Purpose::named("teardown");

impl Os {
    pub fn spawn(&mut self, cx: &mut Context, rank: Rank) {
        self.shift(cx, rank, ProcessState::Running);
        cx.notify(Notice::Spawned(rank));
        self.touch(cx, rank, cx.spec.job.memory_per_rank);
        // A signal that was sent before there was a process meets it at birth.
        if !self.signals.is_empty() {
            let pending: Vec<_> = self.signals.at(rank).map(|(cause, &signal)| (signal, cause)).collect();
            pending
                .into_iter()
                .for_each(|(signal, cause)| self.signal(cx, rank, signal, Killer::Outside, cause));
        }
    }

    /// A signal from outside the job. A stop holds until its cause is undone.
    pub fn kill(&mut self, cx: &mut Context, rank: Rank, signal: Signal, cause: CauseId) {
        self.signals.set(rank, signal, cause);
        self.signal(cx, rank, signal, Killer::Outside, cause);
    }

    pub fn signal(&mut self, cx: &mut Context, rank: Rank, signal: Signal, by: Killer, cause: CauseId) {
        use Signal::{Abrt, Bus, Ill, Int, Segv, Term};
        let handler = self.processes[rank].handler;
        if (handler, signal, by) == (Some(ProviderHandler::SwallowTerm), Term, Killer::Outside) {
            return;
        }
        if handler == Some(ProviderHandler::Exit)
            && self.runs(rank)
            && matches!(signal, Segv | Bus | Ill | Abrt | Int | Term)
        {
            let caught = cx.record(cause, Happening::Caught { rank, signal, by: Handler::Provider });
            cx.notify(Notice::Output(rank, caught));
            self.die(cx, rank, End::Exited(1), by, Some(caught));
        } else if signal != Signal::Stop {
            self.die(cx, rank, End::Signalled(signal), by, Some(cause));
        } else if self.runs(rank) {
            self.processes[rank].cause = Some(cx.record(cause, Happening::Stopped { rank }));
            self.stopped_since.insert(rank, cx.now());
            self.shift(cx, rank, ProcessState::Stopped);
            cx.notify(Notice::Stopped(rank));
        }
    }

    pub fn install(&mut self, rank: Rank, handler: ProviderHandler) {
        self.processes[rank].handler = Some(handler);
    }

    pub fn stopped_since(&self, rank: Rank) -> Option<Time> {
        self.stopped_since.get(&rank).copied().filter(|_| self.state(rank) == ProcessState::Stopped)
    }

    /// Lets a process go on if `cause` is what stopped it, unless another stop still holds.
    pub(super) fn resume(&mut self, cx: &mut Context, rank: Rank, cause: CauseId) {
        let stopped_by_it = self.cause(rank).is_some_and(|stop| cx.causes[stop].parent == Some(cause));
        if self.state(rank) != ProcessState::Stopped || !stopped_by_it {
            return;
        }
        let other = self.signals.at(rank).next().map(|(other, _)| other);
        self.processes[rank].cause = other.map(|other| cx.record(other, Happening::Stopped { rank }));
        if other.is_none() {
            self.shift(cx, rank, ProcessState::Running);
            cx.notify(Notice::Continued(rank));
        }
    }

    /// An exit before the work is done.
    pub fn quit(&mut self, cx: &mut Context, rank: Rank, code: u8, cause: Option<CauseId>) {
        self.die(cx, rank, End::Exited(code), Killer::Itself, cause);
    }

    /// The library ends a process whose launcher has gone.
    pub fn orphan(&mut self, cx: &mut Context, rank: Rank, code: u8, cause: CauseId) {
        self.die(cx, rank, End::Exited(code), Killer::Launcher, Some(cause));
    }

    /// A signal that the program has earned, or raised.
    pub fn crash(&mut self, cx: &mut Context, rank: Rank, signal: Signal, cause: Option<CauseId>) {
        self.die(
            cx,
            rank,
            End::Signalled(signal),
            if signal.is_trap() { Killer::Kernel } else { Killer::Itself },
            cause,
        );
    }

    pub fn exit_cleanly(&mut self, cx: &mut Context, rank: Rank) {
        self.begin_exit(cx, rank, End::Exited(0));
    }

    fn die(&mut self, cx: &mut Context, rank: Rank, end: End, by: Killer, cause: Option<CauseId>) {
        if self.is_alive(rank) {
            let teardown = self.begin_exit(cx, rank, end);
            self.processes[rank].cause = Some(cx.record(cause, Happening::Died { rank, end, by, teardown }));
            cx.notify(Notice::Dying(rank));
        }
    }

    /// Gives the time that freeing its pages takes.
    fn begin_exit(&mut self, cx: &mut Context, rank: Rank, end: End) -> Span {
        let teardown = cx.draw(FREEING_A_MIB, TEARDOWN, rank) * (1 + (self.resident(rank).0 >> 20));
        self.processes[rank].end = Some(end);
        self.shift(cx, rank, ProcessState::Exiting);
        self.reclaim(rank);
        cx.after(teardown, Event::Freed(rank));
        teardown
    }

    pub fn close(&mut self, cx: &mut Context, rank: Rank) {
        if self.state(rank) == ProcessState::Exiting {
            self.shift(cx, rank, ProcessState::Dead);
            cx.notify(Notice::Dead(rank));
        }
    }

    /// Nothing is sent, and nobody is told.
    pub fn lose_node(&mut self, cx: &mut Context, node: NodeId, cause: CauseId) {
        for rank in cx.spec.ranks_on(node) {
            if self.is_alive(rank) {
                self.processes[rank].end = Some(End::Lost);
                self.processes[rank].cause = Some(cause);
            }
            if self.is_alive(rank) || self.state(rank) == ProcessState::Exiting {
                self.shift(cx, rank, ProcessState::Lost);
                cx.notify(Notice::Dying(rank));
            }
        }
    }

    fn shift(&mut self, cx: &mut Context, rank: Rank, to: ProcessState) {
        let was_alive = self.is_alive(rank);
        cx.shift(Subject::Rank(rank), &mut self.cpus[rank].state, to);
        self.living = self.living + u32::from(self.is_alive(rank)) - u32::from(was_alive);
        if was_alive && !self.is_alive(rank) {
            cx.observe(Observation::Died(rank));
        }
    }
}
