//! Fewer choices for the same job.

use std::collections::BTreeMap;

use rankfall_models::{Choice, Choices, Manner};

use crate::scenario::question_id;
use crate::search::check::Case;

/// With the job's own buffering, collectives and polls; then without all of the choices, half of them, a quarter, and so on down to one.
pub fn fewer(case: &Case) -> impl Iterator<Item = Case> {
    let Choices { buffering, manner, made } = &case.choices;
    let as_given = (*buffering != case.job.buffering).then(|| case.with_buffering(case.job.buffering));
    let manners = [
        Manner { synchronizes: case.job.manner.synchronizes, ..*manner },
        Manner { polls: case.job.manner.polls, ..*manner },
        Manner { slow: case.job.manner.slow, ..*manner },
    ];
    let plainer =
        manners.into_iter().filter(move |plainer| plainer != manner).map(|manner| case.with_manner(manner));
    let widths =
        std::iter::successors(Some(made.len().max(1)), |&width| (width > 1).then(|| width.div_ceil(2)));
    let parts =
        widths.flat_map(move |width| (0..made.len()).step_by(width).rev().map(move |start| (start, width)));
    as_given.into_iter().chain(plainer).chain(parts.map(|(start, width)| {
        let mut fewer = case.clone();
        fewer.choices.made.drain(start..made.len().min(start + width));
        fewer
    }))
}

/// For a job that has just lost its earlier questions: each rank's first choice of a kind answers its first question.
pub fn refitted(case: &Case) -> Option<Case> {
    let mut firsts = BTreeMap::new();
    for (rank, kind, nth) in case.choices.made.iter().map(question_id) {
        firsts.entry((rank, kind)).and_modify(|first: &mut u64| *first = nth.min(*first)).or_insert(nth);
    }
    let renumbered = |choice: &Choice| {
        let (rank, kind, nth) = question_id(choice);
        Choice { nth: nth - firsts[&(rank, kind)] + 1, ..*choice }
    };
    let mut refitted = case.clone();
    refitted.choices.made = case.choices.made.iter().map(renumbered).collect();
    (refitted.choices != case.choices).then_some(refitted)
}
