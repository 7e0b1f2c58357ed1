//! Agree and shrink: votes go up a binary tree of the survivors, and the root's decision comes down.
//!
//! Each death starts an epoch with a new tree, in which ballots of earlier epochs do not count. A rank that has the
//! decision casts no vote, and offers the decision to its new neighbours instead. So the new root can decide afresh
//! only if no survivor has returned with an answer.

use std::collections::BTreeMap;

use rankfall_sim::CauseId;

use super::requests::{Blocking, Kind, Request};
use super::ulfm::Control;
use super::{Communicators, Engine, Instance};
use crate::Rank;
use crate::call::Reply;
use crate::event::{CommId, ContextId, Notice, RequestId};
use crate::match_queue::Pattern;
use crate::site::Site;
use crate::spec::{Point, Tag};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    Agree,
    /// Its least value is of the deaths that the voters have acknowledged.
    Conjunction,
    Shrink,
}

/// The number tells apart the agreements of one communicator, and rises.
type Key = (CommId, Purpose, u64);

#[derive(Clone, Copy)]
pub struct Ballot {
    key: Key,
    epoch: u32,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Vote(Vote),
    Decision(Decision),
}

/// Of a whole subtree.
#[derive(Clone, Copy)]
struct Vote {
    least: u64,
    flags: u64,
    /// Whether any knows that the communicator is revoked, which all then do.
    is_revoked: bool,
}

#[derive(Clone, Copy)]
struct Decision {
    reply: Reply,
    death: Option<CauseId>,
    is_revoked: bool,
}

/// One member's own knowledge.
#[derive(Clone, Copy)]
struct Voter {
    /// Once it has made the call.
    request: Option<RequestId>,
    vote: Vote,
    decision: Option<Decision>,
    /// The epoch in which it has heard from so many children, and has or has not sent its ballot.
    epoch: u32,
    heard: usize,
    has_sent: bool,
}

struct Agreement {
    epoch: u32,
    /// The survivors in the world's order, as a binary heap is laid out.
    tree: Vec<(Rank, Voter)>,
    undecided: usize,
}

/// Those in which some survivor lacks the decision.
#[derive(Default)]
pub struct Agreements {
    open: BTreeMap<Key, Agreement>,
    started: u64,
}

impl Agreement {
    fn new(comms: &Communicators, comm: CommId) -> Self {
        let vote = Vote { least: u64::MAX, flags: u64::MAX, is_revoked: false };
        let voter = Voter { request: None, vote, decision: None, epoch: 0, heard: 0, has_sent: false };
        let mut tree: Vec<_> =
            comms.members(comm).filter(|&rank| !comms.is_declared(rank)).map(|rank| (rank, voter)).collect();
        tree.sort_unstable_by_key(|&(rank, _)| rank);
        Self { epoch: 0, undecided: tree.len(), tree }
    }

    fn node(&self, rank: Rank) -> Option<usize> {
        self.tree.binary_search_by_key(&rank, |&(rank, _)| rank).ok()
    }

    /// Brought up to the present epoch.
    fn voter(&mut self, rank: Rank) -> Option<&mut Voter> {
        let node = self.node(rank)?;
        let voter = &mut self.tree[node].1;
        if voter.epoch != self.epoch {
            (voter.epoch, voter.heard, voter.has_sent) = (self.epoch, 0, false);
        }
        Some(voter)
    }

    /// Its parent, and its children.
    fn neighbours(&self, rank: Rank) -> (Option<Rank>, Vec<Rank>) {
        let node = self.node(rank).unwrap_or_default();
        let children = self.tree.iter().skip(2 * node + 1).take(2).map(|&(child, _)| child);
        (node.checked_sub(1).map(|before| self.tree[before / 2].0), children.collect())
    }

    fn has_entered(&self, rank: Rank) -> bool {
        self.node(rank).is_none_or(|node| self.tree[node].1.request.is_some())
    }
}

impl Agreements {
    pub fn leave_out(&mut self, dead: Rank) {
        self.open.retain(|_, agreement| {
            if let Some(node) = agreement.node(dead) {
                agreement.undecided -= usize::from(agreement.tree.remove(node).1.decision.is_none());
                agreement.epoch += 1;
            }
            agreement.undecided > 0
        });
    }

    /// Whom a rank in a call on this communicator waits for: its children until it has voted, and then its parent.
    pub fn awaited_by(&self, rank: Rank, comm: CommId) -> Vec<Rank> {
        let awaited = |agreement: &Agreement| {
            let voter = agreement.tree[agreement.node(rank)?].1;
            let (parent, children) = agreement.neighbours(rank);
            let has_sent =
                |&child: &Rank| agreement.node(child).is_some_and(|node| agreement.tree[node].1.has_sent);
            let silent: Vec<_> = children.iter().copied().filter(|child| !has_sent(child)).collect();
            (voter.request.is_some() && voter.decision.is_none()).then(|| match voter.has_sent {
                true => parent.into_iter().collect(),
                false if silent.is_empty() => children,
                false => silent,
            })
        };
        let on_comm = self.open.range((comm, Purpose::Agree, 0)..=(comm, Purpose::Shrink, u64::MAX));
        on_comm.rev().find_map(|(_, agreement)| awaited(agreement)).unwrap_or_default()
    }
}

