//! A run told to a person: what the job printed, and then what really happened.

use anstyle::Style;
use rankfall_models::faults::Trigger;
use rankfall_models::{FaultId, Outcome, Owner, Usage, Verdict};
use rankfall_sim::Time;
use rankfall_stacks::Phrase;

use super::fold::{self, Row};
use super::page::{BAD, FAINT, GOOD, NOTICE, PLAIN, Page, STRONG};
use super::{Answered, Report, general_sentences};
use crate::text::{count, series, shell_word, shorten, thousands};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Repeats are folded and long lists are cut.
    Screen,
    Full,
}

impl Detail {
    /// How many of `all` items to show. A note of one more would take the place of the item itself.
    fn shown(self, all: usize, most: usize) -> usize {
        if self == Self::Full || all <= most + 1 { all } else { most }
    }
}

impl Report {
    pub(crate) fn tell(&self, page: &mut Page, detail: Detail) {
        self.introduce(page);
        self.show_log(page, detail);
        self.show_truth(page, detail);
        self.show_variants(page, detail);
    }

    /// For a reader who has seen the log go by.
    #[cfg(runs_programs)]
    pub(crate) fn explain(&self, page: &mut Page) {
        self.introduce(page);
        self.show_truth(page, Detail::Screen);
    }

    fn show_truth(&self, page: &mut Page, detail: Detail) {
        let run = &self.run;
        self.show_chain(page, detail);
        let waits: Vec<_> = run.waiting().into_iter().map(|wait| wait.text).collect();
        list(page, "Who waits for whom", &waits, detail.shown(waits.len(), 4));
        self.show_choices(page, detail);
        let wrong = run.misleading();
        list(page, "What the log got wrong", &wrong, detail.shown(wrong.len(), 3));
        self.show_properties(page);
        let unfired: Vec<_> = run.unfired.iter().map(|&fault| self.unfired(fault)).collect();
        list(page, "Faults that never fired", &unfired, detail.shown(unfired.len(), 3));
    }

    pub(crate) fn unfired(&self, fault: FaultId) -> String {
        let given = self.scenario.checked().ok().and_then(|checked| checked.faults.get(fault.0 as usize));
        match given.filter(|given| given.trigger == Trigger::Never) {
            Some(given) => {
                format!("The target of this `{}` is outside the smaller job.", given.effect.kind())
            }
            None => self.run.describe(fault),
        }
    }

    fn introduce(&self, page: &mut Page) {
        let spec = self.run.model.spec();
        let title = self.scenario.checked().ok().and_then(|checked| checked.title.as_deref());
        page.item((PLAIN, ""), (STRONG, &shorten(title.unwrap_or(self.scenario.name()), 200)));
        let size = format!("{} on {}", count(spec.job.ranks, "rank"), count(spec.busy_nodes(), "node"));
        let mut facts = vec![spec.job.stack.clone(), size, format!("seed {}", self.run.seed)];
        facts.extend(Some(self.scenario.flags().join(" ")).filter(|flags| !flags.is_empty()));
        page.item((PLAIN, ""), (FAINT, &shorten(&facts.join(", "), 300)));
    }

    fn show_log(&self, page: &mut Page, detail: Detail) {
        let log = self.run.log();
        page.heading("The job's log");
        if log.lines.is_empty() {
            page.sentence(FAINT, "It printed nothing.");
        }
        let mut hint = (detail == Detail::Screen).then_some(" (--full shows them)");
        for row in if detail == Detail::Full { fold::whole(&log) } else { fold::folded(&log) } {
            match row {
                Row::Printed(text) if detail == Detail::Full => {
                    page.line(&[(PLAIN, &text.replace('\t', " "))])
                }
                Row::Printed(text) => page.line(&[(PLAIN, &shorten(text, 500).replace('\t', " "))]),
                Row::Note(note) => page.sentence(FAINT, &format!("... {note}{}", hint.take().unwrap_or(""))),
            }
        }
    }

    fn show_chain(&self, page: &mut Page, detail: Detail) {
        const LAST_LINKS: usize = 3;
        // A job that came to no harm has no chain, but its reader wants to know what it rode out.
        let chain =
            Some(self.run.chain()).filter(|chain| !chain.is_empty()).unwrap_or_else(|| self.run.faults_met());
        let times: Vec<String> = chain.iter().map(|link| link.time.to_string()).collect();
        let widest = times.iter().map(String::len).max().unwrap_or(0);
        let shown = detail.shown(chain.len(), 9);
        let skipped = shown.saturating_sub(LAST_LINKS)..chain.len().saturating_sub(LAST_LINKS);
        page.heading("What really happened");
        for (index, (link, time)) in chain.iter().zip(&times).enumerate() {
            if !skipped.contains(&index) {
                let style = if index == 0 { STRONG } else { PLAIN };
                page.item((FAINT, &format!("  {time:>widest$}  ")), (style, &link.text));
            } else if index == skipped.start {
                page.sentence(FAINT, &format!("... {} more steps (--full shows them)", skipped.len()));
            }
        }
        let (style, word, rest) = self.verdict();
        page.item((style, &format!("  {word} ")), (PLAIN, &rest));
    }

