//! How large the job is, which hosts it takes, and how much memory they give it.

use std::collections::BTreeSet;

use rankfall_models::spec::{MAX_NODES, MAX_RANKS};
use rankfall_models::{Bytes, NodeId};
use rankfall_sim::Span;

use super::batch::{Request, value};
use super::facts::{Facts, Stated, distinct};
use super::write::Choice;
use crate::Error;
use crate::text::{count, quote, thousands};

/// Without a script, a job of one rank per slot is cut down to this, so that it runs on a laptop.
const MOST_ASSUMED_RANKS: u32 = 1 << 16;
const ASSUMED_CORES: u32 = 32;

pub(super) struct Size {
    /// Every host, with the job's first.
    pub hosts: Vec<NodeId>,
    pub nodes: Choice<u32>,
    pub ranks_per_node: Choice<u32>,
    /// Only where it is not the product of those two, since it keeps the job from growing with the cluster.
    pub ranks: Option<Choice<u32>>,
    pub memory: Option<Choice<Bytes>>,
    pub memory_per_rank: Option<Choice<Bytes>>,
    pub time_limit: Option<Span>,
    pub asked: Asked,
}

/// What the script says outright.
pub(super) struct Asked {
    pub nodes: Option<u32>,
    pub ranks: Option<u32>,
}

pub(super) fn decide(facts: &mut Facts) -> Result<Size, Error> {
    let request = request(facts)?;
    let pool = pool(facts, &request)?;
    let mut ranks_per_node = ranks_per_node(facts, &request, &pool);
    let mut nodes = nodes(&request, ranks_per_node.value, &pool);
    let mut ranks = value(&request.ranks);
    if let (Some(script), 1..) = (&facts.script, facts.hosts.len())
        && nodes.value > facts.hosts.len()
    {
        let (asked, known) = (count(nodes.value, "node"), facts.hosts.len());
        let conflict =
            format!("conflict: the job asks for {asked}, and the other files list {known}; took {known}");
        facts.warnings.add(&script.file, conflict);
        (nodes, ranks) =
            (Choice::assumed(known, format!("all that are listed, though the job asks for {asked}")), None);
    }
    let room = nodes.value.saturating_mul(ranks_per_node.value);
    if let Some(ranks) = ranks.filter(|&ranks| ranks > room) {
        ranks_per_node = Choice::assumed(ranks.div_ceil(nodes.value), "the ranks are spread evenly");
    }
    let used = &pool[..pool.len().min(nodes.value as usize)];
    warn_of_oversubscription(facts, used, ranks_per_node.value.min(ranks.unwrap_or(u32::MAX)));
    let memory = memory(facts, &request, used, ranks_per_node.value);
    let ranks = ranks.filter(|&ranks| ranks != nodes.value.saturating_mul(ranks_per_node.value));
    Ok(Size {
        hosts: distinct(pool.iter().copied().chain(facts.hosts.ids())),
        memory_per_rank: memory
            .as_ref()
            .and_then(|memory| memory_per_rank(memory.value, ranks_per_node.value)),
        ranks: ranks.map(|ranks| Choice::noted(ranks, "Drop this to let the job grow with cluster.nodes")),
        time_limit: value(&request.time),
        asked: Asked { nodes: value(&request.nodes), ranks: request.total() },
        nodes,
        ranks_per_node,
        memory,
    })
}

/// The allocation, as the launch line uses it.
fn request(facts: &mut Facts) -> Result<Request, Error> {
    let Some(script) = &facts.script else { return Ok(Request::default()) };
    let launch = script.launch.as_ref().map(|launch| &launch.request);
    let request = launch.map_or(script.allocation.clone(), |launch| script.allocation.narrowed_by(launch));
    if let Some((ranks, allocated)) = request.ranks.as_ref().zip(script.allocation.total())
        && ranks.value > allocated
    {
        let started = count(ranks.value, "rank");
        facts
            .warnings
            .add(&ranks.place, format!("conflict: this starts {started} in an allocation of {allocated}"));
    }
    for (asked, most, noun) in
        [(value(&request.nodes), MAX_NODES, "nodes"), (request.total(), MAX_RANKS, "ranks")]
    {
        if asked > Some(most) {
            return Err(Error::input(format!(
                "{}: the job is past the limit of {} {noun}",
                script.file,
                thousands(most)
            )));
        }
    }
    Ok(request)
}

