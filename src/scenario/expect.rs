//! `[[expect]]`: checked, and held against a run.

use rankfall_models::spec::Signal;
use rankfall_models::{CauseKind, End, Outcome, Property, RankSet, Verdict};
use rankfall_stacks::{Phrase, Run};

use super::file;
use super::problem::{Flaw, Key, Problem};
use super::ranks::{World, is};
use super::values::{Grammar, Several, words};
use crate::text::{escape, series, shorten};

words! {
    pub enum Runs {
        Every = "every": "All of them",
        Most = "most": "Over half of them",
        Some = "some": "At least one",
    }
}

impl Runs {
    pub fn satisfied(self, met: u64, runs: u64) -> bool {
        match self {
            Self::Every => met == runs,
            Self::Most => met > runs / 2,
            Self::Some => met > 0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Expectation {
    pub runs: Runs,
    /// Empty when any will do, as are `exit` and `cause`.
    outcome: Vec<Outcome>,
    exit: Vec<u8>,
    cause: Vec<CauseKind>,
    log: Vec<String>,
    not_log: Vec<String>,
    ends: Vec<(End, RankSet)>,
    pub violates: Vec<Property>,
}

/// One key of an expectation that a run did not meet.
#[derive(Clone, Debug)]
pub struct Miss {
    pub expected: String,
    pub found: String,
}

impl std::fmt::Display for Miss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "expected {}; found: {}", self.expected, self.found)
    }
}

pub fn check_all(blocks: &[file::Expect], list: &Key, world: World) -> Result<Vec<Expectation>, Problem> {
    blocks
        .iter()
        .enumerate()
        .map(|(index, block)| Expectation::check(block, &list.item(index), world))
        .collect()
}

impl Expectation {
    /// What `test` asks of a scenario that expects nothing.
    pub fn completes() -> Self {
        Self {
            runs: Runs::Every,
            outcome: vec![Outcome::Completed],
            exit: Vec::new(),
            cause: Vec::new(),
            log: Vec::new(),
            not_log: Vec::new(),
            ends: Vec::new(),
            violates: Vec::new(),
        }
    }

    fn check(given: &file::Expect, key: &Key, world: World) -> Result<Self, Problem> {
        let ends = given.ends.iter().map(|(end, ranks)| {
            let key = key.join("ends").join(end);
            Ok((parse_end(&key, end)?, world.set(&key, &ranks.0)?))
        });
        Ok(Self {
            runs: given.runs.map_or(Runs::Every, |runs| runs.0),
            outcome: choices(key, "outcome", &given.outcome, |outcome| outcome.0)?,
            exit: choices(key, "exit", &given.exit, |status| status.0 as u8)?,
            cause: choices(key, "cause", &given.cause, |kind| kind.0)?,
            log: given.log.strings(),
            not_log: given.not_log.strings(),
            ends: ends.collect::<Result<_, Problem>>()?,
            violates: given.violates.words(),
        })
    }

    /// Empty when the run meets it.
    pub fn misses(&self, run: &Run) -> Vec<Miss> {
        let mut misses = Vec::new();
        misses.extend(one_of("outcome", &self.outcome, Some(run.outcome)));
        misses.extend(one_of("exit", &self.exit, run.exit));
        misses.extend(one_of("cause", &self.cause, run.cause_kind()));
        if !self.log.is_empty() || !self.not_log.is_empty() {
            misses.extend(self.log_misses(run));
        }
        if !self.ends.is_empty() {
            let ends = run.ends();
            misses.extend(self.ends.iter().filter_map(|(end, ranks)| end_miss(*end, ranks, &ends)));
        }
        for (property, verdict) in
            run.verdicts.iter().filter(|(property, _)| self.violates.contains(property))
        {
            let found = match verdict {
                Verdict::Broken(_) => continue,
                Verdict::Held => "it held",
                Verdict::NotApplicable => "it did not apply",
            };
            misses.push(Miss { expected: format!("{property} to be broken"), found: found.into() });
        }
        misses
    }

