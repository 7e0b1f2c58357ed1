//! The networks that the files describe, or that the job's variables take for granted.

use std::collections::{BTreeSet, HashMap};

use petgraph::unionfind::UnionFind;
use rankfall_models::spec::{Environment, Medium};
use rankfall_models::{Bandwidth, NodeId};

use super::facts::{Fabric, Facts, Stated, Switch, is_host_name};
use super::write::Choice;
use crate::text::{count, quote};

pub(super) struct Networks {
    pub list: Vec<Network>,
    /// Without those that were assumed.
    pub listed_switches: Option<usize>,
}

pub(super) struct Network {
    pub name: String,
    pub medium: Choice<Medium>,
    pub bandwidth: Option<Bandwidth>,
    pub switches: Vec<Choice<Switch>>,
}

pub(super) fn decide(facts: &mut Facts, hosts: &[NodeId], env: &Environment) -> Networks {
    let (tree, cabling) = (std::mem::take(&mut facts.tree), std::mem::take(&mut facts.cabling));
    if let (Some(tree), Some(cabling)) = (tree.switches.first(), cabling.switches.first()) {
        let conflict = format!(
            "conflict: {} lists the switches too; took those, which were discovered",
            cabling.place.file
        );
        facts.warnings.add(&tree.place.file, conflict);
    }
    let medium = match needs_infiniband(env) {
        _ if !cabling.switches.is_empty() => Choice::stated(Medium::Infiniband),
        Some(variable) => Choice::assumed(Medium::Infiniband, format!("{variable} asks for it")),
        None => Choice::assumed(Medium::Ethernet, "no file says what the network is, or how fast"),
    };
    let Fabric { switches, bandwidth } = if cabling.switches.is_empty() { tree } else { cabling };
    let file = switches.first().map(|switch| switch.place.file.clone());
    let mut switches = tidy(switches, facts);
    let listed_switches = Some(switches.len()).filter(|&count| count > 0);
    if let Some(file) = file {
        adopt_strays(&mut switches, hosts, &file, facts);
        join_islands(&mut switches, &file, facts);
    }
    let mut list = vec![Network { name: device(env, medium.value), medium, bandwidth, switches }];
    if list[0].medium.value == Medium::Infiniband {
        let medium = Choice::assumed(Medium::Ethernet, "the launcher has an Ethernet too");
        list.push(Network {
            name: device(env, Medium::Ethernet),
            medium,
            bandwidth: None,
            switches: Vec::new(),
        });
    }
    Networks { list, listed_switches }
}

fn items<'a>(env: &'a Environment, variable: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    env.get(variable)
        .filter(|list| !list.starts_with('^'))
        .into_iter()
        .flat_map(|list| list.split([',', ';', ':']))
}

/// A variable whose value makes no sense without InfiniBand.
fn needs_infiniband(env: &Environment) -> Option<&'static str> {
    const NEEDS: [(&str, &[&str]); 6] = [
        ("FI_PROVIDER", &["verbs", "mlx"]),
        ("I_MPI_OFI_PROVIDER", &["verbs", "mlx"]),
        ("UCX_NET_DEVICES", &["mlx"]),
        ("UCX_TLS", &["ib", "rc", "ud", "dc"]),
        ("OMPI_MCA_btl", &["openib"]),
        ("OMPI_MCA_pml", &["ucx"]),
    ];
    let asks = |variable, words: &[&str]| {
        items(env, variable).any(|item| words.iter().any(|word| item.starts_with(word)))
    };
    NEEDS.iter().find(|(variable, words)| asks(variable, words)).map(|&(variable, _)| variable)
}

/// The name that the job's variables give the device, so that they find it.
fn device(env: &Environment, medium: Medium) -> String {
    const NAMING: [&str; 4] =
        ["UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_SOCKETS_IFACE", "OMPI_MCA_btl_tcp_if_include"];
    let is_adapter = medium == Medium::Infiniband;
    let mut names = NAMING.iter().flat_map(|variable| items(env, variable));
    let fits = |name: &&str| is_host_name(name) && name.len() < 16 && name.starts_with("mlx") == is_adapter;
    let named = names.find(|name| fits(name) && !matches!(*name, "all" | "lo"));
    named.unwrap_or(if is_adapter { "mlx5_0" } else { "eth0" }).into()
}

