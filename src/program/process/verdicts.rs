//! The program's properties, judged from what its run left.

use rankfall_models::faults::Trigger;
use rankfall_models::spec::ErrorMode;
use rankfall_models::{CauseKind, Outcome, Property, Rank, Verdict, Vocabulary};
use rankfall_stacks::{CallSite, Run};

use super::audit::{Audit, Breach};
use super::trial::Results;
use super::wishes::Remains;
use crate::text::{escape, ordinal, shorten};

/// The properties that the ranks' own calls and ends decide.
const OF_CALLS: [Property; 5] = [
    Property::ValidCalls,
    Property::CallsAgree,
    Property::BuffersRespected,
    Property::ExitsCleanly,
    Property::FreesHandles,
];

const MOST_WILDCARDS: usize = 4;

fn add_properties(run: &mut Run) {
    let job = &run.model.spec().job;
    let own = Property::ALL.iter().filter(|property| property.needs_processes() && property.applies_to(job));
    run.verdicts.extend(own.map(|&property| (property, Verdict::NotApplicable)));
}

fn record(run: &mut Run, Breach { property, text, calls, .. }: Breach) {
    run.set_verdict(property, Verdict::Broken(text));
    run.conduct.calls.insert(property, calls);
}

/// Whatever follows a breach may be its doing, so only the first counts, with any allowed ones before it.
pub fn give(run: &mut Run, remains: Remains, reference: Option<&Results>, allowed: &[Property]) {
    let Audit { breaches, conduct, .. } = remains.audit;
    add_properties(run);
    run.conduct = conduct;
    let (has_fault, is_complete) = (run.fired().next().is_some(), run.outcome == Outcome::Completed);
    let is_own = !has_fault && run.cause_kind().is_none_or(CauseKind::is_of_the_program);
    let is_recovering =
        has_fault && run.model.spec().job.errors == ErrorMode::Ulfm && run.conduct.returned_errors > 0;
    let held = OF_CALLS.into_iter().filter(|_| is_complete && !has_fault);
    held.chain(is_recovering.then_some(Property::Recovers)).for_each(|it| run.set_verdict(it, Verdict::Held));

    let (leaks, breaches): (Vec<_>, _) =
        breaches.into_iter().partition(|it| it.property == Property::FreesHandles);
    let mut breaches = breaches.into_iter().filter_map(|breach| match breach.property {
        Property::ExitsCleanly if is_recovering => Some(Breach { property: Property::Recovers, ..breach }),
        _ => (is_own || is_recovering || !breach.is_fatal && !has_fault).then_some(breach),
    });
    let is_breached = breaches.any(|breach| {
        let hides_the_rest = breach.is_fatal || !allowed.contains(&breach.property);
        record(run, breach);
        hides_the_rest
    });
    if is_breached {
        let is_consequence =
            |property: Property| !run.conduct.calls.contains_key(&property) && !property.is_safety();
        let others: Vec<_> =
            Property::ALL.iter().copied().filter(|&property| is_consequence(property)).collect();
        return others.into_iter().for_each(|property| run.set_verdict(property, Verdict::NotApplicable));
    }
    leaks.into_iter().filter(|_| is_complete).for_each(|leak| record(run, leak));
    if is_own && run.outcome == Outcome::TimedOut {
        run.set_verdict(Property::NoDeadlock, Verdict::Broken(ending(run)));
    }
    if let Some(reference) = reference.filter(|_| is_complete) {
        judge_result(run, reference, &remains.printed);
    }
}

fn cited(line: Option<&String>) -> String {
    line.map_or("nothing".into(), |line| format!("`{}`", escape(&shorten(line.trim(), 200))))
}

