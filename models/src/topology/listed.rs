//! Switches as a scenario lists them, in any graph. Only neighbours have a route that takes no search.

use super::{Hop, Wiring};
use crate::spec::ListedSwitch;
use crate::{NodeId, SwitchId};

pub struct Listed {
    names: Vec<String>,
    leaf_of: Vec<Option<SwitchId>>,
    /// Of each switch, sorted by where they lead.
    exits: Vec<Vec<Hop>>,
    trunks: u64,
}

impl Listed {
    pub fn new(switches: &[ListedSwitch], nodes: u32) -> Self {
        let mut leaf_of = vec![None; nodes as usize];
        let mut trunks = Vec::new();
        for (switch, id) in switches.iter().zip(0..) {
            for node in switch.nodes.iter().filter(|node| node.0 < nodes) {
                leaf_of[node.0 as usize].get_or_insert(SwitchId(id));
            }
            let others = switch.switches.iter().filter(|other| other.0 != id);
            trunks.extend(others.map(|other| (id.min(other.0), id.max(other.0))));
        }
        trunks.sort_unstable();
        trunks.dedup();
        let mut exits = vec![Vec::new(); switches.len()];
        for (&(low, high), trunk) in trunks.iter().zip(0..) {
            exits[low as usize].push(Hop::new(trunk, low, high));
            exits[high as usize].push(Hop::new(trunk, high, low));
        }
        let names = switches.iter().map(|switch| switch.name.clone()).collect();
        Self { names, leaf_of, exits, trunks: trunks.len() as u64 }
    }

    #[inline]
    pub fn leaf_of(&self, node: NodeId) -> Option<SwitchId> {
        *self.leaf_of.get(node.0 as usize)?
    }

    pub fn name(&self, switch: u32) -> &str {
        self.names.get(switch as usize).map_or("", String::as_str)
    }
}

impl Wiring for Listed {
    fn switch_count(&self) -> u32 {
        self.names.len() as u32
    }

    fn trunk_count(&self) -> u64 {
        self.trunks
    }

    fn exits(&self, at: u32) -> Vec<Hop> {
        self.exits[at as usize].clone()
    }

    fn route(&self, from: u32, to: u32, hops: &mut Vec<Hop>) -> bool {
        let exits = &self.exits[from as usize];
        exits.binary_search_by_key(&to, |hop| hop.to.0).map(|place| hops.push(exits[place])).is_ok()
    }

    fn distance(&self, _: u32, _: u32) -> u32 {
        1
    }
}
