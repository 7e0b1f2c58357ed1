//! A launch's folder as it was before anything ran, and the same launch made in a copy of it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, io};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::Error;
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
        let paths =
            inherited.chain(part.env.clone()).filter(|(name, value)| name != "_" && !value.contains(':'));
        let moved = paths
            .filter_map(|(name, value)| Some((name, self.within(value.as_ref()).filter(|it| it != "./")?)));
        let words = [binary.path.clone().into()].into_iter().chain(arguments).collect();
        Part {
            words,
            env: part.env.clone().into_iter().chain(moved).collect(),
            folder: None,
            ranks: part.ranks,
        }
    }

    fn within(&self, path: &Path) -> Option<String> {
        Some(format!("./{}", path.strip_prefix(&self.folder).ok()?.display()))
    }

    /// Outside the folder, what does not exist yet is an output, and a temporary folder is the test's own.
    fn argument(&mut self, word: &OsString) -> OsString {
        let Some(text) = word.to_str() else { return word.clone() };
        let (flag, path) = text.split_at(if text.starts_with('/') {
            0
        } else {
            text.find("=/").map_or(text.len(), |at| at + 1)
        });
        let path = Path::new(path);
        let is_temporary = |path: &Path| {
            path.starts_with(env::temp_dir()) && path != env::temp_dir() && !self.folder.starts_with(path)
        };
        let outside = match path.parent().filter(|parent| parent.is_dir() && *parent != Path::new("/")) {
            _ if let Some(below) = self.within(path) => return format!("{flag}{below}").into(),
            _ if path.components().any(|part| part == std::path::Component::ParentDir) => {
                return word.clone();
            }
            Some(_) if path.is_dir() && is_temporary(path) => (path.into(), true),
            Some(parent) if !path.exists() => (parent.into(), is_temporary(parent)),
            _ => return word.clone(),
        };
        self.outside.push(outside);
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

impl Drop for Snapshot {
    fn drop(&mut self) {
        _ = self.remover.wait();
    }
}
