//! A search's result as JSON. Scripts rely on these keys: add to them, and rename none.

use rankfall_models::Vocabulary;
use serde_json::{Map, Value, json};

use super::program::Reach;
use super::summary::{PropertyResult, Unjudged};
use super::tally::Record;
use super::{Finding, Summary};
use crate::report::{Answered, JSON_FORMAT, call_json};
use crate::scenario::NO_CAUSE;

impl Summary {
    pub fn json(&self) -> Value {
        let result = |PropertyResult { property, record, is_allowed, .. }: &PropertyResult| {
            let mut counts = record.json();
            counts["allowed"] = json!(is_allowed);
            (property.to_string(), counts)
        };
        let unreached = self.properties.iter().filter(|result| result.is_unreached());
        json!({
            "format": JSON_FORMAT,
            "scenario": self.scenario.name(),
            "variant": self.scenario.chosen_variant(),
            "stack": self.stack,
            "method": if self.is_systematic { "systematic" } else { "swarm" },
            "seed": self.seed.to_string(),
            "runs": self.runs,
            "planned": self.planned,
            "passed": !self.has_failed() && self.is_complete(),
            "findings": self.findings.iter().map(finding).collect::<Value>(),
            "properties": self.properties.iter().map(result).collect::<Map<_, _>>(),
            "coverage": {
                "transitions_hit": self.transitions - self.unreached.len(),
                "transitions_total": self.transitions,
                "transitions_unreached": self.unreached.iter().map(ToString::to_string).collect::<Value>(),
                "properties_unreached": unreached.map(|result| result.property).collect::<Value>(),
                "networks_never_lost": self.never_lost.iter().map(|(name, _)| name.as_str()).collect::<Value>(),
                "deviations": self.deviations,
            },
            "search": { "complete": self.reach == Reach::Everything },
            "returned_errors": self.returned_errors,
            "reordered_aborts": self.reordered_aborts.as_ref().map(unjudged),
            "reruns": self.reruns,
            "diverged": self.diverged.as_ref().map(unjudged),
            "over_budget": self.over_budget.as_ref().map(unjudged),
            "warnings": self.warnings,
        })
    }
}

impl Record {
    pub fn json(&self) -> Value {
        let causes: Map<_, _> =
            self.causes.iter().map(|(cause, group)| (cause.clone(), group.runs.into())).collect();
        json!({ "held": self.held, "broken": self.broken(), "not_applicable": self.not_applicable, "causes": causes })
    }
}

fn finding(finding: &Finding) -> Value {
    let (violation, spec) = (&finding.violation, finding.violation.case.job.model.spec());
    let choices = &violation.case.choices;
    json!({
        "property": violation.property,
        "owner": violation.owner.name(),
        "cause": (violation.cause != NO_CAUSE).then_some(violation.cause),
        "text": violation.text,
        "calls": violation.calls.iter().map(call_json).collect::<Value>(),
        "conditions": finding.conditions(),
        "gdb": finding.gdb_command(),
        "file": finding.file.as_ref().map(|path| path.display().to_string()),
        "faults": violation.case.faults.len(),
        "plan": violation.case.fault_lines(),
        "buffering": choices.buffering.name(),
        "choices": choices.made.iter().map(|&choice| Answered::granted(choice).json()).collect::<Value>(),
        "ranks": spec.job.ranks,
        "nodes": spec.cluster.nodes,
        "runs": finding.runs,
        "first_run": finding.first + 1,
        "also": finding.duplicates.iter().map(self::finding).collect::<Value>(),
    })
}

fn unjudged(unjudged: &Unjudged) -> Value {
    json!({ "runs": unjudged.runs, "text": unjudged.text, "file": unjudged.file.as_ref().map(|path| path.display().to_string()) })
}
