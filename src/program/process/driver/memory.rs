//! The data that the simulator moves for the ranks.

use rankfall_libmpi::protocol::{Misuse, Note, Operator, Rule};
use rankfall_models::Rank;
use rankfall_models::data::{Buffer, BuffersId, Memory, Part, PayloadId, Range, Side};

use super::Driver;
use crate::text::count;

impl Memory for Driver {
    fn pack(&mut self, buffers: BuffersId, from: Range) -> PayloadId {
        self.store.pack(buffers, from)
    }

    fn unpack(&mut self, payload: PayloadId, buffers: BuffersId, into: Range) {
        self.store.unpack(payload, buffers, into);
        if let Some((receive, room, label)) = self.store.get(buffers).truncation() {
            let text =
                format!("{{1}} sends {}, and {{0}} has room for {}.", label.signature, count(room, "byte"));
            self.audit.report(Misuse::new(Rule::CallsAgree, text, &[receive, label.called]));
            self.place_misuses();
        }
    }

    fn copy(&mut self, buffers: BuffersId, from: Range, into: Range) {
        let buffers = self.store.of(buffers);
        let bytes = buffers.read(from);
        buffers.write(into, bytes);
    }

    fn reduce(&mut self, id: BuffersId, from: Range, into: Range, side: Side) {
        let buffers = self.store.of(id);
        let (left, right) = if side == Side::Left { (from, into) } else { (into, from) };
        let (mut left, mut right) = (buffers.read(left), buffers.read(right));
        match (buffers.operator, buffers.rank, buffers.ticket) {
            (Operator::Predefined { reduction }, ..) => reduction.apply(&left, &mut right),
            (_, rank, ticket) if !right.is_empty() => {
                left.resize(right.len(), 0);
                let answer =
                    self.ask(rank, &Note::Reduce { ticket, length: right.len() as u64 }, &[&left, &right]);
                right = answer.into_iter().next().map_or(right, |(_, reduced)| reduced);
            }
            _ => {}
        }
        self.store.of(id).write(into, right);
    }

    fn part(&self, _: Rank, buffers: BuffersId, member: u32) -> Part {
        Part { displacement: 0, count: self.store.get(buffers).length(Buffer::Part(member)) }
    }

    fn length(&self, buffers: BuffersId, buffer: Buffer) -> Option<u64> {
        Some(self.store.get(buffers).length(buffer))
    }
}
