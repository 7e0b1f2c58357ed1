//! From a tally to what a search found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rankfall_models::{Outcome, Owner, Property, Transition, Vocabulary};
use rayon::prelude::*;

use super::finding::{self, Finding};
use super::program::Reach;
use super::shrink::Shrinker;
use super::swarm::Swarm;
use super::tally::{Group, Occurrences, Record};
use super::violation::Violation;
use super::{Case, Method, Observer, Search, Tally, hiding};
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
    /// One for each bug: the program's first, and then in the order of the properties.
    pub findings: Vec<Finding>,
    pub diverged: Option<Unjudged>,
    pub over_budget: Option<Unjudged>,
    pub transitions: usize,
    pub unreached: Vec<Transition>,
    /// The networks without which `falls-back` was never put to the test, and whether the launcher runs over each.
    pub never_lost: Vec<(String, bool)>,
    /// How many single deviations from the clock's choices there were to try.
    pub deviations: u64,
    pub(super) reach: Reach,
    /// Whether the job is a real program, and whether faults were added to it besides the kills of a restart.
    pub is_program: bool,
    pub adds_faults: bool,
    /// In the plain run.
    #[cfg_attr(not(runs_programs), expect(dead_code))]
    pub usual_outcome: Outcome,
    pub returned_errors: u64,
    pub reordered_aborts: Option<Unjudged>,
    pub only: Option<Owner>,
    pub warnings: Vec<String>,
}

pub(crate) struct PropertyResult {
    pub property: &'static str,
    pub record: Record,
    /// After every cause.
    pub is_allowed: bool,
    /// The causes whose runs do not fail the search.
    excused: BTreeSet<String>,
}

