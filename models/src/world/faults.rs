//! When each fault fires, and when it heals.

use rankfall_sim::Purpose;

use super::World;
use crate::context::Place;
use crate::event::Event;
use crate::faults::Trigger;
use crate::happening::Happening;
use crate::spec::Point;
use crate::{FaultId, Observation};

const MOMENT: Purpose = Purpose::named("fault time");
const DELAY: Purpose = Purpose::named("fault delay");
const DURATION: Purpose = Purpose::named("fault duration");

impl World<'_> {
    pub(super) fn arm_faults(&mut self) {
        let cx = &mut self.site.cx;
        for (fault, id) in self.faults.iter().zip((0..).map(FaultId)) {
            let delay = fault.draw(cx.random, fault.delay, DELAY);
            match fault.trigger {
                Trigger::BeforeLaunch => cx.schedule_fault(id, delay),
                Trigger::At(time) => cx.schedule_fault(id, fault.draw(cx.random, time, MOMENT) + delay),
                Trigger::Step(step) => cx.watch(fault.rank, Place::Step(step), 1, id, delay),
                Trigger::On { point, nth } => {
                    cx.watch(fault.rank, Place::Point(point), nth.max(1), id, delay)
                }
                Trigger::Call { function, nth } => {
                    let is_init = function.starts_with("MPI_Init") && function != "MPI_Initialized";
                    let place = if is_init { Place::Point(Point::InInit) } else { Place::Function(function) };
                    cx.watch(fault.rank, place, nth.max(1), id, delay);
                    self.mpi.attend_to_functions();
                }
                Trigger::Writing { .. } => {
                    cx.watch(fault.rank, Place::Function(Trigger::WRITE), 1, id, delay);
                    self.mpi.attend_to_functions();
                }
                Trigger::Never => {}
            }
        }
    }

    pub(super) fn fire(&mut self, id: FaultId) {
        let cx = &mut self.site.cx;
        cx.fault_due = false;
        if self.launcher.ending.is_some_and(|ending| ending.status.is_some()) {
            return;
        }
        let (fault, cause) = (&self.faults[id.0 as usize], cx.record(None, Happening::Fault(id)));
        let heals = fault.lasts.map(|lasts| cx.now() + fault.draw(cx.random, lasts, DURATION));
        heals.into_iter().for_each(|time| cx.schedule(time, Event::Heal(cause)));
        cx.observe(Observation::Fired { fault: id, heals });
        fault.inject(&mut self.site, &mut self.launcher, cause);
    }
}
