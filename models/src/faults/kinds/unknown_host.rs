//! Only the launcher looks names up; ranks exchange addresses.

use crate::CauseKind;
use crate::faults::{Fault, Key, Kind, Needs, Onset, Target};
use crate::os::Setting;

pub const KIND: Kind = Kind {
    name: "unknown-host",
    summary: "The node's name does not resolve",
    keys: &[Key::Node],
    cause: Some(CauseKind::LauncherFailure),
    onset: Onset::SetupOnly,
    needs: Needs::OtherNode,
    weight: 1,
    ..Kind::new(inject)
};

fn inject(_: &Fault, target: &mut Target) {
    target.site.os.configure(&target.nodes, Setting::Unresolvable, target.cause);
}
