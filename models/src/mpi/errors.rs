//! What becomes of an error: the handler aborts the job, or the call returns it.

use rankfall_sim::{CauseId, Span};

use super::{Call, Failure, Flow, Mpi, OnWake, RankState, Reply, Transfer};
use crate::component::Component;
use crate::event::{ContextId, Group, Notice, Pmi};
use crate::happening::{Happening, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::{CollectiveKind, ErrorMode};
use crate::transport;
use crate::{Bytes, Rank, Subject};

impl Mpi<'_> {
    /// Whether a request fails before it starts.
    #[inline]
    pub(super) fn is_refused(
        &mut self,
        site: &mut Site,
        rank: Rank,
        transfer: &Transfer,
        group: Group,
    ) -> bool {
        (transfer.peer == Transfer::NOBODY || self.comms.has_failures())
            && self.refuse(site, rank, transfer, group)
    }

    #[cold]
    fn refuse(&mut self, site: &mut Site, rank: Rank, transfer: &Transfer, group: Group) -> bool {
        let (trouble, parent, group) = match self.comms.obstacle(transfer.context, transfer.peer) {
            Some((trouble, _)) if super::ulfm::stays_posted(trouble, transfer.peer, group) => return false,
            Some((trouble, parent)) => (trouble, Some(parent), group),
            None if transfer.peer == Transfer::NOBODY => {
                (Trouble::InvalidRank, self.comms.alone_because(transfer.context.comm()), Group::Call)
            }
            None => return false,
        };
        self.members[rank].failed[group as usize]
            .get_or_insert_with(|| transport::meet(site, rank, trouble, parent, Reaction::Ignore));
        true
    }

    /// A transport fails whichever call is polling.
    pub fn error(&mut self, site: &mut Site, rank: Rank, cause: CauseId) {
        let member = &mut self.members[rank];
        match (member.state, member.waits_on) {
            _ if !site.os.is_alive(rank) => {}
            (RankState::Finalizing, _) if site.cx.spec.job.errors != ErrorMode::Fatal => {}
            (RankState::Initializing | RankState::Finalizing, _) => {
                _ = self.abort_by_handler(site, rank, cause)
            }
            (RankState::Waiting, _) if drops_errors(site, &member.call) => {}
            (RankState::Waiting, Some(group)) => {
                self.spoil(site, rank, group, cause);
                self.settle(site, rank);
            }
            _ => _ = member.owed.get_or_insert(cause),
        }
    }

    /// Fails a group, and stops waiting for what is left of it.
    #[cold]
    pub(super) fn spoil(&mut self, site: &mut Site, rank: Rank, group: Group, cause: CauseId) {
        let member = &mut self.members[rank];
        member.failed[group as usize].get_or_insert(cause);
        if site.cx.spec.job.errors == ErrorMode::Fatal {
            // The job ends, so it does not matter that these may yet complete.
            member.pending[group as usize] = 0;
        } else {
            self.withdraw(&[rank], |owner, its_group, _, _| {
                (owner == rank && its_group == group).then_some(cause)
            });
        }
    }

    /// Takes back the requests for which `reason` gives one, and fails their groups with it.
    /// Of receives that have no message yet, it looks only at those of `posters`.
    pub(super) fn withdraw(
        &mut self,
        posters: &[Rank],
        mut reason: impl FnMut(Rank, Group, ContextId, Rank) -> Option<CauseId>,
    ) {
        let mut fail = |member: &mut super::Member, rank, group: Group, context, peer| {
            let cause = reason(rank, group, context, peer)?;
            member.failed[group as usize].get_or_insert(cause);
            member.pending[group as usize] -= 1;
            Some(())
        };
        for (rank, group, id) in self.transports.open_requests().collect::<Vec<_>>() {
            let envelope = self.transports.envelope(id);
            let peer = if envelope.from == rank { envelope.to } else { envelope.from };
            if fail(&mut self.members[rank], rank, group, envelope.context, peer).is_some() {
                self.transports.withdraw(rank, group, id);
            }
        }
        for &rank in posters {
            let member = &mut self.members[rank];
            for (peer, receive) in std::mem::take(&mut member.posted).iter() {
                if fail(member, rank, receive.receipt.group, receive.context, peer).is_none() {
                    member.posted.push(peer, receive);
                }
            }
        }
    }

    /// Ends a wait that has failed and has nothing left to wait for.
    pub(super) fn settle(&mut self, site: &mut Site, rank: Rank) {
        let member = &self.members[rank];
        if let Some(group) = member
            .waits_on
            .filter(|&group| member.pending[group as usize] == 0 && member.failed[group as usize].is_some())
            && site.os.is_alive(rank)
        {
            self.end_failed_wait(site, rank, group);
        }
    }

    pub(super) fn end_failed_wait(&mut self, site: &mut Site, rank: Rank, group: Group) {
        self.unblock(site, rank);
        if self.conclude(site, rank, group) == Flow::Go {
            self.sleep(site, rank, Span::ZERO, OnWake::Advance);
        }
    }

    #[cold]
    pub(super) fn raise(&mut self, site: &mut Site, rank: Rank, cause: CauseId) -> Flow {
        if site.cx.spec.job.errors == ErrorMode::Fatal {
            return self.abort_by_handler(site, rank, cause);
        }
        let member = &mut self.members[rank];
        let failure = match trouble_of(site, cause).1 {
            Trouble::PeerFailed { peer } => Failure::ProcessFailed(peer),
            Trouble::Revoked => Failure::Revoked,
            Trouble::Truncated { .. } => Failure::Truncated,
            Trouble::InvalidRank => Failure::InvalidRank,
            _ => Failure::Other,
        };
        let failed = site.cx.record(cause, Happening::CallFailed { rank, call: Box::new(member.call) });
        (member.unfolding, member.reply, member.last_error) = (None, Reply::Failed(failure), Some(failed));
        Flow::Go
    }

    pub(super) fn abort_by_handler(&mut self, site: &mut Site, rank: Rank, cause: CauseId) -> Flow {
        if !site.os.is_alive(rank) {
            return Flow::Blocked;
        }
        let (call, (component, trouble)) = (self.members[rank].call, trouble_of(site, cause));
        let failed = site.cx.record(cause, Happening::CallFailed { rank, call: Box::new(call) });
        let code = site.cx.profile.library.abort_codes.of(&call, component, &trouble).into();
        let aborted = site.cx.record(failed, Happening::Aborted { rank, code, by_program: false });
        self.abort(site, rank, code, (failed, aborted));
        if matches!(trouble, Trouble::NoDevices) && site.cx.profile.library.exits_without_device {
            site.os.quit(&mut site.cx, rank, code as u8, Some(aborted));
        }
        Flow::Blocked
    }

    pub(super) fn abort_by_program(&mut self, site: &mut Site, rank: Rank, code: i32) -> Flow {
        let aborted = site
            .cx
            .record(self.members[rank].last_error, Happening::Aborted { rank, code, by_program: true });
        self.abort(site, rank, code, (aborted, aborted))
    }

    fn abort(
        &mut self,
        site: &mut Site,
        rank: Rank,
        code: i32,
        (printed, aborted): (CauseId, CauseId),
    ) -> Flow {
        let member = &mut self.members[rank];
        (member.waits_on, member.turn) = (None, member.turn.wrapping_add(1));
        site.cx.shift(Subject::Rank(rank), &mut member.state, RankState::Aborting);
        self.transports.pause(rank);
        site.cx.notify(Notice::Output(rank, printed));
        let is_alone = self.comms.is_alone(rank);
        if !is_alone {
            site.cx.notify(Notice::Pmi(rank, Pmi::Abort(aborted)));
        }
        if is_alone || site.cx.spec.job.ranks == 1 || site.cx.profile.library.exits_on_abort {
            site.os.quit(&mut site.cx, rank, code as u8, Some(aborted));
        }
        Flow::Blocked
    }
}

/// A barrier, or an allreduce as small as one, that waits on whatever its transport reports.
fn drops_errors(site: &Site, call: &Call) -> bool {
    let Call::Collective(_, collective) = call else { return false };
    site.cx.profile.library.drops_errors_in_barriers
        && match collective.kind {
            CollectiveKind::Barrier => true,
            CollectiveKind::Allreduce => collective.size <= Bytes(8),
            _ => false,
        }
}

fn trouble_of(site: &Site, cause: CauseId) -> (Component, Trouble) {
    match site.cx.causes[cause].what {
        Happening::Trouble { component, trouble, .. } => (component, trouble),
        ref other => unreachable!("a call fails only by a trouble, not by {other:?}"),
    }
}
