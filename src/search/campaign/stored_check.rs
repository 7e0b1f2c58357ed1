//! The counts of a check that another version ran.
//!
//! That version had properties and machines of its own, and a run's number meant other faults to it. So everything
//! is taken by the name that it was stored under, and nothing is run or shrunk.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::{Property, Vocabulary};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Version;
use crate::report::JSON_FORMAT;
use crate::report::page::{BAD, FAINT, GOOD, NOTICE, PLAIN, Page, STRONG};
use crate::scenario::{Definition, NO_CAUSE, Outline};
use crate::text::{count, thousands};

/// The keys that every version writes for a batch.
#[derive(Default, Deserialize)]
pub struct Counts {
    runs: u64,
    properties: BTreeMap<String, Verdicts>,
    transitions: BTreeSet<String>,
    reruns: u64,
    diverged: Option<Unjudged>,
    over_budget: Option<Unjudged>,
}

#[derive(Default, Deserialize)]
struct Verdicts {
    held: u64,
    not_applicable: u64,
    causes: BTreeMap<String, Broken>,
}

#[derive(Deserialize)]
struct Broken {
    runs: u64,
    first: u64,
}

#[derive(Deserialize)]
struct Unjudged {
    runs: u64,
    first: (u64, String),
}

impl Counts {
    /// Batches come in the order of their runs.
    pub fn add(&mut self, later: Self) {
        self.runs += later.runs;
        self.reruns += later.reruns;
        self.transitions.extend(later.transitions);
        for (property, later) in later.properties {
            let verdicts = self.properties.entry(property).or_default();
            verdicts.held += later.held;
            verdicts.not_applicable += later.not_applicable;
            for (cause, later) in later.causes {
                verdicts.causes.entry(cause).or_insert(Broken { runs: 0, ..later }).runs += later.runs;
            }
        }
        for (known, later) in
            [(&mut self.diverged, later.diverged), (&mut self.over_budget, later.over_budget)]
        {
            if let Some(Unjudged { runs, first }) = later {
                known.get_or_insert(Unjudged { runs: 0, first }).runs += runs;
            }
        }
    }
}

impl Verdicts {
    fn broken(&self) -> u64 {
        self.causes.values().map(|broken| broken.runs).sum()
    }
}

/// The flags that bear on a check's verdict, as every version's manifest has them.
#[derive(Deserialize)]
pub struct Flags {
    runs: Option<u64>,
    seed: u64,
    systematic: bool,
    allow: Vec<String>,
    only: Option<String>,
}

pub struct StoredCheck<'a> {
    pub version: &'a Version,
    pub scenario: &'a Definition,
    pub outline: Outline,
    pub flags: Flags,
    pub counts: Counts,
    /// The command that searches again with this version.
    pub rerun: String,
}

