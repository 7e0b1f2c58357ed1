//! `rankfall test`

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::ValueHint;
use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use super::junit::{self, Case};
use super::options::{self, BudgetArgs, BufferingArgs, Changes, JobsArgs, positive};
use super::program::ProgramArgs;
use super::{Status, output};
use crate::program::Place;
use crate::report::JSON_FORMAT;
use crate::report::page::{BAD, GOOD, NOTICE, PLAIN};
use crate::scenario::{BUILT_INS, BuiltIn};
use crate::search::expectations::{self, Failure, Seeds};
use crate::text::{count, thousands};
use crate::{Error, Scenario, files};

const EXAMPLES: &str = "\
Examples:
  rankfall test
  rankfall test incidents
  rankfall test mine.toml scenarios/ --seeds 100 --junit results.xml
  rankfall test -n 8 --seeds 1000 -- ./solver";

/// Hold scenarios and their variants to their expectations, over many seeds
///
/// One that expects nothing must complete, and so must one that --set, --unset or --env has changed.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files, folders of them, built-in scenarios or groups of those [default: all built-ins but `bench`]
    #[arg(value_name = "SCENARIO", value_hint = ValueHint::AnyPath)]
    scenarios: Vec<PathBuf>,
    /// How many seeds each one runs with
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = positive)]
    seeds: u64,
    /// The first of them [default: each scenario's own]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    jobs: JobsArgs,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also write them as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    buffering: BufferingArgs,
    #[command(flatten)]
    budget: BudgetArgs,
}

/// A scenario by its name. One that cannot be read does not stop the others.
type Named = (String, Result<Scenario, Error>);

/// The case that a scenario is without a variant.
const AS_WRITTEN: &str = "as written";

impl Args {
    pub(super) fn run(self) -> Result<Status, Error> {
        let pool = self.jobs.pool()?;
        let mut cases = Vec::new();
        let gathered = self.gather()?;
        self.junit.iter().try_for_each(|path| files::reserve(path, None))?;
        for (name, opened) in gathered {
            let opened = opened
                .and_then(|it| self.program.apply(it, self.is_of_a_program_alone(), (Place::Scratch, None)));
            for scenario in
                with_variants(opened.map(|scenario| self.buffering.apply(self.changes.apply(scenario))))
            {
                let case = pool.install(|| self.try_case(&name, scenario));
                if !self.json {
                    print_case(&case)?;
                }
                cases.push(case);
            }
        }
        if self.json { output::print_json(&self.to_json(&cases)) } else { self.print_summary(&cases) }?;
        if let Some(path) = &self.junit {
            junit::write(path, "rankfall test", &cases)?;
        }
        Ok(cases.iter().map(|case| case.status).max().unwrap_or(Status::Done))
    }

    fn is_of_a_program_alone(&self) -> bool {
        self.scenarios.is_empty() && self.program.is_given()
    }

    fn gather(&self) -> Result<Vec<Named>, Error> {
        let built_ins = |wanted: &dyn Fn(&str) -> bool| -> Vec<_> {
            let members = BUILT_INS.iter().filter(|built_in| wanted(built_in.group));
            members.map(|built_in| (built_in.name.to_owned(), Ok(built_in.scenario()))).collect()
        };
        if self.is_of_a_program_alone() {
            return self.program.alone().map(|scenario| vec![(scenario.name().into(), Ok(scenario))]);
        }
        if self.scenarios.is_empty() {
            return Ok(built_ins(&|group| group != BuiltIn::BENCH));
        }
        let opened = |path: &Path| (path.display().to_string(), options::open(path));
        let mut all = Vec::new();
        for path in &self.scenarios {
            let group = built_ins(&|group| path.as_os_str() == group);
            if path.is_dir() {
                all.extend(files_in(path)?.iter().map(|file| opened(file)));
            } else if group.is_empty() || path.exists() {
                all.push(opened(path));
            } else {
                all.extend(group);
            }
        }
        Ok(all)
    }

    fn try_case(&self, suite: &str, scenario: Result<Scenario, Error>) -> Case {
        let start = Instant::now();
        let variant = scenario.as_ref().ok().and_then(Scenario::chosen_variant);
        let name = variant.unwrap_or(AS_WRITTEN).to_owned();
        let (status, lines) = match scenario.and_then(|scenario| self.hold(&scenario)) {
            Ok(lines) => (if lines.is_empty() { Status::Done } else { Status::Failed }, lines),
            Err(error) => {
                output::report(&error);
                (Status::of(&error), error.to_string().lines().map(str::to_owned).collect())
            }
        };
        Case { suite: suite.into(), name, status, lines, took: start.elapsed() }
    }

