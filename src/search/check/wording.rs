//! A search's result, told to a person.

use rankfall_models::{Owner, Property, Vocabulary};
use rankfall_stacks::capitalized;

use super::program::Reach;
use super::summary::{PropertyResult, Unjudged};
use super::{Finding, Summary};
use crate::report::page::{BAD, FAINT, GOOD, NOTICE, PLAIN, Page, STRONG};
use crate::text::{count, series, shell_word, shorten, thousands};

impl Summary {
    pub fn tell(&self, page: &mut Page) {
        self.show_findings(page);
        self.show_properties(page);
        if self.adds_faults || !self.is_program {
            self.show_coverage(page);
        }
        page.gap();
        if self.is_program {
            self.show_orders(page);
        }
        self.show_verdict(page);
    }

    /// Without the coverage of the stack's machines, which a test of other code has no use for.
    pub fn tell_briefly(&self, page: &mut Page) {
        self.show_findings(page);
        self.show_properties(page);
        page.gap();
        if self.scenario.code().has_transport() {
            self.untried_losses().for_each(|text| page.item((NOTICE, "Never tried: "), (PLAIN, &text)));
        }
        self.show_verdict(page);
    }

    fn show_findings(&self, page: &mut Page) {
        let title = self.scenario.checked().ok().and_then(|checked| checked.title.as_deref());
        page.item((PLAIN, ""), (STRONG, &shorten(title.unwrap_or(self.scenario.name()), 200)));
        let method = if self.is_systematic { "systematic" } else { "swarm" };
        let method = (self.adds_faults || !self.is_program).then(|| format!("{method} search"));
        let mut facts = Vec::from_iter(
            [self.stack.clone()].into_iter().chain(method).chain([format!("seed {}", self.seed)]),
        );
        // A program's flags for the check are made into these.
        let is_rule = |flag: &String| {
            self.is_program
                && flag.trim_start_matches("--set ").trim_start_matches('\'').starts_with("check.")
        };
        let flags: Vec<_> =
            self.scenario.definition().flags().into_iter().filter(|flag| !is_rule(flag)).collect();
        facts.extend(Some(flags.join(" ")).filter(|flags| !flags.is_empty()));
        page.item((PLAIN, ""), (FAINT, &shorten(&facts.join(", "), 300)));
        for findings in self.findings.chunk_by(|a, b| a.violation.owner == b.violation.owner) {
            page.heading(match findings[0].violation.owner {
                Owner::Program => "In the program",
                Owner::Stack => "In the stack",
            });
            for finding in findings {
                page.gap();
                page.line(&[
                    (BAD, &finding.title()),
                    (FAINT, &format!(", in {}", count(finding.runs, "run"))),
                ]);
                finding.lines().iter().for_each(|line| page.sentence(PLAIN, line));
                finding
                    .gdb_command()
                    .iter()
                    .for_each(|command| page.line(&[(PLAIN, "  To debug it: "), (PLAIN, command)]));
            }
        }
    }

    fn show_properties(&self, page: &mut Page) {
        let width = self
            .properties
            .iter()
            .filter(|it| self.is_shown(it))
            .map(|result| result.property.len())
            .max()
            .unwrap_or(0);
        page.heading(&format!(
            "{:width$}  {:>11}{:>11}{:>16}",
            "Properties", "held", "broken", "not applicable"
        ));
        for result @ PropertyResult { property, record, is_allowed, .. } in
            self.properties.iter().filter(|it| self.is_shown(it))
        {
            let [held, broken, idle] = [record.held, record.broken(), record.not_applicable].map(thousands);
            let note = match (is_allowed, record.broken()) {
                (true, 0) if *property == Property::FreesHandles.name() => "",
                (true, _) if *property == Property::FreesHandles.name() => "  only counted",
                (true, 0) => "  allowed, but it never broke",
                (true, _) => "  allowed",
                (false, 1..) if !result.has_failed() => "  accepted",
                (false, _) => "",
            };
            page.line(&[
                (PLAIN, &format!("  {property:width$}{held:>11}")),
                (if result.has_failed() { BAD } else { PLAIN }, &format!("{broken:>11}")),
                (PLAIN, &format!("{idle:>16}")),
                (NOTICE, note),
            ]);
        }
    }

