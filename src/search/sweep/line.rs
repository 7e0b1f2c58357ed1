//! The points along one key, and the shape that their failure rate has.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankfall_models::Resource;

use super::ParameterSpace;
use super::axis::{Axis, Value};
use super::point::{Class, Point, Rate};
use super::sample::{Failure, Peak};

pub(super) struct Line<'a> {
    pub axis: &'a Axis,
    along: usize,
    /// The other key's value.
    pub across: Option<Value>,
    /// From the smallest value up, where they have an order.
    pub points: Vec<&'a Point>,
    /// Those that are not marked.
    pub measured: Vec<&'a Point>,
    pub shape: Shape<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    Unmeasured,
    NeverFails,
    AlwaysFails,
    /// Every run completes up to `good`, and every run fails from `bad` on.
    Edge {
        good: &'a Point,
        bad: &'a Point,
    },
    /// The rate climbs from `low` to `high`, through points where seeds disagree.
    Soft {
        low: &'a Point,
        high: &'a Point,
    },
    NotMonotonic,
    /// Some runs fail, and the key makes no difference that these seeds can show.
    Flat,
    /// The values are names, and some fail.
    Unordered,
}

impl<'a> Line<'a> {
    pub fn new(space: &'a ParameterSpace, index: u64, mut points: Vec<&'a Point>) -> Self {
        points.sort_by_key(|point| point.values[space.along].amount);
        let measured: Vec<_> = points.iter().copied().filter(|point| point.class().is_some()).collect();
        let shape = Shape::of(&measured, space.along().scale.is_some());
        let across = space.across().map(|axis| axis.get(index));
        Self { axis: space.along(), along: space.along, across, points, measured, shape }
    }

    pub fn value<'p>(&self, point: &'p Point) -> &'p Value {
        &point.values[self.along]
    }

    /// The point that best shows why the job fails: past the edge, or else with the commonest cause.
    pub fn culprit(&self) -> Option<(&'a Point, &'a Failure)> {
        if let Shape::Edge { bad: point, .. } | Shape::Soft { high: point, .. } = self.shape {
            return Some((point, point.failure()?));
        }
        let &(kind, _) = self.causes().first()?;
        let failures = self.measured.iter().filter_map(|&point| Some((point, point.causes.get(kind)?)));
        failures.min_by_key(|(_, (runs, _))| Reverse(runs)).map(|(point, (_, failure))| (point, failure))
    }

    /// Commonest first.
    pub fn causes(&self) -> Vec<(&'a str, u64)> {
        let mut totals = BTreeMap::<&str, u64>::new();
        for (kind, (runs, _)) in self.measured.iter().flat_map(|point| &point.causes) {
            *totals.entry(kind).or_default() += runs;
        }
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_by_key(|&(_, runs)| Reverse(runs));
        totals
    }

    /// Where any resource came nearest its limit.
    pub fn nearest(&self) -> Option<(&'a Point, &'a Peak)> {
        let peaks =
            self.measured.iter().flat_map(|&point| point.peaks.values().map(move |peak| (point, peak)));
        peaks.max_by_key(|(_, peak)| peak.nearness())
    }

    /// The resource that ran out, or else the one that came nearest.
    pub fn resource(&self) -> Option<Resource> {
        let (culprit, nearest) = (self.culprit(), self.nearest().map(|(_, peak)| peak));
        // Beside a failure, one that has no limit would only distract.
        let nearest = nearest.filter(|peak| peak.limit.is_some() || culprit.is_none());
        culprit.and_then(|(_, failure)| failure.resource()).or(nearest.map(|peak| peak.name))
    }
}

impl<'a> Shape<'a> {
    fn of(points: &[&'a Point], is_ordered: bool) -> Self {
        let total = Rate::pooled(points);
        match total.failed {
            _ if points.is_empty() => Self::Unmeasured,
            0 => Self::NeverFails,
            failed if failed == total.runs => Self::AlwaysFails,
            _ if !is_ordered => Self::Unordered,
            _ if turns_back(points) => Self::NotMonotonic,
            _ => Self::monotonic(points),
        }
    }

    fn monotonic(points: &[&'a Point]) -> Self {
        let mut rising = points.to_vec();
        let (lower, upper) = points.split_at(points.len() / 2);
        let order = |a: Rate, b: Rate| a.share().total_cmp(&b.share());
        let by_ends = order(points[0].rate, points[points.len() - 1].rate);
        if by_ends.then(order(Rate::pooled(lower), Rate::pooled(upper))).is_gt() {
            rising.reverse();
        }
        let good = rising.iter().take_while(|point| point.class() == Some(Class::Good)).count();
        let bad = rising.iter().rev().take_while(|point| point.class() == Some(Class::Bad)).count();
        let (low, high) = (rising[good.max(1) - 1], rising[rising.len() - bad.max(1)]);
        match good + bad {
            pure if pure == rising.len() => Self::Edge { good: low, bad: high },
            _ if good.min(bad) > 0 || climbs(&rising) => Self::Soft { low, high },
            _ => Self::Flat,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unmeasured => "unmeasured",
            Self::NeverFails => "never-fails",
            Self::AlwaysFails => "always-fails",
            Self::Edge { .. } => "edge",
            Self::Soft { .. } => "soft-edge",
            Self::NotMonotonic => "not-monotonic",
            Self::Flat => "flat",
            Self::Unordered => "unordered",
        }
    }
}

/// Whether the rate both rises and falls: between none and all, by more than chance, or back to where it began.
fn turns_back(points: &[&Point]) -> bool {
    let rises = |points: &mut dyn Iterator<Item = &&Point>| {
        let (mut lowest, mut was_good) = (1.0_f64, false);
        for point in points {
            let (low, high) = point.rate.interval();
            if low > lowest || (was_good && point.class() == Some(Class::Bad)) {
                return true;
            }
            lowest = lowest.min(high);
            was_good |= point.class() == Some(Class::Good);
        }
        false
    };
    let [first, last] = [points[0], points[points.len() - 1]].map(Point::class);
    (first == last && first != Some(Class::Mixed))
        || (rises(&mut points.iter()) && rises(&mut points.iter().rev()))
}

/// Whether the runs after some point fail more often than those up to it.
fn climbs(points: &[&Point]) -> bool {
    let (total, mut before) = (Rate::pooled(points), Rate::default());
    points[..points.len() - 1].iter().any(|point| {
        before = Rate { failed: before.failed + point.rate.failed, runs: before.runs + point.rate.runs };
        before.is_below(Rate { failed: total.failed - before.failed, runs: total.runs - before.runs })
    })
}
