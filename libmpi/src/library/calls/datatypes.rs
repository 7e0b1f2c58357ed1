//! Asking about datatypes, finding predefined ones, and committing and freeing them.

use std::cell::RefCell;

use super::prelude::*;
use crate::library::Serialized;
use crate::library::datatype::layout::Layout;
use crate::library::datatype::{Recipe, Type, named};
use crate::reduction::Number;

pub fn MPI_Type_commit(datatype: InOut<Datatype>) -> Result<()> {
    datatype.get().map(|datatype| datatype.is_committed.set(true))
}

pub fn MPI_Type_free(place: InOut<Datatype>) -> Result<()> {
    let datatype = place.get_own()?;
    if datatype.is_held_once() {
        datatype.delete_attributes()?;
    }
    place.free()
}

pub fn MPI_Type_set_name(datatype: Datatype, name: Text) -> Result<()> {
    set_name(&datatype.name, name)
}

pub fn MPI_Type_get_name(datatype: Datatype, name: OutText, length: Out<Length>) -> Result<()> {
    get_name(&datatype.name, name, length)
}

pub fn MPI_Type_size(datatype: Datatype, size: Out<Count>) -> Result<()> {
    size.set(Count(datatype.layout.size))
}

pub fn MPI_Type_size_x(datatype: Datatype, size: Out<Large>) -> Result<()> {
    size.set(Large(datatype.layout.size as i64))
}

pub fn MPI_Type_get_extent(datatype: Datatype, lower: Out<Extent>, extent: Out<Extent>) -> Result<()> {
    lower.set(Extent(datatype.layout.lower())).and(extent.set(Extent(datatype.layout.extent())))
}

pub fn MPI_Type_get_extent_x(datatype: Datatype, lower: Out<Large>, extent: Out<Large>) -> Result<()> {
    lower.set(Large(datatype.layout.lower())).and(extent.set(Large(datatype.layout.extent())))
}

pub fn MPI_Type_get_true_extent(datatype: Datatype, lower: Out<Extent>, extent: Out<Extent>) -> Result<()> {
    let data = &datatype.layout.data;
    lower.set(Extent(data.start)).and(extent.set(Extent(data.end - data.start)))
}

pub fn MPI_Type_get_true_extent_x(datatype: Datatype, lower: Out<Large>, extent: Out<Large>) -> Result<()> {
    let data = &datatype.layout.data;
    lower.set(Large(data.start)).and(extent.set(Large(data.end - data.start)))
}

pub fn MPI_Type_extent(datatype: Datatype, extent: Out<OldAint>) -> Result<()> {
    extent.set(OldAint(datatype.layout.extent()))
}

pub fn MPI_Type_lb(datatype: Datatype, lower: Out<OldAint>) -> Result<()> {
    lower.set(OldAint(datatype.layout.lower()))
}

pub fn MPI_Type_ub(datatype: Datatype, upper: Out<OldAint>) -> Result<()> {
    upper.set(OldAint(datatype.layout.lower() + datatype.layout.extent()))
}

pub fn MPI_Get_address(place: Const<Buffer>, address: Out<Aint>) -> Result<()> {
    address.set(Aint(place.address().unwrap_or(constant::IN_PLACE.address()) as i64))
}

/// Fortran's integer is too short for it, but differences come out right.
pub fn MPI_Address(place: Const<Buffer>, address: Out<OldAint>) -> Result<()> {
    address.set_as(Aint(place.address()? as i64))
}

fn small(datatype: &Datatype) -> Result<&Recipe> {
    ensure!(datatype.recipe.large_counts.is_empty(), TYPE, "the datatype was made with large counts");
    Ok(&datatype.recipe)
}

pub fn MPI_Type_get_envelope(
    datatype: Datatype,
    integers: Out<Length>,
    addresses: Out<Length>,
    datatypes: Out<Length>,
    combiner: Out<i32>,
) -> Result<()> {
    let recipe = small(&datatype)?;
    integers.set(Length(recipe.integers.len()))?;
    addresses.set(Length(recipe.addresses.len()))?;
    datatypes.set(Length(recipe.datatypes.len()))?;
    combiner.set(recipe.combiner.get())
}

pub fn MPI_Type_get_envelope_c(
    datatype: Datatype,
    integers: Out<Large>,
    addresses: Out<Large>,
    large_counts: Out<Large>,
    datatypes: Out<Large>,
    combiner: Out<i32>,
) -> Result<()> {
    let recipe = &datatype.recipe;
    integers.set(Large(recipe.integers.len() as i64))?;
    addresses.set(Large(recipe.addresses.len() as i64))?;
    large_counts.set(Large(recipe.large_counts.len() as i64))?;
    datatypes.set(Large(recipe.datatypes.len() as i64))?;
    combiner.set(recipe.combiner.get())
}

