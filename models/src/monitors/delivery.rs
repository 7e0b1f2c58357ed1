//! `exactly-once` and `in-order`, which read one ledger of the messages that are sent and not yet matched.

use rankfall_sim::Dense;

use crate::event::{ContextId, Envelope, Serial};
use crate::match_queue::{Messages, Pattern};
use crate::spec::Tag;
use crate::{Breach, Rank, Verdict};

pub struct Ledger {
    /// By receiver.
    unmatched: Dense<Rank, Unmatched>,
    repeated: Option<Breach>,
    /// The first message that a later one passed, with its sender and receiver.
    passed: Option<(Serial, Rank, Rank)>,
}

/// It fills one line of the cache.
#[derive(Default)]
#[repr(align(64))]
struct Unmatched(Messages<Serial, 3>);

impl Ledger {
    pub fn new(ranks: usize) -> Self {
        Self { unmatched: Dense::from_fn(ranks, |_| Unmatched::default()), repeated: None, passed: None }
    }

    #[inline]
    pub fn prefetch(&self, rank: Rank) {
        self.unmatched.prefetch(rank);
    }

    #[inline(always)]
    pub fn sent(&mut self, envelope: &Envelope) {
        self.enter(envelope.to, envelope.from, envelope.tag, envelope.context, envelope.serial);
    }

    /// A pattern comes in its parts, so that it can stay in registers.
    #[inline(never)]
    fn enter(&mut self, to: Rank, peer: Rank, tag: Tag, context: ContextId, serial: Serial) {
        self.unmatched[to].0.push(Pattern { peer, tag, context }, serial);
    }

    #[inline(always)]
    pub fn matched(&mut self, envelope: &Envelope, wanted: Tag) {
        match self.unmatched[envelope.to].0.take(Pattern { tag: wanted, ..Pattern::of(envelope) }) {
            Some((_, oldest)) if oldest == envelope.serial => {}
            Some((pattern, oldest)) => self.matched_another(*envelope, Some((pattern, oldest))),
            None => self.matched_another(*envelope, None),
        }
    }

    #[cold]
    fn matched_another(&mut self, envelope: Envelope, oldest: Option<(Pattern, Serial)>) {
        let Envelope { serial, from, to, .. } = envelope;
        if self.unmatched[to].0.remove(Pattern::of(&envelope), |&sent| sent == serial).is_none() {
            self.repeated.get_or_insert(Breach::MatchedTwice { from, to });
        } else if let Some((_, oldest)) = oldest {
            self.passed.get_or_insert((oldest, from, to));
        }
        if let Some((Pattern { peer, tag, context }, oldest)) = oldest {
            self.enter(to, peer, tag, context, oldest);
        }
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
        self.unmatched[to].0.iter().any(|(pattern, sent)| (pattern.peer, sent) == (from, serial))
    }
}
