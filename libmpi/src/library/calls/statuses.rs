//! Reading and changing a status.

use super::prelude::*;
use crate::library::datatype::layout::Layout;

pub fn MPI_Get_count(status: Const<StatusAt>, datatype: Datatype, count: Out<Signed>) -> Result<()> {
    let (bytes, size) = (status.get().bytes, datatype.layout.size);
    count.set(Signed::or_undefined(bytes.is_multiple_of(size).then(|| bytes / size.max(1))))
}

fn elements(status: StatusAt, layout: &Layout) -> Signed {
    Signed::or_undefined(layout.convert(status.get().bytes, |layout| layout.size, |layout| layout.elements))
}

pub fn MPI_Get_elements(status: Const<StatusAt>, datatype: Datatype, count: Out<Signed>) -> Result<()> {
    count.set(elements(status, &datatype.layout))
}

pub fn MPI_Get_elements_x(status: Const<StatusAt>, datatype: Datatype, count: Out<Large>) -> Result<()> {
    count.set(Large(elements(status, &datatype.layout).0))
}

pub fn MPI_Status_set_elements(status: StatusAt, datatype: Datatype, Count(count): Count) -> Result<()> {
    let bytes = datatype.layout.convert(count, |layout| layout.elements, |layout| layout.size);
    status.set(Status { bytes: bytes.unwrap_or_default(), ..status.get() })
}

pub fn MPI_Status_set_elements_x(status: StatusAt, datatype: Datatype, Large(count): Large) -> Result<()> {
    MPI_Status_set_elements(status, datatype, Count::decode(count, Binding::Large)?)
}

pub fn MPI_Test_cancelled(status: Const<StatusAt>, flag: Out<bool>) -> Result<()> {
    flag.set(status.get().is_cancelled)
}

pub fn MPI_Status_set_cancelled(status: StatusAt, is_cancelled: bool) -> Result<()> {
    status.set(Status { is_cancelled, ..status.get() })
}

pub fn MPI_Status_get_source(status: Const<StatusAt>, source: Out<i32>) -> Result<()> {
    source.set(status.get().source)
}

pub fn MPI_Status_set_source(status: StatusAt, source: i32) -> Result<()> {
    status.set(Status { source, ..status.get() })
}

pub fn MPI_Status_get_tag(status: Const<StatusAt>, tag: Out<i32>) -> Result<()> {
    tag.set(status.get().tag)
}

pub fn MPI_Status_set_tag(status: StatusAt, tag: i32) -> Result<()> {
    status.set(Status { tag, ..status.get() })
}

pub fn MPI_Status_get_error(status: Const<StatusAt>, code: Out<i32>) -> Result<()> {
    code.set(status.error())
}

pub fn MPI_Status_set_error(status: StatusAt, code: i32) -> Result<()> {
    status.set_error(code);
    Ok(())
}

pub fn MPI_Status_c2f(from: Const<StatusAt>, to: FortranStatus) -> Result<()> {
    from.copy_to(to)
}

pub fn MPI_Status_f2c(from: Const<FortranStatus>, to: StatusAt) -> Result<()> {
    from.copy_to(to)
}

pub fn MPI_Status_c2f08(from: Const<StatusAt>, to: F08Status) -> Result<()> {
    from.copy_to(to)
}

pub fn MPI_Status_f082c(from: Const<F08Status>, to: StatusAt) -> Result<()> {
    from.copy_to(to)
}

pub fn MPI_Status_f2f08(from: Const<FortranStatus>, to: F08Status) -> Result<()> {
    from.copy_to(to)
}

pub fn MPI_Status_f082f(from: Const<F08Status>, to: FortranStatus) -> Result<()> {
    from.copy_to(to)
}
