//! What a fault can be aimed at, by name.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rankfall_models::faults::{Blocks, FaultKind};
use rankfall_models::spec::{LinkEnd, Medium, Part, Shape};
use rankfall_models::{NetworkId, NodeId, NodeSet, StepId, SwitchId};
use rankfall_sim::Dense;
use rankfall_stacks::Model;

use super::file::{self, given};
use super::hosts::Directory;
use super::problem::{Flaw, Key, Problem};
use super::ranks::{World, is};
use crate::text::quote;

pub struct Targets<'a> {
    model: &'a Model,
    pub hosts: &'a Directory,
    steps: BTreeMap<String, StepId>,
    /// By name in lower case. A large fabric's are worked out only when a fault needs them.
    switches: Dense<NetworkId, OnceCell<BTreeMap<String, SwitchId>>>,
}

impl<'a> Targets<'a> {
    pub fn new(model: &'a Model, hosts: &'a Directory) -> Self {
        let spec = model.spec();
        let steps = spec.steps.entries().filter_map(|(id, step)| Some((step.name.clone()?, id))).collect();
        Self {
            model,
            hosts,
            steps,
            switches: spec.cluster.networks.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    pub fn world(&self) -> World {
        World(self.model.spec().job.ranks)
    }

    pub fn has_command(&self) -> bool {
        !self.model.spec().job.command.is_empty()
    }

    /// By name, or by its number from 1.
    pub fn step(&self, key: &Key, name: &str) -> Result<StepId, Problem> {
        let count = self.model.spec().steps.len() as u32;
        let numbered = name.trim().parse().ok().filter(|number| (1..=count).contains(number));
        (self.steps.get(name.trim()).copied())
            .or(numbered.map(|number: u32| StepId(number - 1)))
            .or_else(|| self.steps.iter().find(|(known, _)| is(name, known)).map(|(_, &id)| id))
            .ok_or_else(|| key.unknown(name, "the name of a step", self.steps.keys()))
    }

    pub fn medium(&self, network: NetworkId) -> Medium {
        self.model.spec().cluster.networks[network].medium
    }

    pub fn network(&self, key: &Key, name: &str) -> Result<NetworkId, Problem> {
        let networks = &self.model.spec().cluster.networks;
        networks.ids().find(|&id| is(name, &networks[id].name)).ok_or_else(|| {
            let known = networks.iter().map(|network| &network.name);
            key.unknown(name, "a network of this cluster", known).because(Flaw::Absent)
        })
    }

    /// The part of the fabric that a fault names.
    pub fn part(
        &self,
        given: &file::Fault,
        key: &Key,
        kind: FaultKind,
        network: NetworkId,
    ) -> Result<Part, Problem> {
        let mut names = given!(given, switch link nodes);
        if let (Some(one), Some(other)) = (names.next(), names.next()) {
            return Err(key.join(other).wrong(format!("both `{one}` and `{other}` say where it strikes")));
        }
        let one_switch = self.model.spec().cluster.networks[network].shape == Shape::Switch;
        match (&given.switch, &given.link, &given.nodes) {
            (Some(name), ..) => self.switch(&key.join("switch"), &name.0, network).map(Part::Switch),
            (_, Some(ends), _) => self.link(&key.join("link"), &ends.0, network),
            (.., Some(list)) => {
                let key = key.join("nodes");
                let names = self.hosts.expand(&key, list)?;
                let nodes: NodeSet =
                    names.iter().map(|name| self.hosts.node(&key, name)).collect::<Result<_, _>>()?;
                if nodes.is_empty() { Err(key.wrong("it names no node")) } else { Ok(Part::Nodes(nodes)) }
            }
            _ if kind.traits().blocks == Blocks::Packets && one_switch => Ok(Part::Switch(SwitchId(0))),
            _ if kind.traits().blocks == Blocks::SomePackets => {
                Ok(Part::Nodes(NodeSet::from_ranges([(NodeId(0), NodeId(self.hosts.nodes - 1))])))
            }
            _ => Err(key.wrong(format!("`{kind}` needs `switch`, `link` or `nodes`"))),
        }
    }

    fn find_switch(&self, name: &str, network: NetworkId) -> Option<SwitchId> {
        let by_name = self.switches[network].get_or_init(|| {
            let names = self.model.switch_names(network);
            names.iter().map(|name| name.to_ascii_lowercase()).zip((0..).map(SwitchId)).collect()
        });
        by_name.get(&name.trim().to_ascii_lowercase()).copied()
    }

    fn switch(&self, key: &Key, name: &str, network: NetworkId) -> Result<SwitchId, Problem> {
        self.find_switch(name, network).ok_or_else(|| {
            let what = format!("a switch of {}", self.model.spec().cluster.networks[network].name);
            key.unknown(name, &what, self.model.switch_names(network)).because(Flaw::Absent)
        })
    }

    /// Names may hold hyphens too, so each is tried as the one between the ends.
    fn link(&self, key: &Key, text: &str, network: NetworkId) -> Result<Part, Problem> {
        const MOST_HYPHENS: usize = 32;
        let end = |name: &str| {
            let node = || self.hosts.find(name).filter(|node| self.hosts.has(node)).map(LinkEnd::Node);
            self.find_switch(name, network).map(LinkEnd::Switch).or_else(node)
        };
        let splits =
            || text.match_indices('-').take(MOST_HYPHENS).map(|(at, _)| (&text[..at], &text[at + 1..]));
        if let Some((a, b)) = splits().find_map(|(a, b)| end(a).zip(end(b))) {
            let missing =
                || key.wrong(format!("no cable joins the ends of {}", quote(text))).because(Flaw::Absent);
            return self.model.has_link(network, a, b).then_some(Part::Link(a, b)).ok_or_else(missing);
        }
        let unknown = splits().find_map(|(a, b)| end(a).map(|_| b).or(end(b).map(|_| a)));
        match unknown.or(splits().next().map(|(a, _)| a)) {
            Some(name) => self.switch(key, name, network).map(Part::Switch),
            None => {
                Err(key.wrong(format!("{} is not a link's two ends, such as `leaf2-spine1`", quote(text))))
            }
        }
    }
}
