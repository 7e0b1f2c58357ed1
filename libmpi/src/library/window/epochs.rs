//! A window as its rank reaches others through it: which epochs are open, and what is not yet complete in them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::slice::from_ref;

use super::target::{ANSWER, Demand, has_shared_memory};
use super::{Access, Epoch, Window};
use crate::library::audit::footprint::{Footprint, meet};
use crate::library::audit::{self, signals};
use crate::library::datatype::Region;
use crate::library::error::{Error, Result, class, ensure};
use crate::library::group::own_process;
use crate::library::link::Link;
use crate::library::messages::Address;
use crate::library::operation::{self, Blocks, Destination, Operation};
use crate::library::{entry, polling};
use crate::protocol::{Called, Order, Rule, Unit, Wire};
use crate::reduction::Reduction;

/// The tags of post-start-complete-wait.
const POSTED: u32 = 1;
const COMPLETED: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Lock {
    Held,
    /// The program has promised that nobody else wants it.
    Unchecked,
}

/// Targets are named by their processes.
#[derive(Default)]
pub struct Epochs {
    is_fenced: bool,
    fences: u64,
    /// The first access since the last fence that only the next one completes.
    unfenced: Option<Called>,
    /// Whether the rank has taken an exclusive lock since it last held none.
    has_exclusive: bool,
    locks: BTreeMap<u32, Lock>,
    /// Each target is locked only when it is first reached.
    all_locked: Option<Lock>,
    /// The targets of `MPI_Win_start`, each with its post if that has yet to be waited for.
    started: Option<BTreeMap<u32, Option<Operation>>>,
    /// What `MPI_Win_wait` waits for.
    pub posted: Option<Vec<Operation>>,
    /// Those that have not confirmed what was sent to them.
    unconfirmed: BTreeSet<u32>,
    under_way: BTreeMap<u32, Vec<Operation>>,
}

impl Epochs {
    pub fn is_passive(&self) -> bool {
        self.all_locked.is_some() || !self.locks.is_empty()
    }

    pub fn is_open(&self) -> bool {
        self.is_passive() || self.started.is_some() || self.posted.is_some()
    }

    pub fn is_unfinished(&self) -> bool {
        self.is_open() || self.unfenced.is_some()
    }

    /// The present call needs the last fence's epoch to be over.
    pub fn expect_no_fence(&self) {
        if let Some(access) = self.unfenced {
            let text = "{0} comes before the MPI_Win_fence that would complete {1}.";
            audit::report(Rule::ValidCalls, text, &[entry::called(), access]);
        }
    }

    fn expect_no_access(&self, is_open: bool) {
        is_open.then(|| audit::reject("{0} comes while an epoch of another kind is open on the window."));
    }
}

impl Window {
    pub fn demand(
        &self,
        target: u32,
        demand: &Demand,
        size: usize,
        data: impl FnOnce(&mut Link) -> io::Result<()>,
    ) -> Operation {
        let mut header = Vec::new();
        _ = demand.put(&mut header);
        let message = self.scope.message(Address::new(target, ANSWER), size, Unit::Byte);
        let order = |start| Order::Active { start, message, header: header.len() as u64 };
        Operation::new(Destination::Nowhere, None)
            .start(Blocks::No, order, |link| link.write_all(&header).and_then(|()| data(link)))
    }

    fn ask(&self, target: u32, demand: &Demand) -> Operation {
        let answer = self.scope.receive_bytes(Address::new(target, ANSWER));
        self.demand(target, demand, 0, |_| Ok(())).abandon();
        answer
    }

    /// Waits until an epoch lets the rank reach the target.
    pub fn open_access(&self, target: u32) -> Result<()> {
        let mut epochs = self.epochs.borrow_mut();
        if epochs.locks.contains_key(&target) {
            return Ok(());
        }
        if let Some(lock) = epochs.all_locked {
            drop(epochs);
            return self.acquire(target, false, lock);
        }
        let is_fenced = epochs.is_fenced;
        match epochs.started.as_mut().and_then(|started| started.get_mut(&target)) {
            Some(post) => operation::finish(post.take().as_slice()),
            None if is_fenced => Ok(()),
            None => Err(Error::new(class::RMA_SYNC, "no epoch is open on the target")),
        }
    }

