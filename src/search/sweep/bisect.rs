//! Which runs to make next, to find an edge in a long range.
//!
//! The search climbs from the small end, where runs are cheap, until the answer changes, and then halves the gap.
//! A probe is one run. The first point and both sides of an edge get every seed, and so does every probe once
//! seeds have been seen to disagree.

use std::collections::BTreeMap;

use super::point::{Class, Point};
use super::sample::Mark;
use super::{Sweep, Unit};

/// How much further each probe of the climb goes than the last.
const CLIMB: u64 = 3;
/// The ends of a soft edge are found to an eighth of its width. So is the end of the budget, to an eighth of the
/// way there, since a run that passes it is slow.
const PRECISION: u64 = 8;
/// Ends a search among values that are valid only here and there.
const MOST_PROBES: usize = 200;

pub(super) fn next(sweep: &Sweep<'_>) -> impl Iterator<Item = Unit> + use<> {
    let space = sweep.space;
    let mut wanted = Vec::new();
    for (line, probes) in (0..).zip(sweep.by_line()) {
        let search = Search { probes, last: space.along().len() - 1, seeds: space.seeds };
        for (index, seeds) in search.next() {
            wanted.push((space.position(line, index), search.runs(index)..seeds));
        }
    }
    wanted.into_iter().flat_map(|(position, seeds)| seeds.map(move |nth_seed| Unit { position, nth_seed }))
}

struct Search<'a> {
    probes: BTreeMap<u64, &'a Point>,
    last: u64,
    seeds: u32,
}

impl Search<'_> {
    /// Indices, each with the number of seeds that it should have.
    fn next(&self) -> Vec<(u64, u32)> {
        let measured: Vec<_> =
            self.probes.iter().filter_map(|(&at, point)| Some((at, point.class()?))).collect();
        let is_noisy = measured.iter().any(|&(_, class)| class == Class::Mixed);
        let changes: Vec<_> = measured.windows(2).filter(|pair| pair[0].1 != pair[1].1).collect();
        // A soft edge has two ends.
        let ends = || changes.first().into_iter().chain(changes.last()).map(|pair| (pair[0].0, pair[1].0));
        let is_spanned = match (measured.first(), measured.last()) {
            (Some(&(_, first)), Some(&(_, last))) => first != last && last != Class::Mixed,
            _ => false,
        };
        let soft_width =
            ends().next_back().zip(ends().next()).map_or(0, |(last, first)| last.0.saturating_sub(first.1));
        let within = ends().find_map(|(low, high)| self.halve(low, high, soft_width / PRECISION));
        let probe = within.or_else(|| if is_spanned { None } else { self.widen(&measured) });
        let mut wanted: Vec<_> = measured.first().map(|&(first, _)| first).into_iter().collect();
        match probe.filter(|_| self.probes.len() < MOST_PROBES) {
            Some(index) if wanted.iter().all(|&first| self.runs(first) == self.seeds) => {
                return vec![(index, if is_noisy { self.seeds } else { 1 })];
            }
            Some(_) => {}
            None => wanted.extend(ends().flat_map(|(low, high)| [low, high])),
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted.into_iter().map(|index| (index, self.seeds)).collect()
    }

    fn runs(&self, index: u64) -> u32 {
        self.probes.get(&index).map_or(0, |point| point.rate.runs as u32)
    }

    /// Climbs, and where a marked point bars the way, closes in on it.
    fn widen(&self, measured: &[(u64, Class)]) -> Option<u64> {
        let Some((&highest, top)) = self.probes.last_key_value() else { return Some(0) };
        let is_barred = match top.mark {
            Some(Mark::OverBudget(_)) => true,
            Some(Mark::Invalid(_)) => !measured.is_empty(),
            None => false,
        };
        if highest < self.last && !is_barred {
            return Some(highest.saturating_mul(CLIMB).saturating_add(1).min(self.last));
        }
        let (first, last) = (measured.first()?.0, measured.last()?.0);
        self.halve(last, highest, 1).or_else(|| self.halve(0, first, 1))
    }

    /// The middle of a gap that is wider than `close_enough`, and has a measured point on one side at least.
    fn halve(&self, low: u64, high: u64, close_enough: u64) -> Option<u64> {
        let probes: Vec<_> = self.probes.range(low..=high).collect();
        probes.windows(2).find_map(|pair| {
            let [(&low, below), (&high, above)] = [pair[0], pair[1]];
            let is_dear = [below, above].iter().any(|point| matches!(point.mark, Some(Mark::OverBudget(_))));
            let close_enough = close_enough.max(if is_dear { low / PRECISION } else { 0 }).max(1);
            (high - low > close_enough && below.class().or(above.class()).is_some())
                .then(|| low.midpoint(high))
        })
    }
}
