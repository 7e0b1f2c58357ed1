//! The names of nodes, both ways.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use rankfall_models::NodeId;
use rankfall_models::spec::{Hosts, MAX_NODES};

use super::file;
use super::problem::{Flaw, Key, Problem};
use super::values::{Several, Text};
use crate::hostlist;
use crate::text::{count, quote, thousands};

/// In all the host lists of one scenario together.
const MOST_NAMES: usize = 3 * MAX_NODES as usize;

pub struct Directory {
    pub nodes: u32,
    /// All that `cluster.hosts` names, which may be more than `nodes`.
    listed: Option<Vec<String>>,
    by_name: OnceCell<HashMap<String, NodeId>>,
    expanded: Cell<usize>,
}

impl Directory {
    pub fn new(cluster: &file::Cluster) -> Result<Self, Problem> {
        let nodes = cluster.nodes.map(|nodes| nodes.0 as u32);
        let mut directory = Self {
            nodes: nodes.unwrap_or(1),
            listed: None,
            by_name: OnceCell::new(),
            expanded: Cell::new(0),
        };
        let Some(hosts) = &cluster.hosts else { return Ok(directory) };
        let key = Key::of("cluster.hosts");
        let listed = directory.expand(&key, hosts)?;
        if listed.is_empty() || listed.len() > MAX_NODES as usize {
            return Err(key.wrong(format!("it must name from 1 to {} hosts", thousands(MAX_NODES))));
        }
        directory.nodes = nodes.unwrap_or(listed.len() as u32);
        if directory.nodes as usize > listed.len() {
            let message = format!("`hosts` names only {}", count(listed.len() as u64, "node"));
            return Err(Key::of("cluster.nodes")
                .wrong(message)
                .help("without `hosts`, they are n1, n2, ..."));
        }
        let mut seen = std::collections::HashSet::with_capacity(listed.len());
        if let Some(twice) = listed.iter().find(|name| !seen.insert(name.as_str())) {
            return Err(key.wrong(format!("{} is named twice", quote(twice))));
        }
        directory.listed = Some(listed);
        Ok(directory)
    }

    pub fn hosts(&self) -> Hosts {
        self.listed
            .as_ref()
            .map_or(Hosts::Numbered, |names| Hosts::Listed(names[..self.nodes as usize].into()))
    }

    pub fn expand(&self, key: &Key, lists: &Several<Text>) -> Result<Vec<String>, Problem> {
        let mut names = Vec::new();
        for Text(list) in lists.0.iter().filter(|list| !list.0.trim().is_empty()) {
            let more = hostlist::expand(list, MAX_NODES as usize).map_err(|error| key.wrong(error))?;
            self.expanded.set(self.expanded.get() + more.len());
            if self.expanded.get() > MOST_NAMES {
                let limit = thousands(MOST_NAMES as u64);
                return Err(key.wrong(format!("the host lists together pass the limit of {limit} names")));
            }
            names.extend(more);
        }
        Ok(names)
    }

    /// The node that has this name, or would have it if `cluster.nodes` were larger.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        let name = name.trim().to_ascii_lowercase();
        let found = match &self.listed {
            Some(listed) => {
                let index =
                    || listed.iter().map(|name| name.to_ascii_lowercase()).zip((0..).map(NodeId)).collect();
                self.by_name.get_or_init(index).get(&name).copied()
            }
            None => numbered(&name),
        };
        found.or((name == "last").then_some(NodeId(self.nodes - 1)))
    }

    pub fn has(&self, node: &NodeId) -> bool {
        node.0 < self.nodes
    }

    pub fn node(&self, key: &Key, name: &str) -> Result<NodeId, Problem> {
        self.find(name).filter(|node| self.has(node)).ok_or_else(|| self.unknown(key, name))
    }

    pub fn unknown(&self, key: &Key, name: &str) -> Problem {
        let hosts = self.hosts();
        let name_of = |node| hosts.name(NodeId(node));
        let problem = key.unknown(name, "a node of this cluster", (0..self.nodes).map(name_of));
        match (self.find(name), self.nodes) {
            (None, _) => problem,
            (Some(_), 1) => problem.help(format!("its one node is {}", name_of(0))),
            (Some(_), nodes) => {
                problem.help(format!("its nodes are {} to {}", name_of(0), name_of(nodes - 1)))
            }
        }
        .because(Flaw::Absent)
    }
}

fn numbered(name: &str) -> Option<NodeId> {
    let digits = name.strip_prefix('n').filter(|digits| !digits.starts_with(['0', '+']))?;
    Some(NodeId(digits.parse::<u32>().ok()? - 1))
}
