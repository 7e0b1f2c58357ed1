//! The options of `#SBATCH` lines and of `srun`, which are the same.

use super::request::{self, Request};
use super::shell;
use crate::Error;
use crate::import::facts::Place;
use crate::import::warnings::Warnings;
use crate::text::quote;

#[rustfmt::skip]
const READ: [(&str, Option<char>); 12] = [
    ("nodes", Some('N')), ("ntasks", Some('n')), ("cpus-per-task", Some('c')), ("time", Some('t')),
    ("partition", Some('p')), ("nodelist", Some('w')), ("exclude", Some('x')), ("ntasks-per-node", None),
    ("tasks-per-node", None), ("mem", None), ("mem-per-cpu", None), ("export", None),
];

/// Options that take no value, or take one only after `=`.
const SHORT_FLAGS: &str = "EHIKOQVXZhklsuv";
#[rustfmt::skip]
const LONG_FLAGS: [&str; 33] = [
    "bcast", "compress", "contiguous", "disable-status", "exact", "exclusive", "get-user-env", "hold", "ignore-pbs",
    "immediate", "kill-on-bad-exit", "label", "multi-prog", "nice", "no-allocate", "no-kill", "no-requeue",
    "overcommit", "overlap", "oversubscribe", "parsable", "preserve-env", "propagate", "pty", "quiet",
    "quit-on-interrupt", "reboot", "requeue", "spread-job", "unbuffered", "use-min-nodes", "verbose", "wait",
];

/// Reads options into `request`, and gives the words after them.
pub(super) fn read<'a>(
    mut words: &'a [String],
    place: &Place,
    request: &mut Request,
    warnings: &mut Warnings,
) -> Result<&'a [String], Error> {
    while let Some((word, rest)) = words.split_first().filter(|(word, _)| word.starts_with('-')) {
        let option = Flag::parse(word);
        let separate = rest.first().filter(|next| option.wants_value && !next.starts_with('-'));
        words = &rest[usize::from(separate.is_some())..];
        match (option.name, option.value.or(separate.map(String::as_str))) {
            (Some(name), Some(value)) if shell::is_known(value) || name == "export" => {
                apply(name, value, place, request)?;
            }
            (Some(name), Some(_)) => {
                warnings.add(place, format!("ignored --{name}: only running the script gives its value"))
            }
            (Some(name), None) => return Err(place.error(format!("--{name} has no value"))),
            (None, _) => warnings.ignored(place, "options", option.written),
        }
    }
    Ok(words)
}

struct Flag<'a> {
    written: &'a str,
    /// Its long name, if it is one that is read.
    name: Option<&'static str>,
    value: Option<&'a str>,
    wants_value: bool,
}

impl<'a> Flag<'a> {
    fn parse(word: &'a str) -> Self {
        let Some(long) = word.strip_prefix("--") else { return Self::short(word) };
        let (long, value) = long.split_once('=').map_or((long, None), |(long, value)| (long, Some(value)));
        let names = READ.iter().map(|&(name, _)| name);
        let mut abbreviated = names.clone().filter(|name| long.len() > 3 && name.starts_with(long));
        let name = names
            .clone()
            .find(|&name| name == long)
            .or(abbreviated.next().filter(|_| abbreviated.next().is_none()));
        let wants_value = value.is_none() && !long.is_empty() && !LONG_FLAGS.contains(&long);
        Self { written: &word[..long.len() + 2], name, value, wants_value }
    }

    /// Flags may be run together, and a value may follow at once: `-lN4`.
    fn short(word: &'a str) -> Self {
        let mut rest = word[1..].trim_start_matches(|c| SHORT_FLAGS.contains(c)).chars();
        let letter = rest.next();
        let name = READ.iter().find(|(_, short)| letter.is_some() && *short == letter).map(|&(name, _)| name);
        let value = Some(rest.as_str().trim_start_matches('=')).filter(|value| !value.is_empty());
        let wants_value = value.is_none() && letter.is_some_and(char::is_alphabetic);
        Self { written: &word[..word.len() - rest.as_str().len()], name, value, wants_value }
    }
}

fn apply(name: &str, text: &str, place: &Place, request: &mut Request) -> Result<(), Error> {
    let wrong = |expected: &str| place.error(format!("--{name} is {}, which is not {expected}", quote(text)));
    let count = |text: &str| {
        let (digits, scale) = text.strip_suffix(['k', 'K']).map_or((text, 1), |digits| (digits, 1024));
        place.count(&format!("--{name}"), digits).map(|count| Some(place.states(count.saturating_mul(scale))))
    };
    // Zero asks for all that the node has.
    let memory = || {
        let size = request::size(text, "M").ok_or_else(|| wrong("a size, such as `4000` or `64G`"))?;
        Ok::<_, Error>((size.0 > 0).then(|| place.states(size)))
    };
    match name {
        "nodes" => request.nodes = count(text.split(['-', ',']).next().unwrap_or(text))?,
        "ntasks" => request.ranks = count(text)?,
        "ntasks-per-node" | "tasks-per-node" => request.ranks_per_node = count(text)?,
        "cpus-per-task" => request.cpus_per_rank = count(text)?,
        "mem" => request.memory_per_node = memory()?,
        "mem-per-cpu" => request.memory_per_cpu = memory()?,
        "time" => {
            let time = time(text).ok_or_else(|| wrong("a time, such as `30`, `1:30:00` or `2-12`"))?;
            request.time = (time.0 > 0).then(|| place.states(time));
        }
        "partition" => request.partition = text.split(',').next().map(|first| place.states(first.into())),
        "nodelist" => request.hosts = Some(place.states(text.into())),
        "exclude" => request.excluded = Some(place.states(text.into())),
        _ => {
            let pairs = text.split(',').filter_map(shell::assignment);
            request.env.extend(pairs.map(|(name, value)| place.states((name.into(), value.into()))));
        }
    }
    Ok(())
}

/// Zero is no limit.
fn time(text: &str) -> Option<rankfall_sim::Span> {
    match (text.contains('-'), text.matches(':').count()) {
        _ if ["unlimited", "infinite"].contains(&text.to_ascii_lowercase().as_str()) => {
            request::clock("0", &[1])
        }
        (true, _) => request::clock(text, &[86_400, 3600, 60, 1]),
        (false, 2) => request::clock(text, &[3600, 60, 1]),
        (false, _) => request::clock(text, &[60, 1]),
    }
}
