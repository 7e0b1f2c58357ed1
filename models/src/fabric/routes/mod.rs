//! Static routes between switches, as a subnet manager sets them.
//!
//! Each pair of leaves has one route, the same both ways. A generated shape works it out for each message. Only a
//! route that takes a search is stored: one around a broken trunk, or one between listed switches.

mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::search::Search;
use crate::SwitchId;
pub use crate::topology::Hop;
use crate::topology::Topology;

/// Past this many stored hops, all are forgotten and found again. Detours round a long ring come to that.
const MOST_STORED: usize = 1 << 24;

/// Its answers hold for one set of usable trunks.
#[derive(Default)]
pub struct Routes {
    through_spine: [Hop; 2],
    /// The last route that was worked out, and its ends if all of it is usable.
    latest: Vec<Hop>,
    latest_ends: Option<(SwitchId, SwitchId)>,
    /// For each switch, sorted by destination: where its route is in `stored`.
    tables: Vec<Vec<(SwitchId, Option<Range<u32>>)>>,
    stored: Vec<Hop>,
    over_usable_trunks: Search,
    over_all_trunks: Search,
}

impl Routes {
    /// A route over usable trunks. If there is none, traffic keeps to the route of the whole network
    /// and meets what broke it.
    #[inline]
    pub fn between(
        &mut self,
        topology: &Topology,
        (from, to): (SwitchId, SwitchId),
        usable: impl Fn(SwitchId, SwitchId) -> bool,
    ) -> Option<&[Hop]> {
        if from == to {
            return Some(&[]);
        }
        let is_usable = |hops: &[Hop]| hops.iter().all(|hop| usable(hop.from, hop.to));
        if let Some(tree) = topology.as_fat_tree() {
            self.through_spine = tree.between_leaves(from, to);
            if is_usable(&self.through_spine) {
                return Some(&self.through_spine);
            }
        } else if topology.is_whole() {
            if self.latest_ends != Some((from, to)) {
                self.work_out(topology, (from, to));
                self.latest_ends = is_usable(&self.latest).then_some((from, to));
            }
            if self.latest_ends.is_some() {
                return Some(&self.latest);
            }
        }
        let table = self.tables.get(from.0 as usize).map_or(&[][..], Vec::as_slice);
        let route = match table.binary_search_by_key(&to, |entry| entry.0) {
            Ok(place) => table[place].1.clone(),
            Err(_) => self.store(topology, (from, to), &usable),
        };
        route.map(|hops| &self.stored[hops.start as usize..hops.end as usize])
    }

    fn work_out(&mut self, topology: &Topology, (from, to): (SwitchId, SwitchId)) {
        self.latest.clear();
        topology.route(from.min(to), from.max(to), &mut self.latest);
        if from > to {
            reverse(&mut self.latest);
        }
    }

    #[cold]
    fn store(
        &mut self,
        topology: &Topology,
        (from, to): (SwitchId, SwitchId),
        usable: &dyn Fn(SwitchId, SwitchId) -> bool,
    ) -> Option<Range<u32>> {
        if self.stored.len() > MOST_STORED {
            self.stored.clear();
            self.tables.clear();
        }
        let ends = (from.min(to), from.max(to));
        let found = self.over_usable_trunks.find(topology, ends, usable).or_else(|| {
            let mut hops = Vec::new();
            let needs_no_search = topology.route(ends.0, ends.1, &mut hops);
            needs_no_search
                .then_some(hops)
                .or_else(|| self.over_all_trunks.find(topology, ends, &|_, _| true))
        });
        let route = found.map(|mut hops| {
            if from > to {
                reverse(&mut hops);
            }
            let start = self.stored.len() as u32;
            self.stored.extend(hops);
            start..self.stored.len() as u32
        });
        self.tables.resize_with(topology.switch_count(), Vec::new);
        let table = &mut self.tables[from.0 as usize];
        table.insert(table.partition_point(|entry| entry.0 < to), (to, route.clone()));
        route
    }
}

#[inline]
fn reverse(route: &mut [Hop]) {
    route.reverse();
    route.iter_mut().for_each(|hop| *hop = hop.reversed());
}
