//! Systematic search: every single fault at every distinct protocol point.

use std::collections::BTreeSet;

use rankfall_models::faults::{Effect, Fault, Key, Onset, Trigger};
use rankfall_models::{Bytes, NodeId, Rank};
use rankfall_sim::{Delay, Span};

use super::fault_space::FaultSpace;
use super::survey::Survey;

/// Of more passings of one point within one step, the first three and the last stand for all.
const FIRST_PASSINGS: u64 = 3;
/// Of more nodes, the first three and the last stand for all.
const FIRST_NODES: u32 = 3;
const TRANSIENT: Delay = Delay::exactly(Span::secs(10));

/// The faults that have one moment only, and then each of the others at each moment.
pub struct Systematic {
    fixed: Vec<Fault>,
    movable: Vec<Fault>,
    moments: Vec<(Rank, Trigger)>,
}

impl Systematic {
    pub fn new(space: &FaultSpace, survey: &Survey) -> Self {
        let nodes = || (0..space.nodes().min(FIRST_NODES)).chain([space.nodes() - 1]).map(NodeId);
        let kinds = space.kinds.iter().copied().filter(|kind| !kind.traits().takes(Key::Buffer));
        let usual: BTreeSet<Fault> =
            kinds.flat_map(|kind| nodes().flat_map(move |node| space.faults(kind, node))).collect();
        let mut movable = Vec::new();
        for fault in usual.iter().filter(|fault| fault.effect.traits().onset != Onset::SetupOnly) {
            movable.push(fault.clone());
            movable
                .extend(fault.effect.can_heal().then(|| Fault { lasts: Some(TRANSIENT), ..fault.clone() }));
        }
        let mut fixed: Vec<_> = usual.into_iter().filter(|fault| !fault.effect.is_of_a_rank()).collect();
        let of_buffers = space.kinds.iter().filter(|kind| kind.traits().takes(Key::Buffer));
        for (&kind, buffer) in
            of_buffers.flat_map(|kind| space.buffers.iter().map(move |buffer| (kind, buffer)))
        {
            let unmap = |offset| Fault {
                rank: buffer.rank,
                trigger: Trigger::Step(buffer.step),
                ..Fault::new(Effect::new(kind).with(|it| it.buffer = buffer.unmapped(offset)))
            };
            fixed.extend([Bytes::ZERO, Bytes(buffer.size.0 / 2)].map(unmap));
        }
        let mut moments = Vec::new();
        for phase in survey.points.iter().flatten() {
            let counts = (phase.first..phase.last.min(phase.first + FIRST_PASSINGS)).chain([phase.last]);
            moments.extend(counts.map(|nth| (phase.rank, Trigger::On { point: phase.point, nth })));
        }
        Self { fixed, movable, moments }
    }

    pub fn len(&self) -> u64 {
        self.fixed.len() as u64 + self.movable.len() as u64 * self.moments.len() as u64
    }

    /// `number` is below the length.
    pub fn fault(&self, number: u64) -> Fault {
        let Some(number) = number.checked_sub(self.fixed.len() as u64) else {
            return self.fixed[number as usize].clone();
        };
        let width = self.movable.len() as u64;
        let (rank, trigger) = self.moments[(number / width) as usize];
        Fault { rank, trigger, ..self.movable[(number % width) as usize].clone() }
    }
}
