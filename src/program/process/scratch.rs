//! What a run finds in its scratch folder.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

/// Whatever an earlier run has left is removed, and only what it has changed is copied again.
pub fn fill(scratch: &Path, copies: &[PathBuf]) -> Result<(), String> {
    let mut wanted = BTreeMap::new();
    for source in copies {
        list(source, scratch, &mut wanted)
            .map_err(|cause| format!("cannot copy {}: {cause}", source.display()))?;
    }
    clear(scratch, &mut wanted).map_err(|cause| format!("cannot clear {}: {cause}", scratch.display()))?;
    for (copy, (source, metadata)) in wanted {
        let copied =
            if metadata.is_dir() { fs::create_dir_all(copy) } else { copy_file(&source, &metadata, &copy) };
        unless_gone(copied).map_err(|cause| format!("cannot copy {}: {cause}", source.display()))?;
    }
    Ok(())
}

/// By the path of each copy.
type Wanted = BTreeMap<PathBuf, (PathBuf, Metadata)>;

/// A link may lead nowhere, and other tests may be at work in the same folder.
fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// A relative path keeps its place, as does what follows `/./` in any other. The rest come by their last names. Links
/// are followed, so that no run can write through one.
fn list(source: &Path, scratch: &Path, wanted: &mut Wanted) -> io::Result<()> {
    let marked = source.to_str().and_then(|text| text.split_once("/./")).filter(|_| source.is_absolute());
    let relative = marked.map_or(source, |(_, rest)| rest.as_ref());
    let is_below = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let target =
        scratch.join(if is_below { relative } else { source.file_name().unwrap_or_default().as_ref() });
    source.metadata()?;
    let is_scratch =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && is_scratch_folder(entry.path(), scratch);
    for entry in WalkDir::new(source).follow_links(true).into_iter().filter_entry(|entry| !is_scratch(entry))
    {
        match entry.map(|entry| (entry.path().metadata(), entry.into_path())) {
            Ok((Ok(metadata), path)) if metadata.is_dir() || metadata.is_file() => {
                let copy = target.iter().chain(path.strip_prefix(source).unwrap_or("".as_ref())).collect();
                wanted.insert(copy, (path, metadata));
            }
            Err(error) if error.loop_ancestor().is_none() => unless_gone(Err(error.into()))?,
            _ => {}
        }
    }
    Ok(())
}

/// This run's, or that of one beside it.
fn is_scratch_folder(path: &Path, scratch: &Path) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    path.parent() == scratch.parent()
        && name(path).starts_with(PREFIX)
        && name(path).len() == name(scratch).len()
}

pub const PREFIX: &str = "rankfall-";

/// What is still as it was copied is no longer wanted.
fn clear(scratch: &Path, wanted: &mut Wanted) -> io::Result<()> {
    let stamp = |file: &Metadata| (file.mode(), file.len(), file.mtime(), file.mtime_nsec());
    for entry in WalkDir::new(scratch).min_depth(1).contents_first(true) {
        let entry = entry?;
        let (path, found) = (entry.path(), entry.path().symlink_metadata()?);
        match wanted.get(path).map(|(_, source)| source) {
            Some(source) if source.is_dir() && found.is_dir() => {}
            Some(source) if stamp(source) == stamp(&found) && found.nlink() == 1 => drop(wanted.remove(path)),
            _ if !found.is_dir() => fs::remove_file(path)?,
            // It may hold a copy that is kept.
            _ if fs::read_dir(path)?.next().is_none() => fs::remove_dir(path)?,
            _ => {}
        }
    }
    Ok(())
}

fn copy_file(source: &Path, metadata: &Metadata, copy: &Path) -> io::Result<()> {
    copy.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::copy(source, copy)?;
    File::open(copy)?.set_modified(metadata.modified()?)
}
