//! One run, written out: a job, a seed, faults and choices.

use std::sync::Arc;

use rankfall_models::faults::{Fault, Trigger};
use rankfall_models::units::exact_delay;
use rankfall_models::{
    Budget, Buffering, Choice, Choices, CutShort, Inputs, Manner, Outcome, Recorder, Vocabulary,
};
use rankfall_sim::Delay;
use rankfall_stacks::Model;
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, KeyMut, Table, Value};

use crate::report::{Answered, general_sentences};
use crate::scenario::{Checked, choice_tables, fault_table, number, question_id};
use crate::{Error, Report, Scenario};

/// A scenario with its overrides written in, and with no faults, choices, expectations or variants.
pub(crate) struct Job {
    pub scenario: Scenario,
    pub model: Model,
    pub buffering: Buffering,
    pub manner: Manner,
    document: DocumentMut,
}

impl Job {
    pub fn of(scenario: &Scenario) -> Result<Self, Error> {
        let mut document = scenario.to_document()?;
        for stale in ["format", "title", "description", "seed", "fault", "choice", "expect", "variant"] {
            document.remove(stale);
        }
        Uncomment.visit_document_mut(&mut document);
        document.set_trailing("");
        // What runs is what the text says, since the text is what a finding keeps.
        let scenario = scenario.rewritten(scenario.name(), document.to_string());
        let Checked { model, choices, .. } = scenario.checked()?;
        Ok(Self {
            model: model.clone(),
            buffering: choices.buffering,
            manner: choices.manner,
            scenario,
            document,
        })
    }

    pub fn is_program(&self) -> bool {
        !self.model.spec().job.command.is_empty()
    }

    /// Whether the file gives this key of one of its tables.
    pub fn gives(&self, table: &str, key: &str) -> bool {
        self.document.get(table).is_some_and(|table| table.get(key).is_some())
    }
}

/// The comments described the job before it was shrunk.
struct Uncomment;

impl VisitMut for Uncomment {
    fn visit_table_mut(&mut self, table: &mut Table) {
        table.decor_mut().clear();
        visit_mut::visit_table_mut(self, table);
    }

    fn visit_table_like_kv_mut(&mut self, mut key: KeyMut<'_>, item: &mut Item) {
        key.leaf_decor_mut().clear();
        visit_mut::visit_table_like_kv_mut(self, key, item);
    }

    fn visit_value_mut(&mut self, value: &mut Value) {
        value.decor_mut().clear();
        if let Value::Array(array) = value {
            array.fmt();
        }
        visit_mut::visit_value_mut(self, value);
    }
}

#[derive(Clone)]
pub(crate) struct Case {
    pub job: Arc<Job>,
    pub seed: u64,
    pub faults: Vec<Fault>,
    pub choices: Choices,
}

impl Case {
    /// The run that the scenario describes.
    pub fn of(scenario: &Scenario) -> Result<Self, Error> {
        let checked = scenario.checked()?;
        Ok(Self {
            job: Arc::new(Job::of(scenario)?),
            seed: checked.seed,
            faults: checked.faults.iter().filter(|fault| fault.trigger != Trigger::Never).cloned().collect(),
            choices: checked.choices.clone(),
        })
    }

    pub fn and(&self, fault: Fault) -> Self {
        self.with_faults([&self.faults[..], &[fault]].concat())
    }

    pub fn with_faults(&self, faults: Vec<Fault>) -> Self {
        Self { job: self.job.clone(), seed: self.seed, faults, choices: self.choices.clone() }
    }

    pub fn with_seed(&self, seed: u64) -> Self {
        Self { seed, ..self.clone() }
    }

    pub fn with_buffering(&self, buffering: Buffering) -> Self {
        Self { choices: Choices { buffering, ..self.choices.clone() }, ..self.clone() }
    }

    pub fn with_manner(&self, manner: Manner) -> Self {
        Self { choices: Choices { manner, ..self.choices.clone() }, ..self.clone() }
    }

