//! `exactly-once` and `in-order`, which read one ledger of the messages that are sent and not yet matched.

use rankfall_sim::{Dense, prefetch};

use crate::event::{Envelope, Serial};
use crate::match_queue::{Messages, Pattern};
use crate::spec::Tag;
use crate::{Breach, Rank, Verdict};

pub struct Ledger {
    /// By receiver.
    unmatched: Dense<Rank, Messages<Serial, 3>>,
    repeated: Option<Breach>,
    /// The first message that a later one passed, with its sender and receiver.
    passed: Option<(Serial, Rank, Rank)>,
}

impl Ledger {
    pub fn new(ranks: usize) -> Self {
        Self { unmatched: Dense::from_fn(ranks, |_| Messages::default()), repeated: None, passed: None }
    }

    #[inline]
    pub fn prefetch(&self, rank: Rank) {
        prefetch(&self.unmatched[rank]);
    }

    #[inline(always)]
    pub fn sent(&mut self, envelope: &Envelope) {
        self.unmatched[envelope.to].push(Pattern::of(envelope), envelope.serial);
    }

    #[inline(always)]
    pub fn matched(&mut self, envelope: &Envelope, wanted: Tag) {
        let oldest = self.unmatched[envelope.to].take(Pattern { tag: wanted, ..Pattern::of(envelope) });
        if oldest.is_none_or(|(_, oldest)| oldest != envelope.serial) {
            self.matched_another(envelope, oldest);
        }
    }

    #[cold]
    fn matched_another(&mut self, envelope: &Envelope, oldest: Option<(Pattern, Serial)>) {
        let Envelope { serial, from, to, .. } = *envelope;
        let unmatched = &mut self.unmatched[to];
        if unmatched.remove(Pattern::of(envelope), |&sent| sent == serial).is_none() {
            self.repeated.get_or_insert(Breach::MatchedTwice { from, to });
        } else if let Some((_, oldest)) = oldest {
            self.passed.get_or_insert((oldest, from, to));
        }
        oldest.into_iter().for_each(|(pattern, oldest)| unmatched.push(pattern, oldest));
    }

    pub fn redelivered(&mut self, to: Rank) {
        self.repeated.get_or_insert(Breach::DeliveredTwice { to });
    }

    pub fn exactly_once(&self) -> Verdict {
        let lost = self.passed.filter(|&(serial, from, to)| self.is_unmatched(serial, from, to));
        let skipped = |(_, from, to)| Breach::Skipped { from, to };
        Verdict::held_unless(self.repeated.clone().or(lost.map(skipped)))
    }

    pub fn in_order(&self) -> Verdict {
        let late = self.passed.filter(|&(serial, from, to)| !self.is_unmatched(serial, from, to));
        Verdict::held_unless(late.map(|(_, from, to)| Breach::Overtaken { from, to }))
    }

    fn is_unmatched(&self, serial: Serial, from: Rank, to: Rank) -> bool {
        self.unmatched[to].iter().any(|(pattern, sent)| (pattern.peer, sent) == (from, serial))
    }
}
