//! `exactly-once` and `in-order`, which read one ledger of the messages that are sent and not yet matched.

use rankfall_sim::Dense;

use crate::event::{ContextId, Envelope, Serial};
use crate::spec::Tag;
use crate::waitlist::Waitlist;
use crate::{Breach, Rank, Verdict};

pub struct Ledger {
    /// By receiver.
    unmatched: Dense<Rank, Waitlist<Entry, 3>>,
    repeated: Option<Breach>,
    /// The first message that a later one passed, with its sender and receiver.
    passed: Option<(Serial, Rank, Rank)>,
}

#[derive(Clone, Copy)]
struct Entry {
    serial: Serial,
    context: ContextId,
    tag: Tag,
}

impl Ledger {
    pub fn new(ranks: usize) -> Self {
        Self { unmatched: Dense::from_fn(ranks, |_| Waitlist::default()), repeated: None, passed: None }
    }

    #[inline]
    pub fn warm(&self, rank: Rank) {
        self.unmatched[rank].warm();
    }

    #[inline(always)]
    pub fn sent(&mut self, &Envelope { serial, from, to, context, tag, .. }: &Envelope) {
        self.unmatched[to].push(from, Entry { serial, context, tag });
    }

    #[inline(always)]
    pub fn matched(&mut self, envelope: &Envelope, wanted: Tag) {
        let fits = |entry: &Entry| entry.context == envelope.context && wanted.accepts(entry.tag);
        let oldest = self.unmatched[envelope.to].take(envelope.from, fits);
        if oldest.is_none_or(|oldest| oldest.serial != envelope.serial) {
            self.matched_another(envelope, oldest);
        }
    }

    #[cold]
    fn matched_another(&mut self, &Envelope { serial, from, to, .. }: &Envelope, oldest: Option<Entry>) {
        let unmatched = &mut self.unmatched[to];
        if unmatched.take(from, |entry| entry.serial == serial).is_none() {
            self.repeated.get_or_insert(Breach::MatchedTwice { from, to });
        } else if let Some(oldest) = oldest {
            self.passed.get_or_insert((oldest.serial, from, to));
        }
        oldest.into_iter().for_each(|oldest| unmatched.push(from, oldest));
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
        self.unmatched[to].has(from, |entry| entry.serial == serial)
    }
}
