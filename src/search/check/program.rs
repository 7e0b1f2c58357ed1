//! The search of a real program, whose runs are dear: the extremes first, then every order if they are few.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::faults::{Effect, Fault, FaultKind, Trigger};
use rankfall_models::{Buffering, Manner, Polls, Rank};
use rankfall_sim::Span;
use rankfall_stacks::Conduct;
use rayon::prelude::*;

use super::choice_space::ChoiceSpace;
use super::decisions::Decisions;
use super::orders::Orders;
use super::random::Random;
use super::survey::Survey;
use super::{Case, Observer, Search, Tally};
use crate::search::workers::Workers;

/// So many runs are made between two looks at what has been found, whatever the number of threads.
const WAVE: u64 = 32;
/// A search that has a finding goes on until it has made so many runs.
const ENOUGH: u64 = 64;
/// Of the kills at one rank's calls of one function, so many of the first and the last are tried before any other.
const FIRST_KILLS: usize = 3;
const MOST_VICTIMS: usize = 16;
const MOST_SLOW: u32 = 8;
const LEAST_LAG: Span = Span::micros(200);
const LONGEST_LAG: Span = Span::secs(60);

/// The runs that differ from the plain one throughout.
pub fn extremes(own: &Case, survey: &Survey, conduct: &Conduct, varies_buffering: bool) -> Vec<Case> {
    let varies_sends = varies_buffering && survey.asks_buffering;
    let manner = own.choices.manner;
    let strict =
        own.with_manner(Manner { synchronizes: manner.synchronizes || conduct.has_collectives, ..manner });
    let polls =
        [Polls::Late, Polls::Early].into_iter().filter(|_| conduct.has_polled && manner.polls.is_none());
    let cases = [
        Some(if varies_sends { strict.with_buffering(Buffering::Zero) } else { strict }),
        varies_sends.then(|| own.with_buffering(Buffering::Infinite)),
    ];
    let cases = cases
        .into_iter()
        .flatten()
        .chain(polls.map(|polls| own.with_manner(Manner { polls: Some(polls), ..manner })));
    cases.filter(|case| case.choices != own.choices).collect()
}

/// What a poll sees and who gets a lock depend on time, so each of some ranks lets the others get as far as they can.
pub fn slow_ranks(own: &Case, conduct: &Conduct) -> Vec<Case> {
    let (ranks, manner) = (own.job.model.spec().job.ranks, own.choices.manner);
    // One lag outlasts the program's own sleeps, and the other lets a sleeper come in between two calls.
    // A loop that keeps time would rightly give up on a rank that is so slow.
    let micros = if conduct.keeps_time { 0 } else { conduct.longest_absence.0 / Span::micros(1).0 };
    let lags =
        BTreeSet::from([2 * micros, micros / 2].map(|lag| Span::micros(lag).clamp(LEAST_LAG, LONGEST_LAG)));
    let some: BTreeSet<_> = (0..MOST_SLOW)
        .map(|nth| nth * ranks / MOST_SLOW)
        .chain([1, ranks - 1])
        .filter(|&rank| rank < ranks)
        .collect();
    let slow = some.into_iter().filter(|_| depends_on_time(conduct) && ranks > 1 && manner.slow.is_none());
    let pairs = slow.flat_map(|rank| lags.iter().rev().map(move |&lag| (Rank(rank), lag)));
    pairs.map(|slow| own.with_manner(Manner { slow: Some(slow), ..manner })).collect()
}

pub fn depends_on_time(conduct: &Conduct) -> bool {
    conduct.has_polled || conduct.has_locked
}

/// How much of what is open a search has tried.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Everything,
    /// Every order of matching, and the extremes of timing.
    Orders,
    /// So many of the kills and slow ranks, of so many.
    Listed(u64, u64),
    Sample,
    UpToAFinding,
}