    pub fn inputs(&self) -> Inputs<'_> {
        Inputs { seed: self.seed, faults: &self.faults, choices: &self.choices }
    }

    /// With no fault and no choice.
    pub fn plain(&self) -> Self {
        let choices = Choices { buffering: self.job.buffering, manner: self.job.manner, made: Vec::new() };
        Self { job: self.job.clone(), seed: self.seed, faults: Vec::new(), choices }
    }

    pub fn has_choices(&self) -> bool {
        self.choices != self.plain().choices
    }

    /// A choice that cannot be granted holds its rank up for no reason that MPI gives, so nothing may be blamed on
    /// such a run. While the run goes wrong and has one, this makes it again: first with the answers that were
    /// really given, then without those choices.
    pub fn run_as_granted(mut self, budget: Budget) -> Result<(Self, Report), CutShort> {
        let mut takes_answers = true;
        loop {
            let report = self.run(budget)?;
            if self.may_be_judged_by(&report) {
                return Ok((self, report));
            }
            let kept = report.choices().filter(|answered| takes_answers || answered.is_granted());
            self.choices.made =
                kept.filter_map(|it| Some(Choice { answer: it.answer?, ..it.choice })).collect();
            takes_answers = false;
        }
    }

    pub fn may_be_judged_by(&self, report: &Report) -> bool {
        let is_wrong = || {
            !report.violations().is_empty()
                || self.faults.is_empty() && report.run.outcome != Outcome::Completed
        };
        report.choices().all(|choice| choice.is_granted()) || !is_wrong()
    }

    pub fn run(&self, budget: Budget) -> Result<Report, CutShort> {
        self.record(budget, None)
    }

    pub fn record(&self, budget: Budget, recorder: Option<Recorder<'_>>) -> Result<Report, CutShort> {
        self.job.scenario.attempt(&self.job.model, self.inputs(), budget, recorder)
    }

    /// A scenario file that repeats it.
    pub fn to_toml(&self, title: &str) -> String {
        let (mut head, mut tail) = (DocumentMut::new(), DocumentMut::new());
        head["format"] = 1.into();
        head["title"] = title.into();
        head["seed"] = number(self.seed).into();
        tail["fault"] = self.fault_tables().collect::<ArrayOfTables>().into();
        tail["choice"] = choice_tables(&self.choices.made).into();
        let mut job = self.job.document.clone();
        let Choices { buffering, manner, .. } = self.choices;
        let slow = manner.slow.filter(|_| manner.slow != self.job.manner.slow);
        let keys = [
            ("slow_rank", slow.map(|(rank, _)| i64::from(rank.0).into())),
            ("slow_by", slow.map(|(_, span)| exact_delay(Delay::exactly(span)).into())),
            ("buffering", (buffering != self.job.buffering).then(|| Item::from(buffering.name()))),
            (
                "synchronize",
                (manner.synchronizes != self.job.manner.synchronizes).then(|| manner.synchronizes.into()),
            ),
            (
                "polls",
                manner
                    .polls
                    .filter(|_| manner.polls != self.job.manner.polls)
                    .map(|polls| polls.name().into()),
            ),
        ];
        for (key, value) in keys.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            job["job"][key] = value;
            job["job"].as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
        }
        let parts = [&head, &job, &tail].map(DocumentMut::to_string);
        let parts: Vec<_> = parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
        parts.join("\n\n") + "\n"
    }

    /// Each fault in a line: `kill: rank 1, step solve`.
    pub fn fault_lines(&self) -> Vec<String> {
        let bare = |item: &Item| item.as_str().map_or_else(|| item.to_string().trim().into(), String::from);
        let line = |table: Table| {
            let keys = table.iter().skip(1).map(|(key, value)| format!("{key} {}", bare(value)));
            let untimed = ["at", "step", "on"].iter().all(|key| !table.contains_key(key));
            let keys: Vec<_> = keys.chain(untimed.then(|| "from the launch".into())).collect();
            format!("{}: {}", bare(&table["kind"]), keys.join(", "))
        };
        self.fault_tables().map(line).collect()
    }

    /// Each choice in a sentence, and first those for the whole run.
    pub fn choice_lines(&self) -> Vec<String> {
        let mut made = self.choices.made.clone();
        made.sort_by_key(question_id);
        let made = made.into_iter().map(|choice| Answered::granted(choice).sentence());
        general_sentences(&self.choices).chain(made).collect()
    }

    fn fault_tables(&self) -> impl Iterator<Item = Table> {
        self.faults.iter().map(|fault| fault_table(fault, &self.job.model))
    }
}
