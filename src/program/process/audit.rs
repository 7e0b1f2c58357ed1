//! What the ranks of one run do wrong, in the order in which they do it.

use std::collections::BTreeSet;

use rankfall_libmpi::protocol::{Misuse, Rule, Site};
use rankfall_models::{Property, Rank};
use rankfall_stacks::{CallSite, Conduct};

use super::collectives::Ledger;

#[derive(Clone)]
pub struct Breach {
    pub property: Property,
    pub text: String,
    /// The guilty one first.
    pub calls: Vec<CallSite>,
    /// Whether it ends its rank. It may then be the program's answer to a failure, and no fault of its own.
    pub is_fatal: bool,
}

#[derive(Default)]
pub struct Audit {
    /// The first of each property.
    pub breaches: Vec<Breach>,
    /// Those whose calls have yet to be placed, and whether each is fatal.
    pub unplaced: Vec<(Misuse, bool)>,
    pub conduct: Conduct,
    pub ledger: Ledger,
    pub wildcards: BTreeSet<(Rank, Site)>,
    /// Once an operation has failed or been withdrawn, the ranks' calls need no longer pair up.
    pub is_disrupted: bool,
}

pub fn property_of(rule: Rule) -> Property {
    match rule {
        Rule::ValidCalls => Property::ValidCalls,
        Rule::CallsAgree => Property::CallsAgree,
        Rule::BuffersRespected => Property::BuffersRespected,
        Rule::FreesHandles => Property::FreesHandles,
    }
}

impl Audit {
    pub fn is_broken(&self, property: Property) -> bool {
        self.breaches.iter().any(|breach| breach.property == property)
    }

    pub fn report(&mut self, misuse: Misuse) {
        self.unplaced.push((misuse, false));
    }
}
