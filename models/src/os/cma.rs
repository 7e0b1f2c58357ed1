//! Address maps, as far as send buffers go, and `process_vm_readv`.

use rankfall_sim::CauseId;

use super::{Os, Setting};
use crate::context::Context;
use crate::errno::Errno;
use crate::event::{Envelope, Refusal};
use crate::happening::Happening;
use crate::{Bytes, Rank, StepId};

/// Linux's `MAX_RW_COUNT`.
const LONGEST_READ: Bytes = Bytes(0x7fff_f000);

/// The buffer that a rank sends in a step is not mapped from `offset` on.
#[derive(Clone, Copy)]
pub struct Hole {
    pub rank: Rank,
    pub step: StepId,
    pub peer: Option<Rank>,
    pub offset: Bytes,
    pub cause: CauseId,
}

/// Where a message lies in its sender's memory.
#[derive(Clone, Copy)]
pub struct SendBuffer {
    /// Each step has a buffer of its own, with a part for each peer.
    step: StepId,
    /// The message holds the parts for so many ranks, from its receiver on.
    pub parts: u32,
    unmapped: Option<CauseId>,
}

impl SendBuffer {
    #[inline]
    pub fn of(step: StepId) -> Self {
        Self { step, parts: 1, unmapped: None }
    }

    /// Nothing is mapped below a buffer.
    pub fn displaced(self, cx: &mut Context, (rank, peer): (Rank, Rank), displacement: i64) -> Self {
        let unmapped =
            (displacement < 0).then(|| cx.record(None, Happening::BelowBuffer { rank, peer, displacement }));
        Self { unmapped, ..self }
    }
}

/// How much was read, and why if it is less than was asked.
pub struct Count {
    pub bytes: Bytes,
    pub short: Option<CauseId>,
}

impl Os {
    pub fn unmap(&mut self, hole: Hole) {
        self.holes.push(hole);
    }

    /// The first hole within `end` bytes of a message's buffer.
    #[inline]
    pub fn hole(&self, envelope: &Envelope, buffer: SendBuffer, end: Bytes) -> Option<Hole> {
        (buffer.unmapped.is_some() || !self.holes.is_empty())
            .then(|| self.first_hole(envelope, buffer, end))?
    }

    #[cold]
    fn first_hole(
        &self,
        envelope: &Envelope,
        SendBuffer { step, parts, unmapped }: SendBuffer,
        end: Bytes,
    ) -> Option<Hole> {
        let (rank, ranks) = (envelope.from, self.cpus.len() as u32);
        let in_message = |hole: &Hole| {
            let part = hole.peer.map_or(0, |peer| (peer.0 + ranks - envelope.to.0) % ranks);
            let start = || Bytes(envelope.size.0 / u64::from(parts)) * part.into();
            ((hole.rank, hole.step) == (rank, step) && part < parts)
                .then(|| Hole { offset: start() + hole.offset, ..*hole })
        };
        let whole = unmapped.map(|cause| Hole { rank, step, peer: None, offset: Bytes::ZERO, cause });
        let holes = self.holes.iter().filter_map(in_message).chain(whole);
        holes.filter(|hole| hole.offset < end).min_by_key(|hole| hole.offset)
    }

    /// Whether a process may read its own memory, which is all that libraries test at start.
    pub fn allows_cma(&self, rank: Rank) -> bool {
        self.setting(self.node(rank), Setting::PtraceDenied).is_none()
    }

    /// The receiver of a message reads `length` bytes of the sender's buffer.
    pub fn read_peer(
        &self,
        cx: &mut Context,
        envelope: &Envelope,
        buffer: SendBuffer,
        (offset, length): (Bytes, Bytes),
    ) -> Result<Count, Refusal> {
        let refuse =
            |errno, cause: Option<CauseId>| cause.map_or(Ok(()), |cause| Err(Refusal { errno, cause }));
        let node = self.node(envelope.to);
        refuse(Errno::NotPermitted, self.setting(node, Setting::PtraceDenied))?;
        refuse(Errno::NoSuchProcess, self.setting(node, Setting::PrivateNamespaces))?;
        refuse(Errno::NoSuchProcess, self.cause(envelope.from).filter(|_| !self.is_alive(envelope.from)))?;
        match self.hole(envelope, buffer, offset + length.min(LONGEST_READ)) {
            Some(hole) if hole.offset <= offset => {
                Err(Refusal { errno: Errno::BadAddress, cause: hole.cause })
            }
            Some(hole) => Ok(Count { bytes: hole.offset - offset, short: Some(hole.cause) }),
            None if length > LONGEST_READ => {
                let capped = cx.record(None, Happening::ReadCapped { rank: envelope.to, size: length });
                Ok(Count { bytes: LONGEST_READ, short: Some(capped) })
            }
            None => Ok(Count { bytes: length, short: None }),
        }
    }
}
