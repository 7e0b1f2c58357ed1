//! `MPI_Status`, which Fortran lays out as C does.

use super::{Argument, Arguments, Binding, abi, constant, load, store, symbols};
use crate::library::error::{Result, ensure};
use crate::protocol::Abi;

/// Without its error code, which only the calls on several requests set.
#[derive(Clone, Copy)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: usize,
    pub is_cancelled: bool,
}

impl Status {
    pub fn empty() -> Self {
        Self {
            source: constant::ANY_SOURCE.get(),
            tag: constant::ANY_TAG.get(),
            bytes: 0,
            is_cancelled: false,
        }
    }

    pub fn from_nobody() -> Self {
        Self { source: constant::PROC_NULL.get(), ..Self::empty() }
    }

    pub fn of_bytes(bytes: usize) -> Self {
        Self { bytes, ..Self::empty() }
    }
}

/// One that may not be ignored.
#[derive(Clone, Copy)]
pub struct StatusAt(pub usize);
pub type FortranStatus = StatusAt;
pub type F08Status = StatusAt;

/// Where the count and the flag lie. MPICH keeps the flag in the lowest bit of the count's upper half.
fn hidden_fields() -> (usize, Option<usize>) {
    match abi() {
        Abi::Standard | Abi::OpenMpi => (16, Some(12)),
        Abi::Mpich => (0, None),
    }
}

impl StatusAt {
    fn field(self, place: super::Constant) -> usize {
        self.0 + 4 * place.address()
    }

    pub fn get(self) -> Status {
        let field = |place| load(self.field(place), 4) as i32;
        let (count, flag) = hidden_fields();
        let count = load(self.0 + count, 8) as usize;
        let (bytes, is_cancelled) = match flag {
            Some(flag) => (count, load(self.0 + flag, 4) != 0),
            None => (count >> 33 << 32 | count & 0xffff_ffff, count >> 32 & 1 == 1),
        };
        Status { source: field(constant::F_SOURCE), tag: field(constant::F_TAG), bytes, is_cancelled }
    }

    pub fn set(self, Status { source, tag, mut bytes, is_cancelled }: Status) -> Result<()> {
        store(self.field(constant::F_SOURCE), 4, source.into());
        store(self.field(constant::F_TAG), 4, tag.into());
        let (count, flag) = hidden_fields();
        match flag {
            Some(flag) => store(self.0 + flag, 4, is_cancelled.into()),
            None => bytes = bytes >> 32 << 33 | usize::from(is_cancelled) << 32 | bytes & 0xffff_ffff,
        }
        store(self.0 + count, 8, bytes as i64);
        Ok(())
    }

    pub fn error(self) -> i32 {
        load(self.field(constant::F_ERROR), 4) as i32
    }

    pub fn set_error(self, code: i32) {
        store(self.field(constant::F_ERROR), 4, code.into());
    }

    pub fn copy_to(self, other: Self) -> Result<()> {
        other.set_error(self.error());
        other.set(self.get())
    }
}

impl Argument for StatusAt {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let OutStatus(place) = arguments.take()?;
        ensure!(place.is_some(), ARG, "a status that is needed is ignored");
        Ok(place.unwrap_or(Self(0)))
    }
}

#[derive(Clone, Copy)]
pub struct OutStatus(pub Option<StatusAt>);
pub type OutStatuses = OutStatus;

impl Argument for OutStatus {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let address = arguments.word();
        let is_ignored =
            address <= 1 || arguments.binding == Binding::Fortran && symbols::is_ignored_status(address);
        Ok(Self((!is_ignored).then_some(StatusAt(address))))
    }
}

impl OutStatus {
    pub fn set(self, status: Status) -> Result<()> {
        self.0.map_or(Ok(()), |place| place.set(status))
    }

    pub fn at(self, index: usize) -> Self {
        Self(self.0.map(|StatusAt(first)| StatusAt(first + index * 4 * constant::F_STATUS_SIZE.address())))
    }
}
