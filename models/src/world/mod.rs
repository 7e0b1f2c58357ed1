//! The event loop, and the wiring between the layers.

mod ending;
mod faults;
mod lookahead;
mod waits;

use std::hash::Hash;

use rankfall_sim::{Digest, Purpose, Time};

use crate::context::Context;
use crate::event::{Event, Notice, Scheduled};
use crate::fabric::Fabric;
use crate::faults::Fault;
use crate::launcher::{self, Launcher};
use crate::monitors::Monitors;
use crate::mpi::Mpi;
use crate::os::Os;
use crate::site::Site;
use crate::spec::Spec;
use crate::steps::Steps;
use crate::transport::Transports;
use crate::{Budget, Bytes, Carrier, CutShort, History, Inputs, Program, Recorder, Setup};

/// Memory is estimated this often.
const EVENTS_PER_AUDIT: u64 = 256;
const SURE_TO_FIT: Bytes = Bytes::mib(64);

/// Makes a program from the scenario and the seed.
pub type ProgramMaker<'a> = &'a dyn Fn(&Spec, u64) -> Box<dyn Program + 'a>;
pub type CarrierMaker<'a> = &'a dyn Fn() -> Box<dyn Carrier + 'a>;

/// What a library user adds to a run. Makers are called again if a check reruns the job without a fault.
#[derive(Default)]
pub struct Extras<'a, 'r> {
    /// In place of the steps.
    pub program: Option<ProgramMaker<'a>>,
    pub carrier: Option<CarrierMaker<'a>>,
    pub recorder: Option<Recorder<'r>>,
    /// The program changes the real world, so it must run only once.
    pub forbids_reruns: bool,
}

struct World<'m> {
    setup: &'m Setup,
    site: Site<'m>,
    mpi: Mpi<'m>,
    launcher: Launcher,
    faults: &'m [Fault],
    digest: Digest,
    events: u64,
    /// The traffic may grow to this before the allocator is asked again.
    room_for: Bytes,
    /// The time of the last event that was handled.
    time: Time,
    time_limit: Time,
}

/// Why the loop ended.
#[derive(Clone, Copy, PartialEq)]
enum Halt {
    /// The launcher and every rank have ended.
    Over,
    NothingLeft,
    OutOfTime,
}

/// One run, with what the checks saw of it. It has no verdicts yet.
pub(crate) fn simulate(
    setup: &Setup,
    inputs: Inputs,
    budget: Budget,
    extras: Extras,
) -> Result<(History, Monitors), CutShort> {
    const LIMIT: Purpose = Purpose::named("time limit");
    let (spec, Inputs { seed, faults, .. }) = (&setup.spec, inputs);
    let recorder = extras.recorder.map(|recorder| recorder as _);
    let cx = Context::new(spec, &setup.profile, seed, recorder);
    let site = Site { os: Os::new(spec), fabric: Fabric::new(&cx, &setup.topologies), cx };
    let program = match extras.program {
        Some(make) => make(spec, seed),
        None => Box::new(Steps::new(spec, site.cx.random)),
    };
    let transports = Transports::new(&site, setup.read_variables, extras.carrier.map(|make| make() as _));
    let mut world = World {
        setup,
        mpi: Mpi::new(&site, transports, program, inputs.choices),
        launcher: Launcher::new(spec),
        faults,
        digest: Digest::default(),
        events: 0,
        room_for: setup.footprint(),
        time: Time::LAUNCH,
        time_limit: Time::LAUNCH + site.cx.draw(spec.time_limit, LIMIT, 0u64),
        site,
    };
    world.arm_faults();
    world.launcher.start(&mut world.site);
    let halt = world.run(budget)?;
    world.mpi.failure().map_or(Ok(()), |why| Err(CutShort::Program(why)))?;
    world.audit_events(budget)?;
    Ok(world.conclude(halt, inputs))
}

