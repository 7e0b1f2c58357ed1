//! A property that may break, after any cause or after one: `no-hang`, or `no-hang:process-kill`.

use rankfall_models::{CauseKind, Property};

use super::values::{Grammar, names};
use crate::text::{quote, suggest};

/// Stands for the cause of a run that has none, such as one that completed.
pub const NO_CAUSE: &str = "none";

#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub property: &'static str,
    /// `None` is every cause.
    pub cause: Option<&'static str>,
}

/// The part of an allowance that names nothing.
pub struct Unknown {
    pub word: String,
    /// "a property" or "a cause".
    pub expected: &'static str,
    pub help: String,
}

impl Allowance {
    pub fn among(properties: &[&'static str], text: &str) -> Result<Self, Unknown> {
        let find = |word: &str, known: &[&'static str], expected| {
            let plain = |name: &str| name.trim().to_lowercase().replace('_', "-");
            let found = known.iter().copied().find(|known| plain(known) == plain(word));
            found.ok_or_else(|| Unknown { word: word.into(), expected, help: suggest(word, known) })
        };
        // The name of a user's own property may hold a colon.
        match (find(text, properties, "a property"), text.rsplit_once(':')) {
            (Err(_), Some((property, cause))) => {
                let causes: Vec<_> = names::<CauseKind>().chain([NO_CAUSE]).collect();
                let property = find(property, properties, "a property")?;
                Ok(Self { property, cause: Some(find(cause, &causes, "a cause")?) })
            }
            (property, _) => Ok(Self { property: property?, cause: None }),
        }
    }

    pub fn covers(&self, property: &str, cause: &str) -> bool {
        self.property == property && self.cause.is_none_or(|only| only == cause)
    }
}

impl Grammar for Allowance {
    fn parse(text: &str) -> Result<Self, String> {
        Self::among(&Vec::from_iter(names::<Property>()), text)
            .map_err(|Unknown { word, help, .. }| format!("unknown value {}\n{help}", quote(&word)))
    }
}
