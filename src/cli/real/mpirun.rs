//! `rankfall mpirun`

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use rankfall_libmpi::protocol::Abi;
use rankfall_models::Outcome;
use rankfall_stacks::profiles::VARIABLES;

use super::flags::{Flags, Purpose, quoted};
use super::search::search;
use crate::cli::options::{self, Changes};
use crate::cli::output;
use crate::cli::program::USUAL_PATIENCE;
use crate::cli::run::{self, Replays};
use crate::program::Place;
use crate::program::process::{Binary, Runner};
use crate::report::page::{BAD, PLAIN};
use crate::scenario::GivenProgram;
use crate::text::{escape, series};
use crate::{Error, Report, Scenario, files};

const HELP: &str = "\
Run an MPI program, as it is, on a simulated cluster

Usage: rankfall mpirun [OPTIONS] PROGRAM [ARGS]... [: [OPTIONS] PROGRAM [ARGS]...]...

Options:
  -n, -np N               How many ranks
  -ppn N                  Ranks on each node
  -host A,B  -hostfile F  The nodes' names, and their slots
  -x, -genv, --env, --mca Give the job a variable
  -wdir DIR               Run the program there
  --with-ft ulfm          Let the survivors outlive a dead rank
  --scenario FILE         The cluster, the stack and the faults [default: one healthy node]
  --stack NAME            [default: openmpi-4.1 for a binary built for Open MPI, or else mpich-4.0]
  --set, --unset, --variant, --seed, --html, --trace, --max-events, --max-memory
                          As in `rankfall run`
  --report FILE           Save the result as `rankfall run --json` gives it
  --patience TIME         The real time that a rank may run without waiting in MPI [default: 30s]
  --inspect               Say which ABI the program needs and what it imports that is not supported, and run nothing

Flags of the real launchers that mean nothing here, such as --oversubscribe and --bind-to, are passed over.

With RANKFALL_CHECK=RUNS in the environment, it also makes a `rankfall check` in copies of the folder.
Flags of `check` may follow the number.

Examples:
  rankfall mpirun -n 4 lmp -in in.melt
  rankfall mpirun -n 64 --scenario cluster.toml --env FI_PROVIDER=tcp ./solver
  rankfall mpirun -n 4 --set 'fault=[{kind=\"kill\", rank=1, on=\"MPI_Allreduce\", nth=3}]' ./solver

Exit status: the simulated launcher's, or
  1    RANKFALL_CHECK has a finding
  124  The job hangs, or has reached its time limit
  125  An error of rankfall's own
  126  The program cannot be run
  127  The program, or a library that it needs, is not there
";

const FOUND: u8 = 1;
const HUNG: u8 = 124;
const OWN_ERROR: u8 = 125;

pub fn mpirun(line: Vec<OsString>) -> ExitCode {
    let mut runner = None;
    let status = Flags::parse(&line).and_then(|mut flags| match flags.purpose {
        Purpose::Help => output::print(HELP).map(|()| 0),
        Purpose::Version => {
            output::print(concat!("rankfall mpirun ", env!("CARGO_PKG_VERSION"), "\n")).map(|()| 0)
        }
        _ if flags.parts.iter().any(|part| part.words.is_empty()) => {
            Err(Error::input("there is no program to run")
                .help("as in `rankfall mpirun -n 4 ./solver`; --help has the flags"))
        }
        _ => {
            // Among several programs, one that is given no count has a single rank.
            let is_alone = flags.parts.len() == 1;
            flags.parts.iter_mut().for_each(|part| part.ranks = part.ranks.or((!is_alone).then_some(1)));
            let patience = flags.patience.unwrap_or(USUAL_PATIENCE);
            launch(&flags, runner.insert(Arc::new(Runner::new(Place::Here, patience, flags.parts.clone()))))
        }
    });
    ExitCode::from(status.unwrap_or_else(|error| {
        output::report(&error);
        runner.and_then(|runner| runner.refusal()).unwrap_or(OWN_ERROR)
    }))
}

fn launch(flags: &Flags, runner: &Arc<Runner>) -> Result<u8, Error> {
    let binaries =
        flags.parts.iter().map(|part| runner.binary(part).map_err(|unrunnable| Error::input(unrunnable.why)));
    let binaries = binaries.collect::<Result<Vec<_>, _>>()?;
    if flags.purpose == Purpose::Inspect {
        return binaries.iter().try_for_each(|binary| inspect(binary)).map(|()| 0);
    }
    let given = Given { name: None, words: &flags.parts[0].words, copies: Vec::new() };
    let scenario = scenario(flags, &binaries[0], runner, given)?;
    let checked = scenario.checked()?;
    output::warn(checked.warnings.iter().map(String::as_str).chain(Runner::warning()));
    let replays = Replays { html: flags.html.clone(), trace: flags.trace.clone() };
    binaries.iter().for_each(|binary| files::guard::note_input(&*binary.path));
    for part in &flags.parts {
        files::guard::note_command(part.folder.as_deref().unwrap_or("".as_ref()), &part.words);
    }
    flags.report.iter().try_for_each(|path| files::reserve(path, None))?;
    replays.reserve()?;
    let searched = search(flags, &binaries)?;
    let report = run::once(&scenario, flags.seed, &replays, flags.budget())?;
    tell(&report);
    if let Some(path) = &flags.report {
        files::write_whole(path, format!("{:#}\n", report.json()))?;
    }
    replays.write(&report, flags.budget())?;
    let has_finding = searched.map(|searched| searched.tell(&report)).transpose()? == Some(true);
    Ok(match report.run.outcome {
        Outcome::Completed if has_finding => FOUND,
        Outcome::Hung | Outcome::TimedOut => HUNG,
        // A launcher that is lost with its node gives no status.
        Outcome::Completed | Outcome::Aborted => report.run.exit.unwrap_or(u8::MAX),
    })
}