    /// With no fault to meet, a program's stack has little to be judged by.
    fn is_shown(&self, result: &PropertyResult) -> bool {
        let is_programs = Property::from_name(result.property).is_some_and(|it| it.owner() == Owner::Program);
        !self.is_program
            || self.adds_faults
            || is_programs && !result.is_unreached()
            || result.record.broken() > 0
    }

    fn show_orders(&self, page: &mut Page) {
        if self.returned_errors > 0 {
            let errors = count(self.returned_errors, "error");
            page.item(
                (PLAIN, ""),
                (PLAIN, &format!("In the plain run {errors} went back to the program, as it had asked.")),
            );
        }
        let is_unused =
            |result: &PropertyResult| result.property == Property::SameResult.name() && result.is_unreached();
        let has_pattern = self
            .scenario
            .to_document()
            .is_ok_and(|it| it.get("check").is_some_and(|it| it.get("result").is_some()));
        if has_pattern && !self.has_failed() && self.properties.iter().any(is_unused) {
            page.item(
                (NOTICE, "Note: "),
                (PLAIN, "No line of the output matches --result, so no result was compared."),
            );
        }
        let text = match self.reach {
            Reach::Everything => "It tried every order in which the messages can match.",
            Reach::Orders => {
                "It tried every order of matching. What polls see and who gets a lock depend on time, of which it tried the extremes."
            }
            Reach::Listed(some, all) => {
                &format!("It had runs or time for only {some} of its {all} kills and slow ranks.")
            }
            Reach::Sample => "There are more orders than it had runs or time for, so it tried a sample.",
            Reach::UpToAFinding => "It stopped at what it found; check again once that is mended.",
        };
        page.item((PLAIN, ""), (PLAIN, text));
    }

    fn show_coverage(&self, page: &mut Page) {
        page.heading("Coverage");
        let reached = self.transitions - self.unreached.len();
        let rest = if self.unreached.is_empty() { "" } else { " These were never made:" };
        page.sentence(
            PLAIN,
            &format!("It reached {reached} of {} state transitions.{rest}", self.transitions),
        );
        for transitions in self.unreached.chunk_by(|a, b| a.machine == b.machine) {
            let (machine, states) = (transitions[0].machine, transitions[0].machine.table().states);
            let moves = transitions
                .iter()
                .map(|it| format!("{} -> {}", states[usize::from(it.from)], states[usize::from(it.to)]));
            page.item((FAINT, &format!("    {machine}: ")), (FAINT, &moves.collect::<Vec<_>>().join(", ")));
        }
        let idle = self.properties.iter().filter(|result| result.is_unreached());
        let idle = series(idle.map(|result| result.property), "or");
        if !idle.is_empty() {
            page.sentence(NOTICE, &format!("No run put {idle} to the test."));
        }
        self.untried_losses().for_each(|text| page.sentence(NOTICE, &format!("Never tried: {text}")));
        if self.deviations > 0 {
            let ways = count(self.deviations, "way");
            page.sentence(
                PLAIN,
                &format!("It varied what MPI leaves open, where one choice can differ in {ways}."),
            );
        }
        if self.diverged.is_none() {
            page.sentence(PLAIN, &format!("{} made twice went the same way.", count(self.reruns, "run")));
        }
    }

    fn untried_losses(&self) -> impl Iterator<Item = String> {
        self.never_lost.iter().map(|(network, carries_launcher)| {
            let why = if *carries_launcher { " The launcher runs over it, and is lost with it." } else { "" };
            format!("whether the job falls back when a link of {network} goes down for good.{why}")
        })
    }

    /// `2 findings`, or with `--only`, `1 finding of the program's, and 2 of the stack's,`
    fn count_of_findings(&self) -> String {
        let some =
            |number: usize| if number == 0 { "no finding".into() } else { count(number as u64, "finding") };
        let Some(only) = self.only else { return some(self.findings.len()) };
        let (own, others): (Vec<_>, Vec<_>) =
            self.findings.iter().map(|it| it.violation.owner).partition(|&it| it == only);
        let rest = others.first().map(|other| format!(", and {} of the {other}'s,", others.len()));
        format!("{} of the {only}'s{}", some(own.len()), rest.unwrap_or_default())
    }

