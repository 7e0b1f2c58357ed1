//! Who waits for whom in a job that does not end.

use std::collections::BTreeMap;

use super::{Phrase, Run, capitalized};
use rankfall_models::Waiter;
use rankfall_models::{End, Outcome, Rank, RankSet};

/// Ranks that wait alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub ranks: RankSet,
    /// Such as `MPI_Recv`.
    pub call: &'static str,
    /// Empty when they wait for any rank, or for the launcher.
    pub peers: RankSet,
    pub text: String,
}

/// Past this many groups, those that wait for living peers are merged by call.
const MOST_GROUPS: usize = 12;

impl Run {
    /// Those that wait for a rank that has ended come first.
    pub fn waiting(&self) -> Vec<Wait> {
        if !matches!(self.outcome, Outcome::Hung | Outcome::TimedOut) {
            return Vec::new();
        }
        let (mut waits, mut rest): (Vec<Waiter>, Vec<Waiter>) =
            self.waiters.iter().cloned().partition(|waiter| self.ended(&waiter.peers).next().is_some());
        for groups in [&mut waits, &mut rest] {
            if groups.len() > MOST_GROUPS {
                *groups = merged_by_call(groups);
            }
            groups.sort_by(|a, b| a.ranks.cmp(&b.ranks));
        }
        let mut waits: Vec<Wait> = waits.into_iter().chain(rest).map(|waiter| self.wait(waiter)).collect();
        let unstarted = self.ends().into_iter().find(|&(end, _)| end == End::NotStarted);
        waits.extend(unstarted.map(|(_, ranks)| {
            let text = format!("The launcher waits for a proxy, and has not started {}.", ranks.phrase());
            Wait { ranks, call: "launch", peers: RankSet::default(), text }
        }));
        waits
    }

    fn wait(&self, Waiter { ranks, call, peers }: Waiter) -> Wait {
        let verb = if ranks.len() == 1 { "waits" } else { "wait" };
        let whom = match call {
            _ if !peers.is_empty() => peers.phrase(),
            "MPI_Init" | "MPI_Finalize" | "MPI_Abort" => "the launcher".into(),
            _ => "any rank".into(),
        };
        let ended: RankSet = self.ended(&peers).collect();
        let note = match (ended.len(), ended == peers) {
            (0, _) => String::new(),
            (1, true) => ", which is dead".into(),
            (_, true) => ", which are dead".into(),
            (1, false) => format!("; {} is dead", ended.phrase()),
            (_, false) => format!("; {} are dead", ended.phrase()),
        };
        let text = format!("{} {verb} in {call} for {whom}{note}.", capitalized(&ranks.phrase()));
        Wait { ranks, call, peers, text }
    }

    fn ended(&self, peers: &RankSet) -> impl Iterator<Item = Rank> {
        peers.iter().filter(|&peer| !matches!(self.rank_ends[peer], End::Running | End::NotStarted))
    }
}

fn merged_by_call(waiters: &[Waiter]) -> Vec<Waiter> {
    let mut by_call: BTreeMap<&'static str, Vec<&Waiter>> = BTreeMap::new();
    waiters.iter().for_each(|waiter| by_call.entry(waiter.call).or_default().push(waiter));
    let merge = |(call, alike): (&'static str, Vec<&Waiter>)| {
        let union = |part: fn(&Waiter) -> &RankSet| {
            RankSet::from_ranges(alike.iter().flat_map(|waiter| part(waiter).ranges().iter().copied()))
        };
        Waiter { ranks: union(|waiter| &waiter.ranks), call, peers: union(|waiter| &waiter.peers) }
    };
    by_call.into_iter().map(merge).collect()
}