impl World<'_> {
    fn run(&mut self, budget: Budget) -> Result<Halt, CutShort> {
        let mut horizon = self.time_limit;
        while let Some(&Scheduled { event, rank, .. }) = self.site.cx.queue.pop() {
            let now = self.site.cx.now();
            if now > horizon {
                // A fault that comes too late is no sign of life.
                if matches!(event, Event::Fault(_)) {
                    continue;
                }
                return Ok(Halt::OutOfTime);
            }
            self.time = now;
            self.events += 1;
            if self.events > budget.events || self.events.is_multiple_of(EVENTS_PER_AUDIT) {
                self.audit(budget)?;
            }
            self.look_ahead(rank);
            now.hash(&mut self.digest);
            self.handle(&event);
            self.hand_on_notices();
            match self.launcher.ending {
                None => {}
                Some(_) if self.site.os.living() == 0 => return Ok(Halt::Over),
                Some(ending) if ending.status.is_some() => horizon = ending.time + self.site.cx.spec.deadline,
                Some(_) => {}
            }
        }
        Ok(Halt::NothingLeft)
    }

    /// The events, or a user's program's calls if those are more: each takes as long to simulate as an event.
    fn counted_events(&self) -> u64 {
        self.events.max(self.mpi.unbounded_calls())
    }

    fn audit_events(&self, budget: Budget) -> Result<(), CutShort> {
        match self.counted_events() > budget.events {
            true => Err(CutShort::Events { limit: budget.events, time: self.time }),
            false => Ok(()),
        }
    }

    #[cold]
    fn audit(&mut self, budget: Budget) -> Result<(), CutShort> {
        self.audit_events(budget)?;
        let cx = &self.site.cx;
        let growth = Bytes((cx.queue.footprint() + cx.causes.footprint() + self.mpi.footprint()) as u64);
        let needed = self.setup.footprint() + growth;
        if needed > budget.memory {
            Err(CutShort::Memory { needed, limit: budget.memory })
        } else if growth > self.room_for {
            // Any of the vectors may be about to double.
            self.room_for = growth + Bytes(growth.0 / 8);
            if can_allocate(growth) { Ok(()) } else { Err(CutShort::Allocation { needed: needed + growth }) }
        } else {
            Ok(())
        }
    }

    /// The digest takes only the ends of a packet, which with its time are enough to tell runs apart.
    #[inline(always)]
    fn handle(&mut self, event: &Event) {
        let Self { site, mpi, launcher, digest, .. } = self;
        let (from, to, packet) = match *event {
            Event::Wake { rank, generation } => {
                rank.hash(digest);
                return mpi.wake(site, rank, generation);
            }
            Event::Packet { from, to, packet } => {
                (from, to).hash(digest);
                (from, to, packet)
            }
            Event::Transmission(ref transmission) => {
                (transmission.stream, transmission.widest).hash(digest);
                let Some((from, to)) = transmission.stream.ranks() else {
                    return launcher.arrive(site, *transmission);
                };
                let Some(packet) = mpi.engine.transports.arrive(site, transmission, (from, to)) else {
                    return;
                };
                (from, to, packet)
            }
            _ => return self.handle_other(*event),
        };
        match mpi.engine.transports.receive(site, from, to, packet) {
            Some(id) if site.cx.notices.is_empty() => mpi.envelope_arrived(site, to, id),
            Some(id) => site.cx.notify(Notice::Envelope(to, id)),
            None => {}
        }
    }

    #[inline(never)]
    fn handle_other(&mut self, event: Event) {
        let Self { site, mpi, launcher, digest, .. } = self;
        event.hash(digest);
        match event {
            Event::Wake { .. } | Event::Packet { .. } | Event::Transmission(_) => {}
            Event::Fault(id) => self.fire(id),
            Event::Heal(cause) => crate::faults::heal(site, launcher, cause),
            Event::Freed(rank) => site.os.close(&mut site.cx, rank),
            Event::Undefer => mpi.undefer(site),
            Event::Syn { stream, stray, attempt } => site.fabric.syn(&mut site.cx, stream, stray, attempt),
            Event::Retransmit(stream) => site.fabric.retransmit(&mut site.cx, stream),
            Event::Sweep(network) => site.fabric.sweep(&mut site.cx, network),
            Event::SessionTimer(id) => mpi.engine.transports.session_timer(site, id),
            Event::CarrierTimer(rank, [high, low]) => {
                mpi.engine.transports.carrier_timer(site, rank, u64::from(high) << 32 | u64::from(low))
            }
            Event::Launcher(node, timer) => launcher.timer(site, node, timer),
        }
    }

    /// In order, with those that they lead to.
    #[inline(always)]
    fn hand_on_notices(&mut self) {
        let mut next = 0;
        while let Some(notice) = self.site.cx.notices.get(next) {
            match *notice {
                Notice::Envelope(rank, id) => self.mpi.envelope_arrived(&mut self.site, rank, id),
                Notice::Completed(rank, request) => self.mpi.completed(&mut self.site, rank, request),
                rare => self.hand_on(rare),
            }
            next += 1;
        }
        self.site.cx.notices.clear();
    }

    #[inline(never)]
    fn hand_on(&mut self, notice: Notice) {
        let Self { site, mpi, launcher, .. } = self;
        match notice {
            Notice::Envelope(..) | Notice::Completed(..) => {}
            Notice::Error(rank, cause) => mpi.error(site, rank, cause),
            Notice::Spawned(rank) => mpi.spawned(site, rank, Launcher::inherited_descriptors(site, rank)),
            Notice::Stopped(rank) => launcher.stopped(site, rank),
            Notice::Continued(rank) => mpi.continued(site, rank),
            Notice::Dying(rank) => mpi.dying(site, rank),
            Notice::Dead(rank) => {
                mpi.engine.transports.close_sockets(site, rank);
                launcher.dead(site, rank);
            }
            Notice::Delivered(transmission) => match transmission.stream.ranks() {
                Some(pair) => mpi.engine.transports.arrive_late(site, &transmission, pair),
                None => launcher.deliver(site, transmission),
            },
            Notice::Dialed(stream, answer) => match stream.ranks() {
                Some(_) => mpi.engine.transports.dialed(site, stream, answer),
                None => launcher.dialed(site, stream, answer),
            },
            Notice::GaveUp(stream, cause) => match stream.ranks() {
                Some(_) => mpi.engine.transports.gave_up(site, stream, cause),
                None => launcher.gave_up(site, stream, cause),
            },
            Notice::Reset(node, network, cause) => {
                mpi.engine.transports.reset(site, node, network, cause);
                launcher.reset(site, node, network, cause);
            }
            Notice::FabricChanged => {
                site.fabric.unpark(&mut site.cx);
                mpi.engine.transports.fabric_changed(site);
                launcher.fabric_changed(site);
            }
            Notice::Output(rank, words) => launcher.write_output(site, rank, words),
            Notice::Pmi(rank, pmi) => {
                launcher.give_proxy(site, site.os.node(rank), launcher::Input::Pmi(rank, pmi))
            }
            Notice::FenceReleased(node) => mpi.fence_released(site, node),
            Notice::BarrierPassed => mpi.barrier_passed(site),
            Notice::Declared(rank, cause) if !mpi.is_declared(rank) => mpi.declared(site, rank, cause),
            Notice::Declared(..) => {}
        }
    }
}

/// Asked beforehand, because an allocation that fails ends the process.
pub(crate) fn can_allocate(size: Bytes) -> bool {
    size <= SURE_TO_FIT || Vec::<u8>::new().try_reserve_exact(size.0 as usize).is_ok()
}