/// With no line to compare, the property says nothing.
fn judge_result(run: &mut Run, reference: &Results, printed: &Results) {
    let mut ranks = reference
        .iter()
        .zip(printed.values())
        .map(|((rank, usual), own)| (*rank, &usual.results, &own.results));
    if ranks.clone().any(|(_, usual, _)| !usual.is_empty()) {
        run.set_verdict(Property::SameResult, Verdict::Held);
    }
    if let Some((rank, usual, own)) = ranks.find(|(_, usual, own)| usual != own) {
        let place = usual.iter().zip(own).take_while(|(usual, own)| usual == own).count();
        let text = format!(
            "Rank {rank} prints {}, where another run prints {}.",
            cited(own.get(place)),
            cited(usual.get(place))
        );
        let choosers: Vec<_> = run.choices.made.iter().map(|choice| choice.rank).collect();
        let is_chosen = |call: &&CallSite| choosers.is_empty() || choosers.contains(&call.rank);
        let calls = run.conduct.wildcards.iter().filter(is_chosen).take(MOST_WILDCARDS).cloned().collect();
        record(run, Breach { property: Property::SameResult, text, calls, is_fatal: false });
    }
}

/// How a run that did not complete ended.
fn ending(run: &Run) -> String {
    let waits = run.waiting().into_iter().take(2).map(|wait| wait.text);
    let first = match run.outcome {
        Outcome::TimedOut => {
            format!("The job is still going at {}; if it would end, raise `time_limit`.", run.time)
        }
        Outcome::Hung => "The job hangs.".into(),
        _ => run.cause().map_or("The job aborts.".into(), |cause| cause.text),
    };
    [first].into_iter().chain(waits).collect::<Vec<_>>().join(" ")
}

/// `None` if the job that was run again is as good as a healthy one.
pub fn of_restart(
    (killed, first): (&Run, &Remains),
    (again, second): (&Run, &Remains),
    healthy: &Results,
) -> Option<Breach> {
    let mut calls: Vec<CallSite> = Vec::new();
    let sequel = if again.outcome == Outcome::Completed {
        let last = |results: &Results, rank: Rank| results.get(&rank)?.results.back().cloned();
        let lines =
            |rank| (rank, last(&second.printed, rank).or(last(&first.printed, rank)), last(healthy, rank));
        let (rank, own, usual) = healthy.keys().copied().map(lines).find(|(_, own, usual)| own != usual)?;
        format!(
            "rank {rank}'s last result is {}, where a healthy run's is {}.",
            cited(own.as_ref()),
            cited(usual.as_ref())
        )
    } else {
        let breach = second.audit.breaches.iter().find(|breach| breach.property != Property::FreesHandles);
        calls.extend(breach.iter().flat_map(|breach| breach.calls.clone()));
        let words = calls.first().and_then(|call| second.printed.get(&call.rank)?.last.as_ref());
        let words = words.map(|line| format!(" It last printed {}.", cited(Some(line)))).unwrap_or_default();
        format!("it fails. {}{words}", breach.map_or_else(|| ending(again), |breach| breach.text.clone()))
    };
    let fault = killed.plan.last()?;
    let at = first.reached.as_ref().map(CallSite::at).unwrap_or_default();
    let moment = match fault.trigger {
        Trigger::Writing { function, nth, offset } => {
            format!("while it writes a file, at byte {}, after its {} {function}{at}", offset.0, ordinal(nth))
        }
        Trigger::Call { function, nth } if let Some(function) = function.strip_prefix("after-") => {
            format!("just after its {} {function}{at}", ordinal(nth))
        }
        Trigger::Call { function, nth } => format!("just before its {} {function}{at}", ordinal(nth)),
        _ => return None,
    };
    calls.splice(..0, first.reached.clone());
    let text = format!("Rank {} is killed {moment}. When the job is run again, {sequel}", fault.rank);
    Some(Breach { property: Property::Restarts, text, calls, is_fatal: false })
}

/// The kill is judged by nothing else. `None` if the job was not run again.
pub fn give_restart(run: &mut Run, breach: Option<Option<Breach>>) {
    add_properties(run);
    run.verdicts.iter_mut().for_each(|(_, verdict)| *verdict = Verdict::NotApplicable);
    match breach {
        Some(Some(breach)) => record(run, breach),
        Some(None) => run.set_verdict(Property::Restarts, Verdict::Held),
        None => {}
    }
}
