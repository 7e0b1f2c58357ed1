//! What becomes of an error: the handler aborts the job, or the call returns it.

use rankfall_sim::CauseId;

use super::instance::RankState;
use super::progress::Flow;
use super::requests::{Kind, Request, State};
use super::ulfm::stays_posted;
use super::{Engine, Instance, Mpi};
use crate::call::{Call, Caller, ErrorClass, Failure, Reply, Transfer};
use crate::component::Component;
use crate::event::{Notice, Pmi, RequestId};
use crate::happening::{Happening, Killer, Trouble};
use crate::profile::{Deferred, OnAbort, Reaction};
use crate::site::Site;
use crate::spec::{ErrorMode, Signal};
use crate::{Rank, transport};

impl Mpi<'_> {
    /// A transport fails whichever call is polling.
    pub fn error(&mut self, site: &mut Site, rank: Rank, cause: CauseId) {
        let (engine, instance) = (&mut self.engine, &mut self.ranks[rank]);
        match instance.state {
            _ if !site.os.is_alive(rank) => {}
            RankState::Finalizing if site.cx.spec.job.errors != ErrorMode::Fatal => {}
            RankState::Initializing
                if engine.barrier.exchange.is_some()
                    && site.cx.profile.library.on_failed_exchange == Reaction::Segv =>
            {
                site.os.signal(&mut site.cx, rank, Signal::Segv, Killer::Kernel, cause)
            }
            RankState::Initializing | RankState::Finalizing => {
                _ = engine.abort_by_handler(site, instance, cause)
            }
            RankState::Waiting => {
                if !engine.defers(site, instance, cause) {
                    engine.fail_call(site, instance, cause);
                    engine.take_news(site, instance);
                }
            }
            _ => _ = instance.owed.get_or_insert(cause),
        }
    }
}

