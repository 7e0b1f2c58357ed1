//! A shard's results: a line of JSON for each batch, in a file that only grows.
//!
//! A line stands alone and has a checksum. One that a kill cut short counts for nothing, and its batch runs again.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::layout::Batch;
use super::{Campaign, Shard, Version, cannot, digest, json};
use crate::Error;

#[derive(Serialize, Deserialize)]
struct Record {
    version: Version,
    campaign: String,
    batch: Batch,
    result: Value,
    sum: String,
}

impl Record {
    fn checksum(&self) -> String {
        digest(&format!("{} {}", self.batch.0, self.result))
    }
}

/// What a journal holds.
#[derive(Default)]
pub struct Index {
    /// Where each batch's line starts.
    pub offsets: BTreeMap<Batch, u64>,
    pub damaged_lines: u64,
    ends_mid_line: bool,
}

impl Index {
    /// A journal that is not there is empty.
    pub fn read(campaign: &Campaign, shard: Shard) -> Result<Self, Error> {
        let (path, mut index) = (campaign.journal(shard), Self::default());
        crate::files::guard::note_input(&path);
        let mut lines = match File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(index),
            file => BufReader::new(file.map_err(cannot("read", &path))?),
        };
        let (mut line, mut offset, mut sums) = (Vec::new(), 0, BTreeMap::new());
        for number in 1_u64.. {
            offset += line.len() as u64;
            line.clear();
            if lines.read_until(b'\n', &mut line).map_err(cannot("read", &path))? == 0 {
                break;
            }
            index.ends_mid_line = !line.ends_with(b"\n");
            let refuse = |why: String| {
                Error::input(format!("{}:{number}: {why}", path.display()))
                    .help(format!("remove that file, and run shard {shard} again"))
            };
            let record = serde_json::from_slice::<Record>(&line).ok();
            record.iter().try_for_each(|record| vet(record, campaign, shard)).map_err(refuse)?;
            let Some(Record { batch, sum, .. }) = record.filter(|record| record.sum == record.checksum())
            else {
                // The last line may be one that is still being written.
                index.damaged_lines += u64::from(!index.ends_mid_line && !line.trim_ascii().is_empty());
                continue;
            };
            if *sums.entry(batch).or_insert_with(|| sum.clone()) != sum {
                return Err(refuse("these runs are here twice, with different results".into()));
            }
            index.offsets.insert(batch, offset);
        }
        Ok(index)
    }
}

fn vet(record: &Record, campaign: &Campaign, shard: Shard) -> Result<(), String> {
    let (theirs, ours) = (&record.version, campaign.version());
    if theirs != ours {
        Err(format!("this result is from version {theirs}, and the campaign is for version {ours}"))
    } else if record.campaign != campaign.id {
        Err("this result is from another campaign, or the manifest or the scenario has changed since".into())
    } else if campaign.layout.shard_of(record.batch) != Some(shard) {
        Err("this result is from another shard".into())
    } else {
        Ok(())
    }
}

/// The result on the line at `offset`.
pub fn result_at<T: DeserializeOwned>(path: &Path, offset: u64) -> Result<T, Error> {
    let read = || {
        let (mut lines, mut line) = (BufReader::new(File::open(path)?), Vec::new());
        lines.seek(SeekFrom::Start(offset))?;
        lines.read_until(b'\n', &mut line)?;
        Ok(serde_json::from_value(serde_json::from_slice::<Record>(&line)?.result)?)
    };
    read().map_err(cannot("read", path))
}

/// Whether a process is writing it, as far as the file system's locks can tell.
pub fn is_in_use(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub struct Writer<'a> {
    campaign: &'a Campaign,
    path: PathBuf,
    file: File,
    ends_mid_line: bool,
}

impl<'a> Writer<'a> {
    /// Waits for any other writer, such as a requeued job's dying forerunner. Where the file system has no locks,
    /// two writers only waste time, since a batch counts once.
    pub fn open(
        campaign: &'a Campaign,
        shard: Shard,
        on_wait: impl FnOnce(),
    ) -> Result<(Self, Index), Error> {
        let path = campaign.journal(shard);
        campaign.make_home()?;
        let file = File::options().append(true).create(true).open(&path).map_err(cannot("write", &path))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            on_wait();
            file.lock().map_err(cannot("lock", &path))?;
        }
        let index = Index::read(campaign, shard)?;
        Ok((Self { campaign, path, file, ends_mid_line: index.ends_mid_line }, index))
    }

    /// The result is on the disk when this returns.
    pub fn append(&mut self, batch: Batch, result: &impl Serialize) -> Result<(), Error> {
        let (version, campaign) = (self.campaign.version().clone(), self.campaign.id.clone());
        let mut record = Record { version, campaign, batch, result: json(result)?, sum: String::new() };
        record.sum = record.checksum();
        let line = format!("{}{}\n", if self.ends_mid_line { "\n" } else { "" }, json(&record)?);
        let written = self.file.write_all(line.as_bytes()).and_then(|()| self.file.sync_data());
        self.ends_mid_line = written.is_err();
        written.map_err(cannot("write", &self.path))
    }
}
