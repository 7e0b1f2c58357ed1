//! What a search found, for a test to look at or to print.

use std::fmt;
use std::path::{Path, PathBuf};

use rankfall_models::{Budget, Property, Vocabulary};

use super::FaultPlan;
use crate::Report;
use crate::report::Detail;
use crate::report::page::{PLAIN, Page};
use crate::search::check::Summary;

/// The result of a [`Check`](crate::Check). It displays as [`Check::assert`](crate::Check::assert) prints it.
pub struct Findings {
    findings: Vec<Finding>,
    /// `None` if saved regressions failed, and so no search was made.
    summary: Option<Summary>,
    /// The first run that went past the budget, or else did not repeat.
    unjudged: Option<FaultPlan>,
    /// The run of the first finding. It is made beforehand, since code that may panic cannot run while a panic's
    /// message is being written.
    story: Option<Report>,
}

/// A broken property, and the smallest run that was found to break it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(super) property: &'static str,
    pub(super) text: String,
    pub(super) plan: FaultPlan,
    pub(super) file: Option<PathBuf>,
}

impl Findings {
    pub(super) fn recurred(findings: Vec<Finding>) -> Self {
        Self::new(findings, None, None)
    }

    fn new(findings: Vec<Finding>, summary: Option<Summary>, unjudged: Option<FaultPlan>) -> Self {
        let story = findings.first().and_then(|first| first.plan.run().ok());
        Self { findings, summary, unjudged, story }
    }

    pub(super) fn searched(summary: Summary, budget: Budget) -> Self {
        let mut all: Vec<_> = summary.findings.iter().flat_map(|bug| bug.with_duplicates()).collect();
        all.sort_by_key(|finding| {
            let (violation, is_built_in) =
                (&finding.violation, Property::from_name(finding.violation.property).is_some());
            let is_a_kill = violation.cause == "process-kill";
            (is_built_in, violation.case.faults.len(), violation.case.job.model.spec().job.ranks, !is_a_kill)
        });
        let findings = all.iter().map(|finding| Finding {
            property: finding.violation.property,
            text: finding.violation.text.clone(),
            plan: FaultPlan { case: finding.violation.case.clone().into(), budget },
            file: finding.file.clone(),
        });
        let unjudged =
            summary.over_budget.iter().chain(&summary.diverged).find_map(|unjudged| unjudged.case.clone());
        let findings = findings.collect();
        Self::new(findings, Some(summary), unjudged.map(|case| FaultPlan { case: Box::new(case), budget }))
    }

    /// Whether no property broke but those allowed, every run ended within its budget, and those that were made
    /// twice went the same way.
    pub fn passed(&self) -> bool {
        self.summary.as_ref().is_some_and(|summary| !summary.has_failed() && summary.over_budget.is_none())
    }

    /// One for each property and kind of cause: those of your own code first, and the simplest of them first.
    /// Those that are one bug are displayed as one, and listed here apart.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// How many runs the search made. It makes none while a saved regression fails.
    pub fn runs(&self) -> u64 {
        self.summary.as_ref().map_or(0, |summary| summary.runs)
    }

    /// In how many of them this property applied, and so was held or broken.
    pub fn applied(&self, property: &str) -> u64 {
        let results = self.summary.iter().flat_map(|summary| &summary.properties);
        results.filter(|it| it.property == property).map(|it| it.record.held + it.record.broken()).sum()
    }

    fn tell(&self, page: &mut Page) {
        if let Some(summary) = &self.summary {
            summary.tell_briefly(page);
            if summary.over_budget.is_some() {
                page.item(
                    (PLAIN, ""),
                    (PLAIN, "Look for a loop that a fault makes endless, or raise `Check::max_events`."),
                );
            }
            summary.warnings.iter().for_each(|warning| page.item((PLAIN, "Warning: "), (PLAIN, warning)));
        } else {
            for Finding { property, text, file, .. } in &self.findings {
                page.heading(&format!(
                    "{property} still breaks in {}",
                    file.clone().unwrap_or_default().display()
                ));
                page.sentence(PLAIN, text);
            }
        }
        let (heading, plan) = match (self.findings.first(), &self.unjudged) {
            (Some(first), _) => ("The first finding, as a scenario to replay", &first.plan),
            (None, Some(plan)) => ("That run, as a scenario to replay", plan),
            (None, None) => return,
        };
        page.heading(heading);
        page.gap();
        plan.to_toml().lines().for_each(|line| page.line(&[(PLAIN, line)]));
        if let Some(report) = &self.story {
            page.gap();
            report.tell(page, Detail::Screen);
        }
    }
}

impl Finding {
    /// The name of the property, such as `no-hang`.
    pub fn property(&self) -> &'static str {
        self.property
    }

    /// How it broke. For a panic, its place and its message.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The run that breaks it.
    pub fn plan(&self) -> &FaultPlan {
        &self.plan
    }

    /// Where it is saved, if the check has a folder of [regressions](crate::Check::regressions).
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = Page::new(Page::USUAL_WIDTH);
        self.tell(&mut page);
        write!(f, "{}", anstream::adapter::strip_str(page.text()))
    }
}

/// As [`Display`](fmt::Display), so that a failed assertion explains itself.
impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
