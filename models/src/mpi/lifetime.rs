//! `MPI_Init` and `MPI_Finalize`. Each waits for every rank: at the launcher's fence, or at a [barrier](super::barrier)
//! of the library's own.

use rankfall_sim::{Purpose, Span};

use super::instance::{OnWake, RankState};
use super::progress::Flow;
use super::{Engine, Instance, Mpi};
use crate::call::{Call, Reply};
use crate::event::{Notice, Pmi};
use crate::happening::{Handler, Happening, Killer, Trouble};
use crate::os::Setting;
use crate::profile::{Finalize, Reaction};
use crate::site::Site;
use crate::spec::{Point, Signal};
use crate::transport::{self, Halted, Progress};
use crate::{End, NodeId, Observation, Rank, Resource};

/// What inserting one peer's address costs. Assumed.
const PER_ADDRESS: Span = Span::nanos(200);

impl<'m> Mpi<'m> {
    pub fn spawned(&mut self, site: &mut Site, rank: Rank, inherited_descriptors: u64) {
        const START: Purpose = Purpose::named("rank start");
        _ = self.engine.transports.open_descriptors(site, rank, inherited_descriptors);
        let start = site.cx.draw(site.cx.profile.library.start, START, rank);
        self.ranks[rank].sleep(site, start, OnWake::EnterInit);
    }

    pub fn fence_released(&mut self, site: &mut Site, node: NodeId) {
        for rank in site.cx.spec.ranks_on(node) {
            let instance = &mut self.ranks[rank];
            match instance.state {
                RankState::Initializing => {
                    instance.sleep(site, PER_ADDRESS * site.cx.spec.job.ranks.into(), OnWake::WireUp)
                }
                RankState::Finalizing => instance.sleep(site, Span::ZERO, OnWake::Close),
                _ => {}
            }
        }
    }

    /// A library's handler reports a signal before the process dies of it.
    pub fn dying(&mut self, site: &mut Site, rank: Rank) {
        let (End::Signalled(signal), Some(death)) = (site.os.end(rank), site.os.cause(rank)) else { return };
        let by_ucx = signal.is_trap() && self.engine.transports.has_loaded_ucx(rank);
        let has_handler =
            site.cx.profile.library.catches_signals && self.ranks[rank].state != RankState::Starting;
        if by_ucx || has_handler && matches!(signal, Signal::Segv | Signal::Bus | Signal::Fpe | Signal::Abrt)
        {
            let caught = site.cx.record(
                death,
                Happening::Caught { rank, signal, by: if by_ucx { Handler::Ucx } else { Handler::Library } },
            );
            site.cx.notify(Notice::Output(rank, caught));
        }
    }
}

impl<'m> Engine<'m> {
    pub(super) fn enter_init(&mut self, site: &mut Site, instance: &mut Instance) {
        match self.program.begin(instance.rank, site.cx.now()) {
            Call::Init => {}
            Call::Compute(time) => {
                self.stay_outside(site, instance, time.low, OnWake::EnterInit);
                return;
            }
            Call::Exit(code) => return site.os.quit(&mut site.cx, instance.rank, code as u8, None),
            Call::Crash(signal) => return site.os.crash(&mut site.cx, instance.rank, signal, None),
            _ => return,
        }
        instance.shift(site, RankState::Initializing);
        instance.since = site.cx.now();
        site.cx.observe(Observation::Called { rank: instance.rank, call: Call::Init, at: site.cx.now() });
        site.cx.pass(instance.rank, Point::InInit);
        instance.sleep(site, Span::ZERO, OnWake::Open);
    }

