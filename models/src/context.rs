//! What every layer shares: the clock, the seed, the record of causes, and the way up.

use std::collections::VecDeque;

use rankfall_sim::{CauseId, Causes, Delay, Purpose, Queue, Random, Span, Time};

use crate::event::{Envelope, Event, Notice, Token};
use crate::happening::Happening;
use crate::machine::State;
use crate::monitors::Monitors;
use crate::planted::Bug;
use crate::profile::Profile;
use crate::spec::{Effect, Fault, Point, Spec, Trigger};
use crate::{FaultId, NodeId, Observation, Rank, Recorder, StepId, Subject, Transition};

pub struct Context<'m> {
    pub spec: &'m Spec,
    pub profile: &'m Profile,
    pub plan: &'m [Fault],
    pub random: Random,
    pub queue: Queue<Event>,
    pub notices: VecDeque<Notice>,
    /// Complete receives that their program has named, and has yet to be told of.
    pub received: Vec<(Token, Envelope)>,
    pub causes: Causes<Happening>,
    pub monitors: Monitors,
    /// The faults that have fired and not healed, oldest first.
    pub active: Vec<Active<'m>>,
    /// A fault is about to fire, so no rank may act before it has.
    pub fault_due: bool,
    watches: Vec<Watch>,
    recorder: Option<Recorder<'m>>,
}

#[derive(Clone, Copy)]
pub struct Active<'m> {
    pub id: FaultId,
    pub fault: &'m Fault,
    pub cause: CauseId,
}

/// A fault that waits for its rank to get somewhere.
struct Watch {
    fault: FaultId,
    rank: Rank,
    place: Place,
    passes_left: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Step(StepId),
    Point(Point),
}

impl<'m> Context<'m> {
    pub fn new(
        spec: &'m Spec,
        profile: &'m Profile,
        plan: &'m [Fault],
        seed: u64,
        recorder: Option<Recorder<'m>>,
    ) -> Self {
        let watch = |(fault, id): (&Fault, u32)| {
            let (place, passes_left) = match fault.trigger {
                Trigger::Step(step) => (Place::Step(step), 1),
                Trigger::On { point, nth } => (Place::Point(point), nth.max(1)),
                _ => return None,
            };
            Some(Watch { fault: FaultId(id), rank: fault.rank, place, passes_left })
        };
        Self {
            spec,
            profile,
            plan,
            random: Random::new(seed),
            queue: Queue::default(),
            notices: VecDeque::new(),
            received: Vec::new(),
            causes: Causes::default(),
            monitors: Monitors::new(spec),
            active: Vec::new(),
            fault_due: false,
            watches: plan.iter().zip(0..).filter_map(watch).collect(),
            recorder,
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.queue.now()
    }

    #[inline]
    pub fn after(&mut self, delay: Span, event: Event) {
        self.queue.push(self.now() + delay, event);
    }

    #[inline]
    pub fn notify(&mut self, notice: Notice) {
        self.notices.push_back(notice);
    }

    /// A draw that is made once for an entity.
    pub fn draw(&self, delay: Delay, purpose: Purpose, entity: impl Into<u64>) -> Span {
        self.random.span(delay, purpose, entity.into(), 0)
    }

    /// A draw for a fault. It is keyed by what the fault is and not by its place in the plan, so that
    /// taking another fault away does not move it.
    pub fn draw_for(&self, fault: &Fault, delay: Delay, purpose: Purpose) -> Span {
        let target = u64::from(fault.rank) << 32 | fault.node.map_or(0, |node| u64::from(node) + 1);
        self.random.span(delay, purpose, target, fault.effect.kind() as u64)
    }

    pub fn record(&mut self, parent: impl Into<Option<CauseId>>, what: Happening) -> CauseId {
        self.causes.record(self.now(), parent.into(), what)
    }

    #[inline(always)]
    pub fn observe(&mut self, observation: Observation) {
        let now = self.now();
        self.monitors.observe(now, &observation);
        if let Some(recorder) = &mut self.recorder {
            show(recorder, now, observation);
        }
    }

    /// Moves a machine to a state; staying where it is is no move.
    #[inline(always)]
    pub fn shift<S: State>(&mut self, subject: Subject, state: &mut S, to: S) {
        if *state != to {
            let transition = Transition { machine: S::MACHINE, from: state.index(), to: to.index() };
            self.observe(Observation::Moved(subject, transition));
            *state = to;
        }
    }

    #[inline(always)]
    pub fn pass(&mut self, rank: Rank, point: Point) {
        self.observe(Observation::Passed(rank, point));
        if !self.watches.is_empty() {
            self.spring(rank, Place::Point(point));
        }
    }

    pub fn reach(&mut self, rank: Rank, step: StepId) {
        self.spring(rank, Place::Step(step));
    }

    fn spring(&mut self, rank: Rank, place: Place) {
        let is_due = |watch: &mut Watch| {
            watch.passes_left -= u64::from(watch.rank == rank && watch.place == place);
            watch.passes_left == 0
        };
        let due: Vec<Watch> = self.watches.extract_if(.., is_due).collect();
        due.iter().for_each(|watch| self.arm(watch.fault, Span::ZERO));
    }

    /// Schedules a fault for its own delay after `wait`.
    pub fn arm(&mut self, id: FaultId, wait: Span) {
        const DELAY: Purpose = Purpose::named("fault delay");
        let fault = &self.plan[id.0 as usize];
        let delay = wait + self.draw_for(fault, fault.delay, DELAY);
        self.fault_due |= delay == Span::ZERO;
        self.after(delay, Event::Fault(id));
    }

    /// The oldest active fault on this node whose effect passes the test.
    #[inline]
    pub fn afflicts(&self, node: NodeId, test: impl Fn(&Effect) -> bool) -> Option<CauseId> {
        let found = self.active.iter().find(|active| active.fault.covers(node) && test(&active.fault.effect));
        found.map(|active| active.cause)
    }

    #[inline]
    pub fn planted(&self, bug: Bug) -> bool {
        cfg!(feature = "planted-bugs") && self.profile.planted == Some(bug)
    }
}

/// Out of line, so that a run with no recorder builds no observation.
#[cold]
#[inline(never)]
fn show(recorder: &mut Recorder, now: Time, observation: Observation) {
    recorder(now, &observation);
}
