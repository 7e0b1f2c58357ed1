//! The runs of one combination of values, tallied.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankfall_models::{Resource, Vocabulary};

use super::axis::Value;
use super::sample::{Failure, Mark, Peak, Sample};

pub(super) struct Point {
    /// One for each key.
    pub values: Vec<Value>,
    pub rate: Rate,
    /// By kind: how many runs, and the first of them.
    pub causes: BTreeMap<String, (u64, Failure)>,
    pub outcomes: BTreeMap<&'static str, u64>,
    /// The nearest that any seed came.
    pub peaks: BTreeMap<Resource, Peak>,
    pub mark: Option<Mark>,
    pub breach: Option<String>,
    pub warnings: Vec<String>,
}

/// How many of a point's seeds fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Good,
    Mixed,
    Bad,
}

impl Point {
    pub fn new(values: Vec<Value>) -> Self {
        Self {
            values,
            rate: Rate::default(),
            causes: BTreeMap::new(),
            outcomes: BTreeMap::new(),
            peaks: BTreeMap::new(),
            mark: None,
            breach: None,
            warnings: Vec::new(),
        }
    }

    /// Seeds must come in order. Those after a mark do not count, so it makes no difference whether they ran.
    pub fn add(&mut self, sample: Sample) {
        let run = match sample {
            _ if self.mark.is_some() => return,
            Sample::Skipped => return,
            Sample::Marked(mark) => return self.mark = Some(mark),
            Sample::Ran(run) => *run,
        };
        self.rate.runs += 1;
        if let Some(failure) = run.failure {
            self.rate.failed += 1;
            *self.outcomes.entry(failure.outcome.name()).or_default() += 1;
            self.causes.entry(failure.kind.clone()).or_insert((0, failure)).0 += 1;
        }
        for peak in run.peaks {
            if self.peaks.get(&peak.name).is_none_or(|old| peak.nearness() > old.nearness()) {
                self.peaks.insert(peak.name, peak);
            }
        }
        self.breach = self.breach.take().or(run.breach);
        self.warnings.extend(run.warnings);
    }

    /// `None` for a marked point.
    pub fn class(&self) -> Option<Class> {
        match self.rate.failed {
            _ if self.mark.is_some() || self.rate.runs == 0 => None,
            0 => Some(Class::Good),
            failed if failed == self.rate.runs => Some(Class::Bad),
            _ => Some(Class::Mixed),
        }
    }

    /// The first run of its commonest cause.
    pub fn failure(&self) -> Option<&Failure> {
        self.causes.values().min_by_key(|(runs, _)| Reverse(runs)).map(|(_, failure)| failure)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Rate {
    pub failed: u64,
    pub runs: u64,
}

impl Rate {
    pub fn pooled(points: &[&Point]) -> Self {
        let sum = |part: fn(Rate) -> u64| points.iter().map(|point| part(point.rate)).sum();
        Self { failed: sum(|rate| rate.failed), runs: sum(|rate| rate.runs) }
    }

    pub fn share(self) -> f64 {
        self.failed as f64 / self.runs.max(1) as f64
    }

    /// Wilson's 95% interval, which stays sound when no run fails or all do.
    pub fn interval(self) -> (f64, f64) {
        const Z: f64 = 1.959_964;
        let (runs, share) = (self.runs.max(1) as f64, self.share());
        let centre = share + Z * Z / (2.0 * runs);
        let reach = Z * (share * (1.0 - share) / runs + Z * Z / (4.0 * runs * runs)).sqrt();
        let end = |end: f64| end / (1.0 + Z * Z / runs);
        let low = if self.failed == 0 { 0.0 } else { end(centre - reach) };
        (low, if self.failed == self.runs { 1.0 } else { end(centre + reach) })
    }

    /// Whether it is lower by more than chance would explain.
    pub fn is_below(self, other: Self) -> bool {
        self.interval().1 < other.interval().0
    }
}

/// A whole percentage that is 0 or 100 only when it is exactly so.
pub(super) fn percent(share: f64) -> u64 {
    let rounded = (share * 100.0).round() as u64;
    match share {
        0.0 | 1.0 => rounded,
        ..1.0 => rounded.clamp(1, 99),
        _ => rounded.max(101),
    }
}
