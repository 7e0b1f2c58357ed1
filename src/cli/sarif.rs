//! SARIF 2.1.0, by which a pull request shows each finding on its line.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rankfall_models::{Property, Vocabulary};
use rankfall_stacks::CallSite;
use serde_json::{Value, json};

use crate::search::check::{Finding, Summary};
use crate::{Error, files};

const UNSAFE_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const NOT_REPEATABLE: &str = "deterministic";

pub fn write(path: &Path, summary: &Summary) -> Result<(), Error> {
    let rule = |name: &str| {
        let text =
            Property::from_name(name).map_or("A run that is made twice goes the same way", Property::summary);
        json!({ "id": name, "shortDescription": { "text": text } })
    };
    let rules = summary.properties.iter().map(|result| result.property).chain([NOT_REPEATABLE]).map(rule);
    let divergence = summary.divergence().map(|text| {
        json!({ "ruleId": NOT_REPEATABLE, "level": "error", "message": message(&text), "locations": [whole_job(summary)] })
    });
    let results = summary.findings.iter().map(|finding| result(finding, summary)).chain(divergence);
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "rankfall", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>() } },
            "automationDetails": { "id": format!("rankfall/{}/", summary.scenario.name()) },
            "results": results.collect::<Value>(),
        }],
    });
    files::write_whole(path, format!("{log:#}\n"))
}

/// Brackets would start a link.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('[', "\\[").replace(']', "\\]") })
}

fn result(finding: &Finding, summary: &Summary) -> Value {
    let mut places = finding.violation.calls.iter().filter_map(location);
    let first = places.next().unwrap_or_else(|| whole_job(summary));
    let related = places.zip(1..).map(|(mut place, id)| {
        place["id"] = json!(id);
        place
    });
    let fails = summary.only.is_none_or(|only| only == finding.violation.owner);
    json!({
        "ruleId": finding.violation.property,
        "level": if fails { "error" } else { "note" },
        "message": message(&finding.lines().join("\n")),
        "locations": [first],
        "relatedLocations": related.collect::<Value>(),
    })
}

fn location(call: &CallSite) -> Option<Value> {
    let (file, line) = call.file_and_line()?;
    Some(json!({
        "physicalLocation": { "artifactLocation": artifact(file), "region": { "startLine": line.max(1) } },
        "message": message(&format!("Rank {}'s {}", call.rank, call.function)),
    }))
}

fn whole_job(summary: &Summary) -> Value {
    json!({ "physicalLocation": { "artifactLocation": artifact(summary.scenario.name()), "region": { "startLine": 1 } } })
}

/// From the root of its repository, since tests mostly run in a folder below that. Else from the current folder.
fn artifact(file: &str) -> Value {
    let here = std::env::current_dir().unwrap_or_default();
    let whole: PathBuf = here.join(file).canonicalize().unwrap_or_else(|_| here.join(file));
    let root = whole.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let encoded = |path: &Path| utf8_percent_encode(&path.to_string_lossy(), UNSAFE_IN_PATHS).to_string();
    json!({ "uri": whole.strip_prefix(root).map_or_else(|_| format!("file://{}", encoded(&whole)), encoded) })
}
