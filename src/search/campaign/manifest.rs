//! What a campaign runs. It holds no time and no place, so the same command writes the same one anywhere.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Layout, MOST_SHARDS, Version};
use crate::{Error, files};

const FORMAT: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: u64,
    pub(super) version: Version,
    #[serde(flatten)]
    pub(super) layout: Layout,
    /// The command and its flags, as the version that wrote them knew them. The results carry a digest of them.
    pub(super) work: Value,
}

impl Manifest {
    pub fn new(work: &impl Serialize, layout: Layout) -> Result<Self, Error> {
        Ok(Self { format: FORMAT, version: Version::current()?, layout, work: super::json(work)? })
    }

    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let stored: Value = serde_json::from_str(&files::read_text(path)?).map_err(unreadable(path))?;
        if let Some(newer) = stored["format"].as_u64().filter(|&format| format > FORMAT) {
            let path = path.display();
            return Err(Error::input(format!(
                "{path} has format {newer}, and this rankfall reads format {FORMAT}"
            ))
            .help("upgrade rankfall"));
        }
        let manifest: Self = serde_json::from_value(stored).map_err(unreadable(path))?;
        let (runs, shards) = (manifest.layout.runs, manifest.layout.shard_count());
        if u64::from(shards) > runs.min(MOST_SHARDS.into()) {
            return Err(Error::input(format!("{}: {runs} runs cannot have {shards} shards", path.display())));
        }
        Ok(manifest)
    }

    pub(super) fn write(&self, path: &Path) -> Result<(), Error> {
        files::update_whole(path, format!("{:#}\n", super::json(self)?))
    }
}

pub(super) fn unreadable(path: &Path) -> impl Fn(serde_json::Error) -> Error {
    move |cause| Error::input(format!("{} is not a campaign's manifest: {cause}", path.display()))
}
