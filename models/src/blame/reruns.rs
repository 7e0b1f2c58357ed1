//! The same job and seed, with only some of its faults.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rankfall_sim::{CauseId, Dense};

use super::likeness::{inferred, is_like, twin};
use crate::faults::{Fault, Trigger};
use crate::wait_graph::WaitGraph;
use crate::world::simulate;
use crate::{
    Budget, CarrierMaker, Extras, FaultId, History, Inputs, Observation, Outcome, ProgramMaker, Rank,
    Recorder, Setup,
};

pub struct Reruns<'j, 'a> {
    pub setup: &'j Setup,
    pub inputs: Inputs<'j>,
    pub budget: Budget,
    pub program: Option<ProgramMaker<'a>>,
    pub carrier: Option<CarrierMaker<'a>>,
    pub are_forbidden: bool,
    /// The cause and several properties ask for the same ones.
    pub made: RefCell<BTreeMap<Vec<FaultId>, Option<Rc<History>>>>,
}

impl Reruns<'_, '_> {
    /// Its cause is unconfirmed. `None` if the job was still going when its budget ran out, or may not run again.
    pub fn with(&self, faults: &[FaultId]) -> Option<Rc<History>> {
        let mut faults = faults.to_vec();
        faults.sort_unstable();
        let mut made = self.made.borrow_mut();
        made.entry(faults).or_insert_with_key(|faults| self.simulate(faults, None).map(Rc::new)).clone()
    }

    /// Whether these faults alone fail the job in the way that `run` failed.
    pub fn fails_alike(&self, run: &History, faults: &[FaultId]) -> bool {
        use Outcome::*;
        let Some(other) = self.with(faults) else { return false };
        let has_its_root = |cause: CauseId| {
            let root = other.last.map(|last| &other.causes[other.causes[last].root].what);
            root.is_some_and(|root| is_like(&run.causes[run.causes[cause].root].what, root))
        };
        let shares_a_link = || inferred(run).into_iter().any(|link| twin(run, link, &other).is_some());
        match (run.outcome, other.outcome) {
            (Aborted, Aborted) => run.last.is_some_and(has_its_root) || shares_a_link(),
            (Hung | TimedOut, Hung) | (TimedOut, TimedOut) if other.last.is_some() => {
                run.waits.obstacles.iter().copied().any(has_its_root) || shares_a_link()
            }
            (Hung | TimedOut, Hung) => {
                !run.waits.cycle.is_empty() || self.has_its_deadlock(run, &other, faults)
            }
            // A job that runs out of time anyway may still have been held up.
            (TimedOut, TimedOut) => {
                run.waits.obstructed.is_empty() || run.stats.messages == other.stats.messages
            }
            _ => false,
        }
    }

    /// Whether the ranks that deadlock in `other`, which has `faults`, have come to the same calls in `run`.
    fn has_its_deadlock(&self, run: &History, other: &History, faults: &[FaultId]) -> bool {
        let cycle = &other.waits.cycle;
        let [here, there] = [run, other].map(|it| WaitGraph::new(&it.waits));
        let call = |graph: &WaitGraph, rank| graph.waiter(rank).map(|waiter| waiter.call);
        let have_come_as_far = || {
            let fired: Vec<FaultId> = run.fired().map(|(fault, _)| fault).collect();
            let counts = self.traffic(&fired).zip(self.traffic(faults));
            counts.is_some_and(|(here, there)| cycle.iter().all(|&rank| here[rank] == there[rank]))
        };
        cycle.iter().all(|&rank| call(&here, rank) == call(&there, rank))
            && (run.stats.messages == other.stats.messages || !cycle.is_empty() && have_come_as_far())
    }

    /// How many messages each rank sends and receives.
    fn traffic(&self, faults: &[FaultId]) -> Option<Dense<Rank, u64>> {
        let mut counts = Dense::from_fn(self.setup.spec.job.ranks as usize, |_| 0);
        let mut count = |_, observation: &Observation| match observation {
            Observation::Sent(envelope) => counts[envelope.from] += 1,
            Observation::Received { envelope, .. } => counts[envelope.to] += 1,
            _ => {}
        };
        self.simulate(faults, Some(&mut count))?;
        Some(counts)
    }

    /// The others stay in the plan and never fire, so that each fault keeps its number.
    fn simulate(&self, faults: &[FaultId], recorder: Option<Recorder>) -> Option<History> {
        if self.are_forbidden {
            return None;
        }
        let mut plan: Vec<Fault> = self
            .inputs
            .faults
            .iter()
            .map(|fault| Fault { trigger: Trigger::Never, ..fault.clone() })
            .collect();
        for &FaultId(id) in faults {
            plan[id as usize].trigger = self.inputs.faults[id as usize].trigger;
        }
        let extras = Extras { program: self.program, carrier: self.carrier, recorder, forbids_reruns: false };
        simulate(self.setup, Inputs { faults: &plan, ..self.inputs }, self.budget, extras)
            .ok()
            .map(|(run, _)| run)
    }
}
