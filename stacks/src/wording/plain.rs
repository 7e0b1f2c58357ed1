//! One plain line for each failure, from what the ranks and the launcher saw for themselves.

use std::fmt::{self, Display};

use rankfall_sim::CauseId;

use super::names::described;
use super::page::{Page, joined, say};
use super::{Met, Speaker, Suspect};
use rankfall_models::happening::{Happening, LaunchFailure, Loss, Trouble};
use rankfall_models::spec::Signal;
use rankfall_models::{End, NodeId, Rank, Resource};

pub fn speak(page: &mut Page, what: &Happening) {
    let Happening::Summary(summary) = what else { return };
    let level = if summary.status == 0 { "warning" } else { "error" };
    for &id in &summary.failures {
        page.turn_to(id);
        if page.has_enough() {
            return;
        }
        match page.run.causes[id].what {
            Happening::Heard { rank, end } => rank_ended(page, level, id, rank, Some(end)),
            Happening::Aborted { rank, code, by_program: true } => {
                accuse_rank(page, rank);
                say!(page, "{level}: {} called MPI_Abort with code {code}", who(page.run, rank));
            }
            Happening::Aborted { rank, .. } => rank_ended(page, level, id, rank, None),
            Happening::ProxyLost { node, how } => node_lost(page, level, node, how),
            Happening::LaunchAbandoned { node, why } => not_launched(page, level, node, why),
            _ => {}
        }
    }
}

fn who(run: Speaker, rank: Rank) -> impl Display {
    fmt::from_fn(move |f| write!(f, "rank {rank} on {}", run.host(rank)))
}

fn accuse_rank(page: &mut Page, rank: Rank) {
    page.accuse(Suspect::Rank(rank));
    page.accuse(Suspect::Node(page.run.spec.node_of(rank)));
}

fn node_lost(page: &mut Page, level: &str, node: NodeId, how: Loss) {
    let run = page.run;
    let (host, network) = (run.node_name(node), run.spec.cluster.control_network());
    page.accuse(Suspect::Node(node));
    if how == Loss::Hangup {
        say!(page, "{level}: node {host} is lost: the launcher's proxy has died");
    } else {
        page.accuse(Suspect::Device(network));
        let device = run.device(network);
        say!(
            page,
            "{level}: node {host} is lost: it has not answered the launcher over {device} for a whole lease"
        );
    }
}

fn not_launched(page: &mut Page, level: &str, node: NodeId, why: LaunchFailure) {
    let run = page.run;
    let network = run.spec.cluster.control_network();
    let (head, device) = (run.node_name(NodeId::HEAD), run.device(network));
    let reason = fmt::from_fn(|f| match why {
        LaunchFailure::UnknownHost => f.write_str("its name does not resolve"),
        LaunchFailure::ShellRefused => f.write_str("the remote shell refused, or found no proxy"),
        LaunchFailure::ShellUnreachable(errno) => write!(f, "{head} cannot reach it over {device}: {errno}"),
        LaunchFailure::CallBack(errno) => {
            write!(f, "its proxy cannot call {head} back over {device}: {errno}")
        }
        LaunchFailure::Killed(signal) => write!(f, "its proxy was killed by SIG{signal}"),
        LaunchFailure::Silent => {
            write!(f, "its proxy did not report to {head} over {device} within the lease")
        }
    });
    page.accuse(Suspect::Node(node));
    if matches!(why, LaunchFailure::ShellUnreachable(_) | LaunchFailure::CallBack(_) | LaunchFailure::Silent)
    {
        page.accuse(Suspect::Node(NodeId::HEAD));
        page.accuse(Suspect::Device(network));
    }
    say!(page, "{level}: node {} could not be started: {reason}", run.node_name(node));
}

/// `end` is `None` for a rank whose error handler aborted.
fn rank_ended(page: &mut Page, level: &str, id: CauseId, rank: Rank, end: Option<End>) {
    let run = page.run;
    let met =
        run.trouble_behind(id).filter(|met| met.rank == rank && !matches!(end, Some(End::Signalled(_))));
    let limit = run.limit_behind(id, rank);
    let revoke = met.and_then(|met| revoke_behind(run, met));
    match revoke {
        Some((revoker, reason)) => accuse_for(page, revoker, reason),
        None => accuse_for(page, rank, met),
    }
    limit.into_iter().for_each(|(resource, ..)| page.accuse(Suspect::Limit(resource)));
    let what = fmt::from_fn(|f| {
        match (met, end) {
            (Some(met), _) => trouble(run, met.trouble, f),
            (_, Some(End::Signalled(Signal::Stop) | End::Running)) => {
                f.write_str("has been stopped for a whole lease")
            }
            (_, Some(End::Signalled(signal))) => {
                write!(f, "was killed by SIG{signal} ({})", described(signal).1)
            }
            (_, Some(End::Exited(code))) => write!(f, "exited with status {code} before MPI_Finalize"),
            _ => f.write_str("is lost"),
        }?;
        if let Some((revoker, reason)) = revoke {
            write!(f, " by {}", who(run, revoker))?;
            if let Some(reason) = reason {
                f.write_str(", which ")?;
                trouble(run, reason.trouble, f)?;
            }
        }
        limit.map_or(Ok(()), |(resource, wanted, limit)| past_limit(resource, wanted, limit, f))
    });
    say!(page, "{level}: {} {what}", who(run, rank));
}

