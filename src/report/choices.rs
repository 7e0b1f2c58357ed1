//! What became of the choices that a run was given.

use std::collections::BTreeMap;

use rankfall_models::{Answer, Buffering, Choice, Choices, Observation, Polls};
use serde_json::{Value, json};

use super::Report;
use crate::scenario::{QuestionId, question_id};
use crate::text::ordinal;

/// For each question that a choice names, the answer that it got, if it was ever decided.
#[derive(Default)]
pub struct Answers(BTreeMap<QuestionId, Option<Answer>>);

impl Answers {
    pub fn awaiting(choices: &[Choice]) -> Self {
        Self(choices.iter().map(|choice| (question_id(choice), None)).collect())
    }

    pub fn observe(&mut self, observation: &Observation) {
        if let Observation::Chose(_, made) = observation
            && let Some(answer) = self.0.get_mut(&question_id(made))
        {
            answer.get_or_insert(made.answer);
        }
    }
}

/// A choice, and how its question was in fact answered.
#[derive(Clone, Copy)]
pub struct Answered {
    pub choice: Choice,
    pub answer: Option<Answer>,
}

impl Report {
    pub(crate) fn choices(&self) -> impl Iterator<Item = Answered> {
        let answer = |choice| self.answers.0.get(&question_id(choice)).copied().flatten();
        self.run.choices.made.iter().map(move |choice| Answered { choice: *choice, answer: answer(choice) })
    }
}

impl Answered {
    pub fn granted(choice: Choice) -> Self {
        Self { choice, answer: Some(choice.answer) }
    }

    pub fn is_granted(&self) -> bool {
        self.answer == Some(self.choice.answer)
    }

    /// `Rank 0's 1st receive or probe from any source met rank 2.`
    pub fn sentence(&self) -> String {
        let Choice { rank, nth, answer: wished } = self.choice;
        let (call, wish) = match wished {
            Answer::Sender(sender) => ("receive or probe from any source", format!("meet rank {sender}")),
            Answer::Request(index) => ("MPI_Waitany", format!("give request {index}")),
            Answer::Buffered(true) => ("standard send", "be buffered".into()),
            Answer::Buffered(false) => ("standard send", "wait for its receive".into()),
        };
        let fact = match self.answer {
            Some(Answer::Sender(sender)) => format!("met rank {sender}"),
            Some(Answer::Request(index)) => format!("gave request {index}"),
            Some(Answer::Buffered(true)) => "was buffered".into(),
            Some(Answer::Buffered(false)) => "waited for its receive".into(),
            None => "the run never got that far".into(),
        };
        let subject = format!("Rank {rank}'s {} {call}", ordinal(nth));
        if self.is_granted() {
            format!("{subject} {fact}.")
        } else {
            format!("{subject} was to {wish}, but {fact}.")
        }
    }

    pub fn json(&self) -> Value {
        let (rank, key, nth) = question_id(&self.choice);
        let answer = match self.choice.answer {
            Answer::Sender(sender) => json!(sender.0),
            Answer::Request(index) => json!(index),
            Answer::Buffered(is_buffered) => json!(is_buffered),
        };
        json!({ "rank": rank.0, "nth": nth, key: answer, "granted": self.is_granted(), "text": self.sentence() })
    }
}

/// Of the choices for a whole run. The stack's own ways need no word.
pub fn general_sentences(choices: &Choices) -> impl Iterator<Item = String> + use<> {
    let buffering = match choices.buffering {
        Buffering::Stack => None,
        Buffering::Zero => Some("Sends were not buffered: each waited for its receive."),
        Buffering::Infinite => Some("Sends were buffered, whatever their size."),
    };
    let collectives =
        choices.manner.synchronizes.then_some("No rank left a collective before all had entered it.");
    let polls = choices.manner.polls.map(|polls| match polls {
        Polls::Late => "Each test or probe found nothing the first time, as MPI allows.",
        Polls::Early => "Each test or probe found what was about to come.",
    });
    let slow = choices
        .manner
        .slow
        .map(|(rank, by)| format!("Rank {rank} fell {by} behind before each of its first calls."));
    [buffering, collectives, polls].into_iter().flatten().map(String::from).chain(slow)
}
