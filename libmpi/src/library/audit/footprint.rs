//! Which bytes an operation touches.

use std::cell::OnceCell;
use std::ops::Range;

use crate::library::datatype::Region;

pub struct Footprint {
    /// From the first of them to the last.
    pub hull: Range<usize>,
    pub regions: Vec<Region>,
    /// In order. A datatype may have millions, so they are listed only when two hulls meet.
    runs: OnceCell<Vec<Range<usize>>>,
}

pub fn meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

pub fn hull(ranges: impl IntoIterator<Item = Range<usize>>) -> Range<usize> {
    let ranges = ranges.into_iter().filter(|range| !range.is_empty());
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

impl Footprint {
    pub fn of(regions: &[Region]) -> Self {
        Self {
            hull: hull(regions.iter().map(Region::hull)),
            regions: regions.to_vec(),
            runs: OnceCell::new(),
        }
    }

    pub fn of_runs(mut runs: Vec<Range<usize>>) -> Self {
        runs.sort_unstable_by_key(|run| run.start);
        Self { hull: hull(runs.iter().cloned()), regions: Vec::new(), runs: runs.into() }
    }

    pub fn runs(&self) -> &[Range<usize>] {
        self.runs.get_or_init(|| {
            let runs = self.regions.iter().flat_map(Region::flattened);
            let mut runs: Vec<_> =
                runs.map(|(at, length)| at as usize..at.saturating_add(length) as usize).collect();
            runs.sort_unstable_by_key(|run| run.start);
            runs
        })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        if !meet(&self.hull, &other.hull) {
            return false;
        }
        let (mut own, mut theirs) = (self.runs(), other.runs());
        while let ([a, rest @ ..], [b, others @ ..]) = (own, theirs) {
            if meet(a, b) {
                return true;
            }
            if a.end <= b.end { own = rest } else { theirs = others }
        }
        false
    }

    pub fn overlaps_itself(&self) -> bool {
        self.runs().windows(2).any(|pair| pair[1].start < pair[0].end)
    }
}
