//! What MPI left open in one run, and how else each question could have been answered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::spec::Tag;
use rankfall_models::{Answer, Budget, Choice, CommId, CutShort, Envelope, Observation, Question, Rank};

use super::Case;
use crate::Report;
use crate::scenario::question_id;

/// Of more questions of order, and of more sends, the first half of so many and an even spread of the rest.
const MOST_DECISIONS: usize = 2_048;
const MOST_ALTERNATIVES: usize = 32;

pub struct Decision {
    pub question: Question,
    pub made: Choice,
    /// The likeliest to matter come first.
    pub alternatives: Vec<Answer>,
    /// Whether a receive that names the first alternative's sender needs one of its messages.
    pub is_contested: bool,
}

/// In the order in which they were made.
pub struct Decisions {
    /// Of wildcards and of `MPI_Waitany`.
    pub of_order: Vec<Decision>,
    pub of_buffering: Vec<Decision>,
    /// Whether no question of order was left out, nor any answer.
    pub is_whole: bool,
}

impl Decisions {
    /// Those that have an alternative, and that the case's own choices do not name.
    pub fn of(case: &Case, budget: Budget) -> Result<Self, CutShort> {
        let (mut all, _) = Self::all(case, budget)?;
        let given: BTreeSet<_> = case.choices.made.iter().map(question_id).collect();
        let is_open = |it: &Decision| !it.alternatives.is_empty() && !given.contains(&question_id(&it.made));
        [&mut all.of_order, &mut all.of_buffering]
            .into_iter()
            .for_each(|decisions| decisions.retain(is_open));
        Ok(all)
    }

    pub fn all(case: &Case, budget: Budget) -> Result<(Self, Report), CutShort> {
        let mut recording = Recording::default();
        let report = case.record(budget, Some(&mut |_, observation| recording.take(observation)))?;
        let mut senders: BTreeMap<Pattern, Vec<(Rank, Traffic)>> = BTreeMap::new();
        for ((pattern, sender), traffic) in recording.traffic {
            senders.entry(pattern).or_default().push((sender, traffic));
        }
        for senders in senders.values_mut() {
            senders.sort_by_key(|(_, traffic)| Reverse((traffic.named_until, traffic.unmatched_until())));
        }
        let decided =
            |sample: Sample| Vec::from_iter(sample.kept.into_iter().map(|asked| asked.decision(&senders)));
        let (is_sample, of_order) = (recording.of_order.gap > 0, decided(recording.of_order));
        let is_whole = !is_sample && of_order.iter().all(|it| it.alternatives.len() < MOST_ALTERNATIVES);
        Ok((Self { of_order, of_buffering: decided(recording.of_buffering), is_whole }, report))
    }
}

impl Decision {
    pub fn answered(&self, answer: Answer) -> Choice {
        Choice { answer, ..self.made }
    }
}

/// What a wildcard accepts: its own rank, a communicator, and a tag that may be [`Tag::ANY`].
type Pattern = (Rank, CommId, Tag);

/// One sender's messages that fit one pattern. Moments are counted in questions.
#[derive(Clone, Copy, Default)]
struct Traffic {
    sent: u64,
    matched: u64,
    last_match: u64,
    /// The last match by a receive that named the sender.
    named_until: u64,
}

impl Traffic {
    /// Up to then, one of its messages is still to be matched, though perhaps not yet sent.
    fn unmatched_until(&self) -> u64 {
        if self.sent > self.matched { u64::MAX } else { self.last_match }
    }
}

struct Asked {
    /// How many questions came before it.
    moment: u64,
    question: Question,
    made: Choice,
}

impl Asked {
    fn decision(self, senders: &BTreeMap<Pattern, Vec<(Rank, Traffic)>>) -> Decision {
        let Self { moment, question, made } = self;
        let mut is_contested = false;
        let alternatives: Vec<_> = match (question, made.answer) {
            (Question::Sender(context, tag), _) => {
                let rivals = senders.get(&(made.rank, context.comm(), tag)).into_iter().flatten().filter(
                    |(sender, traffic)| {
                        traffic.unmatched_until() > moment && Answer::Sender(*sender) != made.answer
                    },
                );
                is_contested = rivals.clone().next().is_some_and(|(_, traffic)| traffic.named_until > moment);
                rivals.map(|&(sender, _)| Answer::Sender(sender)).take(MOST_ALTERNATIVES).collect()
            }
            (Question::Request(count), _) => {
                let others = (0..count).rev().map(Answer::Request).filter(|&other| other != made.answer);
                others.take(MOST_ALTERNATIVES).collect()
            }
            (Question::Buffered, answer) => vec![Answer::Buffered(answer == Answer::Buffered(false))],
        };
        Decision { question, made, alternatives, is_contested }
    }
}

#[derive(Default)]
struct Recording {
    questions: u64,
    of_order: Sample,
    of_buffering: Sample,
    traffic: BTreeMap<(Pattern, Rank), Traffic>,
    /// Whether the last observation decided a wildcard.
    follows_wildcard: bool,
}

impl Recording {
    fn take(&mut self, observation: &Observation) {
        let (now, is_named) = (self.questions, !self.follows_wildcard);
        self.follows_wildcard = matches!(observation, Observation::Chose(Question::Sender(..), _));
        match *observation {
            Observation::Chose(question, made) => {
                let sample =
                    if question == Question::Buffered { &mut self.of_buffering } else { &mut self.of_order };
                sample.offer(Asked { moment: now, question, made });
                self.questions += 1;
            }
            Observation::Sent(envelope) => self.update(envelope, |traffic| traffic.sent += 1),
            Observation::Matched { envelope, .. } => self.update(envelope, |traffic| {
                traffic.matched += 1;
                traffic.last_match = now;
                if is_named {
                    traffic.named_until = now;
                }
            }),
            _ => {}
        }
    }

    fn update(&mut self, Envelope { from, to, context, tag, .. }: Envelope, change: impl Fn(&mut Traffic)) {
        if !context.is_collective() {
            for tag in [tag, Tag::ANY] {
                change(self.traffic.entry(((to, context.comm(), tag), from)).or_default());
            }
        }
    }
}

/// Keeps [`MOST_DECISIONS`] of any number.
#[derive(Default)]
struct Sample {
    kept: Vec<Asked>,
    /// So many are passed over between two that are kept.
    gap: u64,
    passed_over: u64,
}

impl Sample {
    fn offer(&mut self, asked: Asked) {
        if self.passed_over < self.gap {
            self.passed_over += 1;
            return;
        }
        self.passed_over = 0;
        self.kept.push(asked);
        if self.kept.len() == MOST_DECISIONS {
            let later = self.kept.split_off(MOST_DECISIONS / 2);
            self.kept.extend(later.into_iter().skip(1).step_by(2));
            self.gap = self.gap * 2 + 1;
        }
    }
}
