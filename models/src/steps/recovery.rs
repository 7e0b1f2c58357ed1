//! What steps do about an error: exit, go on, or revoke, shrink and agree where to resume.

use super::position::Position;
use super::{Cursor, Doing, Script};
use crate::call::{Call, Failure, Reply};
use crate::spec::{OnError, Op};
use crate::{Communicators, Rank, StepId};

/// So many recoveries in a row that lose no rank and get no further show that none will help.
const MOST_VAIN_RECOVERIES: u32 = 3;

/// Votes, of which the lower wins.
pub const ALL_IS_WELL: u64 = 1;
const MUST_RECOVER: u64 = 0;

/// The furthest that a recovery has resumed at with so many ranks, and how many since have not got further.
#[derive(Clone, Copy, Default)]
pub struct Record {
    ranks: u32,
    furthest: u64,
    vain: u32,
}

impl Script<'_> {
    /// What a reply means for recovery: a call if there is one to make.
    #[cold]
    pub(super) fn react(
        &mut self,
        cursor: &mut Cursor,
        rank: Rank,
        reply: Reply,
        comms: &Communicators,
    ) -> Option<Call> {
        if let Reply::Joined(comm) = reply {
            cursor.comm = comm;
        }
        match (cursor.doing, reply) {
            (Doing::Voting | Doing::Shrinking | Doing::Agreeing, Reply::Failed(_)) => Some(Call::Exit(1)),
            (Doing::Revoking { .. }, _) if !cursor.open.is_empty() => {
                (cursor.named_from, cursor.ended) = (0, cursor.open.len() as u32);
                Some(Call::RequestFree)
            }
            (Doing::Revoking { must_vote }, _) => Some(cursor.recover(must_vote)),
            (Doing::Voting, _) | (Doing::Agreeing, Reply::Agreed { failed: Some(_), .. }) => {
                Some(cursor.recover(false))
            }
            (Doing::Shrinking, _) => {
                cursor.doing = Doing::Agreeing;
                Some(Call::Agree(cursor.comm, self.loops.ordinal(cursor.at)))
            }
            (Doing::Agreeing, Reply::Agreed { value, .. }) => {
                (cursor.at, cursor.part, cursor.doing) = (self.resume_at(value), 0, Doing::Arriving);
                let is_vain = self.is_vain(rank, comms.size(cursor.comm), value);
                let is_done = cursor.at.step.0 as usize == self.spec.steps.len();
                if is_done { Some(Call::Finalize) } else { is_vain.then_some(Call::Exit(1)) }
            }
            (_, Reply::Agreed { value, failed }) => {
                let step = &self.spec.steps[cursor.at.step];
                // A shrink is there to get past a death.
                match failed.filter(|_| matches!(step.op, Op::Agree)).map(|_| step.on_error) {
                    Some(OnError::Exit) => Some(Call::Exit(1)),
                    Some(OnError::Recover) => Some(cursor.revoke(false)),
                    _ => (value == MUST_RECOVER).then(|| cursor.revoke(false)),
                }
            }
            (_, Reply::Failed(_)) => match self.spec.steps[cursor.at.step].on_error {
                OnError::Exit => Some(Call::Exit(1)),
                OnError::Continue => None,
                OnError::Recover if is_past_recovery(reply) => Some(Call::Exit(1)),
                OnError::Recover => Some(cursor.revoke(self.votes)),
            },
            _ => None,
        }
    }

    /// A send and its receive are separate steps, and what was sent before the revoke is gone.
    /// So while any such step remains, all of them are done again.
    fn resume_at(&self, ordinal: u64) -> Position {
        let (steps, position) = (&self.spec.steps, self.loops.position(ordinal));
        let is_half = |&id: &StepId| matches!(steps[id].op, Op::Send { .. } | Op::Recv { .. } | Op::Waitall);
        let Some((first, last)) = steps.ids().find(is_half).zip(steps.ids().rfind(is_half)) else {
            return position;
        };
        let first = Position { step: self.loops.outermost(first), ..Position::default() };
        let remains = position.step < self.loops.end(self.loops.outermost(last));
        if remains && first.step <= position.step { first } else { position }
    }

    /// Every survivor gives it the same figures, so all give up together.
    fn is_vain(&mut self, rank: Rank, ranks: u32, ordinal: u64) -> bool {
        let record = self.recoveries.entry(rank).or_default();
        match ranks == record.ranks && ordinal <= record.furthest {
            true => record.vain += 1,
            false => *record = Record { ranks, furthest: ordinal, vain: 0 },
        }
        record.vain >= MOST_VAIN_RECOVERIES
    }
}

/// A shrink cures only a death or a revoke. After any other error the step would fail again, for ever.
fn is_past_recovery(reply: Reply) -> bool {
    matches!(reply, Reply::Failed(Failure::Truncated | Failure::InvalidRank | Failure::Other))
}

impl Cursor {
    fn revoke(&mut self, must_vote: bool) -> Call {
        self.doing = Doing::Revoking { must_vote };
        Call::Revoke(self.comm)
    }

    pub(super) fn recover(&mut self, must_vote: bool) -> Call {
        self.doing = if must_vote { Doing::Voting } else { Doing::Shrinking };
        if must_vote { Call::Agree(self.comm, MUST_RECOVER) } else { Call::Shrink(self.comm) }
    }
}
