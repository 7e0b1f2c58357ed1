//! The shape of one network: switches, the trunks between them, and each node's cable to one of them.
//!
//! A generated shape stores no trunk and no route. It works both out from the numbers of the switches.

mod dragonfly;
mod fat_tree;
mod listed;
mod torus;

use self::dragonfly::Dragonfly;
pub use self::fat_tree::FatTree;
use self::listed::Listed;
use self::torus::Torus;
use crate::spec::{LinkEnd, Shape};
use crate::{NodeId, SwitchId};

/// More links than this between switches are refused.
pub const MOST_TRUNKS: u64 = 4_000_000;
const MOST_DEFAULT_SPINES: u32 = 64;

/// A link between two switches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TrunkId(u32);

impl TrunkId {
    /// It is below [`Topology::trunk_count`].
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A trunk, in one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hop {
    pub trunk: TrunkId,
    pub from: SwitchId,
    pub to: SwitchId,
}

impl Hop {
    #[inline]
    fn new(trunk: u32, from: u32, to: u32) -> Self {
        Self { trunk: TrunkId(trunk), from: SwitchId(from), to: SwitchId(to) }
    }

    #[inline]
    pub fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, ..self }
    }
}

pub struct Topology {
    /// In a generated shape, nodes fill the leaves in order.
    nodes_per_leaf: u32,
    switches: Switches,
}

enum Switches {
    FatTree(FatTree),
    Dragonfly(Dragonfly),
    Torus(Torus),
    Listed(Listed),
}

/// How the switches of a shape are joined.
trait Wiring {
    fn switch_count(&self) -> u32;

    /// More than the highest number of a trunk.
    fn trunk_count(&self) -> u64;

    fn exits(&self, at: u32) -> Vec<Hop>;

    /// Appends the route between two different switches, if that takes no search.
    fn route(&self, from: u32, to: u32, hops: &mut Vec<Hop>) -> bool;

    /// The length of that route, or else a lower bound on it.
    fn distance(&self, from: u32, to: u32) -> u32;
}

impl Topology {
    /// `None` if it would have more than [`MOST_TRUNKS`] links.
    pub fn new(shape: &Shape, nodes: u32) -> Option<Self> {
        let nodes_per_leaf = match *shape {
            Shape::Switch | Shape::Listed(_) => nodes,
            Shape::FatTree { nodes_per_leaf, .. }
            | Shape::Dragonfly { nodes_per_leaf }
            | Shape::Torus { nodes_per_leaf } => nodes_per_leaf,
        };
        let leaves = nodes.div_ceil(nodes_per_leaf);
        let switches = match *shape {
            Shape::Switch => Switches::FatTree(FatTree { leaves, spines: 0 }),
            Shape::FatTree { spines, .. } => {
                let spines = spines.unwrap_or(nodes_per_leaf.min(MOST_DEFAULT_SPINES));
                Switches::FatTree(FatTree { leaves, spines })
            }
            Shape::Dragonfly { .. } => Switches::Dragonfly(Dragonfly::new(leaves)),
            Shape::Torus { .. } => Switches::Torus(Torus::new(leaves)),
            Shape::Listed(ref switches) => Switches::Listed(Listed::new(switches, nodes)),
        };
        let is_too_large = match &switches {
            Switches::FatTree(tree) => tree.trunk_count() > MOST_TRUNKS,
            Switches::Dragonfly(groups) => groups.is_larger_than(MOST_TRUNKS),
            Switches::Torus(_) | Switches::Listed(_) => false,
        };
        (!is_too_large).then_some(Self { nodes_per_leaf, switches })
    }

    fn wiring(&self) -> &dyn Wiring {
        match &self.switches {
            Switches::FatTree(wiring) => wiring,
            Switches::Dragonfly(wiring) => wiring,
            Switches::Torus(wiring) => wiring,
            Switches::Listed(wiring) => wiring,
        }
    }

    /// Whether every node is sure to have a path to every other.
    #[inline]
    pub fn is_whole(&self) -> bool {
        !matches!(self.switches, Switches::Listed(_))
    }

    #[inline]
    pub fn as_fat_tree(&self) -> Option<FatTree> {
        if let Switches::FatTree(tree) = self.switches { Some(tree) } else { None }
    }

    #[inline]
    pub fn leaf_of(&self, node: NodeId) -> Option<SwitchId> {
        match &self.switches {
            Switches::Listed(listed) => listed.leaf_of(node),
            _ => Some(SwitchId(node.0 / self.nodes_per_leaf)),
        }
    }

    /// Appends the route that two different switches have while nothing is broken, if that takes no search.
    #[inline]
    pub fn route(&self, SwitchId(from): SwitchId, SwitchId(to): SwitchId, hops: &mut Vec<Hop>) -> bool {
        match &self.switches {
            Switches::FatTree(wiring) => wiring.route(from, to, hops),
            Switches::Dragonfly(wiring) => wiring.route(from, to, hops),
            Switches::Torus(wiring) => wiring.route(from, to, hops),
            Switches::Listed(wiring) => wiring.route(from, to, hops),
        }
    }

    /// The hops of [`Self::route`] between two different switches; 1 where only a search can tell.
    pub fn distance(&self, from: SwitchId, to: SwitchId) -> u32 {
        self.wiring().distance(from.0, to.0)
    }

    pub fn exits(&self, at: SwitchId) -> Vec<Hop> {
        self.wiring().exits(at.0)
    }

    pub fn switch_name(&self, SwitchId(switch): SwitchId) -> String {
        match &self.switches {
            Switches::Listed(listed) => listed.name(switch).into(),
            Switches::FatTree(tree) if switch >= tree.leaves => format!("spine{}", switch - tree.leaves + 1),
            _ => format!("leaf{}", switch + 1),
        }
    }

    pub fn switch_count(&self) -> usize {
        self.wiring().switch_count() as usize
    }

    pub fn switches(&self) -> impl Iterator<Item = SwitchId> + use<> {
        (0..self.wiring().switch_count()).map(SwitchId)
    }

    /// The length of an array with a place for each trunk.
    pub fn trunk_count(&self) -> usize {
        self.wiring().trunk_count() as usize
    }

    /// The links between switches, each from its lower end.
    pub fn trunks(&self) -> impl Iterator<Item = (SwitchId, SwitchId)> {
        let hops = self.switches().flat_map(|at| self.exits(at));
        hops.filter(|hop| hop.from < hop.to).map(|hop| (hop.from, hop.to))
    }

    pub fn has_link(&self, one: LinkEnd, other: LinkEnd) -> bool {
        match (one.min(other), one.max(other)) {
            (LinkEnd::Node(node), LinkEnd::Switch(leaf)) => self.leaf_of(node) == Some(leaf),
            (LinkEnd::Switch(a), LinkEnd::Switch(b)) => {
                b.0 < self.wiring().switch_count() && self.exits(a).iter().any(|hop| hop.to == b)
            }
            _ => false,
        }
    }
}
