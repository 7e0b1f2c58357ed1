//! `rankfall list`

use rankfall_models::faults::FaultKind;
use rankfall_models::spec::Point;
use rankfall_models::{CauseKind, Owner, Property, Vocabulary};
use rankfall_stacks::profiles;
use serde_json::{Map, Value, json};

use super::{Status, output};
use crate::Error;
use crate::report::page::{FAINT, PLAIN, Page, STRONG};
use crate::scenario::{BUILT_INS, BuiltIn, OpName, fault_keys, is, stack_named};
use crate::text::{count, quote, series, suggest};

const EXAMPLES: &str = "\
Examples:
  rankfall list
  rankfall list faults
  rankfall list intel-2021.11 --json";

/// List the built-in scenarios, stacks, fault kinds, protocol points and properties
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One of scenarios, stacks, faults, points, properties, steps, causes, policies and variables; or a stack's
    /// name, for its profile and the source of each value
    topic: Option<String>,
    /// Print the lists as JSON
    #[arg(long)]
    json: bool,
}

struct Topic {
    name: &'static str,
    heading: &'static str,
    entries: fn() -> Vec<Entry>,
}

#[derive(Default)]
struct Entry {
    name: &'static str,
    summary: String,
    group: Option<&'static str>,
    /// The keys that go with it in a scenario.
    keys: Vec<&'static str>,
}

/// A bare `list` shows this many.
const MAIN_TOPICS: usize = 5;
const TOPICS: [Topic; 9] = [
    Topic { name: "scenarios", heading: "Built-in scenarios", entries: scenarios },
    Topic { name: "stacks", heading: "Stacks", entries: stacks },
    Topic { name: "faults", heading: "Fault kinds", entries: || words::<FaultKind>(fault_keys) },
    Topic { name: "points", heading: "Protocol points", entries: || words::<Point>(|_| Vec::new()) },
    Topic { name: "properties", heading: "Properties", entries: properties },
    Topic { name: "steps", heading: "Steps", entries: || words(|op| OpName::keys(op).into()) },
    Topic { name: "causes", heading: "Kinds of cause", entries: || words::<CauseKind>(|_| Vec::new()) },
    Topic { name: "policies", heading: "Policies, for [job.policy]", entries: || pairs(profiles::POLICIES) },
    Topic { name: "variables", heading: "Variables, for [job.env]", entries: || pairs(profiles::VARIABLES) },
];

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        match self.topic.as_deref() {
            None if self.json => output::print_json(&to_json(&TOPICS)),
            None => output::print_page(&overview()),
            Some(word) => match TOPICS.iter().position(|topic| is(word, topic.name)) {
                Some(index) if self.json => output::print_json(&to_json(&TOPICS[index..=index])),
                Some(index) => output::print_page(&in_full(&TOPICS[index])),
                None => self.profile(word),
            },
        }?;
        Ok(Status::Done)
    }

    fn profile(&self, word: &str) -> Result<(), Error> {
        let found = stack_named(word).and_then(|name| Some((name, profiles::describe(name)?)));
        let (name, profile) = found.ok_or_else(|| {
            let known = TOPICS.iter().map(|topic| topic.name).chain(profiles::names());
            Error::input(format!("{} is not a topic or a stack", quote(word))).help(suggest(word, known))
        })?;
        if self.json {
            let settings = profile.settings.iter().map(|setting| {
                let profiles::Setting { key, value, source, from } = setting;
                json!({ "key": key, "value": value, "source": source.name(), "from": from })
            });
            let (summary, inherits, settings) =
                (&profile.summary, &profile.inherits, Value::from_iter(settings));
            return output::print_json(
                &json!({ "name": name, "summary": summary, "inherits": inherits, "settings": settings }),
            );
        }
        let mut page = output::page();
        page.heading(&format!("{name}: {}", profile.summary));
        let widest = profile.settings.iter().map(|setting| setting.from.len()).max().unwrap_or(0);
        for profiles::Setting { key, value, source, from } in &profile.settings {
            page.item(
                (FAINT, &format!("  {source:8}  {from:widest$}  ")),
                (PLAIN, &format!("{key} = {value}")),
            );
        }
        page.heading("Sources, each followed above by the profile that sets the value");
        page.table(STRONG, &rows(&words::<profiles::Source>(|_| Vec::new())));
        output::print_page(&page)
    }
}

