//! Telling which stack printed a log.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_stacks::profiles::{self, Setting};
use serde::Deserialize;

use super::lexicon::built_in;

/// A word outweighs line numbers, which another library may share by chance.
const WORD_VOTES: u32 = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Words {
    stacks: Vec<String>,
    lines: Vec<String>,
}

struct Mark {
    pattern: String,
    stacks: Vec<&'static str>,
    votes: u32,
}

/// The text that shows a log to be an MPI job's, and whose.
pub struct Marks(Vec<Mark>);

/// The stacks that users run.
pub fn real_stacks() -> impl Iterator<Item = &'static str> {
    profiles::names().into_iter().filter(|&name| name != "reference")
}

/// `intel` for `intel-2021.4`.
pub fn family(stack: &str) -> &str {
    stack.split_once('-').map_or(stack, |(family, _)| family)
}

impl Marks {
    pub fn new() -> Self {
        let mut marks = Vec::new();
        for Words { stacks, lines } in built_in(include_str!("knowledge/marks.toml"), "mark") {
            let stacks: Vec<_> =
                real_stacks().filter(|name| stacks.iter().any(|start| name.starts_with(start))).collect();
            marks.extend(lines.into_iter().map(|pattern| Mark {
                pattern,
                stacks: stacks.clone(),
                votes: WORD_VOTES,
            }));
        }
        let mut printers: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
        for name in real_stacks() {
            let settings = profiles::describe(name).into_iter().flat_map(|profile| profile.settings);
            for place in settings.flat_map(|setting| source_places(&setting)) {
                printers.entry(place).or_default().insert(name);
            }
        }
        marks.extend(printers.into_iter().map(|(pattern, stacks)| Mark {
            pattern,
            stacks: Vec::from_iter(stacks),
            votes: 1,
        }));
        Self(marks)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|mark| mark.pattern.as_str())
    }

    /// The releases that the marks at these places fit best, oldest first. None, if those are not of one library.
    pub fn best_fits(&self, seen: &BTreeSet<usize>) -> Vec<&'static str> {
        let votes = |name: &str| -> u32 {
            seen.iter()
                .map(|&place| &self.0[place])
                .filter(|mark| mark.stacks.contains(&name))
                .map(|mark| mark.votes)
                .sum()
        };
        let most = real_stacks().map(votes).max().unwrap_or_default();
        let best: Vec<_> = real_stacks().filter(|name| votes(name) == most).collect();
        // With nothing to tell them apart, a log is MPICH's and not that of a library built from it.
        let is_derived =
            |name: &&str| family(best[0]) == "mpich" && ["mvapich", "cray"].contains(&family(name));
        let best: Vec<_> = best.iter().copied().filter(|name| !is_derived(name)).collect();
        if best.iter().all(|name| family(name) == family(best[0])) { best } else { Vec::new() }
    }
}

/// The places in a release's source that one of its settings prints, such as `MPID_Recv(590)`.
fn source_places(Setting { key, value, .. }: &Setting) -> Vec<String> {
    match key.split('.').collect::<Vec<_>>()[..] {
        ["words", "ucx", ..] => Vec::new(),
        ["words", "stack", "line", call] => vec![format!("_{call}({value})")],
        ["words", "stack", "cma_assertion"] => vec![format!(".h at line {value}")],
        ["words", ..] => {
            let has_line = |word: &&str| {
                let place = word.strip_suffix(')').and_then(|word| word.rsplit_once(['(', ':']));
                place.is_some_and(|(_, line)| line.parse::<u32>().is_ok())
            };
            let words = value.split([' ', '\n', '/', '"']).map(|word| word.trim_end_matches(':'));
            words.filter(has_line).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    }
}
