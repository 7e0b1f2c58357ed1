//! A launch's folder as it was before anything ran, and the same launch made in a copy of it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, io};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::Error;
use crate::cli::program::is_script;
use crate::program::process::{Binary, Part, fill};

const LARGEST: u64 = 1 << 30;

pub struct Snapshot {
    copy: TempDir,
    folder: PathBuf,
    /// Other folders that arguments lead into, each with whether what it holds is copied.
    outside: Vec<(PathBuf, bool)>,
    /// It removes the copy when its input ends, which is so even after SIGKILL.
    remover: Child,
}

impl Snapshot {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let copy = TempDir::with_prefix("rankfall-")?;
        let mut remover = Command::new("/bin/sh");
        remover.args(["-c", "read -r _; rm -rf -- \"$0\""]).arg(copy.path()).process_group(0);
        let remover = remover.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { copy, folder: folder.canonicalize()?, outside: Vec::new(), remover })
    }

    pub fn path(&self) -> &Path {
        self.copy.path()
    }

    /// With the paths in its arguments and variables led into the copy.
    pub fn adopt(&mut self, part: &Part, binary: &Binary) -> Part {
        let arguments: Vec<_> = part.words[1..].iter().map(|word| self.argument(word)).collect();
        let inherited =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        // A list of paths is one to read from.
        let paths = inherited.chain(part.env.clone()).filter(|(name, value)| {
            !["_", "PWD", "OLDPWD", "HOME"].contains(&name.as_str()) && !value.contains(':')
        });
        let moved = paths.filter_map(|(name, value)| Some((name, self.within(value.as_ref())?)));
        let words = [binary.path.clone().into()].into_iter().chain(arguments).collect();
        Part {
            words,
            env: part.env.clone().into_iter().chain(moved).collect(),
            folder: None,
            ranks: part.ranks,
        }
    }

    fn within(&self, path: &Path) -> Option<String> {
        let is_plain =
            path.components().all(|part| part != Component::ParentDir) && path.starts_with(&self.folder);
        let path = if is_plain { path.into() } else { resolved(path)?.1 };
        Some(format!("./{}", path.strip_prefix(&self.folder).ok()?.display()))
    }

    /// Outside the folder, a temporary folder is the test's own, and what does not exist yet is an output.
    fn argument(&mut self, word: &OsString) -> OsString {
        let Some(text) = word.to_str() else { return word.clone() };
        let start = if text.starts_with('/') { 0 } else { text.find("=/").map_or(text.len(), |at| at + 1) };
        let (flag, path) = text.split_at(start);
        if let Some(below) = self.within(path.as_ref()) {
            return format!("{flag}{below}").into();
        }
        let Some((folder, path)) =
            resolved(path.as_ref()).filter(|(folder, path)| folder.parent().is_some() && !is_script(path))
        else {
            return word.clone();
        };
        let temporary = env::temp_dir().canonicalize().unwrap_or_default();
        let is_temporary =
            folder.starts_with(&temporary) && folder != temporary && !self.folder.starts_with(&folder);
        // An input may be named by the start of its files' names.
        let is_named = |entry: fs::DirEntry| {
            entry.path().as_os_str().as_encoded_bytes().starts_with(path.as_os_str().as_encoded_bytes())
        };
        if !is_temporary
            && (path.exists() || fs::read_dir(&folder).into_iter().flatten().flatten().any(is_named))
        {
            return word.clone();
        }
        self.outside.push((folder, is_temporary));
        format!("{flag}.{}", path.display()).into()
    }

    /// Without the folder `left_out`.
    pub fn take(&self, left_out: &Path) -> Result<(), Error> {
        let left_out = left_out.canonicalize().ok();
        let entries = fs::read_dir(&self.folder).map_err(Error::input)?.flatten().map(|entry| entry.path());
        let own =
            entries.filter(|path| Some(path) != left_out.as_ref() && path != self.path() && path.exists());
        let copied = self
            .outside
            .iter()
            .filter(|(_, is_copied)| *is_copied)
            .map(|(path, _)| format!("/.{}", path.display()).into());
        let sources: Vec<PathBuf> = own.chain(copied).collect();
        let files = sources.iter().flat_map(|source| WalkDir::new(source).follow_links(true)).flatten();
        let mut size = 0;
        for file in files.flat_map(|entry| entry.metadata()) {
            size += file.len();
            if size > LARGEST {
                let why = format!(
                    "a search needs copies of {}, which holds more than 1 GiB",
                    self.folder.display()
                );
                return Err(Error::input(why).help("run the test in a smaller folder"));
            }
        }
        fill(self.path(), &sources).map_err(Error::input)?;
        let mut others =
            self.outside.iter().map(|(path, _)| self.path().join(path.strip_prefix("/").unwrap_or(path)));
        others.try_for_each(fs::create_dir_all).map_err(Error::input)
    }
}

/// The nearest folder of an absolute path that exists, and the whole path, both without links.
fn resolved(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let nearest = path.ancestors().find(|folder| folder.is_absolute() && folder.is_dir())?;
    let (folder, rest) = (nearest.canonicalize().ok()?, path.strip_prefix(nearest).ok()?);
    Some((folder.clone(), folder.iter().chain(rest).collect()))
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        _ = self.remover.wait();
    }
}
