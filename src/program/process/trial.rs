//! One run of a program, with the further runs that judging it takes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use rankfall_models::faults::{FaultKind, Trigger};
use rankfall_models::spec::Spec;
use rankfall_models::{
    Budget, Choices, CutShort, Extras, History, Inputs, Outcome, Program, Rank, Recorder, Verdicts,
};
use rankfall_stacks::{Conduct, Model, Processes, Run};

use super::driver::Driver;
use super::hosts::Lease;
use super::listener::Printed;
use super::trace::Trace;
use super::wishes::{Remains, Wishes};
use super::{Launch, Runner, locked, verdicts};
use crate::program::{Place, Rules};

/// A job waits in the queue for so many seconds before it runs again.
const QUEUE_TIME: u64 = 60;
/// A run that does not repeat is made so often, at most, to catch it at it.
const MOST_REPEATS: usize = 8;
const MOST_REFERENCES: usize = 16;

pub type Results = BTreeMap<Rank, Printed>;

pub struct Trials {
    runner: Arc<Runner>,
    /// For the runs that are made in a scratch folder, wherever the others are.
    aside: Arc<Runner>,
    launch: Arc<Launch>,
    rules: Rules,
    /// What a plain run printed, by its seed, if it completed.
    references: Mutex<BTreeMap<u64, Option<Arc<Results>>>>,
}

/// All but the inputs and the wishes of a run.
#[derive(Clone, Copy)]
struct Setting<'a> {
    model: &'a Model,
    budget: Budget,
    runner: &'a Arc<Runner>,
}

impl Trials {
    pub fn new(runner: Arc<Runner>, launch: Launch, rules: Rules) -> Self {
        let aside = match runner.place {
            Place::Scratch => runner.clone(),
            _ => Arc::new(Runner::new(Place::Scratch, runner.patience, runner.parts.clone())),
        };
        Self { runner, aside, launch: Arc::new(launch), rules, references: Mutex::default() }
    }

    /// With a lease, the run follows another in its folder.
    fn once(
        &self,
        Setting { model, budget, runner }: Setting,
        inputs: Inputs,
        (wishes, lease): (Wishes, Option<Lease>),
        recorder: Option<Recorder<'_>>,
    ) -> Result<(Run, Remains), CutShort> {
        let forbids_reruns =
            runner.place != Place::Scratch || wishes.keeps_folder || wishes.debugged.is_some();
        let first = Driver::new(lease.map_or_else(|| runner.lease(&self.launch), Ok), model, inputs, wishes);
        let (remains, first) = (first.remains(), Cell::new(Some(first)));
        let again = || Driver::new(runner.lease(&self.launch), model, inputs, Wishes::default());
        let make = |_: &Spec, _| -> Box<dyn Program> { Box::new(first.take().unwrap_or_else(again)) };
        let run = model.simulate(
            inputs,
            budget,
            Extras { program: Some(&make), carrier: None, recorder, forbids_reruns },
        )?;
        Ok((run, remains.take()))
    }

    fn listening(&self) -> Wishes {
        Wishes { listens: true, result: self.rules.result.clone(), ..Wishes::default() }
    }

    fn reference(&self, setting: Setting, seed: u64) -> Result<Option<Arc<Results>>, CutShort> {
        if let Some(known) = locked(&self.references).get(&seed) {
            return Ok(known.clone());
        }
        let inputs = Inputs { seed, faults: &[], choices: &Choices::default() };
        let (run, remains) = self.once(setting, inputs, (self.listening(), None), None)?;
        let (results, mut known) = (
            (run.outcome == Outcome::Completed).then(|| Arc::new(remains.printed)),
            locked(&self.references),
        );
        if known.len() == MOST_REFERENCES {
            known.pop_last();
        }
        Ok(known.entry(seed).or_insert(results).clone())
    }

    fn restart(
        &self,
        setting: Setting,
        inputs: Inputs,
        recorder: Option<Recorder<'_>>,
    ) -> Result<Run, CutShort> {
        let healthy = self.reference(setting, inputs.seed)?;
        let wishes = Wishes { keeps_folder: true, ..self.listening() };
        let (mut killed, mut first) = self.once(setting, inputs, (wishes, None), recorder)?;
        let mut breach = None;
        if let Some((healthy, lease)) = healthy.zip(first.lease.take()).filter(|_| killed.unfired.is_empty())
        {
            let later = killed.time.0 / 1_000_000_000 + QUEUE_TIME;
            let wishes = Wishes { later, debugged: self.runner.debugged, ..self.listening() };
            let (again, second) =
                self.once(setting, Inputs { faults: &[], ..inputs }, (wishes, Some(lease)), None)?;
            breach = Some(verdicts::of_restart((&killed, &first), (&again, &second), &healthy));
        }
        verdicts::give_restart(&mut killed, breach);
        Ok(killed)
    }
}

impl Processes for Trials {
    fn run(
        &self,
        model: &Model,
        inputs: Inputs,
        budget: Budget,
        recorder: Option<Recorder<'_>>,
    ) -> Result<(History, Verdicts<String>, Conduct), CutShort> {
        let aside = Setting { model, budget, runner: &self.aside };
        let is_at_a_call = |trigger| matches!(trigger, Trigger::Call { .. } | Trigger::Writing { .. });
        let last = inputs.faults.last().filter(|_| self.rules.restarts);
        if last.is_some_and(|fault| fault.effect.kind() == FaultKind::Kill && is_at_a_call(fault.trigger)) {
            return self.restart(aside, inputs, recorder).map(Run::into_parts);
        }
        let is_varied = self.may_run_again() || *inputs.choices != Choices::default();
        let compares = self.rules.result.is_some() && inputs.faults.is_empty() && is_varied;
        let reference = if compares { self.reference(aside, inputs.seed)? } else { None };
        let wishes = Wishes {
            follows_files: self.rules.restarts && inputs.faults.is_empty(),
            debugged: self.runner.debugged,
            ..if compares { self.listening() } else { Wishes::default() }
        };
        let setting = if compares { aside } else { Setting { runner: &self.runner, ..aside } };
        let (mut run, remains) = self.once(setting, inputs, (wishes, None), recorder)?;
        verdicts::give(&mut run, remains, reference.as_deref(), &self.rules.allowed);
        Ok(run.into_parts())
    }

    fn last_line(&self, model: &Model, inputs: Inputs, budget: Budget, rank: Rank) -> Option<String> {
        let ran =
            self.once(Setting { model, budget, runner: &self.aside }, inputs, (self.listening(), None), None);
        ran.ok()?.1.printed.remove(&rank)?.last
    }

    fn first_difference(&self, model: &Model, inputs: Inputs, budget: Budget) -> Option<String> {
        let (setting, mut trace) = (Setting { model, budget, runner: &self.aside }, Trace::default());
        for _ in 0..MOST_REPEATS {
            let wishes = Wishes { trace: Some(trace), ..Wishes::default() };
            let (_, remains) = self.once(setting, inputs, (wishes, None), None).ok()?;
            if remains.difference.is_some() {
                return remains.difference;
            }
            trace = Trace::after(remains.trace?);
        }
        None
    }

    fn may_run_again(&self) -> bool {
        self.runner.place == Place::Scratch
    }
}