/// How a search's job differs from the plain one.
pub struct Given<'a> {
    pub name: Option<&'a str>,
    pub words: &'a [OsString],
    pub copies: Vec<String>,
}

pub fn scenario(
    flags: &Flags,
    binary: &Binary,
    runner: &Arc<Runner>,
    Given { name, words, copies }: Given,
) -> Result<Scenario, Error> {
    let words = words.iter().skip(1).map(|word| word.to_string_lossy().into());
    let given = GivenProgram {
        command: [binary.path.to_string_lossy().into()].into_iter().chain(words).collect(),
        copies,
        ranks: flags
            .parts
            .iter()
            .map(|part| part.ranks)
            .try_fold(0_u32, |all, ranks| Some(all.saturating_add(ranks?))),
        usual_stack: Some(if flags.is_tolerant { "openmpi-5.0" } else { binary.usual_stack() }),
        is_alone: flags.scenario.is_none(),
    };
    let alone =
        || Ok(Scenario::unchecked(&binary.path.file_name().unwrap_or_default().to_string_lossy(), ""));
    let mut scenario = flags
        .scenario
        .as_deref()
        .map_or_else(alone, options::open)
        .map(|scenario| {
            name.map_or(scenario.clone(), |name| {
                Scenario::unchecked(name, scenario.definition().text().to_owned())
            })
        })?
        .with_program(given.clone(), runner.clone());
    scenario = placed(scenario, flags, given.ranks);
    if flags.is_tolerant {
        scenario = scenario.set("job.errors", "ulfm");
    }
    let scenario = Changes::new(flags.variant.clone(), flags.changes.clone()).apply(scenario);
    Ok(with_inherited_variables(scenario))
}

/// The simulated cluster has the same number of ranks on every node, so the largest count of slots stands for all.
fn placed(mut scenario: Scenario, flags: &Flags, ranks: Option<u32>) -> Scenario {
    let (mut names, mut slots) = (Vec::new(), BTreeMap::<&str, u32>::new());
    for (host, count) in &flags.hosts {
        names.extend((!slots.contains_key(host.as_str())).then_some(host));
        let sum = slots.entry(host).or_default();
        *sum = sum.saturating_add(count.unwrap_or(1));
    }
    let most = slots.values().copied().max();
    if flags.ranks_per_node.is_none() && slots.values().any(|&count| Some(count) != most) {
        output::warn([format!(
            "the hosts differ in their slots, and each is given {}",
            most.unwrap_or_default()
        )]);
    }
    if !names.is_empty() {
        scenario = scenario.set("cluster.hosts", toml_edit::Array::from_iter(names)).unset("cluster.nodes");
    } else if let (None, Some(ranks), Some(each)) = (&flags.scenario, ranks, flags.ranks_per_node) {
        scenario = scenario.set("cluster.nodes", ranks.div_ceil(each));
    }
    flags
        .ranks_per_node
        .or(most)
        .into_iter()
        .fold(scenario, |scenario, each| scenario.set("job.ranks_per_node", each))
}

/// A real stack reads its variables from the launcher's environment. Those that this one would not are left out.
fn with_inherited_variables(scenario: Scenario) -> Scenario {
    let inherited = VARIABLES.iter().filter_map(|&(name, _)| Some((name, std::env::var(name).ok()?)));
    inherited.fold(scenario, |scenario, (name, value)| {
        let Ok(checked) = scenario.checked() else { return scenario };
        let is_ignored = checked
            .model
            .vet(&[(name.into(), value.clone())].into())
            .is_ok_and(|warnings| !warnings.is_empty());
        if is_ignored || checked.model.spec().job.env.contains_key(name) {
            scenario
        } else {
            scenario.env(name, quoted(&value))
        }
    })
}

/// Standard output is the program's alone.
fn tell(report: &Report) {
    let log = report.run.log().lines;
    output::print_aside(
        &log.iter()
            .map(|line| format!("{}\n", line.text.split('\t').map(escape).collect::<Vec<_>>().join("\t")))
            .collect::<String>(),
    );
    if report.run.outcome != Outcome::Completed || report.cause().is_some() || !report.run.unfired.is_empty()
    {
        let mut page = output::page();
        page.line(&[]);
        report.explain(&mut page);
        output::print_aside(page.text());
    } else {
        output::warn(
            report.violations().into_iter().map(|(property, how)| format!("{property} breaks: {how}")),
        );
    }
}

fn inspect(binary: &Binary) -> Result<(), Error> {
    let mut page = output::page();
    let abi = match binary.abi {
        Some(Abi::Standard) => "the standard ABI of MPI 5",
        Some(Abi::Mpich) => "MPICH's ABI",
        Some(Abi::OpenMpi) => "Open MPI's ABI",
        None => "no MPI library by itself, though it may load one",
    };
    let names = Some(series(binary.mpi_libraries(), "and")).filter(|names| !names.is_empty());
    let names = names.map(|names| format!(" ({names})")).unwrap_or_default();
    page.line(&[(PLAIN, &format!("{} needs {abi}{names}.", binary.path.display()))]);
    page.line(&[(PLAIN, &format!("Unless another is named, it runs on {}.", binary.usual_stack()))]);
    let imports: Vec<_> = binary
        .unsupported_imports()
        .into_iter()
        .map(|(name, file)| (name, file.display().to_string()))
        .collect();
    if imports.is_empty() {
        page.line(&[(PLAIN, "It imports no function that rankfall lacks.")]);
    } else {
        page.line(&[(
            PLAIN,
            "It imports these, which rankfall does not support. A call of one stops the job:",
        )]);
        page.table(BAD, &imports);
    }
    output::print_page(&page)
}
