//! The ways in which one job's open questions can be answered: one deviation from the clock, or several at random.

use rankfall_models::{Budget, Buffering, Choice, CutShort, Question};

use super::Case;
use super::decisions::{Decision, Decisions};
use super::random::Random;
use super::survey::Survey;
use crate::scenario::question_id;

/// One run answers at most so many neighbouring questions at random.
const WINDOW: usize = 64;
/// And at most so many one after another, each with a look at the run so far.
const MOST_IN_TURN: u64 = 5;

pub struct ChoiceSpace {
    /// The scenario's own comes first.
    bufferings: Vec<Buffering>,
    /// The likeliest to matter come first.
    singles: Vec<(Buffering, Option<Choice>)>,
}

impl ChoiceSpace {
    pub fn new(
        own: &Case,
        survey: &Survey,
        varies_buffering: bool,
        budget: Budget,
    ) -> Result<Self, CutShort> {
        let mut bufferings = vec![own.choices.buffering];
        if varies_buffering && survey.asks_buffering {
            bufferings.extend(
                [Buffering::Zero, Buffering::Infinite].iter().filter(|&&it| it != own.choices.buffering),
            );
        }
        let mut ranked = Vec::new();
        for &buffering in bufferings.iter().filter(|_| survey.asks_order || bufferings.len() > 1) {
            let is_own = buffering == own.choices.buffering;
            let decisions = match Decisions::of(&own.with_buffering(buffering), budget) {
                Ok(decisions) => decisions,
                Err(cause) if is_own => return Err(cause),
                // The search makes that run too, and reports it.
                Err(_) => continue,
            };
            // A send that differs alone matters only where something depends on the order.
            let sends =
                decisions.of_buffering.iter().filter(|_| is_own && bufferings.len() > 1 && survey.asks_order);
            // Every question gets its first alternative before any gets its second.
            for (first_round, decision) in
                decisions.of_order.iter().map(|it| (0, it)).chain(sends.map(|it| (1, it)))
            {
                for (round, &answer) in (first_round..).zip(&decision.alternatives) {
                    ranked.push((
                        (round, !decision.is_contested),
                        (buffering, Some(decision.answered(answer))),
                    ));
                }
            }
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        let whole = bufferings[1..].iter().map(|&buffering| (buffering, None));
        Ok(Self { singles: whole.chain(ranked.into_iter().map(|(_, single)| single)).collect(), bufferings })
    }

    /// With nothing to vary.
    pub fn closed(own: &Case) -> Self {
        Self { bufferings: vec![own.choices.buffering], singles: Vec::new() }
    }

    /// How many single deviations there are. With none, nothing is open.
    pub fn singles(&self) -> u64 {
        self.singles.len() as u64
    }

    pub fn single(&self, own: &Case, number: u64) -> Option<Case> {
        let &(buffering, choice) = self.singles.get(usize::try_from(number).ok()?)?;
        let mut case = own.with_buffering(buffering);
        case.choices.made.extend(choice);
        Some(case)
    }

    /// Adds several deviations to a case. It runs the job, to see which questions its seed and faults bring up.
    pub fn combination(&self, case: &Case, random: &mut Random, budget: Budget) -> Result<Case, CutShort> {
        let mut case = case.with_buffering(*random.pick(&self.bufferings));
        let varies_sends = self.bufferings.len() > 1 && random.one_in(2);
        let open = |case: &Case| {
            let Decisions { mut of_order, of_buffering, .. } = Decisions::of(case, budget)?;
            of_order.extend(of_buffering.into_iter().filter(|_| varies_sends));
            Ok(of_order)
        };
        let at_once = match random.below(4) {
            0 => shuffled,
            1 => redrawn,
            _ => {
                let given = case.choices.made.len();
                for _ in 0..random.between(1, MOST_IN_TURN) {
                    let next = deviation(open(&case)?, &case.choices.made[given..], random);
                    let Some(next) = next else { break };
                    case.choices.made.push(next);
                }
                return Ok(case);
            }
        };
        let decisions = open(&case)?;
        let start = random.below(decisions.len().saturating_sub(WINDOW) as u64 + 1) as usize;
        case.choices.made.extend(at_once(&decisions[start..decisions.len().min(start + WINDOW)], random));
        Ok(case)
    }
}

/// One that comes after those of its rank that were already made, since an earlier one would undo them.
fn deviation(mut decisions: Vec<Decision>, made: &[Choice], random: &mut Random) -> Option<Choice> {
    decisions.retain(|decision| {
        let (rank, kind, nth) = question_id(&decision.made);
        made.iter().map(question_id).all(|other| (other.0, other.1) != (rank, kind) || other.2 < nth)
    });
    let decision = (!decisions.is_empty()).then(|| random.pick(&decisions))?;
    Some(decision.answered(*random.pick(&decision.alternatives)))
}

/// Any order of the same answers: each changes places with one that its rank gave to the same question.
fn shuffled(decisions: &[Decision], random: &mut Random) -> Vec<Choice> {
    let mut choices = Vec::new();
    for (place, decision) in decisions.iter().enumerate() {
        let is_alike =
            |other: &Decision| (other.made.rank, other.question) == (decision.made.rank, decision.question);
        if decision.question == Question::Buffered || decisions[..place].iter().any(is_alike) {
            continue;
        }
        let alike: Vec<_> = decisions[place..].iter().filter(|other| is_alike(other)).collect();
        // The last of a round has no alternative, and so is not among the decisions, but its answer is in play.
        let mut answers: Vec<_> = alike.iter().map(|decision| decision.made.answer).collect();
        answers.extend(&alike[alike.len() - 1].alternatives);
        for decision in alike {
            let answer = answers.swap_remove(random.below(answers.len() as u64) as usize);
            choices.push(decision.answered(answer));
        }
    }
    choices
}

/// Each question gets any of its answers, whatever the others get.
fn redrawn(decisions: &[Decision], random: &mut Random) -> Vec<Choice> {
    let redraw = |decision: &Decision| {
        let drawn = random.below(decision.alternatives.len() as u64 + 1);
        Some(decision.answered(*decision.alternatives.get(drawn as usize)?))
    };
    decisions.iter().filter_map(redraw).collect()
}
