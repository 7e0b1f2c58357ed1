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
        let is_mpi = |frame: &Frame| frame.file.rsplit('/').next().and_then(Abi::of_library).is_some();
        frames.into_iter().filter(|frame| !is_mpi(frame)).find_map(|Frame { file, offset }| {
            let loader = self.0.entry(file).or_insert_with_key(|file| Loader::new(file).ok()).as_ref()?;
            // A return address is one past its call.
            let location = loader.find_location(offset.checked_sub(1)?).ok()??;
            let path = Path::new(location.file?);
            let below = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
            Some(format!("{}:{}", escape(&below.unwrap_or(path).to_string_lossy()), location.line?))
        })
    }
}
