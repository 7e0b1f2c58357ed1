//! Accesses to one rank's window that touch the same bytes, with nothing to order them.
//!
//! The rank's own stores are seen only by what they leave: while it has an epoch open, it keeps a copy of the window.

use std::collections::VecDeque;
use std::ops::Range;

use crate::library::abi::memory;
use crate::library::audit::footprint::{Footprint, meet};
use crate::library::audit::{self, report, signals};
use crate::library::entry;
use crate::protocol::{Called, Rule, wire};
use crate::reduction::{Operator, Reduction};
use crate::sys;

/// An access is held against so many before it, and run by run against so many whose hulls meet its own.
const MOST_KEPT: usize = 1024;
const MOST_NEAR: usize = 16;
/// The bytes of a window that are watched for stores, and how often they are copied.
const MOST_WATCHED: usize = 256 << 10;
const MOST_COPIES: u32 = 4096;

wire! {
    #[derive(Copy)]
    pub struct Access {
        pub called: Called,
        pub epoch: Epoch,
        pub writes: bool,
        /// For an accumulate or its like.
        pub atomic: Option<Reduction>,
        /// Whether it is of a call's own buffer, and not of its target.
        pub is_local: bool,
        /// See [`signals::last_heard`].
        pub heard: u64,
    }

    #[derive(Copy)]
    pub enum Epoch {
        Fence { nth: u64 },
        /// Between a post and its wait.
        Exposure,
        Passive,
    }
}

struct Kept {
    access: Access,
    footprint: Footprint,
    /// When it completed. Only a passive one does so before its epoch ends.
    completed: Option<u64>,
    /// Whether it came while the present [`Watch`] was on.
    is_watched: bool,
}

/// The rank's own epoch.
struct Watch {
    opened: Called,
    epoch: Epoch,
    times_spoken: u64,
    start: usize,
    copy: Vec<u8>,
}

#[derive(Default)]
pub struct Races {
    kept: VecDeque<Kept>,
    copies: u32,
    watch: Option<Watch>,
    /// What the rank stored in its last epoch, which is still to be told to the others.
    stored: Option<(Watch, Footprint)>,
}

impl Watch {
    /// If it has spoken, another rank may know that a store is over.
    fn is_silent(&self) -> bool {
        self.times_spoken == signals::times_spoken()
    }

    fn is_there(&self) -> bool {
        sys::is_readable(&(self.start..self.start + self.copy.len()))
    }

    fn clipped(&self, run: &Range<usize>) -> Range<usize> {
        let place = |at: usize| at.saturating_sub(self.start).min(self.copy.len());
        place(run.start)..place(run.end)
    }

    fn differs_in(&self, footprint: &Footprint) -> bool {
        let mut runs = footprint.runs().iter().map(|run| self.clipped(run));
        runs.any(|run| memory(self.start + run.start, run.len()) != &self.copy[run])
    }

    fn differences(&self) -> Footprint {
        const STRIDE: usize = 64;
        let blocks = self.copy.chunks(STRIDE).zip(memory(self.start, self.copy.len()).chunks(STRIDE));
        let changed = blocks.zip((self.start..).step_by(STRIDE)).filter(|((old, new), _)| old != new);
        let bytes = changed.flat_map(|((old, new), at)| (at..).zip(old.iter().zip(new)));
        let bytes = bytes.filter(|(_, (old, new))| old != new).map(|(at, _)| at..at + 1);
        Footprint::of_runs(bytes.take(MOST_KEPT).collect())
    }

    fn report(&self, access: &Access) {
        let text =
            "In the epoch that {0} opens, the rank stores to the bytes of its window that {1} reaches.";
        report(Rule::BuffersRespected, text, &[self.opened, access.called]);
    }
}

impl Access {
    /// The standard asks for one type and one operator. Locks are commonly built by mixing in swaps, and that works.
    fn is_atomic_with(&self, other: &Self) -> bool {
        let combines = |it: Reduction| !matches!(it.operator, Operator::Replace | Operator::Keep);
        self.atomic.zip(other.atomic).is_some_and(|(own, theirs)| {
            let is_mixed = own.operator != theirs.operator && combines(own) && combines(theirs);
            self.called.rank == other.called.rank || own.operand == theirs.operand && !is_mixed
        })
    }
}

impl Kept {
    fn races_with(&self, later: &Access) -> bool {
        let earlier = &self.access;
        // A rank knows when its own access has completed, unless it is a read whose data is not yet back.
        let is_known = earlier.called.rank == later.called.rank && (earlier.writes || earlier.is_local);
        earlier.epoch == later.epoch
            && (earlier.writes || later.writes)
            && !earlier.is_atomic_with(later)
            && self.completed.is_none_or(|time| later.heard < time && !is_known)
    }
}

