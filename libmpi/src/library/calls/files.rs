//! Opening files, and their views, sizes and positions.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;

use super::prelude::*;
use crate::library::communicator::Scope;
use crate::library::error::Owner;
use crate::library::file::{EXTERNAL, OpenFile, View, null_file};
use crate::library::window::shared_memory;
use crate::library::{Serialized, entry};

/// Those that a program has registered.
static REPRESENTATIONS: Serialized<RefCell<BTreeSet<Vec<u8>>>> = Serialized(RefCell::new(BTreeSet::new()));

/// Without the prefix by which ROMIO is told the file system.
fn path_of(Text(name): Text) -> PathBuf {
    let prefixes: [&[u8]; 5] = [b"ufs:", b"nfs:", b"lustre:", b"gpfs:", b"pvfs2:"];
    OsStr::from_bytes(prefixes.iter().find_map(|prefix| name.strip_prefix(*prefix)).unwrap_or(&name)).into()
}

/// The first rank does it once all have come, and all get its result.
fn by_first_rank(scope: &Scope, work: impl FnOnce() -> Result<()>) -> Result<()> {
    scope.barrier()?;
    let result = if scope.rank == 0 { work() } else { Ok(()) };
    match scope.share(0, Vec::from_iter(result.as_ref().err().map(|error| error.code)))?[..] {
        [code] => result.and(Err(Error { code, detail: "it failed at the first rank".into() })),
        _ => Ok(()),
    }
}