fn overview() -> Page {
    const LONGEST_GROUP: usize = 12;
    let mut page = output::page();
    for topic in &TOPICS[..MAIN_TOPICS] {
        for group in (topic.entries)().chunk_by(|a, b| a.group == b.group) {
            page.heading(&heading(topic, group));
            if group[0].group.is_some() && group.len() > LONGEST_GROUP {
                let (all, name) = (count(group.len() as u64, "scenario"), topic.name);
                page.sentence(
                    PLAIN,
                    &format!("{all}, such as {}; `rankfall list {name}` shows them", group[0].name),
                );
            } else {
                page.table(STRONG, &rows(group));
            }
        }
    }
    let others = series(TOPICS[MAIN_TOPICS..].iter().map(|topic| topic.name), "or");
    page.gap();
    page.item((PLAIN, ""), (FAINT, &format!("`rankfall list` also takes {others}, or a stack's name.")));
    page
}

fn in_full(topic: &Topic) -> Page {
    let mut page = output::page();
    let mut entries = (topic.entries)();
    for entry in entries.iter_mut().filter(|entry| !entry.keys.is_empty()) {
        entry.summary += &format!(" ({})", entry.keys.join(", "));
    }
    for group in entries.chunk_by(|a, b| a.group == b.group) {
        page.heading(&heading(topic, group));
        page.table(STRONG, &rows(group));
    }
    page
}

fn heading(topic: &Topic, group: &[Entry]) -> String {
    group[0].group.map_or(topic.heading.into(), |group| format!("{}: {group}", topic.heading))
}

fn rows(entries: &[Entry]) -> Vec<(&str, &str)> {
    entries.iter().map(|entry| (entry.name, entry.summary.as_str())).collect()
}

fn to_json(topics: &[Topic]) -> Value {
    let entry = |Entry { name, summary, group, keys }| json!({ "name": name, "summary": summary, "group": group, "keys": keys });
    let lists =
        topics.iter().map(|topic| (topic.name.into(), (topic.entries)().into_iter().map(entry).collect()));
    lists.collect::<Map<_, _>>().into()
}

fn scenarios() -> Vec<Entry> {
    let entry =
        |it: &BuiltIn| Entry { name: it.name, summary: it.title(), group: Some(it.group), keys: Vec::new() };
    let mut entries: Vec<Entry> = BUILT_INS.iter().map(entry).collect();
    entries
        .sort_by_key(|entry| (entry.group != Some(BuiltIn::INCIDENTS), entry.group == Some(BuiltIn::BENCH)));
    entries
}

fn stacks() -> Vec<Entry> {
    let summary = |name| profiles::describe(name).map(|profile| profile.summary).unwrap_or_default();
    profiles::names()
        .into_iter()
        .map(|name| Entry { name, summary: summary(name), ..Entry::default() })
        .collect()
}

fn properties() -> Vec<Entry> {
    let grouped = |(entry, property): (Entry, &Property)| Entry {
        group: Some(match property.owner() {
            Owner::Program => "program",
            Owner::Stack if property.is_safety() => "safety",
            Owner::Stack => "degradation",
        }),
        ..entry
    };
    words::<Property>(|_| Vec::new()).into_iter().zip(Property::ALL).map(grouped).collect()
}

fn words<T: Vocabulary>(keys: fn(T) -> Vec<&'static str>) -> Vec<Entry> {
    let entry = |&word: &T| Entry {
        name: word.name(),
        summary: word.summary().into(),
        group: None,
        keys: keys(word),
    };
    T::ALL.iter().map(entry).collect()
}

fn pairs(table: &[(&'static str, &str)]) -> Vec<Entry> {
    table.iter().map(|&(name, summary)| Entry { name, summary: summary.into(), ..Entry::default() }).collect()
}
