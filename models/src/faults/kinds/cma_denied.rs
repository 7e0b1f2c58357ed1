//! As under Yama, or in a container without `CAP_SYS_PTRACE`.

use crate::CauseKind;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target, Victim};
use crate::os::Setting;

pub const KIND: Kind = Kind {
    name: "cma-denied",
    summary: "`process_vm_readv` gives EPERM",
    keys: &[Key::Node],
    cause: Some(CauseKind::CmaDenied),
    victim: Victim::PeerAccess,
    blocks: Blocks::OneTransport,
    onset: Onset::MostlySetup,
    needs: Needs::SharedNode,
    ..Kind::new(inject)
};

fn inject(_: &Fault, target: &mut Target) {
    target.site.os.configure(&target.nodes, Setting::PtraceDenied, target.cause);
}
