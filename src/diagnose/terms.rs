//! Logs as vectors of their words and pairs of words, the rarer weighing more.

use std::collections::{BTreeSet, HashMap};

use super::lines;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct WordId(usize);

/// A word, or two that follow each other in a line.
type Term = (WordId, Option<WordId>);

/// Sparse, and of length 1 unless it is empty: indices and their values.
pub type Vector = Vec<(usize, f32)>;

#[derive(Default)]
pub struct Terms {
    words: HashMap<Vec<u8>, WordId>,
    indices: HashMap<Term, usize>,
    /// By index.
    rarities: Vec<f32>,
}

impl Terms {
    /// Those of these logs, each a list of [cleaned](lines::clean) lines.
    pub fn of(logs: &[Vec<&[u8]>]) -> Self {
        let mut terms = Self::default();
        for word in logs.iter().flatten().flat_map(|line| words(line)) {
            let next = WordId(terms.words.len());
            terms.words.entry(word.to_vec()).or_insert(next);
        }
        let mut counts = Vec::new();
        for log in logs {
            for term in terms.found_in(log) {
                let index = *terms.indices.entry(term).or_insert(counts.len());
                counts.resize(terms.indices.len(), 0.0);
                counts[index] += 1.0;
            }
        }
        terms.rarities = counts.iter().map(|count| 1.0 + (logs.len() as f32 / count).ln()).collect();
        terms
    }

    pub fn count(&self) -> usize {
        self.rarities.len()
    }

    pub fn vector(&self, log: &[&[u8]]) -> Vector {
        let terms = self.found_in(log);
        let indices = Vec::from_iter(terms.iter().filter_map(|term| self.indices.get(term).copied()));
        let length = indices.iter().map(|&index| self.rarities[index]).sum::<f32>().sqrt();
        indices.into_iter().map(|index| (index, self.rarities[index].sqrt() / length)).collect()
    }

    /// An unknown word is passed over, so that a host's name does not part a pair.
    fn found_in(&self, log: &[&[u8]]) -> BTreeSet<Term> {
        let mut found = BTreeSet::new();
        for line in log {
            let mut last = None;
            for &word in words(line).filter_map(|word| self.words.get(word)) {
                found.extend([(word, None), (word, last.replace(word))]);
            }
        }
        found
    }
}

/// Less any digits at their ends, so that `mlx4` and `mlx5` are one.
fn words(cleaned: &[u8]) -> impl Iterator<Item = &[u8]> {
    let stems =
        lines::runs(cleaned).filter_map(|run| Some(&run[..=run.iter().rposition(u8::is_ascii_alphabetic)?]));
    stems.filter(|stem| stem.len() > 1 && lines::is_word(stem))
}
