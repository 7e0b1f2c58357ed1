//! Taking a call's words as typed arguments.

use std::marker::PhantomData;

use super::{Binding, load, store};
use crate::library::error::{Result, ensure};

pub struct Arguments<'a> {
    pub binding: Binding,
    words: std::slice::Iter<'a, usize>,
    lengths: std::slice::Iter<'a, usize>,
}

impl<'a> Arguments<'a> {
    pub fn new(binding: Binding, words: &'a [usize], lengths: &'a [usize]) -> Self {
        Self { binding, words: words.iter(), lengths: lengths.iter() }
    }

    pub fn take<T: Argument>(&mut self) -> Result<T> {
        T::take(self)
    }

    pub fn word(&mut self) -> usize {
        self.words.next().copied().unwrap_or_default()
    }

    /// Of the next string, in Fortran.
    pub(super) fn length(&mut self) -> Option<usize> {
        self.lengths.next().map(|&length| length as u32 as usize)
    }
}

/// It takes all its words, even if it fails.
pub trait Argument: Sized {
    fn take(arguments: &mut Arguments) -> Result<Self>;
}

/// What fits in one integer. C passes it by value, and Fortran by reference.
pub trait Value: Sized {
    fn width(binding: Binding) -> usize;
    fn decode(number: i64, binding: Binding) -> Result<Self>;
    fn encode(self, binding: Binding) -> i64;
}

impl<T: Value> Argument for T {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let (word, binding) = (arguments.word(), arguments.binding);
        let address = if binding == Binding::Fortran { word } else { &raw const word as usize };
        T::decode(load(address, T::width(binding)), binding)
    }
}

/// For an argument that matters only at some ranks, or with some others.
impl<T: Argument> Argument for Result<T> {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        Ok(T::take(arguments))
    }
}

impl Argument for Binding {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        Ok(arguments.binding)
    }
}

/// The `argc` and `argv` that only C passes.
pub struct CommandLine;

impl Argument for CommandLine {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        if arguments.binding != Binding::Fortran {
            arguments.words.nth(1);
        }
        Ok(Self)
    }
}

/// The arguments after those that decide a call's answer.
pub type Unread = CommandLine;

/// Only the header tells these from what they stand for.
pub type Const<T> = T;
pub type InOut<T> = Out<T>;
pub type OutArray<T> = Array<T>;
pub type InOutArray<T> = Array<T>;
pub type Triplets = Array<i32>;

pub struct Out<T> {
    address: usize,
    binding: Binding,
    kind: PhantomData<T>,
}

impl<T> Argument for Out<T> {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let Array { address, binding, kind } = arguments.take()?;
        ensure!(address != 0, ARG, "the place for a result is a null pointer");
        Ok(Self { address, binding, kind })
    }
}

impl<T: Value> Out<T> {
    pub fn get(&self) -> Result<T> {
        self.get_as()
    }

    /// These two keep the width of `T`.
    pub fn get_as<U: Value>(&self) -> Result<U> {
        U::decode(load(self.address, T::width(self.binding)), self.binding)
    }

    pub fn set(&self, value: T) -> Result<()> {
        self.set_as(value)
    }

    pub fn set_as<U: Value>(&self, value: U) -> Result<()> {
        store(self.address, T::width(self.binding), value.encode(self.binding));
        Ok(())
    }
}

impl Out<bool> {
    /// For a flag that says whether there is a result.
    pub fn set_with<T>(&self, found: Option<T>, set: impl FnOnce(T) -> Result<()>) -> Result<()> {
        self.set(found.is_some())?;
        found.map_or(Ok(()), set)
    }
}

pub struct Array<T> {
    pub address: usize,
    binding: Binding,
    kind: PhantomData<T>,
}

impl<T> Argument for Array<T> {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        Ok(Self { address: arguments.word(), binding: arguments.binding, kind: PhantomData })
    }
}

impl<T> From<Out<T>> for Array<T> {
    fn from(Out { address, binding, kind }: Out<T>) -> Self {
        Self { address, binding, kind }
    }
}

impl<T: Value> Array<T> {
    pub const NONE: Self = Self { address: 0, binding: Binding::C, kind: PhantomData };

    pub fn at(&self, index: usize) -> Result<Out<T>> {
        ensure!(self.address != 0, ARG, "an array is a null pointer");
        let Self { address, binding, kind } = *self;
        Ok(Out { address: address + index * T::width(binding), binding, kind })
    }

    pub fn read(&self, length: usize) -> Result<Vec<T>> {
        (0..length).map(|index| self.at(index)?.get()).collect()
    }

    pub fn read_as<U: From<T>>(&self, length: usize) -> Result<Vec<U>> {
        (0..length).map(|index| self.at(index)?.get().map(U::from)).collect()
    }

    /// As many as there is room for.
    pub fn write(&self, room: usize, values: impl IntoIterator<Item = T>) -> Result<()> {
        (0..room).zip(values).try_for_each(|(index, value)| self.at(index)?.set(value))
    }
}

/// A function of the program's.
#[derive(Clone, Copy)]
pub struct Callback {
    pub address: usize,
    pub binding: Binding,
}

impl Argument for Callback {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        Ok(Self { address: arguments.word(), binding: arguments.binding })
    }
}

impl Callback {
    pub fn call(self, arguments: &[usize]) -> i32 {
        type Function = extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> i32;
        let at = |place: usize| arguments.get(place).copied().unwrap_or_default();
        // SAFETY: the program gave it as a function that takes these words, and words beyond them are ignored.
        let function = unsafe { std::mem::transmute::<usize, Function>(self.address) };
        function(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7))
    }

    /// For one that takes values and then addresses, and gives an error code.
    pub fn invoke(self, values: &[i64], addresses: &[usize]) -> i32 {
        let is_fortran = self.binding == Binding::Fortran;
        let pass = |value: &i64| if is_fortran { &raw const *value as usize } else { *value as usize };
        let mut code = 0;
        let words = values.iter().map(pass).chain(addresses.iter().copied()).chain([&raw mut code as usize]);
        let returned = self.call(&words.collect::<Vec<_>>());
        if is_fortran { code } else { returned }
    }
}
