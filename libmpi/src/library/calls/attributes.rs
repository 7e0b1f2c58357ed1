//! Keys and attributes, with MPI 1's names and those that MPICH's Fortran layer calls.

use super::prelude::*;
use crate::library::attributes::{Cached, Caching, create_key, find_key, free_key};
use crate::library::communicator::Communicator;
use crate::library::datatype::Type;
use crate::library::window::Window;

fn get<T: Caching>(
    object: Handle<T>,
    key: i32,
    value: Out<Word>,
    flag: Out<bool>,
    binding: Binding,
) -> Result<()> {
    flag.set_with(object.attribute(key, binding)?, |found| value.set(Word(found)))
}

/// MPICH's kinds of attribute are a pointer, an address-sized integer and a default one.
fn binding_of(kind: i32) -> Binding {
    if kind == 0 { Binding::C } else { Binding::Fortran }
}

pub fn MPI_Comm_create_keyval(
    copy: MPI_Comm_copy_attr_function,
    delete: MPI_Comm_delete_attr_function,
    key: Out<i32>,
    Word(extra): Word,
) -> Result<()> {
    key.set(create_key::<Communicator>(copy, delete, extra))
}

pub fn MPI_Comm_free_keyval(key: InOut<i32>) -> Result<()> {
    free_key::<Communicator>(key)
}

pub fn MPI_Comm_set_attr(comm: Comm, key: i32, Word(value): Word, binding: Binding) -> Result<()> {
    comm.set_attribute(key, Cached::new(value, binding))
}

pub fn MPI_Comm_get_attr(
    comm: Comm,
    key: i32,
    value: Out<Word>,
    flag: Out<bool>,
    binding: Binding,
) -> Result<()> {
    get(comm, key, value, flag, binding)
}

pub fn MPI_Comm_delete_attr(comm: Comm, key: i32) -> Result<()> {
    comm.delete_attribute(key)
}

pub fn MPII_Comm_set_attr(comm: Comm, key: i32, value: Word, kind: i32) -> Result<()> {
    MPI_Comm_set_attr(comm, key, value, binding_of(kind))
}

pub fn MPII_Comm_get_attr(comm: Comm, key: i32, value: Out<Word>, flag: Out<bool>, kind: i32) -> Result<()> {
    get(comm, key, value, flag, binding_of(kind))
}

pub fn MPI_Type_create_keyval(
    copy: MPI_Type_copy_attr_function,
    delete: MPI_Type_delete_attr_function,
    key: Out<i32>,
    Word(extra): Word,
) -> Result<()> {
    key.set(create_key::<Type>(copy, delete, extra))
}

pub fn MPI_Type_free_keyval(key: InOut<i32>) -> Result<()> {
    free_key::<Type>(key)
}

pub fn MPI_Type_set_attr(datatype: Datatype, key: i32, Word(value): Word, binding: Binding) -> Result<()> {
    datatype.set_attribute(key, Cached::new(value, binding))
}

pub fn MPI_Type_get_attr(
    datatype: Datatype,
    key: i32,
    value: Out<Word>,
    flag: Out<bool>,
    binding: Binding,
) -> Result<()> {
    get(datatype, key, value, flag, binding)
}

pub fn MPI_Type_delete_attr(datatype: Datatype, key: i32) -> Result<()> {
    datatype.delete_attribute(key)
}

pub fn MPII_Type_set_attr(datatype: Datatype, key: i32, value: Word, kind: i32) -> Result<()> {
    MPI_Type_set_attr(datatype, key, value, binding_of(kind))
}

pub fn MPII_Type_get_attr(
    datatype: Datatype,
    key: i32,
    value: Out<Word>,
    flag: Out<bool>,
    kind: i32,
) -> Result<()> {
    get(datatype, key, value, flag, binding_of(kind))
}

pub fn MPI_Win_create_keyval(
    copy: MPI_Win_copy_attr_function,
    delete: MPI_Win_delete_attr_function,
    key: Out<i32>,
    Word(extra): Word,
) -> Result<()> {
    key.set(create_key::<Window>(copy, delete, extra))
}

pub fn MPI_Win_free_keyval(key: InOut<i32>) -> Result<()> {
    free_key::<Window>(key)
}

pub fn MPI_Win_set_attr(window: Win, key: i32, Word(value): Word, binding: Binding) -> Result<()> {
    window.set_attribute(key, Cached::new(value, binding))
}

pub fn MPI_Win_get_attr(
    window: Win,
    key: i32,
    value: Out<Word>,
    flag: Out<bool>,
    binding: Binding,
) -> Result<()> {
    get(window, key, value, flag, binding)
}

pub fn MPI_Win_delete_attr(window: Win, key: i32) -> Result<()> {
    window.delete_attribute(key)
}

pub fn MPII_Win_set_attr(window: Win, key: i32, value: Word, kind: i32) -> Result<()> {
    MPI_Win_set_attr(window, key, value, binding_of(kind))
}

pub fn MPII_Win_get_attr(window: Win, key: i32, value: Out<Word>, flag: Out<bool>, kind: i32) -> Result<()> {
    get(window, key, value, flag, binding_of(kind))
}

pub fn MPII_Keyval_set_proxy(
    key: i32,
    copy: MPI_Comm_copy_attr_function,
    delete: MPI_Comm_delete_attr_function,
) -> Result<()> {
    find_key(key).inspect(|key| key.proxies.set(Some([copy, delete])));
    Ok(())
}

pub fn MPI_Keyval_create(
    copy: MPI_Comm_copy_attr_function,
    delete: MPI_Comm_delete_attr_function,
    key: Out<i32>,
    OldWord(extra): OldWord,
) -> Result<()> {
    MPI_Comm_create_keyval(copy, delete, key, Word(extra))
}

pub fn MPI_Keyval_free(key: InOut<i32>) -> Result<()> {
    MPI_Comm_free_keyval(key)
}

pub fn MPI_Attr_put(comm: Comm, key: i32, OldWord(value): OldWord, binding: Binding) -> Result<()> {
    MPI_Comm_set_attr(comm, key, Word(value), binding)
}

pub fn MPI_Attr_get(
    comm: Comm,
    key: i32,
    value: Out<OldWord>,
    flag: Out<bool>,
    binding: Binding,
) -> Result<()> {
    flag.set_with(comm.attribute(key, binding)?, |found| value.set_as(Word(found)))
}

pub fn MPI_Attr_delete(comm: Comm, key: i32) -> Result<()> {
    comm.delete_attribute(key)
}
