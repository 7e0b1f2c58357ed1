//! A node's proxy: it starts ranks, serves their PMI, reaps them, and kills them one at a time.

use rankfall_sim::{CauseId, Purpose};

use super::channel::upward;
use super::{Input, Launcher, ProxyState};
use crate::event::{Event, LauncherTimer, Notice, Order, Pmi, Report};
use crate::happening::{Happening, Killer, LaunchFailure, Trouble};
use crate::os::Setting;
use crate::planted::Bug;
use crate::profile::OnTerm;
use crate::site::Site;
use crate::spec::{ErrorMode, Signal};
use crate::{End, NodeId, NodeSet, Rank, Resource};

const REAP: Purpose = Purpose::named("reap");
const GAP: Purpose = Purpose::named("gap between kills");
/// Past this many nodes, launchers branch, so no shell inherits from more of them. Assumed.
const BRANCHING: u32 = 16;

impl Launcher {
    pub fn inherited_descriptors(site: &Site, rank: Rank) -> u64 {
        let (settings, node) = (&site.cx.profile.launcher, site.os.node(rank));
        let low = settings.inherited
            + settings.leaked_per_node * u64::from(node.0 % BRANCHING)
            + settings.leaked_by_shell * u64::from(node != NodeId::HEAD)
            + settings.kept_for_input * u64::from(rank == Rank(0));
        let scattered = settings.leaked_per_rank * u64::from(site.cx.spec.local_index(rank));
        // Those of earlier ranks take every other number, and one above the limit takes no place below it.
        let limit = site.os.limit(&site.cx, rank, Resource::Descriptors).unwrap_or(u64::MAX);
        (low + scattered.min(limit.saturating_sub(low + 2) / 2)).min(limit)
    }

    /// An orphan that has yet to give up has nobody to read its output. A failed connect is told through PMI instead.
    pub fn write_output(&mut self, site: &mut Site, rank: Rank, words: CauseId) {
        let (node, what) = (site.os.node(rank), &site.cx.causes[words].what);
        let proxy = &self.proxies[node];
        let is_orphan = site.cx.profile.launcher.orphan_status != 0 && proxy.state == ProxyState::Gone;
        let is_piped = !matches!(what, Happening::Trouble { trouble: Trouble::Connect { .. }, .. });
        match proxy.error.filter(|_| is_orphan && is_piped) {
            Some(cause) => site.os.signal(&mut site.cx, rank, Signal::Pipe, Killer::Kernel, cause),
            None => self.give_proxy(site, node, Input::Output(words)),
        }
    }

    pub fn give_proxy(&mut self, site: &mut Site, node: NodeId, input: Input) {
        let state = self.proxies[node].state;
        let is_redial = matches!(input, Input::Timer(LauncherTimer::CallBack));
        if state == ProxyState::Gone || state == ProxyState::Done && !is_redial {
            return;
        }
        if self.stop_of(node).is_some() {
            self.await_reply(site, node);
            return self.proxies[node].backlog.push(input);
        }
        match input {
            Input::Timer(LauncherTimer::StartProxy) => self.start_proxy(site, node),
            Input::Timer(LauncherTimer::CallBack) => self.connect(site, upward(site, node)),
            Input::Timer(LauncherTimer::Reap(rank)) => self.reap(site, node, rank),
            Input::Timer(LauncherTimer::Kill(rank, cause)) => self.kill_next(site, node, rank, cause),
            Input::Timer(LauncherTimer::CheckStopped(rank)) => self.check_stopped(site, node, rank),
            Input::Timer(
                LauncherTimer::RefuseRequest
                | LauncherTimer::OpenShell
                | LauncherTimer::ReplyOverdue
                | LauncherTimer::ShellEnded(_)
                | LauncherTimer::EndOrphans(_)
                | LauncherTimer::CheckLease,
            ) => {}
            Input::Order(order) => self.handle_order(site, node, order),
            Input::Pmi(rank, pmi) => self.serve_pmi(site, node, rank, pmi),
            Input::Output(words) => self.report(site, node, Report::Output(words)),
        }
    }

