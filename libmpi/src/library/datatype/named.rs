//! The predefined datatypes, with the sizes that they have on 64-bit Linux.

use std::rc::Rc;

use super::layout::{Block, Element, Layout};
use crate::reduction::Number::{self, *};
use crate::reduction::Operand;

pub fn layout_of(name: &str) -> Layout {
    match name.strip_prefix("MPI_").unwrap_or(name) {
        "LB" => Layout::marker(false),
        "UB" => Layout::marker(true),

        "CHAR" | "SIGNED_CHAR" | "INT8_T" | "INTEGER1" | "LOGICAL1" | "CHARACTER" => real(I8),
        "SHORT" | "INT16_T" | "INTEGER2" | "LOGICAL2" => real(I16),
        "INT" | "INT32_T" | "INTEGER" | "INTEGER4" | "LOGICAL" | "LOGICAL4" => real(I32),
        "LONG_LONG" | "INT64_T" | "INTEGER8" | "LOGICAL8" | "AINT" | "OFFSET" | "COUNT" => real(I64),
        "INTEGER16" | "LOGICAL16" => real(I128),
        "UNSIGNED_SHORT" | "UINT16_T" => real(U16),
        "UNSIGNED" | "UINT32_T" => real(U32),
        "UNSIGNED_LONG_LONG" | "UINT64_T" => real(U64),
        "LONG" => narrowed(I64, 4),
        "UNSIGNED_LONG" => narrowed(U64, 4),
        "WCHAR" => narrowed(U32, 2),
        "REAL2" | "MPIX_C_FLOAT16" => real(F16),
        "MPIX_BFLOAT16" => real(B16),
        "FLOAT" | "REAL" | "REAL4" => real(F32),
        "DOUBLE" | "DOUBLE_PRECISION" | "REAL8" => real(F64),
        "LONG_DOUBLE" => real(Extended),
        "REAL16" => real(Quad),

        "COMPLEX4" => complex(F16),
        "C_FLOAT_COMPLEX" | "CXX_FLOAT_COMPLEX" | "COMPLEX" | "COMPLEX8" => complex(F32),
        "C_DOUBLE_COMPLEX" | "CXX_DOUBLE_COMPLEX" | "DOUBLE_COMPLEX" | "COMPLEX16" => complex(F64),
        "C_LONG_DOUBLE_COMPLEX" | "CXX_LONG_DOUBLE_COMPLEX" => complex(Extended),
        "COMPLEX32" => complex(Quad),

        "SHORT_INT" => pair(real(I16), I32),
        "2INT" | "2INTEGER" => pair(real(I32), I32),
        "LONG_INT" => pair(narrowed(I64, 4), I32),
        "FLOAT_INT" => pair(real(F32), I32),
        "DOUBLE_INT" => pair(real(F64), I32),
        "LONG_DOUBLE_INT" => pair(real(Extended), I32),
        "2REAL" => pair(real(F32), F32),
        "2DOUBLE_PRECISION" => pair(real(F64), F64),

        // Bytes, packed data and C's booleans.
        _ => real(U8),
    }
}

pub fn real(number: Number) -> Layout {
    narrowed(number, number.size())
}

pub fn complex(part: Number) -> Layout {
    Layout::of_element(Element { operand: Operand::Complex { part }, external: 2 * part.size() })
}

fn narrowed(number: Number, external: usize) -> Layout {
    Layout::of_element(Element { operand: Operand::Real { number }, external })
}

fn pair(value: Layout, index: Number) -> Layout {
    let operand = value.operand.map(|value| Operand::Located { value: value.number(), index });
    let offset = value.size.max(index.size()) as i64;
    let blocks = [Block::new(0, 1, &Rc::new(value)), Block::new(offset, 1, &Rc::new(real(index)))];
    let mut layout = Layout::of_blocks(blocks).padded();
    layout.operand = operand;
    layout
}
