//! A file's variants: their list, and checking one without reading all the others again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toml_edit::{ArrayOfTables, DocumentMut};

use super::file::{self, File};
use super::problem::{Key, Problem};
use super::source::Source;
use super::{Checked, Definition};
use crate::text::quote;

pub struct Variant {
    pub name: String,
    pub description: Option<String>,
}

pub fn check_all(given: &[file::Variant]) -> Result<Arc<[Variant]>, Problem> {
    let mut names = BTreeSet::new();
    let check = |(index, variant): (usize, &file::Variant)| {
        let key = Key::of("variant").item(index);
        let name = key.require("name", variant.name.clone(), "a variant")?.0;
        if !names.insert(name.clone()) {
            return Err(key.join("name").wrong(format!("two variants are named {}", quote(&name))));
        }
        Ok(Variant { name, description: variant.description.as_ref().map(|text| text.0.trim().into()) })
    };
    given.iter().enumerate().map(check).collect()
}

/// A text with several variants, taken apart.
pub struct Split {
    list: Arc<[Variant]>,
    without_variants: String,
    /// Each `[[variant]]`, by its name.
    tables: BTreeMap<String, String>,
}

impl Split {
    fn of(source: &Source) -> Option<Self> {
        let mut document = source.parse().ok()?.into_mut();
        let list =
            check_all(&File::read(document.clone()).ok()?.variant).ok().filter(|list| list.len() > 1)?;
        let text = |table| {
            let mut alone = DocumentMut::new();
            alone["variant"] = ArrayOfTables::from_iter([table]).into();
            alone.to_string()
        };
        let tables = document.remove("variant")?.into_array_of_tables().ok()?.into_iter().map(text);
        let tables = list.iter().map(|variant| variant.name.clone()).zip(tables).collect();
        Some(Self { list, without_variants: document.to_string(), tables })
    }
}

impl Definition {
    /// Checks the chosen variant in a text that has no other. `None` leaves it to the whole text, which alone can
    /// place an error on its line, or take a flag that changes a variant.
    pub(super) fn check_variant_alone(&self) -> Option<Checked> {
        let name = self.variant.as_deref().filter(|_| self.overrides.is_empty() && self.permit.is_none())?;
        let split = self.split.get_or_init(|| Split::of(&self.source)).as_ref()?;
        let text = format!("{}\n{}", split.without_variants, split.tables.get(name)?);
        let checked = Checked::new(&Self::new(self.name(), text).with_variant(name)).ok()?;
        Some(Checked { variants: split.list.clone(), ..checked })
    }
}
