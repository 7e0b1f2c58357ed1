//! What it is sent waits until it runs again.

use crate::CauseKind;
use crate::faults::{Fault, Key, Kind, Target, Victim};
use crate::spec::Signal;

pub const KIND: Kind = Kind {
    name: "proxy-stall",
    summary: "A node's launcher proxy is stopped",
    keys: &[Key::Node],
    cause: Some(CauseKind::LauncherFailure),
    victim: Victim::Proxy,
    ..Kind::new(inject)
};

fn inject(_: &Fault, target: &mut Target) {
    target.launcher.signal_proxies(target.site, &target.nodes, Signal::Stop, target.cause);
}
