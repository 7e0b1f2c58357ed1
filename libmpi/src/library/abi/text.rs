//! Strings, which end in a NUL in C and are padded with spaces in Fortran.

use super::{Argument, Arguments, Length, Out, load, memory, memory_mut};
use crate::library::error::{Result, ensure};
use crate::library::os::files::bytes_of;

pub struct Text(pub Vec<u8>);

impl Argument for Text {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let OutText { address, length } = arguments.take()?;
        ensure!(address != 0, ARG, "a string is a null pointer");
        Ok(Self(
            length
                .map_or_else(|| bytes_of(address as _), |length| memory(address, length).trim_ascii())
                .into(),
        ))
    }
}

/// An `argv`.
pub struct Words(usize);

impl Argument for Words {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        Ok(Self(arguments.word()))
    }
}

impl Words {
    pub fn read(&self, count: usize) -> Vec<Vec<u8>> {
        let places = (0..count).filter(|_| self.0 != 0);
        places.map(|place| bytes_of(load(self.0 + 8 * place, 8) as _).into()).collect()
    }
}

pub struct OutText {
    address: usize,
    length: Option<usize>,
}

impl Argument for OutText {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        Ok(Self { address: arguments.word(), length: arguments.length() })
    }
}

impl OutText {
    /// `room` counts the NUL. It gives the length of what it wrote.
    pub fn set(&self, text: &[u8], room: usize) -> Result<Length> {
        ensure!(self.address != 0, ARG, "the place for a string is a null pointer");
        let text = &text[..text.len().min(room.saturating_sub(1)).min(self.length.unwrap_or(usize::MAX))];
        let whole = memory_mut(self.address, self.length.unwrap_or(text.len() + 1));
        whole.fill(if self.length.is_some() { b' ' } else { 0 });
        whole[..text.len()].copy_from_slice(text);
        Ok(Length(text.len()))
    }

    /// As MPI 4 has it: `room` is given, and becomes what the whole text needs.
    pub fn offer(&self, text: &[u8], room: &Out<Length>) -> Result<()> {
        let nul = usize::from(self.length.is_none());
        if let Length(room @ 1..) = room.get()? {
            self.set(text, room + 1 - nul)?;
        }
        room.set(Length(text.len() + nul))
    }
}
