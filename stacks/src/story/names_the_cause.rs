//! `names-the-cause`

use rankfall_sim::{Cause, CauseId};

use crate::Run;
use crate::wording::Suspect;
use rankfall_models::faults::{Fault, Victim};
use rankfall_models::happening::Happening;
use rankfall_models::spec::Part;
use rankfall_models::{CauseKind, Outcome, Rank, Resource, Verdict};

pub fn verdict(run: &Run) -> Verdict<String> {
    let is_launcher_lost = run.launcher_end.is_some_and(|ending| ending.status.is_none());
    let has_failure_to_name = run.outcome != Outcome::Completed && !is_launcher_lost && !run.is_deadlocked();
    let Some(cause) = run.first_cause().filter(|_| has_failure_to_name) else {
        return Verdict::NotApplicable;
    };
    // What a real program prints is not read, and it may well have named its own failure or the error that it was given.
    let was_told = |(_, cause): (_, &Cause<Happening>)| matches!(cause.what, Happening::CallFailed { .. });
    let may_have_spoken = run.cause_kind().is_some_and(CauseKind::is_of_the_program)
        || run.causes.entries().filter(|(id, _)| !run.printed.contains(id)).any(was_told);
    if !run.model.spec().job.command.is_empty() && may_have_spoken {
        return Verdict::NotApplicable;
    }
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
        return Verdict::held_unless(run.healthy_in_banner().map(|rank| {
            format!("The first error names what failed, but the banner then blames rank {rank}, which was healthy.")
        }));
    }
    if let Happening::LimitHit { rank, resource: Resource::Memory, .. } = run.causes[cause].what
        && first_rank(&suspects) == Some(rank)
    {
        return Verdict::Broken(format!(
            "The first error names rank {rank}, but not that its node ran out of memory."
        ));
    }
    let named =
        suspects.first().map_or("no rank, node, device or limit".into(), |&suspect| run.suspect(suspect));
    Verdict::Broken(format!("The first error names {named}; what failed was {}.", run.culprit(cause)))
}

pub fn names(run: &Run, culprit: CauseId, suspects: &[Suspect]) -> bool {
    let what = &run.causes[culprit].what;
    let names_its_rank = first_rank(suspects).is_some_and(|rank| what.rank(&run.plan) == Some(rank));
    match *what {
        Happening::Fault(id) if what.rank(&run.plan).is_none() => {
            suspects.iter().any(|&suspect| is_target(&run.plan[id.0 as usize], suspect))
        }
        Happening::LimitHit { resource, .. } => suspects.contains(&Suspect::Limit(resource)),
        Happening::RequestRefused(_) => suspects.contains(&Suspect::Request),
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
    match (suspect, fault.effect.part()) {
        _ if fault.effect.traits().victim == Victim::Pmi => suspect == Suspect::Pmi,
        (Suspect::Device(network), _) => fault.effect.network() == Some(network),
        (Suspect::Node(node), Some(Part::Nodes(nodes))) => nodes.contains(node),
        (Suspect::Node(node), None) => fault.covers(node),
        _ => false,
    }
}

pub fn first_rank(suspects: &[Suspect]) -> Option<Rank> {
    suspects.iter().find_map(|suspect| match suspect {
        Suspect::Rank(rank) => Some(*rank),
        _ => None,
    })
}