    /// A signal from outside the job. A stop holds until its cause is undone.
    pub fn signal_proxies(&mut self, site: &mut Site, nodes: &NodeSet, signal: Signal, cause: CauseId) {
        self.signals.set(nodes, signal, cause);
        for node in nodes.iter() {
            match signal {
                Signal::Stop => self.update_lease(site, node),
                _ => self.kill_proxy(site, node, signal, cause),
            }
        }
    }

    /// The proxies that a cause had stopped go on, unless another stop still holds.
    pub fn undo(&mut self, site: &mut Site, cause: CauseId) {
        for node in self.signals.undo(cause).iter() {
            for input in std::mem::take(&mut self.proxies[node].backlog) {
                self.give_proxy(site, node, input);
            }
            self.update_lease(site, node);
        }
    }

    fn kill_proxy(&mut self, site: &mut Site, node: NodeId, signal: Signal, cause: CauseId) {
        let (state, on_term) = (self.proxies[node].state, site.cx.profile.launcher.on_term);
        if state == ProxyState::Calling {
            self.fail_launch(site, node, LaunchFailure::Killed(signal), cause);
        } else if state == ProxyState::Running && signal == Signal::Term && on_term != OnTerm::Die {
            for rank in site.cx.spec.ranks_on(node).filter(|_| on_term == OnTerm::PassOn) {
                site.os.signal(&mut site.cx, rank, signal, Killer::Outside, cause);
            }
        } else if state.is_connected() {
            let orphans_die = site.cx.profile.launcher.orphans_die;
            let proxy = &mut self.proxies[node];
            proxy.error = Some(cause);
            proxy.is_outlived = !orphans_die && state != ProxyState::Ready && proxy.open > 0;
            self.shift_proxy(site, node, ProxyState::Gone);
            match self.proxies[node].is_outlived {
                true => self.close_pmi(site, node, cause),
                false => self.report(site, node, Report::Hangup(cause)),
            }
            self.update_lease(site, node);
            if orphans_die && !site.cx.planted(Bug::OrphansLeft) {
                match site.cx.profile.launcher.orphan_status {
                    0 => self.kill_ranks(site, node, cause),
                    _ => site.cx.after(
                        site.cx.profile.launcher.grace,
                        Event::Launcher(node, LauncherTimer::EndOrphans(cause)),
                    ),
                }
            }
        }
    }

    /// A rank that waits for an answer reads the end of its socket, and dies as it tries to report that.
    fn close_pmi(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        site.os.configure(&NodeSet::from_iter([node]), Setting::PmiClosed, cause);
        for rank in site.cx.spec.ranks_on(node).filter(|&rank| self.children[rank].is_fenced) {
            site.os.signal(&mut site.cx, rank, Signal::Pipe, Killer::Kernel, cause);
        }
    }

    fn handle_order(&mut self, site: &mut Site, node: NodeId, order: Order) {
        match (order, self.proxies[node].state) {
            (Order::Start, ProxyState::Ready) => {
                self.shift_proxy(site, node, ProxyState::Running);
                site.cx.spec.ranks_on(node).for_each(|rank| site.os.spawn(&mut site.cx, rank));
            }
            (Order::PassFence, _) => self.pass_fence(site, node),
            (Order::Kill(_) | Order::Hangup(_), ProxyState::Ready) => self.finish(site, node),
            (Order::Kill(cause), ProxyState::Running) => self.begin_killing(site, node, cause),
            (Order::Hangup(cause), ProxyState::Running) => {
                let lost = site.cx.record(cause, Happening::LauncherLost { node });
                self.begin_killing(site, node, lost);
            }
            _ => {}
        }
    }

