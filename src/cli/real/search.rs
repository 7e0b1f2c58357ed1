//! The check that `RANKFALL_CHECK` adds to each `mpirun`.

use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use clap::{Args, FromArgMatches};
use rankfall_models::Outcome;
use rankfall_sim::Digest;
use walkdir::WalkDir;

use super::flags::Flags;
use super::mpirun::{Given, scenario};
use crate::cli::program::USUAL_PATIENCE;
use crate::cli::{Status, check, output};
use crate::program::Place;
use crate::program::process::{Binary, Part, Runner};
use crate::search::check::Summary;
use crate::text::quote;
use crate::{Error, Report};

const VARIABLE: &str = "RANKFALL_CHECK";
/// Every run starts from a copy of the folder.
const LARGEST_FOLDER: u64 = 1 << 30;

pub struct Checked {
    args: check::Args,
    summary: Summary,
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

/// It comes before the plain run, while the folder is still as the test has prepared it.
pub fn search(flags: &Flags, binaries: &[Arc<Binary>]) -> Result<Option<Checked>, Error> {
    let Some(mut args) = arguments()? else { return Ok(None) };
    args.results.vet()?;
    let folder =
        flags.parts[0].folder.as_deref().unwrap_or(".".as_ref()).canonicalize().map_err(Error::input)?;
    let sizes =
        WalkDir::new(&folder).follow_links(true).into_iter().flatten().flat_map(|entry| entry.metadata());
    if sizes.scan(0, |all, file| Some((*all += file.len(), *all).1)).any(|all| all > LARGEST_FOLDER) {
        let why = format!(
            "{VARIABLE} copies the folder for its runs, and {} holds more than 1 GiB",
            folder.display()
        );
        return Err(Error::input(why).help("run the test in a smaller one"));
    }
    let parts: Vec<_> =
        flags.parts.iter().zip(binaries).map(|(part, binary)| in_a_copy(part, binary, &folder)).collect();
    let mut digest = Digest::default();
    (std::env::args_os().collect::<Vec<_>>(), &folder).hash(&mut digest);
    let name = format!(
        "{}-{:06x}",
        binaries[0].path.file_stem().unwrap_or_default().display(),
        digest.finish() >> 40
    );
    let runner =
        Arc::new(Runner::new(Place::Scratch, flags.patience.unwrap_or(USUAL_PATIENCE), parts.clone()));
    let given =
        Given { name: Some(&name), words: &parts[0].words, copies: vec![format!("{}/./", folder.display())] };
    let summary = args.search(scenario(flags, &binaries[0], &runner, given)?)?;
    // Each test of a suite has reports of its own.
    if summary.has_failed() {
        let results = &mut args.results;
        results.junit.get_or_insert(results.out.join(format!("{name}.xml")));
        results.sarif.get_or_insert(results.out.join(format!("{name}.sarif")));
    }
    Ok(Some(Checked { args, summary }))
}

/// A path into the folder has to lead into its copy.
fn in_a_copy(part: &Part, binary: &Binary, folder: &Path) -> Part {
    let prefix = format!("{}/", folder.display());
    let moved = |word: &OsString| match word.to_str() {
        Some(text) if Path::new(text) == folder => ".".into(),
        Some(text) if text.starts_with(&prefix) || text.contains(&format!("={prefix}")) => {
            text.replacen(&prefix, "./", 1).into()
        }
        _ => word.clone(),
    };
    let words = [binary.path.clone().into()].into_iter().chain(part.words[1..].iter().map(moved));
    Part { words: words.collect(), folder: None, ..part.clone() }
}

impl Checked {
    /// Says whether it fails the job.
    pub fn tell(mut self, plain: &Report) -> Result<bool, Error> {
        let is_sound = plain.run.outcome == Outcome::Completed && plain.violations().is_empty();
        if is_sound && self.summary.usual_outcome != Outcome::Completed {
            output::warn([format!(
                "{VARIABLE}: nothing was checked, since the job fails in a copy of its folder. It may need piped input, or a relative path that leads outside"
            )]);
            return Ok(false);
        }
        let saved = self.summary.save(&self.args.results.out);
        if self.summary.has_failed() || !self.summary.is_complete() {
            let mut page = output::page();
            page.line(&[]);
            self.summary.tell(&mut page);
            output::print_aside(page.text());
        }
        Ok(saved.and_then(|()| self.args.results.write_reports(&self.summary))? == Status::Failed)
    }
}
