//! Simpler fault plans for the same job.

use rankfall_models::faults::{Buffer, Degradation, Effect, Fault, FaultKind, Key, Trigger};
use rankfall_models::spec::{Limits, Part, Point, Signal, Spec};
use rankfall_models::{Bytes, NodeId, Rank, Vocabulary};
use rankfall_sim::{Delay, Span};

use crate::search::check::Case;
use crate::search::check::random::round;

/// A long program offers only its first steps as triggers.
const MOST_STEPS: usize = 12;

/// Those with a fault fewer, and then those in which one fault is plainer.
pub fn simpler(case: &Case) -> Vec<Case> {
    let replaced = |place: usize| {
        plainer(&case.faults[place], case.job.model.spec()).into_iter().map(move |fault| {
            let mut simpler = case.clone();
            simpler.faults[place] = fault;
            simpler
        })
    };
    fewer(case).chain((0..case.faults.len()).flat_map(replaced)).collect()
}

pub fn fewer(case: &Case) -> impl Iterator<Item = Case> {
    (0..case.faults.len()).rev().map(|place| {
        let mut fewer = case.clone();
        fewer.faults.remove(place);
        fewer
    })
}

/// For a job that has just been cut: each fault at the first passing of its point, and then with lower limits.
pub fn refitted(case: &Case) -> Vec<Case> {
    let refit = |divisor: u64| {
        let faults = case.faults.iter().cloned().map(|mut fault| {
            if let Trigger::On { point, .. } = fault.trigger {
                (fault.trigger, fault.delay) = (Trigger::On { point, nth: 1 }, Delay::default());
            }
            fault.effect.limits = changed(fault.effect.limits, |most| most.div_ceil(divisor));
            fault
        });
        faults.collect::<Vec<_>>()
    };
    let mut plans = Vec::from([1, 2, 4, 16].map(refit));
    plans.dedup();
    plans.into_iter().filter(|faults| *faults != case.faults).map(|faults| case.with_faults(faults)).collect()
}

/// As it would read back from a file, which names no rank that the fault has no use for.
pub fn tidied(mut fault: Fault) -> Fault {
    if !fault.effect.is_of_a_rank()
        && !matches!(fault.trigger, Trigger::Step(_) | Trigger::On { .. } | Trigger::Call { .. })
    {
        fault.rank = Rank(0);
    }
    fault.lasts = fault.lasts.filter(|_| fault.effect.can_heal());
    fault
}

fn plainer(fault: &Fault, spec: &Spec) -> Vec<Fault> {
    let with = |change: &dyn Fn(&mut Fault)| {
        let mut changed = fault.clone();
        change(&mut changed);
        tidied(changed)
    };
    let mut plainer = Vec::new();
    for trigger in plainer_triggers(fault, spec) {
        plainer.push(with(&|fault| (fault.trigger, fault.delay) = (trigger, Delay::default())));
    }
    for delay in [Delay::default(), rounded(fault.delay)] {
        plainer.push(with(&|fault| fault.delay = delay));
    }
    for lasts in [None, fault.lasts.map(rounded)] {
        plainer.push(with(&|fault| fault.lasts = lasts));
    }
    for effect in plainer_effects(&fault.effect) {
        plainer.push(with(&|fault| fault.effect = effect.clone()));
    }
    if let Some(part) = fault.effect.severed() {
        let cable = Effect::new(FaultKind::LinkDown).with(|it| it.network = fault.effect.network);
        let node = match part {
            Part::Nodes(nodes) => nodes.iter().next(),
            _ => Some(NodeId(spec.busy_nodes() - 1)),
        };
        plainer.push(with(&|fault| (fault.effect, fault.node) = (cable.clone(), node)));
    }
    for rank in [0, 1, spec.job.ranks_per_node].map(Rank).into_iter().filter(|&rank| rank < fault.rank) {
        plainer.push(with(&|fault| fault.rank = rank));
    }
    // Never the first node: losing the launcher's is another failure.
    if fault.node > Some(NodeId(1)) {
        plainer.push(with(&|fault| fault.node = Some(NodeId(1))));
    }
    plainer.retain(|other| *other != tidied(fault.clone()));
    plainer
}

