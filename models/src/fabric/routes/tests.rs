use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::*;
use crate::NodeId;
use crate::spec::{ListedSwitch, Shape};

type Usable<'a> = &'a dyn Fn(SwitchId, SwitchId) -> bool;

fn generated(leaves: u32) -> [Topology; 3] {
    [
        Shape::FatTree { nodes_per_leaf: 1, spines: Some(3) },
        Shape::Dragonfly { nodes_per_leaf: 1 },
        Shape::Torus { nodes_per_leaf: 1 },
    ]
    .map(|shape| Topology::new(&shape, leaves).unwrap())
}

/// The same switches and trunks, as a list.
fn listed(topology: &Topology, leaves: u32) -> Topology {
    let switch = |at: SwitchId| ListedSwitch {
        name: topology.switch_name(at),
        nodes: (at.0 < leaves).then_some(NodeId(at.0)).into_iter().collect(),
        switches: topology.exits(at).iter().map(|hop| hop.to).collect(),
    };
    Topology::new(&Shape::Listed(topology.switches().map(switch).collect()), leaves).unwrap()
}

fn distances(topology: &Topology, from: SwitchId, usable: Usable) -> BTreeMap<SwitchId, usize> {
    let (mut distances, mut frontier) = (BTreeMap::from([(from, 0)]), VecDeque::from([from]));
    while let Some(at) = frontier.pop_front() {
        for hop in topology.exits(at) {
            if usable(at, hop.to) && !distances.contains_key(&hop.to) {
                distances.insert(hop.to, distances[&at] + 1);
                frontier.push_back(hop.to);
            }
        }
    }
    distances
}

/// Holds every pair's route against a search by breadth. It may be longer by `slack` hops.
fn check_routes(topology: &Topology, leaves: u32, usable: Usable, slack: usize) {
    let mut routes = Routes::default();
    for from in (0..leaves).map(SwitchId) {
        let distances = distances(topology, from, usable);
        for to in (0..leaves).map(SwitchId).filter(|&to| to != from) {
            let route = routes.between(topology, (from, to), usable).unwrap().to_vec();
            let stops: Vec<_> = [from].into_iter().chain(route.iter().map(|hop| hop.to)).collect();
            assert!(route.iter().zip(&stops).all(|(hop, &at)| topology.exits(at).contains(hop)), "{route:?}");
            assert_eq!((stops[route.len()], BTreeSet::from_iter(&stops).len()), (to, stops.len()));
            let shortest = distances.get(&to);
            assert_eq!(route.iter().all(|hop| usable(hop.from, hop.to)), shortest.is_some(), "{route:?}");
            assert!(shortest.is_none_or(|shortest| route.len() - shortest <= slack), "{route:?}");
            let mut back = routes.between(topology, (to, from), usable).unwrap().to_vec();
            reverse(&mut back);
            assert_eq!(back, route);
        }
    }
}

#[test]
fn a_trunk_has_one_number_of_its_own_from_both_ends() {
    for topology in (1..70).flat_map(generated) {
        let mut ends = BTreeMap::<_, Vec<Hop>>::new();
        for hop in topology.switches().flat_map(|at| topology.exits(at)) {
            ends.entry(hop.trunk.index()).or_default().push(hop);
        }
        assert!(ends.values().all(|hops| hops.len() == 2 && hops[0] == hops[1].reversed()), "{ends:?}");
        assert!(ends.keys().all(|&trunk| trunk < topology.trunk_count()));
        assert_eq!(BTreeSet::from_iter(topology.trunks()).len(), ends.len());
    }
}

#[test]
fn routes_are_shortest_but_that_a_dragonflys_pass_no_third_group() {
    for leaves in [2, 3, 7, 8, 12, 17, 27, 60] {
        for (topology, slack) in generated(leaves).iter().zip([0, 1, 0]) {
            check_routes(topology, leaves, &|_, _| true, slack);
            check_routes(&listed(topology, leaves), leaves, &|_, _| true, 0);
        }
    }
}

#[test]
fn a_route_avoids_what_is_broken_whenever_one_can() {
    for leaves in [2, 7, 12, 27] {
        for topology in generated(leaves) {
            let listed = listed(&topology, leaves);
            for dead in topology.switches() {
                check_routes(&topology, leaves, &|a, b| a != dead && b != dead, 2);
            }
            for one_in in 2..8 {
                let usable = |a: SwitchId, b: SwitchId| !(a.0 * b.0 + a.0 + b.0).is_multiple_of(one_in);
                check_routes(&topology, leaves, &usable, usize::MAX);
                check_routes(&listed, leaves, &usable, 0);
            }
        }
    }
}

#[test]
fn the_trunks_looked_at_are_in_proportion_to_the_hops_taken() {
    // 1,009 is prime, so that its torus is one ring.
    for leaves in [512, 1009, 4096] {
        for topology in generated(leaves) {
            for dead in [1, leaves / 2, topology.switch_count() as u32 - 1].map(SwitchId) {
                let (mut routes, looks, mut hops) = (Routes::default(), Cell::new(0), 0);
                let usable = |a, b| {
                    looks.set(looks.get() + 1);
                    a != dead && b != dead
                };
                let doubling = (0..leaves).flat_map(|leaf| (0..9).map(move |bit| (leaf, leaf ^ 1 << bit)));
                for (from, to) in
                    doubling.chain((0..leaves).map(|leaf| (leaf, 1))).filter(|pair| pair.1 < leaves)
                {
                    hops += routes.between(&topology, (SwitchId(from), SwitchId(to)), usable).unwrap().len();
                }
                assert!(
                    looks.get() < 10 * hops,
                    "{} for {hops} among {leaves}, without {dead:?}",
                    looks.get()
                );
            }
        }
    }
}
