//! The kernel's driver does not fit the library in user space.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target};

pub const KIND: Kind = Kind {
    name: "driver-mismatch",
    summary: "An adapter is listed, but querying it fails",
    keys: &[Key::Node, Key::Network],
    cause: Some(CauseKind::DriverMismatch),
    blocks: Blocks::DeviceQueries,
    onset: Onset::SetupOnly,
    needs: Needs::Verbs,
    weight: 1,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.add_defect(fault.effect.network, Defect::BadDriver);
}
