//! One run, written out: a job, a seed and faults.

use std::sync::Arc;

use rankfall_models::spec::Fault;
use rankfall_models::{Budget, Choices, Inputs, OverBudget, Recorder};
use rankfall_stacks::Model;
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{ArrayOfTables, DocumentMut, Item, KeyMut, Table, Value};

use crate::scenario::{fault_table, number};
use crate::{Error, Report, Scenario};

/// A scenario with its overrides written in, and with no faults, expectations or variants.
pub(crate) struct Job {
    pub scenario: Scenario,
    pub model: Model,
    document: DocumentMut,
}

impl Job {
    pub fn of(scenario: &Scenario) -> Result<Self, Error> {
        let mut document = scenario.to_document()?;
        for stale in ["format", "title", "description", "seed", "fault", "expect", "variant"] {
            document.remove(stale);
        }
        Uncomment.visit_document_mut(&mut document);
        document.set_trailing("");
        let model = scenario.checked()?.model.clone();
        Ok(Self { scenario: scenario.rewritten(scenario.name(), document.to_string()), model, document })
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
}

impl Case {
    pub fn and(&self, fault: Fault) -> Self {
        self.with_faults([&self.faults[..], &[fault]].concat())
    }

    pub fn with_faults(&self, faults: Vec<Fault>) -> Self {
        Self { job: self.job.clone(), seed: self.seed, faults }
    }

    pub fn run(&self, budget: Budget) -> Result<Report, OverBudget> {
        self.record(budget, None)
    }

    pub fn record(&self, budget: Budget, recorder: Option<Recorder<'_>>) -> Result<Report, OverBudget> {
        let inputs = Inputs { seed: self.seed, faults: &self.faults, choices: &Choices::default() };
        self.job.scenario.attempt(&self.job.model, inputs, budget, recorder)
    }

    /// A scenario file that repeats it.
    pub fn to_toml(&self, title: &str) -> String {
        let (mut head, mut tail) = (DocumentMut::new(), DocumentMut::new());
        head["format"] = 1.into();
        head["title"] = title.into();
        head["seed"] = number(self.seed).into();
        tail["fault"] = self.fault_tables().collect::<ArrayOfTables>().into();
        let parts = [&head, &self.job.document, &tail].map(DocumentMut::to_string);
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

    fn fault_tables(&self) -> impl Iterator<Item = Table> {
        self.faults.iter().map(|fault| fault_table(fault, &self.job.model))
    }
}
