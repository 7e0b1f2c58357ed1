//! What a run offers to aim at: its protocol points, its steps and its length.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::spec::{Point, Spec};
use rankfall_models::{
    Budget, Bytes, Call, CutShort, Machine, Observation, Question, Rank, StepId, Subject, Transition,
};
use rankfall_sim::Time;

use super::Case;
use crate::Report;

/// A larger job has only some of its ranks watched.
const MOST_WATCHED: u32 = 16;
/// Where a rank has made more calls of its own program than this, the rest are one phase.
const MOST_CALLS: u32 = 64;
const MOST_CHANGES: usize = 8;

#[derive(Default)]
pub struct Survey {
    /// For each point that was passed, in order of time.
    pub points: Vec<Vec<Passings>>,
    /// Those that some rank reached.
    pub steps: Vec<StepId>,
    /// The largest message of each watched rank in each step.
    pub buffers: Vec<Buffer>,
    /// For each transition that followed a fault, the first times that it was made.
    pub changes: Vec<Vec<StateChange>>,
    /// When the last fault fired, or else the launch.
    pub start: Time,
    pub end: Time,
    /// Whether any rank made a wildcard or an `MPI_Waitany`, and whether any made a standard send.
    pub asks_order: bool,
    pub asks_buffering: bool,
}

/// One rank's passings of one point within one phase: a step, or a call of a user's own program.
#[derive(Clone, Copy)]
pub struct Passings {
    pub point: Point,
    pub rank: Rank,
    /// As `nth` counts them.
    pub first: u64,
    pub last: u64,
    pub at: Time,
}

/// A machine enters a state. No protocol point marks a clean-up or a retry, but these do.
#[derive(Clone, Copy)]
pub struct StateChange {
    pub subject: Subject,
    pub at: Time,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub step: StepId,
    pub rank: Rank,
    pub peer: Rank,
    pub size: Bytes,
}

impl Survey {
    /// The whole of a run.
    pub fn of(case: &Case, budget: Budget) -> Result<(Self, Report), CutShort> {
        Self::record(case, budget, false)
    }

    /// What follows the last of its faults to fire: recovery has points that a healthy run never passes.
    pub fn of_recovery(case: &Case, budget: Budget) -> Result<Self, CutShort> {
        Self::record(case, budget, true).map(|(survey, _)| survey)
    }

    fn record(case: &Case, budget: Budget, is_recovery: bool) -> Result<(Self, Report), CutShort> {
        let ranks = watched(case.job.model.spec()).into_iter().map(|rank| (rank, Position::default()));
        let mut recording = Recording { is_recovery, ranks: ranks.collect(), ..Recording::default() };
        let report = case.record(budget, Some(&mut |time, observation| recording.take(time, observation)))?;
        let mut passings: Vec<_> = recording.passings.into_values().collect();
        passings.sort_by_key(|phase| (phase.point, phase.at));
        let survey = Self {
            points: passings.chunk_by(|a, b| a.point == b.point).map(Vec::from).collect(),
            steps: recording.steps.into_iter().collect(),
            buffers: recording.buffers.into_values().collect(),
            changes: recording.changes.into_values().collect(),
            start: recording.start,
            asks_order: recording.asks_order,
            asks_buffering: recording.asks_buffering,
            end: report.run.time.max(recording.start),
        };
        Ok((survey, report))
    }
}

#[derive(Default)]
struct Recording {
    is_recovery: bool,
    ranks: BTreeMap<Rank, Position>,
    passings: BTreeMap<(Rank, Point, Phase), Passings>,
    steps: BTreeSet<StepId>,
    buffers: BTreeMap<(StepId, Rank), Buffer>,
    changes: BTreeMap<Transition, Vec<StateChange>>,
    start: Time,
    asks_order: bool,
    asks_buffering: bool,
}

#[derive(Default)]
struct Position {
    phase: Phase,
    passed: BTreeMap<Point, u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    #[default]
    Init,
    Call(u32),
    Step(StepId),
}

impl Recording {
    fn take(&mut self, time: Time, observation: &Observation) {
        match *observation {
            Observation::Fired { .. } if self.is_recovery => {
                self.passings.clear();
                self.changes.clear();
                self.start = time;
            }
            Observation::Moved(subject, transition)
                if self.is_recovery && !matches!(transition.machine, Machine::Message | Machine::Rank) =>
            {
                let changes = self.changes.entry(transition).or_default();
                changes.extend((changes.len() < MOST_CHANGES).then_some(StateChange { subject, at: time }));
            }
            Observation::Called { rank, call, .. } => {
                let Some(Position { phase, .. }) = self.ranks.get_mut(&rank) else { return };
                *phase = match (call, *phase) {
                    (Call::Reach(step), _) => {
                        self.steps.insert(step);
                        Phase::Step(step)
                    }
                    (Call::Init, same) | (_, same @ Phase::Step(_)) => same,
                    (_, Phase::Init) => Phase::Call(1),
                    (_, Phase::Call(made)) => Phase::Call(MOST_CALLS.min(made + 1)),
                };
            }
            Observation::Chose(Question::Buffered, _) => self.asks_buffering = true,
            Observation::Chose(..) => self.asks_order = true,
            Observation::Passed(rank, point) => {
                let Some(position) = self.ranks.get_mut(&rank) else { return };
                let nth = *position.passed.entry(point).and_modify(|count| *count += 1).or_insert(1);
                let begun = Passings { point, rank, first: nth, last: nth, at: time };
                self.passings.entry((rank, point, position.phase)).or_insert(begun).last = nth;
            }
            Observation::Sent(envelope) if envelope.size > Bytes::ZERO => {
                let (rank, peer, size) = (envelope.from, envelope.to, envelope.size);
                if let Some(&Position { phase: Phase::Step(step), .. }) = self.ranks.get(&rank) {
                    let buffer = Buffer { step, rank, peer, size };
                    let largest = self.buffers.entry((step, rank)).or_insert(buffer);
                    if size > largest.size {
                        *largest = buffer;
                    }
                }
            }
            _ => {}
        }
    }
}

/// All the ranks of a small job. Of a large one: those at its edges, those that steps name, and an even spread.
fn watched(spec: &Spec) -> BTreeSet<Rank> {
    let (ranks, per_node) = (spec.job.ranks, spec.job.ranks_per_node);
    let edges = [0, 1, per_node - 1, per_node, ranks - 1].map(Rank);
    let named = spec.steps.iter().flat_map(super::shrink::named_ranks);
    let shares = u64::from(MOST_WATCHED);
    let spread = (0..shares).map(|share| Rank((share * u64::from(ranks) / shares) as u32));
    let mut watched = BTreeSet::new();
    for rank in edges.into_iter().chain(named).chain(spread).filter(|rank| rank.0 < ranks) {
        if watched.len() < MOST_WATCHED as usize {
            watched.insert(rank);
        }
    }
    watched
}
