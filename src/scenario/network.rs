//! `[[cluster.network]]`, checked.

use std::collections::HashMap;

use rankfall_models::spec::{ListedSwitch, MAX_NETWORKS, Medium, Network, Shape};
use rankfall_models::topology::MOST_TRUNKS;
use rankfall_models::{Bytes, NetworkId, SwitchId};
use rankfall_sim::Dense;

use super::file;
use super::hosts::Directory;
use super::problem::{Key, Problem};
use super::values::{Parsed, Text, words};
use crate::text::{quote, thousands};

/// Of the Ethernet that is added when none is listed.
pub const DEFAULT_NAME: &str = "eth0";
const NODES_PER_LEAF: u32 = 16;

words! {
    pub enum Topology {
        Switch = "switch": "Every node on one switch",
        FatTree = "fat-tree": "Every leaf joined to every spine",
        Dragonfly = "dragonfly": "Groups of leaves, with one link between each two groups",
        Torus = "torus": "Leaves on a periodic grid of three dimensions",
    }
}

pub fn check_all(listed: &[file::Network], hosts: &Directory) -> Result<Dense<NetworkId, Network>, Problem> {
    let list = Key::of("cluster.network");
    let too_many = |index| list.item(index).wrong(format!("the limit is {MAX_NETWORKS} networks"));
    let mut networks: Vec<Network> = Vec::new();
    for (index, network) in listed.iter().enumerate() {
        if index == MAX_NETWORKS {
            return Err(too_many(index));
        }
        networks.push(check(network, &list.item(index), hosts, &networks)?);
    }
    if networks.iter().all(|network| network.medium != Medium::Ethernet) {
        if networks.len() == MAX_NETWORKS {
            return Err(too_many(MAX_NETWORKS - 1).help("the launcher needs an Ethernet, which counts too"));
        }
        networks.push(Network::new(&free_name(Medium::Ethernet, &networks), Medium::Ethernet));
    }
    Ok(networks.into_iter().collect())
}

fn free_name(medium: Medium, earlier: &[Network]) -> String {
    let stem = medium.device_stem();
    let mut names = (0..).map(|number| format!("{stem}{number}"));
    names.find(|name| earlier.iter().all(|network| network.name != *name)).unwrap_or_default()
}

fn check(
    given: &file::Network,
    key: &Key,
    hosts: &Directory,
    earlier: &[Network],
) -> Result<Network, Problem> {
    let medium = given.kind.map_or(Medium::Ethernet, |kind| kind.0);
    let name = match &given.name {
        Some(name) => device_name(&key.join("name"), name)?,
        None => free_name(medium, earlier),
    };
    if earlier.iter().any(|network| network.name == name) {
        return Err(key.join("name").wrong(format!("two networks are named {}", quote(&name))));
    }
    let is_routed = given.routed.is_some_and(|routed| routed.0);
    if is_routed && medium != Medium::Roce {
        return Err(key.join("routed").wrong("subnets by leaf are modelled only where kind is \"roce\""));
    }
    let usual = Network::new(&name, medium);
    Ok(Network {
        is_routed,
        bandwidth: given.bandwidth.map_or(usual.bandwidth, |bandwidth| bandwidth.0),
        latency: given.latency.map_or(usual.latency, |latency| latency.0),
        mtu: given.mtu.map_or(Ok(usual.mtu), |size| mtu(key, size))?,
        shape: shape(given, key, hosts)?,
        ..usual
    })
}

pub fn device_name(key: &Key, Text(name): &Text) -> Result<String, Problem> {
    let name = name.trim();
    if name.is_empty() || name.len() > 64 || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err(key.wrong(format!("{} is not a device's name, such as `eth0` or `mlx5_0`", quote(name))));
    }
    Ok(name.into())
}

/// From the least that IPv4 allows to the most that Linux does.
pub fn mtu(table: &Key, Parsed(size): Parsed<Bytes>) -> Result<Bytes, Problem> {
    match size.0 {
        68..=65_536 => Ok(size),
        _ => Err(table.join("mtu").wrong("an MTU is from 68 to 65,536 bytes")),
    }
}

fn shape(given: &file::Network, key: &Key, hosts: &Directory) -> Result<Shape, Problem> {
    if !given.switch.is_empty() {
        key.admit(
            file::given!(given, topology nodes_per_leaf spines),
            &[],
            "a network that lists its switches",
        )?;
        return listed_switches(&given.switch, &key.join("switch"), hosts).map(Shape::Listed);
    }
    let nodes_per_leaf = given.nodes_per_leaf.map_or(NODES_PER_LEAF, |count| count.0 as u32);
    let spines = given.spines.map(|count| count.0 as u32);
    let implied = given.nodes_per_leaf.or(given.spines).map_or(Topology::Switch, |_| Topology::FatTree);
    let uplinks = u64::from(hosts.nodes.div_ceil(nodes_per_leaf)) * u64::from(spines.unwrap_or(0));
    Ok(match given.topology.map_or(implied, |topology| topology.0) {
        Topology::Switch => Shape::Switch,
        Topology::FatTree if uplinks > MOST_TRUNKS => {
            let message = format!("that many pass the limit of {} links to spines", thousands(MOST_TRUNKS));
            return Err(key.join("spines").wrong(message));
        }
        Topology::FatTree => Shape::FatTree { nodes_per_leaf, spines },
        Topology::Dragonfly => Shape::Dragonfly { nodes_per_leaf },
        Topology::Torus => Shape::Torus { nodes_per_leaf },
    })
}

/// Hosts past `cluster.nodes` are left out, so that one topology serves every size of job.
fn listed_switches(
    given: &[file::Switch],
    list: &Key,
    hosts: &Directory,
) -> Result<Vec<ListedSwitch>, Problem> {
    let mut names = Vec::new();
    let mut ids = HashMap::new();
    for (index, switch) in given.iter().enumerate() {
        let name = list.item(index).require("name", switch.name.as_ref(), "a switch")?.0.trim();
        if ids.insert(name, SwitchId(index as u32)).is_some() {
            return Err(list
                .item(index)
                .join("name")
                .wrong(format!("two switches are named {}", quote(name))));
        }
        names.push(name);
    }
    let check = |(index, switch): (usize, &file::Switch)| {
        let (below, beside) = (list.item(index).join("nodes"), list.item(index).join("switches"));
        let node = |name: &String| hosts.find(name).ok_or_else(|| hosts.unknown(&below, name));
        let neighbour = |name: &String| match ids.get(name.as_str()) {
            Some(id) if id.0 as usize == index => Err(beside.wrong("a switch cannot be cabled to itself")),
            Some(&id) => Ok(id),
            None => Err(beside.unknown(name, "a switch of this network", &names)),
        };
        let mut nodes =
            hosts.expand(&below, &switch.nodes)?.iter().map(node).collect::<Result<Vec<_>, _>>()?;
        nodes.retain(|node| hosts.has(node));
        let switches =
            hosts.expand(&beside, &switch.switches)?.iter().map(neighbour).collect::<Result<_, _>>()?;
        Ok(ListedSwitch { name: names[index].into(), nodes, switches })
    };
    given.iter().enumerate().map(check).collect()
}
