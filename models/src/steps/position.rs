//! Where a rank is among steps that loops may repeat.

use crate::StepId;
use crate::spec::{Op, Spec};

#[derive(Clone, Copy, Default)]
pub struct Position {
    pub step: StepId,
    pub repeat: u64,
    /// The laps done in all the loops around the step, as digits: the innermost loop's is the lowest.
    pub laps: u64,
}

/// How the steps nest.
pub struct Loops<'m> {
    spec: &'m Spec,
    /// For each step, the innermost loop around it. Empty if there are no loops.
    around: Vec<Option<StepId>>,
}

impl<'m> Loops<'m> {
    pub fn new(spec: &'m Spec) -> Self {
        let mut loops = Self { spec, around: Vec::new() };
        for (id, _) in spec.steps.entries().filter(|(_, step)| matches!(step.op, Op::Loop { .. })) {
            loops.around.resize(spec.steps.len(), None);
            let body = id.0 as usize + 1..loops.end(id).0 as usize;
            loops.around[body].fill(Some(id));
        }
        loops
    }

    /// The step after this one and all that it repeats.
    pub fn end(&self, step: StepId) -> StepId {
        StepId(step.0 + 1 + if let Op::Loop { steps } = self.spec.steps[step].op { steps } else { 0 })
    }

    fn around(&self, step: StepId) -> Option<StepId> {
        *self.around.get(step.0 as usize)?
    }

    /// The loop around a step that is in no other, or else the step itself.
    pub fn outermost(&self, step: StepId) -> StepId {
        std::iter::successors(Some(step), |&step| self.around(step)).last().unwrap_or(step)
    }

    /// The first step of a loop.
    pub fn enter(&self, Position { step, laps, .. }: Position) -> Position {
        Position { step: StepId(step.0 + 1), repeat: 0, laps: laps * self.spec.steps[step].repeat }
    }

    /// What follows a step that is done.
    pub fn after(&self, Position { mut step, mut laps, .. }: Position) -> Position {
        let next = self.end(step);
        while let Some(head) = self.around(step).filter(|&head| self.end(head) == next) {
            let repeat = self.spec.steps[head].repeat;
            if laps % repeat + 1 < repeat {
                return Position { step: StepId(head.0 + 1), repeat: 0, laps: laps + 1 };
            }
            (step, laps) = (head, laps / repeat);
        }
        Position { step: next, repeat: 0, laps }
    }

    /// How many repeats of any step come before a position, so that ranks can agree on the earliest.
    pub fn ordinal(&self, Position { mut step, repeat, mut laps }: Position) -> u64 {
        let mut ordinal = repeat;
        while let Some(head) = self.around(step) {
            let (first, repeat) = (StepId(head.0 + 1), self.spec.steps[head].repeat);
            let earlier_laps = self.length(first, self.end(head)).saturating_mul(laps % repeat);
            ordinal = ordinal.saturating_add(earlier_laps).saturating_add(self.length(first, step));
            (step, laps) = (head, laps / repeat);
        }
        ordinal.saturating_add(self.length(StepId(0), step))
    }

    pub fn position(&self, mut ordinal: u64) -> Position {
        let mut position = Position::default();
        while let Some(step) = self.spec.steps.get(position.step.0 as usize) {
            let end = self.end(position.step);
            match (ordinal.checked_sub(self.length(position.step, end)), step.op) {
                (Some(rest), _) => (ordinal, position.step) = (rest, end),
                (None, Op::Loop { .. }) => {
                    position = self.enter(position);
                    let lap = self.length(position.step, end);
                    (position.laps, ordinal) = (position.laps + ordinal / lap, ordinal % lap);
                }
                (None, _) => return Position { repeat: ordinal, ..position },
            }
        }
        position
    }

    /// In repeats, of the steps from one up to another in the same loop.
    fn length(&self, first: StepId, end: StepId) -> u64 {
        let starts = std::iter::successors(Some(first), |&step| (step < end).then(|| self.end(step)));
        let length = |id: StepId| {
            let step = &self.spec.steps[id];
            let lap =
                if let Op::Loop { .. } = step.op { self.length(StepId(id.0 + 1), self.end(id)) } else { 1 };
            step.repeat.saturating_mul(lap)
        };
        starts.filter(|&step| step < end).map(length).fold(0, u64::saturating_add)
    }
}
