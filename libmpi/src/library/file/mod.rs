//! MPI-IO on real files. Each rank reads and writes its own bytes, and that takes no simulated time.

mod view;

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

pub use self::view::{EXTERNAL, View};
use super::abi::{Constant, Handle, Object, Predefined, Status, class, constant, predefined};
use super::communicator::Scope;
use super::datatype::Region;
use super::error::{Errhandler, Error, Handled, NullFile, Owner, Result, ensure};
use super::info::Hints;
use super::{Serialized, entry};
use crate::pages::Mapping;

pub struct OpenFile {
    pub scope: Scope,
    pub file: RefCell<Option<std::fs::File>>,
    pub path: PathBuf,
    pub mode: i32,
    pub view: RefCell<View>,
    pub position: Cell<u64>,
    /// It holds the shared position.
    pub shared: Mapping,
    pub is_atomic: Cell<bool>,
    /// Of a split collective that has begun.
    pub begun: Cell<Option<Status>>,
    pub hints: Hints,
    pub handler: RefCell<Errhandler>,
}

pub type File = Handle<OpenFile>;

pub fn null_file() -> Result<Rc<NullFile>> {
    static NULL: Serialized<OnceCell<Rc<NullFile>>> = Serialized(OnceCell::new());
    let returning = Errhandler::named("MPI_ERRORS_RETURN")?;
    Ok(NULL.get_or_init(|| Rc::new(NullFile(RefCell::new(returning)))).clone())
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let class = match error.kind() {
            ErrorKind::NotFound => class::NO_SUCH_FILE,
            ErrorKind::AlreadyExists => class::FILE_EXISTS,
            ErrorKind::PermissionDenied => class::ACCESS,
            ErrorKind::ReadOnlyFilesystem => class::READ_ONLY,
            ErrorKind::StorageFull => class::NO_SPACE,
            ErrorKind::QuotaExceeded => class::QUOTA,
            ErrorKind::InvalidFilename | ErrorKind::NotADirectory | ErrorKind::IsADirectory => {
                class::BAD_FILE
            }
            _ => class::IO,
        };
        Self::new(class, error.to_string())
    }
}

impl OpenFile {
    pub fn with<T>(&self, work: impl FnOnce(&std::fs::File) -> io::Result<T>) -> Result<T> {
        Ok(work(self.file.borrow().as_ref().ok_or_else(|| Error::new(class::FILE, "the file is closed"))?)?)
    }

    pub fn size(&self) -> Result<u64> {
        self.with(|file| Ok(file.metadata()?.len()))
    }

    pub fn shared_position(&self) -> &AtomicU64 {
        // SAFETY: the mapping is aligned, has room for it, and lasts as long as `self`.
        unsafe { AtomicU64::from_ptr(self.shared.address() as _) }
    }

    /// How many positions the data takes.
    pub fn length_of(&self, data: &Region) -> u64 {
        let view = self.view.borrow();
        (if view.is_external() { data.external_size() } else { data.size() }) as u64 / view.unit()
    }

    /// Moves the data run by run, until it ends or `transfer` moves nothing. It gives how much was moved.
    fn each_run(
        &self,
        position: u64,
        length: usize,
        mut transfer: impl FnMut(&std::fs::File, std::ops::Range<usize>, u64) -> io::Result<usize>,
    ) -> Result<usize> {
        let (view, mut done) = (self.view.borrow(), 0);
        let start = position.wrapping_mul(view.unit());
        while let Some((at, room)) = view.locate(start.wrapping_add(done as u64)).filter(|_| done < length) {
            match self
                .with(|file| transfer(file, done..length.min(done.saturating_add(room as usize)), at))?
            {
                0 => break,
                moved => done += moved,
            }
        }
        Ok(done)
    }

    pub fn read(&self, position: u64, into: &Region) -> Result<Status> {
        ensure!(!constant::MODE_WRONLY.is_set_in(self.mode), ACCESS, "the file is open only for writing");
        let is_external = self.view.borrow().is_external();
        let mut bytes = vec![0; if is_external { into.external_size() } else { into.size() }];
        let read =
            self.each_run(position, bytes.len(), |file, part, at| file.read_at(&mut bytes[part], at))?;
        if is_external {
            return Ok(Status::of_bytes(into.fill_externally(&bytes[..read])));
        }
        into.fill(&bytes[..read]);
        Ok(Status::of_bytes(read))
    }

    pub fn write(&self, position: u64, data: &Region) -> Result<Status> {
        ensure!(!constant::MODE_RDONLY.is_set_in(self.mode), READ_ONLY, "the file is open only for reading");
        let bytes = if self.view.borrow().is_external() { data.packed_externally() } else { data.packed() };
        let written =
            self.each_run(position, bytes.len(), |file, part, at| file.write_at(&bytes[part], at))?;
        ensure!(written == bytes.len(), IO, "the view has no room for the data");
        Ok(Status::of_bytes(data.size()))
    }
}

impl Object for OpenFile {
    const NOUN: &str = "file";
    const CLASS: Constant = class::FILE;
    const IS_POINTER: bool = true;

    fn table() -> &'static [Predefined] {
        predefined::FILE
    }

    fn on_use(file: &File) -> Result<()> {
        entry::offer_owner(|| Owner::of(file));
        Ok(())
    }
}

impl Handled for OpenFile {
    fn handler(&self) -> &RefCell<Errhandler> {
        &self.handler
    }
}
