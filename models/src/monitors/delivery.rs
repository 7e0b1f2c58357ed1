//! `exactly-once` and `in-order`, which read one ledger of the messages that are sent and not yet matched.

use super::unmatched::Unmatched;
use crate::event::{Envelope, Serial};
use crate::match_queue::Pattern;
use crate::spec::Tag;
use crate::{Breach, Rank, Verdict};

pub struct Ledger {
    unmatched: Unmatched,
    repeated: Option<Breach>,
    /// The first message that a later one passed, with its sender and receiver.
    passed: Option<(Serial, Rank, Rank)>,
}

impl Ledger {
    pub fn new(ranks: usize) -> Self {
        Self { unmatched: Unmatched::new(ranks), repeated: None, passed: None }
    }

    #[inline]
    pub fn prefetch(&self, rank: Rank) {
        self.unmatched.prefetch(rank);
    }

    #[inline(always)]
    pub fn sent(&mut self, envelope: &Envelope) {
        self.unmatched.insert(envelope);
    }

    #[inline(always)]
    pub fn matched(&mut self, envelope: &Envelope, wanted: Tag) {
        if !(wanted.accepts(envelope.tag) && self.unmatched.remove_if_first(envelope)) {
            self.matched_among_several(envelope.to, Pattern::of(envelope), envelope.serial, wanted);
        }
    }

    #[inline(never)]
    fn matched_among_several(&mut self, to: Rank, pattern: Pattern, serial: Serial, wanted: Tag) {
        if self.unmatched.dequeue_if_first(to, (pattern, serial), wanted) {
            return;
        }
        let (from, oldest) = (pattern.peer, self.unmatched.oldest(to, Pattern { tag: wanted, ..pattern }));
        if !self.unmatched.remove(to, pattern, serial) {
            self.repeated.get_or_insert(Breach::MatchedTwice { from, to });
        } else if let Some(oldest) = oldest.filter(|&oldest| oldest != serial) {
            self.passed.get_or_insert((oldest, from, to));
        }
    }

    pub fn redelivered(&mut self, to: Rank) {
        self.repeated.get_or_insert(Breach::DeliveredTwice { to });
    }

    pub fn exactly_once(&self) -> Verdict {
        let lost = self.passed.filter(|&(serial, from, to)| self.unmatched.contains(serial, from, to));
        let skipped = |(_, from, to)| Breach::Skipped { from, to };
        Verdict::held_unless(self.repeated.clone().or(lost.map(skipped)))
    }

    pub fn in_order(&self) -> Verdict {
        let late = self.passed.filter(|&(serial, from, to)| !self.unmatched.contains(serial, from, to));
        Verdict::held_unless(late.map(|(_, from, to)| Breach::Overtaken { from, to }))
    }
}
