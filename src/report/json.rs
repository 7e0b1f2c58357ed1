//! A run as JSON. Scripts rely on these keys: add to them, and rename none.

use rankfall_models::{Verdict, Vocabulary};
use rankfall_stacks::{CallSite, Link, Run};
use serde_json::{Map, Value, json};

use super::Report;

/// The version of every command's JSON.
pub const FORMAT: u64 = 1;

impl Report {
    pub(crate) fn json(&self) -> Value {
        let (run, log) = (&self.run, self.run.log());
        let checked = self.scenario.checked().ok();
        let cause = run.cause().map(|first| {
            let mut cause = link(run, &first);
            cause["kind"] = self.cause().into();
            cause["fault"] = run.blamed().map(|fault| fault.0 + 1).into();
            cause
        });
        let ends = run.ends().into_iter().map(|(end, ranks)| (end.to_string(), ranks.to_string().into()));
        let verdicts = self.verdicts().map(|(property, verdict)| {
            let word = match verdict {
                Verdict::Held => "held",
                Verdict::Broken(_) => "broken",
                Verdict::NotApplicable => "not_applicable",
            };
            (property.to_string(), word.into())
        });
        let violation = |(property, how)| {
            let mut entry = json!({ "property": property, "text": how });
            if !run.model.spec().job.command.is_empty() {
                entry["calls"] = each(&self.calls_behind(property), call);
            }
            entry
        };
        json!({
            "format": FORMAT,
            "scenario": self.scenario.name(),
            "variant": self.scenario.chosen_variant(),
            "stack": run.model.spec().job.stack,
            "seed": run.seed.to_string(),
            "digest": format!("{:016x}", run.digest),
            "outcome": run.outcome.name(),
            "exit": run.exit,
            "time_ns": run.time.0,
            "log": each(&log.lines, |line| json!(line.text)),
            "log_omitted": log.omitted,
            "ends": ends.collect::<Map<_, _>>(),
            "cause": cause,
            "chain": each(&run.chain(), |next| link(run, next)),
            "misleading": run.misleading(),
            "waiting": each(run.waiting(), |wait| json!({
                "ranks": wait.ranks.to_string(),
                "call": wait.call,
                "place": wait.place,
                "peers": wait.peers.to_string(),
                "text": wait.text,
            })),
            "violations": each(self.violations(), violation),
            "properties": verdicts.collect::<Map<_, _>>(),
            "unfired": each(&run.unfired, |&fault| json!({ "fault": fault.0 + 1, "text": self.unfired(fault) })),
            "buffering": run.choices.buffering.name(),
            "choices": each(self.choices(), |choice| choice.json()),
            "resources": each(&run.resources, |usage| json!({
                "name": usage.resource.name(),
                "peak": usage.peak,
                "limit": usage.limit,
                "rank": usage.rank.0,
                "node": run.model.spec().host(usage.node),
            })),
            "stats": { "ranks": run.stats.ranks, "messages": run.stats.messages, "events": run.stats.events },
            "unmet": each(checked.map(|checked| checked.unmet(run)).unwrap_or_default(), |miss| json!(miss.to_string())),
            "warnings": checked.map(|checked| &checked.warnings),
        })
    }
}

pub fn call(call: &CallSite) -> Value {
    let (file, line) = call.file_and_line().unzip();
    json!({ "rank": call.rank.0, "call": call.function, "file": file, "line": line })
}

fn each<T>(items: impl IntoIterator<Item = T>, entry: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(entry).collect()
}

fn link(run: &Run, link: &Link) -> Value {
    json!({
        "time_ns": link.time.0,
        "rank": link.rank.map(|rank| rank.0),
        "node": link.node.map(|node| run.model.spec().host(node)),
        "text": link.text,
    })
}
