//! Wording that every message shares. Text from a user passes through here on its way to a terminal.

use std::borrow::Cow;
use std::fmt::Display;

/// Writes out control characters, so that they cannot move the cursor or reorder the line, and the two more that XML lacks.
pub fn escape(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// At most `most` characters, and `...` for the rest.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// A user's word, for a message.
pub fn quote(word: &str) -> String {
    format!("`{}`", escape(&shorten(word, 60)))
}

/// One argument of a command that a user may paste.
pub fn shell_word(word: &str) -> String {
    let plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=,:@%+".contains(c));
    let word = escape(word);
    if plain { word.into() } else { shlex::try_quote(&word).unwrap_or_default().into() }
}

/// `1,048,576`
pub fn thousands(number: impl Into<u64>) -> String {
    match number.into() {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", thousands(large / 1000), large % 1000),
    }
}

/// `1 rank`, `2,048 ranks`
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

/// `1st`, `12th`, `1,023rd`
pub fn ordinal(number: u64) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) | (_, 0 | 4..) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
    };
    thousands(number) + ending
}

/// `a`, `a or b`, `a, b or c`
pub fn series(items: impl IntoIterator<Item = impl Display>, last_joint: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} {last_joint} {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// What to tell a user whose `word` is none of `known`: the nearest, or else the choices.
pub fn suggest(word: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST_COMPARED: usize = 10_000;
    const MOST_LISTED: usize = 25;
    let known: Vec<_> = known.into_iter().take(MOST_COMPARED).collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    match (nearest(word, &known), known.len()) {
        (Some(nearest), _) => format!("did you mean {}?", quote(nearest)),
        (None, 0) => "there are none to choose from".into(),
        (None, ..=MOST_LISTED) => format!("choose from {}", series(known.into_iter().map(quote), "and")),
        (None, _) => format!("choose from {}, {} and others", quote(known[0]), quote(known[1])),
    }
}

/// The known word that a few slips, or stopping short, would have turned into `word`.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |text: &str| shorten(text.trim(), 60).to_lowercase();
    let word = plain(word);
    let slips = |candidate: &str| {
        let candidate = plain(candidate);
        let slips = strsim::osa_distance(&word, &candidate);
        let within = word.len() >= 3 && candidate.contains(&word);
        (within || slips <= word.len().max(candidate.len()).div_ceil(3)).then_some(slips)
    };
    let near = known.iter().filter_map(|&candidate| Some((slips(candidate)?, candidate)));
    near.min_by_key(|&(slips, _)| slips).map(|(_, candidate)| candidate)
}