    pub(super) fn open(&mut self, site: &mut Site<'m>, instance: &mut Instance) {
        let (library, node) = (&site.cx.profile.library, site.os.node(instance.rank));
        let mismatch = site.os.setting(node, Setting::ForeignPmi);
        let has_pmi = mismatch.is_none() && !self.transports.settings(site, node).restrictions.wrong_pmi;
        if has_pmi {
            tell_proxy(site, instance.rank, Pmi::Init);
        } else {
            let cause = transport::report(site, instance.rank, Trouble::NoPmi, mismatch, library.without_pmi);
            instance.reply = Reply::Joined(self.comms.isolate(instance.rank, cause));
            site.cx.observe(Observation::Alone(instance.rank));
        }
        if !site.os.runs(instance.rank) {
            return;
        }
        let opened =
            self.transports.open_descriptors(site, instance.rank, library.descriptors).map_err(|hit| {
                Halted(transport::report(
                    site,
                    instance.rank,
                    Trouble::Exhausted(Resource::Descriptors),
                    Some(hit),
                    Reaction::Log,
                ))
            });
        match opened.and_then(|()| self.transports.open(site, instance.rank)) {
            Err(Halted(cause)) => _ = self.abort_by_handler(site, instance, cause),
            Ok(_) if !site.os.is_alive(instance.rank) => {}
            Ok(Progress::Pending) => instance.is_connecting = true,
            Ok(_) if has_pmi => {
                tell_proxy(site, instance.rank, Pmi::Fence);
                site.cx.pass(instance.rank, Point::InAddressExchange);
            }
            Ok(_) => self.leave_init(site, instance),
        }
    }

    pub(super) fn wire_up(&mut self, site: &mut Site, instance: &mut Instance) {
        match self.transports.wire_up(site, instance.rank) {
            Err(Halted(cause)) => _ = self.abort_by_handler(site, instance, cause),
            Ok(_) if !site.os.is_alive(instance.rank) => {}
            Ok(Progress::Done) if let Some(among) = self.barrier.exchange => {
                self.exchange(site, instance, among)
            }
            Ok(Progress::Done) => self.leave_init(site, instance),
            Ok(_) => {
                (instance.is_connecting, instance.outstanding) = (true, 1);
                self.block(site, instance);
            }
        }
    }

    fn leave_init(&mut self, site: &mut Site, instance: &mut Instance) {
        instance.shift(site, RankState::Working);
        self.advance(site, instance);
    }

    pub(super) fn finalize(&mut self, site: &mut Site, instance: &mut Instance) -> Flow {
        instance.shift(site, RankState::Finalizing);
        self.transports.count_match_entries(site, instance.rank, || 0, std::iter::empty);
        match site.cx.profile.library.finalize {
            _ if self.comms.is_alone(instance.rank) => instance.sleep(site, Span::ZERO, OnWake::Close),
            Finalize::Fence => tell_proxy(site, instance.rank, Pmi::Fence),
            Finalize::Flush => match self.transports.start_flush(site, instance.rank) {
                Ok(Progress::Done) => tell_proxy(site, instance.rank, Pmi::Fence),
                Ok(_) => instance.is_connecting = true,
                Err(Halted(cause)) => return self.abort_by_handler(site, instance, cause),
            },
            Finalize::Tree => self.report_to_parent(site, instance),
        }
        site.cx.pass(instance.rank, Point::InFinalize);
        self.poll(site, instance);
        Flow::Stop
    }

    pub(super) fn close(&mut self, site: &mut Site, instance: &mut Instance) {
        tell_proxy(site, instance.rank, Pmi::Finalize);
        if !site.os.is_alive(instance.rank) {
            return;
        }
        self.transports.close(site, instance.rank);
        instance.shift(site, RankState::Finalized);
        site.cx.observe(Observation::Finalized(instance.rank));
        match self.program.finish(instance.rank, site.cx.now()) {
            End::Exited(code @ 1..) => site.os.quit(&mut site.cx, instance.rank, code, instance.last_error),
            End::Signalled(signal) => site.os.crash(&mut site.cx, instance.rank, signal, instance.last_error),
            _ => site.os.exit_cleanly(&mut site.cx, instance.rank),
        }
    }
}

/// A write to the socket of a proxy that is gone raises SIGPIPE.
pub(super) fn tell_proxy(site: &mut Site, rank: Rank, request: Pmi) {
    match site.os.setting(site.os.node(rank), Setting::PmiClosed) {
        Some(cause) => site.os.signal(&mut site.cx, rank, Signal::Pipe, Killer::Kernel, cause),
        None => site.cx.notify(Notice::Pmi(rank, request)),
    }
}
