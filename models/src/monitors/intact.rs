//! `intact`: every byte of a message lies in its own place in the receiver's buffer, and was written there once.

use std::collections::BTreeMap;

use rankfall_sim::{Id, prefetch};

use crate::event::{Envelope, MessageId, Piece, Serial};
use crate::{Breach, Bytes, Rank, Verdict};

#[derive(Default)]
pub struct Watch {
    /// By slot.
    buffers: Vec<Buffer>,
    /// The ends of the pieces that came ahead of a gap, by their message and their start.
    ahead: BTreeMap<(Serial, Bytes), Bytes>,
    breach: Option<Breach>,
}

#[derive(Clone, Copy, Default)]
struct Buffer {
    /// The message whose first bytes it holds, and how many.
    serial: Serial,
    filled: Bytes,
    /// Something was written out of its place, or twice.
    is_garbled: bool,
}

impl Watch {
    #[inline(always)]
    pub fn prefetch(&self, slot: MessageId) {
        prefetch(&self.buffers, slot.index(), 1);
    }

    #[inline(always)]
    pub fn placed(&mut self, slot: MessageId, serial: Serial, piece: Piece, at: Bytes) {
        match self.buffers.get_mut(slot.index()) {
            Some(buffer)
                if (buffer.serial, buffer.is_garbled) != (serial, true)
                    && (buffer.filled, piece.offset, at) == (Bytes::ZERO, Bytes::ZERO, Bytes::ZERO)
                    && self.ahead.is_empty() =>
            {
                *buffer = Buffer { serial, filled: piece.length, is_garbled: false };
            }
            _ => self.placed_later(slot, serial, piece, at),
        }
    }

    #[inline(never)]
    fn placed_later(&mut self, slot: MessageId, serial: Serial, piece: Piece, at: Bytes) {
        if slot.index() >= self.buffers.len() {
            self.buffers.resize(slot.index() + 1, Buffer::default());
        }
        let buffer = &mut self.buffers[slot.index()];
        if buffer.serial != serial {
            *buffer = Buffer { serial, ..Buffer::default() };
        }
        if at != piece.offset || at < buffer.filled {
            buffer.is_garbled = true;
        } else if at > buffer.filled {
            buffer.is_garbled |= self.ahead.insert((serial, at), piece.end()).is_some();
        } else {
            buffer.filled = piece.end();
            while let Some(end) = self.ahead.remove(&(serial, buffer.filled)) {
                buffer.filled = end;
            }
            // One that starts inside what is filled overlaps it.
            buffer.is_garbled |=
                self.ahead.range((serial, Bytes::ZERO)..(serial, buffer.filled)).next().is_some();
        }
    }

    #[inline(always)]
    pub fn received(&mut self, envelope: &Envelope, slot: MessageId) {
        let Envelope { serial, from, to, size, .. } = *envelope;
        match self.buffers.get_mut(slot.index()) {
            Some(buffer) if (buffer.serial, buffer.filled, buffer.is_garbled) == (serial, size, false) => {
                *buffer = Buffer::default();
            }
            _ => self.judge(slot, serial, (from, to), size),
        }
    }

    #[cold]
    fn judge(&mut self, slot: MessageId, serial: Serial, (from, to): (Rank, Rank), size: Bytes) {
        let buffer = self.buffers.get_mut(slot.index()).map(std::mem::take).unwrap_or_default();
        let is_another = buffer.serial != serial && buffer.filled != Bytes::ZERO;
        if buffer.is_garbled || is_another || buffer.filled > size {
            self.breach.get_or_insert(Breach::Garbled { from, to });
        } else if buffer.filled < size {
            let ahead = self.ahead.range((serial, Bytes::ZERO)..(serial, size));
            let received = ahead.fold(buffer.filled, |sum, (&(_, start), &end)| sum + (end - start));
            self.breach.get_or_insert(Breach::ShortReceive { from, to, sent: size, received });
        }
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::held_unless(self.breach.clone())
    }
}
