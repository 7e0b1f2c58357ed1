//! A run's result, for a program ([`json`]) and for a person ([`story`]).

mod choices;
mod fold;
mod json;
pub(crate) mod page;
mod story;

use std::fmt;
use std::time::Duration;

use rankfall_models::{Property, Verdict, Vocabulary, Waiter};
use rankfall_stacks::{CallSite, Run};

pub(crate) use self::choices::{Answered, Answers, general_sentences};
use self::page::Page;
pub(crate) use self::{json::FORMAT as JSON_FORMAT, json::call as call_json, story::Detail};
use crate::program::{Notes, Record};
use crate::scenario::{Checked, Definition, NO_CAUSE};

/// What happened in one run. It displays as `rankfall run` prints it.
pub struct Report {
    pub(crate) scenario: Definition,
    pub(crate) run: Run,
    pub(crate) notes: Notes,
    pub(crate) answers: Answers,
    /// Of the properties that the user's code adds.
    pub(crate) own_verdicts: Vec<(&'static str, Verdict<String>)>,
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// Every rank finalized, or under ULFM every survivor, and the launcher gave 0.
    Completed,
    /// The launcher ended any other way.
    Aborted,
    /// Nothing but endless retries can happen.
    Hung,
    /// The job was still going at its time limit.
    TimedOut,
}

impl Report {
    pub(crate) fn new(scenario: Definition, run: Run) -> Self {
        Self { scenario, run, notes: Notes::default(), answers: Answers::default(), own_verdicts: Vec::new() }
    }

    /// How each property fared.
    pub(crate) fn verdicts(&self) -> impl Iterator<Item = (&'static str, &Verdict<String>)> {
        let own = self.own_verdicts.iter().map(|(name, verdict)| (*name, verdict));
        self.run.verdicts.iter().map(|(property, verdict)| (property.name(), verdict)).chain(own)
    }

    /// The calls that a broken property of the program's is about, the guilty one first.
    pub(crate) fn calls_behind(&self, property: &str) -> Vec<CallSite> {
        const MOST: usize = 16;
        let Some(property) = Property::from_name(property) else { return Vec::new() };
        let waits = &self.run.waits;
        let waiting =
            |waiter: &'_ Waiter, rank| CallSite { rank, function: waiter.call, place: waiter.place.clone() };
        let waiter = |rank| {
            waits.waiters.iter().find(|waiter| waiter.ranks.contains(rank)).map(|it| waiting(it, rank))
        };
        let others = waits
            .waiters
            .iter()
            .flat_map(|waiter| waiter.ranks.iter())
            .filter(|rank| !waits.cycle.contains(rank));
        let mut calls: Vec<_> = match property {
            Property::NoDeadlock | Property::NoHang => {
                waits.cycle.iter().copied().chain(others).take(MOST).filter_map(waiter).collect()
            }
            _ => return self.run.conduct.calls.get(&property).cloned().unwrap_or_default(),
        };
        // A rank that has finished is only waiting for the others.
        calls.sort_by_key(|call| call.function == "MPI_Finalize");
        calls
    }

    /// What the same run must give again.
    pub(crate) fn fingerprint(&self) -> (u64, Vec<Verdict<String>>) {
        (
            self.run.digest ^ self.run.conduct.fingerprint,
            self.verdicts().map(|(_, verdict)| verdict.clone()).collect(),
        )
    }

    /// How the job ended.
    pub fn outcome(&self) -> Outcome {
        match self.run.outcome {
            rankfall_models::Outcome::Completed => Outcome::Completed,
            rankfall_models::Outcome::Aborted => Outcome::Aborted,
            rankfall_models::Outcome::Hung => Outcome::Hung,
            rankfall_models::Outcome::TimedOut => Outcome::TimedOut,
        }
    }

    /// The launcher's status, unless it never ended or its node was lost.
    pub fn exit(&self) -> Option<u8> {
        self.run.exit
    }

    /// The seed that repeats this run.
    pub fn seed(&self) -> u64 {
        self.run.seed
    }

    /// A hash of every event. Within one release, a scenario and a seed always give the same one.
    pub fn digest(&self) -> u64 {
        self.run.digest
    }

    /// Simulated time from the launch to the end.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.run.time.0)
    }

    /// The lines that the job printed. Past 10,000, the middle is left out.
    pub fn log(&self) -> Vec<String> {
        self.run.log().lines.into_iter().map(|line| line.text).collect()
    }

    /// The kind of the first thing that went wrong, such as `oom-kill`; `rankfall list causes` has them all.
    pub fn cause(&self) -> Option<&'static str> {
        self.run.cause_kind().map(Vocabulary::name)
    }

    /// From the cause to the end, a sentence for each thing that led to the next.
    pub fn chain(&self) -> Vec<String> {
        self.run.chain().into_iter().map(|link| link.text).collect()
    }

    /// The name of each broken property, such as `no-hang`, and a sentence that says how it broke.
    pub fn violations(&self) -> Vec<(&'static str, &str)> {
        let is_only_counted = |property| {
            let is_allowed =
                |checked: &Checked| checked.search.allow.iter().any(|it| it.property == property);
            self.run.conduct.calls.contains_key(&Property::FreesHandles)
                && property == Property::FreesHandles.name()
                && self.scenario.checked().is_ok_and(is_allowed)
        };
        let broken = self.verdicts().filter_map(|(property, verdict)| match verdict {
            _ if is_only_counted(property) => None,
            Verdict::Broken(how) => Some((property, how.as_str())),
            _ => None,
        });
        broken.collect()
    }

    /// Panics with the whole report if a property broke, unless the scenario's `[check]` allows it.
    #[track_caller]
    pub fn assert(&self) {
        let allowed = self.scenario.checked().map_or(&[][..], |checked| &checked.search.allow);
        let is_allowed = |name| allowed.iter().any(|it| it.covers(name, self.cause().unwrap_or(NO_CAUSE)));
        assert!(self.violations().into_iter().all(|(name, _)| is_allowed(name)), "\n{self}");
    }

    /// What the ranks [recorded](crate::Rank::record), in order of time, each with its rank's id.
    ///
    /// # Panics
    ///
    /// If any is not a `T`, since a property that saw no records would hold for no reason. Record an enum to mix them.
    #[track_caller]
    pub fn records<T: 'static>(&self) -> Vec<(usize, &T)> {
        let mut records = Vec::new();
        for Record { rank, value, type_name } in &self.notes.records {
            let Some(value) = value.downcast_ref() else {
                panic!("rank {rank} recorded a value of type {type_name}, not {}", std::any::type_name::<T>())
            };
            records.push((*rank, value));
        }
        records
    }

    /// Everything about the run, as `rankfall run --json` prints it.
    pub fn to_json(&self) -> String {
        format!("{:#}", self.json())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = Page::new(Page::USUAL_WIDTH);
        self.tell(&mut page, Detail::Screen);
        write!(f, "{}", anstream::adapter::strip_str(page.text()))
    }
}

/// As [`Display`](fmt::Display), so that a failed assertion explains the run.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