impl StoredCheck<'_> {
    pub fn has_failed(&self) -> bool {
        self.counts.diverged.is_some()
            || self.properties().any(|property| !self.findings_of(property).is_empty())
    }

    pub fn is_complete(&self) -> bool {
        self.shortfalls().is_empty()
    }

    /// In this version's order, and then those that it does not know.
    pub fn properties(&self) -> impl Iterator<Item = &str> {
        let mut names: Vec<&str> = self.counts.properties.keys().map(String::as_str).collect();
        names.sort_by_key(|&name| {
            Property::ALL.iter().position(|known| known.name() == name).unwrap_or(usize::MAX)
        });
        names.into_iter()
    }

    /// A line for each cause after which it broke, unless it may.
    pub fn findings_of(&self, property: &str) -> Vec<String> {
        let line = |(cause, broken): (&String, &Broken)| {
            let after = if cause == NO_CAUSE { String::new() } else { format!(" after {cause}") };
            format!("{property} breaks{after}, in {}", count(broken.runs, "run"))
        };
        self.breaches(property).map(line).collect()
    }

    pub fn divergence(&self) -> Option<String> {
        let (diverged, reruns) = (self.counts.diverged.as_ref()?.runs, count(self.counts.reruns, "run"));
        Some(format!("{} of {reruns} made twice went otherwise the second time.", thousands(diverged)))
    }

    /// Why the search is incomplete.
    pub fn shortfalls(&self) -> Vec<String> {
        let stopped = format!("it stopped at the {} that --runs allowed.", count(self.counts.runs, "run"));
        let over_budget = self.counts.over_budget.iter().map(|Unjudged { runs, first: (_, text) }| {
            format!("{} could not be judged. In the first, {text}.", count(*runs, "run"))
        });
        self.was_cut_short().then_some(stopped).into_iter().chain(over_budget).collect()
    }

    /// Whether the version that ran it would have saved a file.
    pub fn needs_rerun(&self) -> bool {
        self.has_failed() || self.counts.over_budget.is_some()
    }

    /// The length of a systematic search's list is not stored. Only one that ended below `--runs` surely ran it all.
    fn was_cut_short(&self) -> bool {
        self.flags.systematic && self.flags.runs == Some(self.counts.runs)
    }

    /// `breach` is a property, or `PROPERTY:CAUSE`.
    fn is_allowed(&self, breach: &str) -> bool {
        let mut allowed = self.flags.allow.iter().chain(&self.outline.allow);
        allowed.any(|name| name.replace(' ', "").replace('_', "-").eq_ignore_ascii_case(breach))
    }

    fn breaches<'s>(&'s self, property: &'s str) -> impl Iterator<Item = (&'s String, &'s Broken)> {
        let owner = Property::from_name(property).map(|property| property.owner().name());
        let is_anothers = self.flags.only.as_deref().zip(owner).is_some_and(|(only, owner)| only != owner);
        let verdicts =
            self.counts.properties.get(property).filter(|_| !self.is_allowed(property) && !is_anothers);
        let causes = verdicts.into_iter().flat_map(|verdicts| &verdicts.causes);
        causes.filter(move |(cause, _)| !self.is_allowed(&format!("{property}:{cause}")))
    }

    fn method(&self) -> &'static str {
        if self.flags.systematic { "systematic" } else { "swarm" }
    }

    pub fn tell(&self, page: &mut Page) {
        page.item((PLAIN, ""), (STRONG, self.outline.title.as_deref().unwrap_or(self.scenario.name())));
        let (stack, method, seed) = (&self.outline.stack, self.method(), self.flags.seed);
        page.item(
            (PLAIN, ""),
            (FAINT, &format!("{stack}, {method} search, seed {seed}, version {}", self.version)),
        );
        let findings: Vec<_> = self.properties().flat_map(|property| self.findings_of(property)).collect();
        if !findings.is_empty() {
            page.gap();
        }
        findings.iter().for_each(|finding| page.line(&[(BAD, finding)]));
        self.show_properties(page);
        page.heading("Coverage");
        page.sentence(
            PLAIN,
            &format!("It reached {}.", count(self.counts.transitions.len() as u64, "state transition")),
        );
        page.gap();
        self.divergence().iter().for_each(|text| page.item((BAD, "Not deterministic: "), (PLAIN, text)));
        self.shortfalls().iter().for_each(|text| page.item((NOTICE, "Incomplete: "), (PLAIN, text)));
        let (findings, runs) = (count(findings.len() as u64, "finding"), count(self.counts.runs, "run"));
        match (self.has_failed(), self.is_complete()) {
            (true, _) => page.item((BAD, "Failed: "), (PLAIN, &format!("{findings} in {runs}."))),
            (false, true) => page.item((GOOD, "Passed: "), (PLAIN, &format!("no finding in {runs}."))),
            (false, false) => page.item((PLAIN, ""), (PLAIN, &format!("No finding in {runs}."))),
        }
        if self.needs_rerun() {
            let why = "Nothing is saved, since only that version knows the faults of each run. Saving the findings \
                       needs a rerun:";
            page.item((PLAIN, ""), (NOTICE, why));
            page.line(&[(PLAIN, "  "), (STRONG, &self.rerun)]);
        }
    }

    fn show_properties(&self, page: &mut Page) {
        let width = self.properties().map(str::len).max().unwrap_or(0);
        page.heading(&format!(
            "{:width$}  {:>11}{:>11}{:>16}",
            "Properties", "held", "broken", "not applicable"
        ));
        for property in self.properties() {
            let verdicts = &self.counts.properties[property];
            let [held, broken, idle] =
                [verdicts.held, verdicts.broken(), verdicts.not_applicable].map(thousands);
            page.line(&[
                (PLAIN, &format!("  {property:width$}{held:>11}{broken:>11}{idle:>16}")),
                (NOTICE, if self.is_allowed(property) { "  allowed" } else { "" }),
            ]);
        }
    }

    /// With the keys of `check --json`. What was not stored is null.
    pub fn json(&self) -> Value {
        let Counts { runs, properties, transitions, reruns, diverged, over_budget } = &self.counts;
        let standing = |property: &str| {
            let verdicts @ Verdicts { held, not_applicable, causes } = &properties[property];
            let causes: Map<_, _> =
                causes.iter().map(|(cause, broken)| (cause.clone(), broken.runs.into())).collect();
            let counts = json!({
                "held": held, "broken": verdicts.broken(), "not_applicable": not_applicable, "causes": causes,
                "allowed": self.is_allowed(property),
            });
            (property.to_owned(), counts)
        };
        let findings = self.properties().flat_map(|property| {
            self.breaches(property).map(move |(cause, broken)| {
                json!({
                    "property": property, "cause": (cause != NO_CAUSE).then_some(cause), "text": null, "file": null,
                    "faults": null, "plan": null, "ranks": null, "nodes": null,
                    "runs": broken.runs, "first_run": broken.first + 1,
                })
            })
        });
        let unreached =
            self.properties().filter(|&name| properties[name].held + properties[name].broken() == 0);
        let unjudged = |runs: &Unjudged| json!({ "runs": runs.runs, "text": runs.first.1, "file": null });
        json!({
            "format": JSON_FORMAT,
            "scenario": self.scenario.name(),
            "variant": self.scenario.chosen_variant(),
            "stack": self.outline.stack,
            "method": self.method(),
            "seed": self.flags.seed.to_string(),
            "runs": runs,
            "planned": (!self.was_cut_short()).then_some(runs),
            "passed": !self.has_failed() && self.is_complete(),
            "findings": findings.collect::<Value>(),
            "properties": self.properties().map(standing).collect::<Map<_, _>>(),
            "coverage": {
                "transitions_hit": transitions.len(),
                "transitions_total": null,
                "transitions_unreached": null,
                "properties_unreached": unreached.collect::<Value>(),
            },
            "reruns": reruns,
            "diverged": diverged.as_ref().map(unjudged),
            "over_budget": over_budget.as_ref().map(unjudged),
            "warnings": Vec::from_iter(self.needs_rerun().then(|| format!("saving the findings needs a rerun: {}", self.rerun))),
            "version": self.version,
            "rerun": self.needs_rerun().then_some(&self.rerun),
        })
    }
}

