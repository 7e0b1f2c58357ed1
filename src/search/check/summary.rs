//! From a tally to what a search found.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rankfall_models::{Transition, Transitions};
use rayon::prelude::*;

use super::finding::{self, Finding, REPLAY_SEEDS};
use super::shrink::{Shrinker, Violation};
use super::tally::{Group, Occurrences, Record};
use super::{Case, Method, Observer, Search, Tally};
use crate::search::workers::Workers;
use crate::{Error, Scenario, files};

pub(crate) struct Summary {
    pub scenario: Scenario,
    pub stack: String,
    pub seed: u64,
    pub is_systematic: bool,
    pub runs: u64,
    /// More than `runs` if the search was stopped, or a systematic one was cut short.
    pub planned: u64,
    pub reruns: u64,
    pub properties: Vec<PropertyResult>,
    /// In the order of the properties.
    pub findings: Vec<Finding>,
    pub diverged: Option<Unjudged>,
    pub over_budget: Option<Unjudged>,
    pub transitions: usize,
    pub unreached: Vec<Transition>,
    pub warnings: Vec<String>,
}

pub(crate) struct PropertyResult {
    pub property: &'static str,
    pub record: Record,
    pub is_allowed: bool,
}

/// Runs that could not be judged.
pub(crate) struct Unjudged {
    pub runs: u64,
    /// What happened in the first of them.
    pub text: String,
    pub case: Option<Case>,
    pub file: Option<PathBuf>,
}

impl Search {
    /// Shrinks one run of each kind of failure.
    pub fn conclude(&self, tally: &Tally, workers: &Workers, observer: &dyn Observer) -> Summary {
        let result = |property| PropertyResult {
            property,
            record: tally.record(property),
            is_allowed: self.allowed.contains(&property),
        };
        let properties: Vec<_> = self.scenario.properties().into_iter().map(result).collect();
        let checked = properties.iter().filter(|result| !result.is_allowed);
        let findings = workers.install(|| {
            let each = |result: &&PropertyResult| self.findings(result, workers, observer);
            checked.collect::<Vec<_>>().par_iter().flat_map(each).collect()
        });
        let unjudged = |&Occurrences { runs, first: (number, ref text) }: &Occurrences| {
            let case = workers.within(&self.own.job.model, |budget| self.case(number, budget)).ok();
            Unjudged { runs, text: text.clone(), case, file: None }
        };
        let legal = Transitions::legal(&self.own.job.model.machines());
        Summary {
            scenario: self.scenario.clone(),
            stack: self.own.job.model.spec().job.stack.clone(),
            seed: self.own.seed,
            is_systematic: matches!(self.method, Method::Systematic(_)),
            runs: tally.runs,
            planned: if let Method::Systematic(list) = &self.method { list.len() + 1 } else { self.runs },
            reruns: tally.reruns,
            properties,
            findings,
            diverged: tally.diverged.as_ref().map(unjudged),
            over_budget: tally.over_budget.as_ref().map(unjudged),
            transitions: legal.iter().count(),
            unreached: legal.without(tally.transitions).iter().collect(),
            warnings: self.warnings.clone(),
        }
    }

    /// A group whose runs break the property without the fault that they blame joins that of the fault that is left.
    fn findings(&self, result: &PropertyResult, workers: &Workers, observer: &dyn Observer) -> Vec<Finding> {
        let reduce = |(cause, group): (&String, &Group)| {
            let mut shrinker = Shrinker::new(self, workers, observer);
            let mut fallback = None;
            for &(.., number) in &group.witnesses {
                let Some(witness) = shrinker.witness(number, result.property) else { continue };
                let reduced = shrinker.drop_faults(witness);
                if reduced.cause == cause {
                    return Some((reduced, group.runs, group.first));
                }
                fallback.get_or_insert(reduced);
            }
            Some((fallback?, group.runs, group.first))
        };
        let reduced: Vec<_> = result.record.causes.par_iter().filter_map(reduce).collect();
        let mut by_cause = BTreeMap::<&str, Vec<(Violation, u64, u64)>>::new();
        reduced.into_iter().for_each(|group| by_cause.entry(group.0.cause).or_default().push(group));
        let shrink = |(_, groups): (&str, Vec<(Violation, u64, u64)>)| {
            let (runs, first) =
                (groups.iter().map(|group| group.1).sum(), groups.iter().map(|group| group.2).min()?);
            let (fewest, ..) = groups.into_iter().min_by_key(|&(ref violation, _, first)| {
                (violation.case.faults.len(), !violation.is_endless, first)
            })?;
            let violation = Shrinker::new(self, workers, observer).shrink(fewest);
            let mut replayer = Shrinker::new(self, workers, observer);
            let repeats = replayer.repeats(&violation, REPLAY_SEEDS);
            Some(Finding {
                violation,
                runs,
                first,
                repeats: (!replayer.is_spent()).then_some(repeats),
                file: None,
            })
        };
        by_cause.into_par_iter().filter_map(shrink).collect()
    }
}

impl Summary {
    pub fn has_failed(&self) -> bool {
        self.diverged.is_some() || self.properties.iter().any(PropertyResult::has_failed)
    }

    pub fn is_complete(&self) -> bool {
        self.runs >= self.planned && self.over_budget.is_none()
    }

    pub fn findings_of(&self, property: &str) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.violation.property == property)
    }

    /// The folder is made only if there is something to put in it.
    pub fn save(&mut self, folder: &Path) -> Result<(), Error> {
        let unjudged_runs = [("not-repeatable", &mut self.diverged), ("over-budget", &mut self.over_budget)];
        if !self.findings.is_empty() || unjudged_runs.iter().any(|(_, unjudged)| unjudged.is_some()) {
            files::make_folder(folder)?;
        }
        for (name, unjudged) in unjudged_runs {
            let Some(Unjudged { case: Some(case), text, file, .. }) = unjudged else { continue };
            let path = folder.join(finding::file_name(&self.scenario, [name]));
            let note = finding::comment(&format!("A check could not judge this run: {text}."));
            files::write_whole(&path, note + &case.to_toml(name))?;
            *file = Some(path);
        }
        self.findings.iter_mut().try_for_each(|finding| finding.save(folder))
    }
}

impl PropertyResult {
    pub fn has_failed(&self) -> bool {
        !self.is_allowed && self.record.broken() > 0
    }

    pub fn is_unreached(&self) -> bool {
        self.record.held + self.record.broken() == 0
    }
}
