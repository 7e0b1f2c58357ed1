//! Living with dead ranks: their declaration, revoke, and the calls in which all survivors meet.
//!
//! These travel beside the transports, at a computed cost. Every survivor learns of a death at once.

use std::collections::BTreeMap;

use rankfall_sim::{CauseId, Span};

use super::{Call, Flow, Gathering, Mpi, OnWake, Reply};
use crate::Rank;
use crate::event::{CommId, Event, Group};
use crate::happening::{Happening, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::Point;
use crate::transport;

/// One level of the tree, up and down. Assumed.
const PER_LEVEL: Span = Span::micros(25);

#[derive(Default)]
pub(super) struct Meeting {
    pub arrived: BTreeMap<Rank, u64>,
    is_closing: bool,
}

/// `MPI_ERR_PROC_FAILED_PENDING`: a survivor may yet answer a nonblocking receive from anyone.
pub(super) fn stays_posted(trouble: Trouble, peer: Rank, group: Group) -> bool {
    matches!(trouble, Trouble::PeerFailed { .. }) && peer == Rank::ANY && group == Group::Open
}

impl Mpi<'_> {
    pub fn declared(&mut self, site: &mut Site, dead: Rank, cause: CauseId) {
        self.comms.declare(dead, cause);
        for rank in self.members.ids() {
            self.transports.close_sessions(site, rank, Some(dead));
        }
        self.transports.tell_carriers(site, dead);
        self.fail_hopeless_requests(site);
        for key in self.meetings.keys().copied().collect::<Vec<_>>() {
            self.close_if_full(site, key);
        }
    }

    pub(super) fn revoke(&mut self, site: &mut Site, rank: Rank, comm: CommId) -> Flow {
        let reason = self.members[rank].last_error;
        if self.comms.revoke(comm, || site.cx.record(reason, Happening::Revoked { rank })) {
            self.fail_hopeless_requests(site);
        }
        Flow::Go
    }

    fn fail_hopeless_requests(&mut self, site: &mut Site) {
        let living: Vec<Rank> = self.members.ids().filter(|&rank| site.os.is_alive(rank)).collect();
        // Lent out, since the requests that are judged by it are in `self` too.
        let comms = std::mem::replace(&mut self.comms, super::Communicators::new(0));
        self.withdraw(&living, |rank, group, context, peer| {
            let (trouble, parent) = comms.obstacle(context, peer).filter(|_| site.os.is_alive(rank))?;
            (!stays_posted(trouble, peer, group))
                .then(|| transport::meet(site, rank, trouble, Some(parent), Reaction::Ignore))
        });
        self.comms = comms;
        for rank in living {
            if let (Call::Iprobe(probe, _), Some(group)) =
                (self.members[rank].call, self.members[rank].waits_on)
            {
                self.is_refused(site, rank, &probe, group);
            }
            self.settle(site, rank);
            self.interrupt(site, rank);
        }
    }

    /// Fails a wait that has nothing left but receives which [stay posted](stays_posted).
    #[cold]
    pub(super) fn interrupt(&mut self, site: &mut Site, rank: Rank) {
        let (member, open) = (&mut self.members[rank], Group::Open as usize);
        if member.waits_on != Some(Group::Open) || !site.os.is_alive(rank) {
            return;
        }
        let from_anyone =
            member.posted.iter().filter(|(peer, it)| *peer == Rank::ANY && it.receipt.group == Group::Open);
        let held_up: Vec<_> =
            from_anyone.filter_map(|(peer, it)| self.comms.obstacle(it.context, peer)).collect();
        if let Some(&(trouble, death)) =
            held_up.first().filter(|_| held_up.len() == member.pending[open] as usize)
        {
            member.failed[open]
                .get_or_insert_with(|| transport::meet(site, rank, trouble, Some(death), Reaction::Ignore));
            self.end_failed_wait(site, rank, Group::Open);
        }
    }

    pub(super) fn join_meeting(
        &mut self,
        site: &mut Site,
        rank: Rank,
        key: (CommId, Gathering),
        value: u64,
    ) -> Flow {
        self.meetings.entry(key).or_default().arrived.insert(rank, value);
        self.members[rank].pending[Group::Call as usize] += 1;
        self.block(site, rank, Group::Call);
        site.cx.pass(rank, Point::InAgreement);
        self.close_if_full(site, key);
        Flow::Blocked
    }

    fn close_if_full(&mut self, site: &mut Site, (comm, gathering): (CommId, Gathering)) {
        let Some(meeting) = self.meetings.get_mut(&(comm, gathering)) else { return };
        let excused =
            self.comms.declared_in(comm).filter(|(rank, _)| !meeting.arrived.contains_key(rank)).count();
        let size = self.comms.size(comm);
        if meeting.arrived.len() + excused == size as usize
            && !std::mem::replace(&mut meeting.is_closing, true)
        {
            site.cx.after(PER_LEVEL * u64::from(size.ilog2() + 1), Event::Gathered(comm, gathering));
        }
    }

    pub fn gathered(&mut self, site: &mut Site, comm: CommId, gathering: Gathering) {
        let Some(mut meeting) = self.meetings.remove(&(comm, gathering)) else { return };
        let least = meeting.arrived.values().copied().min().unwrap_or_default();
        let death = self.comms.declared_in(comm).next().map(|(_, cause)| cause);
        meeting.arrived.retain(|&rank, _| !self.comms.is_declared(rank));
        let ranks: Vec<Rank> = meeting.arrived.into_keys().collect();
        let reply = match gathering {
            Gathering::Agree => Reply::Agreed { value: least, whole: death.is_none() },
            Gathering::Shrink => Reply::Joined(self.comms.create(ranks.clone())),
        };
        for rank in ranks {
            let member = &mut self.members[rank];
            member.pending[Group::Call as usize] -= 1;
            (member.reply, member.last_error) = (reply, death.filter(|_| gathering == Gathering::Agree));
            if gathering == Gathering::Shrink {
                member.failed = Default::default();
            }
            if member.waits_on.is_some() && site.os.is_alive(rank) {
                self.unblock(site, rank);
                self.sleep(site, rank, Span::ZERO, OnWake::Advance);
            }
        }
    }
}
