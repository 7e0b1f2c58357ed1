//! The connection between the launcher and a proxy: what crosses it, and how each side learns that it is lost.

use rankfall_sim::{CauseId, Span};

use super::{Input, Launcher, LauncherState, ProxyState, Standing};
use crate::NodeId;
use crate::event::{Cargo, Chore, Endpoint, Event, Order, Parcel, Report, Stream};
use crate::fabric::{Arrival, Backoff};
use crate::happening::{Happening, LaunchFailure, Loss};
use crate::site::Site;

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
        site.fabric.signal(&mut site.cx, stream, Cargo::ToLauncher(report));
    }

    /// To every node that it has not closed.
    pub(super) fn order(&mut self, site: &mut Site, order: Order) {
        for (node, _) in self.proxies.entries().filter(|(_, proxy)| proxy.standing != Standing::Closed) {
            let stream = downward(site, node);
            site.fabric.signal(&mut site.cx, stream, Cargo::ToProxy(order));
        }
    }

    pub fn arrive(&mut self, site: &mut Site, parcel: Parcel) {
        let settings = &site.cx.profile.launcher;
        let backoff = match settings.reconnects {
            true => Backoff::steady(Span::secs(1), settings.lease.max(Span::secs(30)) * 2),
            false => Backoff::tcp(site.cx.spec.cluster.tcp),
        };
        match site.fabric.arrive(&mut site.cx, parcel) {
            Arrival::Delivered => self.unload(site, parcel),
            Arrival::Held => {}
            Arrival::Lost(cause) => site.fabric.stall(&mut site.cx, parcel, cause, backoff, false),
        }
    }

    pub fn unload(&mut self, site: &mut Site, parcel: Parcel) {
        let node = far_end(site, parcel.stream);
        let proxy = &self.proxies[node];
        match (parcel.cargo, proxy.trouble.filter(|_| proxy.state == ProxyState::Gone)) {
            (Cargo::ToLauncher(report), _) => self.hear(site, node, report),
            // The kernel of a node that has rebooted answers with a reset.
            (Cargo::ToProxy(_), Some(cause)) => self.report(site, node, Report::Hangup(cause)),
            (Cargo::ToProxy(order), None) => self.feed(site, node, Input::Order(order)),
            _ => {}
        }
    }

    pub fn gave_up(&mut self, site: &mut Site, stream: Stream, cause: CauseId) {
        let node = far_end(site, stream);
        if site.cx.profile.launcher.heartbeats {
            self.sever(site, node, cause);
        } else if stream.from == Endpoint::LAUNCHER {
            self.lose_proxy(site, node, Loss::Silence, cause);
        } else {
            self.feed(site, node, Input::Order(Order::Hangup(cause)));
        }
    }

    /// A node's open connections are reset. On the first node, those are every other node's.
    pub fn reset(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        if site.cx.profile.launcher.reconnects {
            return;
        }
        let far_ends = if node == NodeId::HEAD { 1..site.cx.spec.busy_nodes() } else { node.0..node.0 + 1 };
        for far in far_ends.map(NodeId) {
            if self.proxies[far].state.is_connected() {
                self.feed(site, far, Input::Order(Order::Hangup(cause)));
                self.lose_proxy(site, far, Loss::Hangup, cause);
            }
        }
    }

    /// Nobody is told.
    pub fn lose_node(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        let state = self.proxies[node].state;
        if state != ProxyState::Unstarted && !state.is_over() {
            self.proxies[node].trouble = Some(cause);
            self.shift_proxy(site, node, ProxyState::Gone);
        }
        if node == NodeId::HEAD && self.ending.is_none() {
            self.shift(site, LauncherState::Lost);
            self.ending = Some(super::Ending { time: site.cx.now(), status: None, cause });
        }
    }

    /// Something has changed that may silence a node, or let it speak again.
    pub fn review(&mut self, site: &mut Site) {
        if site.cx.profile.launcher.lease > Span::ZERO {
            self.proxies.ids().for_each(|node| self.watch(site, node));
        }
    }

    /// Heartbeats and keepalives are not events: a lease runs while one would not get through.
    pub(super) fn watch(&mut self, site: &mut Site, node: NodeId) {
        let lease = site.cx.profile.launcher.lease;
        if lease == Span::ZERO || self.silence(site, node).is_none() {
            self.proxies[node].silent_since = None;
        } else if self.proxies[node].silent_since.is_none() {
            self.proxies[node].silent_since = Some(site.cx.now());
            site.cx.after(lease, Event::Chore(node, Chore::CheckLease));
        }
    }

    fn silence(&mut self, site: &mut Site, node: NodeId) -> Option<CauseId> {
        let (proxy, heartbeats) = (&self.proxies[node], site.cx.profile.launcher.heartbeats);
        if !heartbeats && proxy.standing == Standing::Awaited {
            return None;
        }
        let stream = upward(site, node);
        let launcher_lost = self.ending.filter(|ending| ending.status.is_none());
        (proxy.trouble)
            .or(launcher_lost.map(|ending| ending.cause))
            .or(self.stop_of(node).filter(|_| heartbeats))
            .or_else(|| site.fabric.lasting_obstacle(&mut site.cx, stream).map(|obstacle| obstacle.cause))
    }

    pub(super) fn check_lease(&mut self, site: &mut Site, node: NodeId) {
        let (lease, now) = (site.cx.profile.launcher.lease, site.cx.now());
        if self.proxies[node].silent_since.is_some_and(|since| since + lease <= now)
            && let Some(cause) = self.silence(site, node)
        {
            self.sever(site, node, cause);
        }
    }

    /// Both sides give the other up.
    fn sever(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        if self.proxies[node].standing == Standing::Awaited {
            return self.fail_launch(site, node, LaunchFailure::Silent, cause);
        }
        let is_stopped = self.stop_of(node).is_some();
        if is_stopped && site.cx.profile.launcher.heartbeats && self.proxies[node].state.is_connected() {
            let lost = site.cx.record(cause, Happening::LauncherLost { node });
            self.kill_ranks(site, node, lost);
        }
        self.feed(site, node, Input::Order(Order::Hangup(cause)));
        self.lose_proxy(site, node, Loss::Silence, cause);
    }
}