/// Plainest first: a step, a point, a later passing of a point, a time. A setup fault is plainer still before the
/// launch, but any other tells more when it meets a running job.
fn plainer_triggers(fault: &Fault, spec: &Spec) -> Vec<Trigger> {
    let is_setup = fault.effect.traits().onset.is_setup();
    let intricacy = |trigger: Trigger| match trigger {
        Trigger::BeforeLaunch | Trigger::Never => (if is_setup { 0 } else { 2 }, 0),
        Trigger::Step(_) => (1, 0),
        Trigger::On { nth, .. } | Trigger::Call { nth, .. } | Trigger::Writing { nth, .. } => (3, nth),
        Trigger::At(time) => {
            (4, (1..20).take_while(|&digits| to_digits(time, digits) != time).count() as u64)
        }
    };
    let mut triggers: Vec<_> = is_setup.then_some(Trigger::BeforeLaunch).into_iter().collect();
    if fault.effect.takes(Key::Buffer) {
        triggers = vec![Trigger::Step(fault.effect.buffer.step)];
    } else {
        triggers.extend(spec.steps.ids().take(MOST_STEPS).map(Trigger::Step));
    }
    match fault.trigger {
        Trigger::On { point, nth } => {
            triggers.extend([1, 2, nth / 2, nth - 1].map(|nth| Trigger::On { point, nth: nth.max(1) }));
        }
        Trigger::At(time) => {
            triggers.extend(Point::ALL.iter().map(|&point| Trigger::On { point, nth: 1 }));
            triggers.extend([1, 2, 3, 4, 6].map(|digits| Trigger::At(to_digits(time, digits))));
        }
        _ => {}
    }
    triggers.dedup();
    triggers.retain(|&trigger| intricacy(trigger) < intricacy(fault.trigger));
    triggers
}

fn plainer_effects(effect: &Effect) -> Vec<Effect> {
    let with_plainer = |key: &Key| match key {
        Key::Signal => vec![effect.with(|it| it.signal = Signal::Kill)],
        Key::Limits => [1, 2]
            .map(|digits| effect.with(|it| it.limits = changed(it.limits, |most| round(most, digits))))
            .into(),
        Key::Buffer => {
            let Buffer { step, peer, offset } = effect.buffer;
            [(None, offset), (peer, Bytes::ZERO), (peer, offset.min(Bytes::kib(4)))]
                .map(|(peer, offset)| effect.with(|it| it.buffer = Buffer { step, peer, offset }))
                .into()
        }
        Key::Degradation => {
            let (by, none) = (effect.degradation, Degradation::default());
            let alone = [
                Degradation { loss: by.loss, ..none },
                Degradation { bandwidth: by.bandwidth, ..none },
                Degradation { latency: by.latency, ..none },
            ];
            alone
                .into_iter()
                .filter(|&by| by != none)
                .map(|by| effect.with(|it| it.degradation = by))
                .collect()
        }
        _ => Vec::new(),
    };
    effect.traits().keys.iter().flat_map(with_plainer).collect()
}

fn rounded(time: Delay) -> Delay {
    to_digits(time, 1)
}

fn to_digits(time: Delay, digits: u32) -> Delay {
    Delay::exactly(Span(round(time.low.0, digits)))
}

fn changed(limits: Limits, change: impl Fn(u64) -> u64) -> Limits {
    let size = |size: Option<Bytes>| size.map(|size| Bytes(change(size.0)));
    Limits {
        memory: size(limits.memory),
        dev_shm: size(limits.dev_shm),
        memlock: size(limits.memlock),
        queue_pairs: limits.queue_pairs.map(&change),
        nofile: limits.nofile.map(&change),
    }
}
