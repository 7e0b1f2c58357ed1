//! `names-the-cause`

use rankfall_sim::CauseId;

use crate::Run;
use crate::wording::Suspect;
use rankfall_models::happening::Happening;
use rankfall_models::spec::{Effect, Fault, Part};
use rankfall_models::{Outcome, Resource, Verdict};

pub fn verdict(run: &Run) -> Verdict<String> {
    let is_launcher_lost = run.launcher_end.is_some_and(|ending| ending.status.is_none());
    let Some(cause) = run.first_cause().filter(|_| run.outcome != Outcome::Completed && !is_launcher_lost)
    else {
        return Verdict::NotApplicable;
    };
    let Some((words, suspects)) = run.first_words() else {
        return match run.outcome {
            Outcome::Aborted => Verdict::Broken("The job failed, and printed no error.".into()),
            _ => Verdict::NotApplicable,
        };
    };
    // With several failures, the first error may rightly be about any that it follows from.
    let told_first = match &run.causes[words].what {
        Happening::Summary(summary) => summary.failures.first().copied(),
        _ => Some(words),
    };
    let mut culprits = [Some(cause), told_first.and_then(|id| run.origin(id))].into_iter().flatten();
    if culprits.any(|culprit| names(run, culprit, &suspects)) {
        return Verdict::Held;
    }
    let named =
        suspects.first().map_or("no rank, node, device or limit".into(), |&suspect| run.suspect(suspect));
    Verdict::Broken(format!("The first error names {named}; what failed was {}.", run.culprit(cause)))
}

pub fn names(run: &Run, culprit: CauseId, suspects: &[Suspect]) -> bool {
    let what = &run.causes[culprit].what;
    let first_rank = suspects.iter().find(|suspect| matches!(suspect, Suspect::Rank(_))).copied();
    let names_its_rank = first_rank.is_some() && first_rank == what.rank(&run.plan).map(Suspect::Rank);
    match *what {
        Happening::Fault(id) if what.rank(&run.plan).is_none() => {
            suspects.iter().any(|&suspect| is_target(&run.plan[id.0 as usize], suspect))
        }
        Happening::LimitHit { resource, .. } => {
            suspects.contains(&Suspect::Limit(resource)) || resource == Resource::Memory && names_its_rank
        }
        Happening::NoRoute(stream) => {
            let (from, to) = stream.nodes(run.model.spec());
            suspects.contains(&Suspect::Device(stream.network))
                || suspects.contains(&Suspect::Node(from.max(to)))
        }
        _ => {
            names_its_rank || what.node(&run.plan).is_some_and(|node| suspects.contains(&Suspect::Node(node)))
        }
    }
}

fn is_target(fault: &Fault, suspect: Suspect) -> bool {
    match (&fault.effect, suspect) {
        (Effect::PmiMismatch, _) => suspect == Suspect::Pmi,
        (effect, Suspect::Device(network)) => effect.network() == Some(network),
        (Effect::SwitchDown(_, part) | Effect::Partition(_, part) | Effect::LinkDegraded(_, part, _), _) => {
            matches!((part, suspect), (Part::Nodes(nodes), Suspect::Node(node)) if nodes.contains(node))
        }
        (_, Suspect::Node(node)) => fault.covers(node),
        _ => false,
    }
}
