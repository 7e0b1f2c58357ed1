//! What becomes of an error: the handler aborts the job, or the call returns it.

use rankfall_sim::CauseId;

use super::Mpi;
use super::instance::RankState;
use super::progress::Flow;
use super::requests::{Kind, Request, State};
use super::ulfm::stays_posted;
use crate::call::{Failure, Reply, Transfer};
use crate::component::Component;
use crate::event::{Notice, Pmi, RequestId};
use crate::happening::{Happening, Trouble};
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::ErrorMode;
use crate::{Rank, Subject, transport};

impl Mpi<'_> {
    /// Whether a request fails before it starts. If so, it has been dealt with.
    #[inline(always)]
    pub(super) fn is_refused(&mut self, site: &mut Site, rank: Rank, request: Request) -> bool {
        (request.pattern.peer == Transfer::NOBODY || self.comms.has_failures())
            && self.refuse(site, rank, request)
    }

    #[cold]
    fn refuse(&mut self, site: &mut Site, rank: Rank, request: Request) -> bool {
        let instance = &mut self.ranks[rank];
        match self.comms.obstacle(rank, request.pattern.context, request.pattern.peer) {
            Some((trouble, _)) if stays_posted(trouble, &request) => return false,
            // ULFM reports a failure when the request is waited for.
            Some((trouble, parent)) => {
                let error = Some(transport::report(site, rank, trouble, Some(parent), Reaction::Ignore));
                let id = instance.start(Request { error, pending: 0, ..request });
                instance.finish(id, State::Complete);
            }
            None if request.pattern.peer == Transfer::NOBODY => {
                let parent = self.comms.alone_because(rank);
                let cause = transport::report(site, rank, Trouble::InvalidRank, parent, Reaction::Ignore);
                self.fail_call(site, rank, cause);
            }
            None => return false,
        }
        true
    }

    /// A transport fails whichever call is polling.
    pub fn error(&mut self, site: &mut Site, rank: Rank, cause: CauseId) {
        let instance = &mut self.ranks[rank];
        match instance.state {
            _ if !site.os.is_alive(rank) => {}
            RankState::Finalizing if site.cx.spec.job.errors != ErrorMode::Fatal => {}
            RankState::Initializing | RankState::Finalizing => _ = self.abort_by_handler(site, rank, cause),
            RankState::Waiting => {
                if !self.defers(rank, cause) {
                    self.fail_call(site, rank, cause);
                    self.take_news(site, rank);
                }
            }
            _ => _ = instance.owed.get_or_insert(cause),
        }
    }

    /// Whether the rank waits for a collective that keeps an error until its schedule has run out.
    fn defers(&mut self, rank: Rank, cause: CauseId) -> bool {
        let requests = &mut self.ranks[rank].requests;
        let defers = |request: &Request| {
            request.is_awaited
                && matches!(request.kind, Kind::Collective(it) if self.collectives[it].defers_errors)
        };
        let found = requests.open().find(|(_, request)| defers(request)).map(|(id, _)| id);
        found.map(|id| requests[id].error.get_or_insert(cause)).is_some()
    }

    /// Fails the present call, and every request that it waits for.
    #[cold]
    pub(super) fn fail_call(&mut self, site: &mut Site, rank: Rank, cause: CauseId) {
        let instance = &mut self.ranks[rank];
        instance.error.get_or_insert(cause);
        let awaited = instance.requests.open().filter(|(_, request)| request.is_awaited);
        let awaited: Vec<_> = awaited.map(|(id, _)| (id, cause)).collect();
        self.fail_requests(site, rank, &awaited);
        let instance = &mut self.ranks[rank];
        (instance.outstanding, instance.is_connecting) = (0, false);
    }

    /// Their receives are no longer posted. A message that is on its way goes on, with nobody to wait for it.
    #[cold]
    pub(super) fn fail_requests(&mut self, site: &mut Site, rank: Rank, failed: &[(RequestId, CauseId)]) {
        if failed.is_empty() {
            return;
        }
        let instance = &mut self.ranks[rank];
        for &(id, cause) in failed {
            let request = &mut instance.requests[id];
            (request.state, request.error) = (State::Complete, request.error.or(Some(cause)));
            if let Kind::Collective(running) = request.kind {
                self.collectives.remove(running);
            }
        }
        instance.runnable.retain(|id| !instance.requests[*id].is_over());
        instance.posted.retain(|receive| {
            let request = &mut instance.requests[receive.request];
            if request.is_over() {
                request.pending -= 1;
                receive.destination.into_iter().for_each(|destination| self.destinations.remove(destination));
            }
            !request.is_over()
        });
        let mut frees_messages = false;
        for &(id, _) in failed {
            instance.finish(id, State::Complete);
            frees_messages |= self.chooser.forget(rank, id);
        }
        if frees_messages {
            self.rematch(site, rank);
        }
    }

    #[cold]
    pub(super) fn raise(&mut self, site: &mut Site, rank: Rank, cause: CauseId) -> Flow {
        if site.cx.spec.job.errors == ErrorMode::Fatal {
            return self.abort_by_handler(site, rank, cause);
        }
        let instance = &mut self.ranks[rank];
        if let Reply::Started(id @ RequestId(..RequestId::MOST)) = instance.reply {
            instance.requests.free(id);
        }
        let failed = site.cx.record(cause, Happening::CallFailed { rank, call: Box::new(instance.call) });
        (instance.reply, instance.last_error) = (Reply::Failed(failure_of(site, cause)), Some(failed));
        Flow::Go
    }

    pub(super) fn abort_by_handler(&mut self, site: &mut Site, rank: Rank, cause: CauseId) -> Flow {
        if !site.os.is_alive(rank) {
            return Flow::Stop;
        }
        let (call, (component, trouble)) = (self.ranks[rank].call, trouble_of(site, cause));
        let failed = site.cx.record(cause, Happening::CallFailed { rank, call: Box::new(call) });
        let code = site.cx.profile.library.abort_codes.of(&call, component, &trouble).into();
        let aborted = site.cx.record(failed, Happening::Aborted { rank, code, by_program: false });
        self.abort(site, rank, code, (failed, aborted));
        if matches!(trouble, Trouble::NoDevices) && site.cx.profile.library.exits_without_device {
            site.os.quit(&mut site.cx, rank, code as u8, Some(aborted));
        }
        Flow::Stop
    }

    pub(super) fn abort_by_program(&mut self, site: &mut Site, rank: Rank, code: i32) -> Flow {
        let aborted =
            site.cx.record(self.ranks[rank].last_error, Happening::Aborted { rank, code, by_program: true });
        self.abort(site, rank, code, (aborted, aborted))
    }

    fn abort(
        &mut self,
        site: &mut Site,
        rank: Rank,
        code: i32,
        (printed, aborted): (CauseId, CauseId),
    ) -> Flow {
        let instance = &mut self.ranks[rank];
        (instance.is_blocked, instance.generation) = (false, instance.generation.wrapping_add(1));
        site.cx.shift(Subject::Rank(rank), &mut instance.state, RankState::Aborting);
        self.transports.pause(rank);
        site.cx.notify(Notice::Output(rank, printed));
        let is_alone = self.comms.is_alone(rank);
        if !is_alone {
            site.cx.notify(Notice::Pmi(rank, Pmi::Abort(aborted)));
        }
        if is_alone || site.cx.spec.job.ranks == 1 || site.cx.profile.library.exits_on_abort {
            site.os.quit(&mut site.cx, rank, code as u8, Some(aborted));
        }
        Flow::Stop
    }
}

pub(super) fn failure_of(site: &Site, cause: CauseId) -> Failure {
    match trouble_of(site, cause).1 {
        Trouble::PeerFailed { peer } => Failure::ProcessFailed(peer),
        Trouble::Revoked => Failure::Revoked,
        Trouble::Truncated { .. } => Failure::Truncated,
        Trouble::InvalidRank => Failure::InvalidRank,
        _ => Failure::Other,
    }
}

fn trouble_of(site: &Site, cause: CauseId) -> (Component, Trouble) {
    match site.cx.causes[cause].what {
        Happening::Trouble { component, trouble, .. } => (component, trouble),
        ref other => unreachable!("a call fails only by a trouble, not by {other:?}"),
    }
}
