//! Where a launcher puts the ranks in an allocation. srun's rules are those of Slurm 22.05.

use rankfall_models::NodeId;
use rankfall_models::spec::count_by_turn;
use rankfall_sim::Span;

use super::File;
use super::allocation::{self, Allocation, pack, spread, within_limits};
use super::batch::{Launch, Launcher, Memory, Order, Request, Scheduler};
use super::facts::{Facts, Stated};
use crate::Error;
use crate::scenario::placement::total;
use crate::text::count;

const ASSUMED_SOCKETS: u32 = 2;

#[derive(Default)]
pub(super) struct Layout {
    /// The ranks of each node that has any.
    pub counts: Vec<u32>,
    /// How many go to a node before the next has its turn, if not all of its own.
    pub cycle: Option<u32>,
    /// Its own hosts, and then all that it could have had.
    pub hosts: Vec<NodeId>,
    pub cpus_per_rank: Option<u32>,
    /// Whether it may have more ranks than cores.
    pub oversubscribes: bool,
    /// The most that it has on a node, and what PBS was asked for.
    pub cpus: u32,
    pub cpus_per_node: Option<u32>,
    pub memory: Option<Stated<Memory>>,
    pub time: Option<Span>,
    /// What the count of nodes rests on, if no file gives it.
    pub guess: Option<String>,
    /// Whether the script itself gives the count of ranks.
    pub states_ranks: bool,
}

/// With no launch, the job is the whole allocation.
pub(super) fn of(
    launch: Option<&Launch>,
    granted: &[Allocation],
    scheduler: Option<Scheduler>,
    file: &File,
    facts: &mut Facts,
) -> Result<Layout, Error> {
    let whole = [Request::default()];
    let (launcher, parts) =
        launch.map_or((Launcher::Mpirun, &whole[..]), |launch| (launch.launcher, &launch.parts));
    let place = launch.map_or(file.name.to_string(), |launch| launch.place.to_string());
    let mut layout = Layout { states_ranks: true, ..Layout::default() };
    for (at, part) in parts.iter().enumerate() {
        let spanned = part.ranks.zip(part.ranks_per_node).map(|(ranks, each)| ranks / each);
        within_limits(part.nodes.or(spanned).unwrap_or(0).into(), part.total().unwrap_or(0).into(), file)?;
        let own = [at.min(granted.len() - 1)];
        let is_named = !part.components.is_empty() && granted.len() > 1;
        for &component in if is_named { &part.components } else { &own[..] } {
            let missing = || Error::input(format!("{place}: the job has no component {component}"));
            let mut share = granted.get(component).ok_or_else(missing)?.clone();
            if !share.asked.states_size() {
                warn_of_no_size(part, scheduler, &place, facts);
                share = allocation::grant(&share.asked.sized_for(part), scheduler, file, facts)?;
            } else if granted.len() == 1 {
                share.drop_first(layout.counts.len());
            }
            let mut step = Step { part, granted: &share, place: &place, facts };
            let (counts, cycle) =
                if launcher == Launcher::Srun { step.srun() } else { step.mpirun(launcher) };
            layout.add(counts, cycle, part, &share);
            within_limits(layout.counts.len() as u64, total(&layout.counts), file)?;
        }
    }
    layout.hosts.extend(&granted[0].hosts);
    layout.guess.iter().for_each(|guess| facts.warnings.add(&file.name, guess));
    Ok(layout)
}

/// With no scheduler, a launch line or a hostfile is where the size belongs.
fn warn_of_no_size(part: &Request, scheduler: Option<Scheduler>, place: &str, facts: &mut Facts) {
    if scheduler.is_some() || (!part.states_size() && facts.chosen.is_empty()) {
        let taken = if part.states_size() { "what the launch needs" } else { "the default of one task" };
        facts.warnings.add(place, format!("no directive gives the job's size; took {taken}"));
    }
}

