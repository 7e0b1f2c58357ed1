//! A campaign under another version than the one that started it.
//!
//! Versions may run a seed differently, so their results are never mixed. If some version has finished the campaign,
//! its results stand. If none has, this one makes every run again in a folder of its own, beside the others'.

use std::path::PathBuf;

use serde::Serialize;

use super::{Campaign, Layout, MANIFEST, Manifest, Version};
use crate::Error;
use crate::text::{count, thousands};

/// Holds a folder for each version that has taken the campaign over.
const REDONE: &str = "redone";

/// Whose results a campaign goes by.
pub enum Origin {
    ThisVersion,
    /// Another version made every run.
    FinishedBy(Version),
    /// This version has yet to make again what another left unfinished.
    Redo(Redo),
}

pub struct Redo {
    /// The one that came furthest, and how far.
    pub version: Version,
    pub done: u64,
    of: u64,
    kept_in: PathBuf,
}

impl Campaign {
    /// The set of results to go by. `count_runs` says how many runs the work has in this version.
    pub fn for_this_version(
        self,
        work: &impl Serialize,
        count_runs: impl FnOnce() -> Result<u64, Error>,
    ) -> Result<(Self, Origin), Error> {
        let ours = Version::current()?;
        if *self.version() == ours {
            return Ok((self, Origin::ThisVersion));
        }
        let (own, others): (Vec<_>, Vec<_>) =
            self.redone()?.into_iter().partition(|redone| *redone.version() == ours);
        let own = match own.into_iter().next() {
            Some(own) if own.is_finished()? => return Ok((own, Origin::ThisVersion)),
            own => own,
        };
        let mut furthest = self.as_redo()?;
        for other in [&self].into_iter().chain(&others) {
            let redo = other.as_redo()?;
            if redo.done == redo.of {
                return Ok((other.clone(), Origin::FinishedBy(redo.version)));
            } else if redo.done > furthest.done {
                furthest = redo;
            }
        }
        let own = own.map_or_else(
            || {
                let manifest = Manifest::new(work, Layout::new(count_runs()?, self.layout.shard_count()))?;
                self.beside(self.folder.join(REDONE).join(ours.to_string()), manifest)
            },
            Ok,
        )?;
        Ok((own, Origin::Redo(furthest)))
    }

    /// The versions' folders that have a manifest, in order of name.
    fn redone(&self) -> Result<Vec<Self>, Error> {
        let entries = self.folder.join(REDONE).read_dir().into_iter().flatten().flatten();
        let mut homes: Vec<_> =
            entries.map(|entry| entry.path()).filter(|home| home.join(MANIFEST).exists()).collect();
        homes.sort();
        homes
            .into_iter()
            .map(|home| self.beside(home.clone(), Manifest::read(&home.join(MANIFEST))?))
            .collect()
    }

    fn beside(&self, home: PathBuf, manifest: Manifest) -> Result<Self, Error> {
        Ok(Self { home, ..Self::of(&self.folder, manifest, &self.scenario)? })
    }

    fn as_redo(&self) -> Result<Redo, Error> {
        let (version, done) = (self.version().clone(), self.progress()?.done());
        Ok(Redo { version, done, of: self.layout.runs, kept_in: self.results() })
    }

    /// Whether any version has run or been asked to run a part of it.
    pub(super) fn is_started(&self) -> bool {
        [self.results(), self.folder.join(REDONE), self.folder.join(super::slurm::SUBMISSIONS)]
            .iter()
            .any(|path| path.exists())
    }
}

impl Origin {
    /// What a user should know before going on with `campaign`.
    pub fn warnings(&self, campaign: &Campaign) -> Vec<String> {
        match self {
            Self::ThisVersion => Vec::new(),
            Self::FinishedBy(version) => vec![format!(
                "version {version} finished this campaign. Its results stand as they were stored, though this \
                 version may run a seed differently"
            )],
            Self::Redo(Redo { version, done, of, kept_in }) => vec![
                format!(
                    "version {version} left this campaign unfinished, with {} of {}. This version may run a seed \
                     differently, so it will redo those: it makes {} of its own, in every shard",
                    thousands(*done),
                    count(*of, "run"),
                    count(campaign.layout.runs, "run"),
                ),
                format!(
                    "nothing is deleted: that version can still go on from {}, and this one writes to {}",
                    kept_in.display(),
                    campaign.results().display()
                ),
            ],
        }
    }
}