    /// Of the present call, whose target [is open](Self::open_access).
    pub fn access(&self, target: u32, writes: bool, atomic: Option<Reduction>) -> Access {
        let (called, mut epochs) = (entry::called(), self.epochs.borrow_mut());
        let epoch = if epochs.locks.contains_key(&target) {
            writes.then(signals::speak);
            Epoch::Passive
        } else if epochs.started.as_ref().is_some_and(|started| started.contains_key(&target)) {
            Epoch::Exposure
        } else {
            epochs.unfenced.get_or_insert(called);
            Epoch::Fence { nth: epochs.fences }
        };
        let heard = if has_shared_memory() { u64::MAX } else { signals::last_heard() };
        Access { called, epoch, writes, atomic, is_local: false, heard }
    }

    /// An access's own buffer may lie in the window too.
    pub fn note_buffer(&self, access: Access, buffer: &Region, writes: bool) {
        let is_exposed = self.exposed.memory.borrow().iter().any(|memory| meet(memory, &buffer.hull()));
        if is_exposed && access.epoch != Epoch::Exposure {
            let (access, footprint) =
                (Access { writes, atomic: None, is_local: true, ..access }, Footprint::of(from_ref(buffer)));
            // The rank may have just filled the buffer, and what it fetches will look like a store.
            self.races().forget_stores();
            self.races().admit(access, footprint, Some(signals::now()), || {});
        }
    }

    pub fn fence(&self, is_last: bool, is_first: bool) -> Result<()> {
        let nth = {
            let mut epochs = self.epochs.borrow_mut();
            epochs.expect_no_access(epochs.is_open());
            is_first.then(|| epochs.expect_no_fence());
            (epochs.is_fenced, epochs.unfenced, epochs.fences) = (!is_last, None, epochs.fences + 1);
            epochs.fences
        };
        self.races().close();
        let flushed = self.flush(None);
        (!is_last).then(|| self.watch_stores(Epoch::Fence { nth }));
        let met = self.scope.barrier();
        self.races().forget(Epoch::Fence { nth: nth - 1 });
        met.and(flushed)
    }

    pub fn note_access(&self, target: u32, operations: &[Operation]) {
        let mut epochs = self.epochs.borrow_mut();
        epochs.unconfirmed.insert(target);
        epochs.under_way.entry(target).or_default().extend_from_slice(operations);
    }

    fn acquire(&self, target: u32, is_exclusive: bool, lock: Lock) -> Result<()> {
        if lock == Lock::Held {
            let answer = [signals::quietly(|| self.ask(target, &Demand::Lock { is_exclusive }))];
            signals::quietly(|| operation::finish(&answer))?;
            (!answer[0].take_data().is_empty()).then(signals::exchange);
        }
        let mut epochs = self.epochs.borrow_mut();
        epochs.locks.insert(target, lock);
        epochs.has_exclusive |= is_exclusive;
        Ok(())
    }

    pub fn lock(&self, target: u32, is_exclusive: bool, lock: Lock) -> Result<()> {
        let is_locked = |epochs: &Epochs| epochs.all_locked.is_some() || epochs.locks.contains_key(&target);
        ensure!(!is_locked(&self.epochs.borrow()), RMA_SYNC, "the target is already locked");
        self.expect_passive_target();
        // Whoever holds the rank's own lock may reach the window until then.
        let is_first = !self.epochs.borrow().is_passive() && target != own_process();
        is_first.then(|| self.watch_stores(Epoch::Passive));
        self.acquire(target, is_exclusive, lock)?;
        (target == own_process()).then(|| self.watch_stores(Epoch::Passive));
        Ok(())
    }

    fn expect_passive_target(&self) {
        let epochs = self.epochs.borrow();
        epochs.expect_no_fence();
        epochs.expect_no_access(epochs.started.is_some());
    }

    /// `at_once` are the targets that the rank can reach with plain loads and stores.
    pub fn lock_all(&self, lock: Lock, mut at_once: impl Iterator<Item = u32>) -> Result<()> {
        ensure!(!self.epochs.borrow().is_passive(), RMA_SYNC, "the window is already locked");
        self.expect_passive_target();
        self.epochs.borrow_mut().all_locked = Some(lock);
        at_once.try_for_each(|target| self.acquire(target, false, lock))?;
        self.watch_stores(Epoch::Passive);
        Ok(())
    }

