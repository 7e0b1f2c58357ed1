//! `legal-transitions`

use rankfall_sim::Dense;

use crate::{Action, Breach, Rank, Transition, Transitions, Verdict};

pub struct Watch {
    pub seen: Transitions,
    is_dead: Dense<Rank, bool>,
    after_death: Option<Breach>,
}

impl Watch {
    pub fn new(ranks: usize) -> Self {
        Self { seen: Transitions::default(), is_dead: Dense::from_fn(ranks, |_| false), after_death: None }
    }

    #[inline]
    pub fn moved(&mut self, transition: Transition) {
        self.seen.insert(transition);
    }

    pub fn died(&mut self, rank: Rank) {
        self.is_dead[rank] = true;
    }

    #[inline]
    pub fn acted(&mut self, rank: Rank, action: Action) {
        if self.is_dead[rank] {
            self.after_death.get_or_insert(Breach::ActedAfterDeath(rank, action));
        }
    }

    pub fn verdict(&self, legal: Transitions) -> Verdict {
        let illegal = self.seen.without(legal).iter().next();
        Verdict::held_unless(illegal.map(Breach::IllegalTransition).or(self.after_death.clone()))
    }
}
