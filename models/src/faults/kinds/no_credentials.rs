//! Slurm gives a step its VNI as it starts it, and by default none to a job on one node.

use crate::CauseKind;
use crate::fabric::Defect;
use crate::faults::{Blocks, Fault, Key, Kind, Needs, Onset, Target};

pub const KIND: Kind = Kind {
    name: "no-credentials",
    summary: "The job has no VNI or key, so it cannot open an adapter",
    keys: &[Key::Node, Key::Network],
    cause: Some(CauseKind::FabricCredentials),
    blocks: Blocks::DeviceQueries,
    onset: Onset::SetupOnly,
    needs: Needs::Slingshot,
    weight: 1,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.add_defect(fault.effect.network, Defect::NoCredentials);
}
