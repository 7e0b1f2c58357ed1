//! Numbered runs, spread over machines that share nothing but a folder.
//!
//! The folder holds a [`Manifest`], which says what to run, and a [`journal`] for each shard. Runs go in batches,
//! which are dealt to the shards in turn, so that the dear end of a sweep is shared among them.

mod journal;
mod layout;
mod manifest;
mod progress;
mod shard;
pub(crate) mod slurm;
mod version;

use std::hash::Hasher;
use std::path::{Path, PathBuf};

use rankfall_sim::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::layout::{Layout, MOST_SHARDS, Shard, shard_list};
pub(crate) use self::manifest::Manifest;
pub(crate) use self::progress::Progress;
use self::version::Version;
use crate::text::shell_word;
use crate::{Error, files};

const MANIFEST: &str = "manifest.json";
const SCENARIO: &str = "scenario.toml";
const RESULTS: &str = "results";

pub(crate) struct Campaign {
    folder: PathBuf,
    /// A digest of the manifest and the scenario, which every result carries.
    id: String,
    version: Version,
    pub layout: Layout,
}

impl Campaign {
    /// The same campaign may be made again, anywhere. Another replaces it only if nothing of it has been started.
    pub fn create<W: Serialize>(
        folder: &Path,
        manifest: &Manifest<W>,
        scenario: &str,
    ) -> Result<Self, Error> {
        let campaign = Self::of(folder, manifest, scenario)?;
        if folder.join(MANIFEST).exists() {
            let old = Manifest::<serde_json::Value>::read(&folder.join(MANIFEST))?;
            let is_same =
                Self::of(folder, &old, &files::read_text(&folder.join(SCENARIO)).unwrap_or_default())?.id
                    == campaign.id;
            if !is_same && [RESULTS, slurm::SUBMISSIONS].iter().any(|name| folder.join(name).exists()) {
                return Err(Error::input(format!("{} holds another campaign", folder.display()))
                    .help("name a new folder, or remove this one"));
            }
        } else if folder
            .read_dir()
            .is_ok_and(|entries| entries.flatten().any(|entry| entry.file_name() != RESULTS))
        {
            return Err(Error::input(format!("{} is not empty", folder.display())).help("name a new folder"));
        }
        files::make_folder(folder)?;
        files::write_whole(&folder.join(MANIFEST), format!("{:#}\n", json(manifest)?))?;
        files::write_whole(&folder.join(SCENARIO), scenario)?;
        Ok(campaign)
    }

    /// Gives its work and its scenario's text too.
    pub fn open<W: Serialize + DeserializeOwned>(folder: &Path) -> Result<(Self, W, String), Error> {
        if !folder.join(MANIFEST).exists() {
            return Err(Error::input(format!(
                "{} is not a campaign's folder: it has no {MANIFEST}",
                folder.display()
            ))
            .help("`rankfall campaign submit` or `plan` makes one"));
        }
        let manifest = Manifest::<W>::read_own(&folder.join(MANIFEST))?;
        let scenario = files::read_text(&folder.join(SCENARIO))?;
        Ok((Self::of(folder, &manifest, &scenario)?, manifest.work, scenario))
    }

    fn of<W: Serialize>(folder: &Path, manifest: &Manifest<W>, scenario: &str) -> Result<Self, Error> {
        let id = digest(&format!("{}{scenario}", json(manifest)?));
        Ok(Self { folder: folder.into(), id, version: manifest.version.clone(), layout: manifest.layout })
    }

    /// `rankfall campaign VERB FOLDER`, to paste.
    pub fn command(&self, verb: &str) -> String {
        format!("rankfall campaign {verb} {}", shell_word(&self.folder.to_string_lossy()))
    }

    fn journal(&self, shard: Shard) -> PathBuf {
        self.folder.join(RESULTS).join(format!("{shard}.jsonl"))
    }
}

/// It tells accidents apart, and is no defence against forgery.
fn digest(text: &str) -> String {
    let mut digest = Digest::default();
    digest.write(text.as_bytes());
    digest.to_string()
}

fn json(value: &impl Serialize) -> Result<serde_json::Value, Error> {
    serde_json::to_value(value)
        .map_err(|cause| Error::input(format!("cannot write down the campaign: {cause}")))
}

fn cannot(verb: &str, path: &Path) -> impl Fn(std::io::Error) -> Error + use<> {
    let what = format!("cannot {verb} {}", path.display());
    move |cause| Error::input(format!("{what}: {cause}"))
}
