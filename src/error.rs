//! The one error type, and how it is shown.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use rankfall_models::CutShort;

use crate::text::{escape, shorten};

/// Why a scenario could not be read or run. It displays as the command would print it.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    excerpt: Option<Box<Excerpt>>,
    help: Vec<String>,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, a key or a value is wrong, missing or past a limit.
    Input,
    /// A run needed more events or memory than it was allowed.
    Budget,
}

/// One line of a file, with a part of it marked.
#[derive(Clone)]
struct Excerpt {
    file: String,
    number: usize,
    line: String,
    marked: Range<usize>,
}

impl Error {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = escape(&shorten(&message.to_string(), 500)).into();
        Self { kind, message, excerpt: None, help: Vec::new() }
    }

    pub(crate) fn help(mut self, help: impl AsRef<str>) -> Self {
        self.help.push(escape(help.as_ref()).into());
        self
    }

    /// Shows the line of `text` on which `span` starts.
    pub(crate) fn showing(mut self, file: &str, text: &str, span: Range<usize>) -> Self {
        self.excerpt = Some(Box::new(Excerpt::new(file, text, span)));
        self
    }

    /// The error in one line, without its excerpt and help.
    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// With colours, for a stream that drops them when it is not a terminal.
    pub(crate) fn styled(&self) -> String {
        self.render(Renderer::styled())
    }

    fn render(&self, renderer: Renderer) -> String {
        let snippet = self.excerpt.as_ref().map(|excerpt| {
            Snippet::source(&excerpt.line)
                .path(&excerpt.file)
                .line_start(excerpt.number)
                .annotation(AnnotationKind::Primary.span(excerpt.marked.clone()))
        });
        let group = Group::with_title(Level::ERROR.primary_title(self.message()))
            .elements(snippet)
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        renderer.render(&[group])
    }
}

impl Excerpt {
    fn new(file: &str, text: &str, span: Range<usize>) -> Self {
        /// Characters kept on each side of the mark, and in it: a line may be megabytes long.
        const REACH: usize = 200;
        let start = text.floor_char_boundary(span.start.min(text.trim_end().len()));
        let before = text[..start].rsplit('\n').next().unwrap_or_default();
        let rest = text[start..].lines().next().unwrap_or_default();
        let (marked, after) = rest.split_at(rest.floor_char_boundary(span.len()));
        let before = &before[before.floor_char_boundary(before.len().saturating_sub(REACH))..];
        let [before, marked, after] =
            [before, marked, after].map(|part| escape(&shorten(part, REACH).replace('\t', " ")).into_owned());
        Self {
            file: escape(file).into(),
            number: text[..start].matches('\n').count() + 1,
            marked: before.len()..before.len() + marked.len(),
            line: before + &marked + &after,
        }
    }
}

pub(crate) fn cut_short(cause: CutShort) -> Error {
    let kind = if matches!(cause, CutShort::Program(_)) { ErrorKind::Input } else { ErrorKind::Budget };
    Error::new(kind, why_cut_short(cause))
}

pub(crate) fn why_cut_short(cause: CutShort) -> String {
    match cause {
        CutShort::Program(why) => why,
        CutShort::Events { limit, time } => {
            format!("the run passed --max-events ({limit}) at {time} of simulated time")
        }
        CutShort::Memory { needed, limit } => {
            format!("the run needs about {needed}, which is past --max-memory ({limit})")
        }
        CutShort::Allocation { needed } => {
            format!(
                "the run needs about {needed}, which this process cannot get; lower --max-memory to match"
            )
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Renderer::plain()))
    }
}

/// As [`Display`](fmt::Display), so that `unwrap` in a test shows the line at fault.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Error {}
