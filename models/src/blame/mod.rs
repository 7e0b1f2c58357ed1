//! Confirming a cause by removal.
//!
//! Most links of a chain are certain: a rank that is sent SIGKILL dies of it. A few are inferred. A transport that
//! finds no path cannot tell which of two faults took it away, a program that exits may have got over its last
//! error, and a wait may have two broken things in its way. Those are put to the test by running the job again
//! without the fault.

mod likeness;
mod reruns;

use rankfall_sim::CauseId;

use self::likeness::{counterpart, inferred, is_like, twin};
pub use self::reruns::Reruns;
use crate::happening::Happening;
use crate::{CauseKind, FaultId, History, Outcome};

/// Of the faults that may be to blame, so many are tried alone; and so many are taken away in turn.
const MOST_ALONE: usize = 3;
const MOST_REMOVED: usize = 8;

/// Moves the blame to where reruns show it to lie, and ends the chain of a hang.
pub fn confirm(run: &mut History, reruns: &Reruns) {
    if run.outcome == Outcome::Completed {
        return;
    }
    confirm_links(run, reruns);
    if run.outcome != Outcome::Aborted {
        confirm_obstacle(run, reruns);
    }
    confirm_settings(run, reruns);
    let is_deadlock = run.last.is_none() && (run.outcome == Outcome::Hung || !run.waits.cycle.is_empty());
    if is_deadlock {
        let since = run.waits.cycle_closed().map_or(run.time, |closed| closed.min(run.time));
        run.last = Some(run.causes.record(since, None, Happening::Deadlock));
    } else if run.outcome == Outcome::Hung {
        run.last = Some(run.causes.record(run.time, run.last, Happening::Hang));
    }
}

/// The fewest faults that were found to give the same failure, oldest first.
pub fn culprits(run: &History, reruns: &Reruns) -> Vec<FaultId> {
    let suffices = |faults: &[FaultId]| reruns.fails_alike(run, faults);
    let on_the_waits = run.waits.obstacles.iter().filter_map(|&cause| run.fault_behind(cause));
    let likely = run.blamed().into_iter().chain(on_the_waits.filter(|&fault| Some(fault) != run.blamed()));
    let mut kept: Vec<FaultId> = run.fired().map(|(fault, _)| fault).collect();
    let mut few = [Vec::new()].into_iter().chain(likely.take(MOST_ALONE).map(|fault| vec![fault]));
    if let Some(enough) = few.find(|faults| *faults == kept || suffices(faults)) {
        return enough;
    }
    for fault in run.blamed().into_iter().chain(kept.clone().into_iter().rev()).take(MOST_REMOVED) {
        let fewer: Vec<FaultId> = kept.iter().copied().filter(|&other| other != fault).collect();
        if fewer.len() < kept.len() && suffices(&fewer) {
            kept = fewer;
        }
    }
    kept
}

/// The culprits, if the blamed fault is not among them. Where it is needed, that takes one rerun to show.
fn other_culprits(run: &History, reruns: &Reruns) -> Option<Vec<FaultId>> {
    let blamed = run.blamed()?;
    let others: Vec<FaultId> = run.fired().map(|(fault, _)| fault).filter(|&fault| fault != blamed).collect();
    let culprits = reruns.fails_alike(run, &others).then(|| culprits(run, reruns))?;
    (!culprits.contains(&blamed)).then_some(culprits)
}

/// An inferred link gets the cause that it has in the run with only the culprits.
fn confirm_links(run: &mut History, reruns: &Reruns) {
    let links = inferred(run);
    if links.is_empty() {
        return;
    }
    let Some(other) = other_culprits(run, reruns).and_then(|culprits| reruns.with(&culprits)) else { return };
    let new_parent = |link: CauseId| match other.causes[twin(run, link, &other)?].parent {
        None => Some((link, None)),
        Some(parent) => {
            let found = other.causes.ancestry(parent).find_map(|cause| counterpart(&other, cause, run, link));
            Some((link, Some(found?)))
        }
    };
    if let Some((link, parent)) = links.into_iter().find_map(new_parent) {
        reparent(run, link, parent);
    }
}

/// What holds the job up is a culprit's work; failing that, it is what holds up the run with only the culprits.
fn confirm_obstacle(run: &mut History, reruns: &Reruns) {
    // A cycle may only seem to need nothing that is broken.
    let may_be_forced = !run.waits.cycle.is_empty()
        && run.waits.obstacles.iter().any(|&cause| run.fault_behind(cause).is_some());
    let culprits = if may_be_forced { Some(culprits(run, reruns)) } else { other_culprits(run, reruns) };
    let Some(culprits) = culprits else { return };
    let find =
        |test: &dyn Fn(CauseId) -> bool| run.waits.obstacles.iter().copied().find(|&cause| test(cause));
    let by_a_culprit = find(&|cause| run.fault_behind(cause).is_some_and(|fault| culprits.contains(&fault)));
    if by_a_culprit.is_some() || may_be_forced {
        run.last = by_a_culprit;
    } else if let Some(other) = reruns.with(&culprits) {
        if other.last.is_some() {
            run.last = find(&|cause| run.fault_behind(cause).is_none()).or(run.last);
        } else {
            run.last = None;
            run.waits.cycle.clone_from(&other.waits.cycle);
        }
    }
}

/// A fault that only changes a setting may lead to a failure that bears no trace of it, and so may any fault whose
/// delay brings out a library's bug.
fn confirm_settings(run: &mut History, reruns: &Reruns) {
    let Some(root) = run.last.map(|last| run.causes[last].root) else { return };
    let kind = |id: CauseId| run.causes[id].what.kind(&run.plan);
    let leaves_no_trace = |id| kind(id).is_none() || kind(root) == Some(CauseKind::LibraryBug);
    let settings: Vec<_> = run.fired().filter(|&(_, id)| id < root && leaves_no_trace(id)).collect();
    let is_untraced = run.blamed().is_none() && kind(root) != Some(CauseKind::ProgramError);
    if settings.is_empty() || !is_untraced {
        return;
    }
    let culprits = culprits(run, reruns);
    if let Some(&(_, setting)) = settings.iter().find(|(fault, _)| culprits.contains(fault)) {
        reparent(run, root, Some(setting));
    }
}

/// With the like happenings that were put down to the same cause.
fn reparent(run: &mut History, link: CauseId, parent: Option<CauseId>) {
    let moved = &run.causes[link];
    let alike =
        run.causes.entries().filter(|(_, it)| it.parent == moved.parent && is_like(&it.what, &moved.what));
    let alike: Vec<CauseId> = alike.map(|(id, _)| id).collect();
    run.causes.reparent(alike, parent);
}
