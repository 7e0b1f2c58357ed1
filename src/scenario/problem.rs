//! Something wrong at a key. It is traced to a line or a flag only when it is shown.

use std::fmt::Display;

use rankfall_stacks::SpecError;

use crate::text::{quote, series, suggest};

/// A dotted key, with items of lists counted from 1: `step.2.size`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub String);

impl Key {
    pub fn of(key: &str) -> Self {
        Self(key.into())
    }

    pub fn join(&self, part: impl Display) -> Self {
        Self(if self.0.is_empty() { part.to_string() } else { format!("{}.{part}", self.0) })
    }

    pub fn item(&self, index: usize) -> Self {
        self.join(index + 1)
    }

    /// Whether `other` is this key, or lies under it.
    pub fn covers(&self, other: &Self) -> bool {
        after(&other.0, &self.0).is_some()
    }

    pub fn wrong(&self, message: impl Display) -> Problem {
        Problem { key: self.clone(), message: message.to_string(), help: None, flaw: Flaw::Value }
    }

    /// `what` is such as "a step of this scenario".
    pub fn unknown(
        &self,
        word: &str,
        what: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Problem {
        self.wrong(format!("{} is not {what}", quote(word))).help(suggest(word, known))
    }

    /// The value of a key that `owner` cannot do without.
    pub fn require<T>(&self, name: &str, value: Option<T>, owner: impl Display) -> Result<T, Problem> {
        value.ok_or_else(|| self.join(name).wrong(format!("{owner} needs `{name}`")))
    }

    /// Refuses a key that exists, but not for this `owner`.
    pub fn admit<'a>(
        &self,
        mut given: impl Iterator<Item = &'a str>,
        allowed: &[&str],
        owner: impl Display,
    ) -> Result<(), Problem> {
        let Some(stray) = given.find(|name| !allowed.contains(name)) else { return Ok(()) };
        let problem = self.join(stray).wrong(format!("{owner} takes no `{stray}`")).because(Flaw::Name);
        let keys = series(allowed.iter().map(|name| quote(name)), "and");
        Err(if allowed.is_empty() { problem } else { problem.help(format!("its own keys are {keys}")) })
    }
}

/// What is left of a dotted key that starts with `head`.
pub fn after<'a>(key: &'a str, head: &str) -> Option<&'a str> {
    match key.strip_prefix(head)? {
        "" => Some(""),
        rest => rest.strip_prefix('.'),
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub key: Key,
    pub message: String,
    pub help: Option<String>,
    pub flaw: Flaw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// The key does not belong there.
    Name,
    Value,
    /// The value names a rank, node or part of the fabric that a larger cluster might have.
    Absent,
}

impl Problem {
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn because(self, flaw: Flaw) -> Self {
        Self { flaw, ..self }
    }
}

impl From<SpecError> for Problem {
    fn from(error: SpecError) -> Self {
        Key(error.key).wrong(error.message)
    }
}
