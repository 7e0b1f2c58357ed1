//! What is watched while a job runs, one property to a file. A monitor sees only observations.

mod delivery;
mod intact;
mod legal_transitions;
mod no_leaks;
mod progress;
#[cfg(test)]
mod tests;
mod unmatched;

use rankfall_sim::Time;

use crate::event::MessageId;
use crate::spec::Spec;
use crate::{Action, FaultId, Observation, Rank, Transitions};

pub struct Monitors {
    pub delivery: delivery::Ledger,
    pub intact: intact::Watch,
    pub transitions: legal_transitions::Watch,
    pub leaks: no_leaks::Balances,
    pub progress: progress::Progress,
    pub last_death: Option<(Rank, Time)>,
    pub is_split: bool,
    pub has_bootstrapped: bool,
    pub fired: Vec<Fired>,
}

#[derive(Clone, Copy)]
pub struct Fired {
    pub id: FaultId,
    pub at: Time,
    pub heals: Option<Time>,
    pub after_bootstrap: bool,
}

impl Monitors {
    pub fn new(spec: &Spec) -> Self {
        Self::sized(spec.job.ranks as usize, spec.deadline)
    }

    fn sized(ranks: usize, deadline: rankfall_sim::Span) -> Self {
        Self {
            delivery: delivery::Ledger::new(ranks),
            intact: intact::Watch::default(),
            transitions: legal_transitions::Watch::new(ranks),
            leaks: no_leaks::Balances::new(ranks),
            progress: progress::Progress::new(deadline),
            last_death: None,
            is_split: false,
            has_bootstrapped: false,
            fired: Vec::new(),
        }
    }

    /// Inlined, so that each caller keeps only the arm for its own observation.
    #[inline(always)]
    pub fn observe(&mut self, now: Time, observation: &Observation) {
        match *observation {
            Observation::Moved(_, transition) => self.transitions.moved(transition),
            Observation::Passed(..) => self.progress.note(now, now),
            Observation::Called { rank, at, .. } => self.called(now, rank, at),
            Observation::Sent(envelope) => {
                self.transitions.acted(envelope.from, Action::Send);
                self.delivery.sent(&envelope);
            }
            Observation::Matched { envelope, wanted } => {
                self.transitions.acted(envelope.to, Action::Match);
                self.delivery.matched(&envelope, wanted);
            }
            Observation::Placed { slot, serial, piece, at } => self.intact.placed(slot, serial, piece, at),
            Observation::Received { envelope, slot } => self.intact.received(&envelope, slot),
            Observation::Redelivered { to, .. } => self.delivery.redelivered(to),
            Observation::Acquired(rank, resource, amount) => self.leaks.add(rank, resource, amount),
            Observation::Released(rank, resource, amount) => {
                self.leaks.add(rank, resource, amount.wrapping_neg())
            }
            Observation::Alone(_) => self.is_split = true,
            Observation::Finalized(rank) => self.leaks.settle(rank),
            Observation::Died(rank) => {
                self.transitions.died(rank);
                self.progress.note(now, now);
                self.last_death = Some((rank, now));
            }
            Observation::BusyUntil(time) => self.progress.note(now, time),
            Observation::Fired { fault: id, heals } => {
                self.progress.fault(now, heals);
                self.fired.push(Fired { id, at: now, heals, after_bootstrap: self.has_bootstrapped });
            }
            Observation::Chose(..) | Observation::Within(..) => {}
            Observation::Bootstrapped => self.has_bootstrapped = true,
        }
    }

    #[inline(always)]
    pub fn called(&mut self, now: Time, rank: Rank, at: Time) {
        self.transitions.acted(rank, Action::Call);
        self.progress.note(now, at);
    }

    #[inline(always)]
    pub fn prefetch(&self, rank: Rank, message: MessageId) {
        self.delivery.prefetch(rank);
        self.intact.prefetch(message);
    }

    pub fn has_fired(&self, id: FaultId) -> bool {
        self.fired.iter().any(|fired| fired.id == id)
    }

    pub fn transitions(&self) -> Transitions {
        self.transitions.seen
    }
}