    /// What it failed, in lines.
    fn hold(&self, scenario: &Scenario) -> Result<Vec<String>, Error> {
        let checked = scenario.checked()?;
        output::warn(checked.warnings.iter().map(|warning| format!("{}: {warning}", scenario.arguments())));
        let seeds = Seeds { first: self.seed.unwrap_or(checked.seed), count: self.seeds };
        let failures = expectations::hold(checked, seeds, self.budget.budget())?;
        let mut lines = Vec::new();
        for failure in &failures {
            lines.push(failure.to_string());
            lines.extend(failure.misses.iter().map(|miss| format!("  {miss}")));
        }
        if let Some(Failure { seed, .. }) = failures.first() {
            if checked.expectations.is_empty() {
                let why = if scenario.definition().is_overridden() {
                    "An override switches off"
                } else {
                    "There is no"
                };
                lines.push(format!("{why} [[expect]], so the job has to complete."));
            }
            lines.push(format!("To see it: rankfall run {} --seed {seed}", scenario.arguments()));
        }
        Ok(lines)
    }

    fn print_summary(&self, cases: &[Case]) -> Result<(), Error> {
        let [passed, failed, errors] = tally(cases).map(thousands);
        let mut summary = format!("{passed} passed, {failed} failed");
        summary.extend((errors != "0").then(|| format!(", {errors} could not be run")));
        let style = if cases.iter().all(|case| case.status == Status::Done) { GOOD } else { BAD };
        let mut page = output::page();
        page.line(&[]);
        page.line(&[(style, &summary), (PLAIN, &format!(", with {} each", count(self.seeds, "seed")))]);
        output::print_page(&page)
    }

    fn to_json(&self, cases: &[Case]) -> Value {
        let [passed, failed, errors] = tally(cases);
        let cases = cases.iter().map(|case| {
            let result = match case.status {
                Status::Done => "passed",
                Status::Failed => "failed",
                Status::Incomplete | Status::BadInput => "error",
            };
            json!({ "scenario": case.suite, "variant": variant_of(case), "result": result, "details": case.lines })
        });
        json!({
            "format": JSON_FORMAT,
            "seeds": self.seeds,
            "passed": passed,
            "failed": failed,
            "errors": errors,
            "cases": Value::from_iter(cases),
        })
    }
}

/// A scenario that no flag has changed brings its variants along. Each is compiled only when its turn comes.
fn with_variants(scenario: Result<Scenario, Error>) -> Vec<Result<Scenario, Error>> {
    let unchanged = scenario.iter().filter(|scenario| scenario.definition().flags().is_empty());
    let variants = unchanged.flat_map(|scenario| {
        let variants = scenario.checked().into_iter().flat_map(|checked| checked.variants.iter());
        variants.map(|variant| Ok(scenario.clone().variant(&variant.name)))
    });
    [scenario.clone()].into_iter().chain(variants).collect()
}

/// Every `.toml` file under a folder, in order of name, but for hidden ones.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let shown =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(shown) {
        let path = entry.map_err(Error::input)?.into_path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) && !path.is_dir()
        {
            files.push(path);
        }
    }
    if files.is_empty() {
        return Err(Error::input(format!("there is no .toml file under {}", folder.display())));
    }
    Ok(files)
}

fn print_case(case: &Case) -> Result<(), Error> {
    let label = match case.status {
        Status::Done => (GOOD, "ok    "),
        Status::Failed => (BAD, "FAIL  "),
        Status::Incomplete | Status::BadInput => (NOTICE, "ERROR "),
    };
    let variant = variant_of(case).map(|name| format!(" --variant {name}")).unwrap_or_default();
    let mut page = output::page();
    page.line(&[label, (PLAIN, &case.suite), (PLAIN, &variant)]);
    if case.status == Status::Failed {
        case.lines.iter().for_each(|line| page.line(&[(PLAIN, "      "), (PLAIN, line)]));
    }
    output::print_page(&page)
}

fn variant_of(case: &Case) -> Option<&str> {
    Some(case.name.as_str()).filter(|&name| name != AS_WRITTEN)
}

/// How many passed, failed, and could not be run.
fn tally(cases: &[Case]) -> [u64; 3] {
    let with = |status| cases.iter().filter(|case| case.status == status).count() as u64;
    [with(Status::Done), with(Status::Failed), with(Status::Incomplete) + with(Status::BadInput)]
}
