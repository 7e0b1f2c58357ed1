//! Faults fire and heal. Most only join the active list, where whatever they touch will meet them.

use rankfall_sim::{CauseId, Purpose, Span};

use super::World;
use crate::context::Active;
use crate::event::Event;
use crate::happening::{Happening, Killer};
use crate::os::Hole;
use crate::spec::{Effect, Fault, Trigger};
use crate::{FaultId, NodeId, Observation};

const MOMENT: Purpose = Purpose::named("fault time");
const DURATION: Purpose = Purpose::named("fault duration");

impl<'m> World<'m> {
    pub(super) fn arm_faults(&mut self) {
        let cx = &mut self.site.cx;
        for (fault, id) in cx.plan.iter().zip(0..) {
            match fault.trigger {
                Trigger::BeforeLaunch => cx.arm(FaultId(id), Span::ZERO),
                Trigger::At(time) => cx.arm(FaultId(id), cx.draw_for(fault, time, MOMENT)),
                Trigger::Step(_) | Trigger::On { .. } | Trigger::Never => {}
            }
        }
    }

    pub(super) fn fire(&mut self, id: FaultId) {
        let cx = &mut self.site.cx;
        cx.fault_due = false;
        if self.launcher.ending.is_some_and(|ending| ending.status.is_some()) {
            return;
        }
        let (fault, cause) = (&cx.plan[id.0 as usize], cx.record(None, Happening::Fault(id)));
        let heals = fault.lasts.map(|lasts| cx.now() + cx.draw_for(fault, lasts, DURATION));
        heals.into_iter().for_each(|time| cx.queue.push(time, Event::Heal(id)));
        cx.observe(Observation::Fired { fault: id, heals });
        cx.active.push(Active { id, fault, cause });

        let (rank, os) = (fault.rank, &mut self.site.os);
        match fault.effect {
            Effect::Kill(signal) => os.signal(cx, rank, signal, Killer::Outside, cause),
            Effect::Unmap { step, peer, offset } => os.unmap(Hole { rank, step, peer, offset, cause }),
            _ => self.nodes_of(fault).for_each(|node| self.strike(node, &fault.effect, cause)),
        }
        self.announce(fault);
    }

    fn strike(&mut self, node: NodeId, effect: &Effect, cause: CauseId) {
        let Self { site, mpi, launcher, .. } = self;
        match *effect {
            Effect::Limit(_) => {
                if let Some(rank) = site.cx.spec.ranks_on(node).find(|&rank| site.os.is_alive(rank)) {
                    site.os.enforce_memory(&mut site.cx, node, rank);
                }
            }
            Effect::ConnectionReset(network) => {
                mpi.transports.reset(site, node, network, cause);
                if network == site.cx.spec.cluster.control_network() {
                    launcher.reset(site, node, cause);
                }
            }
            Effect::NodeDown => {
                site.os.lose_node(&mut site.cx, node, cause);
                launcher.lose_node(site, node, cause);
            }
            Effect::ProxyKill(signal) if !effect.stops_proxy() => {
                launcher.kill_proxy(site, node, signal, cause)
            }
            _ => {}
        }
    }

    pub(super) fn heal(&mut self, id: FaultId) {
        let (cx, os) = (&mut self.site.cx, &mut self.site.os);
        let Some(Active { fault, cause, .. }) = cx.active.extract_if(.., |active| active.id == id).next()
        else {
            return;
        };
        match fault.effect {
            Effect::Kill(_) => os.resume(cx, fault.rank, cause),
            Effect::Unmap { .. } => os.remap(cause),
            _ => self.nodes_of(fault).for_each(|node| self.launcher.resume(&mut self.site, node)),
        }
        self.announce(fault);
    }

    fn announce(&mut self, fault: &Fault) {
        if fault.effect.breaks_paths() {
            self.site.fabric.changed(&mut self.site.cx, fault);
        } else if fault.effect.stops_proxy() {
            self.launcher.review(&mut self.site);
        }
    }

    fn nodes_of(&self, fault: &'m Fault) -> impl Iterator<Item = NodeId> + use<'m> {
        self.site.cx.spec.nodes_in_use().filter(|&node| fault.covers(node))
    }
}
