//! What a campaign runs. It holds no time and no place, so the same command writes the same one anywhere.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Layout, MOST_SHARDS, Version};
use crate::{Error, files};

#[derive(Serialize, Deserialize)]
pub struct Manifest<W> {
    format: u32,
    pub(super) version: Version,
    #[serde(flatten)]
    pub(super) layout: Layout,
    /// The command and its flags.
    pub(super) work: W,
}

/// What every release's manifest has.
#[derive(Deserialize)]
struct Stamp {
    version: Version,
}

impl<W> Manifest<W> {
    pub fn new(work: W, layout: Layout) -> Result<Self, Error> {
        Ok(Self { format: 1, version: Version::current()?, layout, work })
    }
}

impl<W: DeserializeOwned> Manifest<W> {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let manifest: Self = parse(path)?;
        let (runs, shards) = (manifest.layout.runs, manifest.layout.shard_count());
        if u64::from(shards) > runs.min(MOST_SHARDS.into()) {
            return Err(Error::input(format!("{}: {runs} runs cannot have {shards} shards", path.display())));
        }
        Ok(manifest)
    }

    /// Refuses one that another version wrote.
    pub(super) fn read_own(path: &Path) -> Result<Self, Error> {
        let (Stamp { version: theirs }, ours) = (parse(path)?, Version::current()?);
        if theirs != ours {
            return Err(Error::input(format!(
                "{} is for version {theirs}, and this is version {ours}",
                path.display()
            ))
            .help("versions may run a seed differently: use that one, or start a new campaign"));
        }
        Self::read(path)
    }
}

fn parse<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    serde_json::from_str(&files::read_text(path)?)
        .map_err(|cause| Error::input(format!("{} is not a campaign's manifest: {cause}", path.display())))
}
