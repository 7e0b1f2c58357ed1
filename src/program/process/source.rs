//! From a rank's stack to a line of its source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use rankfall_libmpi::protocol::{Abi, Frame};

use crate::text::escape;

/// The debug information of the files that frames have named.
pub struct Sources {
    files: BTreeMap<String, Option<Loader>>,
    /// A path is given from the first of these that it lies in.
    folders: Vec<PathBuf>,
}

impl Sources {
    /// A script in a scratch folder is a copy of one in the current folder.
    pub fn new(scratch: Option<&Path>) -> Self {
        let folders = scratch.map(Path::canonicalize).into_iter().chain([std::env::current_dir()]);
        Self { files: BTreeMap::new(), folders: folders.flatten().collect() }
    }

    /// The innermost frame that has a line, such as `solver.c:31`. MPI's layers for other languages do not count.
    pub fn place(&mut self, frames: Vec<Frame>) -> Option<String> {
        let (file, line) = frames.into_iter().find_map(|frame| match frame {
            Frame::Line { file, line } => Some((file, line)),
            Frame::Code { file, offset } => self.line_at(file, offset),
        })?;
        let path: PathBuf = Path::new(&file).components().collect();
        let below = self.folders.iter().find_map(|folder| path.strip_prefix(folder).ok());
        Some(format!("{}:{line}", escape(&below.unwrap_or(&path).to_string_lossy())))
    }

    fn line_at(&mut self, file: String, offset: u64) -> Option<(String, u32)> {
        if file.rsplit('/').next().and_then(Abi::of_library).is_some() {
            return None;
        }
        let loader = self.files.entry(file).or_insert_with_key(|file| Loader::new(file).ok()).as_ref()?;
        // A return address is one past its call.
        let location = loader.find_location(offset.checked_sub(1)?).ok()??;
        Some((location.file?.into(), location.line?))
    }
}
