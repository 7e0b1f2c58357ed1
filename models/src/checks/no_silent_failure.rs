//! `no-silent-failure`

use crate::happening::Happening;
use crate::{Breach, History, Outcome, Verdict};

/// `is_split` says that some rank ran as a job of its own.
pub fn verdict(run: &History, is_split: bool) -> Verdict {
    let asked_for_it = || {
        let mut causes = run.causes.entries();
        causes.any(|(_, cause)| matches!(cause.what, Happening::Aborted { code, by_program: true, .. } if code as u8 == 0))
    };
    match (run.exit, run.outcome) {
        (None, _) => Verdict::NotApplicable,
        (Some(0), Outcome::Completed) if is_split && run.stats.ranks > 1 => Verdict::Broken(Breach::RanAlone),
        (Some(0), Outcome::Completed) | (Some(1..), _) => Verdict::Held,
        (Some(0), _) if asked_for_it() => Verdict::NotApplicable,
        (Some(0), _) => Verdict::Broken(Breach::Unfinished),
    }
}
