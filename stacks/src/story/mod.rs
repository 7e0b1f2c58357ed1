//! A finished run. It holds typed happenings, and puts them in words only when asked.

mod breaches;
mod faults;
mod link;
mod misleading;
mod names_the_cause;
mod narrate;
mod phrase;
mod troubles;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};

use std::ops::Deref;

use rankfall_models::happening::Happening;
use rankfall_models::{CauseKind, End, History, Property, Rank, RankSet, Verdict, Verdicts};
use rankfall_sim::CauseId;

pub use self::link::{Link, Scene};
pub use self::phrase::Phrase;
pub use self::waiting::Wait;
use crate::conduct::at;
use crate::wording::{Log, Speaker, Suspect};
use crate::{Conduct, Model};

#[derive(Clone, Debug)]
pub struct Run {
    pub model: Model,
    history: History,
    /// A broken one has a sentence that says how.
    pub verdicts: Verdicts<String>,
    pub conduct: Conduct,
}

impl Deref for Run {
    type Target = History;
    fn deref(&self) -> &History {
        &self.history
    }
}

impl Run {
    pub(crate) fn new(model: Model, history: History, verdicts: Verdicts) -> Self {
        let mut run = Self { model, history, verdicts: Vec::new(), conduct: Conduct::default() };
        let word = |(property, verdict): (_, Verdict)| (property, verdict.map(|breach| run.breach(breach)));
        run.verdicts = verdicts.into_iter().map(word).collect();
        let verdict = names_the_cause::verdict(&run);
        run.set_verdict(Property::NamesTheCause, verdict);
        run
    }

    pub(crate) fn from_parts(
        model: Model,
        (history, verdicts, conduct): (History, Verdicts<String>, Conduct),
    ) -> Self {
        Self { model, history, verdicts, conduct }
    }

    pub fn into_parts(self) -> (History, Verdicts<String>, Conduct) {
        (self.history, self.verdicts, self.conduct)
    }

    pub fn set_verdict(&mut self, property: Property, verdict: Verdict<String>) {
        if let Some((_, known)) = self.verdicts.iter_mut().find(|(known, _)| *known == property) {
            *known = verdict;
        }
    }

    pub fn cause_kind(&self) -> Option<CauseKind> {
        self.causes[self.first_cause()?].what.kind(&self.plan)
    }

    /// The first thing that went wrong and led to this end.
    pub fn cause(&self) -> Option<Link> {
        self.first_cause().map(|id| self.link(id))
    }

    /// From the cause to the end, with the way to the first error that a rank printed for it.
    pub fn chain(&self) -> Vec<Link> {
        let Some(last) = self.last else { return Vec::new() };
        let shares_root = |id: &CauseId| self.causes[*id].root == self.causes[last].root;
        let is = |test: fn(&Happening) -> bool| move |id: &CauseId| test(&self.causes[*id].what);
        let printed = || self.printed.iter().copied().filter(shares_root);
        let complaint = printed()
            .filter(is(|what| matches!(what, Happening::Trouble { .. } | Happening::CallFailed { .. })))
            .find(|&id| self.speaker().accuses(id).is_some());
        let abort = printed().find(is(|what| matches!(what, Happening::Aborted { .. })));
        let mut all = self.causes.entries().map(|(id, _)| id).filter(shares_root);
        let clean_up = all.find(is(|what| matches!(what, Happening::CleanUp { .. })));
        // A launcher that exits has the last word.
        let has_exited = matches!(self.causes[last].what, Happening::Summary(_));
        let ends = [Some(last), complaint, abort, clean_up].into_iter().flatten();
        let ends = ends.filter(|&end| !has_exited || end <= last);
        let ids: BTreeSet<CauseId> = ends.flat_map(|end| self.causes.ancestry(end)).collect();
        ids.into_iter().map(|id| self.link(id)).collect()
    }

    /// Whether a rank went on without UCX, though the cluster has an adapter for it.
    pub fn has_declined_ucx(&self) -> bool {
        self.causes.entries().any(|(_, cause)| {
            matches!(
                cause.what,
                Happening::Trouble { trouble: rankfall_models::happening::Trouble::NoWorker, .. }
            )
        })
    }

    /// The faults that fired, oldest first.
    pub fn faults_met(&self) -> Vec<Link> {
        self.fired().map(|(_, id)| self.link(id)).collect()
    }

    /// From its root to this happening.
    pub fn ancestry(&self, id: CauseId) -> Vec<Link> {
        let mut links: Vec<Link> = self.causes.ancestry(id).map(|id| self.link(id)).collect();
        links.reverse();
        links
    }

    /// Everything that went wrong, oldest first.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        self.causes.entries().map(|(id, _)| self.link(id))
    }

    pub fn log(&self) -> Log {
        self.speaker().log(&self.printed)
    }

    pub fn ends(&self) -> Vec<(End, RankSet)> {
        let mut ranges: BTreeMap<End, Vec<(Rank, Rank)>> = BTreeMap::new();
        let mut first = 0;
        for alike in self.rank_ends.chunk_by(|a, b| a == b) {
            let next = first + alike.len() as u32;
            ranges.entry(alike[0]).or_default().push((Rank(first), Rank(next - 1)));
            first = next;
        }
        ranges.into_iter().map(|(end, ranges)| (end, RankSet::from_ranges(ranges))).collect()
    }

    pub(crate) fn first_cause(&self) -> Option<CauseId> {
        self.origin(self.last?)
    }

    /// The earliest thing wrong on the way to a happening.
    pub(crate) fn origin(&self, id: CauseId) -> Option<CauseId> {
        self.causes.ancestry(id).filter(|&id| self.causes[id].what.kind(&self.plan).is_some()).last()
    }

    /// The first happening that has words in the log, and whom they name.
    pub(crate) fn first_words(&self) -> Option<(CauseId, Vec<Suspect>)> {
        self.printed.iter().find_map(|&id| Some((id, self.speaker().accuses(id)?)))
    }

    fn speaker(&self) -> Speaker<'_> {
        Speaker {
            spec: self.model.spec(),
            profile: self.model.profile(),
            words: self.model.words(),
            seed: self.seed,
            plan: &self.plan,
            causes: &self.causes,
            callers: &self.callers,
        }
    }

    fn link(&self, id: CauseId) -> Link {
        let cause = &self.causes[id];
        let rank = cause.what.rank(&self.plan);
        let node = rank.map(|rank| self.model.spec().node_of(rank)).or(cause.what.node(&self.plan));
        let (peer, scene) = (cause.what.peer(), Scene::of(&cause.what));
        Link { id, parent: cause.parent, time: cause.time, rank, node, peer, scene, text: self.narrate(id) }
    }
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}
