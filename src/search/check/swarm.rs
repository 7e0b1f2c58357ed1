//! Swarm search: each run turns on a few kinds of fault, and draws all its faults from those.
//!
//! Faults that are drawn evenly from every kind seldom meet, and the first fatal one hides the rest.

use rankfall_models::spec::{Degradation, Effect, Fault, FaultKind, Trigger};
use rankfall_models::{Bandwidth, Budget, Bytes, NodeId, Odds, OverBudget, Rank, Subject};
use rankfall_sim::{Delay, Span, Time};

use super::Case;
use super::dice::{Dice, round};
use super::menu::{self, Menu};
use super::survey::Survey;

/// Seeds stay short enough to type.
const SEEDS: u64 = 1_000_000;
/// Just under the time within which a fault counts as transient.
const BRIEF: Span = Span::secs(29);
const SUDDEN: [FaultKind; 5] = [
    FaultKind::Kill,
    FaultKind::LinkDown,
    FaultKind::ConnectionReset,
    FaultKind::NodeDown,
    FaultKind::ProxyKill,
];

pub struct Swarm {
    pub survey: Survey,
    pub max_faults: usize,
}

impl Swarm {
    pub fn case(&self, own: &Case, menu: &Menu, number: u64, budget: Budget) -> Result<Case, OverBudget> {
        let mut dice = Dice::new(own.seed, number);
        let mut case = Case { seed: dice.between(1, SEEDS), ..own.clone() };
        // Some runs vary the timing alone.
        let count = if dice.one_in(50) { 0 } else { dice.between(1, self.max_faults as u64) as usize };
        let mut draw = Draw::new(dice, menu);
        for place in 0..count.min(self.max_faults) {
            if let Some(twin) = case.faults.last().filter(|_| place > 0).and_then(|last| draw.twin(last)) {
                case.faults.push(twin);
                continue;
            }
            let follows = place > 0 && draw.dice.one_in(2);
            let aftermath = if follows { Some(Survey::of_aftermath(&case, budget)?) } else { None };
            let blow = aftermath.as_ref().and_then(|aftermath| draw.second_blow(aftermath));
            case.faults.push(blow.unwrap_or_else(|| draw.fault(aftermath.as_ref().unwrap_or(&self.survey))));
        }
        Ok(case)
    }
}

/// What one run has turned on.
struct Draw<'a> {
    dice: Dice,
    menu: &'a Menu,
    kinds: Vec<FaultKind>,
    /// Out of 4, how many of the faults that can heal do.
    healing: u64,
    /// The node that its faults gather on, if they do.
    focus: Option<NodeId>,
}

impl<'a> Draw<'a> {
    fn new(mut dice: Dice, menu: &'a Menu) -> Self {
        let urn: Vec<_> =
            menu.kinds.iter().flat_map(|&kind| std::iter::repeat_n(kind, weight(kind))).collect();
        let kinds = (0..dice.between(1, 3)).map(|_| *dice.pick(&urn)).collect();
        let healing = *dice.pick(&[0, 2, 4]);
        let mut draw = Self { dice, menu, kinds, healing, focus: None };
        draw.focus = draw.dice.one_in(3).then(|| draw.node());
        draw
    }

    fn fault(&mut self, survey: &Survey) -> Fault {
        let kind = *self.dice.pick(&self.kinds);
        let (rank, trigger, delay) = self.moment(kind, survey);
        let node = match (kind, self.focus) {
            (FaultKind::LaunchRefused | FaultKind::UnknownHost | FaultKind::DuplicateAddress, _) => {
                self.other_node()
            }
            (_, Some(node)) => node,
            _ if matches!(trigger, Trigger::On { .. }) && self.dice.one_in(2) => {
                self.menu.model.spec().node_of(rank)
            }
            _ => self.node(),
        };
        let usual = self.dice.pick(&self.menu.faults(kind, node)).clone();
        let mut fault = Fault { rank, trigger, delay, ..usual };
        self.vary(&mut fault);
        if menu::is_setup(kind) && kind != FaultKind::DuplicateAddress && self.dice.one_in(4) {
            fault.node = None;
        }
        if fault.effect.can_heal() && !menu::is_only_setup(kind) && self.dice.below(4) < self.healing {
            fault.lasts = Some(self.duration());
        }
        super::shrink::tidied(fault)
    }

    /// Now and then, the same fault on another network. Drawn apart, two would seldom close every path at once.
    fn twin(&mut self, fault: &Fault) -> Option<Fault> {
        let network = fault.effect.network().filter(|_| self.dice.one_in(3))?;
        let node = fault.node.unwrap_or_else(|| self.other_node());
        let mut twins = self.menu.faults(fault.effect.kind(), node);
        twins.retain(|twin| twin.effect.network() != Some(network));
        (!twins.is_empty()).then(|| Fault { effect: self.dice.pick(&twins).effect.clone(), ..fault.clone() })
    }

