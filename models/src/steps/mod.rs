//! A scenario's steps, as a program.

mod view;

use std::hint::black_box;

use rankfall_sim::{Dense, Purpose, Random, Span, Time};

use self::view::View;
use crate::event::{CommId, Group};
use crate::grid::Grid;
use crate::spec::{Mode, OnError, Op, Spec, Step, Tag};
use crate::{Bytes, Rank, StepId};
use crate::{Call, Communicators, Failure, Gathering, Program, Reply, Transfer};

/// Memory that is touched over a time comes in this many slices.
const SLICES: u64 = 16;
const REPEAT_BITS: u32 = 40;
const STEP_TIME: Purpose = Purpose::named("step time");

pub struct Steps<'m> {
    script: Script<'m>,
    cursors: Dense<Rank, Cursor>,
}

/// What all the ranks share.
struct Script<'m> {
    spec: &'m Spec,
    random: Random,
    recovers: bool,
    /// The last grid that a halo used, with its count and dimensions.
    grid: ((u32, u8), Grid),
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    step: StepId,
    repeat: u64,
    /// Calls made in this repeat.
    part: u32,
    comm: CommId,
    doing: Doing,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Doing {
    #[default]
    Arriving,
    Step,
    Revoking,
    Shrinking,
    Agreeing,
}

impl<'m> Steps<'m> {
    pub fn new(spec: &'m Spec, random: Random) -> Self {
        let cursors = Dense::from_fn(spec.job.ranks as usize, |_| Cursor::default());
        let recovers = spec.steps.iter().any(|step| step.on_error == OnError::Recover);
        Self { script: Script { spec, random, recovers, grid: ((1, 1), Grid::new(1, 1)) }, cursors }
    }
}

