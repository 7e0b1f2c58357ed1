//! A diagnosis for a terminal, and as JSON.

use rankfall_models::{CauseKind, Vocabulary};
use serde_json::{Value, json};

use super::evidence::Quote;
use super::{Candidate, Diagnosis};
use crate::report::page::{FAINT, PLAIN, Page, STRONG};
use crate::text::{count, series, shell_word, shorten, thousands};

/// Later candidates get a line each.
const IN_FULL: usize = 3;
const MOST_QUOTED: usize = 4;
const MOST_REPORTS: usize = 2;
const MOST_UNEXPLAINED: usize = 15;
const WIDEST_QUOTE: usize = 220;

impl Diagnosis {
    pub fn to_json(&self) -> Value {
        let experiments = self.experiments.iter().map(|experiment| {
            json!({ "change": experiment.text, "cures": names(&experiment.cures), "leaves": names(&experiment.leaves) })
        });
        json!({
            "format": 1,
            "stack": self.stack(),
            "stacks": self.stacks,
            "lines": self.lines,
            "first_errors": texts(&self.first_errors),
            "echoes": texts(&self.echoes),
            "candidates": Value::from_iter(self.candidates.iter().map(Candidate::to_json)),
            "guess": self.is_guess,
            "rivals": names(&self.rivals),
            "experiments": Value::from_iter(experiments),
            "unexplained": texts(&self.unexplained),
            "unexplained_omitted": self.unexplained_omitted,
        })
    }

    pub fn write(&self, page: &mut Page) {
        page.item((PLAIN, ""), (STRONG, &self.verdict()));
        let stack = match self.stacks[..] {
            [] => "The stack was not recognised.".into(),
            [only] => format!("Of the modelled stacks, it is most like {only}."),
            [first, .., last] => format!("Of the modelled stacks, it is most like {first} to {last}."),
        };
        page.item((PLAIN, ""), (PLAIN, &format!("The log has {}. {stack}", count(self.lines, "line"))));
        if !self.candidates.is_empty() {
            self.write_errors(page);
        }
        for (place, candidate) in (1..).zip(self.candidates.iter().take(IN_FULL)) {
            candidate.write(place, page);
        }
        if self.candidates.len() > IN_FULL {
            page.heading("Less likely");
            let rows =
                self.candidates[IN_FULL..].iter().map(|later| (later.cause.name(), later.cause.summary()));
            page.table(STRONG, &Vec::from_iter(rows));
        }
        self.write_rivals(page);
        if !self.unexplained.is_empty() {
            page.heading("Not explained");
            quote(page, "  ", &self.unexplained, MOST_UNEXPLAINED, self.unexplained_omitted);
        }
    }

    fn verdict(&self) -> String {
        match (self.candidates.first(), self.rivals.len()) {
            (None, _) if self.unexplained.is_empty() => "No candidate: the log has no error line.".into(),
            (None, _) if self.went_on => "No candidate: the job went on after these errors.".into(),
            (None, _) => "No candidate: no simulated cause prints these errors.".into(),
            (Some(best), _) if self.is_guess => {
                format!("Perhaps {}: no known line says why the job failed.", best.cause)
            }
            (Some(best), 0) => format!("Most likely: {}.", best.cause),
            (Some(best), all) => {
                let others = count(all as u64 - 1, "other cause");
                format!("Most likely: {}, but the log does not tell it from {others}.", best.cause)
            }
        }
    }

    fn write_errors(&self, page: &mut Page) {
        if !self.first_errors.is_empty() {
            page.heading("First errors");
            quote(page, "  ", &self.first_errors, MOST_QUOTED, 0);
        }
        if !self.echoes.is_empty() {
            page.heading("The launcher's echo");
            quote(page, "  ", &self.echoes, MOST_QUOTED, 0);
            page.sentence(
                PLAIN,
                "The launcher ends every rank once one has failed, so a rank named here may be innocent.",
            );
        }
    }

    fn write_rivals(&self, page: &mut Page) {
        if self.rivals.is_empty() {
            return;
        }
        page.heading("Telling them apart");
        page.sentence(PLAIN, &format!("The same lines point to {}.", series(&self.rivals, "and")));
        let rivals = self.candidates.iter().filter(|candidate| self.rivals.contains(&candidate.cause));
        page.table(
            STRONG,
            &Vec::from_iter(
                rivals.map(|rival| (rival.cause.name(), format!("if {}", rival.advice.telltale))),
            ),
        );
        for experiment in &self.experiments {
            let (cures, leaves) = (series(&experiment.cures, "and"), series(&experiment.leaves, "or"));
            let text = format!("{}. In the simulator that cures {cures}, and not {leaves}.", experiment.text);
            page.item((FAINT, "  Try  "), (PLAIN, &text));
        }
    }
}