/// Those that find a file changing come first, since between them the files stay as they are.
pub fn kills(own: &Case, conduct: &Conduct) -> Vec<Case> {
    let function = |trigger| match trigger {
        Trigger::Call { function, .. } => (function, false),
        Trigger::Writing { function, .. } => (function, true),
        _ => ("", false),
    };
    let mut series: BTreeMap<_, Vec<(Rank, Trigger)>> = BTreeMap::new();
    conduct.changes.iter().for_each(|&(rank, trigger)| {
        series.entry((function(trigger), rank)).or_default().push((rank, trigger))
    });
    let (mut ranked, mut random) = (Vec::new(), Random::new(own.seed, 0));
    for ((_, is_tear), kills) in series.iter().map(|(&(key, _), kills)| (key, kills)) {
        // A write is torn in three places.
        let width = if is_tear { 3 } else { 1 };
        for (place, &kill) in kills.iter().enumerate() {
            let is_edge = place < FIRST_KILLS * width || place + width >= kills.len();
            ranked.push((if is_edge { (0, (place % width) as u64) } else { (2, random.seed()) }, kill));
        }
    }
    let step = own.job.model.spec().job.ranks.div_ceil(MOST_VICTIMS as u32);
    for (&(rank, function), &count) in
        conduct.entries.iter().filter(|((rank, _), _)| rank.0.is_multiple_of(step))
    {
        ranked.extend(
            [1, count.div_ceil(2), count].map(|nth| ((1, 0), (rank, Trigger::Call { function, nth }))),
        );
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    let (mut seen, kill) = (BTreeSet::new(), Fault::new(Effect::new(FaultKind::Kill)));
    let distinct = ranked.into_iter().map(|(_, kill)| kill).filter(|&kill| seen.insert(kill));
    distinct.map(|(rank, trigger)| own.and(Fault { rank, trigger, ..kill.clone() })).collect()
}

impl Search {
    /// The runs that it lists as it goes keep their numbers, by which the findings are then shrunk.
    pub(super) fn explore(&mut self, workers: &Workers, observer: &dyn Observer) -> Tally {
        let (most, further) = (self.most_runs, self.listed.split_off(self.roots));
        // The orders leave up to half of the runs to the slow ranks and the kills.
        let share = most as usize - further.len().min(most as usize / 2);
        let (mut orders, mut tally) =
            (Orders::new(&std::mem::take(&mut self.listed), share), Tally::default());
        loop {
            let wave = if tally.runs == 0 { 1 } else { WAVE.min(most - tally.runs) };
            let branches = orders.take(if self.is_over(&tally, observer) { 0 } else { wave as usize });
            if branches.is_empty() {
                break;
            }
            let first = self.listed.len() as u64;
            self.listed.extend(branches.iter().map(|branch| branch.case.clone()));
            let numbers = (first..self.listed.len() as u64).into_par_iter();
            let ran: Vec<_> = workers
                .install(|| numbers.map(|number| self.survey_one(number, workers, observer)).collect());
            for (branch, (more, decisions)) in branches.into_iter().zip(ran) {
                tally = tally.merged(more);
                match decisions {
                    Some(decisions) => orders.grow(branch, &decisions),
                    None => orders.give_up(),
                }
            }
            if self.is_over(&tally, observer) && !orders.take(1).is_empty() {
                orders.give_up();
            }
        }
        let (first, mut next) = (self.listed.len() as u64, self.listed.len() as u64);
        self.listed.extend(further);
        if !orders.is_complete() && !self.is_over(&tally, observer) {
            let open = |budget| ChoiceSpace::new(&self.own, self.survey(), self.varies_buffering, budget);
            self.choices =
                workers.within(&self.own.job.model, open).unwrap_or_else(|_| ChoiceSpace::closed(&self.own));
        }
        self.runs = self.planned_runs();
        while next < self.runs && !self.is_over(&tally, observer) {
            let wave = next..self.runs.min(next + WAVE);
            next = wave.end;
            tally = tally.merged(self.run(wave, workers, observer));
        }
        let listed = self.listed.len() as u64;
        self.reach = match (orders.is_complete(), tally.runs >= listed) {
            (true, true) if self.depends_on_time => Reach::Orders,
            (true, true) => Reach::Everything,
            _ if self.first_failure(&tally).is_some() => Reach::UpToAFinding,
            (true, false) => Reach::Listed(tally.runs.saturating_sub(first), listed - first),
            (false, _) => Reach::Sample,
        };
        self.runs = match observer.stops_search() {
            true if !orders.is_complete() => most.max(tally.runs + 1),
            true => self.runs,
            false => tally.runs,
        };
        tally
    }

    /// What breaks in the plain run would hide all else.
    fn is_over(&self, tally: &Tally, observer: &dyn Observer) -> bool {
        let first_failure = self.first_failure(tally).filter(|&first| first == 0 || tally.runs >= ENOUGH);
        tally.runs > 0 && (first_failure.is_some() || observer.stops_search() || observer.is_out_of_time())
    }

    /// With no decisions if the run was not made, or not to its end.
    fn survey_one(
        &self,
        number: u64,
        workers: &Workers,
        observer: &dyn Observer,
    ) -> (Tally, Option<Decisions>) {
        let (mut tally, mut decided) = (Tally::default(), None);
        if number < self.roots as u64 || !observer.is_out_of_time() && !observer.stops_search() {
            self.run_one(number, workers, &mut tally, |budget| {
                let case = self.case(number, budget)?;
                let (decisions, report) = Decisions::all(&case, budget)?;
                decided = Some(decisions);
                if number == 0 || case.may_be_judged_by(&report) {
                    Ok((case, report))
                } else {
                    case.run_as_granted(budget)
                }
            });
            observer.ran();
        }
        (tally, decided)
    }
}
