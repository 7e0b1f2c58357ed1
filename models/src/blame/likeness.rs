//! Finding a happening of one run in another run of the same job.

use std::mem::discriminant;

use rankfall_sim::CauseId;

use crate::happening::{Happening, Killer};
use crate::{End, History};

/// Which rank meets a trouble first is a matter of timing, but what a program does is that rank's own.
pub fn is_like(a: &Happening, b: &Happening) -> bool {
    use Happening::*;
    match (a, b) {
        (Fault(a), Fault(b)) => a == b,
        // A lower limit that stops another rank is another failure.
        (
            LimitHit { resource, rank, limit, .. },
            LimitHit { resource: same, rank: other, limit: its_limit, .. },
        ) => resource == same && (rank == other || limit >= its_limit),
        (Trouble { trouble: a, .. }, Trouble { trouble: b, .. }) => discriminant(a) == discriminant(b),
        (Died { rank, end, .. }, Died { rank: other, end: its_end, .. }) => (rank, end) == (other, its_end),
        (Aborted { rank, code, .. }, Aborted { rank: other, code: its_code, .. }) => {
            (rank, code) == (other, its_code)
        }
        (Revoked { rank }, Revoked { rank: other }) => rank == other,
        _ => discriminant(a) == discriminant(b),
    }
}

fn is_by_program(what: &Happening) -> bool {
    matches!(
        what,
        Happening::Aborted { by_program: true, .. }
            | Happening::Died { end: End::Exited(_), by: Killer::Itself, .. }
            | Happening::Revoked { .. }
    )
}

/// The links of the chain that need not follow from their parents, oldest first.
pub fn inferred(run: &History) -> Vec<CauseId> {
    let is_inferred = |&id: &CauseId| {
        let link = &run.causes[id];
        match (&link.what, link.parent.map(|parent| &run.causes[parent].what)) {
            (Happening::Trouble { .. } | Happening::LimitHit { .. }, parent) => {
                matches!(parent, Some(Happening::Fault(_) | Happening::Trouble { .. }))
            }
            // These exits are the library's.
            (_, None | Some(Happening::Trouble { .. } | Happening::Aborted { .. })) => false,
            (what, Some(_)) => is_by_program(what),
        }
    };
    let chain = run.last.into_iter().flat_map(|last| run.causes.ancestry(last));
    let mut links: Vec<CauseId> = chain.filter(is_inferred).collect();
    links.reverse();
    links
}

/// The same link in the failure of `other`.
pub fn twin(run: &History, link: CauseId, other: &History) -> Option<CauseId> {
    let what = &run.causes[link].what;
    let is_twin = |&id: &CauseId| is_like(what, &other.causes[id].what);
    if is_by_program(what) {
        other.causes.entries().map(|(id, _)| id).find(is_twin)
    } else {
        other.causes.ancestry(other.last?).find(is_twin)
    }
}

/// What in `run`, before its link `effect`, stands for a cause in `other`: a like happening with a like root.
pub fn counterpart(other: &History, cause: CauseId, run: &History, effect: CauseId) -> Option<CauseId> {
    let (wanted, rank) = (&other.causes[cause], run.causes[effect].what.rank(&run.plan));
    let earlier = run.causes.entries().take_while(|&(id, _)| id < effect);
    let alike = earlier.filter(|(_, it)| {
        is_like(&it.what, &wanted.what) && is_like(&run.causes[it.root].what, &other.causes[wanted.root].what)
    });
    alike.min_by_key(|(_, it)| it.what.rank(&run.plan) != rank).map(|(id, _)| id)
}
