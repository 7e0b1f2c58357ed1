//! How much of a campaign is done, and its results once all of it is.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::de::DeserializeOwned;

use super::journal::{self, Index};
use super::{Campaign, Shard, shard_list};
use crate::text::{shorten, thousands};
use crate::{Error, ErrorKind};

pub struct Progress<'a> {
    campaign: &'a Campaign,
    journals: BTreeMap<Shard, Index>,
}

impl Campaign {
    /// Fails on a result of another version or campaign.
    pub fn progress(&self) -> Result<Progress<'_>, Error> {
        let journals = self.layout.shards().map(|shard| Ok((shard, Index::read(self, shard)?)));
        Ok(Progress { campaign: self, journals: journals.collect::<Result<_, Error>>()? })
    }

    pub(super) fn is_finished(&self) -> Result<bool, Error> {
        Ok(self.progress()?.unfinished().is_empty())
    }

    pub fn is_being_written(&self, shard: Shard) -> bool {
        journal::is_in_use(&self.journal(shard))
    }
}

impl Progress<'_> {
    pub fn done_of(&self, shard: Shard) -> u64 {
        self.journals[&shard].offsets.keys().map(|&batch| self.campaign.layout.size_of(batch)).sum()
    }

    pub fn done(&self) -> u64 {
        self.journals.keys().map(|&shard| self.done_of(shard)).sum()
    }

    pub fn damaged_lines_of(&self, shard: Shard) -> u64 {
        self.journals[&shard].damaged_lines
    }

    pub fn unfinished(&self) -> Vec<Shard> {
        let layout = self.campaign.layout;
        layout.shards().filter(|&shard| self.done_of(shard) < layout.runs_of(shard)).collect()
    }

    /// Hands over every batch's result, in the order of the runs. It gives none unless all are there.
    pub fn results<T: DeserializeOwned>(&self, mut take: impl FnMut(Range<u64>, T)) -> Result<(), Error> {
        self.require_all()?;
        let mut places = BTreeMap::new();
        for (&shard, index) in &self.journals {
            places.extend(index.offsets.iter().map(|(&batch, &offset)| (batch, (shard, offset))));
        }
        for (batch, (shard, offset)) in places {
            take(
                self.campaign.layout.numbers(batch),
                journal::result_at(&self.campaign.journal(shard), offset)?,
            );
        }
        Ok(())
    }

    pub fn require_all(&self) -> Result<(), Error> {
        let (unfinished, all) = (self.unfinished(), self.campaign.layout.runs);
        let which = match unfinished.len() {
            0 => return Ok(()),
            1 => "shard",
            _ => "shards",
        };
        let [missing, all] = [all - self.done(), all].map(thousands);
        let list = shard_list(&unfinished);
        let message = format!(
            "the campaign is incomplete: it lacks {missing} of {all} runs, in {which} {}",
            shorten(&list, 200)
        );
        Err(Error::new(ErrorKind::Budget, message)
            .help(format!("`{}` says what to do", self.campaign.command("status"))))
    }
}