impl Engine<'_> {
    /// Whether a request fails before it starts. If so, it has been dealt with.
    #[inline(always)]
    pub(super) fn is_refused(&mut self, site: &mut Site, instance: &mut Instance, request: Request) -> bool {
        (request.pattern.peer == Transfer::NOBODY
            || request.pattern.tag.0 as i32 > self.largest_tag
            || self.comms.has_failures())
            && self.refuse(site, instance, request)
    }

    #[cold]
    fn refuse(&mut self, site: &mut Site, instance: &mut Instance, request: Request) -> bool {
        match self.comms.obstacle(instance.rank, request.pattern.context, request.pattern.peer) {
            Some((trouble, _)) if stays_posted(trouble, &request) => return false,
            // ULFM reports a failure when the request is waited for.
            Some((trouble, parent)) => {
                let error =
                    Some(transport::report(site, instance.rank, trouble, Some(parent), Reaction::Ignore));
                let id = instance.start(Request { error, pending: 0, ..request });
                instance.finish(id, State::Complete);
            }
            None if request.pattern.peer == Transfer::NOBODY => {
                let parent = self.comms.alone_because(instance.rank);
                let cause =
                    transport::report(site, instance.rank, Trouble::InvalidRank, parent, Reaction::Ignore);
                self.fail_call(site, instance, cause);
            }
            None if request.pattern.tag.0 as i32 > self.largest_tag
                && !request.pattern.context.is_collective() =>
            {
                let trouble = Trouble::TagTooLarge(request.pattern.tag);
                let cause = transport::report(site, instance.rank, trouble, None, Reaction::Ignore);
                self.fail_call(site, instance, cause);
            }
            None => return false,
        }
        true
    }

    /// Whether the rank waits for a collective that keeps an error until its schedule has run out.
    fn defers(&mut self, site: &Site, instance: &mut Instance, cause: CauseId) -> bool {
        let requests = &mut instance.requests;
        let covers = |deferred| deferred == Deferred::All || trouble_of(site, cause).1.stops_a_send();
        let defers = |request: &Request| {
            request.is_awaited
                && matches!(request.kind, Kind::Collective(it) if self.collectives[it].defers.is_some_and(covers))
        };
        let found = requests.open().find(|(_, request)| defers(request)).map(|(id, _)| id);
        found.map(|id| requests[id].error.get_or_insert(cause)).is_some()
    }

    /// Fails the present call, and every request that it waits for.
    #[cold]
    pub(super) fn fail_call(&mut self, site: &mut Site, instance: &mut Instance, cause: CauseId) {
        instance.error.get_or_insert(cause);
        let awaited = instance.requests.open().filter(|(_, request)| request.is_awaited);
        let awaited: Vec<_> = awaited.map(|(id, _)| (id, cause)).collect();
        self.fail_requests(site, instance, &awaited);
        (instance.outstanding, instance.is_connecting) = (0, false);
    }

    /// Their receives are no longer posted. A message that is on its way goes on, with nobody to wait for it.
    #[cold]
    pub(super) fn fail_requests(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        failed: &[(RequestId, CauseId)],
    ) {
        if failed.is_empty() {
            return;
        }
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
                receive
                    .destination()
                    .into_iter()
                    .for_each(|destination| self.destinations.remove(destination));
            }
            !request.is_over()
        });
        let mut frees_messages = false;
        for &(id, _) in failed {
            instance.finish(id, State::Complete);
            frees_messages |= self.chooser.forget(instance.rank, id);
        }
        if frees_messages {
            self.rematch(site, instance);
        }
    }

    #[cold]
    pub(super) fn raise(&mut self, site: &mut Site, instance: &mut Instance, cause: CauseId) -> Flow {
        if !site.os.is_alive(instance.rank) {
            return Flow::Stop;
        }
        if !self.program.returns_errors(instance.rank).unwrap_or(site.cx.spec.job.errors != ErrorMode::Fatal)
        {
            return self.abort_by_handler(site, instance, cause);
        }
        if let Reply::Started(id @ RequestId(..RequestId::MOST)) = instance.reply {
            instance.requests.free(id);
        }
        let (rank, call) = (instance.rank, instance.call);
        let failed = site.cx.record(cause, Happening::CallFailed { rank, call: Box::new(call) });
        let caller = self.program.function(rank).map(|function| Caller {
            function,
            call,
            place: None,
            complaint: None,
        });
        site.cx.callers.extend(caller.map(|caller| (failed, caller)));
        (instance.reply, instance.last_error) = (Reply::Failed(failure_of(site, cause)), Some(failed));
        Flow::Go
    }

    pub(super) fn reject(&mut self, site: &mut Site, instance: &mut Instance, class: ErrorClass) -> Flow {
        let cause = transport::report(site, instance.rank, Trouble::Rejected(class), None, Reaction::Ignore);
        self.abort_by_handler(site, instance, cause)
    }

    pub(super) fn abort_by_handler(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        cause: CauseId,
    ) -> Flow {
        if !site.os.is_alive(instance.rank) {
            return Flow::Stop;
        }
        let (caller, (component, trouble)) =
            (self.program.caller(instance.rank, instance.call), trouble_of(site, cause));
        let call = caller.as_ref().map_or(instance.call, |caller| caller.call);
        let failed =
            site.cx.record(cause, Happening::CallFailed { rank: instance.rank, call: Box::new(call) });
        site.cx
            .callers
            .extend(caller.into_iter().flat_map(|caller| [(cause, caller.clone()), (failed, caller)]));
        let code = site.cx.profile.library.abort_codes.of(&call, component, &trouble).into();
        let aborted =
            site.cx.record(failed, Happening::Aborted { rank: instance.rank, code, by_program: false });
        self.abort(site, instance, code, (failed, aborted));
        if matches!(trouble, Trouble::NoDevices) && site.cx.profile.library.exits_without_device {
            site.os.quit(&mut site.cx, instance.rank, code as u8, Some(aborted));
        }
        Flow::Stop
    }

    pub(super) fn abort_by_program(&mut self, site: &mut Site, instance: &mut Instance, code: i32) -> Flow {
        let aborted = site
            .cx
            .record(instance.last_error, Happening::Aborted { rank: instance.rank, code, by_program: true });
        site.cx
            .callers
            .extend(self.program.caller(instance.rank, Call::Abort(code)).map(|caller| (aborted, caller)));
        self.abort(site, instance, code, (aborted, aborted))
    }

    fn abort(
        &mut self,
        site: &mut Site,
        instance: &mut Instance,
        code: i32,
        (printed, aborted): (CauseId, CauseId),
    ) -> Flow {
        (instance.is_blocked, instance.generation) = (false, instance.generation.wrapping_add(1));
        let is_in_init = instance.state == RankState::Initializing;
        instance.shift(site, RankState::Aborting);
        self.transports.pause(instance.rank);
        site.cx.notify(Notice::Output(instance.rank, printed));
        let (rank, library) = (instance.rank, &site.cx.profile.library);
        let is_alone = self.comms.is_alone(rank) || site.cx.spec.job.ranks == 1;
        let how = library.on_abort_in_init.filter(|_| is_in_init).unwrap_or(library.on_abort);
        if !self.comms.is_alone(rank) && !matches!(how, OnAbort::ExitAlone | OnAbort::FailAlone) {
            super::lifetime::tell_proxy(site, rank, Pmi::Abort(aborted));
        }
        let by_program = printed == aborted;
        match how {
            OnAbort::FailAlone if !(is_alone && by_program) => {
                site.os.quit(&mut site.cx, rank, 255, Some(aborted))
            }
            OnAbort::Crash if !is_alone && !by_program => {
                site.os.crash(&mut site.cx, rank, Signal::Segv, Some(aborted))
            }
            OnAbort::Wait | OnAbort::Crash if !is_alone => {}
            _ => site.os.quit(&mut site.cx, rank, code as u8, Some(aborted)),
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