    /// Half the time, a sudden loss just where and when a machine reacts to an earlier fault.
    fn second_blow(&mut self, aftermath: &Survey) -> Option<Fault> {
        let kinds: Vec<_> = SUDDEN.into_iter().filter(|kind| self.menu.kinds.contains(kind)).collect();
        if kinds.is_empty() || aftermath.turns.is_empty() || self.dice.one_in(2) {
            return None;
        }
        let (dice, spec) = (&mut self.dice, self.menu.model.spec());
        let turns = dice.pick(&aftermath.turns);
        let turn = dice.pick(turns);
        let rank = match turn.subject {
            Subject::Rank(rank) => rank,
            Subject::Pair(from, to) => *dice.pick(&[from, to]),
            Subject::Node(node) => spec.ranks_on(node).next()?,
            Subject::Launcher => Rank(0),
        };
        let usual = self.menu.faults(*dice.pick(&kinds), spec.node_of(rank));
        let time = turn.at - Time::LAUNCH + Span(dice.magnitude(10, 1_000_000));
        let trigger = Trigger::At(Delay::exactly(time));
        Some(super::shrink::tidied(Fault { rank, trigger, ..dice.pick(&usual).clone() }))
    }

    fn moment(&mut self, kind: FaultKind, survey: &Survey) -> (Rank, Trigger, Delay) {
        let dice = &mut self.dice;
        let anyone = Rank(dice.below(self.menu.model.spec().job.ranks.into()) as u32);
        let is_early = match kind {
            FaultKind::Kill | FaultKind::ConnectionReset | FaultKind::ProxyKill => false,
            _ if menu::is_only_setup(kind) => true,
            _ => dice.one_in(if menu::is_setup(kind) { 2 } else { 10 }),
        };
        let length = survey.end - survey.start;
        let (rank, trigger) = match dice.below(10) {
            _ if is_early => return (anyone, Trigger::BeforeLaunch, Delay::default()),
            0..7 if !survey.points.is_empty() => {
                let stretches = dice.pick(&survey.points);
                let stretch = if dice.one_in(4) { &stretches[0] } else { dice.pick(stretches) };
                let nth = match dice.below(4) {
                    0 | 1 => dice.between(stretch.first, stretch.last),
                    2 => stretch.first,
                    _ => stretch.last,
                };
                // Not every rank of a large job is surveyed, but most behave alike.
                (
                    if dice.one_in(8) { anyone } else { stretch.rank },
                    Trigger::On { point: stretch.point, nth },
                )
            }
            7 if !survey.steps.is_empty() => (anyone, Trigger::Step(*dice.pick(&survey.steps))),
            _ => {
                let after =
                    if dice.one_in(2) { dice.below(length.0) } else { dice.magnitude(1_000, length.0) };
                let time = Delay::exactly(survey.start - Time::LAUNCH + Span(round(after, 4)));
                return (anyone, Trigger::At(time), Delay::default());
            }
        };
        (rank, trigger, if dice.one_in(3) { dice.time(Span::nanos(100), length) } else { Delay::default() })
    }

    /// Gives the usual fault other amounts and places.
    fn vary(&mut self, fault: &mut Fault) {
        let (dice, menu) = (&mut self.dice, self.menu);
        match &mut fault.effect {
            Effect::Unmap { .. } => {
                let buffer = dice.pick(&menu.buffers);
                let pages = if dice.one_in(3) { 0 } else { dice.below(buffer.size.0.div_ceil(4096)) };
                *fault = Fault::new(buffer.unmapped(Bytes::kib(4) * pages));
                (fault.rank, fault.trigger) = (buffer.rank, Trigger::Step(buffer.step));
            }
            Effect::Limit(_) if dice.one_in(2) => {
                let usage = dice.pick(&menu.peaks);
                let most = dice.between(1, usage.peak + usage.peak / 8 + 1);
                fault.effect = menu::limit(usage.resource, round(most, 3));
            }
            Effect::LinkDegraded(network, part, by) => {
                if let (parts @ [_, ..], true) = (menu.parts(*network), dice.one_in(3)) {
                    *part = dice.pick(parts).clone();
                }
                let ways = dice.between(1, 7);
                *by = Degradation {
                    loss: if ways & 1 > 0 {
                        Odds(dice.magnitude(1_000, 500_000) as u32)
                    } else {
                        Odds::NEVER
                    },
                    bandwidth: (ways & 2 > 0)
                        .then(|| Bandwidth::bits_per_second(dice.magnitude(10_000_000, 1_000_000_000))),
                    latency: if ways & 4 > 0 {
                        dice.time(Span::micros(10), Span::millis(500))
                    } else {
                        Delay::default()
                    },
                };
            }
            _ => {}
        }
    }

    fn duration(&mut self) -> Delay {
        match self.dice.below(8) {
            0 => self.dice.time(Span::secs(31), Span::secs(1_200)),
            1..4 => self.dice.time(Span::secs(1), BRIEF),
            _ => self.dice.time(Span::micros(10), BRIEF),
        }
    }

    /// Losing the launcher's node says little about the rest, so it is drawn less often.
    fn node(&mut self) -> NodeId {
        let node = NodeId(self.dice.below(self.menu.nodes().into()) as u32);
        if node == NodeId::HEAD && self.dice.one_in(2) { self.other_node() } else { node }
    }

    fn other_node(&mut self) -> NodeId {
        let last = u64::from(self.menu.nodes() - 1);
        NodeId(self.dice.between(last.min(1), last) as u32)
    }
}

/// A fault whose moment matters has more cases to try than one that is simply there.
fn weight(kind: FaultKind) -> usize {
    match kind {
        FaultKind::Kill | FaultKind::LinkDown => 8,
        FaultKind::NodeDown | FaultKind::ConnectionReset | FaultKind::LinkDegraded | FaultKind::Limit => 4,
        _ if menu::is_only_setup(kind) => 1,
        _ => 2,
    }
}
