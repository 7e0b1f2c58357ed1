//! The options of `mpirun` and `mpiexec`, both Open MPI's and Hydra's.

use super::request::{Request, value};
use super::shell;
use crate::Error;
use crate::import::facts::Place;
use crate::import::warnings::Warnings;

/// Options that are ignored, and whose value must not be mistaken for the program.
#[rustfmt::skip]
const WITH_VALUE: [&str; 52] = [
    "am", "app", "bind-to", "binding", "bootstrap", "bootstrap-exec", "configfile", "cpu-bind", "cpu-list", "cpu-set",
    "cpus-per-proc", "cpus-per-rank", "d", "default-hostfile", "demux", "depth", "display", "envexcl", "envlist",
    "errfile-pattern", "f", "genvexcl", "genvlist", "gtool", "gwdir", "hostfile", "iface", "launcher",
    "launcher-exec", "localhost", "machine", "machinefile", "membind", "npersocket", "outfile-pattern", "output",
    "output-filename", "path", "prefix", "prepend-pattern", "rank-by", "rankfile", "report-pid", "report-uri", "rf",
    "rmk", "s", "stdin", "timeout", "tune", "wd", "wdir",
];

/// Reads a launch line into `request`, and gives the program that it starts.
pub(super) fn read<'a>(
    words: &'a [String],
    place: &Place,
    request: &mut Request,
    warnings: &mut Warnings,
) -> Result<Option<&'a String>, Error> {
    let (mut program, mut total) = (None, Some(0u32));
    // Programs that run side by side are joined by `:`.
    for mut part in words.split(|word| word == ":") {
        request.ranks = None;
        while let Some((option, rest)) = part.split_first().filter(|(word, _)| word.starts_with('-')) {
            let (name, values, used) = values(option, rest);
            part = &rest[used..];
            apply(name, &values, place, request, warnings)?;
        }
        program = program.or(part.first());
        total = total.zip(value(&request.ranks)).map(|(total, ranks)| total.saturating_add(ranks));
    }
    request.ranks = total.map(|total| place.states(total));
    Ok(program)
}

/// The family of stacks whose launcher alone has this option.
pub(super) fn family(word: &str) -> Option<&'static str> {
    match word.strip_prefix('-')?.trim_start_matches('-').split('=').next()? {
        "mca" | "gmca" | "x" | "npernode" | "oversubscribe" | "allow-run-as-root" => Some("openmpi"),
        "perhost" | "grr" | "gtool" | "bootstrap" => Some("intel"),
        "genv" | "genvall" | "ppn" | "launcher" => Some("mpich"),
        _ => None,
    }
}

/// An option's name, its values, and how many of the words after it those took.
pub fn values<'a>(option: &'a str, rest: &'a [String]) -> (&'a str, Vec<&'a str>, usize) {
    let name = option.trim_start_matches('-');
    let (name, joined) = name.split_once('=').map_or((name, None), |(name, value)| (name, Some(value)));
    let first = joined.or(rest.first().map(String::as_str));
    let wanted: usize = match name {
        "mca" | "gmca" | "omca" | "prtemca" | "pmixmca" => 2,
        "genv" | "env" => 2 - usize::from(first.is_some_and(|first| first.contains('='))),
        "n" | "np" | "c" | "N" | "npernode" | "ppn" | "perhost" | "grr" | "map-by" | "x" => 1,
        "H" | "host" | "hosts" => 1,
        _ => usize::from(WITH_VALUE.contains(&name)),
    };
    let used = wanted.saturating_sub(usize::from(joined.is_some())).min(rest.len());
    (name, joined.into_iter().chain(rest[..used].iter().map(String::as_str)).collect(), used)
}

fn apply(
    name: &str,
    values: &[&str],
    place: &Place,
    request: &mut Request,
    warnings: &mut Warnings,
) -> Result<(), Error> {
    let mut count = |text: &str| {
        if !shell::is_known(text) {
            warnings.add(place, format!("ignored -{name}: only running the script gives its value"));
            return Ok(None);
        }
        place.count(&format!("-{name}"), text).map(|count| Some(place.states(count)))
    };
    let mut set = |name: String, value: &str| request.env.push(place.states((name, value.into())));
    match (name, values) {
        ("n" | "np" | "c", [text]) => request.ranks = count(text)?,
        ("N" | "npernode" | "ppn" | "perhost" | "grr", [text]) => request.ranks_per_node = count(text)?,
        ("pernode", []) => request.ranks_per_node = count("1")?,
        ("map-by", [text]) if let Some(text) = per_node(text) => request.ranks_per_node = count(text)?,
        ("mca" | "gmca" | "omca", [key, value]) => set(format!("OMPI_MCA_{key}"), value),
        ("genv" | "env", [key, value]) => set((*key).into(), value),
        ("genv" | "env" | "x", [pair]) => {
            shell::assignment(pair).into_iter().for_each(|(key, value)| set(key.into(), value))
        }
        ("H" | "host" | "hosts", [list]) if shell::is_known(list) => hosts(list, place, request)?,
        _ => warnings.ignored(place, "options", &format!("-{name}")),
    }
    Ok(())
}

/// The count in `ppr:COUNT:node`.
pub fn per_node(mapping: &str) -> Option<&str> {
    let (count, unit) = mapping.strip_prefix("ppr:")?.split_once(':')?;
    unit.starts_with("node").then_some(count)
}

/// `a,b` or `a:4,b:4`.
fn hosts(list: &str, place: &Place, request: &mut Request) -> Result<(), Error> {
    let entries = list
        .split(',')
        .map(|entry| entry.split_once(':').map_or((entry, None), |(host, slots)| (host, Some(slots))));
    request.hosts = Some(place.states(entries.clone().map(|(host, _)| host).collect::<Vec<_>>().join(",")));
    if let Some(slots) =
        entries.filter_map(|(_, slots)| slots).next().filter(|_| request.ranks_per_node.is_none())
    {
        request.ranks_per_node = Some(place.states(place.count("the number of slots", slots)?));
    }
    Ok(())
}
