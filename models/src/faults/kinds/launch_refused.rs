//! The node answers, so the launcher learns of it at once.

use crate::CauseKind;
use crate::faults::{Fault, Key, Kind, Needs, Onset, Target};
use crate::os::Setting;

pub const KIND: Kind = Kind {
    name: "launch-refused",
    summary: "The remote shell refuses, or the proxy is not installed",
    keys: &[Key::Node],
    cause: Some(CauseKind::LauncherFailure),
    onset: Onset::SetupOnly,
    needs: Needs::OtherNode,
    weight: 1,
    ..Kind::new(inject)
};

fn inject(_: &Fault, target: &mut Target) {
    target.site.os.configure(&target.nodes, Setting::LoginRefused, target.cause);
}
