//! The operators of reductions: the predefined ones, and the program's own.

use super::abi::{Callback, Constant, Handle, Object, Predefined, class, predefined};
use super::datatype::{Datatype, Region};
use super::error::{Error, Result};
use crate::protocol;
use crate::reduction::{Number, Operand, Operator, Reduction};

pub enum Operation {
    Predefined(Operator),
    Own { function: Callback, commutes: bool },
}

pub type Op = Handle<Operation>;

impl Object for Operation {
    const NOUN: &str = "operator";
    const CLASS: Constant = class::OP;

    fn table() -> &'static [Predefined] {
        predefined::OP
    }

    fn named(name: &str) -> Result<Self> {
        Ok(Self::Predefined(match name {
            "MPI_SUM" => Operator::Sum,
            "MPI_PROD" => Operator::Product,
            "MPI_MIN" => Operator::Min,
            "MPI_MAX" => Operator::Max,
            "MPI_LAND" => Operator::And,
            "MPI_LOR" => Operator::Or,
            "MPI_LXOR" => Operator::Xor,
            "MPI_BAND" => Operator::BitAnd,
            "MPI_BOR" => Operator::BitOr,
            "MPI_BXOR" => Operator::BitXor,
            "MPI_MINLOC" => Operator::MinLoc,
            "MPI_MAXLOC" => Operator::MaxLoc,
            "MPI_REPLACE" => Operator::Replace,
            _ => Operator::Keep,
        }))
    }
}

impl Operation {
    pub fn predefined(&self) -> Result<Operator> {
        let Self::Predefined(operator) = *self else {
            return Err(Error::new(class::OP, "it has to be predefined"));
        };
        Ok(operator)
    }
}

pub fn reduction_of(operator: Operator, datatype: &Datatype) -> Result<Reduction> {
    if matches!(operator, Operator::Replace | Operator::Keep) || datatype.layout.size == 0 {
        return Ok(Reduction { operator, operand: Operand::Real { number: Number::U8 } });
    }
    let reduction = datatype.layout.operand.map(|operand| Reduction { operator, operand });
    reduction
        .filter(|it| it.is_defined())
        .ok_or_else(|| Error::new(class::OP, "the operator is not defined for the datatype"))
}

/// An operator with the datatype that it is applied to.
#[derive(Clone)]
pub enum Combiner {
    Predefined(Reduction),
    Own { function: Callback, commutes: bool, datatype: Datatype },
}

unsafe extern "C" {
    fn rankfall_apply_extended(operator: i32, is_complex: i32, from: *const u8, into: *mut u8, length: usize);
    fn rankfall_apply_quad(operator: i32, is_complex: i32, from: *const u8, into: *mut u8, length: usize);
}

impl Combiner {
    pub fn new(op: &Op, datatype: &Datatype) -> Result<Self> {
        match **op {
            Operation::Own { function, commutes } => {
                Ok(Self::Own { function, commutes, datatype: datatype.clone() })
            }
            Operation::Predefined(operator) => reduction_of(operator, datatype).map(Self::Predefined),
        }
    }

    /// The bytes of an item.
    pub fn width(&self) -> usize {
        match self {
            Self::Predefined(reduction) => reduction.operand.size(),
            Self::Own { datatype, .. } => datatype.layout.size.max(1),
        }
    }

    pub fn for_simulator(&self) -> protocol::Operator {
        match *self {
            Self::Predefined(reduction) if !reduction.is_extended() => {
                protocol::Operator::Predefined { reduction }
            }
            Self::Predefined(_) => protocol::Operator::Own { commutes: true },
            Self::Own { commutes, .. } => protocol::Operator::Own { commutes },
        }
    }

    /// Both are packed, and the result replaces the right one.
    pub fn apply(&self, left: &[u8], right: &mut [u8]) {
        match self {
            Self::Predefined(reduction) if reduction.is_extended() => {
                let is_quad = reduction.operand.number() == Number::Quad;
                let apply = if is_quad { rankfall_apply_quad } else { rankfall_apply_extended };
                let is_complex = matches!(reduction.operand, Operand::Complex { .. }).into();
                let length = left.len().min(right.len());
                // SAFETY: both have that many bytes.
                unsafe {
                    apply(reduction.operator as i32, is_complex, left.as_ptr(), right.as_mut_ptr(), length)
                }
            }
            Self::Predefined(reduction) => reduction.apply(left, right),
            Self::Own { function, datatype, .. } => {
                let count = right.len() / self.width();
                let [(from, _kept), (into, _also_kept)] =
                    [left, right].map(|packed| unpacked(packed, count, datatype));
                apply_own(*function, &from, &into);
                _ = into.write_to(&mut &mut *right);
            }
        }
    }
}

pub fn apply_own(function: Callback, from: &Region, into: &Region) {
    into.datatype.lend(function.binding, |mut datatype| {
        let mut count = into.count;
        function.call(&[from.address, into.address, &raw mut count as usize, &raw mut datatype as usize]);
    });
}

/// Laid out as the program's function expects, with the memory that holds it.
fn unpacked(packed: &[u8], count: usize, datatype: &Datatype) -> (Region, Vec<u128>) {
    let layout = &datatype.layout;
    let reach = layout.extent() * (count as i64 - 1).max(0);
    // A function may assign whole structs, with their padding.
    let lowest = (layout.data.start + reach.min(0)) & !15;
    let highest = layout.data.end + reach.max(0) + layout.extent().abs().min(4096);
    let mut memory = vec![0_u128; ((highest - lowest) as usize).div_ceil(16)];
    let address = (memory.as_mut_ptr() as usize).wrapping_sub(lowest as usize);
    let region = Region { address, count, datatype: datatype.clone() };
    region.fill(packed);
    (region, memory)
}
