//! As with one container for each rank.

use crate::CauseKind;
use crate::faults::{Fault, Key, Kind, Needs, Onset, Target, Victim};
use crate::os::Setting;

pub const KIND: Kind = Kind {
    name: "isolated",
    summary: "Each rank has pid and ipc namespaces of its own",
    keys: &[Key::Node],
    cause: Some(CauseKind::NamespaceIsolation),
    victim: Victim::PeerAccess,
    onset: Onset::SetupOnly,
    needs: Needs::SharedNode,
    weight: 1,
    ..Kind::new(inject)
};

fn inject(_: &Fault, target: &mut Target) {
    target.site.os.configure(&target.nodes, Setting::PrivateNamespaces, target.cause);
}
