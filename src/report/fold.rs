//! A log cut down to a screen: a thousand ranks mostly print the same thing a thousand times.

use std::collections::HashMap;

use rankfall_stacks::{Log, LogLine};

use crate::text::{count, thousands};

/// A shorter log is left as it is.
const SHORT: usize = 12;
const MOST_ROWS: usize = 24;
/// Of single lines that are alike: the first few show who failed after whom.
const MOST_ALIKE: usize = 3;

pub enum Row<'a> {
    Printed(&'a str),
    /// What was left out here.
    Note(String),
}

/// Blocks that differ only in their numbers.
struct Kind {
    seen: usize,
    shown: usize,
    /// The place of the last block that is shown.
    last: usize,
}

pub fn whole(log: &Log) -> Vec<Row<'_>> {
    let mut rows: Vec<Row> = printed(&log.lines).collect();
    if log.omitted > 0 {
        rows.insert(rows.len().min(Log::MOST_LINES / 2), Row::Note(only_counted(log)));
    }
    rows
}

pub fn folded(log: &Log) -> Vec<Row<'_>> {
    let mut rows = if log.lines.len() <= SHORT { whole(log) } else { without_repeats(log) };
    // Banners bring blank lines, which mean nothing at the edges of what is left.
    rows.dedup_by(|next, kept| next.is_blank() && kept.is_blank());
    rows.pop_if(|last| last.is_blank());
    if rows.first().is_some_and(Row::is_blank) {
        rows.remove(0);
    }
    if rows.len() > MOST_ROWS {
        let middle = MOST_ROWS * 2 / 3..rows.len() - (MOST_ROWS / 3 - 1);
        rows.splice(middle, [Row::Note("more lines of other kinds".into())]);
    }
    rows
}

impl Row<'_> {
    fn is_blank(&self) -> bool {
        matches!(self, Self::Printed(text) if text.trim().is_empty())
    }
}

fn without_repeats(log: &Log) -> Vec<Row<'_>> {
    let mut kinds: Vec<Kind> = Vec::new();
    let mut by_shape = HashMap::new();
    let mut shown: Vec<(&[LogLine], usize)> = Vec::new();
    for block in log.lines.chunk_by(|a, b| a.block == b.block) {
        let index = *by_shape.entry(shape(block)).or_insert_with(|| {
            kinds.push(Kind { seen: 0, shown: 0, last: 0 });
            kinds.len() - 1
        });
        let kind = &mut kinds[index];
        kind.seen += 1;
        if kind.seen <= if block.len() == 1 { MOST_ALIKE } else { 1 } {
            (kind.shown, kind.last) = (kind.seen, shown.len());
            shown.push((block, index));
        }
    }
    let mut rows = Vec::new();
    for (place, &(block, index)) in shown.iter().enumerate() {
        rows.extend(printed(block));
        let kind = &kinds[index];
        if kind.last == place && kind.seen > kind.shown {
            rows.pop_if(|last| last.is_blank());
            let more = thousands((kind.seen - kind.shown) as u64);
            rows.push(Row::Note(format!(
                "{more} more like {}",
                if block.len() == 1 { "this" } else { "these lines" }
            )));
        }
    }
    rows.extend((log.omitted > 0).then(|| Row::Note(only_counted(log))));
    rows
}

fn printed(lines: &[LogLine]) -> impl Iterator<Item = Row<'_>> {
    lines.iter().map(|line| Row::Printed(&line.text))
}

fn only_counted(log: &Log) -> String {
    format!("{} from the middle of the log, counted but not kept", count(log.omitted, "line"))
}

/// The words that hold no digit. Ranks, pids, hosts, times and addresses all hold one.
fn shape(block: &[LogLine]) -> Vec<&str> {
    let words = block.iter().flat_map(|line| line.text.split(|c: char| !c.is_alphanumeric()));
    words.filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit())).collect()
}
