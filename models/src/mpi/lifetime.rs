//! `MPI_Init` and `MPI_Finalize`. Each is a barrier through the launcher, with no messages.

use rankfall_sim::{Purpose, Span};

use super::Mpi;
use super::instance::{OnWake, RankState};
use super::progress::Flow;
use crate::call::{Call, Reply};
use crate::event::{Notice, Pmi};
use crate::happening::{Happening, Trouble};
use crate::os::Setting;
use crate::profile::Reaction;
use crate::site::Site;
use crate::spec::{Point, Signal};
use crate::transport::{self, Halted, Progress};
use crate::{End, NodeId, Observation, Rank, Resource};

/// What inserting one peer's address costs. Assumed.
const PER_ADDRESS: Span = Span::nanos(200);

impl<'m> Mpi<'m> {
    pub fn spawned(&mut self, site: &mut Site, rank: Rank, inherited_descriptors: u64) {
        const START: Purpose = Purpose::named("rank start");
        _ = self.transports.open_descriptors(site, rank, inherited_descriptors);
        self.sleep(site, rank, site.cx.draw(site.cx.profile.library.start, START, rank), OnWake::EnterInit);
    }

    pub(super) fn enter_init(&mut self, site: &mut Site, rank: Rank) {
        self.shift(site, rank, RankState::Initializing);
        self.ranks[rank].since = site.cx.now();
        site.cx.observe(Observation::Called { rank, call: Call::Init, at: site.cx.now() });
        site.cx.pass(rank, Point::InInit);
        self.sleep(site, rank, Span::ZERO, OnWake::Open);
    }

    pub(super) fn open(&mut self, site: &mut Site<'m>, rank: Rank) {
        let (library, node) = (&site.cx.profile.library, site.os.node(rank));
        let mismatch = site.os.setting(node, Setting::ForeignPmi);
        let has_pmi = mismatch.is_none() && !self.transports.settings(site, node).restrictions.wrong_pmi;
        if has_pmi {
            site.cx.notify(Notice::Pmi(rank, Pmi::Init));
        } else {
            let cause = transport::report(site, rank, Trouble::NoPmi, mismatch, library.without_pmi);
            self.ranks[rank].reply = Reply::Joined(self.comms.isolate(rank, cause));
            site.cx.observe(Observation::Alone(rank));
        }
        if !site.os.runs(rank) {
            return;
        }
        let opened = self.transports.open_descriptors(site, rank, library.descriptors).map_err(|hit| {
            Halted(transport::report(
                site,
                rank,
                Trouble::Exhausted(Resource::Descriptors),
                Some(hit),
                Reaction::Log,
            ))
        });
        match opened.and_then(|()| self.transports.open(site, rank)) {
            Err(Halted(cause)) => _ = self.abort_by_handler(site, rank, cause),
            Ok(()) if has_pmi => {
                site.cx.notify(Notice::Pmi(rank, Pmi::Fence));
                site.cx.pass(rank, Point::InAddressExchange);
            }
            Ok(()) => self.leave_init(site, rank),
        }
    }

    pub fn fence_released(&mut self, site: &mut Site, node: NodeId) {
        for rank in site.cx.spec.ranks_on(node) {
            match self.ranks[rank].state {
                RankState::Initializing => {
                    self.sleep(site, rank, PER_ADDRESS * site.cx.spec.job.ranks.into(), OnWake::WireUp)
                }
                RankState::Finalizing => self.sleep(site, rank, Span::ZERO, OnWake::Close),
                _ => {}
            }
        }
    }

    pub(super) fn wire_up(&mut self, site: &mut Site, rank: Rank) {
        match self.transports.wire_up(site, rank) {
            Err(Halted(cause)) => _ = self.abort_by_handler(site, rank, cause),
            Ok(Progress::Done) => self.leave_init(site, rank),
            Ok(_) => {
                let instance = &mut self.ranks[rank];
                (instance.is_connecting, instance.outstanding) = (true, 1);
                self.block(site, rank);
            }
        }
    }

    fn leave_init(&mut self, site: &mut Site, rank: Rank) {
        self.shift(site, rank, RankState::Working);
        self.advance(site, rank);
    }

    pub(super) fn finalize(&mut self, site: &mut Site, rank: Rank) -> Flow {
        self.shift(site, rank, RankState::Finalizing);
        if self.comms.is_alone(rank) {
            self.sleep(site, rank, Span::ZERO, OnWake::Close);
        } else {
            site.cx.notify(Notice::Pmi(rank, Pmi::Fence));
        }
        site.cx.pass(rank, Point::InFinalize);
        self.poll(site, rank);
        Flow::Stop
    }

    pub(super) fn close(&mut self, site: &mut Site, rank: Rank) {
        self.transports.close(site, rank);
        self.shift(site, rank, RankState::Finalized);
        site.cx.observe(Observation::Finalized(rank));
        site.cx.notify(Notice::Pmi(rank, Pmi::Finalize));
        site.os.exit_cleanly(&mut site.cx, rank);
    }

    /// A library's handler reports a signal before the process dies of it.
    pub fn dying(&mut self, site: &mut Site, rank: Rank) {
        let (End::Signalled(signal), Some(death)) = (site.os.end(rank), site.os.cause(rank)) else { return };
        let is_fault = matches!(signal, Signal::Segv | Signal::Bus);
        let by_ucx = is_fault && self.transports.has_loaded_ucx(rank);
        let has_handler =
            site.cx.profile.library.catches_signals && self.ranks[rank].state != RankState::Starting;
        if by_ucx || (has_handler && (is_fault || signal == Signal::Abrt)) {
            let caught = site.cx.record(death, Happening::Caught { rank, signal, by_ucx });
            site.cx.notify(Notice::Output(rank, caught));
        }
    }
}
