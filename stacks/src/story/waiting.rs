//! Who waits for whom in a job that does not end.

use std::collections::BTreeMap;

use super::{Phrase, Run, at, capitalized};
use rankfall_models::{End, Need, Outcome, Rank, RankSet, WaitGraph, Waiter};

/// Ranks that wait alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub ranks: RankSet,
    /// Such as `MPI_Recv`. The launcher's own waits are `launch`, for ranks that have not started, and `launcher`.
    pub call: &'static str,
    /// Such as `solver.c:31`.
    pub place: Option<String>,
    /// Empty when they wait for any rank, or for the launcher.
    pub peers: RankSet,
    pub text: String,
}

/// How the names of the calls that do not block begin.
const POLLS: [&str; 5] = ["MPI_Test", "MPI_Iprobe", "MPI_Improbe", "MPI_Request_get_status", "MPI_Win_test"];
/// Past this many groups, they are merged by call.
const MOST_GROUPS: usize = 12;
/// Of a longer cycle, so many waits are told, and the one that closes it.
const MOST_OF_A_CYCLE: usize = 3;

impl Run {
    /// Those that wait for a rank that has ended come first, and the launcher comes last.
    pub fn waiting(&self) -> Vec<Wait> {
        let (for_ended, rest): (Vec<&Waiter>, Vec<&Waiter>) =
            self.waits.waiters.iter().partition(|waiter| self.ended(&waiter.peers).next().is_some());
        let mut waits = self.shortened(for_ended);
        if rest.len() > MOST_GROUPS {
            waits.extend(self.told_from_the_cause(rest));
        } else {
            waits.extend(self.shortened(rest));
        }
        waits.extend(self.waits_of_launcher(waits.is_empty()));
        waits
    }

    /// How the program deadlocks.
    pub(super) fn deadlock(&self) -> String {
        let left = self.last.and_then(|last| self.causes[self.causes[last].root].what.rank(&self.plan));
        let how = match left {
            Some(rank) => {
                return format!(
                    "The job waits for rank {rank}, which has left without calling MPI_Finalize."
                );
            }
            None if self.waits.cycle.is_empty() => "The job waits for ever, with no fault to blame.".into(),
            None => self.cycle(),
        };
        match self.waits.waiters.iter().find(|waiter| POLLS.iter().any(|name| waiter.call.starts_with(name)))
        {
            Some(Waiter { call, .. }) => format!(
                "{how} The loop of {call} is taken for a wait; if it would end by itself, raise `check.deadline`."
            ),
            None => how,
        }
    }

    /// `Rank 0 waits in MPI_Recv for rank 1, and rank 1 for rank 0, since 0.198219 s.`
    fn cycle(&self) -> String {
        let (cycle, graph) = (&self.waits.cycle, WaitGraph::new(&self.waits));
        let skipped = if cycle.len() > MOST_OF_A_CYCLE + 2 { MOST_OF_A_CYCLE..cycle.len() - 1 } else { 0..0 };
        let (mut text, mut last_call) = (String::new(), String::new());
        for (place, &rank) in cycle.iter().enumerate().filter(|(place, _)| !skipped.contains(place)) {
            let Some(waiter) = graph.waiter(rank) else { continue };
            let next = cycle[(place + 1) % cycle.len()];
            let (joint, verb) = match place {
                0 => ("", " waits"),
                _ if place == skipped.end => (", and so on to ", ""),
                _ if place + 1 == cycle.len() => (", and ", ""),
                _ => (", ", ""),
            };
            let this_call = format!(" in {}{}", waiter.call, at(waiter.place.as_deref()));
            let call = if this_call == last_call { "" } else { &this_call };
            let whom = match waiter.peers.contains(next) {
                true if next == rank => "itself".into(),
                true => format!("rank {next}"),
                false => "any rank".into(),
            };
            text += &format!("{joint}rank {rank}{verb}{call} for {whom}");
            last_call = this_call;
        }
        let size =
            if skipped.is_empty() { String::new() } else { format!(": a cycle of {} ranks", cycle.len()) };
        let since = self.last.map_or(self.time, |last| self.causes[last].time);
        format!("{}{size}, since {since}.", capitalized(&text))
    }

    /// The cycle, or the ranks that wait for what is broken, and then those that only wait behind them.
    fn told_from_the_cause(&self, waiters: Vec<&Waiter>) -> Vec<Wait> {
        let cycle: RankSet = self.waits.cycle.iter().copied().filter(|_| self.is_deadlocked()).collect();
        if cycle.len() <= MOST_GROUPS {
            let foremost = if cycle.is_empty() { &self.waits.obstructed } else { &cycle };
            let (first, behind) = waiters
                .into_iter()
                .partition(|waiter| waiter.ranks.iter().any(|rank| foremost.contains(rank)));
            return [first, behind].into_iter().flat_map(|waiters| self.shortened(waiters)).collect();
        }
        let (within, behind): (Vec<&Waiter>, _) =
            waiters.into_iter().partition(|waiter| cycle.is_superset(&waiter.ranks));
        let call = within.first().map_or("", |waiter| waiter.call);
        let whole = Wait { ranks: cycle.clone(), call, place: None, peers: cycle, text: self.cycle() };
        [whole].into_iter().chain(self.shortened(behind)).collect()
    }

