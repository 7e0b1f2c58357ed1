//! Which modelled MPI stack is nearest to the job's, and the variables that it takes.

use rankfall_models::spec::{Environment, LauncherChoice};
use rankfall_stacks::profiles;

use super::batch::Script;
use super::facts::{Facts, Stated};
use super::write::Choice;
use crate::text::quote;
use crate::{Error, Scenario};

/// What sites call each family in their modules and paths, and the release to take when none is named.
const FAMILIES: [(&str, &[&str], &[u32]); 5] = [
    ("cray-mpich", &["cray-mpich", "prgenv"], &[8, 1]),
    ("mvapich", &["mvapich"], &[4, 1]),
    ("openmpi", &["openmpi", "open-mpi", "ompi", "hpcx", "hpc-x", "foss"], &[4, 1]),
    ("mpich", &["mpich"], &[4, 0]),
    ("intel", &["impi", "intelmpi", "intel-mpi", "intel/mpi", "oneapi", "mpivars"], &[2021, 11]),
];

const VARIABLES: [(&str, &str); 4] =
    [("I_MPI_", "intel"), ("OMPI_", "openmpi"), ("MPIR_", "mpich"), ("MPICH_", "mpich")];

pub(super) struct Stack {
    pub name: Choice<&'static str>,
    pub launcher: LauncherChoice,
    pub env: Environment,
}

pub(super) fn decide(facts: &mut Facts) -> Result<Stack, Error> {
    let script = facts.script.as_ref();
    let name =
        script.and_then(loaded).unwrap_or_else(|| match script.and_then(hint).or(facts.dialect.clone()) {
            Some(hint) => {
                Choice::assumed(nearest(hint.value, &[]), format!("{} points to this family", hint.place))
            }
            None => Choice::assumed(
                nearest("openmpi", &[]),
                "no file names the MPI library; see `rankfall list stacks`",
            ),
        });
    let bare = Scenario::parse(&format!("job.stack = '{}'", name.value))?;
    let mut env = Environment::new();
    for (variable, Stated { value, place }) in script.into_iter().flat_map(|script| &script.env) {
        let one = Environment::from([(variable.clone(), value.clone())]);
        match bare.checked()?.model.vet(&one) {
            Ok(_) => env.extend(one),
            Err(error) => facts.warnings.add(place, format!("ignored {variable}: {}", error.message)),
        }
    }
    let launcher = script
        .and_then(|script| script.launch.as_ref())
        .map_or(LauncherChoice::Mpirun, |launch| launch.launcher);
    Ok(Stack { name, launcher, env })
}

/// The last module or path that names a library, and best one that gives its release.
fn loaded(script: &Script) -> Option<Choice<&'static str>> {
    let named = script.software.iter().filter_map(|software| Some((software, library(&software.value)?)));
    let (software, (family, release)) = named.max_by_key(|(_, (_, release))| !release.is_empty())?;
    let why = format!("the nearest to {} in {}", quote(&software.value), software.place);
    Some(Choice::assumed(nearest(family, &release), why))
}

/// The family and the release in a text such as `mpi/OpenMPI/4.1.5-GCC-12.3.0`.
fn library(text: &str) -> Option<(&'static str, Vec<u32>)> {
    let text = text.to_ascii_lowercase().replace('_', "-");
    let starts_word = |&(at, _): &(usize, &str)| !text[..at].ends_with(char::is_alphabetic);
    let mut names =
        FAMILIES.iter().flat_map(|&(family, names, _)| names.iter().map(move |name| (family, name)));
    let (family, (at, name)) =
        names.find_map(|(family, name)| Some((family, text.match_indices(name).find(starts_word)?)))?;
    // The numbers of a toolchain or a derived library are not the release's.
    let is_own = !matches!(name, "hpcx" | "hpc-x" | "foss" | "prgenv");
    let after = text[at + name.len()..].split(|c: char| !c.is_ascii_digit() && c != '.');
    let release = after.filter(|_| is_own).map(numbers).find(|numbers| !numbers.is_empty());
    Some((family, release.unwrap_or_default()))
}

fn numbers(release: &str) -> Vec<u32> {
    release.split('.').map_while(|number| number.parse().ok()).collect()
}

/// The family whose variables the script sets, or whose options it gives the launcher.
fn hint(script: &Script) -> Option<Stated<&'static str>> {
    let by_variable = script.env.iter().find_map(|(name, value)| {
        VARIABLES
            .iter()
            .find(|(prefix, _)| name.starts_with(prefix))
            .map(|&(_, family)| value.place.states(family))
    });
    let by_option = script.launch.as_ref().and_then(|launch| Some(launch.place.states(launch.family?)));
    // Of the modelled stacks, Intel's is the one that runs over libfabric.
    let by_fabric = script
        .env
        .iter()
        .find(|(name, _)| name.starts_with("FI_"))
        .map(|(_, value)| value.place.states("intel"));
    by_variable.or(by_option.clone().filter(|hint| hint.value != "mpich")).or(by_fabric).or(by_option)
}

/// The family's last release that is no newer than `release`, or else its first.
fn nearest(family: &str, release: &[u32]) -> &'static str {
    let usual = FAMILIES.iter().find(|(name, ..)| *name == family).map_or(&[][..], |&(.., usual)| usual);
    let release = if release.is_empty() { usual } else { release };
    let of_family = |name: &'static str| Some((numbers(name.strip_prefix(family)?.strip_prefix('-')?), name));
    let mut known: Vec<_> = profiles::names().into_iter().filter_map(of_family).collect();
    known.sort();
    let no_newer = known.iter().rfind(|(known, _)| known[..known.len().min(release.len())] <= *release);
    no_newer.or(known.first()).map_or("reference", |&(_, name)| name)
}