    /// `None` stands for all the targets, here and below.
    pub fn unlock(&self, target: Option<u32>) -> Result<()> {
        let mut epochs = self.epochs.borrow_mut();
        let is_locked = target.map_or(epochs.all_locked.is_some(), |it| {
            epochs.all_locked.is_none() && epochs.locks.contains_key(&it)
        });
        ensure!(is_locked, RMA_SYNC, "it is not locked");
        epochs.all_locked = None;
        let released = epochs.locks.extract_if(among(target), |_, _| true);
        let held: Vec<_> =
            released.filter(|&(_, lock)| lock == Lock::Held).map(|(target, _)| target).collect();
        held.iter().for_each(|target| _ = epochs.unconfirmed.remove(target));
        self.races().close();
        epochs.has_exclusive.then(signals::speak);
        epochs.has_exclusive &= epochs.is_passive();
        drop(epochs);
        signals::quietly(|| {
            self.confirm(target, held.iter().map(|&it| self.ask(it, &Demand::Unlock)).collect())
        })
    }

    pub fn flush(&self, target: Option<u32>) -> Result<()> {
        // A rank that has nothing to flush is polling its own window.
        self.epochs.borrow().unconfirmed.is_empty().then(signals::note_traffic);
        signals::quietly(|| self.confirm(target, Vec::new()))
    }

    fn confirm(&self, target: Option<u32>, mut answers: Vec<Operation>) -> Result<()> {
        let unconfirmed: Vec<_> =
            self.epochs.borrow_mut().unconfirmed.extract_if(among(target), |_| true).collect();
        answers.extend(unconfirmed.into_iter().map(|target| self.ask(target, &Demand::Flush)));
        self.finish_locally(target, answers.clone())?;
        let have_missed = answers.iter().any(|answer| !answer.take_data().is_empty());
        ensure!(!have_missed, RMA_RANGE, "an access lay outside the target's window");
        Ok(())
    }

    /// With nothing to wait for, it still lets other ranks run.
    pub fn finish_locally(&self, target: Option<u32>, mut others: Vec<Operation>) -> Result<()> {
        others.extend(
            self.epochs
                .borrow_mut()
                .under_way
                .extract_if(among(target), |_, _| true)
                .flat_map(|(_, all)| all),
        );
        if others.is_empty() {
            polling::idle();
        }
        operation::finish(&others)
    }

    pub fn post(&self, origins: &[u32], is_checked: bool) -> Result<()> {
        ensure!(self.epochs.borrow().posted.is_none(), RMA_SYNC, "the window is already posted");
        self.epochs.borrow().expect_no_fence();
        let completions =
            origins.iter().map(|&origin| self.scope.receive_bytes(Address::new(origin, COMPLETED)));
        self.epochs.borrow_mut().posted = Some(completions.collect());
        for &origin in origins.iter().filter(|_| is_checked) {
            self.scope.send_bytes(Address::new(origin, POSTED), &[]).abandon();
        }
        self.watch_stores(Epoch::Exposure);
        Ok(())
    }

    pub fn start(&self, targets: &[u32], is_checked: bool) -> Result<()> {
        ensure!(self.epochs.borrow().started.is_none(), RMA_SYNC, "an access epoch is already open");
        let epochs = self.epochs.borrow();
        epochs.expect_no_fence();
        epochs.expect_no_access(epochs.is_passive());
        drop(epochs);
        let post = |&target: &u32| {
            (target, is_checked.then(|| self.scope.receive_bytes(Address::new(target, POSTED))))
        };
        self.epochs.borrow_mut().started = Some(targets.iter().map(post).collect());
        Ok(())
    }

    pub fn complete(&self) -> Result<()> {
        let started = self.epochs.borrow_mut().started.take();
        let started = started.ok_or_else(|| Error::new(class::RMA_SYNC, "no access epoch is open"))?;
        self.confirm(None, started.values().flatten().cloned().collect())?;
        let tell = |&target: &u32| self.scope.send_bytes(Address::new(target, COMPLETED), &[]);
        operation::finish(&started.keys().map(tell).collect::<Vec<_>>())
    }
}

fn among(target: Option<u32>) -> std::ops::RangeInclusive<u32> {
    target.map_or(0..=u32::MAX, |target| target..=target)
}
