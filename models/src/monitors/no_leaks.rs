//! `no-leaks`

use rankfall_sim::Dense;

use crate::{Breach, Outcome, Rank, Resource, Verdict, Vocabulary};

pub struct Balances {
    /// They wrap, so that giving back too much shows too.
    held: Dense<Rank, [u64; Resource::ALL.len()]>,
    leak: Option<(Rank, Resource, u64)>,
}

impl Balances {
    pub fn new(ranks: usize) -> Self {
        Self { held: Dense::from_fn(ranks, |_| Default::default()), leak: None }
    }

    #[inline]
    pub fn add(&mut self, rank: Rank, resource: Resource, amount: u64) {
        let held = &mut self.held[rank][resource as usize];
        *held = held.wrapping_add(amount);
    }

    pub fn settle(&mut self, rank: Rank) {
        let left = Resource::ALL.iter().zip(self.held[rank]).find(|&(_, held)| held != 0);
        self.leak = self.leak.or(left.map(|(&resource, held)| (rank, resource, held)));
    }

    pub fn verdict(&self, outcome: Outcome) -> Verdict {
        if outcome != Outcome::Completed {
            return Verdict::NotApplicable;
        }
        Verdict::held_unless(self.leak.map(|(rank, resource, held)| match held.cast_signed() {
            ..0 => Breach::ReleasedTooMuch { rank, resource },
            _ => Breach::Leaked { rank, resource, amount: held },
        }))
    }
}
