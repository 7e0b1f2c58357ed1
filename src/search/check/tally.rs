//! What a search keeps of its runs. It can be written down on one machine and merged on another.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::faults::FaultKind;
use rankfall_models::{CutShort, FaultId, Property, Transitions, Verdict};
use serde::{Deserialize, Serialize};

use super::Case;
use super::violation::is_endless;
use crate::Report;
use crate::error::why_cut_short;
use crate::scenario::NO_CAUSE;

/// Of each kind of failure, so many runs are kept to shrink.
const WITNESSES: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// Those past the budget are among them.
    pub runs: u64,
    pub(super) properties: BTreeMap<String, Record>,
    #[serde(with = "names")]
    pub(super) transitions: Transitions,
    pub(super) reruns: u64,
    /// Runs that went otherwise the second time.
    pub(super) diverged: Option<Occurrences>,
    pub(super) over_budget: Option<Occurrences>,
    /// Runs with no fault that aborted, though the clock's order completes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) reordered_aborts: Option<Occurrences>,
    /// The networks on which a link went down for good, in a run that `falls-back` applied to. `None` in a stored
    /// tally that did not note them.
    #[serde(default)]
    pub(super) lost_networks: Option<BTreeSet<usize>>,
}

/// How one property fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub held: u64,
    pub not_applicable: u64,
    /// The runs that broke it, by their kind of cause.
    pub(super) causes: BTreeMap<String, Group>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Group {
    pub runs: u64,
    pub first: u64,
    /// The best runs to shrink: how many faults each has, whether its wait ends, and its number.
    pub witnesses: BTreeSet<(usize, bool, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Occurrences {
    pub runs: u64,
    /// The first one's number, and what happened in it.
    pub first: (u64, String),
}

impl Tally {
    /// `repeats` says, of a run that was made twice, whether it went the same way.
    pub(super) fn add(&mut self, number: u64, report: &Report, repeats: Option<bool>) {
        self.runs += 1;
        self.transitions |= report.run.transitions;
        self.lost_networks.get_or_insert_default().extend(lost_networks(report));
        for (property, verdict) in report.verdicts() {
            let record = match self.properties.get_mut(property) {
                Some(record) => record,
                None => self.properties.entry(property.into()).or_default(),
            };
            match verdict {
                Verdict::Held => record.held += 1,
                Verdict::NotApplicable => record.not_applicable += 1,
                Verdict::Broken(_) => {
                    let witnesses =
                        BTreeSet::from([(report.run.plan.len(), !is_endless(report, property), number)]);
                    record.absorb(
                        report.cause().unwrap_or(NO_CAUSE).into(),
                        Group { runs: 1, first: number, witnesses },
                    );
                }
            }
        }
        self.reruns += u64::from(repeats.is_some());
        if repeats == Some(false) {
            note(
                &mut self.diverged,
                Occurrences { runs: 1, first: (number, "it went otherwise the second time".into()) },
            );
        }
    }

    pub(super) fn add_reordered_abort(&mut self, number: u64, case: &Case, report: &Report) {
        let story = case.choice_lines().into_iter().take(3).chain(report.run.cause().map(|cause| cause.text));
        note(
            &mut self.reordered_aborts,
            Occurrences { runs: 1, first: (number, Vec::from_iter(story).join(" ")) },
        );
    }

    pub(super) fn add_over_budget(&mut self, number: u64, cause: &CutShort) {
        self.runs += 1;
        note(&mut self.over_budget, Occurrences { runs: 1, first: (number, why_cut_short(cause.clone())) });
    }

    /// The two must have no run in common. Their order makes no difference.
    #[must_use]
    pub fn merged(mut self, other: Self) -> Self {
        self.runs += other.runs;
        self.reruns += other.reruns;
        self.transitions |= other.transitions;
        for (property, theirs) in other.properties {
            let record = self.properties.entry(property).or_default();
            record.held += theirs.held;
            record.not_applicable += theirs.not_applicable;
            theirs.causes.into_iter().for_each(|(cause, group)| record.absorb(cause, group));
        }
        other.diverged.into_iter().for_each(|theirs| note(&mut self.diverged, theirs));
        other.over_budget.into_iter().for_each(|theirs| note(&mut self.over_budget, theirs));
        other.reordered_aborts.into_iter().for_each(|theirs| note(&mut self.reordered_aborts, theirs));
        other
            .lost_networks
            .into_iter()
            .for_each(|theirs| self.lost_networks.get_or_insert_default().extend(theirs));
        self
    }

    pub fn is_over_budget(&self) -> bool {
        self.over_budget.is_some()
    }

    pub fn record(&self, property: &str) -> Record {
        self.properties.get(property).cloned().unwrap_or_default()
    }
}

impl Record {
    pub fn broken(&self) -> u64 {
        self.causes.values().map(|group| group.runs).sum()
    }

    fn absorb(&mut self, cause: String, other: Group) {
        let group = self.causes.entry(cause).or_insert(Group {
            runs: 0,
            first: u64::MAX,
            witnesses: BTreeSet::new(),
        });
        group.runs += other.runs;
        group.first = group.first.min(other.first);
        group.witnesses = group.witnesses.union(&other.witnesses).copied().take(WITNESSES).collect();
    }
}

fn lost_networks(Report { run, .. }: &Report) -> impl Iterator<Item = usize> {
    let applies = run
        .verdicts
        .iter()
        .any(|(property, verdict)| *property == Property::FallsBack && *verdict != Verdict::NotApplicable);
    (0..).map(FaultId).zip(&run.plan).filter_map(move |(id, fault)| {
        let is_for_good = fault.effect.kind() == FaultKind::LinkDown && fault.lasts.is_none();
        (applies && is_for_good && !run.unfired.contains(&id)).then_some(fault.effect.network.0.into())
    })
}

fn note(known: &mut Option<Occurrences>, more: Occurrences) {
    *known = Some(match known.take() {
        Some(Occurrences { runs, first }) => {
            Occurrences { runs: runs + more.runs, first: first.min(more.first) }
        }
        None => more,
    });
}

/// Transitions by name. One that no table allows is a finding, and no part of the coverage.
mod names {
    use rankfall_models::{Machine, Transitions, Vocabulary};
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(transitions: &Transitions, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(transitions.iter().map(|transition| transition.to_string()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Transitions, D::Error> {
        let (names, mut transitions) = (Vec::<String>::deserialize(from)?, Transitions::default());
        let named =
            Transitions::legal(Machine::ALL).iter().filter(|legal| names.contains(&legal.to_string()));
        named.for_each(|transition| transitions.insert(transition));
        Ok(transitions)
    }
}
