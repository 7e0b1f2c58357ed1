//! The machines that a rank has one of, and their drivers.

use rankfall_sim::CauseId;

use super::connections::Connection;
use super::peer_map::PeerMap;
use super::{Endpoints, Halted, Problem};
use crate::component::Component;
use crate::component::shm::{self, Segment, Shm};
use crate::component::ucx::worker::{self, Worker};
use crate::happening::Trouble;
use crate::profile::{Exchange, Profile, Reaction};
use crate::site::Site;
use crate::{Bytes, Machine, Rank, Resource, Subject};

#[derive(Default)]
pub(super) struct Holdings {
    /// Those that live as long as the library: inherited, its own, and its provider's or BTL's.
    descriptors: u32,
    shm: Shm,
    pub worker: Worker,
    pub connections: PeerMap<Connection>,
    /// That of `MPI_Init`, while it waits for its connections.
    pub exchange: Option<Exchange>,
}

/// Kept between inputs, to save allocations.
#[derive(Default)]
pub(super) struct Buffers {
    pub shm: Vec<shm::Command>,
    pub worker: Vec<worker::Command>,
}

impl Holdings {
    pub fn open_descriptors(&mut self, site: &mut Site, rank: Rank, count: u64) -> Result<(), CauseId> {
        site.os.acquire(&mut site.cx, rank, Resource::Descriptors, count)?;
        self.descriptors = self.descriptors.saturating_add(count.try_into().unwrap_or(u32::MAX));
        Ok(())
    }

    #[inline(always)]
    pub fn feed_shm(
        &mut self,
        site: &mut Site,
        rank: Rank,
        input: shm::Input,
        commands: &mut Vec<shm::Command>,
    ) {
        self.shm.handle(site.cx.bugs(), input, commands);
        if !commands.is_empty() {
            self.obey_shm(site, rank, commands);
        }
    }

    #[inline(never)]
    fn obey_shm(&mut self, site: &mut Site, rank: Rank, commands: &mut Vec<shm::Command>) {
        while !commands.is_empty() {
            match commands.remove(0) {
                shm::Command::Moved(moved) => site.cx.moved(Subject::Rank(rank), Machine::Shm, moved),
                shm::Command::Touch(size) => {
                    if let Err(full) = site.os.acquire(&mut site.cx, rank, Resource::DevShm, size.0) {
                        self.shm.handle(site.cx.bugs(), shm::Input::NoRoom(full), commands);
                    }
                }
                shm::Command::Unmap(size) => site.os.release(&mut site.cx, rank, Resource::DevShm, size.0),
                shm::Command::BusError(full) => {
                    let problem = Problem::new(Component::Shm, Trouble::Exhausted(Resource::DevShm), full);
                    problem.report(site, rank, Reaction::Bus);
                }
            }
        }
    }

    /// Gives the worker's reaction, if the input is an error. `peer` is whom the input is about.
    pub fn feed_worker(
        &mut self,
        site: &mut Site,
        (rank, peer): (Rank, Rank),
        profile: &Profile,
        input: worker::Input,
        commands: &mut Vec<worker::Command>,
    ) -> Result<Option<Reaction>, Halted> {
        use worker::{Command, Input};
        commands.clear();
        self.worker.handle(&profile.ucx, input, commands);
        let mut reaction = None;
        for place in 0..commands.len() {
            match commands[place] {
                Command::Moved(moved) => site.cx.moved(Subject::Rank(rank), Machine::Ucx, moved),
                Command::QueuePairMoved(moved) => {
                    site.cx.moved(Subject::Rank(rank), Machine::QueuePair, moved)
                }
                Command::Acquire(component, resource, amount) => {
                    let taken = site.os.acquire(&mut site.cx, rank, resource, amount);
                    taken.map_err(|hit| exhausted(site, rank, component, resource, hit))?;
                    self.worker.handle(&profile.ucx, Input::Granted(resource, amount), commands);
                    if (component, resource) == (Component::Ucx, Resource::Descriptors) {
                        spare_descriptors(site, rank, profile).map_err(|hit| {
                            let problem = Problem::new(component, Trouble::CannotActivate, hit);
                            Halted(problem.report(site, rank, profile.ucx.on_failed_activation))
                        })?;
                    }
                }
                Command::Map(segment) => {
                    if let Err(full) = map(site, rank, segment) {
                        refuse_segment(site, rank, Component::UcxShm, segment, full)?;
                    } else {
                        self.worker.handle(
                            &profile.ucx,
                            Input::Granted(Resource::DevShm, segment.size.0),
                            commands,
                        );
                    }
                }
                Command::Release(resource, amount) => site.os.release(&mut site.cx, rank, resource, amount),
                Command::CannotAttach(cause) => {
                    let problem = Problem::new(Component::UcxShm, Trouble::CannotAttach { peer }, cause);
                    return Err(problem.fail(site, rank));
                }
                Command::Report(chosen) => reaction = Some(chosen),
            }
        }
        Ok(reaction)
    }
}

