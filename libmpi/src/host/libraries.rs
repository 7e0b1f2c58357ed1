//! The library that the command carries, as files that a process can preload.

use std::fs::File;
use std::io::{self, Write};

use crate::pages::{memory_file, path_of};

pub const SONAME: &str = "libmpi_abi.so.1";
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libmpi_abi.so.1"));
pub static HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/mpi.h"));
/// An empty library that needs ours, and whose own name is a long placeholder.
static STAND_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stand-in.so"));
const PLACEHOLDER: &str = env!("RANKFALL_PLACEHOLDER");

/// They have no names on any disk, so they cannot be left behind.
pub struct Libraries(Vec<File>);

impl Libraries {
    /// A loader that has a library by one of these names looks for no other.
    pub fn standing_in_for<'a>(names: impl IntoIterator<Item = &'a str>) -> io::Result<Self> {
        let place = STAND_IN.windows(PLACEHOLDER.len()).position(|bytes| bytes == PLACEHOLDER.as_bytes());
        let place = place.expect("the build has named the stand-in");
        let mut files = vec![file_of(LIBRARY)?];
        for name in names.into_iter().filter(|&name| name != SONAME && name.len() < PLACEHOLDER.len()) {
            let mut named = STAND_IN.to_vec();
            named[place..=place + name.len()].copy_from_slice(format!("{name}\0").as_bytes());
            files.push(file_of(&named)?);
        }
        Ok(Self(files))
    }

    /// The value for `LD_PRELOAD`.
    pub fn preload(&self) -> String {
        self.0.iter().map(path_of).collect::<Vec<_>>().join(":")
    }
}

fn file_of(bytes: &[u8]) -> io::Result<File> {
    let mut file = memory_file(c"libmpi")?;
    file.write_all(bytes).map(|()| file)
}