pub fn MPI_File_open(comm: Comm, name: Text, mode: i32, info: Option<Info>, new: Out<File>) -> Result<()> {
    use constant::*;
    entry::set_owner(Owner::by_default(entry::function_name()));
    new.set_as(None::<File>)?;
    let has = |flag: Constant| flag.is_set_in(mode);
    let is_valid = [MODE_RDONLY, MODE_RDWR, MODE_WRONLY].into_iter().filter(|&flag| has(flag)).count() == 1
        && !(has(MODE_RDONLY) && (has(MODE_CREATE) || has(MODE_EXCL)))
        && !(has(MODE_RDWR) && has(MODE_SEQUENTIAL));
    ensure!(is_valid, AMODE, "{mode} is no valid mode");
    comm.intra()?;
    let (scope, path, hints) = (comm.duplicate_scope(), path_of(name), Hints::of(info));
    let mut options = std::fs::File::options();
    options.read(!has(MODE_WRONLY)).write(!has(MODE_RDONLY));
    let permissions =
        hints.get(b"file_perm").and_then(|text| u32::from_str_radix(str::from_utf8(&text).ok()?, 8).ok());
    let mut creating = options.clone();
    creating
        .create(has(MODE_CREATE))
        .create_new(has(MODE_CREATE) && has(MODE_EXCL))
        .mode(permissions.unwrap_or(0o666));
    by_first_rank(&scope, || Ok(creating.open(&path).map(drop)?))?;
    let opened = options.open(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
    let shared = shared_memory(&scope, size_of::<u64>())?;
    let ((size, file), byte) = (opened?, Datatype::named("MPI_BYTE")?);
    let start = if has(MODE_APPEND) { size } else { 0 };
    let file = OpenFile {
        scope,
        file: RefCell::new(Some(file)),
        path,
        mode,
        view: RefCell::new(View::new(0, byte.clone(), byte, b"native".into(), false)?),
        position: start.into(),
        shared,
        is_atomic: false.into(),
        begun: None.into(),
        hints,
        handler: null_file()?.0.clone(),
    };
    if start > 0 {
        set_shared_position(&file, || Ok(start))?;
    }
    new.create(file)
}

pub fn MPI_File_close(place: InOut<File>) -> Result<()> {
    let file = place.get()?;
    file.file.take();
    place.free()?;
    match constant::MODE_DELETE_ON_CLOSE.is_set_in(file.mode) {
        true => by_first_rank(&file.scope, || Ok(std::fs::remove_file(&file.path)?)),
        false => file.scope.barrier(),
    }
}

pub fn MPI_File_delete(name: Text, _info: Option<Info>) -> Result<()> {
    Ok(std::fs::remove_file(path_of(name))?)
}

fn length(Offset(offset): Offset) -> Result<u64> {
    u64::try_from(offset).map_err(|_| Error::new(class::ARG, format!("an offset is {offset}")))
}

pub fn MPI_File_set_size(file: File, size: Offset) -> Result<()> {
    let size = length(size)?;
    by_first_rank(&file.scope, || file.with(|file| file.set_len(size)))
}

pub fn MPI_File_preallocate(file: File, size: Offset) -> Result<()> {
    let size = length(size)?;
    by_first_rank(&file.scope, || file.with(|file| file.set_len(size.max(file.metadata()?.len()))))
}

pub fn MPI_File_get_size(file: File, size: Out<Offset>) -> Result<()> {
    size.set(Offset(file.size()? as i64))
}

/// All ranks are on one real machine, where a write is seen at once.
pub fn MPI_File_sync(file: File) -> Result<()> {
    file.scope.barrier()
}

pub fn MPI_File_get_group(file: File, group: Out<Group>) -> Result<()> {
    group.create(file.scope.local.clone())
}

pub fn MPI_File_get_amode(file: File, mode: Out<i32>) -> Result<()> {
    mode.set(file.mode)
}

pub fn MPI_File_set_info(file: File, info: Option<Info>) -> Result<()> {
    file.hints.update(info)
}

pub fn MPI_File_get_info(file: File, info: Out<Info>) -> Result<()> {
    info.create(file.hints.clone())
}

pub fn MPI_File_set_atomicity(file: File, is_atomic: bool) -> Result<()> {
    file.is_atomic.set(is_atomic);
    file.scope.barrier()
}

pub fn MPI_File_get_atomicity(file: File, flag: Out<bool>) -> Result<()> {
    flag.set(file.is_atomic.get())
}

fn is_known(representation: &[u8]) -> bool {
    [&b"native"[..], b"internal", EXTERNAL].contains(&representation)
        || REPRESENTATIONS.borrow().contains(representation)
}

/// As in ROMIO, a representation can have no conversions of its own.
pub fn MPI_Register_datarep(
    Text(name): Text,
    read: MPI_Datarep_conversion_function,
    write: MPI_Datarep_conversion_function,
    _extent: MPI_Datarep_extent_function,
    _extra: Word,
) -> Result<()> {
    ensure!(!is_known(&name), DUP_DATAREP, "the representation exists");
    ensure!(read.address == 0 && write.address == 0, CONVERSION, "conversion functions are not supported");
    REPRESENTATIONS.borrow_mut().insert(name);
    Ok(())
}

fn byte_offset(file: &OpenFile, position: u64) -> u64 {
    let view = file.view.borrow();
    view.locate(position.wrapping_mul(view.unit())).map_or(view.displacement, |(at, _)| at)
}

pub(super) fn set_shared_position(file: &OpenFile, position: impl FnOnce() -> Result<u64>) -> Result<()> {
    by_first_rank(&file.scope, || position().map(|position| file.shared_position().store(position, SeqCst)))
}

pub fn MPI_File_set_view(
    file: File,
    start: Offset,
    element: Datatype,
    tile: Datatype,
    Text(representation): Text,
    info: Option<Info>,
) -> Result<()> {
    let representation =
        if is_known(&representation) { representation } else { representation.to_ascii_lowercase() };
    ensure!(is_known(&representation), UNSUPPORTED_DATAREP, "there is no such representation");
    let start = match start.0 == i64::from(constant::DISPLACEMENT_CURRENT.get()) {
        true => file.scope.barrier().map(|()| byte_offset(&file, file.shared_position().load(SeqCst)))?,
        false => length(start)?,
    };
    file.view.replace(View::new(
        start,
        element,
        tile,
        representation,
        constant::MODE_RDONLY.is_set_in(file.mode),
    )?);
    file.position.set(0);
    file.hints.update(info)?;
    set_shared_position(&file, || Ok(0))
}

pub fn MPI_File_get_view(
    file: File,
    start: Out<Offset>,
    element: Out<Datatype>,
    tile: Out<Datatype>,
    representation: OutText,
) -> Result<()> {
    let view = file.view.borrow();
    start.set(Offset(view.displacement as i64))?;
    element.set(view.element.clone())?;
    tile.set(view.tile.clone())?;
    representation.set(&view.representation, constant::MAX_DATAREP_STRING.address()).map(drop)
}

pub fn MPI_File_get_type_extent(file: File, datatype: Datatype, extent: Out<Extent>) -> Result<()> {
    let is_converted = file.view.borrow().is_external() && datatype.is_predefined();
    extent.set(Extent(if is_converted {
        datatype.layout.external_size as i64
    } else {
        datatype.layout.extent()
    }))
}

pub fn MPI_File_get_byte_offset(file: File, position: Offset, offset: Out<Offset>) -> Result<()> {
    offset.set(Offset(byte_offset(&file, length(position)?) as i64))
}

fn sought(file: &OpenFile, current: u64, Offset(offset): Offset, whence: i32) -> Result<u64> {
    let from = match whence {
        _ if whence == constant::SEEK_SET => 0,
        _ if whence == constant::SEEK_CUR => current,
        _ if whence == constant::SEEK_END => file.view.borrow().end(file.size()?),
        _ => return Err(Error::new(class::ARG, format!("{whence} is nowhere to seek from"))),
    };
    length(Offset(offset.saturating_add_unsigned(from)))
}

pub fn MPI_File_seek(file: File, offset: Offset, whence: i32) -> Result<()> {
    sought(&file, file.position.get(), offset, whence).map(|position| file.position.set(position))
}

pub fn MPI_File_seek_shared(file: File, offset: Offset, whence: i32) -> Result<()> {
    set_shared_position(&file, || sought(&file, file.shared_position().load(SeqCst), offset, whence))
}

pub fn MPI_File_get_position(file: File, position: Out<Offset>) -> Result<()> {
    position.set(Offset(file.position.get() as i64))
}

pub fn MPI_File_get_position_shared(file: File, position: Out<Offset>) -> Result<()> {
    position.set(Offset(file.shared_position().load(SeqCst) as i64))
}
