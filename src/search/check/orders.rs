//! Every order of a program that has few.
//!
//! The orders form a tree. A run follows a path of answers, and each other answer on its way is a branch: the same
//! answers up to there, and then that one. So each set of matches is made once, however its messages interleave.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{Hash, Hasher};

use rankfall_models::{Buffering, Choice};
use rankfall_sim::Digest;

use super::Case;
use super::decisions::{Decision, Decisions};
use crate::scenario::question_id;

/// Of a run with more standard sends, none is tried as the only one that is buffered.
const MOST_SENDS: usize = 32;

pub struct Branch {
    pub case: Case,
    /// So many of its choices are its path. The rest only help the last of those to come about.
    depth: usize,
    /// Which of the trees it is in.
    root: usize,
}

pub struct Orders {
    waiting: VecDeque<Branch>,
    /// A hash of each path that has been taken or is waiting.
    known: BTreeSet<u64>,
    /// For each root, its buffering and how many orders it has had.
    roots: Vec<(Buffering, u64)>,
    /// With no send buffered but one.
    mixed: Vec<Case>,
    /// How many more runs there may be. `None` once the orders have turned out to be more.
    room: Option<usize>,
}

fn extended(path: u64, choice: Choice) -> u64 {
    let mut digest = Digest::default();
    (path, choice).hash(&mut digest);
    digest.finish()
}

impl Orders {
    /// Each root is a run that has no path yet. They are made even if there is no room for more.
    pub fn new(roots: &[Case], most: usize) -> Self {
        let (waiting, known, mixed) = Default::default();
        let mut orders =
            Self { waiting, known, roots: Vec::new(), mixed, room: most.checked_sub(roots.len()) };
        roots.iter().cloned().for_each(|case| orders.plant(case));
        orders
    }

    fn plant(&mut self, case: Case) {
        self.roots.push((case.choices.buffering, 0));
        self.waiting.push_back(Branch { depth: case.choices.made.len(), case, root: self.roots.len() - 1 });
    }

    /// Those with the fewest deviations come first.
    pub fn take(&mut self, most: usize) -> Vec<Branch> {
        let orders =
            |wanted| self.roots.iter().find(|&&(buffering, _)| buffering == wanted).map(|root| root.1);
        // A match that only a buffered send allows may meet a send that is not.
        if self.waiting.is_empty() && orders(Buffering::Infinite) > orders(Buffering::Zero) {
            self.room = self.room.and_then(|room| room.checked_sub(self.mixed.len()));
            let mixed = std::mem::take(&mut self.mixed);
            if self.room.is_some() {
                mixed.into_iter().for_each(|case| self.plant(case));
            }
        }
        self.waiting.drain(..most.min(self.waiting.len())).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.room.is_some() && self.waiting.is_empty()
    }

    pub fn give_up(&mut self) {
        self.room = None;
        self.waiting.retain(|branch| self.roots[branch.root].1 == 0);
    }

    /// Takes in what a branch's run decided.
    pub fn grow(&mut self, Branch { case, depth, root }: Branch, decisions: &Decisions) {
        let given = &case.choices.made[..depth];
        let named: BTreeSet<_> = given.iter().map(question_id).collect();
        let is_named = |decision: &&Decision| named.contains(&question_id(&decision.made));
        let (mut path, rest): (Vec<_>, Vec<_>) = decisions.of_order.iter().partition(is_named);
        if path.iter().any(|decision| !given.contains(&decision.made))
            || path.len() < given.iter().filter(|it| question_id(it).1 != "buffered").count()
        {
            return;
        }
        self.roots[root].1 += 1;
        if (depth, case.choices.buffering) == (0, Buffering::Zero)
            && decisions.of_buffering.len() <= MOST_SENDS
        {
            for send in &decisions.of_buffering {
                let mut mixed = case.clone();
                mixed.choices.made.extend(send.alternatives.iter().map(|&answer| send.answered(answer)));
                self.mixed.push(mixed);
            }
        }
        if !decisions.is_whole || self.room.is_none() {
            return self.give_up();
        }
        path.sort_by_key(|decision| given.iter().position(|&choice| choice == decision.made));
        let (fixed, mut made) = (path.len(), given[..depth - path.len()].to_vec());
        path.extend(rest);
        let mut hash = root as u64;
        for (place, decision) in path.iter().enumerate() {
            for choice in decision.alternatives.iter().map(|&answer| decision.answered(answer)) {
                if !self.known.insert(extended(hash, choice)) {
                    continue;
                }
                let Some(room) = self.room.and_then(|room| room.checked_sub(1)) else {
                    return self.give_up();
                };
                // An answer that no earlier run offered has come of what other ranks chose since.
                let helps = path[place.min(fixed)..fixed]
                    .iter()
                    .map(|it| it.made)
                    .filter(|it| it.rank != choice.rank);
                let mut case = case.clone();
                case.choices.made = made.iter().copied().chain([choice]).chain(helps).collect();
                self.room = Some(room);
                self.waiting.push_back(Branch { case, depth: made.len() + 1, root });
            }
            hash = extended(hash, decision.made);
            self.known.insert(hash);
            made.push(decision.made);
        }
    }
}
