//! One that comes before the process has started meets it as it starts.

use crate::CauseKind;
use crate::faults::{Fault, Heals, Key, Kind, Onset, Target, Victim};

pub const KIND: Kind = Kind {
    name: "kill",
    summary: "A rank gets a signal",
    keys: &[Key::Rank, Key::Signal],
    cause: Some(CauseKind::ProcessKill),
    victim: Victim::Rank,
    heals: Heals::IfStopped,
    onset: Onset::Running,
    weight: 8,
    is_sudden: true,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    target.site.os.kill(&mut target.site.cx, fault.rank, fault.effect.signal, target.cause);
}