impl Candidate {
    fn replay(&self) -> String {
        match &self.saved_as {
            Some(path) => format!("rankfall run {}", shell_word(path)),
            None if self.scenario.checked().is_ok_and(|checked| checked.seed == self.seed) => {
                format!("rankfall run {}", self.scenario.arguments())
            }
            None => format!("rankfall run {} --seed {}", self.scenario.arguments(), self.seed),
        }
    }

    fn to_json(&self) -> Value {
        let checks = self.advice.checks.iter().map(|(command, look)| format!("{command}  # {look}"));
        json!({
            "cause": self.cause.name(),
            "summary": self.cause.summary(),
            "scenario": self.saved_as.as_deref().unwrap_or(self.scenario.name()),
            "replay": self.replay(),
            "matched": texts(if self.printed.is_empty() { &self.akin } else { &self.printed }),
            "exact": !self.printed.is_empty(),
            "akin": texts(&self.akin),
            "prints_more": self.prints_more,
            "reports": Value::from_iter(self.reports.iter().take(MOST_REPORTS).cloned()),
            "telltale": self.advice.telltale,
            "checks": Value::from_iter(checks),
            "fixes": self.advice.fixes,
        })
    }

    fn write(&self, place: usize, page: &mut Page) {
        const MARGIN: &str = "           ";
        let label = |index, label| if index == 0 { label } else { MARGIN };
        page.heading(&format!("{place}. {}: {}", self.cause, self.cause.summary()));
        quote(page, "  Prints   ", &self.printed, MOST_QUOTED, 0);
        quote(page, "  Akin to  ", &self.akin, MOST_QUOTED, 0);
        if self.printed.is_empty() && self.akin.is_empty() {
            page.item((FAINT, "  Because  "), (PLAIN, "other logs in like words had this cause."));
        } else if self.prints_more {
            page.item(
                (FAINT, "  But      "),
                (PLAIN, "its replay also prints an error that this log lacks."),
            );
        }
        for (index, address) in self.reports.iter().take(MOST_REPORTS).enumerate() {
            page.line(&[(FAINT, label(index, "  Compare  ")), (PLAIN, address)]);
        }
        page.line(&[(FAINT, "  Replay   "), (PLAIN, &self.replay())]);
        for (index, (command, look)) in self.advice.checks.iter().enumerate() {
            page.line(&[(FAINT, label(index, "  Check    ")), (STRONG, command)]);
            page.item((PLAIN, &format!("{MARGIN}  ")), (PLAIN, look));
        }
        for (index, fix) in self.advice.fixes.iter().enumerate() {
            page.item((FAINT, label(index, "  Fix      ")), (PLAIN, fix));
        }
    }
}

/// Lines of the log, after their numbers. The label stands before the first.
fn quote(page: &mut Page, label: &str, quotes: &[Quote], most: usize, omitted: u64) {
    let (shown, rest) = quotes.split_at(most.min(quotes.len()));
    let margin = " ".repeat(label.len());
    let width = shown.last().map_or(0, |last| last.line.to_string().len());
    for (index, Quote { line, text, times, .. }) in shown.iter().enumerate() {
        let times = if *times > 1 { format!("  ({} times)", thousands(*times)) } else { String::new() };
        page.line(&[
            (FAINT, if index == 0 { label } else { &margin }),
            (FAINT, &format!("{line:>width$}: ")),
            (PLAIN, &shorten(text, WIDEST_QUOTE)),
            (FAINT, &times),
        ]);
    }
    let more = omitted + rest.iter().map(|quote| quote.times).sum::<u64>();
    if more > 0 {
        page.line(&[(FAINT, &margin), (FAINT, &format!("and {}", count(more, "more line")))]);
    }
}

fn texts(quotes: &[Quote]) -> Vec<&str> {
    quotes.iter().map(|quote| quote.text.as_str()).collect()
}

fn names(causes: &[CauseKind]) -> Vec<&str> {
    causes.iter().map(|cause| cause.name()).collect()
}