    fn serve_pmi(&mut self, site: &mut Site, node: NodeId, rank: Rank, pmi: Pmi) {
        let child = &mut self.children[rank];
        match pmi {
            Pmi::Init => child.owes_finalize = true,
            Pmi::Fence => self.count_at_fence(site, node, rank),
            Pmi::Finalize => (child.owes_finalize, child.has_finalized) = (false, true),
            Pmi::Abort(cause) => {
                child.has_aborted = true;
                self.report(site, node, Report::Abort(cause));
            }
        }
    }

    fn count_at_fence(&mut self, site: &mut Site, node: NodeId, rank: Rank) {
        if !std::mem::replace(&mut self.children[rank].is_fenced, true) {
            self.proxies[node].unfenced -= 1;
            if self.proxies[node].unfenced == 0 {
                self.report(site, node, Report::AtFence);
            }
        }
    }

    fn pass_fence(&mut self, site: &mut Site, node: NodeId) {
        let (spec, proxy) = (site.cx.spec, &mut self.proxies[node]);
        (proxy.has_passed_fence, proxy.unfenced) = (true, 0);
        for rank in spec.ranks_on(node) {
            let child = &mut self.children[rank];
            child.is_fenced = child.is_reaped && spec.job.errors == ErrorMode::Ulfm;
            proxy.unfenced += u32::from(!child.is_fenced);
        }
        site.cx.notify(Notice::FenceReleased(node));
    }

    pub fn dead(&mut self, site: &mut Site, rank: Rank) {
        let (settings, proxy) = (&site.cx.profile.launcher, &mut self.proxies[site.os.node(rank)]);
        let is_cleaning_up = proxy.state == ProxyState::CleaningUp;
        let delay = if is_cleaning_up { settings.reaps_killed_after } else { settings.reaps_after };
        let delay = site.cx.draw(delay, REAP, rank);
        proxy.open -= 1;
        if let Some(cause) = proxy.error.filter(|_| proxy.is_outlived && proxy.open == 0) {
            return self.report(site, site.os.node(rank), Report::Hangup(cause));
        }
        site.cx.after(delay, Event::Launcher(site.os.node(rank), LauncherTimer::Reap(rank)));
    }

    fn reap(&mut self, site: &mut Site, node: NodeId, rank: Rank) {
        let (settings, is_ulfm) = (&site.cx.profile.launcher, site.cx.spec.job.errors == ErrorMode::Ulfm);
        self.collect_status(site, node, rank);
        if let Some(death) = site.os.cause(rank).filter(|_| self.ended_badly(site, rank)) {
            let is_unexpected = self.is_unexpected(site, rank, death);
            self.proxies[node].saw_failure |= is_unexpected;
            if is_unexpected || settings.reports_every_end {
                self.report(site, node, Report::Failure(death));
            }
            let acts_alone = settings.kills_on_bad_end && settings.cleans_up_locally && !is_ulfm;
            if acts_alone && self.proxies[node].state == ProxyState::Running {
                let signal = settings.signal;
                let clean_up = site.cx.record(death, Happening::CleanUp { node: Some(node), signal });
                self.begin_killing(site, node, clean_up);
            }
        }
        if is_ulfm && self.proxies[node].has_passed_fence {
            self.count_at_fence(site, node, rank);
        }
        self.proxies[node].unreaped -= 1;
        if self.proxies[node].unreaped == 0 {
            self.finish(site, node);
        }
    }

    /// When a rank's PMI socket closes early, Hydra's proxy puts 0 for the status of the others, and kills them.
    /// While any rank's output is open, its event loop overwrites that with what `waitpid` gives; after the loop it
    /// fills in only what is unset. So a kill counts if the proxy gets to it before the node's last rank has died.
    fn collect_status(&mut self, site: &Site, node: NodeId, rank: Rank) {
        let (proxy, child) = (&mut self.proxies[node], &mut self.children[rank]);
        (child.is_reaped, child.has_status) = (true, !proxy.has_preset || proxy.open > 0);
        proxy.has_preset |= site.cx.profile.launcher.presets_statuses && child.owes_finalize;
    }

