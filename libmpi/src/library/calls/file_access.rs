//! Reading and writing. The data moves within the call, in every form, and a collective one meets at a barrier.

use std::sync::atomic::Ordering::SeqCst;

use super::prelude::*;
use crate::library::collective::Collective;
use crate::library::file::OpenFile;

type Transfer = fn(&OpenFile, u64, &Region) -> Result<Status>;

/// At an offset, or else at the rank's own position.
pub struct Access {
    file: File,
    offset: Option<u64>,
    data: Region,
    transfer: Transfer,
}

impl Access {
    fn new(file: File, offset: Option<Offset>, data: Data, transfer: Transfer) -> Result<Self> {
        ensure!(offset.is_none_or(|Offset(offset)| offset >= 0), ARG, "the offset is negative");
        Ok(Self { file, offset: offset.map(|Offset(offset)| offset as u64), data: data.region()?, transfer })
    }

    fn run(&self) -> Result<Status> {
        let position = &self.file.position;
        let status = (self.transfer)(&self.file, self.offset.unwrap_or(position.get()), &self.data)?;
        if self.offset.is_none() {
            let moved = self.file.length_of(&self.data) as u128 * status.bytes as u128
                / self.data.size().max(1) as u128;
            position.set(position.get() + moved as u64);
        }
        Ok(status)
    }
}

pub fn read(file: File, data: Data) -> Result<Access> {
    Access::new(file, None, data, OpenFile::read)
}

pub fn write(file: File, data: Const<Data>) -> Result<Access> {
    Access::new(file, None, data, OpenFile::write)
}

pub fn read_at(file: File, offset: Offset, data: Data) -> Result<Access> {
    Access::new(file, Some(offset), data, OpenFile::read)
}

pub fn write_at(file: File, offset: Offset, data: Const<Data>) -> Result<Access> {
    Access::new(file, Some(offset), data, OpenFile::write)
}

pub fn MPI_File_name(access: Access, status: OutStatus) -> Result<()> {
    status.set(access.run()?)
}

pub fn MPI_File_iname(access: Access, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(Pending::ended(access.run()?)))
}

/// As with two-phase I/O, no rank starts before all have come, or goes on before all are done.
fn together(access: &Access) -> Result<Status> {
    access.file.scope.barrier()?;
    let result = access.run();
    access.file.scope.barrier().and(result)
}

pub fn MPI_File_name_all(access: Access, status: OutStatus) -> Result<()> {
    status.set(together(&access)?)
}

pub fn MPI_File_iname_all(access: Access, request: Out<Request>) -> Result<()> {
    let ending = access.run().map_or_else(|error| (Status::empty(), Err(error)), |status| (status, Ok(())));
    let barrier = Collective::barrier().start(&access.file.scope, Blocks::No);
    request.create(Requested::once(Pending::of(vec![barrier]).then(|_| ending)))
}

fn begin(file: &File, work: impl FnOnce() -> Result<Status>) -> Result<()> {
    ensure!(file.begun.get().is_none(), IO, "a split collective is already under way");
    work().map(|status| file.begun.set(Some(status)))
}

pub fn MPI_File_name_all_begin(access: Access) -> Result<()> {
    begin(&access.file, || together(&access))
}

fn at_shared_position(Access { file, data, transfer, .. }: Access) -> Result<Status> {
    transfer(&file, file.shared_position().fetch_add(file.length_of(&data), SeqCst), &data)
}

fn in_rank_order(Access { file, data, transfer, .. }: &Access) -> Result<Status> {
    let lengths = file.scope.exchange(file.length_of(data))?;
    let start = file.shared_position().load(SeqCst);
    let result = transfer(file, start + lengths[..file.scope.rank].iter().sum::<u64>(), data);
    super::files::set_shared_position(file, || Ok(start + lengths.iter().sum::<u64>())).and(result)
}

pub fn MPI_File_read_shared(file: File, data: Data, status: OutStatus) -> Result<()> {
    status.set(at_shared_position(read(file, data)?)?)
}

pub fn MPI_File_iread_shared(file: File, data: Data, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(Pending::ended(at_shared_position(read(file, data)?)?)))
}

pub fn MPI_File_read_ordered(file: File, data: Data, status: OutStatus) -> Result<()> {
    status.set(in_rank_order(&read(file, data)?)?)
}

pub fn MPI_File_read_ordered_begin(file: File, data: Data) -> Result<()> {
    begin(&file.clone(), || in_rank_order(&read(file, data)?))
}

pub fn MPI_File_write_shared(file: File, data: Const<Data>, status: OutStatus) -> Result<()> {
    status.set(at_shared_position(write(file, data)?)?)
}

pub fn MPI_File_iwrite_shared(file: File, data: Const<Data>, request: Out<Request>) -> Result<()> {
    request.create(Requested::once(Pending::ended(at_shared_position(write(file, data)?)?)))
}

pub fn MPI_File_write_ordered(file: File, data: Const<Data>, status: OutStatus) -> Result<()> {
    status.set(in_rank_order(&write(file, data)?)?)
}

pub fn MPI_File_write_ordered_begin(file: File, data: Const<Data>) -> Result<()> {
    begin(&file.clone(), || in_rank_order(&write(file, data)?))
}

fn end(file: File, status: OutStatus) -> Result<()> {
    status.set(file.begun.take().ok_or_else(|| Error::new(class::IO, "no split collective is under way"))?)
}

pub fn MPI_File_read_all_end(file: File, _buffer: Buffer, status: OutStatus) -> Result<()> {
    end(file, status)
}

pub fn MPI_File_read_at_all_end(file: File, _buffer: Buffer, status: OutStatus) -> Result<()> {
    end(file, status)
}

pub fn MPI_File_read_ordered_end(file: File, _buffer: Buffer, status: OutStatus) -> Result<()> {
    end(file, status)
}

pub fn MPI_File_write_all_end(file: File, _buffer: Const<Buffer>, status: OutStatus) -> Result<()> {
    end(file, status)
}

pub fn MPI_File_write_at_all_end(file: File, _buffer: Const<Buffer>, status: OutStatus) -> Result<()> {
    end(file, status)
}

pub fn MPI_File_write_ordered_end(file: File, _buffer: Const<Buffer>, status: OutStatus) -> Result<()> {
    end(file, status)
}