impl Layout {
    fn add(&mut self, mut counts: Vec<u32>, cycle: Option<u32>, part: &Request, granted: &Allocation) {
        let asked = &granted.asked;
        counts.retain(|&count| count > 0);
        self.cycle = cycle.filter(|_| self.counts.is_empty());
        self.hosts.extend(granted.hosts.iter().take(counts.len()));
        self.counts.extend(counts);
        self.cpus_per_rank = part.cpus_per_rank.or(asked.cpus_per_rank).filter(|_| self.cpus == 0);
        self.oversubscribes |= part.overcommits
            || asked.overcommits
            || part.flags.concat().to_lowercase().contains("oversubscribe");
        self.cpus = granted.cpus.iter().copied().fold(self.cpus, u32::max);
        self.cpus_per_node = self.cpus_per_node.max(asked.cpus_per_node);
        self.memory = self.memory.take().or(part.memory.clone()).or(asked.memory.clone());
        self.time = [self.time, part.time, asked.time].into_iter().flatten().min();
        if part.nodes.or(part.ranks_per_node).is_none() {
            self.guess = self.guess.take().or(granted.guess.clone());
        }
        self.states_ranks &= [part, asked].iter().any(|it| it.total().or(it.ranks_per_node).is_some());
    }
}

impl Allocation {
    /// Leaves what earlier programs of the launch have not taken, if that is anything.
    fn drop_first(&mut self, nodes: usize) {
        if nodes < self.slots.len() {
            self.slots.drain(..nodes);
            self.cpus.drain(..nodes);
            self.hosts.drain(..nodes.min(self.hosts.len()));
        }
    }
}

struct Step<'a> {
    part: &'a Request,
    granted: &'a Allocation,
    place: &'a str,
    facts: &'a mut Facts,
}

