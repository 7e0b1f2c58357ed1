//! external32: the portable form of packed data, which is big-endian and narrows a few types.

use super::Region;
use super::layout::Element;
use crate::reduction::Number;

unsafe extern "C" {
    safe fn rankfall_convert_extended(item: &mut [u8; 16], to_quad: i32);
}

/// Visits each number: what it is, and its bytes in external32.
fn each_number(region: &Region, mut visit: impl FnMut(Number, usize)) {
    region.datatype.layout.each_element(region.count, &mut |Element { operand, external }| {
        let parts = operand.size() / operand.number().size();
        (0..parts).for_each(|_| visit(operand.number(), external / parts));
    });
}

impl Region {
    pub fn external_size(&self) -> usize {
        self.count * self.datatype.layout.external_size
    }

    pub fn packed_externally(&self) -> Vec<u8> {
        let (native, mut external) = (self.packed(), Vec::new());
        let mut rest = &native[..];
        each_number(self, |number, width| {
            let mut item = [0; 16];
            item[..number.size()].copy_from_slice(rest.split_off(..number.size()).unwrap_or_default());
            if number == Number::Extended {
                rankfall_convert_extended(&mut item, 1);
            }
            external.extend(item[..width].iter().rev());
        });
        external
    }

    /// Gives the size that the data has in memory.
    pub fn fill_externally(&self, mut external: &[u8]) -> usize {
        let mut native = Vec::new();
        each_number(self, |number, width| {
            let Some(bytes) = external.split_off(..width) else { return external = &[] };
            let mut item = [if number == Number::I64 && bytes[0] >= 0x80 { 0xff } else { 0 }; 16];
            item.iter_mut().zip(bytes.iter().rev()).for_each(|(to, from)| *to = *from);
            if number == Number::Extended {
                rankfall_convert_extended(&mut item, 0);
            }
            native.extend(&item[..number.size()]);
        });
        self.fill(&native);
        native.len()
    }
}
