//! How each rank is doing over time: healthy, unaware, blocked, dead and so on.
//!
//! Whether a wait is an ordinary one shows only when it ends, so a rank's past is settled a little late.

use std::collections::BTreeMap;

use rankfall_models::{Machine, Observation, Outcome, Rank, Subject, Transition};
use rankfall_sim::{Dense, Span, Time};
use rankfall_stacks::{Run, Scene};
use serde::Serialize;

use super::focus::Focus;
use super::recording::moments;
use super::thinned::Moments;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Unstarted,
    Healthy,
    /// Something has gone wrong, and the rank carries on.
    Unaware,
    /// In a wait that fails, never ends, or lasts [`LONG_WAIT`] while something is wrong.
    Blocked,
    /// Its library has met an error.
    Alerted,
    Stopped,
    Dying,
    Dead,
    Finished,
}

/// Half of TCP's first retransmission timeout.
const LONG_WAIT: Span = Span::millis(100);
/// Past so many changes, a rank in focus no longer shows the long waits that end well.
const MOST_CHANGES: usize = 200;

#[derive(Serialize)]
pub struct Change {
    from: u64,
    condition: Condition,
}

/// How many ranks out of focus are in each condition, from a time on.
#[derive(Serialize)]
pub struct Count {
    from: u64,
    counts: BTreeMap<Condition, i64>,
}

pub struct Conditions<'r> {
    run: &'r Run,
    /// From the first thing that went wrong, to when a job that completes is over it.
    trouble: std::ops::Range<Time>,
    moments: Moments,
    lives: Dense<Rank, Life>,
    changes: BTreeMap<Rank, Vec<Change>>,
    /// What the counts gain at each time.
    census: BTreeMap<(Time, Condition), i64>,
}

#[derive(Clone, Copy)]
struct Life {
    /// `Healthy` stands for any process that runs.
    process: Condition,
    settled_until: Time,
    /// The condition just before `settled_until`.
    last: Option<Condition>,
    wait: Option<Wait>,
    alerted: Time,
    /// When its latest call began, by its own clock, which may be a little ahead of the world's.
    called: Time,
}

#[derive(Clone, Copy)]
struct Wait {
    since: Time,
    /// `MPI_Init` and `MPI_Finalize` are slow even when all is well.
    is_slow: bool,
}

impl<'r> Conditions<'r> {
    pub fn new(run: &'r Run, focus: &Focus) -> Self {
        let newborn = Life {
            process: Condition::Unstarted,
            settled_until: Time::LAUNCH,
            last: None,
            wait: None,
            alerted: Time::NEVER,
            called: Time::LAUNCH,
        };
        let mut lives = Dense::from_fn(run.model.spec().job.ranks as usize, |_| newborn);
        let (mut first, mut last) = (Time::NEVER, Time::LAUNCH);
        // The launcher's exit is a link too, and no trouble.
        for link in run.links().filter(|link| link.time < run.time) {
            (first, last) = (first.min(link.time), last.max(link.time + Span(1)));
        }
        for link in run.links().filter(|link| link.scene == Scene::Library) {
            if let Some(rank) = link.rank {
                let life: &mut Life = &mut lives[rank];
                life.alerted = life.alerted.min(link.time);
            }
        }
        let start = run.cause().map_or(first, |cause| cause.time);
        Self {
            run,
            trouble: start..if run.outcome == Outcome::Completed { last } else { Time::NEVER },
            moments: moments(run),
            lives,
            changes: focus.iter().map(|&rank| (rank, Vec::new())).collect(),
            census: BTreeMap::new(),
        }
    }

    pub fn observe(&mut self, now: Time, observation: &Observation) {
        match *observation {
            Observation::Moved(Subject::Rank(rank), Transition { machine, to, .. }) => {
                match (machine, machine.table().states[usize::from(to)]) {
                    (Machine::Process, "Running") => self.turn(rank, now, Condition::Healthy),
                    (Machine::Process, "Stopped") => self.turn(rank, now, Condition::Stopped),
                    (Machine::Process, "Exiting") => self.turn(rank, now, Condition::Dying),
                    (Machine::Process, _) => self.turn(rank, now, Condition::Dead),
                    (Machine::Rank, "Waiting") => self.start_wait(rank, now, false),
                    (Machine::Rank, "Initializing" | "Finalizing") => self.start_wait(rank, now, true),
                    (Machine::Rank, _) => self.end_wait(rank, now),
                    _ => {}
                }
            }
            Observation::Called { rank, at, .. } => self.lives[rank].called = at,
            Observation::Finalized(rank) => self.turn(rank, now, Condition::Finished),
            Observation::Fired { heals: Some(heals), .. } => self.trouble.end = self.trouble.end.max(heals),
            _ => {}
        }
    }

