//! The launcher's exit status, from what it was told.

use rankfall_sim::CauseId;

use super::Launcher;
use crate::happening::{Happening, Killer, LaunchFailure, Summary};
use crate::planted::Bug;
use crate::profile::StatusRule;
use crate::site::Site;
use crate::spec::Signal;
use crate::{End, NodeSet, Rank};

impl Launcher {
    /// With the failure that ended the job.
    pub(super) fn summarize(&self, site: &Site) -> (Summary, Option<CauseId>) {
        let has_survivors = self.children.iter().any(|child| child.has_finalized);
        let fatal = if self.fatal.is_empty() && !has_survivors { &self.failures } else { &self.fatal };
        let bad_ends = self.bad_ends(site);
        let mut failures = self.failures.clone();
        if site.cx.planted(Bug::LastFailureReported) {
            failures.drain(..failures.len().saturating_sub(1));
        }
        let status = if fatal.is_empty() { 0 } else { status(site, fatal, &bad_ends) };
        (Summary { status, failures, bad_ends }, fatal.first().copied())
    }

    fn bad_ends(&self, site: &Site) -> Vec<(Rank, End)> {
        let counts = |&rank: &Rank| self.children[rank].has_status && self.ended_badly(site, rank);
        let reports_all = site.cx.profile.launcher.reports_every_end;
        let nodes = self.proxies.entries().filter(|(_, proxy)| proxy.saw_failure || reports_all);
        let ranks = nodes.flat_map(|(node, _)| site.cx.spec.ranks_on(node)).filter(counts);
        let mut bad_ends: Vec<_> = ranks.map(|rank| (rank, site.os.end(rank))).collect();
        bad_ends.sort_unstable();
        bad_ends
    }
}

fn status(site: &Site, fatal: &[CauseId], bad_ends: &[(Rank, End)]) -> u8 {
    let settings = &site.cx.profile.launcher;
    let deciding = if settings.status == StatusRule::First { &fatal[..1] } else { fatal };
    let outright = deciding.iter().find_map(|&failure| match site.cx.causes[failure].what {
        Happening::Aborted { code, .. } => Some(code as u8),
        Happening::LaunchAbandoned { why: LaunchFailure::CallBack(_), .. } => {
            Some(settings.failed_launch_status)
        }
        Happening::LaunchAbandoned { why: LaunchFailure::Silent, .. } => {
            settings.silent_launch_status.or(Some(settings.failed_shell_status))
        }
        Happening::LaunchAbandoned { .. } => Some(settings.failed_shell_status),
        Happening::RequestRefused(bad) => Some(settings.requests.status(bad)),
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
            as_in_a_shell(bad_ends.first().map_or(first, |&(_, end)| end))
        }
        (StatusRule::First | StatusRule::FirstOrKill, _) => as_in_a_shell(first),
        (StatusRule::Or, _) => or_of_wait_statuses(site, bad_ends),
        (StatusRule::Highest, _) => highest(site, bad_ends),
    })
}

fn as_in_a_shell(end: End) -> u8 {
    match end {
        End::Signalled(signal) => 128 + signal.number(),
        End::Exited(code) => code,
        End::Running | End::NotStarted | End::Lost => 1,
    }
}

fn or_of_wait_statuses(site: &Site, bad_ends: &[(Rank, End)]) -> u8 {
    let (mut signals, mut codes) = (0, 0);
    let failed_nodes: NodeSet = bad_ends.iter().map(|&(rank, _)| site.os.node(rank)).collect();
    let has_bystander = failed_nodes.len() < site.cx.spec.busy_nodes() as usize;
    for &(_, end) in bad_ends {
        match end {
            // The other proxies fail when the launcher hangs up on them, and it reports that instead.
            End::Signalled(_) if has_bystander && site.cx.profile.launcher.bystanders_fail => return 255,
            End::Signalled(signal) => signals |= signal.number(),
            End::Exited(code) => codes |= code,
            _ => {}
        }
    }
    if signals == 0 { codes } else { signals }
}

fn highest(site: &Site, bad_ends: &[(Rank, End)]) -> u8 {
    let ran_out_of_memory = |&(rank, end): &(Rank, End)| {
        let death = site.os.cause(rank).map(|death| &site.cx.causes[death].what);
        end == End::Signalled(Signal::Kill)
            && matches!(death, Some(Happening::Died { by: Killer::Kernel, .. }))
    };
    let weight = |&(_, end): &(Rank, End)| (matches!(end, End::Signalled(_)), as_in_a_shell(end));
    match bad_ends.iter().map(weight).max() {
        Some((_, status)) if !bad_ends.iter().any(ran_out_of_memory) => status,
        _ => 1,
    }
}
