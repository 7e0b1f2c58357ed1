//! Finding many patterns in a line in one pass.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem::Finder;

/// Text in which `*` is any text. It is matched against a [cleaned](super::lines::clean) line, and
/// starts and ends at the edge of a word unless a `*` stands there.
pub struct Pattern {
    pieces: Vec<Finder<'static>>,
    starts_word: bool,
    ends_word: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let text = text.to_ascii_lowercase();
        let pieces = text.split('*').filter(|piece| !piece.is_empty());
        Self {
            pieces: pieces.map(|piece| Finder::new(piece).into_owned()).collect(),
            starts_word: text.starts_with(|c: char| c.is_ascii_alphanumeric()),
            ends_word: text.ends_with(|c: char| c.is_ascii_alphanumeric()),
        }
    }

    fn longest_piece(&self) -> &[u8] {
        self.pieces.iter().map(Finder::needle).max_by_key(|piece| piece.len()).unwrap_or_default()
    }

    fn is_in(&self, line: &[u8]) -> bool {
        let mut from = 0;
        self.pieces.iter().enumerate().all(|(index, piece)| {
            let length = piece.needle().len();
            // A digit may come before a word, since some libraries print a pid with no space after it.
            let starts_well = |start: usize| {
                index > 0 || !self.starts_word || start == 0 || !line[start - 1].is_ascii_alphabetic()
            };
            let ends_well = |end: usize| {
                index + 1 < self.pieces.len()
                    || !self.ends_word
                    || !line.get(end).is_some_and(u8::is_ascii_alphanumeric)
            };
            let mut starts = piece.find_iter(&line[from..]).map(|start| start + from);
            let found = starts.find(|&start| starts_well(start) && ends_well(start + length));
            found.inspect(|start| from = start + length).is_some()
        })
    }
}

/// `a{b,c}` as `ab` and `ac`. Braces do not nest.
pub fn spellings(text: &str) -> Vec<String> {
    let braces = text.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
    let Some((head, (choices, tail))) = braces else { return vec![text.into()] };
    choices.split(',').flat_map(|choice| spellings(&format!("{head}{choice}{tail}"))).collect()
}

/// Patterns, each with what it means.
pub struct Index<T> {
    entries: Vec<(Pattern, T)>,
    longest_pieces: AhoCorasick,
}

impl<T: Copy> Index<T> {
    pub fn new(entries: Vec<(Pattern, T)>) -> Self {
        let longest_pieces = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::DFA))
            .build(entries.iter().map(|(pattern, _)| pattern.longest_piece()))
            .expect("the patterns are few and short");
        Self { entries, longest_pieces }
    }

    /// What the patterns in a line mean, in no order and perhaps more than once.
    pub fn find<'a>(&'a self, line: &'a [u8]) -> impl Iterator<Item = T> + 'a {
        let hits = self.longest_pieces.find_overlapping_iter(line);
        hits.map(|hit| &self.entries[hit.pattern().as_usize()])
            .filter(|(pattern, _)| pattern.is_in(line))
            .map(|&(_, meaning)| meaning)
    }
}
