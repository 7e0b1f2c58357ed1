//! The buffers of the operations that are under way, and the data of the messages between them.

use std::any::{TypeId, type_name};
use std::collections::BTreeMap;

use rankfall_models::Rank;
use rankfall_models::data::{Buffer, BuffersId, PayloadId, Range, Side};
use rankfall_sim::Slab;

use super::MpiError;
use super::rope::Rope;
use crate::program::guard::misuse;
use crate::text::count;

/// What the two ends of a message must agree on.
#[derive(Clone, Copy)]
pub struct Signature {
    rank: Rank,
    item: (TypeId, &'static str),
    /// Of a collective: its number among those of its kind, its root, and its items for each rank.
    pub nth: u64,
    pub root: Option<usize>,
    pub items: Option<usize>,
}

/// Of one operation.
pub struct Buffers {
    signature: Signature,
    /// By buffer, and where each starts.
    ropes: BTreeMap<(Buffer, u64), Rope>,
    /// Of the first message that did not agree.
    mismatch: Option<Signature>,
}

/// Each has a first entry that is never used, since the first id names nothing.
pub struct Store {
    buffers: Slab<BuffersId, Option<Buffers>>,
    payloads: Slab<PayloadId, Option<(Signature, Rope)>>,
}

impl Signature {
    pub fn of<T: 'static>(rank: Rank) -> Self {
        Self { rank, item: (TypeId::of::<T>(), type_name::<T>()), nth: 0, root: None, items: None }
    }

    fn agrees(&self, other: &Self) -> bool {
        (self.item.0, self.nth, self.root, self.items) == (other.item.0, other.nth, other.root, other.items)
    }
}

impl Buffers {
    pub fn new(signature: Signature, sent: Rope) -> Self {
        Self { signature, ropes: BTreeMap::from([((Buffer::Send, 0), sent)]), mismatch: None }
    }

    /// All that `call` has received.
    pub fn received(&self, call: &str) -> Result<Rope, MpiError> {
        let (mine, Some(theirs)) = (self.signature, self.mismatch) else {
            let results = self.ropes.range((Buffer::Receive, 0)..(Buffer::Work, 0));
            return Ok(Rope::joined(results.map(|(_, rope)| rope.clone()).collect()));
        };
        let peer = theirs.rank;
        match (mine.root.zip(theirs.root), mine.items.zip(theirs.items)) {
            // The call took a message of an earlier one, which failed.
            _ if mine.nth != theirs.nth => Err(MpiError::Other),
            (Some((root, other)), _) if root != other => {
                misuse(format!("gave {call} the root {root}, but rank {peer} gave {other}"))
            }
            (_, Some((items, other))) if mine.item.0 == theirs.item.0 => {
                misuse(format!("gave {call} {}, but rank {peer} gave {other}", count(items as u64, "item")))
            }
            _ => misuse(format!(
                "expected items of type {}, but rank {peer} sent {}",
                mine.item.1, theirs.item.1
            )),
        }
    }

    /// The ropes that reach into a range, each with where it starts.
    fn within(&self, Range { buffer, start, count }: Range) -> Vec<(u64, Rope)> {
        let before_end = self.ropes.range((buffer, 0)..(buffer, start.saturating_add(count))).rev();
        let reaching = before_end.take_while(|&(&(_, from), rope)| from + rope.count > start);
        let mut found: Vec<_> = reaching.map(|(&(_, from), rope)| (from, rope.clone())).collect();
        found.reverse();
        found
    }

    fn read(&self, range: Range) -> Rope {
        let end = range.start.saturating_add(range.count);
        let clip = |(from, rope): (u64, Rope)| rope.slice(range.start.saturating_sub(from), end - from);
        Rope::joined(self.within(range).into_iter().map(clip).collect())
    }

    fn write(&mut self, buffer: Buffer, start: u64, rope: Rope) {
        let end = start + rope.count;
        let mut new = vec![(start, rope)];
        for (from, old) in self.within(buffer.range(start, end - start)) {
            self.ropes.remove(&(buffer, from));
            new.extend([
                (from, old.slice(0, start.saturating_sub(from))),
                (end, old.slice(end - from, u64::MAX)),
            ]);
        }
        self.ropes.extend(
            new.into_iter().filter(|(_, rope)| rope.count > 0).map(|(from, rope)| ((buffer, from), rope)),
        );
    }
}

impl Default for Store {
    fn default() -> Self {
        let mut store = Self { buffers: Slab::default(), payloads: Slab::default() };
        store.buffers.insert(None);
        store.payloads.insert(None);
        store
    }
}

impl Store {
    pub fn add(&mut self, buffers: Buffers) -> BuffersId {
        self.buffers.insert(Some(buffers))
    }

    /// Once the library is done with them.
    pub fn take(&mut self, id: BuffersId) -> Buffers {
        let buffers = self.buffers[id].take().expect("an operation ends once");
        self.buffers.remove(id);
        buffers
    }

    fn of(&mut self, id: BuffersId) -> &mut Buffers {
        self.buffers[id].as_mut().expect("the operation is under way")
    }

    pub fn pack(&mut self, id: BuffersId, from: Range) -> PayloadId {
        let buffers = self.of(id);
        let payload = (buffers.signature, buffers.read(from));
        // A send whose request is dropped must not keep its data.
        if from == Buffer::Send.whole() {
            buffers.ropes.remove(&(Buffer::Send, 0));
        }
        self.payloads.insert(Some(payload))
    }

    pub fn unpack(&mut self, payload: PayloadId, id: BuffersId, into: Buffer, start: u64) {
        let Some((signature, rope)) = self.payloads[payload].take() else { return };
        self.payloads.remove(payload);
        let buffers = self.of(id);
        match buffers.signature.agrees(&signature) {
            true => buffers.write(into, start, rope),
            false => _ = buffers.mismatch.get_or_insert(signature),
        }
    }

    pub fn copy(&mut self, id: BuffersId, from: Range, into: Range) {
        let buffers = self.of(id);
        buffers.write(into.buffer, into.start, buffers.read(from));
    }

    pub fn reduce(&mut self, id: BuffersId, from: Range, into: Range, side: Side) {
        let buffers = self.of(id);
        let (left, right) = if side == Side::Left { (from, into) } else { (into, from) };
        buffers.write(into.buffer, into.start, Rope::reduced(buffers.read(left), buffers.read(right)));
    }
}
