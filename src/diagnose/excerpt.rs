//! The lines that a user would paste from a long log: those round each new sign, or else its last.

use std::collections::VecDeque;

const BEFORE: usize = 8;
const AFTER: usize = 12;
const LAST: usize = 25;

/// Of [cleaned](super::lines::clean) lines.
#[derive(Default)]
pub struct Excerpt {
    kept: Vec<Vec<u8>>,
    /// The latest of the lines that follow those.
    recent: VecDeque<Vec<u8>>,
    /// How many of the next lines are kept.
    still_to_keep: usize,
}

impl Excerpt {
    pub fn read(&mut self, line: &[u8], is_new_sign: bool) {
        if is_new_sign {
            let skipped = self.recent.len().saturating_sub(BEFORE);
            self.kept.extend(self.recent.drain(..).skip(skipped));
            self.still_to_keep = 1 + AFTER;
        }
        if self.still_to_keep > 0 {
            self.still_to_keep -= 1;
            self.kept.push(line.to_vec());
        } else {
            // The oldest line's buffer is used again, since a log may have many millions.
            let oldest = (self.recent.len() == LAST).then(|| self.recent.pop_front());
            let mut buffer = oldest.flatten().unwrap_or_default();
            line.clone_into(&mut buffer);
            self.recent.push_back(buffer);
        }
    }

    pub fn lines(&self) -> Vec<&[u8]> {
        let last = self.recent.iter().filter(|_| self.kept.is_empty());
        self.kept.iter().chain(last).map(Vec::as_slice).collect()
    }
}
