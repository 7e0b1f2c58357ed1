//! So many items of a datatype, at an address.

use std::io::{self, BufRead, Write};
use std::ops::{ControlFlow, Range};

use super::Datatype;
use crate::library::abi::{memory, memory_mut};
use crate::library::error::{Result, ensure};
use crate::protocol::Signature;

/// Nothing is ever mapped below this.
const LOWEST_ADDRESS: i64 = 4096;

#[derive(Clone)]
pub struct Region {
    pub address: usize,
    pub count: usize,
    pub datatype: Datatype,
}

impl Region {
    pub fn new(address: usize, count: usize, datatype: &Datatype) -> Result<Self> {
        let region = Self::relative(count, datatype)?;
        let is_null = address == 0 && (0..LOWEST_ADDRESS).contains(&datatype.layout.data.start);
        ensure!(!is_null || region.size() == 0, BUFFER, "the buffer is a null pointer");
        Ok(Self { address, ..region })
    }

    /// One whose addresses are offsets.
    pub fn relative(count: usize, datatype: &Datatype) -> Result<Self> {
        ensure!(datatype.is_committed.get(), TYPE, "the datatype is not committed");
        ensure!(datatype.layout.size.saturating_mul(count) < 1 << 62, COUNT, "{count} items are too many");
        Ok(Self { address: 0, count, datatype: datatype.clone() })
    }

    /// For the library's own data, which has to outlive its use.
    pub fn over<T: Copy>(items: &mut [T]) -> Result<Self> {
        Ok(Self {
            address: items.as_mut_ptr() as usize,
            count: size_of_val(items),
            datatype: Datatype::named("MPI_BYTE")?,
        })
    }

    pub fn size(&self) -> usize {
        self.count * self.datatype.layout.size
    }

    /// From its lowest byte to its highest.
    pub fn hull(&self) -> Range<usize> {
        let layout = &self.datatype.layout;
        let reach = layout.extent().wrapping_mul(self.count as i64 - 1);
        let at = |edge: i64, reach: i64| self.address.wrapping_add(edge.wrapping_add(reach) as usize);
        if self.size() == 0 {
            0..0
        } else {
            at(layout.data.start, reach.min(0))..at(layout.data.end, reach.max(0))
        }
    }

    pub fn signature(&self) -> Signature {
        self.signature_of(self.size())
    }

    /// Of its first so many bytes.
    pub fn signature_of(&self, bytes: usize) -> Signature {
        let (layout, size) = (&self.datatype.layout, bytes as u64);
        let sequence = layout.sequence_of(bytes);
        Signature { size, hash: (!sequence.is_untyped).then_some(sequence.hash), name: layout.name }
    }

    /// The same, so many times its length further on.
    pub fn nth(&self, nth: usize) -> Self {
        let offset = self.datatype.layout.extent().wrapping_mul(nth.wrapping_mul(self.count) as i64);
        Self { address: self.address.wrapping_add(offset as usize), ..self.clone() }
    }

    pub fn with_count(&self, count: usize) -> Self {
        Self { count, ..self.clone() }
    }

    pub fn runs<B>(&self, mut visit: impl FnMut(usize, usize) -> ControlFlow<B>) -> Option<B> {
        let layout = &self.datatype.layout;
        let all = (self.address as i64, self.count, layout.extent());
        layout.runs(all, &mut |at, length| visit(at as usize, length)).break_value()
    }

    /// Each start and length, with neighbours joined.
    pub fn flattened(&self) -> Vec<(u64, u64)> {
        let mut runs: Vec<(u64, u64)> = Vec::new();
        self.runs::<()>(|at, length| {
            match runs.last_mut() {
                Some((start, so_far)) if start.wrapping_add(*so_far) == at as u64 => *so_far += length as u64,
                _ => runs.push((at as u64, length as u64)),
            }
            ControlFlow::Continue(())
        });
        runs
    }

    pub fn write_to(&self, writer: &mut impl Write) -> io::Result<()> {
        let write = |at, length| {
            writer.write_all(memory(at, length)).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        };
        self.runs(write).map_or(Ok(()), Err)
    }

    /// Until it is full, or the data ends.
    pub fn fill_from(&self, reader: &mut impl BufRead) -> io::Result<()> {
        let fill = |at, length| {
            let mut rest = memory_mut(at, length);
            while !rest.is_empty() {
                match reader.read(rest) {
                    Ok(read @ 1..) => rest = &mut rest[read..],
                    ended => return ControlFlow::Break(ended.map(drop)),
                }
            }
            ControlFlow::Continue(())
        };
        self.runs(fill).unwrap_or(Ok(()))
    }

    pub fn packed(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size());
        _ = self.write_to(&mut bytes);
        bytes
    }

    pub fn fill(&self, mut bytes: &[u8]) {
        _ = self.fill_from(&mut bytes);
    }
}