impl Script<'_> {
    /// What a reply means for recovery: a call if there is one to make.
    #[cold]
    fn react(&self, cursor: &mut Cursor, reply: Reply) -> Option<Call> {
        if let Reply::Joined(comm) = reply {
            cursor.comm = comm;
        }
        match (cursor.doing, reply) {
            (Doing::Revoking, _) | (Doing::Agreeing, Reply::Agreed { whole: false, .. }) => {
                Some(cursor.shrink())
            }
            (Doing::Shrinking, _) => {
                cursor.doing = Doing::Agreeing;
                let position =
                    u64::from(cursor.step) << REPEAT_BITS | cursor.repeat.min((1 << REPEAT_BITS) - 1);
                Some(Call::Gather(cursor.comm, Gathering::Agree, position))
            }
            (Doing::Agreeing, Reply::Agreed { value, .. }) => {
                (cursor.step, cursor.repeat) =
                    self.resume_at(StepId((value >> REPEAT_BITS) as u32), value % (1 << REPEAT_BITS));
                (cursor.part, cursor.doing) = (0, Doing::Arriving);
                (cursor.step.0 as usize == self.spec.steps.len()).then_some(Call::Finalize)
            }
            (_, Reply::Failed(_) | Reply::Agreed { whole: false, .. }) => {
                match self.spec.steps[cursor.step].on_error {
                    OnError::Exit => Some(Call::Exit(1)),
                    OnError::Continue => None,
                    OnError::Recover if is_past_recovery(reply) => Some(Call::Exit(1)),
                    OnError::Recover => {
                        cursor.doing = Doing::Revoking;
                        Some(Call::Revoke(cursor.comm))
                    }
                }
            }
            _ => None,
        }
    }

    /// A send and its receive are separate steps, and what was sent before the revoke is gone.
    /// So while any such step remains, all of them are done again.
    fn resume_at(&self, step: StepId, repeat: u64) -> (StepId, u64) {
        let is_half =
            |&id: &StepId| matches!(self.spec.steps[id].op, Op::Send { .. } | Op::Recv { .. } | Op::Waitall);
        let remains = self.spec.steps.ids().rfind(is_half).is_some_and(|last| last >= step);
        match self.spec.steps.ids().find(is_half) {
            Some(first) if remains && first <= step => (first, 0),
            _ => (step, repeat),
        }
    }

    /// A receive from each side, a send to each, and a wait.
    #[inline(never)]
    fn halo(&mut self, view: &View, (size, dims): (Bytes, u8), part: u32) -> Call {
        let sides = 2 * u32::from(dims);
        let side = if part < sides { part } else { part - sides };
        if side == sides {
            return Call::Wait(Group::Exchange);
        }
        if self.grid.0 != (view.size(), dims) {
            self.grid = ((view.size(), dims), Grid::new(view.size(), dims));
        }
        let place = self.grid.1.neighbours(view.place(), side as usize / 2)[side as usize % 2];
        let peer = view.comms.member(view.comm, place);
        match part < sides {
            true => Call::Recv(view.transfer(peer, Tag(side ^ 1), size), Group::Exchange),
            false => Call::Send(view.transfer(peer, Tag(side), size), Group::Exchange),
        }
    }

    /// For a step in which not every rank need take part.
    #[inline(never)]
    fn own_call(&self, step: &Step, cursor: &Cursor, view: &View, part: u32) -> Option<Call> {
        let transfer = |peer, tag, size| view.transfer(peer, tag, size);
        let entity = u64::from(view.rank) << 32 | u64::from(cursor.step);
        let draw = |time| self.random.span(time, STEP_TIME, entity, cursor.repeat);
        let only = |call| (part == 0).then_some(call);
        match step.op {
            Op::Ring { .. } | Op::Halo { .. } | Op::Collective(_) => None,
            Op::Pingpong { first, second, size, tag, datatype } => {
                let me = view.name();
                let peer = view
                    .find(if me == first { second } else { first })
                    .filter(|_| part < 2 && [first, second].contains(&me))?;
                let transfer = Transfer { datatype, ..transfer(peer, tag, size) };
                Some(if (me == first) == (part == 0) {
                    Call::Send(transfer, Group::Call)
                } else {
                    Call::Recv(transfer, Group::Call)
                })
            }
            _ if step.ranks.as_ref().is_some_and(|ranks| !ranks.contains(view.name())) => None,
            Op::Send { mode, peer, size, tag, datatype } => {
                let transfer = Transfer { datatype, ..transfer(view.peer(peer, part)?, tag, size) };
                Some(match mode {
                    Mode::Standard => Call::Send(transfer, Group::Call),
                    Mode::Synchronous => Call::Ssend(transfer),
                    Mode::Nonblocking => Call::Send(transfer, Group::Open),
                })
            }
            Op::Recv { blocking, peer, size, tag, datatype } => {
                let transfer = Transfer { datatype, ..transfer(view.peer(peer, part)?, tag, size) };
                Some(Call::Recv(transfer, if blocking { Group::Call } else { Group::Open }))
            }
            Op::Iprobe { peer, tag, time } => {
                Some(Call::Iprobe(transfer(view.peer(peer, part)?, tag, Bytes::ZERO), draw(time)))
            }
            Op::Allocate { size, per_rank, time } => {
                let (Bytes(total), time) = (size + per_rank * self.spec.job.ranks.into(), draw(time));
                let slices = if time == Span::ZERO { 1 } else { SLICES };
                let slice = total / slices + u64::from(u64::from(part) < total % slices);
                (u64::from(part) < slices).then_some(Call::Allocate(Bytes(slice), time / slices))
            }
            Op::Compute { time } => only(Call::Compute(time)),
            Op::Waitall => only(Call::Wait(Group::Open)),
            Op::Exit { code } => only(Call::Exit(code)),
            Op::Abort { code } => only(Call::Abort(code)),
            Op::Revoke => only(Call::Revoke(view.comm)),
            Op::Shrink => only(Call::Gather(view.comm, Gathering::Shrink, 0)),
            Op::Agree => only(Call::Gather(view.comm, Gathering::Agree, 1)),
        }
    }

    #[inline]
    fn go_on(&mut self, cursor: &mut Cursor, rank: Rank, comms: &Communicators) -> Call {
        while let Some(step) = self.spec.steps.get(cursor.step.0 as usize) {
            if cursor.doing == Doing::Arriving {
                cursor.doing = Doing::Step;
                return Call::Reach(cursor.step);
            }
            let (view, part) = (View::new(comms, cursor.comm, rank), cursor.part);
            cursor.part += 1;
            match step.op {
                _ if cursor.repeat >= step.repeat => {}
                Op::Ring { size } if part == 0 => return view.ring(size),
                Op::Collective(ref collective) if part == 0 => return view.collective(collective),
                Op::Halo { size, dims } if part <= 4 * u32::from(dims) => {
                    return self.halo(&view, (size, dims), part);
                }
                Op::Ring { .. } | Op::Collective(_) | Op::Halo { .. } => {}
                _ => {
                    if let Some(call) = self.own_call(step, cursor, &view, part) {
                        return call;
                    }
                }
            }
            (cursor.part, cursor.repeat) = (0, cursor.repeat + 1);
            // A rank that made no call has no part in the step.
            if part == 0 || cursor.repeat >= step.repeat {
                *cursor = Cursor { step: StepId(cursor.step.0 + 1), comm: cursor.comm, ..Cursor::default() };
            }
        }
        // The quick ones stay available to a survivor that has yet to recover.
        if self.recovers { cursor.shrink() } else { Call::Finalize }
    }
}

impl Program for Steps<'_> {
    fn next(&mut self, rank: Rank, reply: Reply, _: Time, comms: &mut Communicators) -> Call {
        let cursor = &mut self.cursors[rank];
        let is_plain = matches!(reply, Reply::Done) && cursor.doing == Doing::Step;
        if !is_plain && let Some(call) = self.script.react(cursor, reply) {
            return call;
        }
        self.script.go_on(cursor, rank, comms)
    }

    fn warm(&self, rank: Rank) {
        black_box(self.cursors[rank].part);
    }
}

/// A shrink cures only a death or a revoke. After any other error the step would fail again, for ever.
fn is_past_recovery(reply: Reply) -> bool {
    matches!(reply, Reply::Failed(Failure::Truncated | Failure::InvalidRank | Failure::Other))
}

impl Cursor {
    fn shrink(&mut self) -> Call {
        self.doing = Doing::Shrinking;
        Call::Gather(self.comm, Gathering::Shrink, 0)
    }
}
