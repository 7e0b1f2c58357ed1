//! Datatypes: how each was made, and where its data lies.

mod external;
pub mod layout;
pub mod named;
mod region;
mod sequence;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use self::layout::Layout;
pub use self::region::Region;
use super::abi::{Binding, Constant, Handle, Object, Predefined, class, constant, predefined};
use super::attributes::{Attributes, Caching};
use super::error::Result;
use crate::protocol::Unit;
use crate::reduction::{Number, Operand};

pub struct Type {
    pub layout: Rc<Layout>,
    pub recipe: Recipe,
    pub is_committed: Cell<bool>,
    pub name: RefCell<Vec<u8>>,
    attributes: Attributes,
}

pub type Datatype = Handle<Type>;

/// The arguments of its constructor, as `MPI_Type_get_contents` gives them back.
pub struct Recipe {
    pub combiner: Constant,
    is_large: bool,
    pub integers: Vec<i64>,
    pub addresses: Vec<i64>,
    pub large_counts: Vec<i64>,
    pub datatypes: Vec<Datatype>,
}

impl Recipe {
    pub fn new(combiner: Constant, binding: Binding, old: &Datatype) -> Self {
        Self::of_several(combiner, binding, vec![old.clone()])
    }

    pub fn of_several(combiner: Constant, binding: Binding, datatypes: Vec<Datatype>) -> Self {
        let (integers, addresses, large_counts) = Default::default();
        Self { combiner, is_large: binding == Binding::Large, integers, addresses, large_counts, datatypes }
    }

    pub fn integers(mut self, values: impl IntoIterator<Item = i32>) -> Self {
        self.integers.extend(values.into_iter().map(i64::from));
        self
    }

    pub fn counts(self, values: &[usize]) -> Self {
        self.offsets(&values.iter().map(|&count| count as i64).collect::<Vec<_>>())
    }

    /// Displacements that count items.
    pub fn offsets(mut self, values: &[i64]) -> Self {
        if self.is_large { &mut self.large_counts } else { &mut self.integers }.extend(values);
        self
    }

    pub fn addresses(mut self, values: &[i64]) -> Self {
        if self.is_large { &mut self.large_counts } else { &mut self.addresses }.extend(values);
        self
    }
}

impl Type {
    pub fn new(layout: impl Into<Rc<Layout>>, recipe: Recipe) -> Self {
        let (is_committed, name, attributes) = Default::default();
        Self { layout: layout.into(), recipe, is_committed, name, attributes }
    }

    pub fn unit(&self) -> Unit {
        match self.layout.operand {
            Some(Operand::Real { number: Number::I32 }) => Unit::Int,
            Some(Operand::Real { number: Number::F64 }) => Unit::Double,
            _ => Unit::Byte,
        }
    }
}

impl Object for Type {
    const NOUN: &str = "datatype";
    const CLASS: Constant = class::TYPE;

    fn table() -> &'static [Predefined] {
        predefined::DATATYPE
    }

    fn named(name: &str) -> Result<Self> {
        let made = Self::new(
            named::layout_of(name).named(name),
            Recipe::of_several(constant::COMBINER_NAMED, Binding::C, Vec::new()),
        );
        let name = match name {
            "MPI_LONG_LONG" => "MPI_LONG_LONG_INT",
            "MPI_C_FLOAT_COMPLEX" => "MPI_C_COMPLEX",
            _ => name,
        };
        Ok(Self { is_committed: true.into(), name: RefCell::new(name.into()), ..made })
    }
}

impl Caching for Type {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}
