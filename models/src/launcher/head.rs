//! What the launcher does about its proxies' reports.

use rankfall_sim::CauseId;

use super::{Ending, Launcher, LauncherState, NodeStatus};
use crate::event::{Notice, Order, Report};
use crate::happening::{Happening, Killer, Loss};
use crate::profile::OnKilledProxy;
use crate::site::Site;
use crate::spec::{ErrorMode, Signal};
use crate::{End, NodeId, Observation};

impl Launcher {
    pub(super) fn handle_report(&mut self, site: &mut Site, node: NodeId, report: Report) {
        if self.ending.is_some() || self.proxies[node].status == NodeStatus::Closed {
            return;
        }
        match report {
            Report::Ready => self.count_ready(site, node),
            Report::Output(words) => self.printed.push(words),
            Report::AtFence => {
                self.proxies[node].status = NodeStatus::AtFence;
                self.count_fenced(site);
            }
            Report::Abort(abort) => {
                // A program's own abort has been printed as its output.
                if matches!(site.cx.causes[abort].what, Happening::Aborted { by_program: false, .. }) {
                    self.printed.push(abort);
                }
                self.note_failure(abort, true);
                self.clean_up(site, abort);
            }
            Report::Failure(cause) => self.handle_failure(site, cause),
            Report::Done { signalled } => {
                // Where an exit does not end the other nodes' ranks, the status of a rank killed after it does.
                let kills = signalled && site.cx.profile.launcher.kills_on_bad_end && !self.is_tolerant(site);
                if let Some(&failure) = self.fatal.first().filter(|_| kills && self.open > 1) {
                    self.clean_up(site, failure);
                }
                self.close(site, node);
            }
            Report::Hangup(cause) => self.lose_proxy(site, node, Loss::Hangup, cause),
        }
    }

    fn count_ready(&mut self, site: &mut Site, node: NodeId) {
        self.proxies[node].status = NodeStatus::Working;
        self.update_lease(site, node);
        self.awaited -= 1;
        if self.awaited == 0 {
            self.shift(site, LauncherState::Running);
            site.cx.observe(Observation::Bootstrapped);
            self.order(site, Order::Start);
        }
    }

    fn count_fenced(&mut self, site: &mut Site) {
        self.unfenced -= 1;
        if self.unfenced > 0 || self.state != LauncherState::Running {
            return;
        }
        self.has_passed_fence = true;
        self.unfenced = if self.is_tolerant(site) { self.open } else { site.cx.spec.busy_nodes() };
        for proxy in self.proxies.iter_mut().filter(|proxy| proxy.status == NodeStatus::AtFence) {
            proxy.status = NodeStatus::Working;
        }
        self.order(site, Order::PassFence);
    }

    /// Under ULFM the job outlives a rank, once every rank has started.
    fn is_tolerant(&self, site: &Site) -> bool {
        site.cx.spec.job.errors == ErrorMode::Ulfm && self.has_passed_fence
    }

    fn handle_failure(&mut self, site: &mut Site, cause: CauseId) {
        let (rank, end) = match site.cx.causes[cause].what {
            Happening::Died { rank, end, .. } => (rank, end),
            Happening::Stopped { rank } => (rank, End::Signalled(Signal::Stop)),
            _ => return,
        };
        let heard = site.cx.record(cause, Happening::Heard { rank, end });
        self.printed.push(heard);
        if !self.is_unexpected(site, rank, cause) {
            return;
        }
        let is_tolerant = self.is_tolerant(site);
        let settings = &site.cx.profile.launcher;
        let is_bad_exit = matches!(end, End::Exited(code) if code != 0 || settings.declares_bad_exits);
        self.note_failure(heard, !is_tolerant || is_bad_exit);
        if is_tolerant {
            if settings.declares_bad_exits || !is_bad_exit {
                site.cx.notify(Notice::Declared(rank, heard));
            }
        } else if settings.kills_on_bad_end && (settings.spreads_exits || matches!(end, End::Signalled(_))) {
            self.clean_up(site, heard);
        }
    }

    pub(super) fn lose_proxy(&mut self, site: &mut Site, node: NodeId, how: Loss, cause: CauseId) {
        if self.ending.is_some() || self.proxies[node].status == NodeStatus::Closed {
            return;
        }
        let lost = site.cx.record(cause, Happening::ProxyLost { node, how });
        let is_tolerant = self.is_tolerant(site) && site.cx.profile.launcher.outlives_nodes;
        self.printed.push(lost);
        let reaction = site.cx.profile.launcher.on_killed_proxy;
        if self.proxies[node].is_outlived
            && how == Loss::Hangup
            && matches!(reaction, OnKilledProxy::CleanUp | OnKilledProxy::Wait)
        {
            let cleans_up = reaction == OnKilledProxy::CleanUp;
            let is_left = |other: NodeId| ![node, NodeId::HEAD].contains(&other) && self.awaits(other);
            self.note_failure(lost, cleans_up && self.proxies.ids().any(is_left));
            if cleans_up {
                self.clean_up(site, lost);
            }
            return self.close(site, node);
        }
        self.note_failure(lost, !is_tolerant);
        let is_running = self.state == LauncherState::Running && !is_tolerant;
        if is_running && how == Loss::Hangup && reaction == OnKilledProxy::KillOwnFirst {
            let signal = site.cx.profile.launcher.signal;
            for rank in site.cx.spec.ranks_on(NodeId::HEAD) {
                site.os.signal(&mut site.cx, rank, signal, Killer::Launcher, lost);
            }
            self.clean_up(site, lost);
            return self.close(site, node);
        }
        if !is_tolerant {
            self.proxies[node].status = NodeStatus::Closed;
            return self.exit(site);
        }
        // Ranks that are given up for dead must not speak again.
        self.kill_ranks(site, node, lost);
        for rank in site.cx.spec.ranks_on(node) {
            site.cx.notify(Notice::Declared(rank, lost));
        }
        self.close(site, node);
    }

    pub(super) fn note_failure(&mut self, failure: CauseId, is_fatal: bool) {
        self.failures.push(failure);
        self.fatal.extend(is_fatal.then_some(failure));
    }

    fn clean_up(&mut self, site: &mut Site, cause: CauseId) {
        if self.state == LauncherState::Running {
            self.shift(site, LauncherState::CleaningUp);
            let signal = site.cx.profile.launcher.signal;
            let clean_up = site.cx.record(cause, Happening::CleanUp { node: None, signal });
            self.printed.extend(site.cx.profile.launcher.reports_every_end.then_some(clean_up));
            self.order(site, Order::Kill(clean_up));
        }
    }

    fn close(&mut self, site: &mut Site, node: NodeId) {
        let was = std::mem::replace(&mut self.proxies[node].status, NodeStatus::Closed);
        self.open -= 1;
        if self.open == 0 {
            self.exit(site);
        } else if was == NodeStatus::Working && self.is_tolerant(site) {
            self.count_fenced(site);
        }
    }

    pub(super) fn exit(&mut self, site: &mut Site) {
        let (summary, reason) = self.summarize(site);
        let status = Some(summary.status);
        let cause = site.cx.record(reason, Happening::Summary(Box::new(summary)));
        self.printed.push(cause);
        self.shift(site, LauncherState::Exited);
        self.ending = Some(Ending { time: site.cx.now(), status, cause });
        self.order(site, Order::Hangup(cause));
    }
}
