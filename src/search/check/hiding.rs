//! Why the usual run of a program hides what a search found.

use std::collections::BTreeSet;

use rankfall_models::{Answer, Budget, Buffering, Bytes, Outcome, Property, Vocabulary};
use toml_edit::Item;

use super::decisions::Decisions;
use super::shrink::Shrinker;
use super::violation::Violation;
use super::{Case, Finding};
use crate::scenario::question_id;
use crate::text::{count, escape, series, shorten, thousands};
use crate::{Report, Scenario};

/// The largest send that is looked at for an eager limit.
const LARGEST: u64 = 1 << 26;
const MOST_TOLD: usize = 3;

/// Sentences for a finding of a real program, which may take further runs.
pub fn sentences(
    Finding { violation, passes_when_buffered, .. }: &Finding,
    shrinker: &mut Shrinker,
    budget: Budget,
) -> Vec<String> {
    let Violation { case, property, conduct, .. } = violation;
    let mut sentences = Vec::new();
    let has_ended = [Property::ExitsCleanly, Property::Recovers].map(Property::name).contains(property);
    // An interpreter that gives up on its program still finalizes.
    if let Some(call) = violation.calls.iter().find(|call| has_ended || call.function == "MPI_Finalize") {
        let processes = case.job.model.processes().ok().flatten();
        let line = processes.and_then(|it| it.last_line(&case.job.model, case.inputs(), budget, call.rank));
        let line = line.filter(|line| has_ended || line.contains("Error") || line.contains("Exception"));
        sentences.extend(
            line.map(|line| {
                format!("Rank {} last printed: {}", call.rank, escape(&shorten(line.trim(), 200)))
            }),
        );
    }
    if *passes_when_buffered {
        sentences.push(match conduct.awaited_sends.values().min() {
            Some(&size) => eager_limits(&case.job.scenario, size),
            None => "It passes while sends are buffered.".into(),
        });
    }
    if case.choices.manner != case.job.manner {
        sentences.push("It passes with the usual timing, which MPI does not promise.".into());
    }
    sentences.extend(usual_answers(case, budget));
    if conduct.has_met_limit {
        let mut completes = |stack: &&str| {
            let other = Case::of(&case.job.scenario.clone().set("job.stack", stack)).ok();
            other.and_then(|other| shrinker.run(&other, |report: &Report| report.run.outcome))
                == Some(Outcome::Completed)
        };
        let others = series(
            libraries()
                .into_iter()
                .filter(|stack| *stack != case.job.model.spec().job.stack)
                .filter(&mut completes),
            "and",
        );
        sentences.extend(
            (!others.is_empty()).then(|| format!("It passes on {others}, where the limit is higher.")),
        );
    }
    sentences
}

/// What the plain run answered where the finding chooses.
fn usual_answers(case: &Case, budget: Budget) -> Option<String> {
    let (usual, _) =
        Decisions::all(case.choices.made.first().map(|_| case.plain()).as_ref()?, budget).ok()?;
    let differs =
        |made: &_| case.choices.made.iter().any(|own| own != made && question_id(own) == question_id(made));
    let answers = usual.of_order.iter().map(|decision| decision.made).filter(differs).filter_map(|made| {
        match made.answer {
            Answer::Sender(sender) => Some(format!("rank {sender}'s message reaches rank {}", made.rank)),
            Answer::Request(index) => Some(format!("rank {}'s request {index} ends", made.rank)),
            Answer::Buffered(_) => None,
        }
    });
    let answers = series(
        BTreeSet::from_iter(answers).into_iter().take(MOST_TOLD).map(|answer| answer + " first"),
        "and",
    );
    (!answers.is_empty()).then(|| format!("The usual run passes, since there {answers}."))
}

/// The newest release of each real library.
fn libraries() -> Vec<&'static str> {
    let library = |name: &'static str| name.split_once('-').map(|(library, _)| library);
    let names = rankfall_stacks::profiles::names();
    names
        .chunk_by(|&a, &b| library(a) == library(b))
        .filter_map(|releases| releases.last().copied())
        .filter(|&name| library(name).is_some())
        .collect()
}

fn eager_limits(scenario: &Scenario, Bytes(size): Bytes) -> String {
    let own = scenario.checked().map(|checked| checked.model.spec().job.stack.as_str()).unwrap_or_default();
    let others = libraries().into_iter().filter(|other| other.split('-').next() != own.split('-').next());
    let limit = |stack| Some(format!("on {stack} from {}", thousands(first_unbuffered(scenario, stack)?)));
    let limits = series([own].into_iter().chain(others).filter_map(limit), "and");
    let sent = format!(
        "It passes while {} {} sent eagerly",
        count(size, "byte"),
        if size == 1 { "is" } else { "are" }
    );
    if limits.is_empty() { sent + "." } else { format!("{sent}; it hangs {limits}.") }
}

/// The smallest size at which the first and the last rank hang if both send before they receive.
fn first_unbuffered(scenario: &Scenario, stack: &str) -> Option<u64> {
    let mut document = scenario.to_document().ok()?;
    let job = document["job"].as_table_like_mut()?;
    ["command", "copy", "synchronize", "polls", "slow_rank", "slow_by"]
        .iter()
        .for_each(|key| drop(job.remove(key)));
    job.insert("stack", stack.into());
    job.insert("buffering", Buffering::Stack.name().into());
    document["check"] = Item::None;
    let last = scenario.checked().ok()?.model.spec().job.ranks - 1;
    let hangs = |size: u64| {
        let step =
            |op, (rank, peer)| format!("{{ op = '{op}', ranks = {rank}, peer = {peer}, size = {size} }}");
        let steps = ["send", "recv"]
            .map(|op| [(0, last), (last, 0)].map(|pair| step(op, pair)).join(", "))
            .join(", ");
        let report =
            Scenario::parse(&format!("step = [{steps}]\n{document}")).and_then(|scenario| scenario.run(1));
        report.is_ok_and(|report| report.run.is_deadlocked())
    };
    let (mut passes, mut first) = (0, Some(LARGEST).filter(|&size| hangs(size))?);
    while passes + 1 < first {
        let middle = u64::midpoint(passes, first);
        if hangs(middle) { first = middle } else { passes = middle }
    }
    Some(first)
}
