//! The connection between the launcher and a proxy: what crosses it, and how each side learns that it is lost.

use rankfall_sim::{CauseId, Span};

use super::{Input, Launcher, LauncherState, NodeStatus, ProxyState};
use crate::event::{Body, Endpoint, Order, Report, Stream, Transmission};
use crate::fabric::{Arrival, Backoff};
use crate::happening::Loss;
use crate::site::Site;
use crate::{NetworkId, NodeId};

pub(super) fn downward(site: &Site, node: NodeId) -> Stream {
    let network = site.cx.spec.cluster.control_network();
    Stream { from: Endpoint::LAUNCHER, to: Endpoint::proxy(node), network }
}

pub(super) fn upward(site: &Site, node: NodeId) -> Stream {
    downward(site, node).reversed()
}

/// The proxy's node.
pub(super) fn far_end(site: &Site, stream: Stream) -> NodeId {
    let (from, to) = stream.nodes(site.cx.spec);
    from.max(to)
}

impl Launcher {
    pub(super) fn report(&mut self, site: &mut Site, node: NodeId, report: Report) {
        let stream = upward(site, node);
        self.send(site, node, stream, Body::ToLauncher(report));
    }

    fn send(&mut self, site: &mut Site, node: NodeId, stream: Stream, body: Body) {
        match self.outages.get_mut(&node) {
            Some(outage) => outage.unsent.push((stream, body)),
            None => site.fabric.signal(&mut site.cx, stream, body),
        }
    }

    /// To every node that it has not closed.
    pub(super) fn order(&mut self, site: &mut Site, order: Order) {
        for node in self.proxies.ids() {
            if self.proxies[node].status != NodeStatus::Closed {
                self.send(site, node, downward(site, node), Body::ToProxy(order));
            }
        }
    }

    pub fn arrive(&mut self, site: &mut Site, transmission: Transmission) {
        // A dial takes longer than a transmission, so all that was in flight at a reset comes before the outage ends.
        if let Some(outage) = self.outages.get_mut(&far_end(site, transmission.stream)) {
            return outage.lost.push((transmission.stream, transmission.body));
        }
        let settings = &site.cx.profile.launcher;
        let backoff = match settings.reconnects {
            true => Backoff::steady(Span::secs(1), settings.lease.max(Span::secs(30)) * 2),
            false => Backoff::tcp(site.cx.spec.cluster.tcp),
        };
        match site.fabric.arrive(&mut site.cx, &transmission) {
            Arrival::Delivered => self.deliver(site, transmission),
            Arrival::Held => {}
            Arrival::Lost(cause) => site.fabric.stall(&mut site.cx, transmission, cause, backoff, false),
        }
    }

    pub fn deliver(&mut self, site: &mut Site, transmission: Transmission) {
        let node = far_end(site, transmission.stream);
        let proxy = &self.proxies[node];
        match (
            transmission.body,
            proxy.error.filter(|_| proxy.state == ProxyState::Gone && !proxy.is_outlived),
        ) {
            (Body::ToLauncher(report), _) => self.handle_report(site, node, report),
            // The kernel of a node that has rebooted answers with a reset.
            (Body::ToProxy(_), Some(cause)) => self.report(site, node, Report::Hangup(cause)),
            (Body::ToProxy(order), None) => self.give_proxy(site, node, Input::Order(order)),
            _ => {}
        }
    }

    pub fn gave_up(&mut self, site: &mut Site, stream: Stream, cause: CauseId) {
        let node = far_end(site, stream);
        if site.cx.profile.launcher.heartbeats {
            self.expire(site, node, cause);
        } else if stream.from == Endpoint::LAUNCHER {
            self.lose_proxy(site, node, Loss::Silence, cause);
        } else {
            self.give_proxy(site, node, Input::Order(Order::Hangup(cause)));
        }
    }

    /// A node's open connections are reset. On the first node, those are every other node's.
    pub fn reset(&mut self, site: &mut Site, node: NodeId, network: NetworkId, cause: CauseId) {
        if network != site.cx.spec.cluster.control_network() {
            return;
        }
        let far_ends = if node == NodeId::HEAD { 1..site.cx.spec.busy_nodes() } else { node.0..node.0 + 1 };
        for far in far_ends.map(NodeId) {
            if site.cx.profile.launcher.reconnects {
                self.begin_outage(site, far, cause);
            } else if self.proxies[far].state.is_connected() {
                self.give_proxy(site, far, Input::Order(Order::Hangup(cause)));
                self.lose_proxy(site, far, Loss::Hangup, cause);
            }
        }
    }

    /// Nobody is told.
    pub fn lose_node(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        self.await_reply(site, node);
        let state = self.proxies[node].state;
        self.proxies[node].is_outlived = false;
        if state != ProxyState::Unstarted && !state.is_over() {
            self.proxies[node].error = Some(cause);
            self.shift_proxy(site, node, ProxyState::Gone);
        }
        if node == NodeId::HEAD && self.ending.is_none() {
            self.shift(site, LauncherState::Lost);
            self.ending = Some(super::Ending { time: site.cx.now(), status: None, cause });
        }
    }
}
