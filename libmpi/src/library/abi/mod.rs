//! Arguments as each ABI and language passes them, and as the calls take them.

mod arguments;
mod buffers;
pub mod direct;
mod handles;
mod integers;
mod status;
pub mod symbols;
mod text;

use std::ffi::CStr;
use std::sync::OnceLock;

pub use self::arguments::*;
pub use self::buffers::*;
pub use self::handles::*;
pub use self::integers::*;
pub use self::status::*;
pub(super) use self::symbols::data;
pub use self::tables::{class, constant, predefined};
pub use self::text::*;
use super::link;
use super::os::frames;
use crate::protocol::Abi;

#[allow(dead_code)]
mod tables {
    use super::{Constant, Predefined};
    use crate::library::exports;

    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}

/// That of the first loaded object which needs an MPI. Until there is one, it is taken to be MPICH's.
#[inline(always)]
pub fn abi() -> Abi {
    KNOWN.get().copied().unwrap_or_else(find_abi)
}

static KNOWN: OnceLock<Abi> = OnceLock::new();

#[cold]
fn find_abi() -> Abi {
    let names = frames::needed_libraries().into_iter().flat_map(CStr::to_str);
    let mut needed = names.filter_map(|name| Some((name, Abi::of_library(name)?)));
    let Some((name, abi)) = needed.next() else {
        return if link::welcome().is_some() { *KNOWN.get_or_init(|| Abi::Mpich) } else { Abi::Mpich };
    };
    KNOWN.get_or_init(|| abi);
    if let Some((other, _)) = needed.find(|&(_, other)| other != abi) {
        link::stop(format!("has loaded code for both {name} and {other}, whose handles differ"));
    }
    abi
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    C,
    /// The functions whose names end in `_c`.
    Large,
    Fortran,
}

/// Its value in each [`Abi`].
#[derive(Clone, Copy)]
pub struct Constant(pub [i32; 3]);

impl Constant {
    pub fn get(self) -> i32 {
        self.0[abi() as usize]
    }

    /// For one that is a pointer.
    pub fn address(self) -> usize {
        self.get() as usize
    }

    pub fn is_set_in(self, flags: i32) -> bool {
        flags & self.get() != 0
    }
}

impl PartialEq<Constant> for i32 {
    fn eq(&self, constant: &Constant) -> bool {
        *self == constant.get()
    }
}

pub fn memory<'a>(address: usize, length: usize) -> &'a [u8] {
    if length == 0 {
        return &[];
    }
    // SAFETY: the program has named this memory, and no slice of it outlives the copy that it is made for.
    unsafe { std::slice::from_raw_parts(address as *const u8, length) }
}

pub fn memory_mut<'a>(address: usize, length: usize) -> &'a mut [u8] {
    if length == 0 {
        return &mut [];
    }
    // SAFETY: the program has named this memory, and no slice of it outlives the copy that it is made for.
    unsafe { std::slice::from_raw_parts_mut(address as *mut u8, length) }
}

/// A signed integer of 4 or 8 bytes.
pub fn load(address: usize, width: usize) -> i64 {
    // SAFETY: the program has named this memory.
    unsafe {
        match width {
            4 => (address as *const i32).read_unaligned().into(),
            _ => (address as *const i64).read_unaligned(),
        }
    }
}

pub fn store(address: usize, width: usize, value: i64) {
    // SAFETY: the program has named this memory.
    unsafe {
        match width {
            4 => (address as *mut i32).write_unaligned(value as i32),
            _ => (address as *mut i64).write_unaligned(value),
        }
    }
}
