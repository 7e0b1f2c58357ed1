//! The launcher's exit status, from what it was told.

use rankfall_sim::{CauseId, Purpose};

use super::Launcher;
use crate::happening::{Happening, Killer, LaunchFailure, Summary};
use crate::planted::Bug;
use crate::profile::StatusRule;
use crate::site::Site;
use crate::spec::Signal;
use crate::{End, Odds, Rank};

const COUNTS_KILLS: Purpose = Purpose::named("counts its own kills");

impl Launcher {
    /// With the failure that ended the job.
    pub(super) fn summarize(&self, site: &Site) -> (Summary, Option<CauseId>) {
        let has_survivors = self.children.iter().any(|child| child.has_finalized);
        let fatal = if self.fatal.is_empty() && !has_survivors { &self.failures } else { &self.fatal };
        let witnessed = self.witnessed(site);
        let mut failures = self.failures.clone();
        if site.cx.planted(Bug::LastFailureReported) {
            failures.drain(..failures.len().saturating_sub(1));
        }
        let status = if fatal.is_empty() { 0 } else { status(site, fatal, &witnessed) };
        (Summary { status, failures, witnessed }, fatal.first().copied())
    }

    fn witnessed(&self, site: &Site) -> Vec<(Rank, End)> {
        let first = self.failures.iter().find_map(|&failure| match site.cx.causes[failure].what {
            Happening::Heard { end, .. } => Some(end),
            _ => None,
        });
        let after_exit = matches!(first, Some(End::Exited(_)));
        let counts = |&rank: &Rank| {
            let is_news = || site.os.cause(rank).is_some_and(|end| self.is_news(site, rank, end));
            self.children[rank].is_reaped
                && self.ended_badly(site, rank)
                && (counts_kill_of(site, rank, after_exit) || is_news())
        };
        let hears_all = site.cx.profile.launcher.reports_every_end;
        let nodes = self.proxies.entries().filter(|(_, proxy)| proxy.saw_failure || hears_all);
        let ranks = nodes.flat_map(|(node, _)| site.cx.spec.ranks_on(node)).filter(counts);
        let mut witnessed: Vec<_> = ranks.map(|rank| (rank, site.os.end(rank))).collect();
        witnessed.sort_unstable();
        witnessed
    }
}

/// Whether a rank that its proxy kills counts as failed. It is a race, which is drawn once for each rank.
pub(super) fn counts_kill_of(site: &Site, rank: Rank, after_exit: bool) -> bool {
    let luck = Odds(site.cx.random.below(Odds::CERTAIN.0.into(), COUNTS_KILLS, rank.into(), 0) as u32);
    let settings = &site.cx.profile.launcher;
    luck < if after_exit { settings.counts_own_kills_after_exit } else { settings.counts_own_kills }
}

fn status(site: &Site, fatal: &[CauseId], witnessed: &[(Rank, End)]) -> u8 {
    let settings = &site.cx.profile.launcher;
    let heeded = if settings.status == StatusRule::First { &fatal[..1] } else { fatal };
    let outright = heeded.iter().find_map(|&failure| match site.cx.causes[failure].what {
        Happening::Aborted { code, .. } => Some(code as u8),
        Happening::LaunchAbandoned { why: LaunchFailure::CallBack(_), .. } => {
            Some(settings.failed_launch_status)
        }
        Happening::LaunchAbandoned { .. } => Some(settings.failed_shell_status),
        Happening::ProxyLost { .. } if site.cx.planted(Bug::LossForgiven) => Some(0),
        Happening::ProxyLost { .. } => Some(settings.lost_proxy_status),
        _ => None,
    });
    let Happening::Heard { end: first, .. } = site.cx.causes[fatal[0]].what else {
        return outright.unwrap_or(1);
    };
    outright.unwrap_or_else(|| match (settings.status, first) {
        (StatusRule::Fixed, _) => 255,
        (StatusRule::First, End::Exited(0)) => 1,
        (StatusRule::FirstOrKill, End::Exited(0)) => as_in_a_shell(End::Signalled(settings.signal)),
        (StatusRule::FirstOrKill, End::Signalled(Signal::Term)) => {
            as_in_a_shell(witnessed.first().map_or(first, |&(_, end)| end))
        }
        (StatusRule::First | StatusRule::FirstOrKill, _) => as_in_a_shell(first),
        (StatusRule::Or, _) => or_of_wait_statuses(site, witnessed),
        (StatusRule::Highest, _) => highest(site, witnessed),
    })
}

fn as_in_a_shell(end: End) -> u8 {
    match end {
        End::Signalled(signal) => 128 + signal.number(),
        End::Exited(code) => code,
        End::Running | End::NotStarted | End::Lost => 1,
    }
}

fn or_of_wait_statuses(site: &Site, witnessed: &[(Rank, End)]) -> u8 {
    let (mut signals, mut codes) = (0, 0);
    for &(_, end) in witnessed {
        match end {
            // The other proxies fail when the launcher hangs up on them, and it reports that instead.
            End::Signalled(_) if site.cx.spec.busy_nodes() > 1 => return 255,
            End::Signalled(signal) => signals |= signal.number(),
            End::Exited(code) => codes |= code,
            _ => {}
        }
    }
    if signals == 0 { codes } else { signals }
}

fn highest(site: &Site, witnessed: &[(Rank, End)]) -> u8 {
    let ran_out_of_memory = |&(rank, end): &(Rank, End)| {
        let death = site.os.cause(rank).map(|death| &site.cx.causes[death].what);
        end == End::Signalled(Signal::Kill)
            && matches!(death, Some(Happening::Died { by: Killer::Kernel, .. }))
    };
    let weight = |&(_, end): &(Rank, End)| (matches!(end, End::Signalled(_)), as_in_a_shell(end));
    match witnessed.iter().map(weight).max() {
        Some((_, status)) if !witnessed.iter().any(ran_out_of_memory) => status,
        _ => 1,
    }
}