#[cfg(test)]
mod tests {
    use rankfall_models::{Budget, Owner};

    use super::*;
    use crate::Scenario;
    use crate::search::check::{Search, Settings};
    use crate::search::workers::Workers;

    #[test]
    fn what_this_version_stores_gives_a_later_one_the_same_counts_and_status() {
        let by_cause = ["no-hang:node-failure", "Names_The_Cause"].map(String::from).to_vec();
        for (stack, allow, only) in [
            ("reference", Vec::new(), None),
            ("intel-2021.11", Vec::new(), None),
            ("intel-2021.11", by_cause, None),
            ("intel-2021.11", Vec::new(), Some(Owner::Program)),
        ] {
            let scenario = Scenario::built_in("tiny").unwrap().set("job.stack", stack);
            let settings = Settings { runs: Some(60), allow: allow.clone(), only, ..Settings::default() };
            let search = Search::new(scenario.clone(), &settings, Budget::default()).unwrap();
            let workers = Workers::new(rayon::ThreadPoolBuilder::new().build().unwrap(), Budget::default());
            let mut counts = Counts::default();
            for numbers in [0..25, 25..60] {
                counts.add(serde_json::from_value(json!(search.run(numbers, &workers, &()))).unwrap());
            }
            let later = StoredCheck {
                version: &Version::current().unwrap(),
                scenario: scenario.definition(),
                outline: scenario.definition().outline().unwrap(),
                flags: Flags {
                    runs: settings.runs,
                    seed: 1,
                    systematic: false,
                    allow,
                    only: only.map(|owner| owner.name().into()),
                },
                counts,
                rerun: String::new(),
            };
            let (later, now) =
                (later.json(), search.conclude(&search.run(0..60, &workers, &()), &workers, &()).json());
            for key in ["/runs", "/passed", "/reruns", "/coverage/transitions_hit"] {
                assert_eq!(later.pointer(key), now.pointer(key), "{stack}: {key}");
            }
            for (property, counts) in later["properties"].as_object().unwrap() {
                let same = |(key, count): (&String, &Value)| now["properties"][property][key] == *count;
                assert!(counts.as_object().unwrap().iter().all(same), "{stack}: {property}");
            }
        }
    }
}
