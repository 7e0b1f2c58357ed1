//! How long a node may be silent. Heartbeats and keepalives are not events: whenever the odds of losing one
//! change, the moment at which the lease would run out is worked out, and one timer is set for it.

use rankfall_sim::{CauseId, Purpose, Random, Span, Time};

use super::channel::upward;
use super::{Launcher, NodeStatus};
use crate::event::{Event, LauncherTimer, Order};
use crate::happening::{Happening, LaunchFailure, Loss};
use crate::site::Site;
use crate::{NodeId, Odds};

/// So many in a row must be lost, each by itself: none is sent again. Assumed.
const HEARTBEATS_PER_LEASE: u64 = 45;
/// How far ahead a run of lost heartbeats is looked for.
const MOST_LEASES: u64 = 100_000;
const HEARTBEAT: Purpose = Purpose::named("heartbeat");

/// Those of one node, sent at every multiple of their period.
#[derive(Clone, Copy)]
struct Heartbeats {
    random: Random,
    node: NodeId,
    lease: Span,
}

impl Heartbeats {
    /// The last that arrives after `from` and by `to`.
    fn last_heard(self, from: Time, to: Time, loss: Odds) -> Option<Time> {
        let period = (self.lease.0 / HEARTBEATS_PER_LEASE).max(1);
        let count = |time: Time| (time - Time::LAUNCH).0 / period;
        let arrives = |&beat: &u64| {
            self.random.below(Odds::CERTAIN.0.into(), HEARTBEAT, self.node.into(), beat) >= loss.0.into()
        };
        let mut beats = (count(from) + 1..=count(to)).rev().take(2 * HEARTBEATS_PER_LEASE as usize);
        beats.find(arrives).map(|beat| Time::LAUNCH + Span(beat * period))
    }
}

/// Of a node whose heartbeats are being lost.
pub(super) struct Lease {
    renewed: Time,
    loss: Odds,
    /// Since when the loss has been what it is.
    since: Time,
    expires: Option<Time>,
}

impl Lease {
    fn new(now: Time) -> Self {
        Self { renewed: now, loss: Odds::NEVER, since: now, expires: None }
    }

    /// Gives the moment at which it now runs out. Under a partial loss that is never after `horizon`, since a
    /// timer beyond the end of the run would hide a hang.
    fn change_loss(&mut self, beats: Heartbeats, now: Time, loss: Odds, horizon: Time) -> Option<Time> {
        self.renewed = beats.last_heard(self.since, now, self.loss).unwrap_or(self.renewed);
        (self.loss, self.since, self.expires) = (loss, now, None);
        let mut renewed = self.renewed;
        for _ in 0..MOST_LEASES {
            let due = (renewed + beats.lease).max(now);
            if loss < Odds::CERTAIN && due > horizon {
                break;
            }
            match beats.last_heard(renewed.max(now), due, loss) {
                Some(heard) if heard > now + beats.lease && is_negligible(loss) => break,
                Some(heard) => renewed = heard,
                None => {
                    self.expires = Some(due);
                    break;
                }
            }
        }
        self.expires
    }
}

/// Whether the odds of losing a whole lease's heartbeats are under 2^-45.
fn is_negligible(loss: Odds) -> bool {
    loss.0 <= Odds::CERTAIN.0 / 2
}

impl Launcher {
    /// Paths have changed, which may silence some nodes or let them speak again.
    pub fn fabric_changed(&mut self, site: &mut Site) {
        let nodes = site.fabric.take_changed(site.cx.spec.cluster.control_network());
        let settings = &site.cx.profile.launcher;
        if settings.lease == Span::ZERO && !settings.reconnects {
            return;
        }
        let all = nodes.contains(NodeId::HEAD).then(|| self.proxies.ids());
        let busy = site.cx.spec.busy_nodes();
        let some = all.is_none().then(|| nodes.iter().take_while(|node| node.0 < busy));
        for node in all.into_iter().flatten().chain(some.into_iter().flatten()) {
            self.unpark(site, node);
            self.update_lease(site, node);
        }
    }

