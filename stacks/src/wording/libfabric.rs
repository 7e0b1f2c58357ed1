//! The lines that libfabric's providers print for themselves.

use std::fmt::{self, Display};

use super::names::Region;
use super::page::{Page, say};
use super::{Met, Suspect};
use rankfall_models::component::Component;
use rankfall_models::errno::Errno;
use rankfall_models::happening::Trouble;
use rankfall_models::profile::Provider;
use rankfall_models::spec::Signal;
use rankfall_models::{Rank, Resource};

const NO_RECEIVE_BUFFERS: &str = "\
Libfabric EFA provider has encountered an internal error:

Libfabric error: (-12) Cannot allocate memory
EFA internal error: (4112) Failure to post internal receive buffers

Your application will now abort().";

pub fn has_line(provider: Provider, trouble: Trouble) -> bool {
    match trouble {
        Trouble::OutOfMatchEntries { .. } | Trouble::QueueOverflow { .. } | Trouble::OtherSubnet { .. } => {
            true
        }
        Trouble::Exhausted(Resource::Pinned) => provider == Provider::Efa,
        _ => false,
    }
}

pub fn trouble(page: &mut Page, met: Met) {
    let (run, rank) = (page.run, met.rank);
    let (host, node) = (run.host(rank), run.spec.node_of(rank));
    let head = format_args!("libfabric:{}:{}::cxi:core", run.pid(rank), page.clock().0);
    page.accuse(Suspect::Rank(rank));
    match met.trouble {
        Trouble::OutOfMatchEntries { .. } => say!(
            page,
            "{head}:cxip_ux_onload_cb():2659<warn> {host}: RXC ({:#x}:{}) PtlTE 375:[Fatal] LE resources not recovered \
             during flow control. FI_CXI_RX_MATCH_MODE=[hybrid|software] is required",
            0x3800 + node.0,
            run.spec.local_index(rank)
        ),
        Trouble::QueueOverflow { .. } => {
            say!(
                page,
                "{head}:cxip_cq_eq_progress():531<warn> {host}: Cassini Event Queue overflow detected."
            )
        }
        Trouble::OtherSubnet { peer, network } => {
            page.accuse(Suspect::Device(network));
            let [mine, theirs] =
                [node, run.spec.node_of(peer)].map(|node| run.address(node, network).to_string());
            let [near, far] = [&mine, &theirs].map(|address| address.rsplit_once('.').unwrap_or_default().0);
            say!(
                page,
                "{host}:rank{rank}:  Trying to connect from {} port 1 (subnet {near}.0/24) to a node (IP={theirs}/24 \
                 TCP={port} UDP={port}) on a different subnet {far}.0/24",
                run.device(network),
                port = run.port(peer)
            );
            page.line("");
        }
        _ => page.text(NO_RECEIVE_BUFFERS, &[]),
    }
}

pub fn errno(trouble: Trouble) -> Option<Errno> {
    match trouble {
        Trouble::Exhausted(Resource::Descriptors) => Some(Errno::TooManyFiles),
        Trouble::Exhausted(_) | Trouble::CannotPin { .. } | Trouble::SegmentTooLarge { .. } => {
            Some(Errno::NoMemory)
        }
        Trouble::Connect { errno, .. }
        | Trouble::Accept { errno, .. }
        | Trouble::WriteFailed { errno, .. }
        | Trouble::Disconnected { errno, .. } => Some(errno),
        _ => None,
    }
}

/// As `fi_strerror` gives it, and then the provider.
pub fn error(met: Met) -> impl Display {
    fmt::from_fn(move |f| match (met.trouble, met.component) {
        (trouble, _) if let Some(errno) = errno(trouble) => errno.fmt(f),
        (Trouble::NoProvider | Trouble::NoDevices | Trouble::QueryFailed(_), _) => {
            f.write_str("No data available")
        }
        (Trouble::NoCredentials(_), _) => f.write_str("Function not implemented"),
        (Trouble::RetriesExceeded { .. }, Component::Provider(Provider::Cxi)) => {
            f.write_str("Input/output error - UNDELIVERABLE")
        }
        (Trouble::RetriesExceeded { .. }, Component::Provider(Provider::Efa)) => {
            f.write_str("No route to host")
        }
        _ => f.write_str("Input/output error"),
    })
}

/// The handler of the library behind the psm provider, which is silent about a signal that asks it to end.
pub fn caught(page: &mut Page, rank: Rank, signal: Signal) {
    if matches!(signal, Signal::Int | Signal::Term) {
        return;
    }
    let (run, number) = (page.run, signal.number());
    let (counter, stack) = (run.pointer(rank, Region::Mapped, 0), run.pointer(rank, Region::Stack, 0));
    page.accuse(Suspect::Rank(rank));
    page.line("");
    say!(
        page,
        "{}:{} terminated with signal {number} at PC={counter:x} SP={stack:x}.  Backtrace:",
        run.program(),
        run.pid(rank)
    );
}
