//! The search for a route that cannot be worked out.
//!
//! It goes on from whichever switch is nearest the destination, and so visits few besides those of its route. Among
//! listed switches, whose distances are unknown, that is a search by breadth, and the route is a shortest one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::SwitchId;
use crate::topology::{Hop, Topology};

/// From this near, the rest of the usual route is tried at once. That spares listing the many exits of a spine, or
/// of each switch in a dragonfly's group.
const NEAR: u32 = 3;

/// For one set of usable trunks.
#[derive(Default)]
pub struct Search {
    searches: u32,
    marks: Vec<Mark>,
}

/// What is known of a switch. Searches are numbered from 1.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// The last search that reached it, and by which hop.
    search: u32,
    reached_by: Option<Hop>,
    /// The search that failed after it had reached this switch and all others of its island, or 0.
    island: u32,
}

impl Search {
    pub fn find(
        &mut self,
        topology: &Topology,
        (from, to): (SwitchId, SwitchId),
        usable: &dyn Fn(SwitchId, SwitchId) -> bool,
    ) -> Option<Vec<Hop>> {
        self.marks.resize(topology.switch_count(), Mark::default());
        if self.mark(from).island != self.mark(to).island {
            return None;
        }
        self.searches += 1;
        let (mut reached, mut frontier, mut rest) = (Vec::new(), BinaryHeap::new(), Vec::new());
        let mut arrivals = vec![(from, None)];
        loop {
            for (at, hop) in arrivals {
                if !self.reach(at, hop) {
                    continue;
                }
                let distance = topology.distance(at, to);
                rest.clear();
                let is_known = at == to || distance <= NEAR && topology.route(at, to, &mut rest);
                if is_known && rest.iter().all(|hop| usable(hop.from, hop.to)) {
                    return Some([self.route_to(at), rest].concat());
                }
                frontier.push(Reverse((distance, reached.len())));
                reached.push(at);
            }
            let Some(Reverse((_, nearest))) = frontier.pop() else { break };
            let exits = topology.exits(reached[nearest]).into_iter().filter(|hop| usable(hop.from, hop.to));
            arrivals = exits.map(|hop| (hop.to, Some(hop))).collect();
            // Each pair starts at another exit, which spreads pairs over equal routes.
            let first = (from.0 + to.0 - 1) as usize % arrivals.len().max(1);
            arrivals.rotate_left(first);
        }
        reached.into_iter().for_each(|at| self.marks[at.0 as usize].island = self.searches);
        None
    }

    fn mark(&self, switch: SwitchId) -> Mark {
        self.marks[switch.0 as usize]
    }

    /// Whether this search had not been there yet.
    fn reach(&mut self, switch: SwitchId, by: Option<Hop>) -> bool {
        let mark = &mut self.marks[switch.0 as usize];
        let is_new = mark.search != self.searches;
        if is_new {
            (mark.search, mark.reached_by) = (self.searches, by);
        }
        is_new
    }

    fn route_to(&self, switch: SwitchId) -> Vec<Hop> {
        let back = std::iter::successors(self.mark(switch).reached_by, |hop| self.mark(hop.from).reached_by);
        let mut route: Vec<Hop> = back.collect();
        route.reverse();
        route
    }
}
