//! It holds on every node.

use crate::CauseKind;
use crate::faults::{Fault, Kind, Onset, Target, Victim};
use crate::os::Setting;

pub const KIND: Kind = Kind {
    name: "pmi-mismatch",
    summary: "The launcher's PMI is not the one that the library speaks",
    keys: &[],
    cause: Some(CauseKind::PmiMismatch),
    victim: Victim::Pmi,
    onset: Onset::SetupOnly,
    weight: 1,
    ..Kind::new(inject)
};

fn inject(_: &Fault, target: &mut Target) {
    target.site.os.configure(&target.nodes, Setting::ForeignPmi, target.cause);
}
