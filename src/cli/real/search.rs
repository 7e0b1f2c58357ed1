//! The check that `RANKFALL_CHECK` adds to each `mpirun`.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use clap::{Args, FromArgMatches};
use rankfall_models::Outcome;
use rankfall_sim::Digest;
use toml_edit::Value;

use super::flags::Flags;
use super::mpirun::{Given, scenario};
use super::snapshot::Snapshot;
use crate::cli::program::{USUAL_PATIENCE, job_name};
use crate::cli::{Status, check, output};
use crate::program::Place;
use crate::program::process::{Binary, Runner, fill};
use crate::search::check::Summary;
use crate::text::quote;
use crate::{Error, Report, files};

const VARIABLE: &str = "RANKFALL_CHECK";

pub struct Checked {
    args: check::Args,
    summary: Summary,
    snapshot: Snapshot,
}

/// `RUNS`, and then any flags of `check`. `None` if it is unset, empty or 0.
fn arguments() -> Result<Option<check::Args>, Error> {
    let text = std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
    let wrong = |why: &str| {
        Error::input(format!("{VARIABLE}={}: {why}", quote(&text)))
            .help("it takes a number of runs, and then flags of `rankfall check`")
    };
    let words = shlex::split(&text).ok_or_else(|| wrong("a quote is not closed"))?;
    if words.first().is_none_or(|runs| runs == "0") {
        return Ok(None);
    }
    // The job is that of `mpirun`, so no flag may describe another.
    let of_the_job =
        ["scenario", "program", "copy", "exec", "patience", "variant", "set", "unset", "env", "json"];
    let command =
        check::Args::augment_args(clap::Command::new(VARIABLE).no_binary_name(true).disable_help_flag(true));
    let line = ["-n", "1", "--runs"].map(String::from).into_iter().chain(words);
    let refused = |error: clap::Error| {
        wrong(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    };
    let matches = command.try_get_matches_from(line).map_err(refused)?;
    let is_given = |name: &&str| matches.value_source(name) == Some(clap::parser::ValueSource::CommandLine);
    match of_the_job.into_iter().find(is_given) {
        Some(name) => Err(wrong(&format!("`{name}` cannot be given here"))),
        None => check::Args::from_arg_matches(&matches).map(Some).map_err(refused),
    }
}

/// It comes before the plain run, so that whatever both write outside the folder is left as the plain run has it.
pub fn search(flags: &Flags, binaries: &[Arc<Binary>]) -> Result<Option<Checked>, Error> {
    let Some(mut args) = arguments()? else { return Ok(None) };
    args.results.vet()?;
    let folder = flags.parts[0].folder.as_deref().unwrap_or(".".as_ref());
    let mut snapshot = Snapshot::new(folder)
        .map_err(|cause| Error::input(format!("cannot copy {}: {cause}", folder.display())))?;
    let parts: Vec<_> =
        flags.parts.iter().zip(binaries).map(|(part, binary)| snapshot.adopt(part, binary)).collect();
    snapshot.take(&args.results.out)?;
    // Each test of a suite has files of its own.
    let mut digest = Digest::default();
    (std::env::args_os().collect::<Vec<_>>(), std::env::current_dir().ok()).hash(&mut digest);
    let name = job_name(&parts[0].words);
    let name = format!("{}-{:06x}", name.split('.').next().unwrap_or_default(), digest.finish() >> 40);
    let runner =
        Arc::new(Runner::new(Place::Scratch, flags.patience.unwrap_or(USUAL_PATIENCE), parts.clone()));
    let given = Given {
        name: Some(&name),
        words: &parts[0].words,
        copies: vec![format!("{}/./", snapshot.path().display())],
    };
    let summary = args.search(scenario(flags, &binaries[0], &runner, given)?)?;
    if check::was_interrupted() && !summary.has_failed() {
        return Err(Error::input(format!("the search of {VARIABLE} was interrupted")));
    }
    if summary.has_failed() {
        let results = &mut args.results;
        results.junit.get_or_insert(results.out.join(format!("{name}.xml")));
        results.sarif.get_or_insert(results.out.join(format!("{name}.sarif")));
    }
    Ok(Some(Checked { args, summary, snapshot }))
}

impl Checked {
    /// Says whether it fails the job.
    pub fn tell(mut self, plain: &Report) -> Result<bool, Error> {
        let is_sound = plain.run.outcome == Outcome::Completed && plain.violations().is_empty();
        if is_sound && self.summary.usual_outcome != Outcome::Completed {
            return Err(Error::input(format!("{VARIABLE} can check nothing: the job fails in a copy of its folder"))
                .help("it may need piped input, or a relative path that leads out of the folder; unset the variable for this test"));
        }
        let saved = self.summary.save(&self.args.results.out).and_then(|()| self.keep_snapshot());
        if self.summary.has_failed() || !self.summary.is_complete() {
            let mut page = output::page();
            page.line(&[]);
            self.summary.tell(&mut page);
            output::print_aside(page.text());
        }
        Ok(saved.and_then(|()| self.args.results.write_reports(&self.summary))? == Status::Failed)
    }

    /// The plain run has changed the folder, so a finding replays only from what it held before.
    fn keep_snapshot(&self) -> Result<(), Error> {
        let kept = self.args.results.out.join(format!("{}-folder", self.summary.scenario.name()));
        let (kept, taken) = (
            std::path::absolute(kept).map_err(Error::input)?,
            format!("{}/./", self.snapshot.path().display()),
        );
        let [old, new] =
            [taken.clone(), format!("{}/./", kept.display())].map(|path| Value::from(path).to_string());
        for file in self.summary.files() {
            files::make_folder(&kept)?;
            fill(&kept, &[taken.clone().into()]).map_err(Error::input)?;
            files::update_whole(file, files::read_text(file)?.replace(&old, &new))?;
        }
        Ok(())
    }
}
