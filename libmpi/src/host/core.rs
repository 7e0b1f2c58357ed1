//! Keeping a run on one core, where passing the turn is several times quicker than between two.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::sys::{self, CpuSet};

/// Each is a policy, and a slice in nanoseconds. 0 is the kernel's own.
const USUAL: (u64, u64) = (0, 0);
/// A process that is woken does not displace the one that woke it, which is about to sleep anyway. A long slice spares
/// the kernel setting a timer at each switch.
const BATCH: (u64, u64) = (3, 100_000_000);

pub struct Core {
    number: usize,
    /// A name that the kernel frees with its owner, and that keeps other runs off the core. Nothing is sent to it.
    _claim: Option<UnixDatagram>,
}

/// The thread, and what it starts, stay on a core until this is dropped.
pub struct Pinned(Option<CpuSet>);

impl Core {
    /// One that no other run has, if there is one.
    pub(super) fn claim() -> io::Result<Self> {
        let (allowed, here) = (affinity()?, sys::sched_getcpu().max(0) as usize);
        let others = (0..64 * allowed.len()).filter(|core| allowed[core / 64] >> (core % 64) & 1 == 1);
        let claim = |number| {
            let name = SocketAddr::from_abstract_name(format!("rankfall-core-{number}")).ok()?;
            Some(Self { number, _claim: Some(UnixDatagram::bind_addr(&name).ok()?) })
        };
        Ok([here].into_iter().chain(others).find_map(claim).unwrap_or(Self { number: here, _claim: None }))
    }

    pub fn pin(&self) -> Pinned {
        let (before, mut only) = (affinity().ok(), CpuSet::default());
        only[self.number / 64 % 16] = 1 << (self.number % 64);
        schedule(&only, BATCH);
        Pinned(before)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.0.iter().for_each(|before| schedule(before, USUAL));
    }
}

fn affinity() -> io::Result<CpuSet> {
    let mut set = CpuSet::default();
    // SAFETY: the set has the size that is given.
    sys::checked(unsafe { sys::sched_getaffinity(0, size_of::<CpuSet>(), &mut set) }).map(|_| set)
}

/// A refusal costs only speed.
fn schedule(cores: &CpuSet, (policy, slice): (u64, u64)) {
    const SYS_SCHED_SETATTR: std::ffi::c_long = if cfg!(target_arch = "x86_64") { 314 } else { 274 };
    unsafe extern "C" {
        safe fn nice(increment: i32) -> i32;
    }
    let attributes = [policy << 32 | 48, 0, u64::from(nice(0) as u32), slice, 0, 0];
    // SAFETY: the set has the size that is given, and the array is laid out as a `sched_attr` of 48 bytes.
    unsafe {
        sys::sched_setaffinity(0, size_of::<CpuSet>(), cores);
        sys::syscall(SYS_SCHED_SETATTR, 0, attributes.as_ptr(), 0);
    }
}
