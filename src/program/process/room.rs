//! Whether this machine has room for more processes.

use std::fs;

use rankfall_libmpi::pages::MOST_RANKS;
use rankfall_models::Bytes;

use crate::text::{count, thousands};

/// What the smallest process takes, with its page tables and the kernel's share. Observed.
const LEAST_PER_RANK: Bytes = Bytes(160 << 10);
/// What is left to the rest of the machine.
const RESERVE: Bytes = Bytes::mib(192);

/// The machine's free memory, or its container's if that is less.
fn available() -> Option<Bytes> {
    let figure = |path: &str, label: &str| {
        let text = fs::read_to_string(path).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    let in_container = || {
        let [most, used] =
            ["max", "current"].map(|name| figure(&format!("/sys/fs/cgroup/memory.{name}"), ""));
        Some((most? + figure("/sys/fs/cgroup/memory.stat", "file ")?).saturating_sub(used?))
    };
    Some(Bytes((figure("/proc/meminfo", "MemAvailable:")? << 10).min(in_container().unwrap_or(u64::MAX))))
}

pub fn admit(ranks: u32) -> Result<(), String> {
    let (asked, needed) = (count(ranks, "rank"), LEAST_PER_RANK * ranks.into());
    if ranks as usize > MOST_RANKS {
        return Err(format!(
            "{asked} are too many: a real program can have {}",
            thousands(MOST_RANKS as u64)
        ));
    }
    match available().filter(|&free| ranks > 64 && free < needed + RESERVE) {
        Some(free) => Err(format!(
            "{asked} are too many for this machine: they need at least {needed}, and it has {free} free"
        )),
        None => Ok(()),
    }
}

pub fn check(started: u32, ranks: u32) -> Result<(), String> {
    match available().filter(|&free| free < RESERVE) {
        Some(free) => Err(too_many(started, ranks, &format!("only {free} of memory is left"))),
        None => Ok(()),
    }
}

pub fn too_many(started: u32, ranks: u32, why: &str) -> String {
    format!(
        "{} are too many for this machine: with {} started, {why}",
        count(ranks, "rank"),
        thousands(started)
    )
}