/// A revoke carries the name of the rank that made it, and the trouble that this rank had met.
fn revoke_behind(run: Speaker, met: Met) -> Option<(Rank, Option<Met>)> {
    let revoke = run.causes[met.id].parent.filter(|_| matches!(met.trouble, Trouble::Revoked))?;
    let Happening::Revoked { rank } = run.causes[revoke].what else { return None };
    Some((rank, run.trouble_behind(revoke).filter(|reason| reason.rank == rank)))
}

/// A rank, and all that its trouble names.
fn accuse_for(page: &mut Page, rank: Rank, met: Option<Met>) {
    let run = page.run;
    accuse_rank(page, rank);
    if let Some(peer) = met.and_then(|met| met.trouble.peer()) {
        accuse_rank(page, peer);
    }
    match met.map(|met| met.trouble) {
        Some(Trouble::NoPmi) => page.accuse(Suspect::Pmi),
        Some(Trouble::Unreachable { lacking, .. }) => {
            run.spec.cluster.networks.ids().for_each(|network| page.accuse(Suspect::Device(network)));
            lacking.into_iter().for_each(|resource| page.accuse(Suspect::Limit(resource)));
        }
        Some(Trouble::Exhausted(resource)) => page.accuse(Suspect::Limit(resource)),
        Some(
            Trouble::QueryFailed(network)
            | Trouble::Connect { network, .. }
            | Trouble::RetriesExceeded { network, .. },
        ) => {
            page.accuse(Suspect::Device(network));
        }
        _ => {}
    }
}

fn past_limit(resource: Resource, wanted: u64, limit: u64, f: &mut fmt::Formatter) -> fmt::Result {
    write!(
        f,
        "; the {resource} limit is {}, and {} were needed",
        resource.amount(limit),
        resource.amount(wanted)
    )
}

fn trouble(run: Speaker, trouble: Trouble, f: &mut fmt::Formatter) -> fmt::Result {
    let who = |peer| who(run, peer);
    match trouble {
        Trouble::NoPmi => f.write_str("found no PMI server that it can speak to"),
        Trouble::NoProvider
        | Trouble::BadComponentList
        | Trouble::Unavailable { .. }
        | Trouble::NoDevices
        | Trouble::NoWorker => f.write_str("has no transport that it may use"),
        Trouble::QueryFailed(network) => write!(f, "cannot query {}", run.device(network)),
        Trouble::NoCredentials(network) => write!(f, "has no credentials for {}", run.device(network)),
        Trouble::NoSuchGid(network) | Trouble::UnroutedGid(network) => {
            write!(f, "has no usable GID on {}", run.device(network))
        }
        Trouble::OutOfMatchEntries { .. } | Trouble::QueueOverflow { .. } => {
            f.write_str("has filled its adapter's queues")
        }
        Trouble::TagTooLarge(tag) => write!(f, "gave the tag {}, which is too large", tag.0),
        Trouble::Exhausted(resource) => write!(f, "ran into the {resource} limit"),
        Trouble::CannotActivate => write!(f, "ran into the {} limit", Resource::Descriptors),
        Trouble::SegmentTooLarge { wanted } => write!(f, "cannot make a shared segment of {wanted}"),
        Trouble::CannotPin { size } => write!(f, "cannot pin {size}"),
        Trouble::CannotAttach { peer } => write!(f, "cannot attach the shared memory of {}", who(peer)),
        Trouble::NoLane { peer, .. }
        | Trouble::ProvidersDiffer { peer, .. }
        | Trouble::NoAuxiliary { peer }
        | Trouble::GidsDiffer { peer, .. }
        | Trouble::OtherSubnet { peer, .. } => {
            write!(f, "has no transport in common with {}", who(peer))
        }
        Trouble::CmaRead { peer, .. } => write!(f, "cannot read the memory of {}", who(peer)),
        Trouble::Connect { peer, network, errno } => {
            write!(f, "cannot connect to {} over {}: {errno}", who(peer), run.device(network))
        }
        Trouble::Accept { peer, errno } => {
            write!(f, "cannot accept a connection from {}: {errno}", who(peer))
        }
        Trouble::Disconnected { peer, errno } | Trouble::WriteFailed { peer, errno } => {
            write!(f, "lost its connection to {}: {errno}", who(peer))
        }
        Trouble::RetriesExceeded { peer, network } => {
            write!(f, "gets no answer from {} over {}", who(peer), run.device(network))
        }
        Trouble::FlushUnanswered { peer } => write!(f, "gets no answer from {}", who(peer)),
        Trouble::Unreachable { peer, lacking } => {
            let devices = run.spec.cluster.networks.iter().map(|network| &network.name);
            write!(f, "has not reached {} for a whole lease, over {}", who(peer), joined(devices, " or "))?;
            lacking.map_or(Ok(()), |resource| write!(f, "; the {resource} limit closed a path"))
        }
        Trouble::Truncated { peer, sent, room } => {
            write!(f, "has room for {room}, but {} sent {sent}", who(peer))
        }
        Trouble::Rejected(class) => write!(f, "made a call that was refused with {}", class.name),
        Trouble::InvalidRank => f.write_str("named a rank that its communicator does not have"),
        Trouble::PeerFailed { peer } => write!(f, "needs {}, which has failed", who(peer)),
        Trouble::Revoked => f.write_str("used a communicator that was revoked"),
    }
}