impl Step<'_> {
    /// It spreads the ranks over every node of the allocation, as far as their CPUs allow.
    fn srun(&mut self) -> (Vec<u32>, Option<u32>) {
        let (part, asked) = (self.part, &self.granted.asked);
        let nodes = self.nodes(part.ranks.or(asked.ranks), part.ranks_per_node);
        let overcommits = part.overcommits || asked.overcommits;
        let room = |at| match self.granted.cpus.get(at) {
            Some(cpus) if !overcommits && (self.granted.knows_cpus || !asked.is_exclusive) => {
                (cpus / part.cpus_per_rank.unwrap_or(1)).max(1)
            }
            _ => u32::MAX,
        };
        let mut rooms: Vec<u32> = (0..nodes as usize).map(room).collect();
        let planned = asked
            .ranks
            .or(asked.ranks_per_node.map(|each| each.saturating_mul(self.granted.slots.len() as u32)))
            .filter(|_| !part.forgets_ranks);
        let by_node = part.ranks_per_node.or(asked.ranks_per_node).map(|each| each.saturating_mul(nodes));
        let ranks = match (part.ranks, planned) {
            (Some(ranks), _) => ranks,
            (None, Some(planned))
                if by_node < Some(planned) && asked.ranks.is_none() && total(&rooms) < planned.into() =>
            {
                self.warn(format!(
                    "Slurm 22.05 would refuse to put the job's {planned} tasks on these nodes; took fewer"
                ));
                by_node.unwrap_or(planned)
            }
            (None, planned) => planned.or(by_node).unwrap_or_else(|| self.tasks_by_default(nodes)),
        };
        rooms.truncate(ranks as usize);
        if let Some(each) = part.ranks_per_node.filter(|_| by_node != Some(ranks) && part.ranks != Some(1)) {
            let (ranks, nodes) = (count(ranks, "task"), count(rooms.len() as u32, "node"));
            self.warn(format!(
                "ignored --ntasks-per-node={each}, as Slurm 22.05 does for {ranks} on {nodes}"
            ));
        } else if let Some(each) = part.ranks_per_node {
            rooms.iter_mut().for_each(|room| *room = each.min(*room));
        }
        if total(&rooms) < ranks.into()
            && (self.granted.knows_cpus || planned.is_some_and(|planned| planned < ranks))
        {
            self.warn(format!(
                "conflict: this starts {} in an allocation of {}",
                count(ranks, "rank"),
                total(&rooms)
            ));
        }
        match part.order.or(asked.order) {
            Some(Order::Packed) => (pack(ranks, &rooms, (part.nodes.is_some()).into()), None),
            Some(Order::Cyclic(size)) if size > 1 => (planes(ranks, size, &rooms), Some(size)),
            order => (spread(ranks, &rooms), order.and(Some(1))),
        }
    }

    /// One on each node, or with `-c`, as many as its CPUs hold.
    fn tasks_by_default(&mut self, nodes: u32) -> u32 {
        let Some(each) = self.part.cpus_per_rank else { return nodes };
        if !self.granted.knows_cpus {
            self.warn(
                "nothing gives the count of ranks; on whole nodes, -c gives as many as their CPUs hold",
            );
        }
        let held = self.granted.cpus.iter().take(nodes as usize).map(|cpus| (cpus / each).max(1));
        held.fold(0, u32::saturating_add).max(nodes)
    }

    /// It fills each node's slots in turn.
    fn mpirun(&mut self, launcher: Launcher) -> (Vec<u32>, Option<u32>) {
        let (part, granted) = (self.part, self.granted);
        let each =
            part.ranks_per_node.or_else(|| Some(part.ranks_per_socket?.saturating_mul(self.sockets())));
        let nodes = self.nodes(part.ranks.or(granted.asked.ranks), each) as usize;
        let mut slots = if part.slots.is_empty() { granted.slots.clone() } else { part.slots.clone() };
        slots.resize(nodes, slots[0]);
        let all = each.map_or(total(&slots), |each| u64::from(each) * nodes as u64);
        let ranks = part.ranks.unwrap_or(all.try_into().unwrap_or(u32::MAX));
        match granted.asked.total() {
            Some(planned)
                if planned < ranks
                    && total(&granted.cpus) < ranks.into()
                    && granted.asked.ranks_per_node != Some(1) =>
            {
                self.warn(format!(
                    "conflict: this starts {} in an allocation of {planned}",
                    count(ranks, "rank")
                ));
            }
            None if part.ranks.or(each).is_none()
                && !granted.knows_cpus
                && granted.asked.nodes.is_some()
                && part.slots.is_empty() =>
            {
                self.warn(
                    "nothing gives the count of ranks; took one a node, though a whole node gives one a core",
                );
            }
            _ => {}
        }
        // Slots that are single CPUs hold fewer ranks, if each takes several.
        if let Some(cpus) = part.cpus_per_rank.filter(|_| part.ranks.is_some()) {
            slots
                .iter_mut()
                .zip(&granted.cpus)
                .for_each(|(slots, all)| *slots = (all / cpus).clamp(1, *slots));
        }
        match (each, part.order) {
            (Some(each), _) => (deal(ranks, each, nodes), Some(each)),
            (None, Some(_)) => (spread(ranks, &slots), Some(1)),
            _ if matches!(launcher, Launcher::Jsrun | Launcher::Lrun) => (spread(ranks, &slots), None),
            _ => (pack(ranks, &slots, 0), None),
        }
    }

    /// The nodes that it may use. Where the allocation's are a guess, the launch knows better.
    fn nodes(&mut self, ranks: Option<u32>, each: Option<u32>) -> u32 {
        let granted = self.granted.slots.len() as u32;
        match (self.part.nodes, ranks.zip(each), &self.granted.guess) {
            (Some(nodes), _, None)
                if nodes > granted && self.part.fewest_nodes.is_none_or(|fewest| fewest > granted) =>
            {
                self.warn(format!(
                    "conflict: this takes {} in an allocation of {granted}",
                    count(nodes, "node")
                ));
                nodes
            }
            (Some(nodes), _, None) => nodes.min(granted),
            (Some(nodes), ..) => nodes,
            (None, Some((ranks, each)), Some(_)) => ranks.div_ceil(each),
            (None, ..) => granted,
        }
    }

    fn sockets(&mut self) -> u32 {
        self.granted.hosts.first().and_then(|&id| self.facts.hosts[id].details.sockets).unwrap_or_else(|| {
            self.warn(format!("no file says how many sockets a node has; took {ASSUMED_SOCKETS}"));
            ASSUMED_SOCKETS
        })
    }

    fn warn(&mut self, text: impl std::fmt::Display) {
        self.facts.warnings.add(self.place, text);
    }
}

/// Every node gets a rank, even if that leaves a plane short, and none gets more than it has room for.
fn planes(ranks: u32, size: u32, rooms: &[u32]) -> Vec<u32> {
    let fills_all = ranks / size >= rooms.len() as u32;
    let counts =
        if fills_all { deal(ranks, size, rooms.len()) } else { pack(ranks, &vec![size; rooms.len()], 1) };
    if counts.iter().zip(rooms).all(|(count, room)| count <= room) { counts } else { spread(ranks, rooms) }
}

/// `size` ranks to each node in turn, and round again.
pub(super) fn deal(ranks: u32, size: u32, nodes: usize) -> Vec<u32> {
    let nodes = nodes as u32;
    (0..nodes).map(|node| count_by_turn(ranks, size, nodes, NodeId(node))).collect()
}