impl Engine<'_> {
    pub(super) fn start_agree(&mut self, site: &mut Site, instance: &mut Instance, comm: CommId, value: u64) {
        self.enter(site, instance, (comm, Purpose::Agree), (value, 0), Blocking::Yes);
    }

    pub(super) fn start_conjunction(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        comm: CommId,
        flags: u64,
    ) {
        let acknowledged = self.comms.acknowledged(comm, instance.rank).into();
        self.enter(site, instance, (comm, Purpose::Conjunction), (acknowledged, flags), Blocking::No);
    }

    pub(super) fn start_shrink(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        comm: CommId,
        blocking: Blocking,
    ) {
        self.enter(site, instance, (comm, Purpose::Shrink), (0, 0), blocking);
    }

    fn enter(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        (comm, purpose): (CommId, Purpose),
        (least, flags): (u64, u64),
        blocking: Blocking,
    ) {
        let pattern = Pattern { peer: instance.rank, tag: Tag(0), context: ContextId::control(comm) };
        let request = instance.start(Request::new(Kind::Agreement, pattern, blocking));
        site.cx.pass(instance.rank, Point::InAgreement);
        // One that was given up for dead has no vote, and is about to be killed.
        if self.comms.is_declared(instance.rank) {
            return;
        }
        let Agreements { open, started } = &mut self.agreements;
        let mut alike = open.range((comm, purpose, 0)..=(comm, purpose, u64::MAX));
        let key = alike
            .find(|(_, agreement)| !agreement.has_entered(instance.rank))
            .map_or((comm, purpose, *started), |(&key, _)| key);
        *started += 1;
        let agreement = open.entry(key).or_insert_with(|| Agreement::new(&self.comms, comm));
        if let Some(voter) = agreement.voter(instance.rank) {
            voter.request = Some(request);
            voter.vote.add(Vote {
                least,
                flags,
                is_revoked: self.comms.revocation(comm, instance.rank).is_some(),
            });
        }
        self.cast(site, instance, key, None);
    }

    pub(super) fn restart_agreements(&mut self, site: &mut Site, instance: &mut Instance) {
        for key in self.agreements.open.keys().copied().collect::<Vec<_>>() {
            self.cast(site, instance, key, None);
        }
    }

    pub(super) fn take_ballot(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        from: Rank,
        Ballot { key, epoch, content }: Ballot,
    ) {
        let current = self.agreements.open.get_mut(&key).filter(|agreement| agreement.epoch == epoch);
        let Some(voter) = current.and_then(|agreement| agreement.voter(instance.rank)) else { return };
        match content {
            Content::Vote(vote) => {
                voter.vote.add(vote);
                voter.heard += 1;
                self.cast(site, instance, key, None);
            }
            Content::Decision(decision) if voter.decision.is_none() => {
                self.adopt(site, instance, key, decision, Some(from))
            }
            Content::Decision(_) => {}
        }
    }

    /// Sends what the rank owes its neighbours in this epoch, if it can yet. `source` needs no telling.
    fn cast(&mut self, site: &mut Site, instance: &mut Instance, key: Key, source: Option<Rank>) {
        let Some(agreement) = self.agreements.open.get_mut(&key) else { return };
        let ((parent, children), epoch) = (agreement.neighbours(instance.rank), agreement.epoch);
        let Some(voter) = agreement.voter(instance.rank).filter(|voter| !voter.has_sent) else { return };
        let (content, peers) = match (voter.decision, parent) {
            (Some(decision), _) => {
                (Content::Decision(decision), parent.into_iter().chain(children).collect())
            }
            _ if voter.request.is_none() || voter.heard < children.len() => return,
            (None, Some(parent)) => (Content::Vote(voter.vote), vec![parent]),
            (None, None) => {
                let decision = decide(&mut self.comms, key, voter.vote);
                return self.adopt(site, instance, key, decision, None);
            }
        };
        voter.has_sent = true;
        for peer in peers.into_iter().filter(|&peer| Some(peer) != source) {
            self.send_control(
                site,
                instance,
                peer,
                key.0,
                Control::Agreement(Ballot { key, epoch, content }),
            );
        }
    }

    fn adopt(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        key: Key,
        decision: Decision,
        source: Option<Rank>,
    ) {
        let Some(agreement) = self.agreements.open.get_mut(&key) else { return };
        agreement.undecided -= 1;
        let is_last = agreement.undecided == 0;
        let Some(voter @ &mut Voter { request: Some(request), .. }) = agreement.voter(instance.rank) else {
            unreachable!("nothing is decided before every survivor has voted")
        };
        (voter.decision, voter.has_sent) = (Some(decision), false);
        match instance.requests[request] {
            ended if ended.is_over() => {}
            Request { is_freed: true, .. } => {
                (instance.reply, instance.last_error) = (decision.reply, decision.death)
            }
            _ => self.program.decided(instance.rank, request, decision.reply, &self.comms),
        }
        site.cx.notify(Notice::Completed(instance.rank, request));
        match is_last {
            true => _ = self.agreements.open.remove(&key),
            false => self.cast(site, instance, key, source),
        }
        if decision.is_revoked {
            self.revoke(site, instance, key.0);
        }
    }
}

impl Vote {
    fn add(&mut self, other: Self) {
        self.least = self.least.min(other.least);
        self.flags &= other.flags;
        self.is_revoked |= other.is_revoked;
    }
}

fn decide(
    comms: &mut Communicators,
    (comm, purpose, _): Key,
    Vote { least, flags, is_revoked }: Vote,
) -> Decision {
    let agreed =
        |value, (failed, death)| Decision { reply: Reply::Agreed { value, failed }, death, is_revoked };
    match purpose {
        Purpose::Agree => agreed(least, comms.first_dead(comm).unzip()),
        Purpose::Conjunction => agreed(flags, comms.nth_dead(comm, least as u32).unzip()),
        Purpose::Shrink => Decision { reply: Reply::Joined(comms.shrink(comm)), death: None, is_revoked },
    }
}
