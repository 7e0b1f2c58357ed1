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

/// How much was read, and why if it is less than was asked.
pub struct Count {
    pub bytes: Bytes,
    pub short: Option<CauseId>,
}

impl Os {
    pub fn unmap(&mut self, hole: Hole) {
        self.holes.push(hole);
    }

    /// One message to `peer` carries the buffers meant for several ranks, each from `start_of` on, with their holes.
    pub fn join_buffers(
        &mut self,
        (rank, peer): (Rank, Rank),
        step: StepId,
        start_of: impl Fn(Rank) -> Option<Bytes>,
    ) {
        for hole in self.holes.iter_mut().filter(|hole| (hole.rank, hole.step) == (rank, step)) {
            if let Some(start) = hole.peer.and_then(&start_of) {
                (hole.peer, hole.offset) = (Some(peer), start + hole.offset);
            }
        }
    }

    /// The first hole within `end` bytes of a message's buffer.
    #[inline]
    pub fn hole(&self, envelope: &Envelope, step: StepId, end: Bytes) -> Option<Hole> {
        let is_in_buffer = |hole: &&Hole| {
            hole.rank == envelope.from
                && hole.step == step
                && hole.peer.is_none_or(|peer| peer == envelope.to)
                && hole.offset < end
        };
        self.holes.iter().filter(is_in_buffer).min_by_key(|hole| hole.offset).copied()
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
        step: StepId,
        (offset, length): (Bytes, Bytes),
    ) -> Result<Count, Refusal> {
        let refuse =
            |errno, cause: Option<CauseId>| cause.map_or(Ok(()), |cause| Err(Refusal { errno, cause }));
        let node = self.node(envelope.to);
        refuse(Errno::NotPermitted, self.setting(node, Setting::PtraceDenied))?;
        refuse(Errno::NoSuchProcess, self.setting(node, Setting::PrivateNamespaces))?;
        refuse(Errno::NoSuchProcess, self.cause(envelope.from).filter(|_| !self.is_alive(envelope.from)))?;
        match self.hole(envelope, step, offset + length.min(LONGEST_READ)) {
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
