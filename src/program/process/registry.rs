//! Which communicator the ranks mean. Each joins by itself, and the first to do so makes it.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::{CommId, Communicators, Rank};

/// The parent with the number of what is made from it, and the groups unless they are the parent's.
pub type Description = (Option<(CommId, u32)>, Option<[Vec<u32>; 2]>);

#[derive(Default)]
pub struct Registry(BTreeMap<Description, Series>);

/// The communicators that were described alike.
#[derive(Default)]
struct Series {
    made: Vec<CommId>,
    /// How many of them each rank has joined.
    joined: BTreeMap<Rank, usize>,
    joins: u64,
}

impl Registry {
    /// `None` if it describes nothing that the rank could be in.
    pub fn join(
        &mut self,
        rank: Rank,
        description: Description,
        comms: &mut Communicators,
    ) -> Option<CommId> {
        let mut entry = match self.0.entry(description) {
            std::collections::btree_map::Entry::Occupied(entry) => entry,
            vacant => vacant.insert_entry(Series::default()),
        };
        let nth = entry.get().joined.get(&rank).copied().unwrap_or_default();
        if nth == entry.get().made.len() {
            let comm = create(entry.key(), comms)?;
            entry.get_mut().made.push(comm);
        }
        let series = entry.get_mut();
        let comm = series.made[nth];
        series.joined.insert(rank, nth + 1);
        series.joins += 1;
        if series.joins == series.made.len() as u64 * u64::from(comms.size(comm)) {
            entry.remove();
        }
        comms.place(comm, rank).map(|_| comm)
    }
}

fn create((parent, groups): &Description, comms: &mut Communicators) -> Option<CommId> {
    let Some(groups) = groups else { return parent.map(|(parent, _)| comms.duplicate(parent)) };
    let (mut seen, world) = (BTreeSet::new(), comms.size(CommId::WORLD));
    if groups[0].is_empty() || !groups.iter().flatten().all(|&rank| rank < world && seen.insert(rank)) {
        return None;
    }
    let [first, second] = groups.each_ref().map(|group| group.iter().copied().map(Rank).collect::<Vec<_>>());
    Some(if second.is_empty() { comms.create(first) } else { comms.create_inter(&first, &second) })
}
