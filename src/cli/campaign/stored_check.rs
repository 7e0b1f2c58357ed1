//! `rankfall campaign merge`, of a check that another version finished.

use std::time::Duration;

use rankfall_models::Budget;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::cli::check::ResultArgs;
use crate::cli::{Status, junit, output};
use crate::search::campaign::stored_check::{Counts, StoredCheck};
use crate::search::campaign::{Campaign, Version};
use crate::text::shell_word;
use crate::{Error, Scenario, files};

#[derive(Deserialize)]
struct Work<Flags> {
    check: Flags,
}

pub fn give(
    campaign: &Campaign,
    version: &Version,
    scenario: &Scenario,
    results: &ResultArgs,
) -> Result<Status, Error> {
    let mut counts = Counts::default();
    campaign.progress()?.results(|_, batch| counts.add(batch))?;
    let check = StoredCheck {
        version,
        scenario: scenario.definition(),
        outline: scenario.definition().outline()?,
        flags: campaign.work::<Work<_>>()?.check,
        counts,
        rerun: rerun(campaign, scenario)?,
    };
    if results.json {
        output::print_json(&check.json())?;
        output::warn(
            check.needs_rerun().then(|| format!("saving the findings needs a rerun: {}", check.rerun)),
        );
    } else {
        let mut page = output::page();
        check.tell(&mut page);
        output::print_page(&page)?;
    }
    output::warn(results.sarif.as_ref().map(|_| format!("SARIF needs a rerun: {}", check.rerun)));
    if let Some(path) = &results.junit {
        if path.parent() == Some(&results.out) {
            files::make_folder(&results.out)?;
        }
        junit::write(path, "rankfall check", &cases(&check))?;
    }
    Ok(match (check.has_failed(), check.is_complete()) {
        (true, _) => Status::Failed,
        (false, false) => Status::Incomplete,
        (false, true) => Status::Done,
    })
}

/// The manifest's keys are the names of the flags. The scenario gives its own changes.
fn rerun(campaign: &Campaign, scenario: &Scenario) -> Result<String, Error> {
    let usual =
        json!({ "max_events": Budget::default().events, "max_memory": Budget::default().memory.exact() });
    let mut words = vec!["rankfall check".into(), shell_word(&campaign.scenario_file().to_string_lossy())];
    for (key, value) in &campaign.work::<Work<Map<String, Value>>>()?.check {
        if ["scenario", "variant", "overrides"].contains(&key.as_str()) || *value == usual[key] {
            continue;
        }
        let flag = format!("--{}", key.replace('_', "-"));
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            match value {
                Value::Bool(is_given) => words.extend(is_given.then(|| flag.clone())),
                Value::String(text) => words.push(format!("{flag} {}", shell_word(text))),
                number => words.push(format!("{flag} {number}")),
            }
        }
    }
    Ok([words, scenario.definition().flags()].concat().join(" "))
}

fn cases(check: &StoredCheck) -> Vec<junit::Case> {
    let case = |name: &str, unless_empty: Status, lines: Vec<String>| junit::Case {
        suite: check.scenario.arguments(),
        name: name.into(),
        status: if lines.is_empty() { Status::Done } else { unless_empty },
        lines,
        took: Duration::ZERO,
    };
    let properties =
        check.properties().map(|property| case(property, Status::Failed, check.findings_of(property)));
    let deterministic = case("deterministic", Status::Failed, check.divergence().into_iter().collect());
    properties.chain([deterministic, case("complete", Status::Incomplete, check.shortfalls())]).collect()
}