    fn show_verdict(&self, page: &mut Page) {
        if let Some(aborts @ Unjudged { runs, text, .. }) = &self.reordered_aborts {
            let runs = count(*runs, "run");
            let text = format!(
                "{runs} aborted with no fault, by what MPI leaves open. In the first: {text}{}",
                aborts.saved()
            );
            page.item((NOTICE, "Note: "), (PLAIN, &text));
        }
        self.divergence().iter().for_each(|text| page.item((BAD, "Not deterministic: "), (PLAIN, text)));
        self.shortfalls().iter().for_each(|text| page.item((NOTICE, "Incomplete: "), (PLAIN, text)));
        let (findings, runs) = (self.count_of_findings(), count(self.runs, "run"));
        match (self.has_failed(), self.is_complete()) {
            (true, _) => page.item((BAD, "Failed: "), (PLAIN, &format!("{findings} in {runs}."))),
            (false, true) => page.item((GOOD, "Passed: "), (PLAIN, &format!("{findings} in {runs}."))),
            (false, false) if self.findings.is_empty() => {
                page.item((PLAIN, ""), (PLAIN, &format!("No finding in {runs}.")))
            }
            (false, false) => page.item((PLAIN, ""), (PLAIN, &format!("It has {findings} in {runs}."))),
        }
        let saved = self.findings.first().and_then(|finding| finding.file.as_ref());
        if let Some(file) = saved.filter(|_| !self.scenario.has_own_code()) {
            page.line(&[
                (PLAIN, "To see one: "),
                (
                    STRONG,
                    &format!(
                        "rankfall run {}{}",
                        shell_word(&file.display().to_string()),
                        self.scenario.exec_flag()
                    ),
                ),
            ]);
        }
    }

    pub fn divergence(&self) -> Option<String> {
        let unjudged = self.diverged.as_ref()?;
        let why = match self.scenario.has_own_code() {
            true => "Look in your own code for a hash map's order, a clock, or state that outlives a run.",
            false if self.is_program => &format!(
                "{} Threads, `rdtsc`, `rdrand` and files outside its folder can do that.",
                capitalized(unjudged.text.trim_end_matches('.')) + "."
            ),
            false => "This is a defect in rankfall.",
        };
        let (diverged, reruns) = (thousands(unjudged.runs), count(self.reruns.max(unjudged.runs), "run"));
        Some(format!(
            "{diverged} of {reruns} made twice went otherwise the second time. {why}{}",
            unjudged.saved()
        ))
    }

    /// Why the search is incomplete.
    pub fn shortfalls(&self) -> Vec<String> {
        let stopped = (self.runs < self.planned)
            .then(|| format!("it stopped after {} of {}.", thousands(self.runs), count(self.planned, "run")));
        let over_budget = self.over_budget.as_ref().map(|unjudged| {
            format!(
                "{} could not be judged. In the first, {}.{}",
                count(unjudged.runs, "run"),
                unjudged.text,
                unjudged.saved()
            )
        });
        stopped.into_iter().chain(over_budget).collect()
    }
}

impl Unjudged {
    fn saved(&self) -> String {
        self.file.as_ref().map(|file| format!(" It is saved as {}.", file.display())).unwrap_or_default()
    }
}

impl Finding {
    /// How it broke, the smallest case, and where that is saved.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![
            shorten(&self.violation.text, 1_000).into(),
            format!("With {}, and {}", self.size(), self.faults()),
        ];
        lines.extend(self.conditions());
        lines.extend(
            self.duplicates
                .iter()
                .map(|same| format!("Also: {}, in {}", same.title(), count(same.runs, "run"))),
        );
        lines.extend(self.file.iter().map(|file| format!("Saved as {}", file.display())));
        lines.extend(
            (!self.replays).then(|| "It went otherwise when it was replayed, so it is not saved.".into()),
        );
        lines
    }

    fn faults(&self) -> String {
        let faults = self.violation.case.fault_lines();
        if faults.is_empty() { "no fault".into() } else { faults.join("; ") }
    }
}
