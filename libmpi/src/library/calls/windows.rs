//! Making windows, and their epochs.

use super::prelude::*;
use crate::library::audit::{self, signals};
use crate::library::operation::{self, Ends};
use crate::library::window::{Backing, Epoch, Lock, Segment, Window, allocate, shared_memory};
use crate::library::{link, polling};

fn segment(base: usize, Aint(size): Aint, Displacement(unit): Displacement) -> Result<Segment> {
    ensure!(size >= 0, SIZE, "the size is {size}");
    ensure!(unit > 0, DISP, "the unit of displacements is {unit}");
    Ok(Segment { base, size: size as usize, unit: unit as usize })
}

pub fn MPI_Win_create(
    base: Buffer,
    size: Aint,
    unit: Displacement,
    info: Option<Info>,
    comm: Comm,
    window: Out<Win>,
) -> Result<()> {
    let own = segment(base.address()?, size, unit)?;
    (own.base == 0 && own.size > 0).then(|| audit::reject("{0} makes a window of a null pointer."));
    window.create(Window::create(
        &comm,
        constant::WIN_FLAVOR_CREATE,
        own,
        Backing::Programs,
        Hints::of(info),
    )?)
}

pub fn MPI_Win_create_dynamic(info: Option<Info>, comm: Comm, window: Out<Win>) -> Result<()> {
    let own = Segment { base: 0, size: 0, unit: 1 };
    window.create(Window::create(
        &comm,
        constant::WIN_FLAVOR_DYNAMIC,
        own,
        Backing::Programs,
        Hints::of(info),
    )?)
}

pub fn MPI_Win_allocate(
    size: Aint,
    unit: Displacement,
    info: Option<Info>,
    comm: Comm,
    baseptr: Out<Word>,
    window: Out<Win>,
) -> Result<()> {
    let (own, hints) = (segment(0, size, unit)?, Hints::of(info));
    let own = Segment { base: if own.size > 0 { allocate(own.size, &hints)? } else { 0 }, ..own };
    baseptr.set(Word(own.base as i64))?;
    window.create(Window::create(
        &comm,
        constant::WIN_FLAVOR_ALLOCATE,
        own,
        Backing::Allocated(own.base),
        hints,
    )?)
}

pub fn MPI_Win_allocate_shared(
    size: Aint,
    unit: Displacement,
    info: Option<Info>,
    comm: Comm,
    baseptr: Out<Word>,
    window: Out<Win>,
) -> Result<()> {
    let (own, scope, node) = (segment(0, size, unit)?, comm.intra()?, link::job()?.node as usize);
    let all = scope.exchange([own.size, node])?;
    ensure!(all.iter().all(|&[_, theirs]| theirs == node), RMA_SHARED, "the ranks are not all on one node");
    let before = |rank: usize| all[..rank].iter().map(|[size, _]| size).sum::<usize>();
    let mapping = shared_memory(scope, before(all.len()))?;
    let own = Segment { base: mapping.address() + before(scope.rank), ..own };
    baseptr.set(Word(own.base as i64))?;
    window.create(Window::create(
        &comm,
        constant::WIN_FLAVOR_SHARED,
        own,
        Backing::Shared(mapping),
        Hints::of(info),
    )?)
}

pub fn MPI_Win_shared_query(
    window: Win,
    rank: i32,
    size: Out<Aint>,
    unit: Out<Displacement>,
    baseptr: Out<Word>,
) -> Result<()> {
    let segments = &window.segments;
    let rank = match rank == constant::PROC_NULL {
        true => segments.iter().position(|segment| segment.size > 0).unwrap_or_default(),
        false => window.scope.local.process(rank).map(|_| rank as usize)?,
    };
    let (base, length) = match &window.backing {
        Backing::Shared(mapping) => (
            mapping.address() + segments[..rank].iter().map(|it| it.size).sum::<usize>(),
            segments[rank].size,
        ),
        _ if rank == window.scope.rank => (segments[rank].base, segments[rank].size),
        _ => (0, 0),
    };
    let is_apart = window.hints.get(b"alloc_shared_noncontig").is_some_and(|it| it == b"true");
    let base = if length == 0 && is_apart { 0 } else { base };
    size.set(Aint(length as i64))?;
    unit.set(Displacement(segments[rank].unit as i64))?;
    baseptr.set(Word(base as i64))
}

pub fn MPI_Win_attach(window: Win, base: Buffer, size: Aint) -> Result<()> {
    ensure!(window.is_dynamic(), RMA_FLAVOR, "the window is not dynamic");
    let Segment { base, size, .. } = segment(base.address()?, size, Displacement(1))?;
    window.exposed.memory.borrow_mut().push(base..base + size);
    Ok(())
}

pub fn MPI_Win_detach(window: Win, base: Const<Buffer>) -> Result<()> {
    ensure!(window.is_dynamic(), RMA_FLAVOR, "the window is not dynamic");
    let (base, mut attached) = (base.address()?, window.exposed.memory.borrow_mut());
    let place = attached.iter().rposition(|memory| memory.start == base);
    attached.remove(place.ok_or_else(|| Error::new(class::RMA_ATTACH, "that memory is not attached"))?);
    Ok(())
}

