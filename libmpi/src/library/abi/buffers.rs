//! Buffers, with the counts and types that describe them.

use super::{Aint, Argument, Arguments, Array, Binding, Count, Displacement, Value, constant, symbols};
use crate::library::datatype::{Datatype, Region};
use crate::library::error::{Error, Result, class};

#[derive(Clone, Copy, PartialEq)]
pub enum Buffer {
    InPlace,
    At(usize),
}

impl Argument for Buffer {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        Ok(match (arguments.word(), arguments.binding) {
            (address, Binding::Fortran) => symbols::fortran_buffer(address),
            (address, _) if address == constant::IN_PLACE.address() => Self::InPlace,
            (address, _) => Self::At(address),
        })
    }
}

impl Buffer {
    pub fn address(self) -> Result<usize> {
        match self {
            Self::At(address) => Ok(address),
            Self::InPlace => Err(Error::new(class::BUFFER, "MPI_IN_PLACE is not allowed here")),
        }
    }

    pub fn region(self, count: usize, datatype: &Datatype) -> Result<Region> {
        Region::new(self.address()?, count, datatype)
    }
}

/// A buffer, a count and a type. A collective ignores the last two in some places, so they are judged when used.
pub struct Data {
    pub buffer: Buffer,
    count: Result<Count>,
    datatype: Result<Option<Datatype>>,
}

impl Argument for Data {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        Ok(Self { buffer: arguments.take()?, count: arguments.take(), datatype: arguments.take() })
    }
}

/// Real libraries let nothing be sent with no type.
fn region(buffer: Buffer, count: usize, datatype: Option<Datatype>) -> Result<Region> {
    match (datatype, count) {
        (Some(datatype), _) => buffer.region(count, &datatype),
        (None, 0) => Region::over::<u8>(&mut []),
        (None, _) => Err(Error::new(class::TYPE, "the datatype is MPI_DATATYPE_NULL")),
    }
}

impl Data {
    pub fn region(self) -> Result<Region> {
        region(self.buffer, self.count?.0, self.datatype?)
    }
}

/// A part for each peer, of one type, at displacements that count its extent.
pub struct Parts {
    pub buffer: Buffer,
    counts: Array<Count>,
    displacements: Array<Displacement>,
    datatype: Result<Option<Datatype>>,
}

impl Argument for Parts {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let (buffer, counts, displacements) = (arguments.take()?, arguments.take()?, arguments.take()?);
        Ok(Self { buffer, counts, displacements, datatype: arguments.take() })
    }
}

impl Parts {
    pub fn regions(self, peers: usize) -> Result<Vec<Region>> {
        let (address, datatype) = (self.buffer.address()?, self.datatype?);
        let extent = datatype.as_ref().map_or(0, |datatype| datatype.layout.extent());
        let part = |peer| {
            let offset = self.displacements.at(peer)?.get()?.0.wrapping_mul(extent);
            let buffer = Buffer::At(address.wrapping_add(offset as usize));
            region(buffer, self.counts.at(peer)?.get()?.0, datatype.clone())
        };
        (0..peers).map(part).collect()
    }
}

/// A part of its own type for each peer, at displacements in bytes.
pub struct PartsAt<D> {
    pub buffer: Buffer,
    counts: Array<Count>,
    displacements: Array<D>,
    datatypes: Array<Option<Datatype>>,
}

pub type TypedParts = PartsAt<Displacement>;
pub type DistantParts = PartsAt<Aint>;

impl<D> Argument for PartsAt<D> {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let (buffer, counts, displacements) = (arguments.take()?, arguments.take()?, arguments.take()?);
        Ok(Self { buffer, counts, displacements, datatypes: arguments.take()? })
    }
}

impl<D: Value + Into<i64>> PartsAt<D> {
    pub fn regions(self, peers: usize) -> Result<Vec<Region>> {
        let address = self.buffer.address()?;
        let part = |peer| match self.counts.at(peer)?.get()? {
            Count(0) => region(self.buffer, 0, None),
            Count(count) => {
                let buffer =
                    Buffer::At(address.wrapping_add(self.displacements.at(peer)?.get()?.into() as usize));
                region(buffer, count, self.datatypes.at(peer)?.get()?)
            }
        };
        (0..peers).map(part).collect()
    }
}

/// The weights of a graph's edges. `None` is `MPI_UNWEIGHTED`.
pub struct Weights(pub Option<Array<i32>>);
pub type OutWeights = Weights;

impl Argument for Weights {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let array: Array<i32> = arguments.take()?;
        Ok(Self((!symbols::is_unweighted(array.address)).then_some(array)))
    }
}
