//! Whoever reads that far meets the hole: the sender, the kernel or an adapter.

use crate::CauseKind;
use crate::faults::{Buffer, Fault, Key, Kind, Target, Victim};
use crate::os::Hole;

pub const KIND: Kind = Kind {
    name: "unmap",
    summary: "Part of a rank's send buffer is unmapped",
    keys: &[Key::Rank, Key::Buffer],
    cause: Some(CauseKind::BadBuffer),
    victim: Victim::Rank,
    ..Kind::new(inject)
};

fn inject(fault: &Fault, target: &mut Target) {
    let Buffer { step, peer, offset } = fault.effect.buffer;
    target.site.os.unmap(Hole { rank: fault.rank, step, peer, offset, cause: target.cause });
}
