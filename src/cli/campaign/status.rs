//! `rankfall campaign status`

use std::collections::BTreeMap;

use serde::Serialize;

use super::Folder;
use crate::Error;
use crate::cli::{Status, output};
use crate::report::page::{FAINT, PLAIN, STRONG};
use crate::search::campaign::slurm::Queued;
use crate::search::campaign::{Campaign, Origin, Progress, Shard, shard_list};
use crate::text::{count, shorten, thousands};

/// Say how far each shard has come. The status is 3 until all are done
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    folder: Folder,
    /// Print a record for each shard, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Done,
    Running,
    /// Slurm holds it: it is pending, suspended or being cleaned up.
    Queued,
    /// It has results or was submitted, and nothing is at work on it.
    Stopped,
    NotStarted,
    /// Slurm did not answer.
    Unknown,
}

#[derive(Serialize)]
struct Row {
    shard: Shard,
    state: State,
    runs: u64,
    done: u64,
    job: Option<u64>,
    damaged_lines: u64,
}

impl Args {
    pub fn run(self) -> Result<Status, Error> {
        let (campaign, _, origin) = self.folder.open()?;
        // The queue comes first: a shard that leaves it meanwhile has by then written all that it will.
        let queued = campaign.queued();
        let progress = campaign.progress()?;
        let is_complete = progress.unfinished().is_empty();
        output::warn(queued.as_ref().err().filter(|_| !is_complete).map(Error::message));
        let rows = rows(&campaign, &progress, queued.ok().as_ref());
        if self.json {
            let (runs, done) = (campaign.layout.runs, progress.done());
            let redo = match origin {
                Origin::Redo(redo) => Some(serde_json::json!({ "version": redo.version, "runs": redo.done })),
                Origin::ThisVersion | Origin::FinishedBy(_) => None,
            };
            output::print_json(&serde_json::json!({
                "format": 1, "complete": is_complete, "runs": runs, "done": done, "shards": rows,
                "redo": redo,
            }))?;
        } else {
            tell(&campaign, &rows)?;
        }
        Ok(if is_complete { Status::Done } else { Status::Incomplete })
    }
}

fn rows(campaign: &Campaign, progress: &Progress, queue: Option<&BTreeMap<Shard, Queued>>) -> Vec<Row> {
    let was_submitted = was_submitted(campaign);
    let row = |shard| {
        let (runs, done) = (campaign.layout.runs_of(shard), progress.done_of(shard));
        let queued = queue.and_then(|queue| queue.get(&shard));
        let state = match queued {
            _ if done == runs => State::Done,
            Some(queued) if queued.is_running => State::Running,
            _ if campaign.is_being_written(shard) => State::Running,
            Some(_) => State::Queued,
            None if queue.is_none() => State::Unknown,
            None if done > 0 || was_submitted => State::Stopped,
            None => State::NotStarted,
        };
        let (job, damaged_lines) = (queued.map(|queued| queued.job), progress.damaged_lines_of(shard));
        Row { shard, state, runs, done, job, damaged_lines }
    };
    campaign.layout.shards().map(row).collect()
}

fn was_submitted(campaign: &Campaign) -> bool {
    matches!(campaign.last_request(), Ok(Some(_)))
}

fn tell(campaign: &Campaign, rows: &[Row]) -> Result<(), Error> {
    let share = |rows: &[&Row]| {
        let [done, runs] = rows.iter().fold([0, 0], |[done, runs], row| [done + row.done, runs + row.runs]);
        format!("{} of {}", thousands(done), count(runs, "run"))
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| groups.entry(&row.state).or_default().push(row));
    let line = |(state, rows): (&&State, &Vec<&Row>)| {
        let list = shard_list(&rows.iter().map(|row| row.shard).collect::<Vec<_>>());
        let noun = if rows.len() == 1 { "shard" } else { "shards" };
        (state.name(), format!("{noun} {}, with {}", shorten(&list, 70), share(rows)))
    };
    let mut page = output::page();
    page.line(&[(STRONG, &format!("Done: {}.", share(&rows.iter().collect::<Vec<_>>())))]);
    page.table(PLAIN, &groups.iter().map(line).collect::<Vec<_>>());
    let idle = rows.iter().find(|row| matches!(row.state, State::Stopped | State::NotStarted));
    match idle {
        Some(_) if was_submitted(campaign) => {
            page.line(&[(FAINT, "The logs say why: "), (PLAIN, &campaign.logs().to_string_lossy())]);
            page.line(&[(FAINT, "Go on: "), (PLAIN, &campaign.command("resume"))]);
        }
        Some(row) => {
            page.line(&[(FAINT, "Go on: "), (PLAIN, &format!("{} {}", campaign.command("shard"), row.shard))])
        }
        None if groups.keys().eq([&&State::Done]) => {
            page.line(&[(FAINT, "Merge them: "), (PLAIN, &campaign.command("merge"))])
        }
        None => {}
    }
    output::print_page(&page)
}

impl State {
    fn name(&self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Running => "running",
            Self::Queued => "queued",
            Self::Stopped => "stopped",
            Self::NotStarted => "not started",
            Self::Unknown => "unknown",
        }
    }
}
