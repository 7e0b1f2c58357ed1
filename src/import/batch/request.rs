//! What a job asks of the scheduler or of the launcher.

use rankfall_models::Bytes;
use rankfall_sim::Span;

use crate::import::facts::Stated;

#[derive(Clone, Default)]
pub(in crate::import) struct Request {
    pub nodes: Option<Stated<u32>>,
    pub ranks: Option<Stated<u32>>,
    pub ranks_per_node: Option<Stated<u32>>,
    pub cpus_per_rank: Option<Stated<u32>>,
    pub memory_per_node: Option<Stated<Bytes>>,
    pub memory_per_cpu: Option<Stated<Bytes>>,
    pub time: Option<Stated<Span>>,
    pub partition: Option<Stated<String>>,
    /// Host lists.
    pub hosts: Option<Stated<String>>,
    pub excluded: Option<Stated<String>>,
    /// Variables that an option sets for the ranks.
    pub env: Vec<Stated<(String, String)>>,
}

impl Request {
    /// The number of ranks, given or implied.
    pub fn total(&self) -> Option<u32> {
        value(&self.ranks).or_else(|| Some(value(&self.nodes)?.saturating_mul(value(&self.ranks_per_node)?)))
    }

    /// This allocation, as a launch line uses it.
    pub fn narrowed_by(&self, launch: &Self) -> Self {
        let reshaped =
            launch.ranks_per_node.is_some() || (launch.nodes.is_some() && self.ranks_per_node.is_some());
        let (launch, allocation) = (launch.clone(), self.clone());
        let respread = launch.nodes.is_some() && launch.ranks.is_some();
        Self {
            ranks: launch.ranks.or(allocation.ranks.filter(|_| !reshaped || self.nodes.is_none())),
            nodes: launch.nodes.or(allocation.nodes),
            ranks_per_node: launch.ranks_per_node.or(allocation.ranks_per_node.filter(|_| !respread)),
            cpus_per_rank: launch.cpus_per_rank.or(allocation.cpus_per_rank),
            memory_per_node: launch.memory_per_node.or(allocation.memory_per_node),
            memory_per_cpu: launch.memory_per_cpu.or(allocation.memory_per_cpu),
            time: launch.time.or(allocation.time),
            partition: launch.partition.or(allocation.partition),
            hosts: launch.hosts.or(allocation.hosts),
            excluded: launch.excluded.or(allocation.excluded),
            env: launch.env,
        }
    }
}

pub(in crate::import) fn value<T: Copy>(fact: &Option<Stated<T>>) -> Option<T> {
    fact.as_ref().map(|fact| fact.value)
}

/// Fields such as `1:30:00`, each worth the seconds at its place in `units`.
pub(super) fn clock(text: &str, units: &[u64]) -> Option<Span> {
    let fields: Vec<u32> = text.split([':', '-']).map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let seconds: u64 = fields.iter().zip(units).map(|(&field, unit)| u64::from(field) * unit).sum();
    seconds.checked_mul(1_000_000_000).filter(|_| fields.len() <= units.len()).map(Span)
}

/// A size whose units are powers of 1024 however they are spelt, as both schedulers have it.
pub(super) fn size(text: &str, default_unit: &str) -> Option<Bytes> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = if unit.is_empty() { default_unit } else { unit };
    format!("{number}{}", unit.to_ascii_uppercase().trim_end_matches(['B', 'I'])).parse().ok()
}
