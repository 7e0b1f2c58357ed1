//! Each rank's orders in one run, by which the first that differs in another is found.

use std::collections::BTreeMap;
use std::hash::Hasher;

use rankfall_libmpi::protocol::{Order, Wire};
use rankfall_models::Rank;
use rankfall_sim::Digest;

#[derive(Default)]
pub struct Trace {
    /// A hash of each, with its function.
    orders: BTreeMap<Rank, Vec<(u64, &'static str)>>,
    earlier: Option<Box<Trace>>,
    /// The rank that has left the earlier run's way, and the function that it was in there.
    parted: Option<(Rank, Option<&'static str>)>,
}

impl Trace {
    pub fn after(earlier: Self) -> Self {
        Self { earlier: Some(Box::new(Self { earlier: None, ..earlier })), ..Self::default() }
    }

    pub fn hash(order: &Order) -> u64 {
        let (mut bytes, mut digest) = (Vec::new(), Digest::default());
        _ = order.put(&mut bytes);
        digest.write(&bytes);
        digest.finish()
    }

    pub fn add(&mut self, rank: Rank, hash: u64, function: &'static str) {
        let orders = self.orders.entry(rank).or_default();
        if let Some(earlier) = &self.earlier {
            let known = earlier.orders.get(&rank).and_then(|known| known.get(orders.len()));
            if known.is_none_or(|&(known, _)| known != hash) {
                self.parted.get_or_insert((rank, known.map(|&(_, function)| function)));
            }
        }
        orders.push((hash, function));
    }

    /// Says once that the rank has parted from the earlier run.
    pub fn take_parting(&mut self, rank: Rank) -> Option<Option<&'static str>> {
        let (_, function) = self.parted.take_if(|&mut (parted, _)| parted == rank)?;
        self.earlier = None;
        Some(function)
    }
}
