//! A scenario's text, and where in it each key stands.

use std::borrow::Cow;
use std::ops::Range;

use toml_edit::{Document, Item};
use toml_parser::lexer::TokenKind;

use super::path::{Part, child};
use super::problem::{Flaw, Key};
use crate::Error;

#[derive(Debug)]
pub struct Source {
    /// As a user would name it to the command: a path, or a built-in's name.
    pub name: String,
    pub text: Cow<'static, str>,
}

/// The place of a key, or of the nearest table above it that the text has.
pub struct Place {
    pub span: Option<Range<usize>>,
    pub exact: bool,
}

impl Source {
    pub fn parse(&self) -> Result<Document<&str>, Error> {
        self.refuse_bulk()?;
        Document::parse(&*self.text).map_err(|error| {
            let message = error.message().lines().collect::<Vec<_>>().join("; ");
            self.error(format!("not valid TOML: {message}"), error.span())
        })
    }

    pub fn error(&self, message: String, span: Option<Range<usize>>) -> Error {
        match span {
            Some(span) => Error::input(message).showing(&self.name, &self.text, span),
            None => Error::input(format!("{}: {message}", self.name)),
        }
    }

    /// A parsed table takes a kilobyte, however few bytes spell it, so the file's size alone bounds nothing.
    fn refuse_bulk(&self) -> Result<(), Error> {
        const MOST_WEIGHT: usize = 4_000_000;
        const TABLE_WEIGHT: usize = 10;
        if self.text.len() * TABLE_WEIGHT <= MOST_WEIGHT {
            return Ok(());
        }
        let mut weight = 0;
        for token in toml_parser::Source::new(&self.text).lex() {
            weight += match token.kind() {
                TokenKind::Dot | TokenKind::LeftCurlyBracket => TABLE_WEIGHT,
                TokenKind::LeftSquareBracket => TABLE_WEIGHT / 2,
                _ => 1,
            };
            if weight > MOST_WEIGHT {
                let message = "too many tables and values: the limit is about 100,000 tables";
                return Err(self
                    .error(message.into(), None)
                    .help("`repeat` and `ranks` make a program short"));
            }
        }
        Ok(())
    }
}

pub fn locate(root: &Item, key: &Key, flaw: Flaw) -> Place {
    let (mut item, mut rest, mut span) = (root, key.0.as_str(), None);
    while let Some((part, tail)) = child(item, rest) {
        let name = match &part {
            Part::Name(name) => item.as_table_like().and_then(|table| table.key(name)?.span()),
            Part::Index(_) => None,
        };
        (item, rest) = (part.of(item), tail);
        span = if flaw == Flaw::Name { name.or(item.span()) } else { item.span().or(name) }.or(span);
    }
    Place { span, exact: rest.is_empty() }
}
