//! `no-leaks`

use crate::tally::Tally;
use crate::{Breach, Outcome, Rank, Resource, Verdict, Vocabulary};

pub struct Balances {
    /// They wrap, so that giving back too much shows too.
    held: Tally,
    leak: Option<(Rank, Resource, u64)>,
}

impl Balances {
    pub fn new(ranks: usize) -> Self {
        Self { held: Tally::new(ranks), leak: None }
    }

    #[inline]
    pub fn add(&mut self, rank: Rank, resource: Resource, amount: u64) {
        let held = &mut self.held[(rank, resource)];
        *held = held.wrapping_add(amount);
    }

    pub fn settle(&mut self, rank: Rank) {
        let mut all = Resource::ALL.iter().map(|&resource| (rank, resource, self.held[(rank, resource)]));
        self.leak = self.leak.or(all.find(|&(.., held)| held != 0));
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
