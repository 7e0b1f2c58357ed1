//! The shape of one network: a graph of switches, with each node cabled to one of them.

use petgraph::graph::{NodeIndex, UnGraph};

use crate::spec::{LinkEnd, ListedSwitch, Shape};
use crate::{NodeId, SwitchId};

/// More links than this between switches are refused.
pub const MOST_TRUNKS: u64 = 4_000_000;
const MOST_DEFAULT_SPINES: u32 = 64;

pub struct Topology {
    pub graph: UnGraph<(), ()>,
    cabling: Cabling,
}

enum Cabling {
    /// Nodes fill the leaves in order. The switches after the leaves are spines.
    Generated {
        nodes_per_leaf: u32,
        leaves: u32,
    },
    Listed {
        names: Vec<String>,
        leaf_of: Vec<Option<SwitchId>>,
    },
}

impl Topology {
    /// `None` if it would have more than [`MOST_TRUNKS`] links.
    pub fn new(shape: &Shape, nodes: u32) -> Option<Self> {
        let nodes_per_leaf = match *shape {
            Shape::Listed(ref switches) => return Some(Self::listed(switches, nodes)),
            Shape::Switch => nodes,
            Shape::FatTree { nodes_per_leaf, .. }
            | Shape::Dragonfly { nodes_per_leaf }
            | Shape::Torus { nodes_per_leaf } => nodes_per_leaf,
        };
        let leaves = nodes.div_ceil(nodes_per_leaf);
        let graph = match *shape {
            Shape::FatTree { spines, .. } => {
                fat_tree(leaves, spines.unwrap_or(nodes_per_leaf.min(MOST_DEFAULT_SPINES)))?
            }
            Shape::Dragonfly { .. } => dragonfly(leaves)?,
            Shape::Torus { .. } => torus(leaves),
            _ => graph(1, []),
        };
        Some(Self { graph, cabling: Cabling::Generated { nodes_per_leaf, leaves } })
    }

    fn listed(switches: &[ListedSwitch], nodes: u32) -> Self {
        let mut leaf_of = vec![None; nodes as usize];
        let mut trunks = Vec::new();
        for (switch, id) in switches.iter().zip(0..) {
            for node in switch.nodes.iter().filter(|node| node.0 < nodes) {
                leaf_of[node.0 as usize].get_or_insert(SwitchId(id));
            }
            trunks.extend(switch.switches.iter().map(|other| (id.min(other.0), id.max(other.0))));
        }
        trunks.sort_unstable();
        trunks.dedup();
        let names = switches.iter().map(|switch| switch.name.clone()).collect();
        Self { graph: graph(switches.len() as u32, trunks), cabling: Cabling::Listed { names, leaf_of } }
    }

    /// Whether every node is sure to have a path to every other.
    #[inline]
    pub fn is_whole(&self) -> bool {
        matches!(self.cabling, Cabling::Generated { .. })
    }

    #[inline]
    pub fn leaf_of(&self, node: NodeId) -> Option<SwitchId> {
        match &self.cabling {
            Cabling::Generated { nodes_per_leaf, .. } => Some(SwitchId(node.0 / nodes_per_leaf)),
            Cabling::Listed { leaf_of, .. } => *leaf_of.get(node.0 as usize)?,
        }
    }

    pub fn switch_name(&self, SwitchId(switch): SwitchId) -> String {
        match &self.cabling {
            Cabling::Generated { leaves, .. } if switch < *leaves => format!("leaf{}", switch + 1),
            Cabling::Generated { leaves, .. } => format!("spine{}", switch - leaves + 1),
            Cabling::Listed { names, .. } => names.get(switch as usize).cloned().unwrap_or_default(),
        }
    }

    pub fn switches(&self) -> impl Iterator<Item = SwitchId> + use<> {
        (0..self.graph.node_count() as u32).map(SwitchId)
    }

    /// The links between switches.
    pub fn trunks(&self) -> impl Iterator<Item = (SwitchId, SwitchId)> {
        self.graph.raw_edges().iter().map(|edge| (switch(edge.source()), switch(edge.target())))
    }

    pub fn has_link(&self, one: LinkEnd, other: LinkEnd) -> bool {
        match (one.min(other), one.max(other)) {
            (LinkEnd::Node(node), LinkEnd::Switch(leaf)) => self.leaf_of(node) == Some(leaf),
            (LinkEnd::Switch(a), LinkEnd::Switch(b)) => self.graph.contains_edge(vertex(a), vertex(b)),
            _ => false,
        }
    }
}

pub fn vertex(switch: SwitchId) -> NodeIndex {
    NodeIndex::new(switch.0 as usize)
}

pub fn switch(vertex: NodeIndex) -> SwitchId {
    SwitchId(vertex.index() as u32)
}

fn graph(switches: u32, trunks: impl IntoIterator<Item = (u32, u32)>) -> UnGraph<(), ()> {
    let mut graph = UnGraph::default();
    (0..switches).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(trunks.into_iter().filter(|(a, b)| a != b));
    graph
}

fn fat_tree(leaves: u32, spines: u32) -> Option<UnGraph<(), ()>> {
    let trunks = (0..leaves).flat_map(|leaf| (0..spines).map(move |spine| (leaf, leaves + spine)));
    (u64::from(leaves) * u64::from(spines) <= MOST_TRUNKS).then(|| graph(leaves + spines, trunks))
}

fn dragonfly(leaves: u32) -> Option<UnGraph<(), ()>> {
    let width = (leaves - 1).isqrt() + 1;
    let size = move |group: u32| width.min(leaves - group * width);
    let gateway = move |group: u32, towards: u32| group * width + towards % size(group);
    let local = (0..leaves).flat_map(|leaf| (leaf / width * width..leaf).map(move |other| (other, leaf)));
    let global =
        (0..leaves.div_ceil(width)).flat_map(|b| (0..b).map(move |a| (gateway(a, b), gateway(b, a))));
    (u64::from(leaves) * u64::from(width + 1) / 2 <= MOST_TRUNKS).then(|| graph(leaves, local.chain(global)))
}

fn torus(leaves: u32) -> UnGraph<(), ()> {
    let grid = crate::grid::Grid::new(leaves, 3);
    let mut trunks: Vec<_> = (0..leaves)
        .flat_map(|leaf| (0..3).map(move |axis| (leaf, grid.neighbours(leaf, axis)[1])))
        .map(|(a, b)| (a.min(b), a.max(b)))
        .collect();
    trunks.sort_unstable();
    trunks.dedup();
    graph(leaves, trunks)
}