/// The hosts that the job may take, in the order in which it takes them.
fn pool(facts: &mut Facts, request: &Request) -> Result<Vec<NodeId>, Error> {
    let mut pool = Vec::new();
    if let Some(Stated { value: list, place }) = &request.hosts {
        let (listed, wanted) = (facts.hosts.len(), facts.expand(list, place)?);
        // Names alone give a cluster, unless they are fewer than its nodes or are a file's path.
        if list.contains('/') || (listed == 0 && value(&request.nodes) > Some(wanted.len() as u32)) {
            facts.warnings.add(place, format!("ignored the host list {}", quote(list)));
        } else {
            pool = facts.add_hosts(list, place)?;
        }
        for &id in pool.iter().filter(|id| listed > 0 && id.0 >= listed) {
            let before = format!("{place}: conflict: no other file lists ");
            facts.warnings.about_host(before, &facts.hosts[id].name, "; added".into());
        }
    }
    pool.extend(&facts.chosen);
    if pool.is_empty() || value(&request.nodes) > Some(pool.len() as u32) {
        pool.extend(partition(facts, request)?);
    }
    let mut excluded = facts.excluded.clone();
    if let Some(list) = &request.excluded {
        excluded.extend(facts.expand(&list.value, &list.place)?);
    }
    let excluded: BTreeSet<_> = excluded.iter().filter_map(|name| facts.hosts.find(name)).collect();
    Ok(distinct(pool.into_iter().filter(|id| !excluded.contains(id))))
}

/// The hosts of a script's partition, or else all.
fn partition(facts: &mut Facts, request: &Request) -> Result<Vec<NodeId>, Error> {
    let partitions = &facts.partitions;
    let default = partitions.default.as_ref().filter(|_| facts.script.is_some());
    let name = request.partition.as_ref().map(|name| &name.value).or(default);
    let found = name.and_then(|name| partitions.nodes.get(name)).cloned();
    if let (None, Some(name)) = (&found, &request.partition) {
        facts
            .warnings
            .add(&name.place, format!("ignored the partition {}, which no file lists", quote(&name.value)));
    }
    let mut hosts = Vec::new();
    if let Some(list) = found {
        for name in facts.expand(&list.value, &list.place)? {
            let set = facts.partitions.sets.get(&name).cloned();
            let names = set.map_or(Ok(vec![name]), |set| facts.expand(&set.value, &set.place))?;
            hosts.extend(names.iter().filter_map(|name| facts.hosts.find(name)));
        }
    }
    // `Nodes=ALL` names no host.
    Ok(if hosts.is_empty() { facts.hosts.ids().collect() } else { hosts })
}

fn ranks_per_node(facts: &Facts, request: &Request, pool: &[NodeId]) -> Choice<u32> {
    let slots = || pool.iter().filter_map(|&id| value(&facts.hosts[id].slots));
    let cpus = value(&request.cpus_per_rank).unwrap_or(1);
    let fewest = slots().min().map(|slots| (slots / cpus).max(1));
    let most = (MOST_ASSUMED_RANKS / pool.len().max(1) as u32).max(1);
    match (value(&request.ranks_per_node), value(&request.ranks), value(&request.nodes), fewest) {
        (Some(stated), ..) => Choice::stated(stated),
        (_, Some(ranks), Some(nodes), _) if ranks % nodes == 0 => Choice::stated(ranks / nodes),
        (_, Some(ranks), Some(nodes), _) => {
            Choice::assumed(ranks.div_ceil(nodes), "the first nodes are filled first")
        }
        (_, Some(ranks), None, Some(fewest)) => {
            Choice::assumed(fewest.min(ranks), "the ranks fill each node in turn")
        }
        (_, Some(ranks), None, None) if pool.is_empty() => Choice::assumed(
            (ASSUMED_CORES / cpus).clamp(1, ranks),
            format!("a node has {ASSUMED_CORES} cores"),
        ),
        (_, None, Some(_), _) => Choice::assumed(1, "the scheduler's default of one task for each node"),
        (.., None) => Choice::assumed(1, "no file says how many slots a node has"),
        (.., Some(fewest)) if fewest > most => {
            Choice::assumed(most, format!("a job that fits a laptop; a node has {fewest} slots"))
        }
        (.., Some(fewest)) if slots().min() == slots().max() => {
            Choice::assumed(fewest, "one rank for each slot")
        }
        (.., Some(fewest)) => {
            let largest = slots().max().unwrap_or(fewest);
            Choice::assumed(
                fewest,
                format!("one rank for each slot of the smallest node; the largest has {largest}"),
            )
        }
    }
}

