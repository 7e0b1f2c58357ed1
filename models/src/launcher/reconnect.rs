//! A launcher that `reconnects`: a connect that fails is tried again, and a proxy whose connection is reset dials
//! anew. Each side then sends again what the other has not had, in order. The lease runs all the while.

use rankfall_sim::{CauseId, Span};

use super::channel::{downward, far_end, upward};
use super::{Input, Launcher, NodeStatus, ProxyState};
use crate::event::{Body, Event, LauncherTimer, Refusal, Stream};
use crate::fabric::Defect;
use crate::site::Site;
use crate::spec::FirewallAction;
use crate::{NodeId, Odds, Vocabulary};

/// From one connect to the next. Assumed.
const PAUSE: Span = Span::secs(1);

/// A connection that has been reset, and is not open again yet.
pub(super) struct Outage {
    pub cause: CauseId,
    /// What was on its way, and what has been written since.
    pub lost: Vec<(Stream, Body)>,
    pub unsent: Vec<(Stream, Body)>,
}

impl Launcher {
    /// A proxy that is done stays until the launcher has heard so.
    pub(super) fn begin_outage(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        let proxy = &self.proxies[node];
        let is_open = proxy.state.is_connected() || proxy.state == ProxyState::Done;
        if !is_open || proxy.status == NodeStatus::Closed || self.outages.contains_key(&node) {
            return;
        }
        let streams = [upward(site, node), downward(site, node)];
        let stalled = streams.into_iter().flat_map(|stream| site.fabric.abort(&mut site.cx, stream));
        let lost = stalled.map(|transmission| (transmission.stream, transmission.body)).collect();
        self.outages.insert(node, Outage { cause, lost, unsent: Vec::new() });
        self.update_lease(site, node);
        self.give_proxy(site, node, Input::Timer(LauncherTimer::CallBack));
    }

    pub(super) fn redialed(&mut self, site: &mut Site, node: NodeId, answer: Result<(), Refusal>) {
        if self.proxies[node].state == ProxyState::Gone || self.proxies[node].status == NodeStatus::Closed {
            return;
        }
        self.proxies[node].error = answer.err().map(|refusal| refusal.cause);
        match answer {
            Err(_) => self.retry(site, upward(site, node), LauncherTimer::CallBack),
            Ok(()) => {
                let outage = self.outages.remove(&node).into_iter();
                for (stream, body) in outage.flat_map(|outage| outage.lost.into_iter().chain(outage.unsent)) {
                    site.fabric.signal(&mut site.cx, stream, body);
                }
            }
        }
        self.update_lease(site, node);
    }

    /// Only a packet that was lost by chance is worth another try soon. Otherwise the connect would fail in the
    /// same way until a path changes, so it parks.
    pub(super) fn retry(&mut self, site: &mut Site, stream: Stream, timer: LauncherTimer) {
        let node = far_end(site, stream);
        let is_lossy = site.fabric.loss(&mut site.cx, stream).is_some_and(|(loss, _)| loss < Odds::CERTAIN);
        let (_, to) = stream.nodes(site.cx.spec);
        let is_filtered =
            |&action| site.fabric.defect(to, stream.network, Defect::Firewall(action)).is_some();
        if is_lossy && !FirewallAction::ALL.iter().any(is_filtered) {
            site.cx.after(PAUSE, Event::Launcher(node, timer));
        } else {
            self.parked.insert(node, timer);
        }
    }

    pub(super) fn unpark(&mut self, site: &mut Site, node: NodeId) {
        if let Some(timer) = self.parked.remove(&node) {
            site.cx.after(PAUSE, Event::Launcher(node, timer));
        }
    }
}
