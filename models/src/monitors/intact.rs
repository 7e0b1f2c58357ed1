//! `intact`

use super::held_unless;
use crate::event::Envelope;
use crate::{Bytes, Verdict};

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
        held_unless(self.0.map(|(Envelope { from, to, size, .. }, bytes)| {
            format!(
                "A receive of rank {to} succeeded with {} of the {} bytes that rank {from} sent.",
                bytes.0, size.0
            )
        }))
    }
}
