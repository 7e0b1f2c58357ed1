//! Which bytes of a file a rank sees, and in what representation.

use crate::library::datatype::{Datatype, Region};
use crate::library::error::{Result, ensure};

pub const EXTERNAL: &[u8] = b"external32";

pub struct View {
    pub displacement: u64,
    pub element: Datatype,
    pub tile: Datatype,
    pub representation: Vec<u8>,
    /// The tile's runs, each with the bytes that come before it in the view, its offset and its length.
    runs: Vec<(u64, u64, u64)>,
    size: u64,
    extent: u64,
}

impl View {
    pub fn new(
        displacement: u64,
        element: Datatype,
        tile: Datatype,
        representation: Vec<u8>,
        may_overlap: bool,
    ) -> Result<Self> {
        let (native, is_external) = (element.layout.size, representation == EXTERNAL);
        ensure!(native > 0, TYPE, "the elementary type is empty");
        // Where external32 narrows the element, the tile is taken to be counted in elements.
        let stored = if is_external { element.layout.external_size } else { native };
        let scaled = |bytes: u64| (u128::from(bytes) * stored as u128 / native as u128) as u64;
        let (mut runs, mut size, mut least) = (Vec::new(), 0, 0);
        for (offset, length) in Region::relative(1, &tile)?.flattened() {
            ensure!(
                offset as i64 >= least,
                IO,
                "the file type's displacements fall, or overlap in a file that is written"
            );
            least = (offset + if may_overlap { 0 } else { length }) as i64;
            runs.push((size, scaled(offset), scaled(length)));
            size += scaled(length);
        }
        let extent = scaled(tile.layout.extent() as u64);
        Ok(Self { displacement, element, tile, representation, runs, size, extent })
    }

    pub fn is_external(&self) -> bool {
        self.representation == EXTERNAL
    }

    /// What a position counts.
    pub fn unit(&self) -> u64 {
        (if self.is_external() { self.element.layout.external_size } else { self.element.layout.size }) as u64
    }

    /// Where a byte of the view lies in the file, and how many follow it there. `None` if the view is empty.
    pub fn locate(&self, byte: u64) -> Option<(u64, u64)> {
        let (tile, within) = (byte.checked_div(self.size)?, byte % self.size);
        let (before, offset, length) =
            self.runs[self.runs.partition_point(|&(before, ..)| before <= within) - 1];
        let at = self
            .displacement
            .wrapping_add(tile.wrapping_mul(self.extent))
            .wrapping_add(offset + within - before);
        Some((
            at,
            if length == self.size && length == self.extent { u64::MAX } else { before + length - within },
        ))
    }

    /// The first position that a file of this size does not reach.
    pub fn end(&self, size: u64) -> u64 {
        let (mut low, mut high) = (0, size);
        while low < high {
            let middle = low.midpoint(high);
            match self.locate(middle.saturating_mul(self.unit())).is_some_and(|(at, _)| at < size) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    }
}
