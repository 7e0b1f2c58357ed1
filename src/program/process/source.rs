//! From a rank's stack to a line of its source.

use std::collections::BTreeMap;
use std::path::Path;

use addr2line::Loader;
use rankfall_libmpi::protocol::{Abi, Frame};

use crate::text::escape;

/// The debug information of the files that frames have named.
#[derive(Default)]
pub struct Sources(BTreeMap<String, Option<Loader>>);

impl Sources {
    /// The innermost frame that has a line, such as `solver.c:31`. MPI's layers for other languages do not count.
    pub fn place(&mut self, frames: Vec<Frame>) -> Option<String> {
        let (file, line) = frames.into_iter().find_map(|frame| match frame {
            Frame::Line { file, line } => Some((file, line)),
            Frame::Code { file, offset } => self.line_at(file, offset),
        })?;
        let (path, here) = (Path::new(&file), std::env::current_dir().ok());
        let below = here.and_then(|here| path.strip_prefix(here).ok());
        Some(format!("{}:{line}", escape(&below.unwrap_or(path).to_string_lossy())))
    }

    fn line_at(&mut self, file: String, offset: u64) -> Option<(String, u32)> {
        if file.rsplit('/').next().and_then(Abi::of_library).is_some() {
            return None;
        }
        let loader = self.0.entry(file).or_insert_with_key(|file| Loader::new(file).ok()).as_ref()?;
        // A return address is one past its call.
        let location = loader.find_location(offset.checked_sub(1)?).ok()??;
        Some((location.file?.into(), location.line?))
    }
}