fn nodes(request: &Request, ranks_per_node: u32, pool: &[NodeId]) -> Choice<u32> {
    match (value(&request.nodes), value(&request.ranks), pool.len() as u32) {
        (Some(nodes), ..) => Choice::stated(nodes),
        (None, Some(ranks), 0) => Choice::stated(ranks.div_ceil(ranks_per_node)),
        (None, Some(ranks), listed) => Choice::stated(ranks.div_ceil(ranks_per_node).min(listed)),
        (None, None, 0) => Choice::assumed(2, "no file says how many nodes there are"),
        (None, None, listed) => Choice::stated(listed),
    }
}

fn warn_of_oversubscription(facts: &mut Facts, used: &[NodeId], ranks: u32) {
    let Some(script) = &facts.script else { return };
    for host in used.iter().map(|&id| &facts.hosts[id]) {
        if let Some(Stated { value: slots, place }) = host.slots.as_ref().filter(|slots| slots.value < ranks)
        {
            let before = format!(
                "conflict: {} starts {ranks} ranks on each node, and {} gives ",
                script.file, place.file
            );
            facts.warnings.about_host(
                before,
                &host.name,
                format!(" {}; took {ranks}", count(*slots, "slot")),
            );
        }
    }
}

/// What the job asks for, or else what its smallest node has.
fn memory(
    facts: &mut Facts,
    request: &Request,
    used: &[NodeId],
    ranks_per_node: u32,
) -> Option<Choice<Bytes>> {
    let installed = || used.iter().filter_map(|&id| facts.hosts[id].memory.as_ref());
    let (least, most) = (installed().min_by_key(|size| size.value), installed().map(|size| size.value).max());
    let cpus = u64::from(ranks_per_node) * u64::from(value(&request.cpus_per_rank).unwrap_or(1));
    let per_cpu = request.memory_per_cpu.as_ref().map(|size| size.place.states(size.value * cpus));
    match (request.memory_per_node.clone().or(per_cpu), least) {
        (Some(asked), Some(least)) if asked.value > least.value => {
            let (wanted, has, there) = (asked.value, least.value, &least.place);
            let conflict =
                format!("conflict: this asks for {wanted} a node, and {there} gives {has}; took {has}");
            facts.warnings.add(&asked.place, conflict);
            Some(Choice::stated(has))
        }
        (Some(asked), _) => {
            Some(Choice::assumed(asked.value, "the scheduler holds the job to what it asks for"))
        }
        (None, Some(least)) if Some(least.value) < most => Some(Choice::assumed(
            least.value,
            format!("every node is like the smallest; the largest has {}", most?),
        )),
        (None, least) => least.map(|least| Choice::stated(least.value)),
    }
}

/// Where the default of 64 MiB would leave the MPI library no room.
fn memory_per_rank(memory: Bytes, ranks_per_node: u32) -> Option<Choice<Bytes>> {
    let share = Bytes::kib((memory.0 / 4 / u64::from(ranks_per_node)) >> 10);
    (share < Bytes::mib(32)).then(|| Choice::assumed(share, "the ranks start with a quarter of the memory"))
}