    fn start_wait(&mut self, rank: Rank, now: Time, is_slow: bool) {
        let since = now.max(self.lives[rank].called).min(self.run.time);
        self.lives[rank].wait = Some(Wait { since, is_slow });
    }

    fn end_wait(&mut self, rank: Rank, now: Time) {
        let life = &mut self.lives[rank];
        let Some(wait) = life.wait.take() else { return };
        let since = wait.since.max(self.trouble.start);
        let has_failed = !wait.is_slow && wait.since < life.alerted && life.alerted <= now;
        let is_long = !wait.is_slow && now - since >= LONG_WAIT && since <= self.trouble.end;
        if has_failed || is_long && self.changes.get(&rank).is_none_or(|changes| changes.len() < MOST_CHANGES)
        {
            self.block(rank, since, now);
        }
    }

    fn turn(&mut self, rank: Rank, now: Time, process: Condition) {
        let life = self.lives[rank];
        if life.process == Condition::Finished {
            return;
        }
        if let Some(wait) = life.wait.filter(|_| life.alerted > now) {
            self.block(rank, wait.since.max(self.trouble.start), now);
        }
        self.settle(rank, now);
        self.lives[rank].process = process;
    }

    fn block(&mut self, rank: Rank, since: Time, until: Time) {
        if self.lives[rank].process == Condition::Healthy && since < until {
            self.settle(rank, since);
            self.spend(rank, Condition::Blocked, until);
        }
    }

    /// The rank has not been blocked since it was last settled.
    fn settle(&mut self, rank: Rank, until: Time) {
        let Life { process, alerted, .. } = self.lives[rank];
        if process == Condition::Healthy {
            let over = self.trouble.end.min(until);
            self.spend(rank, Condition::Healthy, self.trouble.start.min(alerted).min(until));
            self.spend(rank, Condition::Unaware, alerted.min(over));
            self.spend(rank, Condition::Alerted, over);
        }
        self.spend(rank, process, until);
    }

    fn spend(&mut self, rank: Rank, condition: Condition, until: Time) {
        let life = &mut self.lives[rank];
        if until <= life.settled_until {
            return;
        }
        let from = std::mem::replace(&mut life.settled_until, until);
        let before = life.last.replace(condition);
        if before == Some(condition) {
            return;
        }
        if let Some(changes) = self.changes.get_mut(&rank) {
            return changes.push(Change { from: from.0, condition });
        }
        let time = self.moments.round_up(from).min(self.run.time.max(from));
        for (condition, gain) in [(condition, 1)].into_iter().chain(before.map(|before| (before, -1))) {
            *self.census.entry((time, condition)).or_default() += gain;
        }
    }

    /// The changes of each rank in focus, and a census of the rest.
    pub fn finish(mut self) -> (BTreeMap<Rank, Vec<Change>>, Vec<Count>) {
        for rank in self.lives.ids() {
            match (self.lives[rank].wait, self.run.outcome) {
                // A deadlock is found only at the end, long after its ranks were blocked.
                (Some(wait), Outcome::Hung) if self.trouble.start >= self.run.time => {
                    self.block(rank, wait.since, Time::NEVER);
                }
                (Some(wait), _) => self.block(rank, wait.since.max(self.trouble.start), Time::NEVER),
                (None, _) => {}
            }
            self.settle(rank, Time::NEVER);
        }
        let mut counts = BTreeMap::new();
        let mut census = Vec::<Count>::new();
        for ((time, condition), gain) in self.census {
            *counts.entry(condition).or_default() += gain;
            counts.retain(|_, count| *count != 0);
            census.pop_if(|last| last.from == time.0);
            census.push(Count { from: time.0, counts: counts.clone() });
        }
        (self.changes, census)
    }
}
