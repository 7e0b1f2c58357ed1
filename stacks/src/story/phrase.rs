//! Things as parts of a sentence.

use rankfall_models::RankSet;

pub trait Phrase {
    fn phrase(&self) -> String;
}

/// `rank 3`, `ranks 0-7,9`, or `ranks 0,2,4,6 and 508 more`.
impl Phrase for RankSet {
    fn phrase(&self) -> String {
        let shown = Self::from_ranges(self.ranges().iter().copied().take(4));
        match (self.len(), self.len() - shown.len()) {
            (1, _) => format!("rank {shown}"),
            (_, 0) => format!("ranks {shown}"),
            (_, more) => format!("ranks {shown} and {more} more"),
        }
    }
}