    pub(super) fn ended_badly(&self, site: &Site, rank: Rank) -> bool {
        match site.os.end(rank) {
            End::Exited(0) => self.children[rank].owes_finalize,
            End::Exited(_) | End::Signalled(_) => true,
            End::Running | End::NotStarted | End::Lost => false,
        }
    }

    /// Whether the launcher neither brought this end about nor was told that it would come.
    pub(super) fn is_unexpected(&self, site: &Site, rank: Rank, end: CauseId) -> bool {
        let is_own_work = matches!(site.cx.causes[end].what, Happening::Died { by: Killer::Launcher, .. });
        (!is_own_work || site.cx.planted(Bug::LastFailureReported)) && !self.children[rank].has_aborted
    }

    fn finish(&mut self, site: &mut Site, node: NodeId) {
        self.shift_proxy(site, node, ProxyState::Done);
        let is_signalled =
            |rank| self.children[rank].has_status && matches!(site.os.end(rank), End::Signalled(_));
        let signalled = site.cx.spec.ranks_on(node).any(is_signalled);
        self.report(site, node, Report::Done { signalled });
    }

    pub fn stopped(&mut self, site: &mut Site, rank: Rank) {
        let settings = &site.cx.profile.launcher;
        let watches = settings.heartbeats && settings.lease.0 > 0 && !site.cx.planted(Bug::StopOverlooked);
        if watches {
            site.cx.after(
                settings.lease,
                Event::Launcher(site.os.node(rank), LauncherTimer::CheckStopped(rank)),
            );
        }
    }

    fn check_stopped(&mut self, site: &mut Site, node: NodeId, rank: Rank) {
        let is_overdue = |since| since + site.cx.profile.launcher.lease <= site.cx.now();
        if let Some(stop) =
            site.os.cause(rank).filter(|_| site.os.stopped_since(rank).is_some_and(is_overdue))
        {
            self.report(site, node, Report::Failure(stop));
            site.os.signal(&mut site.cx, rank, Signal::Kill, Killer::Launcher, stop);
        }
    }

    fn begin_killing(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        self.shift_proxy(site, node, ProxyState::CleaningUp);
        if let Some(first) = site.cx.spec.ranks_on(node).next() {
            site.cx.after(
                site.cx.profile.launcher.grace,
                Event::Launcher(node, LauncherTimer::Kill(first, cause)),
            );
        }
    }

    fn kill_next(&mut self, site: &mut Site, node: NodeId, from: Rank, cause: CauseId) {
        let (spec, settings) = (site.cx.spec, &site.cx.profile.launcher);
        let mut rest = std::iter::successors(Some(from), |&rank| spec.next_on_node(rank));
        let Some(rank) = rest.find(|&rank| site.os.is_alive(rank)) else { return };
        site.os.signal(&mut site.cx, rank, settings.signal, Killer::Launcher, cause);
        if let Some(next) = rest.next() {
            site.cx.after(
                site.cx.draw(settings.gap, GAP, rank),
                Event::Launcher(node, LauncherTimer::Kill(next, cause)),
            );
        }
    }

    /// All at once, with no help from the proxy.
    pub(super) fn kill_ranks(&mut self, site: &mut Site, node: NodeId, cause: CauseId) {
        for rank in site.cx.spec.ranks_on(node) {
            site.os.signal(&mut site.cx, rank, Signal::Kill, Killer::Launcher, cause);
        }
    }
}

pub(super) fn end_orphans(site: &mut Site, node: NodeId, cause: CauseId) {
    let code = site.cx.profile.launcher.orphan_status;
    site.cx.spec.ranks_on(node).for_each(|rank| site.os.orphan(&mut site.cx, rank, code, cause));
}
