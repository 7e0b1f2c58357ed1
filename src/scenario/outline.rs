//! The few keys that describe stored results. They are read without checking the rest of the scenario, which this
//! release may refuse though an earlier one ran it.

use toml_edit::Item;

use super::draft::Draft;
use super::path::items;
use super::{Definition, stack_named};
use crate::Error;

pub struct Outline {
    pub title: Option<String>,
    pub stack: String,
    /// `check.allow`, as it was spelt.
    pub allow: Vec<String>,
}

impl Definition {
    pub fn outline(&self) -> Result<Outline, Error> {
        let (_, document) = Draft::new(self, |_| true)?;
        let key = |table: &str, key: &str| document.get(table)?.get(key);
        let stack = key("job", "stack").and_then(Item::as_str).unwrap_or_default();
        let allow = key("check", "allow").into_iter().flat_map(|allow| items(allow).chain([allow]));
        Ok(Outline {
            title: document.get("title").and_then(Item::as_str).map(|title| title.trim().into()),
            stack: stack_named(stack).unwrap_or(stack).into(),
            allow: allow.filter_map(Item::as_str).map(String::from).collect(),
        })
    }
}