pub fn MPI_Win_free(place: InOut<Win>) -> Result<()> {
    let window = place.get()?;
    ensure!(!window.epochs.borrow().is_open(), RMA_SYNC, "an epoch is still open");
    window.epochs.borrow().expect_no_fence();
    window.races().stop_watching();
    signals::quietly(|| window.flush(None))?;
    signals::quietly(|| window.scope.barrier())?;
    window.delete_attributes()?;
    window.withdraw();
    place.free()
}

pub fn MPI_Win_get_group(window: Win, group: Out<Group>) -> Result<()> {
    group.create(window.scope.local.clone())
}

pub fn MPI_Win_set_name(window: Win, name: Text) -> Result<()> {
    set_name(&window.name, name)
}

pub fn MPI_Win_get_name(window: Win, name: OutText, length: Out<Length>) -> Result<()> {
    get_name(&window.name, name, length)
}

pub fn MPI_Win_set_info(window: Win, info: Option<Info>) -> Result<()> {
    window.hints.update(info)
}

pub fn MPI_Win_get_info(window: Win, info: Out<Info>) -> Result<()> {
    info.create(window.hints.clone())
}

pub fn MPI_Win_fence(assertions: i32, window: Win) -> Result<()> {
    window
        .fence(constant::MODE_NOSUCCEED.is_set_in(assertions), constant::MODE_NOPRECEDE.is_set_in(assertions))
}

fn members(group: &Group, window: &Win) -> Result<Vec<u32>> {
    ensure!(
        group.iter().all(|process| window.scope.local.contains(process)),
        GROUP,
        "the window lacks some of the group"
    );
    Ok(group.to_vec())
}

pub fn MPI_Win_post(group: Group, assertions: i32, window: Win) -> Result<()> {
    window.post(&members(&group, &window)?, lock_for(assertions) == Lock::Held)
}

pub fn MPI_Win_start(group: Group, assertions: i32, window: Win) -> Result<()> {
    window.start(&members(&group, &window)?, lock_for(assertions) == Lock::Held)
}

pub fn MPI_Win_complete(window: Win) -> Result<()> {
    window.complete()
}

fn posted(window: &Win) -> Result<Vec<operation::Operation>> {
    window
        .epochs
        .borrow()
        .posted
        .clone()
        .ok_or_else(|| Error::new(class::RMA_SYNC, "the window is not posted"))
}

pub fn MPI_Win_wait(window: Win) -> Result<()> {
    let completions = posted(&window)?;
    window.epochs.borrow_mut().posted = None;
    window.races().close();
    let finished = operation::finish(&completions);
    window.races().forget(Epoch::Exposure);
    finished
}

pub fn MPI_Win_test(window: Win, flag: Out<bool>) -> Result<()> {
    let completions = posted(&window)?;
    operation::test(&completions, Ends::All)?;
    flag.set_with(completions.iter().all(|it| it.is_over()).then_some(window), MPI_Win_wait)
}

fn lock_for(assertions: i32) -> Lock {
    if constant::MODE_NOCHECK.is_set_in(assertions) { Lock::Unchecked } else { Lock::Held }
}

/// It does nothing for `MPI_PROC_NULL`.
fn at(rank: i32, window: &Win, work: impl FnOnce(u32) -> Result<()>) -> Result<()> {
    if rank == constant::PROC_NULL { Ok(()) } else { work(window.scope.local.process(rank)?) }
}

pub fn MPI_Win_lock(kind: i32, rank: i32, assertions: i32, window: Win) -> Result<()> {
    ensure!(
        kind == constant::LOCK_EXCLUSIVE || kind == constant::LOCK_SHARED,
        LOCKTYPE,
        "{kind} is no kind of lock"
    );
    at(rank, &window, |target| window.lock(target, kind == constant::LOCK_EXCLUSIVE, lock_for(assertions)))
}

pub fn MPI_Win_unlock(rank: i32, window: Win) -> Result<()> {
    at(rank, &window, |target| window.unlock(Some(target)))
}

pub fn MPI_Win_lock_all(assertions: i32, window: Win) -> Result<()> {
    let is_mapped =
        |&(rank, _): &(usize, u32)| rank == window.scope.rank || matches!(window.backing, Backing::Shared(_));
    window.lock_all(
        lock_for(assertions),
        window.scope.local.iter().enumerate().filter(is_mapped).map(|(_, it)| it),
    )
}

pub fn MPI_Win_unlock_all(window: Win) -> Result<()> {
    window.unlock(None)
}

fn passive(window: &Win) -> Result<&Window> {
    ensure!(window.epochs.borrow().is_passive(), RMA_SYNC, "the window is not locked");
    Ok(window)
}

pub fn MPI_Win_flush(rank: i32, window: Win) -> Result<()> {
    at(rank, &window, |target| passive(&window)?.flush(Some(target)))
}

pub fn MPI_Win_flush_all(window: Win) -> Result<()> {
    passive(&window)?.flush(None)
}

pub fn MPI_Win_flush_local(rank: i32, window: Win) -> Result<()> {
    at(rank, &window, |target| passive(&window)?.finish_locally(Some(target), Vec::new()))
}

pub fn MPI_Win_flush_local_all(window: Win) -> Result<()> {
    passive(&window)?.finish_locally(None, Vec::new())
}

pub fn MPI_Win_sync(_window: Win) -> Result<()> {
    polling::idle();
    Ok(())
}
