//! One rank's view of its communicator. Steps name ranks as the world did at the start.

use crate::call::{Collective, Root};
use crate::event::CommId;
use crate::spec::{self, Algorithm, Peer, Tag};
use crate::{Bytes, Rank};
use crate::{Call, Communicators, Transfer};

pub struct View<'a> {
    pub comms: &'a Communicators,
    pub comm: CommId,
    pub rank: Rank,
}

impl<'a> View<'a> {
    #[inline]
    pub fn new(comms: &'a Communicators, comm: CommId, rank: Rank) -> Self {
        Self { comms, comm, rank }
    }

    #[inline]
    pub fn place(&self) -> u32 {
        self.comms.place(self.comm, self.rank).unwrap_or_default()
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.comms.size(self.comm)
    }

    pub fn name(&self) -> Rank {
        if self.comms.is_alone(self.rank) { Rank(0) } else { self.rank }
    }

    /// `None` for a rank that a shrink has left out.
    pub fn find(&self, name: Rank) -> Option<Rank> {
        match self.comms.is_alone(self.rank) {
            true => Some(if name == Rank(0) { self.rank } else { Transfer::NOBODY }),
            false => self.comms.place(self.comm, name).map(|_| name),
        }
    }

    /// The peer of a step's call with this number, if there is such a call.
    pub fn peer(&self, peer: Peer, part: u32) -> Option<Rank> {
        match peer {
            Peer::Others => (part + 1 < self.size())
                .then(|| self.comms.member(self.comm, part + u32::from(part >= self.place()))),
            _ if part > 0 => None,
            Peer::Rank(name) => self.find(name),
            Peer::Next => Some(self.after(1)),
            Peer::Prev => Some(self.after(self.size() - 1)),
            Peer::Any => Some(Rank::ANY),
        }
    }

    #[inline]
    pub fn transfer(&self, peer: Rank, tag: Tag, size: Bytes) -> Transfer {
        Transfer::new(self.comm, peer, tag, size)
    }

    #[inline(always)]
    pub fn ring(&self, size: Bytes) -> Call {
        Call::Sendrecv(self.transfer(self.after(1), Tag(0), size), self.after(self.size() - 1))
    }

    #[inline(never)]
    pub fn collective(self, step: &spec::Collective) -> Call {
        let root = match self.comms.is_alone(self.rank) {
            true => step.root.0,
            false => self.comms.place(self.comm, step.root).unwrap_or(0),
        };
        // Only the linear algorithm sends straight from the places that a program gives.
        let varies =
            step.int32_displacements && step.algorithm.is_none_or(|given| given == Algorithm::Linear);
        let algorithm = if varies { Some(Algorithm::Linear) } else { step.algorithm };
        let plain = Collective::new(self.comm, step.kind, step.size.0, 1);
        Call::Collective(Collective { root: Root::Member(root), algorithm, varies, ..plain })
    }

    #[inline(always)]
    fn after(&self, by: u32) -> Rank {
        let place = self.place() + by;
        self.comms.member(self.comm, place.checked_sub(self.size()).unwrap_or(place))
    }
}
