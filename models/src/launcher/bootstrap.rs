//! Starting a proxy on each node: a remote shell out, and a call back.

use rankfall_sim::{CauseId, Purpose, Span, Time};

use super::channel::{downward, upward};
use super::{Launcher, LauncherState, NodeStatus, ProxyState};
use crate::NodeId;
use crate::event::{Endpoint, Event, LauncherTimer, Refusal, Report, Stream};
use crate::happening::{Happening, LaunchFailure};
use crate::os::Setting;
use crate::site::Site;

/// The launcher reads its arguments, and a shell reports its end. Assumed.
const MOMENT: Span = Span::millis(1);
/// With the pause before it.
const LONGEST_DIAL: Span = Span::secs(5);
const SHELL: Purpose = Purpose::named("remote shell");

impl Launcher {
    pub fn start(&mut self, site: &mut Site) {
        if super::request::refusal(site).is_some() {
            return site.cx.after(MOMENT, Event::Launcher(NodeId::HEAD, LauncherTimer::RefuseRequest));
        }
        for node in self.proxies.ids() {
            site.cx.after(MOMENT, Event::Launcher(node, LauncherTimer::OpenShell));
        }
    }

    pub(super) fn open_shell(&mut self, site: &mut Site, node: NodeId) {
        if self.state != LauncherState::Bootstrapping {
            return;
        }
        match site.os.setting(node, Setting::Unresolvable) {
            Some(cause) => self.fail_launch(site, node, LaunchFailure::UnknownHost, cause),
            None => self.connect(site, downward(site, node)),
        }
    }

    pub(super) fn start_proxy(&mut self, site: &mut Site, node: NodeId) {
        if let Some((cause, &signal)) = self.signals.on(node).min() {
            return self.fail_launch(site, node, LaunchFailure::Killed(signal), cause);
        }
        self.shift_proxy(site, node, ProxyState::Calling);
        self.connect(site, upward(site, node));
    }

    pub(super) fn connect(&mut self, site: &mut Site, stream: Stream) {
        if site.cx.profile.launcher.reconnects || site.cx.profile.launcher.redials_launch {
            site.fabric.dial_once(&mut site.cx, stream);
        } else {
            site.fabric.dial(&mut site.cx, stream, false);
        }
    }

    pub fn dialed(&mut self, site: &mut Site, stream: Stream, answer: Result<(), Refusal>) {
        let (is_shell, node) = (stream.from == Endpoint::LAUNCHER, super::channel::far_end(site, stream));
        if self.outages.contains_key(&node) {
            return self.redialed(site, node, answer);
        }
        if self.state != LauncherState::Bootstrapping || self.proxies[node].state.is_over() {
            return;
        }
        self.proxies[node].error = answer.err().map(|refusal| refusal.cause);
        let again = if is_shell { LauncherTimer::OpenShell } else { LauncherTimer::CallBack };
        match answer {
            Ok(()) if is_shell => self.enter_shell(site, node),
            Ok(()) => {
                self.shift_proxy(site, node, ProxyState::Ready);
                self.report(site, node, Report::Ready);
            }
            Err(_) if site.cx.profile.launcher.reconnects => {
                self.retry(site, stream, again);
            }
            Err(_)
                if site.cx.profile.launcher.redials_launch
                    && site.cx.now() + LONGEST_DIAL
                        < Time::LAUNCH + site.cx.profile.launcher.checks_launch_every =>
            {
                site.cx.after(Span::secs(1), Event::Launcher(node, again));
            }
            Err(Refusal { errno, cause }) => {
                let why = if is_shell { LaunchFailure::ShellUnreachable } else { LaunchFailure::CallBack };
                self.fail_launch(site, node, why(errno), cause);
            }
        }
        self.update_lease(site, node);
    }

    fn enter_shell(&mut self, site: &mut Site, node: NodeId) {
        if let Some(cause) = site.os.setting(node, Setting::LoginRefused) {
            return self.fail_launch(site, node, LaunchFailure::ShellRefused, cause);
        }
        self.shift_proxy(site, node, ProxyState::Starting);
        let delay = site.cx.draw(site.cx.profile.launcher.shell, SHELL, node);
        site.cx.after(delay, Event::Launcher(node, LauncherTimer::StartProxy));
    }

    /// A proxy has been found stopped, or its node has gone silent.
    pub(super) fn await_reply(&mut self, site: &mut Site, node: NodeId) {
        let timeout = site.cx.profile.launcher.reply_timeout;
        if timeout > Span::ZERO && self.proxies[node].status == NodeStatus::Awaited {
            site.cx.after(timeout, Event::Launcher(node, LauncherTimer::ReplyOverdue));
        }
    }

    pub(super) fn reply_overdue(&mut self, site: &mut Site, node: NodeId) {
        let proxy = &self.proxies[node];
        if let Some(cause) = self
            .stop_of(node)
            .or(proxy.error)
            .filter(|_| proxy.status == NodeStatus::Awaited && self.ending.is_none())
        {
            self.fail_launch(site, node, LaunchFailure::Silent, cause);
        }
    }

    pub(super) fn fail_launch(&mut self, site: &mut Site, node: NodeId, why: LaunchFailure, cause: CauseId) {
        let failure = site.cx.record(cause, Happening::LaunchFailed { node, why });
        self.proxies[node].error = Some(failure);
        if self.proxies[node].state != ProxyState::Unstarted && !self.proxies[node].state.is_over() {
            self.shift_proxy(site, node, ProxyState::Gone);
        }
        if self.ending.is_none() {
            self.printed.push(failure);
            let (period, age) = (site.cx.profile.launcher.checks_launch_every, site.cx.now() - Time::LAUNCH);
            let until_check = age
                .0
                .checked_rem(period.0)
                .filter(|_| why != LaunchFailure::Silent)
                .map_or(MOMENT, |past| Span(period.0 - past));
            site.cx.after(until_check, Event::Launcher(node, LauncherTimer::ShellEnded(failure)));
        }
    }

    pub(super) fn shell_ended(&mut self, site: &mut Site, node: NodeId, failure: CauseId) {
        let Happening::LaunchFailed { why, .. } = site.cx.causes[failure].what else { return };
        if site.cx.profile.launcher.notices_failed_launch && self.ending.is_none() {
            let abandoned = site.cx.record(failure, Happening::LaunchAbandoned { node, why });
            self.proxies[node].status = NodeStatus::Closed;
            self.printed.push(abandoned);
            self.note_failure(abandoned, true);
            self.exit(site);
        }
    }
}
