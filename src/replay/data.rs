//! One run, as the page's script reads it. `page/data.js` describes the same shapes.

use rankfall_models::{Budget, End, Machine, Rank, RankSet, Subject, Transitions, Vocabulary};
use rankfall_stacks::Run;
use serde_json::{Map, Value, json};

use super::cluster::{self, Survey};
use super::conditions::Conditions;
use super::recording::{Activity, Message, Recorder, Slice, Stay};
use super::steps::{Steps, plain};
use super::{focus, repeat};
use crate::scenario::violations;
use crate::text::{count, thousands};
use crate::{Error, Report};

/// As many rows as a screen holds.
const MOST_RANKS: usize = 16;
/// Of a larger job, fewer, since their nodes crowd the map.
const MOST_RANKS_IF_FOLDED: usize = 12;
/// Calls, messages and states, of about 90 bytes each.
const MOST_ENTRIES: usize = 12_000;

pub fn replay(report: &Report, budget: Budget) -> Result<Value, Error> {
    let (run, spec) = (&report.run, report.run.model.spec());
    let most = if spec.job.ranks as usize > MOST_RANKS { MOST_RANKS_IF_FOLDED } else { MOST_RANKS };
    let focus = focus::choose(report, most, budget)?;
    let nodes = cluster::nodes(run, &focus);
    let mut recorder = Recorder::new(run, &focus, Some(&nodes), MOST_ENTRIES);
    let mut conditions = Conditions::new(run, &focus);
    repeat(report, budget, |now, observation| {
        recorder.observe(now, observation);
        conditions.observe(now, observation);
    })?;
    let (recording, (changes, census)) = (recorder.finish(), conditions.finish());

    let mut steps = Steps::new(run);
    let (_, outcome, rest) = report.verdict();
    let (chain, log) = (steps.chain(&recording, &format!("{outcome} {rest}")), steps.log());
    let ends = run.ends();
    let ranks = changes.iter().map(|(&rank, conditions)| {
        json!({
            "rank": rank.0,
            "host": plain(&spec.host(spec.node_of(rank))),
            "end": end(&ends, rank),
            "conditions": conditions,
            "calls": recording.calls.get(&rank).into_iter().flatten().map(call).collect::<Value>(),
        })
    });
    let tracks =
        recording.stays.iter().map(|(&(subject, machine), stays)| track(run, subject, machine, stays));
    let folded = spec.job.ranks as usize - focus.len();
    let size = format!("{} on {}", count(spec.job.ranks, "rank"), count(spec.busy_nodes(), "node"));
    Ok(json!({
        "stack": spec.job.stack,
        "facts": format!("{}, {size}, seed {}", spec.job.stack, run.seed),
        "command": plain(&format!("rankfall run {} --seed {}", report.scenario.arguments(), run.seed)),
        "outcome": run.outcome.name(),
        "end": run.time.0,
        "steps": steps.all,
        "chain": chain,
        "log": log,
        "notes": notes(report),
        "ranks": ranks.collect::<Value>(),
        "folded": (folded > 0).then(|| json!({ "count": folded, "census": census })),
        "messages": recording.messages.iter().map(message).collect::<Value>(),
        "messagesLeftOut": recording.messages_left_out,
        "tracks": tracks.collect::<Value>(),
        "phases": Machine::Launcher.table().states,
        "cluster": Survey { run, nodes: &nodes, faults: &recording.faults }.cluster(),
    }))
}

/// The states and moves of every machine.
pub fn tables() -> Map<String, Value> {
    let table = |&machine: &Machine| {
        let moves: Vec<_> = Transitions::legal(&[machine]).iter().map(|it| [it.from, it.to]).collect();
        (machine.name().into(), json!({ "states": machine.table().states, "moves": moves }))
    };
    Machine::ALL.iter().map(table).collect()
}

fn end(ends: &[(End, RankSet)], rank: Rank) -> String {
    ends.iter().filter(|(_, ranks)| ranks.contains(rank)).map(|(end, _)| end.to_string()).collect()
}

fn call(Slice { from, to, activity, .. }: &Slice) -> Value {
    let mut call =
        json!({ "from": from.0, "to": to.0, "name": activity.name(), "detail": activity.detail() });
    if matches!(activity, Activity::Folded(_)) {
        call["isFolded"] = true.into();
    }
    call
}

fn message(Message { envelope, sent, received }: &Message) -> Value {
    json!({
        "sender": envelope.from.0,
        "receiver": envelope.to.0,
        "sent": sent.0,
        "received": received.map(|time| time.0),
        "size": envelope.size.to_string(),
    })
}

fn track(run: &Run, subject: Subject, machine: Machine, stays: &[Stay]) -> Value {
    let (ranks, host) = match subject {
        Subject::Rank(rank) => (vec![rank.0], None),
        Subject::Pair(from, to) => (vec![from.0, to.0], None),
        Subject::Node(node) => (Vec::new(), Some(plain(&run.model.spec().host(node)))),
        Subject::Launcher => (Vec::new(), None),
    };
    let stays = stays.iter().map(|stay| json!({ "from": stay.from.0, "to": stay.to.0, "state": stay.state }));
    json!({ "ranks": ranks, "host": host, "machine": machine.name(), "stays": stays.collect::<Value>() })
}

fn notes(report: &Report) -> Value {
    const MOST: usize = 12;
    let run = &report.run;
    let notes: [(&str, Vec<String>); 4] = [
        ("Who waits for whom", run.waiting().into_iter().map(|wait| wait.text).collect()),
        ("What the log got wrong", run.misleading()),
        ("Broken properties", violations(run).map(|(property, how)| format!("{property}: {how}")).collect()),
        ("Faults that never fired", run.unfired.iter().map(|&fault| report.unfired(fault)).collect()),
    ];
    let note = |(heading, all): (&str, Vec<String>)| {
        let mut items: Vec<_> = all.iter().take(MOST).map(|item| plain(item)).collect();
        items
            .extend((all.len() > MOST).then(|| format!("... {} more", thousands((all.len() - MOST) as u64))));
        json!({ "heading": heading, "items": items })
    };
    notes.into_iter().filter(|(_, items)| !items.is_empty()).map(note).collect()
}
