//! `intact`

use crate::event::Envelope;
use crate::{Breach, Bytes, Verdict};

#[derive(Default)]
pub struct Watch(Option<(Envelope, Bytes)>);

impl Watch {
    #[inline]
    pub fn received(&mut self, envelope: &Envelope, bytes: Bytes) {
        if bytes != envelope.size {
            self.0.get_or_insert((*envelope, bytes));
        }
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::held_unless(self.0.map(|(Envelope { from, to, size, .. }, received)| Breach::ShortReceive {
            from,
            to,
            sent: size,
            received,
        }))
    }
}