/// Runs that went wrong, and that no property judges.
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
        let mut properties: Vec<_> =
            self.scenario.properties().into_iter().map(|it| self.result(it, tally)).collect();
        let findings: Vec<_> = workers.install(|| {
            let checked = properties.par_iter_mut().filter(|result| !result.is_allowed);
            checked.flat_map(|result| self.findings(result, workers, observer)).collect()
        });
        let unjudged = |&Occurrences { runs, first: (number, ref text) }: &Occurrences| {
            let case = workers.within(&self.own.job.model, |budget| self.case(number, budget)).ok();
            Unjudged { runs, text: text.clone(), case, file: None }
        };
        let aborted = |Occurrences { runs, first: (number, text) }: &Occurrences| {
            let case =
                workers.within(&self.own.job.model, |budget| Ok(self.attempt(*number, budget)?.0)).ok();
            Unjudged { runs: *runs, text: text.clone(), case, file: None }
        };
        // A program that does not repeat may break a property once, and never again.
        let lost =
            properties.iter().find(|result| result.has_failed() && findings.is_empty()).map(|result| {
                Unjudged {
                    runs: result.record.broken(),
                    text: format!("{} broke, but not when the same run was made again", result.property),
                    case: None,
                    file: None,
                }
            });
        let legal = tally.transitions.possible();
        Summary {
            scenario: self.scenario.clone(),
            stack: self.own.job.model.spec().job.stack.clone(),
            seed: self.own.seed,
            is_systematic: matches!(self.method, Method::Systematic(..)),
            runs: tally.runs,
            planned: if let Method::Systematic(list, _) = &self.method
                && self.runs == self.planned_runs()
            {
                self.listed.len() as u64 + self.choices.singles() + list.len()
            } else {
                self.runs
            },
            reruns: tally.reruns,
            properties,
            findings: finding::without_duplicates(findings),
            diverged: tally
                .diverged
                .as_ref()
                .map(unjudged)
                .map(|it| with_first_difference(it, workers))
                .or(lost),
            over_budget: tally.over_budget.as_ref().map(unjudged),
            transitions: legal.iter().count(),
            unreached: legal.without(tally.transitions).iter().collect(),
            never_lost: self.never_lost(tally),
            deviations: self.choices.singles(),
            reach: self.reach,
            is_program: self.own.job.is_program(),
            adds_faults: !matches!(self.method, Method::Swarm(Swarm { max_faults: 0, .. })),
            usual_outcome: self.baseline.0,
            returned_errors: self.returned_errors,
            reordered_aborts: tally.reordered_aborts.as_ref().map(aborted),
            only: self.only,
            warnings: self.warnings.clone(),
        }
    }

    fn result(&self, property: &'static str, tally: &Tally) -> PropertyResult {
        let record = tally.record(property);
        let owner = Property::from_name(property).map_or(Owner::Program, Property::owner);
        let excused =
            record.causes.keys().filter(|cause| self.excuses(property, cause, owner)).cloned().collect();
        let is_allowed = self.allowed.iter().any(|it| it.property == property && it.cause.is_none());
        PropertyResult { property, record, is_allowed, excused }
    }

    /// The number of the first run that fails the search. Handles that are left hide nothing, so they do not count.
    pub(super) fn first_failure(&self, tally: &Tally) -> Option<u64> {
        let records = tally.properties.iter().filter(|&(name, _)| name != Property::FreesHandles.name());
        let groups = records.flat_map(|(name, record)| record.causes.iter().map(move |group| (name, group)));
        let is_programs =
            |name: &str| Property::from_name(name).is_some_and(|it| it.owner() == Owner::Program);
        let failing = groups
            .filter(|(name, (cause, _))| is_programs(name) && !self.excuses(name, cause, Owner::Program));
        failing.map(|(_, (_, group))| group.first).chain(tally.diverged.as_ref().map(|it| it.first.0)).min()
    }

    fn allows(&self, property: &str, cause: &str) -> bool {
        self.allowed.iter().any(|allowance| allowance.covers(property, cause))
    }

    fn excuses(&self, property: &str, cause: &str, owner: Owner) -> bool {
        self.allows(property, cause) || self.only.is_some_and(|only| only != owner)
    }

    fn never_lost(&self, tally: &Tally) -> Vec<(String, bool)> {
        let spec = self.own.job.model.spec();
        let could_fall_back = spec.busy_nodes() > 1 && spec.cluster.networks.len() > 1;
        let Some(lost) = tally.lost_networks.as_ref().filter(|_| could_fall_back) else { return Vec::new() };
        let kept = spec.cluster.networks.entries().filter(|(id, _)| !lost.contains(&id.0.into()));
        kept.map(|(id, network)| (network.name.clone(), id == spec.cluster.control_network())).collect()
    }

    /// A group whose runs break the property without the fault that they blame joins that of the fault that is left,
    /// and is excused if that one is.
    fn findings(
        &self,
        result: &mut PropertyResult,
        workers: &Workers,
        observer: &dyn Observer,
    ) -> Vec<Finding> {
        let PropertyResult { property, record, excused, .. } = result;
        let reduce = |cause: &str, group: &Group| {
            let mut shrinker = Shrinker::new(self, workers, observer);
            let mut fallback = None;
            for &(.., number) in &group.witnesses {
                let Some(witness) = shrinker.witness(number, property) else { continue };
                let reduced = shrinker.drop_faults(witness);
                if reduced.cause == cause {
                    return Some(reduced);
                }
                fallback.get_or_insert(reduced);
            }
            fallback
        };
        let reduced =
            record.causes.par_iter().filter_map(|(cause, group)| Some((cause, group, reduce(cause, group)?)));
        let mut by_cause = BTreeMap::<&str, Vec<(Violation, &Group)>>::new();
        for (blamed, group, violation) in reduced.collect::<Vec<_>>() {
            if self.excuses(property, violation.cause, violation.owner) {
                excused.insert(blamed.clone());
            } else {
                excused.remove(blamed);
            }
            if !self.allows(property, violation.cause) {
                by_cause.entry(violation.cause).or_default().push((violation, group));
            }
        }
        let shrink = |groups: Vec<(Violation, &Group)>| {
            let runs = groups.iter().map(|(_, group)| group.runs).sum();
            let first = groups.iter().map(|(_, group)| group.first).min()?;
            let (fewest, _) = groups.into_iter().min_by_key(|(violation, group)| {
                (violation.case.faults.len(), !violation.is_endless, group.first)
            })?;
            Some(self.shrunk(Finding::new(fewest, runs, first), workers, observer))
        };
        by_cause.into_par_iter().filter_map(|(_, groups)| shrink(groups)).collect()
    }

    /// With the smallest case that still breaks once it has been written down and loaded again.
    fn shrunk(&self, found: Finding, workers: &Workers, observer: &dyn Observer) -> Finding {
        let shrinker = || Shrinker::new(self, workers, observer);
        let replayed = |violation: Violation| {
            let finding = Finding { violation, replays: true, ..found.clone() };
            let violation = shrinker().replay(finding.to_toml(), &finding.violation)?;
            Some(Finding { violation, ..finding })
        };
        let smallest = shrinker().shrink(found.violation.clone()).into_iter().rev().find_map(replayed);
        let Some(mut finding) = smallest else { return found };
        let (mut counter, seeds) = (shrinker(), finding.replay_seeds());
        let repeats = counter.repeats(&finding.violation, seeds);
        finding.repeats = (!counter.is_spent()).then_some(repeats);
        if repeats < seeds
            && let Some(certain) = shrinker().without_race(&finding.violation, seeds).and_then(replayed)
        {
            finding = Finding { repeats: Some(seeds), ..certain };
        }
        finding.passes_when_buffered = counter.passes_when_buffered(&finding.violation);
        finding.remarks = match finding.violation.case.job.is_program() {
            true => hiding::sentences(&finding, &mut counter, workers.budget()),
            false => Vec::from_iter(
                finding.passes_when_buffered.then(|| "It passes while sends are buffered.".into()),
            ),
        };
        finding
    }
}