pub fn MPI_Type_get_contents(
    datatype: Datatype,
    most_integers: i32,
    most_addresses: i32,
    most_datatypes: i32,
    integers: OutArray<i32>,
    addresses: OutArray<Aint>,
    datatypes: OutArray<Datatype>,
) -> Result<()> {
    small(&datatype)?;
    let [a, b, c, d] = [most_integers, most_addresses, 0, most_datatypes].map(|most| Large(most.into()));
    MPI_Type_get_contents_c(datatype, a, b, c, d, integers, addresses, Array::NONE, datatypes)
}

pub fn MPI_Type_get_contents_c(
    datatype: Datatype,
    Large(most_integers): Large,
    Large(most_addresses): Large,
    Large(most_counts): Large,
    Large(most_datatypes): Large,
    integers: OutArray<i32>,
    addresses: OutArray<Aint>,
    large_counts: OutArray<Large>,
    datatypes: OutArray<Datatype>,
) -> Result<()> {
    ensure!(!datatype.is_predefined(), TYPE, "a predefined datatype has no contents");
    let recipe = &datatype.recipe;
    integers.write(most_integers as usize, recipe.integers.iter().map(|&integer| integer as i32))?;
    addresses.write(most_addresses as usize, recipe.addresses.iter().copied().map(Aint))?;
    large_counts.write(most_counts as usize, recipe.large_counts.iter().copied().map(Large))?;
    datatypes.write(most_datatypes as usize, recipe.datatypes.iter().cloned())
}

pub fn MPI_Type_match_size(class: i32, size: i32, datatype: Out<Datatype>) -> Result<()> {
    let stem = match class {
        _ if class == constant::TYPECLASS_INTEGER => "INTEGER",
        _ if class == constant::TYPECLASS_REAL => "REAL",
        _ => "COMPLEX",
    };
    let found = Datatype::named(&format!("MPI_{stem}{size}"));
    datatype.set(found.map_err(|_| Error::new(class::ARG, format!("no such type has {size} bytes")))?)
}

pub fn MPI_Type_get_value_index(value: Datatype, index: Datatype, pair: Out<Option<Datatype>>) -> Result<()> {
    let name = String::from_utf8_lossy(&value.name.borrow()).into_owned();
    let name = if name == "MPI_INT" { "MPI_2INT".into() } else { name + "_INT" };
    pair.set(Datatype::named(&name).ok().filter(|_| Datatype::named("MPI_INT").is_ok_and(|int| int == index)))
}

/// The same arguments give the same handle, which is never freed.
fn of_kind(combiner: Constant, arguments: &[i32], layout: Layout, datatype: Out<Datatype>) -> Result<()> {
    static MADE: Serialized<RefCell<Vec<Datatype>>> = Serialized(RefCell::new(Vec::new()));
    let recipe = Recipe::of_several(combiner, Binding::C, Vec::new()).integers(arguments.iter().copied());
    let is_alike =
        |made: &&Datatype| made.recipe.combiner.get() == combiner && made.recipe.integers == recipe.integers;
    let known = MADE.borrow().iter().find(is_alike).cloned();
    datatype.set(known.unwrap_or_else(|| {
        let made = Datatype::new(Type::new(layout, recipe));
        made.is_committed.set(true);
        MADE.borrow_mut().push(made.clone());
        made
    }))
}

/// As gfortran's `selected_real_kind`.
fn real_kind(precision: i32, range: i32) -> Result<Number> {
    let kinds = [
        (6, 37, Number::F32),
        (15, 307, Number::F64),
        (18, 4931, Number::Extended),
        (33, 4931, Number::Quad),
    ];
    let found = kinds.into_iter().find(|&(digits, exponent, _)| precision <= digits && range <= exponent);
    Ok(found.ok_or_else(|| Error::new(class::ARG, "no real type is so precise"))?.2)
}

pub fn MPI_Type_create_f90_real(precision: i32, range: i32, datatype: Out<Datatype>) -> Result<()> {
    of_kind(
        constant::COMBINER_F90_REAL,
        &[precision, range],
        named::real(real_kind(precision, range)?),
        datatype,
    )
}

pub fn MPI_Type_create_f90_complex(precision: i32, range: i32, datatype: Out<Datatype>) -> Result<()> {
    of_kind(
        constant::COMBINER_F90_COMPLEX,
        &[precision, range],
        named::complex(real_kind(precision, range)?),
        datatype,
    )
}

pub fn MPI_Type_create_f90_integer(range: i32, datatype: Out<Datatype>) -> Result<()> {
    let kinds = [(2, Number::I8), (4, Number::I16), (9, Number::I32), (18, Number::I64), (38, Number::I128)];
    let found = kinds.into_iter().find(|&(digits, _)| range <= digits);
    let (_, number) = found.ok_or_else(|| Error::new(class::ARG, "no integer type is so wide"))?;
    of_kind(constant::COMBINER_F90_INTEGER, &[range], named::real(number), datatype)
}