/// One switch for each name, each host under one switch, and each cable listed once.
fn tidy(listed: Vec<Stated<Switch>>, facts: &mut Facts) -> Vec<Choice<Switch>> {
    let mut switches: Vec<Stated<Switch>> = Vec::new();
    let mut places = HashMap::new();
    for switch in listed {
        let at = *places.entry(switch.value.name.clone()).or_insert(switches.len());
        match switches.get_mut(at) {
            None => switches.push(switch),
            Some(earlier) if earlier.value == switch.value => {}
            Some(earlier) => {
                let conflict = format!(
                    "conflict: {} defines the switch {} otherwise; took this one",
                    earlier.place,
                    quote(&switch.value.name)
                );
                facts.warnings.add(&switch.place, conflict);
                *earlier = switch;
            }
        }
    }
    let (mut placed, mut cables) = (BTreeSet::new(), BTreeSet::new());
    for (here, Stated { value: switch, place }) in switches.iter_mut().enumerate() {
        for node in switch.nodes.extract_if(.., |&mut node| !placed.insert(node)) {
            let after = " on more than one switch; took the first".into();
            facts.warnings.about_host(format!("{}: found ", place.file), &facts.hosts[node].name, after);
        }
        for unknown in switch.switches.extract_if(.., |name| !places.contains_key(name)) {
            facts.warnings.ignored(place, "switches that no line defines", &unknown);
        }
        switch.switches.retain(|name| {
            places[name] != here && cables.insert((here.min(places[name]), here.max(places[name])))
        });
    }
    switches.into_iter().map(|switch| Choice::stated(switch.value)).collect()
}

/// A host under no switch would have no link.
fn adopt_strays(switches: &mut Vec<Choice<Switch>>, hosts: &[NodeId], file: &str, facts: &mut Facts) {
    let placed: BTreeSet<_> = switches.iter().flat_map(|switch| &switch.value.nodes).collect();
    let nodes: Vec<_> = hosts.iter().copied().filter(|host| !placed.contains(host)).collect();
    for &node in &nodes {
        let before = format!("conflict: {file} has no switch for ");
        facts.warnings.about_host(before, &facts.hosts[node].name, "; added one".into());
    }
    if !nodes.is_empty() {
        let switch = Switch { name: unused("unlisted", switches), nodes, switches: Vec::new() };
        switches.push(Choice::assumed(switch, "the hosts that are under no switch share this one"));
    }
}

/// Puts a root over the parts of a fabric that is not connected, joined to the best-connected switch of each.
fn join_islands(switches: &mut Vec<Choice<Switch>>, file: &str, facts: &mut Facts) {
    let places: HashMap<_, _> =
        switches.iter().enumerate().map(|(at, switch)| (&switch.value.name, at)).collect();
    let mut islands = UnionFind::<usize>::new(switches.len());
    for (here, switch) in switches.iter().enumerate() {
        for name in &switch.value.switches {
            islands.union(here, places[name]);
        }
    }
    let mut order: Vec<usize> = (0..switches.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(switches[at].value.switches.len()));
    let mut seen = BTreeSet::new();
    order.retain(|&at| seen.insert(islands.find_mut(at)));
    if order.len() > 1 {
        let parts = count(order.len() as u64, "part");
        facts
            .warnings
            .add(file, format!("the switches form {parts} with no cable between them; added a root"));
        let tops = order.iter().map(|&at| switches[at].value.name.clone()).collect();
        let root = Switch { name: unused("root", switches), nodes: Vec::new(), switches: tops };
        switches.push(Choice::assumed(root, "a root joins the switches that the files leave apart"));
    }
}

fn unused(name: &str, switches: &[Choice<Switch>]) -> String {
    let taken: BTreeSet<_> = switches.iter().map(|switch| &switch.value.name).collect();
    let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}{number}")));
    names.find(|name| !taken.contains(name)).unwrap_or_default()
}
