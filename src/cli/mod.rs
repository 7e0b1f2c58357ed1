//! The `rankfall` command: a file for each subcommand, and the flags and output that they share.

mod campaign;
mod check;
mod compare;
mod completions;
mod diagnose;
mod import;
mod junit;
mod list;
mod options;
mod output;
mod program;
#[cfg_attr(not(runs_programs), path = "unreal.rs")]
mod real;
mod run;
mod sarif;
mod schema;
mod show;
mod sweep;
mod test;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{Error, ErrorKind, files};

const AFTER_HELP: &str = "\
Examples:
  rankfall run cma-peer-death                   Replay a documented failure, and explain it
  rankfall show cma-peer-death > mine.toml      Copy it to edit
  rankfall run mine.toml --env FI_PROVIDER=tcp  Ask what a variable changes
  rankfall mpirun -n 4 ./solver                 Run your own MPI program on a simulated cluster
  rankfall test                                 Hold the built-in scenarios to their expectations

Exit status:
  0  The command did its job, even if the simulated job failed
  1  An expectation or a checked property failed
  2  Bad input
  3  A budget ran out, or the work is incomplete";

/// A deterministic fault-injection simulator for MPI jobs
#[derive(Parser)]
#[command(name = "rankfall", version, after_help = AFTER_HELP, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    List(list::Args),
    Show(show::Args),
    Run(run::Args),
    /// Run an MPI program, as it is, on a simulated cluster
    #[command(disable_help_flag = true)]
    Mpirun(Verbatim),
    /// Compile a C or C++ program against rankfall's own mpi.h
    #[command(disable_help_flag = true)]
    Mpicc(Verbatim),
    Test(test::Args),
    Check(check::Args),
    Compare(compare::Args),
    Sweep(sweep::Args),
    Import(import::Args),
    Diagnose(diagnose::Args),
    Campaign(campaign::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

/// Arguments in another program's syntax.
#[derive(clap::Args)]
struct Verbatim {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// The command's exit status. Of several, the greatest is the one to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done,
    /// A budget ran out, or there is work left to do.
    Incomplete,
    /// An expectation or a checked property failed.
    Failed,
    BadInput,
}

impl Status {
    fn of(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Input => Self::BadInput,
            ErrorKind::Budget => Self::Incomplete,
        }
    }
}

/// The whole of the `rankfall` binary. It is no part of the library's interface.
pub fn command() -> ExitCode {
    files::guard::start();
    let command = match program::rewritten(std::env::args_os().collect(), names_a_job) {
        Ok(line) => Cli::parse_from(line).command,
        Err(error) => return exit_with(Err(error)),
    };
    exit_with(match command {
        Command::Mpirun(words) => return real::mpirun(words.arguments),
        Command::Mpicc(words) => return real::mpicc(words.arguments),
        Command::List(args) => args.run(),
        Command::Show(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::Test(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Sweep(args) => args.run(),
        Command::Import(args) => args.run(),
        Command::Diagnose(args) => args.run(),
        Command::Campaign(args) => args.run(),
        Command::Schema(args) => args.run(),
        Command::Completions(args) => args.run(),
    })
}

/// The whole of the `rankfall-mpirun` binary, which is no part of the library's interface either.
pub fn mpirun_command() -> ExitCode {
    files::guard::start();
    real::mpirun(std::env::args_os().skip(1).collect())
}

/// Whether the start of a command line has a scenario, or a number of ranks.
fn names_a_job(line: &[OsString]) -> bool {
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(line).ok();
    let flags = matches.as_ref().and_then(|matches| Some(matches.subcommand()?.1));
    flags.is_some_and(|flags| {
        ["scenario", "scenarios", "ranks"].iter().any(|id| flags.try_contains_id(id).unwrap_or(false))
    })
}

fn exit_with(result: Result<Status, Error>) -> ExitCode {
    let status = result.unwrap_or_else(|error| {
        output::report(&error);
        Status::of(&error)
    });
    ExitCode::from(match status {
        Status::Done => 0,
        Status::Failed => 1,
        Status::BadInput => 2,
        Status::Incomplete => 3,
    })
}
