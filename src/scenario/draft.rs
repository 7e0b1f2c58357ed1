//! A scenario's text with its overrides applied, on its way to being checked.

use toml_edit::DocumentMut;

use super::Definition;
use super::overrides::{self, Origin, Override, Trail};
use super::problem::{Flaw, Problem};
use super::source::{Source, locate};
use crate::Error;
use crate::text::shell_word;

/// Knows where every key of a changed document came from.
pub struct Draft<'a> {
    scenario: &'a Definition,
    /// The place of the chosen variant in the file's list.
    pub variant: Option<usize>,
    trail: Trail,
}

impl<'a> Draft<'a> {
    /// Applies the variant and then the flags, or those of them that `keep` accepts.
    pub fn new(
        scenario: &'a Definition,
        keep: impl Fn(&Override) -> bool,
    ) -> Result<(Self, DocumentMut), Error> {
        let source = &scenario.source;
        let mut document = source.parse()?.into_mut();
        let find = |name: &str| {
            overrides::find_variant(&document, name)
                .map_err(|problem| from_origin(source, problem, &Origin::Flag(variant_flag(name))))
        };
        let variant = scenario.variant.as_deref().map(find).transpose()?;
        let own = variant.map(|index| overrides::of_variant(&document, index)).unwrap_or_default();
        let program = scenario.program.overrides(&document);
        let changes = own.iter().chain(&program).chain(&scenario.overrides).filter(|change| keep(change));
        let trail = Trail::apply(&mut document, changes)
            .map_err(|(problem, origin)| from_origin(source, problem, &origin))?;
        Ok((Self { scenario, variant, trail }, document))
    }

    /// Traces a problem to the flag or the line that it comes from.
    pub fn explain(&self, mut problem: Problem) -> Error {
        let source = &self.scenario.source;
        problem.key = self.trail.original(&problem.key);
        let document = match source.parse() {
            Ok(document) => document,
            Err(error) => return error,
        };
        let place = locate(document.as_item(), &problem.key, problem.flaw);
        problem.message = format!("{}: {}", problem.key.0, problem.message);
        if let Some(origin) = self.trail.blame(&problem.key, place.exact) {
            drop(document);
            return from_origin(source, problem, origin);
        }
        let error = with_help(source.error(problem.message, place.span), problem.help);
        match self.scenario.flags() {
            flags if flags.is_empty() || problem.flaw == Flaw::Name => error,
            flags => error.help(format!("this is with {}", flags.join(" "))),
        }
    }
}

pub fn variant_flag(name: &str) -> String {
    format!("--variant {}", shell_word(name))
}

fn from_origin(source: &Source, problem: Problem, origin: &Origin) -> Error {
    let error = match origin {
        Origin::Flag(flag) => {
            // The flag mostly spells the key already.
            let keyed = format!("{}: ", problem.key.0);
            let bare = problem.message.strip_prefix(&keyed).filter(|_| flag.contains(&problem.key.0));
            Error::input(format!("{}: {}", crate::text::shorten(flag, 100), bare.unwrap_or(&problem.message)))
        }
        Origin::Variant(key) => {
            let span = source.parse().ok().and_then(|text| locate(text.as_item(), key, problem.flaw).span);
            source.error(problem.message, span)
        }
    };
    with_help(error, problem.help)
}

fn with_help(error: Error, help: Option<String>) -> Error {
    help.into_iter().fold(error, Error::help)
}
