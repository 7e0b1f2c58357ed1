//! Static routes between switches, as a subnet manager sets them.
//!
//! Each pair of switches has one shortest route, the same both ways, found when it is first used.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use petgraph::graph::EdgeIndex;
use petgraph::visit::EdgeRef;

use crate::SwitchId;
use crate::topology::{Topology, switch, vertex};

#[derive(Clone, Copy, Debug)]
pub struct Hop {
    pub trunk: EdgeIndex,
    pub from: SwitchId,
    pub to: SwitchId,
}

#[derive(Default)]
pub struct Routes {
    /// For each switch, sorted by destination: where its route is in `hops`.
    tables: Vec<Vec<(SwitchId, Option<Range<u32>>)>>,
    hops: Vec<Hop>,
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
        let table = self.tables.get(from.0 as usize).map_or(&[][..], Vec::as_slice);
        let route = match table.binary_search_by_key(&to, |entry| entry.0) {
            Ok(place) => table[place].1.clone(),
            Err(place) => self.add(topology, (from, to), &usable, place),
        };
        route.map(|hops| &self.hops[hops.start as usize..hops.end as usize])
    }

    #[cold]
    fn add(
        &mut self,
        topology: &Topology,
        (from, to): (SwitchId, SwitchId),
        usable: &dyn Fn(SwitchId, SwitchId) -> bool,
        place: usize,
    ) -> Option<Range<u32>> {
        let hops = find(topology, from, to, usable).or_else(|| find(topology, from, to, &|_, _| true));
        let start = self.hops.len() as u32;
        self.hops.extend(hops.iter().flatten());
        let route = hops.map(|_| start..self.hops.len() as u32);
        self.tables.resize_with(topology.graph.node_count(), Vec::new);
        self.tables[from.0 as usize].insert(place, (to, route.clone()));
        route
    }
}

fn find(
    topology: &Topology,
    from: SwitchId,
    to: SwitchId,
    usable: &dyn Fn(SwitchId, SwitchId) -> bool,
) -> Option<Vec<Hop>> {
    let backwards = |hop: Hop| Hop { from: hop.to, to: hop.from, ..hop };
    if from > to {
        return Some(find(topology, to, from, usable)?.into_iter().rev().map(backwards).collect());
    }
    let exits = |at: SwitchId| {
        let hops = topology.graph.edges(vertex(at)).map(|edge| Hop {
            trunk: edge.id(),
            from: at,
            to: switch(edge.target()),
        });
        let mut hops: Vec<Hop> = hops.filter(|hop| usable(hop.from, hop.to)).collect();
        // Each pair starts at another exit, which spreads pairs over equal routes.
        let first = (from.0 + to.0 - 1) as usize % hops.len().max(1);
        hops.reverse();
        hops.rotate_left(first);
        hops
    };
    // The search stops one hop early, so that in a fat tree it never lists a spine's many links.
    let last_hops: BTreeMap<SwitchId, Hop> =
        exits(to).into_iter().map(|hop| (hop.to, backwards(hop))).collect();
    let mut reached: BTreeMap<SwitchId, Option<Hop>> = BTreeMap::from([(from, None)]);
    let mut frontier = VecDeque::from([from]);
    while let Some(at) = frontier.pop_front() {
        if let Some(&last) = last_hops.get(&at) {
            let mut route: Vec<Hop> = std::iter::successors(Some(last), |hop| reached[&hop.from]).collect();
            route.reverse();
            return Some(route);
        }
        for hop in exits(at) {
            reached.entry(hop.to).or_insert_with(|| {
                frontier.push_back(hop.to);
                Some(hop)
            });
        }
    }
    None
}