    fn shortened(&self, waiters: Vec<&Waiter>) -> Vec<Wait> {
        let is_long = waiters.len() > MOST_GROUPS;
        let mut groups: BTreeMap<(&str, &Option<String>, usize), Vec<&Waiter>> = BTreeMap::new();
        for (place, waiter) in waiters.into_iter().enumerate() {
            groups
                .entry((waiter.call, &waiter.place, if is_long { 0 } else { place }))
                .or_default()
                .push(waiter);
        }
        let mut waits: Vec<Wait> = groups.values().map(|alike| self.wait(alike)).collect();
        waits.sort_by(|a, b| a.ranks.cmp(&b.ranks));
        waits
    }

    /// What it waits for besides the ranks that wait themselves, or that others are seen to wait for.
    fn waits_of_launcher(&self, waits_alone: bool) -> Vec<Wait> {
        if !matches!(self.outcome, Outcome::Hung | Outcome::TimedOut) {
            return Vec::new();
        }
        let (nobody, ends) = (RankSet::default, self.ends());
        let ranks = |end: End| ends.iter().find(|it| it.0 == end).map_or_else(nobody, |it| it.1.clone());
        let (unstarted, running) = (ranks(End::NotStarted), ranks(End::Running));
        let wait = |peers: RankSet, text: String| Wait {
            ranks: nobody(),
            call: "launcher",
            place: None,
            peers,
            text,
        };
        let mut waits = Vec::new();
        let proxies = &self.waits.silent_proxies;
        if !unstarted.is_empty() {
            let text = format!("The launcher waits for a proxy, and has not started {}.", unstarted.phrase());
            waits.push(Wait { ranks: unstarted, call: "launch", place: None, peers: nobody(), text });
        } else if self.launcher_end.is_some() {
            let text = format!("The launcher is lost, and nothing else will end {}.", running.phrase());
            return vec![wait(running, text)];
        } else if !proxies.is_empty() {
            let whom = if proxies.len() == 1 { "proxy" } else { "proxies" };
            let peers = proxies.iter().flat_map(|node| self.model.spec().ranks_on(node)).collect();
            waits.push(wait(peers, format!("The launcher waits for its {whom} on {}.", self.nodes(proxies))));
        }
        let awaited = union(&self.waits.waiters.iter().collect::<Vec<_>>(), |waiter| &waiter.peers);
        let stopped: RankSet = self.waits.stopped.iter().filter(|&rank| !awaited.contains(rank)).collect();
        if !stopped.is_empty() {
            let verb = if stopped.len() == 1 { "is" } else { "are" };
            let text = format!("The launcher waits for {}, which {verb} stopped.", stopped.phrase());
            waits.push(wait(stopped, text));
        } else if waits_alone && waits.is_empty() && self.outcome == Outcome::Hung {
            let whom = if running.is_empty() { "its proxies".into() } else { running.phrase() };
            waits.push(wait(running, format!("The launcher waits for {whom}.")));
        }
        waits
    }

    /// `alike` wait in one call.
    fn wait(&self, alike: &[&Waiter]) -> Wait {
        let (ranks, peers) = (union(alike, |waiter| &waiter.ranks), union(alike, |waiter| &waiter.peers));
        let (call, place) = (alike[0].call, alike[0].place.clone());
        let verb = if ranks.len() == 1 { "waits" } else { "wait" };
        let others: RankSet = peers.iter().filter(|&peer| !ranks.contains(peer)).collect();
        let is_mutual = alike.len() > 1 && others != peers;
        let whom = match alike[0].need {
            _ if is_mutual && others.is_empty() => "one another".into(),
            _ if is_mutual => format!("{}, directly or through one another", others.phrase()),
            Need::Any if peers.len() > 1 => format!("any of {}", peers.phrase()),
            _ if !peers.is_empty() => peers.phrase(),
            Need::Fence | Need::Abort => "the launcher".into(),
            Need::Connection => "a connection".into(),
            Need::All | Need::Any => "any rank".into(),
        };
        let ended: RankSet = self.ended(&peers).collect();
        let note = match (ended.len(), ended == peers && !is_mutual) {
            (0, _) => String::new(),
            (1, true) => ", which is dead".into(),
            (_, true) => ", which are dead".into(),
            (1, false) => format!("; {} is dead", ended.phrase()),
            (_, false) => format!("; {} are dead", ended.phrase()),
        };
        let text = format!(
            "{} {verb} in {call}{} for {whom}{note}.",
            capitalized(&ranks.phrase()),
            at(place.as_deref())
        );
        Wait { ranks, call, place, peers, text }
    }

    fn ended(&self, peers: &RankSet) -> impl Iterator<Item = Rank> {
        peers.iter().filter(|&peer| !matches!(self.rank_ends[peer], End::Running | End::NotStarted))
    }
}

fn union(waiters: &[&Waiter], part: fn(&Waiter) -> &RankSet) -> RankSet {
    RankSet::from_ranges(waiters.iter().flat_map(|waiter| part(waiter).ranges().iter().copied()))
}