    /// The outcome, and a sentence that goes on from it.
    pub(crate) fn verdict(&self) -> (Style, &'static str, String) {
        let (run, after) = (&self.run, self.run.time - Time::LAUNCH);
        let status = run.exit.map_or("no exit status".into(), |status| format!("exit status {status}"));
        let (style, word, mut rest) = match run.outcome {
            Outcome::Completed => {
                (GOOD, "Completed", format!("after {after} and {}.", count(run.stats.messages, "message")))
            }
            Outcome::Aborted => (BAD, "Aborted", format!("after {after}, with {status}.")),
            Outcome::Hung => (BAD, "Hung", format!("after {after}: nothing more can happen.")),
            Outcome::TimedOut => {
                (NOTICE, "Timed out", format!("at the limit of {after}, while still going."))
            }
        };
        rest.extend(run.cause_kind().map(|kind| format!(" Cause: {kind}.")));
        let ends = run.ends();
        if run.outcome != Outcome::Completed || ends.len() > 1 {
            let ends = ends.iter().map(|(end, ranks)| format!("{end} for {}", ranks.phrase()));
            rest += &format!(" Ends: {}.", shorten(&ends.collect::<Vec<_>>().join("; "), 300));
        }
        if run.outcome == Outcome::Completed {
            rest.extend(run.has_declined_ucx().then_some(" Open MPI did without UCX."));
            rest.extend(self.nearest_limit());
        }
        (style, word, rest)
    }

    /// The resource that came nearest its limit, and every other that used half of its own.
    fn nearest_limit(&self) -> Option<String> {
        const WHOLE: u128 = 1 << 32;
        let share =
            |&(usage, limit): &(&Usage, u64)| u128::from(usage.peak) * WHOLE / u128::from(limit.max(1));
        let mut limited: Vec<_> =
            self.run.resources.iter().filter_map(|usage| Some((usage, usage.limit?))).collect();
        limited.sort_by_key(share);
        let phrase = |&(Usage { resource, peak, node, .. }, limit): &(&Usage, u64)| {
            let host = self.run.model.spec().host(*node);
            let of = if *peak > limit { "refused at" } else { "of" };
            format!("{resource} on {host}, {} {of} {}", resource.amount(*peak), resource.amount(limit))
        };
        let nearest = phrase(&limited.pop()?);
        let others: Vec<_> = limited.iter().rev().filter(|it| share(it) >= WHOLE / 2).map(phrase).collect();
        let others =
            if others.is_empty() { String::new() } else { format!(" Also near: {}.", others.join("; ")) };
        Some(format!(" Nearest to its limit: {nearest}.{others}"))
    }

    fn show_properties(&self, page: &mut Page) {
        let broken = self.violations();
        let held = self
            .run
            .verdicts
            .iter()
            .filter(|(property, _)| !property.is_safety() && property.owner() == Owner::Stack)
            .filter(|(_, verdict)| *verdict == Verdict::Held);
        let held = series(held.map(|(property, _)| property), "and");
        if !broken.is_empty() {
            page.heading("Broken properties");
            page.table(BAD, &broken);
        } else if !held.is_empty() && (self.run.cause_kind().is_some() || !self.run.faults_met().is_empty()) {
            page.sentence(PLAIN, &format!("It kept {held}, and broke no property."));
        }
    }

    fn show_choices(&self, page: &mut Page, detail: Detail) {
        let (granted, refused): (Vec<_>, Vec<_>) = self.choices().partition(Answered::is_granted);
        let buffering = general_sentences(&self.run.choices);
        let made: Vec<_> = buffering.chain(granted.iter().map(Answered::sentence)).collect();
        list(page, "Choices that were made", &made, detail.shown(made.len(), 4));
        let refused: Vec<_> = refused.iter().map(Answered::sentence).collect();
        list(page, "Choices that could not be granted", &refused, detail.shown(refused.len(), 3));
    }

    fn show_variants(&self, page: &mut Page, detail: Detail) {
        let Ok(checked) = self.scenario.checked() else { return };
        let chosen =
            |name: &str| self.scenario.chosen_variant().is_some_and(|it| it.eq_ignore_ascii_case(name));
        let others = checked.variants.iter().filter(|variant| !chosen(&variant.name)).map(|variant| {
            let about = shorten(variant.description.as_deref().unwrap_or_default(), 200);
            (format!("--variant {}", shell_word(&shorten(&variant.name, 60))), about)
        });
        let others: Vec<_> = others.collect();
        if !others.is_empty() {
            let shown = detail.shown(others.len(), 6);
            page.heading(&format!("Try next: rankfall run {} with", shell_word(self.scenario.name())));
            page.table(STRONG, &others[..shown]);
            note_rest(page, others.len() - shown);
        }
    }
}

fn list(page: &mut Page, title: &str, sentences: &[String], shown: usize) {
    if !sentences.is_empty() {
        page.heading(title);
        sentences[..shown].iter().for_each(|text| page.item((PLAIN, "  - "), (PLAIN, text)));
        note_rest(page, sentences.len() - shown);
    }
}

fn note_rest(page: &mut Page, rest: usize) {
    if rest > 0 {
        page.sentence(FAINT, &format!("... {} more (--full shows them)", thousands(rest as u64)));
    }
}
