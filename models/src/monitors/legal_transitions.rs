//! `legal-transitions`

use rankfall_sim::Dense;

use super::held_unless;
use crate::{Rank, Transition, Transitions, Verdict};

pub struct Watch {
    pub seen: Transitions,
    is_dead: Dense<Rank, bool>,
    ghost: Option<(Rank, &'static str)>,
}

impl Watch {
    pub fn new(ranks: usize) -> Self {
        Self { seen: Transitions::default(), is_dead: Dense::from_fn(ranks, |_| false), ghost: None }
    }

    #[inline]
    pub fn moved(&mut self, transition: Transition) {
        self.seen.insert(transition);
    }

    pub fn died(&mut self, rank: Rank) {
        self.is_dead[rank] = true;
    }

    #[inline]
    pub fn acted(&mut self, rank: Rank, deed: &'static str) {
        if self.is_dead[rank] {
            self.ghost.get_or_insert((rank, deed));
        }
    }

    pub fn verdict(&self, legal: Transitions) -> Verdict {
        let illegal = self.seen.without(legal).iter().next();
        let moved =
            illegal.map(|transition| format!("A machine made a move that its table lacks ({transition})."));
        held_unless(moved.or(self.ghost.map(|(rank, deed)| format!("Rank {rank} {deed} after its death."))))
    }
}