    fn log_misses(&self, run: &Run) -> Vec<Miss> {
        let lines: Vec<String> = run.log().lines.iter().map(|line| squeeze(&line.text)).collect();
        let find = |pattern: &str| {
            let pattern = squeeze(pattern);
            lines.iter().find(|line| contains(line, &pattern))
        };
        let cite = |text: &str| format!("\"{}\"", escape(&shorten(text.trim(), 200)));
        let absent = self.log.iter().filter(|pattern| find(pattern).is_none()).map(|pattern| Miss {
            expected: format!("a line with {}", cite(pattern)),
            found: match lines.iter().find(|line| !line.trim_matches(['=', '-', ' ']).is_empty()) {
                Some(first) => format!("none, in a log that starts {}", cite(first)),
                None => "an empty log".into(),
            },
        });
        let present = self.not_log.iter().filter_map(|pattern| {
            Some(Miss { found: cite(find(pattern)?), expected: format!("no line with {}", cite(pattern)) })
        });
        absent.chain(present).collect()
    }
}

fn choices<T, U>(
    key: &Key,
    name: &str,
    list: &Option<Several<T>>,
    value: fn(&T) -> U,
) -> Result<Vec<U>, Problem> {
    match list {
        Some(Several(list)) if list.is_empty() => Err(key.join(name).wrong("no run can meet an empty list")),
        _ => Ok(list.iter().flat_map(|list| &list.0).map(value).collect()),
    }
}

fn parse_end(key: &Key, text: &str) -> Result<End, Problem> {
    let plain = squeeze(text.trim()).to_ascii_lowercase();
    let exited = plain.strip_prefix("exit").and_then(|code| code.trim().parse().ok()).map(End::Exited);
    let signalled = Signal::parse(&plain).ok().filter(|_| plain.starts_with("sig")).map(End::Signalled);
    let other =
        [End::Running, End::NotStarted, End::Lost].into_iter().find(|end| is(&plain, &end.to_string()));
    exited.or(signalled).or(other).ok_or_else(|| {
        let known = [
            "exit 0",
            "exit 1",
            "SIGKILL",
            "SIGSEGV",
            "SIGABRT",
            "SIGTERM",
            "running",
            "not started",
            "lost",
        ];
        key.unknown(text, "a way for a rank to end", known).because(Flaw::Name)
    })
}

fn one_of<T: PartialEq + std::fmt::Display>(name: &str, allowed: &[T], found: Option<T>) -> Option<Miss> {
    if allowed.is_empty() || found.as_ref().is_some_and(|found| allowed.contains(found)) {
        return None;
    }
    Some(Miss {
        expected: format!("{name} {}", series(allowed, "or")),
        found: found.map_or(format!("no {name}"), |found| format!("{name} {found}")),
    })
}

fn end_miss(end: End, ranks: &RankSet, ends: &[(End, RankSet)]) -> Option<Miss> {
    let others = ends.iter().filter(|(other, _)| *other != end).filter_map(|(other, ended)| {
        let strays: RankSet = ranks.iter().filter(|&rank| ended.contains(rank)).collect();
        (!strays.is_empty()).then(|| format!("{other} for {}", strays.phrase()))
    });
    let found = series(others, "and");
    (!found.is_empty()).then(|| Miss { expected: format!("{end} for {}", ranks.phrase()), found })
}

/// Each run of spaces as one.
fn squeeze(text: &str) -> String {
    let mut characters: Vec<char> = text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
    characters.dedup_by(|next, kept| *next == ' ' && *kept == ' ');
    characters.into_iter().collect()
}

/// Whether `pattern`, in which `*` is any text, is found within `line`.
fn contains(line: &str, pattern: &str) -> bool {
    pattern.split('*').try_fold(line, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}
