//! A signal that comes before the proxy has started meets it as it starts.

use crate::CauseKind;
use crate::faults::{Fault, Heals, Key, Kind, Onset, Target, Victim};

pub const KIND: Kind = Kind {
    name: "proxy-kill",
    summary: "A node's launcher proxy is killed",
    keys: &[Key::Node, Key::Signal],
    cause: Some(CauseKind::LauncherFailure),
    victim: Victim::Proxy,
    heals: Heals::IfStopped,
    onset: Onset::Running,
    is_sudden: true,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.launcher.signal_proxies(target.site, &target.nodes, fault.effect.signal, target.cause);
}
