//! `legal-transitions`

use rankfall_sim::Dense;

use crate::{Action, Breach, Rank, Transition, Transitions, Verdict};

pub struct Watch {
    pub seen: Transitions,
    is_dead: Dense<Rank, bool>,
    has_any_died: bool,
    after_death: Option<Breach>,
}

impl Watch {
    pub fn new(ranks: usize) -> Self {
        Self {
            seen: Transitions::default(),
            is_dead: Dense::from_fn(ranks, |_| false),
            has_any_died: false,
            after_death: None,
        }
    }

    #[inline]
    pub fn moved(&mut self, transition: Transition) {
        self.seen.insert(transition);
    }

    pub fn died(&mut self, rank: Rank) {
        (self.is_dead[rank], self.has_any_died) = (true, true);
    }

    #[inline(always)]
    pub fn acted(&mut self, rank: Rank, action: Action) {
        if self.has_any_died {
            self.check_alive(rank, action);
        }
    }

    #[inline(never)]
    fn check_alive(&mut self, rank: Rank, action: Action) {
        if self.is_dead[rank] {
            self.after_death.get_or_insert(Breach::ActedAfterDeath(rank, action));
        }
    }

    pub fn verdict(&self, legal: Transitions) -> Verdict {
        let illegal = self.seen.without(legal).iter().next();
        Verdict::held_unless(illegal.map(Breach::IllegalTransition).or(self.after_death.clone()))
    }
}
