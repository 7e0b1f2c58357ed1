//! Packing into a program's own buffer. Packed data has no header.

use super::prelude::*;
use crate::library::file::EXTERNAL;

/// The next so many bytes of a buffer, if it has them. The position moves past them.
fn advance<P: Value>(
    buffer: Buffer,
    size: i64,
    position: &InOut<P>,
    length: usize,
) -> Result<&'static mut [u8]> {
    let Large(start) = position.get_as()?;
    ensure!(
        start >= 0 && length as i64 <= size - start,
        TRUNCATE,
        "{length} bytes at {start} do not fit in {size}"
    );
    position.set_as(Large(start + length as i64))?;
    Ok(memory_mut(buffer.address()? + start as usize, length))
}

pub fn MPI_Pack(
    data: Const<Data>,
    packed: Buffer,
    Signed(size): Signed,
    position: InOut<Count>,
    _comm: Comm,
) -> Result<()> {
    let data = data.region()?;
    Ok(data.write_to(&mut advance(packed, size, &position, data.size())?)?)
}

pub fn MPI_Unpack(
    packed: Const<Buffer>,
    Signed(size): Signed,
    position: InOut<Count>,
    data: Data,
    _comm: Comm,
) -> Result<()> {
    let data = data.region()?;
    advance(packed, size, &position, data.size()).map(|bytes| data.fill(bytes))
}

pub fn MPI_Pack_size(Count(count): Count, datatype: Datatype, _comm: Comm, size: Out<Count>) -> Result<()> {
    size.set(Count(count.saturating_mul(datatype.layout.size)))
}

fn check_external(Text(representation): Text) -> Result<()> {
    ensure!(representation == EXTERNAL, UNSUPPORTED_DATAREP, "only external32 is known");
    Ok(())
}

pub fn MPI_Pack_external(
    representation: Text,
    data: Const<Data>,
    packed: Buffer,
    Extent(size): Extent,
    position: InOut<Extent>,
) -> Result<()> {
    let bytes = check_external(representation).and(data.region())?.packed_externally();
    advance(packed, size, &position, bytes.len()).map(|place| place.copy_from_slice(&bytes))
}

pub fn MPI_Unpack_external(
    representation: Text,
    packed: Const<Buffer>,
    Extent(size): Extent,
    position: InOut<Extent>,
    data: Data,
) -> Result<()> {
    let data = check_external(representation).and(data.region())?;
    advance(packed, size, &position, data.external_size()).map(|bytes| _ = data.fill_externally(bytes))
}

pub fn MPI_Pack_external_size(
    representation: Text,
    Count(count): Count,
    datatype: Datatype,
    size: Out<Extent>,
) -> Result<()> {
    check_external(representation)?;
    size.set(Extent(count.saturating_mul(datatype.layout.external_size) as i64))
}
