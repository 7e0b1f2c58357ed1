//! Running a collective's rounds as point-to-point messages.

use super::schedule::{Pattern, Phase, Seat};
use super::{Call, Flow, Mpi, Transfer};
use crate::event::{CommId, ContextId, Group};
use crate::happening::Happening;
use crate::os::Hole;
use crate::site::Site;
use crate::spec::{Algorithm, Collective, CollectiveKind, Point, Tag};
use crate::{Bytes, Rank};

/// From this many ranks, a linear gatherv sends synchronously. Read in MPICH.
const SYNCHRONOUS_GATHER: u32 = 32;

#[derive(Clone, Copy)]
pub(super) struct Unfolding {
    phase: Phase,
    phases_done: u8,
    rounds_done: u32,
    seat: Seat,
    /// Whether the last round was waited for, and its end has yet to be announced.
    has_waited: bool,
}

/// Displacements that may wrap are followed only through the linear algorithm.
#[inline]
fn as_the_library_runs(site: &Site, mut collective: Collective) -> Collective {
    if collective.kind == CollectiveKind::Scatterv
        && site.cx.profile.library.scatters_down_a_tree
        && !collective.int32_displacements
    {
        collective.algorithm.get_or_insert(Algorithm::FourNomial);
    }
    collective
}

impl Mpi<'_> {
    #[inline]
    pub(super) fn start_collective(
        &mut self,
        site: &mut Site,
        rank: Rank,
        comm: CommId,
        collective: &Collective,
    ) -> Flow {
        let (count, root) = (self.comms.size(comm), collective.root.0);
        let place = self.comms.place(comm, rank).filter(|_| root < count);
        let peer = place.map_or(Transfer::NOBODY, |_| rank);
        if self.is_refused(
            site,
            rank,
            &Transfer::new(ContextId::collective(comm), peer, Tag::ANY, Bytes::ZERO),
            Group::Call,
        ) {
            return self.conclude(site, rank, Group::Call);
        }
        let collective = &as_the_library_runs(site, *collective);
        self.members[rank].call = Call::Collective(comm, *collective);
        let seat = Seat { place: (place.unwrap_or_default() + count - root) % count, count };
        self.members[rank].unfolding = Phase::of(collective, count, 0).map(|phase| Unfolding {
            phase,
            phases_done: 0,
            rounds_done: 0,
            seat,
            has_waited: false,
        });
        Flow::Go
    }

    #[inline]
    pub(super) fn next_round(&mut self, site: &mut Site, rank: Rank) -> Flow {
        let member = &mut self.members[rank];
        let (Some(unfolding), &Call::Collective(comm, ref collective)) =
            (&mut member.unfolding, &member.call)
        else {
            unreachable!("only a collective unfolds")
        };
        if std::mem::take(&mut unfolding.has_waited) {
            site.cx.pass(rank, Point::InCollective);
            if site.cx.fault_due {
                return Flow::Go;
            }
        }
        let round = loop {
            if let Some(round) = unfolding.phase.round(unfolding.seat, unfolding.rounds_done) {
                break round;
            }
            (unfolding.phases_done, unfolding.rounds_done) = (unfolding.phases_done + 1, 0);
            let Some(phase) = Phase::of(collective, unfolding.seat.count, unfolding.phases_done.into())
            else {
                member.unfolding = None;
                return Flow::Go;
            };
            unfolding.phase = phase;
        };
        unfolding.rounds_done += 1;
        unfolding.has_waited = !round.is_posted_only && (round.send.is_some() || round.receive.is_some());
        site.os.spend(&site.cx, rank, member.cost);

        let (pattern, count, collective) = (unfolding.phase.pattern, unfolding.seat.count, *collective);
        let place_of = |seat: u32| {
            if seat + collective.root.0 >= count {
                seat + collective.root.0 - count
            } else {
                seat + collective.root.0
            }
        };
        let transfer =
            |peer, size| Transfer::new(ContextId::collective(comm), peer, Tag(collective.kind as u32), size);
        if let Some(from) = round.receive {
            self.post_receive(
                site,
                rank,
                transfer(self.comms.member(comm, place_of(from)), Bytes::UNLIMITED),
                Group::Call,
            );
        }
        if let Some((to, size)) = round.send {
            let peer = self.comms.member(comm, place_of(to));
            if collective.int32_displacements && pattern == Pattern::LinearDown {
                self.displace(site, (rank, peer), size.0.wrapping_mul(place_of(to).into()) as i32);
            }
            if collective.kind == CollectiveKind::Scatterv && size > collective.size {
                let part_of = |owner: Rank| {
                    let seat = (self.comms.place(comm, owner)? + count - collective.root.0) % count;
                    Some(collective.size * seat.checked_sub(to)?.into()).filter(|&start| start < size)
                };
                site.os.join_buffers((rank, peer), self.members[rank].step, part_of);
            }
            let synchronous = collective.kind == CollectiveKind::Gatherv
                && pattern == Pattern::LinearUp
                && count >= SYNCHRONOUS_GATHER;
            self.post_send(site, rank, transfer(peer, size), Group::Call, synchronous);
        }
        if round.is_posted_only && self.members[rank].failed[Group::Call as usize].is_none() {
            return Flow::Go;
        }
        self.wait(site, rank, Group::Call)
    }

    /// A negative offset points below the buffer, where nothing is mapped.
    fn displace(&self, site: &mut Site, (rank, peer): (Rank, Rank), displacement: i32) {
        if displacement < 0 {
            let cause = site.cx.record(None, Happening::DisplacementWrapped { rank, peer, displacement });
            site.os.unmap(Hole {
                rank,
                step: self.members[rank].step,
                peer: Some(peer),
                offset: Bytes::ZERO,
                cause,
            });
        }
    }
}