fn with_first_difference(unjudged: Unjudged, workers: &Workers) -> Unjudged {
    let difference = unjudged.case.as_ref().and_then(|case| {
        let model = &case.job.model;
        model.processes().ok()??.first_difference(model, case.inputs(), workers.budget())
    });
    Unjudged { text: difference.unwrap_or(unjudged.text), ..unjudged }
}

impl Summary {
    pub fn has_failed(&self) -> bool {
        self.diverged.is_some() || self.properties.iter().any(PropertyResult::has_failed)
    }

    pub fn is_complete(&self) -> bool {
        self.runs >= self.planned && self.over_budget.is_none()
    }

    pub fn findings_of(&self, property: &str) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .flat_map(Finding::with_duplicates)
            .filter(move |finding| finding.violation.property == property)
    }

    /// Those that have been saved.
    #[cfg(runs_programs)]
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let unjudged = [&self.diverged, &self.over_budget].into_iter().flatten().map(|it| &it.file);
        self.findings.iter().map(|finding| &finding.file).chain(unjudged).flatten()
    }

    /// The folder is made only if there is something to put in it.
    pub fn save(&mut self, folder: &Path) -> Result<(), Error> {
        let unjudged_runs = [
            ("not-repeatable", &mut self.diverged),
            ("over-budget", &mut self.over_budget),
            ("aborts", &mut self.reordered_aborts),
        ];
        if !self.findings.is_empty() || unjudged_runs.iter().any(|(_, unjudged)| unjudged.is_some()) {
            files::make_folder(folder)?;
        }
        for (name, unjudged) in unjudged_runs {
            let Some(Unjudged { case: Some(case), text, file, .. }) = unjudged else { continue };
            let path = folder.join(finding::file_name(&self.scenario, [name]));
            let note = finding::comment(&format!(
                "A check could not judge this run: {}.",
                text.trim_end_matches('.')
            ));
            files::write_whole(&path, note + &case.to_toml(name))?;
            *file = Some(path);
        }
        for finding in &mut self.findings {
            finding.save(folder)?;
            finding.duplicates.iter_mut().for_each(|duplicate| duplicate.file = finding.file.clone());
        }
        Ok(())
    }
}

impl PropertyResult {
    pub fn has_failed(&self) -> bool {
        self.record.causes.keys().any(|cause| !self.excused.contains(cause))
    }

    pub fn is_unreached(&self) -> bool {
        self.record.held + self.record.broken() == 0
    }
}
