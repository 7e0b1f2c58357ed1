//! One-sided communication, in software: a target serves others only while it is in an MPI call.

mod epochs;
mod races;
mod target;

use std::cell::{RefCell, RefMut};
use std::fs::File;
use std::io;
use std::rc::Rc;

pub use self::epochs::{Epochs, Lock};
use self::races::Races;
pub use self::races::{Access, Epoch};
pub use self::target::{ANSWER, Demand, renew_watches, serve};
use self::target::{EXPOSED, Exposed, has_shared_memory};
use super::abi::{Constant, Handle, Object, Predefined, class, constant, predefined};
use super::attributes::{Attributes, Cached, Caching};
use super::communicator::{Allotment, Comm, Scope};
use super::entry;
use super::error::{Errhandler, Error, Handled, Owner, Result, ensure};
use super::info::Hints;
use crate::pages::{Mapping, memory_file, path_of};
use crate::sys;

/// One rank's part of a window, at its own addresses.
#[derive(Clone, Copy)]
pub struct Segment {
    pub base: usize,
    pub size: usize,
    pub unit: usize,
}

/// Memory that lasts as long as its window.
pub enum Backing {
    Programs,
    Allocated(usize),
    Shared(Mapping),
}

impl Drop for Backing {
    fn drop(&mut self) {
        if let Self::Allocated(address) = *self {
            free(address);
        }
    }
}

pub fn allocate(size: usize, hints: &Hints) -> Result<usize> {
    // SAFETY: it takes only numbers.
    let address = unsafe { sys::memalign(hints.alignment(), size) };
    ensure!(!address.is_null(), NO_MEM, "{size} bytes cannot be had");
    Ok(address as usize)
}

pub fn free(address: usize) {
    // SAFETY: it came from `allocate`, and its owner is done with it.
    unsafe { sys::free(address as _) }
}

pub struct Window {
    pub scope: Scope,
    pub flavor: Constant,
    pub segments: Vec<Segment>,
    pub backing: Backing,
    pub exposed: Rc<Exposed>,
    pub epochs: RefCell<Epochs>,
    pub name: RefCell<Vec<u8>>,
    pub hints: Hints,
    handler: RefCell<Errhandler>,
    attributes: Attributes,
    predefined: [(Constant, Cached); 5],
    _allotment: Allotment,
}

pub type Win = Handle<Window>;

const DEFAULT_HINTS: [(&str, &str); 6] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("alloc_shared_noncontig", "false"),
];

impl Window {
    pub fn create(
        comm: &Comm,
        flavor: Constant,
        own: Segment,
        backing: Backing,
        hints: Hints,
    ) -> Result<Self> {
        comm.intra()?;
        let _allotment = Allotment::take();
        Allotment::check()?;
        let (scope, exposed) =
            (comm.duplicate_scope(), Rc::new(Exposed::new(matches!(backing, Backing::Shared(_)))));
        exposed.memory.borrow_mut().extend((own.size > 0).then(|| own.base..own.base + own.size));
        EXPOSED.borrow_mut().insert(scope.context, exposed.clone());
        let integer = |value: usize| Cached::integer(value as i64);
        Ok(Self {
            segments: comm.scope.exchange(own)?,
            scope,
            flavor,
            backing,
            exposed,
            epochs: RefCell::default(),
            name: RefCell::default(),
            hints: hints.with_defaults(&DEFAULT_HINTS),
            handler: RefCell::new(Errhandler::named("MPI_ERRORS_ARE_FATAL")?),
            attributes: Attributes::default(),
            _allotment,
            predefined: [
                (constant::WIN_BASE, Cached::Pointer(own.base as i64)),
                (constant::WIN_SIZE, integer(own.size)),
                (constant::WIN_DISP_UNIT, integer(own.unit)),
                (constant::WIN_CREATE_FLAVOR, integer(flavor.address())),
                (constant::WIN_MODEL, integer(constant::WIN_UNIFIED.address())),
            ],
        })
    }

    pub fn is_dynamic(&self) -> bool {
        self.flavor.get() == constant::WIN_FLAVOR_DYNAMIC
    }

    pub fn races(&self) -> RefMut<'_, Races> {
        self.exposed.races.borrow_mut()
    }

    /// The present call opens an epoch, in which the rank's own stores may race.
    pub fn watch_stores(&self, epoch: Epoch) {
        let Segment { base, size, .. } = self.segments[self.scope.rank];
        self.races().watch(epoch, if has_shared_memory() { 0..0 } else { base..base + size });
    }

    pub fn withdraw(&self) {
        EXPOSED.borrow_mut().remove(&self.scope.context);
    }
}

/// So many zeroed bytes that every member has mapped.
pub fn shared_memory(scope: &Scope, size: usize) -> Result<Mapping> {
    let size = size.max(1);
    let made = (scope.rank == 0)
        .then(|| memory_file(c"window").and_then(|file| file.set_len(size as u64).map(|()| file)));
    let path = scope.share(0, made.iter().flatten().flat_map(|file| path_of(file).into_bytes()).collect())?;
    let opened = File::options().read(true).write(true).open(&*String::from_utf8_lossy(&path));
    let mapping = opened.and_then(|file| Mapping::new(&file, size));
    scope.barrier()?;
    mapping.map_err(|error: io::Error| {
        Error::new(class::NO_MEM, format!("{size} bytes cannot be shared: {error}"))
    })
}

impl Object for Window {
    const NOUN: &str = "window";
    const CLASS: Constant = class::WIN;

    fn table() -> &'static [Predefined] {
        predefined::WIN
    }

    fn on_use(window: &Win) -> Result<()> {
        entry::offer_owner(|| Owner::of(window));
        Ok(())
    }
}

impl Handled for Window {
    fn handler(&self) -> &RefCell<Errhandler> {
        &self.handler
    }
}

impl Caching for Window {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn predefined_attribute(&self, is: impl Fn(Constant) -> bool) -> Option<Cached> {
        self.predefined.iter().find(|(key, _)| is(*key)).map(|(_, value)| value.clone())
    }
}
