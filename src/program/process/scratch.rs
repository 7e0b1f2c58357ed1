//! What a run finds in its scratch folder.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

/// A relative path keeps its place, as does what follows `/./` in any other. The rest come by their last names.
pub fn refill(scratch: &Path, copies: &[PathBuf]) -> Result<(), String> {
    let clear = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())
        } else {
            fs::remove_file(entry.path())
        }
    };
    let cleared = fs::read_dir(scratch).and_then(|mut entries| entries.try_for_each(clear));
    cleared.map_err(|cause| format!("cannot clear {}: {cause}", scratch.display()))?;
    for source in copies {
        let marked = source.to_str().and_then(|text| text.split_once("/./")).filter(|_| source.is_absolute());
        let relative = marked.map_or(source.as_path(), |(_, rest)| rest.as_ref());
        let is_below =
            relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let place = if is_below { relative } else { source.file_name().unwrap_or_default().as_ref() };
        copy(source, &scratch.join(place), scratch)
            .map_err(|cause| format!("cannot copy {}: {cause}", source.display()))?;
    }
    Ok(())
}

/// Links are followed, so that no run can write through one.
fn copy(source: &Path, target: &Path, scratch: &Path) -> io::Result<()> {
    let is_scratch = |entry: &walkdir::DirEntry| entry.file_name() == scratch.file_name().unwrap_or_default();
    for entry in WalkDir::new(source).follow_links(true).into_iter().filter_entry(|entry| !is_scratch(entry))
    {
        let entry = entry?;
        let copy: PathBuf =
            target.iter().chain(entry.path().strip_prefix(source).unwrap_or("".as_ref())).collect();
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if entry.file_type().is_file() {
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