impl Endpoints<'_> {
    #[inline(always)]
    pub fn feed_shm(&mut self, site: &mut Site, rank: Rank, input: shm::Input) {
        self.holdings[rank].feed_shm(site, rank, input, &mut self.buffers.shm);
    }

    pub fn feed_worker(
        &mut self,
        site: &mut Site,
        pair: (Rank, Rank),
        input: worker::Input,
    ) -> Result<Option<Reaction>, Halted> {
        let profile = self.offers.profile(self.offer(pair.0).profile);
        self.holdings[pair.0].feed_worker(site, pair, profile, input, &mut self.buffers.worker)
    }

    pub fn close(&mut self, site: &mut Site, rank: Rank) {
        self.feed_shm(site, rank, shm::Input::Close);
        _ = self.feed_worker(site, (rank, rank), worker::Input::Close);
        let descriptors = std::mem::take(&mut self.holdings[rank].descriptors);
        site.os.release(&mut site.cx, rank, Resource::Descriptors, descriptors.into());
        let offer = self.offer(rank);
        if let Some((resource, size)) = offer.wire.buffers(self.offers.profile(offer.profile)) {
            site.os.release(&mut site.cx, rank, resource, size.0);
        }
    }
}

pub(super) fn map(site: &mut Site, rank: Rank, segment: Segment) -> Result<(), CauseId> {
    site.os.has_room(&mut site.cx, rank, Resource::DevShm, segment.checked.0)?;
    site.os.acquire(&mut site.cx, rank, Resource::DevShm, segment.size.0)
}

/// Reports that there is no room for a segment. It is no error if the rank goes on without.
pub(super) fn refuse_segment(
    site: &mut Site,
    rank: Rank,
    component: Component,
    Segment { checked, size, when_full }: Segment,
    full: CauseId,
) -> Result<(), Halted> {
    let wanted = if checked == Bytes::ZERO { size } else { checked };
    let problem = Problem::new(component, Trouble::SegmentTooLarge { wanted }, full);
    match when_full {
        Reaction::Fail => return Err(problem.fail(site, rank)),
        Reaction::Log | Reaction::Ignore => _ = problem.report(site, rank, when_full),
        _ => return Err(Halted(problem.report(site, rank, when_full))),
    }
    Ok(())
}

/// A library needs a few descriptors for a moment, besides those that it keeps.
pub(super) fn spare_descriptors(site: &mut Site, rank: Rank, profile: &Profile) -> Result<(), CauseId> {
    site.os.has_room(&mut site.cx, rank, Resource::Descriptors, profile.library.spare_descriptors)
}

pub(super) fn exhausted(
    site: &mut Site,
    rank: Rank,
    component: Component,
    resource: Resource,
    hit: CauseId,
) -> Halted {
    Problem::new(component, Trouble::Exhausted(resource), hit).fail(site, rank)
}
