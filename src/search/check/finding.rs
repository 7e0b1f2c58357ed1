//! One kind of failure, shrunk, and the file that replays it.

use std::cmp::Reverse;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use rankfall_models::Owner;

use super::violation::Violation;
use crate::text::{count, escape, shell_word};
use crate::{Error, Scenario, files};

#[derive(Clone)]
pub(crate) struct Finding {
    pub(crate) violation: Violation,
    /// How many of the search's runs failed in this way, and the first of them.
    pub runs: u64,
    pub first: u64,
    /// In how many of its [seeds](Self::replay_seeds) it breaks. `None` if shrinking was cut short.
    pub repeats: Option<u64>,
    /// Whether it has no fault, and is cured by buffering every send.
    pub passes_when_buffered: bool,
    /// What cures it or hides it, in sentences.
    pub remarks: Vec<String>,
    /// Whether its file was loaded, and broke the property. If not, it is never saved.
    pub replays: bool,
    /// The same bug, as other properties and causes show it.
    pub duplicates: Vec<Finding>,
    pub file: Option<PathBuf>,
}

impl Finding {
    pub fn new(violation: Violation, runs: u64, first: u64) -> Self {
        Self {
            violation,
            runs,
            first,
            repeats: None,
            passes_when_buffered: false,
            remarks: Vec::new(),
            replays: false,
            duplicates: Vec::new(),
            file: None,
        }
    }

    /// As many as `rankfall test` tries, unless it is of a real program, whose runs are dear.
    pub fn replay_seeds(&self) -> u64 {
        if self.violation.case.job.is_program() { 3 } else { 20 }
    }

    /// The command that stops the guilty rank in a debugger.
    pub fn gdb_command(&self) -> Option<String> {
        let Violation { case, calls, owner, .. } = &self.violation;
        let file = self.file.as_ref().filter(|_| case.job.is_program() && *owner == Owner::Program)?;
        let rank = calls.first().map_or(case.choices.made.first().map(|it| it.rank), |call| Some(call.rank));
        Some(format!(
            "rankfall run {} --exec --gdb {}",
            shell_word(&file.to_string_lossy()),
            rank.unwrap_or_default()
        ))
    }

    /// Itself, and then its duplicates.
    pub fn with_duplicates(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.duplicates)
    }

    /// The choices that it needs, and what cures it, in sentences.
    pub fn conditions(&self) -> Vec<String> {
        const MOST_TOLD: usize = 8;
        let mut lines = self.violation.case.choice_lines();
        if lines.len() > MOST_TOLD {
            let rest = lines.split_off(MOST_TOLD - 1);
            lines.push(format!("It needs {} more choices.", rest.len()));
        }
        lines.extend(self.remarks.iter().cloned());
        lines
    }

    /// `no-hang breaks after link-failure`
    pub fn title(&self) -> String {
        match self.violation.cause {
            _ if self.violation.is_unprovoked() => format!("{} breaks", self.violation.property),
            cause => format!("{} breaks after {cause}", self.violation.property),
        }
    }

    /// `2 ranks on 2 nodes`
    pub fn size(&self) -> String {
        let spec = self.violation.case.job.model.spec();
        format!("{} on {}", count(spec.job.ranks, "rank"), count(spec.busy_nodes(), "node"))
    }

    pub fn to_toml(&self) -> String {
        let Violation { case, property, text, .. } = &self.violation;
        let scenario = &case.job.scenario;
        let mut notes = vec![format!("{property}: {text}")];
        notes.extend(self.conditions());
        let seeds = self.replay_seeds();
        notes.push(match self.repeats {
            Some(all) if all == seeds => {
                format!("It broke with all of {seeds} seeds, from the one below on.")
            }
            Some(some) => {
                format!("It is a race: it broke with {some} of {seeds} seeds, the one below among them.")
            }
            None => "Shrinking was cut short, so a smaller case may exist.".into(),
        });
        notes.push(if scenario.has_own_code() {
            "To replay it, load this file, give it the same Rust code, and call `Scenario::replay`.".into()
        } else {
            let exec = scenario.exec_flag();
            format!("`rankfall run{exec}` on this file explains it, and `rankfall test{exec}` shows that it still breaks.")
        });
        let mut toml = comment(&format!("Found by a check of {}.", shell_word(scenario.name())));
        toml.extend(notes.iter().map(|note| comment(note)));
        toml += &case.to_toml(&self.title());
        if !scenario.has_own_code() {
            let _ = write!(toml, "\n[[expect]]\nruns = \"some\"\nviolates = [\"{property}\"]\n");
        }
        toml
    }

    pub fn save(&mut self, folder: &Path) -> Result<(), Error> {
        if !self.replays {
            return Ok(());
        }
        let path = folder.join(self.file_name());
        files::write_whole(&path, self.to_toml())?;
        self.file = Some(path);
        Ok(())
    }

    fn file_name(&self) -> String {
        let Violation { case, property, cause, .. } = &self.violation;
        let cause = Some(*cause).filter(|_| !self.violation.is_unprovoked());
        file_name(&case.job.scenario, [*property].into_iter().chain(cause))
    }
}

/// One for each bug. A case that breaks more properties stands for those that break fewer, and a simple or a common
/// one for the others; the order is then the given one, with the program's first.
pub fn without_duplicates(findings: Vec<Finding>) -> Vec<Finding> {
    let mut findings: Vec<_> = findings.into_iter().enumerate().collect();
    let reported: Vec<_> = findings.iter().map(|(_, finding)| finding.violation.property).collect();
    findings.sort_by_key(|(_, Finding { violation, runs, replays, .. })| {
        let shown = violation.broken.iter().filter(|property| reported.contains(property)).count();
        let property = reported.iter().position(|&property| property == violation.property);
        (!replays, violation.case.faults.len(), Reverse(shown), property, Reverse(*runs))
    });
    let mut bugs: Vec<(usize, Finding)> = Vec::new();
    for (place, finding) in findings {
        match bugs.iter_mut().find(|(_, bug)| bug.violation.shows(&finding.violation)) {
            Some((_, bug)) => bug.duplicates.push(finding),
            None => bugs.push((place, finding)),
        }
    }
    bugs.sort_by_key(|(place, bug)| (bug.violation.owner, *place));
    bugs.into_iter().map(|(_, bug)| bug).collect()
}

/// The scenario's name and these words, in characters that any file system and shell take.
pub fn file_name<'a>(scenario: &'a Scenario, words: impl IntoIterator<Item = &'a str>) -> String {
    let stem = Path::new(scenario.name()).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    let plain = |word: &str| {
        let pieces = word
            .split(|c: char| !c.is_alphanumeric() && c != '.' && c != '_')
            .filter(|piece| !piece.is_empty());
        let word = pieces.collect::<Vec<_>>().join("-");
        word[..word.floor_char_boundary(80)].to_owned()
    };
    let words: Vec<_> = [stem].into_iter().chain(words).map(plain).filter(|word| !word.is_empty()).collect();
    words.join("-") + ".toml"
}

pub fn comment(text: &str) -> String {
    textwrap::wrap(&escape(text), 108).iter().map(|line| format!("# {line}\n")).collect()
}
