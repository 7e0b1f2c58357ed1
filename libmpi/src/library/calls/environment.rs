//! Starting and ending, and what a rank may ask about its surroundings.

use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::Relaxed};

use super::buffered;
use super::prelude::*;
use crate::library::session::{self, IS_FINALIZED, IS_INITIALIZED};
use crate::library::{link, os, window};
use crate::protocol::{Abi, Order};
use crate::sys;

static THREAD_LEVEL: AtomicI32 = AtomicI32::new(0);
static MAIN_THREAD: AtomicUsize = AtomicUsize::new(0);

pub fn MPI_Init(_line: CommandLine) -> Result<()> {
    ensure!(!IS_INITIALIZED.swap(true, Relaxed), OTHER, "MPI was already initialized");
    MAIN_THREAD.store(sys::thread(), Relaxed);
    session::join_job();
    Ok(())
}

pub fn MPI_Init_thread(line: CommandLine, required: i32, provided: Result<Out<i32>>) -> Result<()> {
    MPI_Init(line)?;
    THREAD_LEVEL.store(required.clamp(0, constant::THREAD_SERIALIZED.get()), Relaxed);
    provided.map_or(Ok(()), MPI_Query_thread)
}

pub fn MPI_Finalize() -> Result<()> {
    link::job()?;
    ["MPI_COMM_SELF", "MPI_COMM_WORLD"]
        .into_iter()
        .try_for_each(|name| Comm::named(name)?.delete_attributes())?;
    buffered::flush_all()?;
    IS_FINALIZED.store(true, Relaxed);
    session::leave_job();
    Ok(())
}

pub fn MPI_Abort(_comm: Result<Comm>, code: i32) -> Result<()> {
    if link::is_open() {
        link::last(&Order::Abort { code })
    }
    std::process::exit(code)
}

pub fn MPI_Initialized(flag: Out<bool>) -> Result<()> {
    flag.set(IS_INITIALIZED.load(Relaxed))
}

pub fn MPI_Finalized(flag: Out<bool>) -> Result<()> {
    flag.set(IS_FINALIZED.load(Relaxed))
}

pub fn MPI_Query_thread(provided: Out<i32>) -> Result<()> {
    provided.set(THREAD_LEVEL.load(Relaxed))
}

pub fn MPI_Is_thread_main(flag: Out<bool>) -> Result<()> {
    flag.set(MAIN_THREAD.load(Relaxed) == sys::thread())
}

pub fn MPI_Get_version(version: Out<i32>, subversion: Out<i32>) -> Result<()> {
    version.set(constant::VERSION.get())?;
    subversion.set(constant::SUBVERSION.get())
}

pub fn MPI_Get_library_version(text: OutText, length: Out<Length>) -> Result<()> {
    let version = concat!("rankfall ", env!("CARGO_PKG_VERSION"));
    length.set(text.set(version.as_bytes(), constant::MAX_LIBRARY_VERSION_STRING.address())?)
}

pub fn MPI_Abi_get_version(major: Out<i32>, minor: Out<i32>) -> Result<()> {
    let version = if abi() == Abi::Standard { (1, 0) } else { (-1, -1) };
    major.set(version.0)?;
    minor.set(version.1)
}

pub fn MPI_Abi_get_info(info: Out<Info>) -> Result<()> {
    let sizes = [("mpi_aint_size", "8"), ("mpi_count_size", "8"), ("mpi_offset_size", "8")];
    info.set_as((abi() == Abi::Standard).then(|| Info::new(Hints::default().with_defaults(&sizes))))
}

pub fn MPI_Abi_get_fortran_info(info: Out<Option<Info>>) -> Result<()> {
    info.set(None)
}

pub fn MPI_Get_processor_name(name: OutText, length: Out<Length>) -> Result<()> {
    let host = os::identity().map_or("", |identity| &identity.host);
    length.set(name.set(host.as_bytes(), constant::MAX_PROCESSOR_NAME.address())?)
}

/// A simulated node has no parts to tell of.
pub fn MPI_Get_hw_resource_info(info: Out<Info>) -> Result<()> {
    info.create(Hints::default())
}

pub fn MPI_Alloc_mem(Aint(size): Aint, info: Option<Info>, baseptr: Out<Word>) -> Result<()> {
    ensure!(size >= 0, ARG, "the size is {size}");
    baseptr.set(Word(window::allocate(size as usize, &Hints::of(info))? as i64))
}

pub fn MPI_Free_mem(base: Buffer) -> Result<()> {
    base.address().map(window::free)
}

pub fn MPIX_GPU_query_support(_kind: i32, is_supported: Out<bool>) -> Result<()> {
    is_supported.set(false)
}
