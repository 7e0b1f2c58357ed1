//! Faults fire and heal. Each changes the state of a layer, and healing undoes whatever it changed.

use rankfall_sim::{CauseId, Delay, Purpose, Random, Span};

use super::World;
use crate::context::Place;
use crate::event::Event;
use crate::fabric::{Defect, Impairment};
use crate::happening::Happening;
use crate::os::{Hole, Setting};
use crate::site::Site;
use crate::spec::{Effect, Fault, Signal, Trigger};
use crate::{FaultId, NodeId, NodeSet, Observation};

const MOMENT: Purpose = Purpose::named("fault time");
const DELAY: Purpose = Purpose::named("fault delay");
const DURATION: Purpose = Purpose::named("fault duration");
const ADDED_LATENCY: Purpose = Purpose::named("added latency");

/// Keyed by what the fault is and not by its place in the list, so that taking another away does not move it.
fn draw(random: Random, fault: &Fault, delay: Delay, purpose: Purpose) -> Span {
    let target = u64::from(fault.rank) << 32 | fault.node.map_or(0, |node| u64::from(node) + 1);
    random.span(delay, purpose, target, fault.effect.kind() as u64)
}

impl World<'_> {
    pub(super) fn arm_faults(&mut self) {
        let cx = &mut self.site.cx;
        for (fault, id) in self.faults.iter().zip((0..).map(FaultId)) {
            let delay = draw(cx.random, fault, fault.delay, DELAY);
            match fault.trigger {
                Trigger::BeforeLaunch => cx.schedule_fault(id, delay),
                Trigger::At(time) => cx.schedule_fault(id, draw(cx.random, fault, time, MOMENT) + delay),
                Trigger::Step(step) => cx.watch(fault.rank, Place::Step(step), 1, id, delay),
                Trigger::On { point, nth } => {
                    cx.watch(fault.rank, Place::Point(point), nth.max(1), id, delay)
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
        let heals = fault.lasts.map(|lasts| cx.now() + draw(cx.random, fault, lasts, DURATION));
        heals.into_iter().for_each(|time| cx.queue.push(time, Event::Heal(cause)));
        cx.observe(Observation::Fired { fault: id, heals });
        self.inject(fault, cause);
    }

    fn inject(&mut self, fault: &Fault, cause: CauseId) {
        let Self { site, mpi, launcher, .. } = self;
        let Site { cx, os, fabric } = site;
        let (rank, last) = (fault.rank, NodeId(cx.spec.busy_nodes() - 1));
        let nodes =
            &NodeSet::from_ranges([fault.node.map_or((NodeId(0), last), |node| (node, node.min(last)))]);
        match fault.effect {
            Effect::Kill(signal) => os.kill(cx, rank, signal, cause),
            Effect::Unmap { step, peer, offset } => os.unmap(Hole { rank, step, peer, offset, cause }),
            Effect::CmaDenied => os.configure(nodes, Setting::PtraceDenied, cause),
            Effect::Isolated => os.configure(nodes, Setting::PrivateNamespaces, cause),
            Effect::LaunchRefused => os.configure(nodes, Setting::LoginRefused, cause),
            Effect::UnknownHost => os.configure(nodes, Setting::Unresolvable, cause),
            Effect::PmiMismatch => os.configure(nodes, Setting::ForeignPmi, cause),
            Effect::Limit(limits) => os.set_limits(cx, nodes, limits, cause),
            Effect::Env(ref variables) => os.export(nodes, variables, cause),
            Effect::DriverMismatch(on) => fabric.add_defect(cx, on, nodes, Defect::BadDriver, cause),
            Effect::WrongSubnet(on) => fabric.add_defect(cx, on, nodes, Defect::OtherSubnet, cause),
            Effect::DuplicateAddress(on) => fabric.add_defect(cx, on, nodes, Defect::DuplicateAddress, cause),
            Effect::StrayInterface { ref name } => fabric.add_bridge(cx, nodes, name, cause),
            Effect::Mtu(on, mtu) => fabric.add_defect(cx, on, nodes, Defect::Mtu(mtu), cause),
            Effect::Firewall(on, action) => fabric.add_defect(cx, on, nodes, Defect::Firewall(action), cause),
            Effect::LinkDown(on) => fabric.add_defect(cx, on, nodes, Defect::NoCarrier, cause),
            Effect::SwitchDown(on, ref part) => fabric.take_down(cx, on, part, cause),
            Effect::Partition(on, ref part) => fabric.partition(cx, on, part, cause),
            Effect::LinkDegraded(on, ref part, by) => {
                let added_latency = draw(cx.random, fault, by.latency, ADDED_LATENCY);
                fabric.impair(
                    cx,
                    on,
                    part,
                    Impairment { loss: by.loss, bandwidth: by.bandwidth, added_latency },
                    cause,
                );
            }
            Effect::ConnectionReset(network) => {
                for node in nodes.iter() {
                    mpi.transports.reset(site, node, network, cause);
                    if network == site.cx.spec.cluster.control_network() {
                        launcher.reset(site, node, cause);
                    }
                }
            }
            Effect::NodeDown => {
                for node in nodes.iter() {
                    site.os.lose_node(&mut site.cx, node, cause);
                    launcher.lose_node(site, node, cause);
                }
                for network in site.cx.spec.cluster.networks.ids() {
                    site.fabric.add_defect(&mut site.cx, network, nodes, Defect::NoPower, cause);
                }
            }
            Effect::ProxyKill(signal) => launcher.signal_proxies(site, nodes, signal, cause),
            Effect::ProxyStall => launcher.signal_proxies(site, nodes, Signal::Stop, cause),
        }
    }

    pub(super) fn heal(&mut self, cause: CauseId) {
        let Site { cx, os, fabric } = &mut self.site;
        os.undo(cx, cause);
        fabric.undo(cx, cause);
        self.launcher.undo(&mut self.site, cause);
    }
}