    pub(super) fn update_lease(&mut self, site: &mut Site, node: NodeId) {
        let length = site.cx.profile.launcher.lease;
        if length == Span::ZERO {
            return;
        }
        let Some((loss, _)) = self.heartbeat_loss(site, node) else {
            self.leases.remove(&node);
            return;
        };
        let cx = &mut site.cx;
        let lease = self.leases.entry(node).or_insert(Lease::new(cx.now()));
        let beats = Heartbeats { random: cx.random, node, lease: length };
        if lease.loss != loss
            && let Some(due) = lease.change_loss(beats, cx.now(), loss, Time::LAUNCH + cx.spec.time_limit.low)
        {
            cx.schedule(due, Event::Launcher(node, LauncherTimer::CheckLease));
        }
    }

    /// The odds that a heartbeat is lost now, and why. A keepalive is TCP's, which outlasts a partial loss and
    /// needs no running proxy.
    fn heartbeat_loss(&mut self, site: &mut Site, node: NodeId) -> Option<(Odds, CauseId)> {
        let (proxy, heartbeats) = (&self.proxies[node], site.cx.profile.launcher.heartbeats);
        if !heartbeats && proxy.status == NodeStatus::Awaited {
            return None;
        }
        let launcher_lost = self.ending.filter(|ending| ending.status.is_none());
        let unsent = (proxy.error)
            .or(launcher_lost.map(|ending| ending.cause))
            .or(self.stop_of(node).filter(|_| heartbeats))
            .or(self.outages.get(&node).map(|outage| outage.cause));
        let stream = upward(site, node);
        unsent.map(|cause| (Odds::CERTAIN, cause)).or_else(|| {
            site.fabric.loss(&mut site.cx, stream).filter(|&(loss, _)| heartbeats || loss == Odds::CERTAIN)
        })
    }

    pub(super) fn check_lease(&mut self, site: &mut Site, node: NodeId) {
        if self.leases.get(&node).is_some_and(|lease| lease.expires == Some(site.cx.now()))
            && let Some((_, cause)) = self.heartbeat_loss(site, node)
        {
            self.expire(site, node, cause);
        }
    }

    /// Both sides give the other up.
    pub(super) fn expire(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        if self.proxies[node].status == NodeStatus::Awaited {
            return self.fail_launch(site, node, LaunchFailure::Silent, cause);
        }
        let is_stopped = self.stop_of(node).is_some();
        if is_stopped && site.cx.profile.launcher.heartbeats && self.proxies[node].state.is_connected() {
            let lost = site.cx.record(cause, Happening::LauncherLost { node });
            self.kill_ranks(site, node, lost);
        }
        self.give_proxy(site, node, super::Input::Order(Order::Hangup(cause)));
        self.lose_proxy(site, node, Loss::Silence, cause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Span = Span::secs(45);

    fn at(secs: u64) -> Time {
        Time::LAUNCH + Span::secs(secs)
    }

    fn beats(seed: u64) -> Heartbeats {
        Heartbeats { random: Random::new(seed), node: NodeId(1), lease: LEASE }
    }

    fn percent(percent: u32) -> Odds {
        Odds(Odds::CERTAIN.0 / 100 * percent)
    }

    #[test]
    fn silence_runs_it_out_after_one_lease_even_past_the_horizon() {
        assert_eq!(Lease::new(at(10)).change_loss(beats(1), at(10), Odds::CERTAIN, at(20)), Some(at(55)));
    }

    #[test]
    fn it_runs_out_when_a_count_of_every_heartbeat_says_so() {
        let mut expired = 0;
        for (seed, loss) in (0..20).flat_map(|seed| [10, 60, 90, 99].map(|loss| (seed, percent(loss)))) {
            let mut heard = 0;
            let counted = (1..=2_000).find(|&second| {
                heard = beats(seed).last_heard(at(second - 1), at(second), loss).map_or(heard, |_| second);
                second - heard == 45
            });
            assert_eq!(Lease::new(at(0)).change_loss(beats(seed), at(0), loss, at(2_000)), counted.map(at));
            expired += usize::from(counted.is_some());
        }
        assert!((30..=40).contains(&expired), "{expired}");
    }

    #[test]
    fn heartbeats_that_got_through_a_partial_loss_have_renewed_it() {
        let mut lease = Lease::new(at(0));
        assert_eq!(lease.change_loss(beats(1), at(0), percent(10), Time::NEVER), None);
        let expires = lease.change_loss(beats(1), at(100), Odds::CERTAIN, Time::NEVER);
        assert!(expires.is_some_and(|time| (at(140)..=at(145)).contains(&time)), "{expires:?}");
    }
}