impl Races {
    /// `apply` carries the access out. `completed` is for one that needs no flush.
    pub fn admit(
        &mut self,
        access: Access,
        footprint: Footprint,
        completed: Option<u64>,
        apply: impl FnOnce(),
    ) {
        let near = self
            .kept
            .iter()
            .rev()
            .filter(|it| meet(&it.footprint.hull, &footprint.hull) && it.races_with(&access));
        if let Some(rival) = near.take(MOST_NEAR).find(|it| it.footprint.overlaps(&footprint)) {
            let text = "{0} and {1} reach the same bytes of a window. One writes, and nothing orders them.";
            report(Rule::BuffersRespected, text, &[access.called, rival.access.called]);
        }
        let is_open = |watch: &Watch| {
            watch.epoch == access.epoch && (watch.epoch != Epoch::Passive || watch.is_silent())
        };
        match (&self.stored, &self.watch) {
            (Some((watch, stored)), _) if is_open(watch) && stored.overlaps(&footprint) => {
                watch.report(&access)
            }
            (_, Some(watch)) if watch.is_silent() && watch.differs_in(&footprint) => watch.report(&access),
            _ => {}
        }
        apply();
        if let Some(watch) = &mut self.watch {
            for run in footprint.runs() {
                let run = watch.clipped(run);
                watch.copy[run.clone()].copy_from_slice(memory(watch.start + run.start, run.len()));
            }
        }
        self.kept.drain(..usize::from(self.kept.len() == MOST_KEPT));
        let is_watched = self.watch.as_ref().is_some_and(|watch| watch.epoch == access.epoch);
        let completed = completed.filter(|_| access.epoch == Epoch::Passive);
        self.kept.push_back(Kept { access, footprint, completed, is_watched });
    }

    /// An origin has flushed.
    pub fn complete(&mut self, origin: u32, now: u64) {
        let is_its = |it: &&mut Kept| (it.access.called.rank, it.access.epoch) == (origin, Epoch::Passive);
        self.kept.iter_mut().filter(is_its).for_each(|it| _ = it.completed.get_or_insert(now));
    }

    /// The present call opens an epoch of the rank's own.
    pub fn watch(&mut self, epoch: Epoch, window: Range<usize>) {
        let window = window.start..window.end.min(window.start + MOST_WATCHED);
        self.copies = self.copies.saturating_add(1);
        if self.copies > MOST_COPIES {
            return self.forget_stores();
        }
        self.kept.iter_mut().for_each(|it| it.is_watched = false);
        self.watch =
            (audit::is_thorough() && !window.is_empty() && sys::is_readable(&window)).then(|| Watch {
                opened: entry::called(),
                epoch,
                times_spoken: signals::times_spoken(),
                start: window.start,
                copy: memory(window.start, window.len()).to_vec(),
            });
    }

    /// A call has ended. If others may now know of the rank's stores so far, only those to come can race.
    pub fn renew(&mut self) {
        let Some(watch) = self.watch.take_if(|watch| !watch.is_silent()).filter(Watch::is_there) else {
            return;
        };
        match watch.epoch {
            Epoch::Passive => self.kept.iter_mut().for_each(|it| it.is_watched = false),
            _ => self.compare(&watch),
        }
        self.copies = self.copies.saturating_add(1);
        self.watch = (self.copies <= MOST_COPIES).then(|| Watch {
            times_spoken: signals::times_spoken(),
            copy: memory(watch.start, watch.copy.len()).to_vec(),
            ..watch
        });
    }

    /// With the accesses that have come.
    fn compare(&self, watch: &Watch) {
        let raced = self.kept.iter().find(|it| it.is_watched && watch.differs_in(&it.footprint));
        raced.inspect(|it| watch.report(&it.access));
    }

    /// The rank makes no more stores in its epoch.
    pub fn close(&mut self) {
        let Some(watch) = self.watch.take().filter(Watch::is_there) else { return };
        if watch.epoch != Epoch::Passive || watch.is_silent() {
            self.compare(&watch);
        }
        self.stored = watch.is_silent().then(|| watch.differences()).map(|stored| (watch, stored));
    }

    /// No more accesses of this epoch will come.
    pub fn forget(&mut self, epoch: Epoch) {
        self.kept.retain(|it| it.access.epoch != epoch);
        self.stored.take_if(|(watch, _)| watch.epoch == epoch);
    }

    /// The program may already have freed the memory.
    pub fn stop_watching(&mut self) {
        self.watch = None;
    }

    /// Its memory may have been changed by other means than a store, or a lock has ordered its stores.
    pub fn forget_stores(&mut self) {
        (self.watch, self.stored) = (None, None);
    }
}
