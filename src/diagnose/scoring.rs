//! Weighing a log's signs against what each cause printed in the simulator.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::CauseKind;

use super::evidence::Evidence;
use super::lexicon::{Event, Likeness, Role, Sign};
use super::lines;
use super::stack::family;
use super::study::{Sample, Study};
use super::weights::{self, Weight};

/// A cause is listed if it scores this share of the best.
const WORTH_LISTING: f64 = 0.5;
/// What the first, second and later of an event's usual causes gain, as a share of the sign's weight.
const USUAL: [f64; 4] = [0.48, 0.32, 0.2, 0.12];
/// What is left of a score when the cause's nearest run printed an error that the log lacks.
const LACKS_AN_ERROR: f64 = 0.93;

pub struct Scored<'a> {
    pub cause: CauseKind,
    /// The log's signs that it prints.
    pub matched: BTreeMap<Sign, Likeness>,
    /// Its run that is most like the log.
    pub sample: &'a Sample,
    /// Whether that run has an error, or an effect that is typical of the cause, which the log lacks.
    pub prints_more: bool,
    /// Whether a line names the cause, and so says nothing of what else its scenario would print.
    is_meant: bool,
    /// By the signs, until [ranking](super::ranking) adds the votes.
    pub score: f64,
}

pub struct Scorer<'a> {
    study: &'a Study,
    evidence: &'a Evidence,
    weights: BTreeMap<Sign, Weight>,
    /// The least likeness that counts: a remote one only for a sign that has no better.
    least: BTreeMap<Sign, Option<Likeness>>,
    /// See [`assumed_causes`].
    assumed: BTreeMap<Sign, Vec<CauseKind>>,
    /// The releases that may have printed the log.
    stacks: &'a [&'a str],
    words: BTreeSet<Vec<u8>>,
}

fn worth(likeness: Likeness) -> f64 {
    match likeness {
        Likeness::Same => 1.0,
        Likeness::Near => 0.9,
        Likeness::Akin => 0.75,
        Likeness::Remote => 0.5,
    }
}

fn printed_likeness(study: &Study, sign: Sign, sample: &Sample) -> Option<Likeness> {
    sample.signs.keys().filter_map(|&simulated| study.lexicon.likeness(sign, simulated)).max()
}

/// The causes that a sign tells of whatever their runs print: that which it names, and its usual ones. The runs of a
/// cause that prints its event know better whether its error goes with that.
fn assumed_causes(study: &Study, sign: Sign) -> Vec<CauseKind> {
    let event = study.lexicon.event(sign);
    let prints_event = |cause| {
        let samples = study.samples.iter().filter(|sample| sample.cause == cause);
        samples.flat_map(|sample| sample.signs.keys()).any(|simulated| simulated.event == sign.event)
    };
    let usual = event.usually.iter().copied().filter(|&cause| sign.error.is_none() || !prints_event(cause));
    usual.chain(event.means).collect()
}

fn words<'t>(texts: impl Iterator<Item = &'t String>) -> BTreeSet<Vec<u8>> {
    texts.flat_map(|text| Vec::from_iter(lines::words(&lines::cleaned(text)).map(<[u8]>::to_vec))).collect()
}

impl<'a> Scorer<'a> {
    pub fn new(study: &'a Study, evidence: &'a Evidence, stacks: &'a [&'a str]) -> Self {
        let least = |&sign: &Sign| {
            let best = study.samples.iter().filter_map(|sample| printed_likeness(study, sign, sample)).max();
            (sign, Some(best.map_or(Likeness::Akin, |best| best.min(Likeness::Akin))))
        };
        Self {
            study,
            evidence,
            weights: weights::of(&study.lexicon, evidence),
            least: evidence.signs.keys().map(least).collect(),
            assumed: evidence.signs.keys().map(|&sign| (sign, assumed_causes(study, sign))).collect(),
            stacks,
            words: words(evidence.signs.values().flatten().map(|quote| &quote.text)),
        }
    }

    /// The causes that print the signs, scored from 1 down.
    pub fn scores(&self) -> Vec<Scored<'a>> {
        let lexicon = &self.study.lexicon;
        let weakest = weights::weakest_role(lexicon, self.evidence);
        let counts = |sign: &Sign| lexicon.event(*sign).role <= weakest && self.weights[sign].share > 0.0;
        let mut scored: Vec<_> = self
            .matches()
            .into_iter()
            .filter(|(_, matched)| matched.keys().any(counts))
            .filter_map(|(cause, matched)| self.weigh(cause, matched))
            .filter(|it| weakest != Role::Echo || it.is_meant || self.lacking(it.sample, Role::Vague) == 0)
            .collect();
        let best = scored.iter().map(|it| it.score).fold(0.0, f64::max);
        scored.iter_mut().for_each(|it| it.score /= best);
        scored.retain(|it| it.score >= WORTH_LISTING);
        scored
    }

    /// A cause that prints none of them, with its nearest run.
    pub fn unmatched(&self, cause: CauseKind, score: f64) -> Option<Scored<'a>> {
        Some(Scored { score, ..self.weigh(cause, BTreeMap::new())? })
    }

    fn likeness(&self, sign: Sign, sample: &Sample) -> Option<Likeness> {
        let assumed = self.assumed[&sign].contains(&sample.cause).then_some(Likeness::Same);
        assumed.or_else(|| printed_likeness(self.study, sign, sample))
    }

    fn matches(&self) -> BTreeMap<CauseKind, BTreeMap<Sign, Likeness>> {
        let mut matches: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (&sign, &least) in &self.least {
            let alike = self
                .study
                .samples
                .iter()
                .filter_map(|sample| Some((self.likeness(sign, sample)?, sample.cause)));
            for (likeness, cause) in alike.filter(|&(likeness, _)| Some(likeness) >= least) {
                let best = matches.entry(cause).or_default().entry(sign).or_insert(likeness);
                *best = likeness.max(*best);
            }
        }
        matches
    }

    /// The events of the signs that the sample has and the log lacks.
    fn lacked(&self, sample: &Sample) -> impl Iterator<Item = &Event> {
        let lexicon = &self.study.lexicon;
        let is_in_log = |simulated| {
            self.weights.keys().any(|&real| lexicon.likeness(real, simulated) >= self.least[&real])
        };
        sample.signs.keys().filter(move |&&sign| !is_in_log(sign)).map(|&sign| lexicon.event(sign))
    }

    /// How many of those have this role or a stronger one.
    fn lacking(&self, sample: &Sample, weakest: Role) -> usize {
        self.lacked(sample).filter(|event| event.role <= weakest).count()
    }

    /// How many of the log's telling signs the sample prints word for word.
    fn verbatim(&self, sample: &Sample) -> usize {
        let telling = self
            .evidence
            .signs
            .iter()
            .filter(|(sign, _)| self.study.lexicon.event(**sign).role < Role::Vague);
        telling.filter(|(sign, quotes)| quotes.iter().any(|quote| sample.prints(**sign, &quote.text))).count()
    }

    fn weigh(&self, cause: CauseKind, matched: BTreeMap<Sign, Likeness>) -> Option<Scored<'a>> {
        let sample = self.nearest(cause)?;
        let gain = |(&sign, &likeness): (&Sign, &Likeness)| {
            let place = self.study.lexicon.event(sign).usually.iter().position(|&usual| usual == cause);
            let Weight { share, leads } = self.weights[&sign];
            let usual = place.filter(|_| leads).map_or(0.0, |place| USUAL[place.min(USUAL.len() - 1)]);
            share * worth(likeness) * (1.0 + usual)
        };
        let is_typical = |event: &Event| event.role == Role::Effect && event.usually.first() == Some(&cause);
        let prints_more = self.lacked(sample).any(|event| event.role == Role::Error || is_typical(event));
        let is_meant = matched.keys().any(|&sign| self.study.lexicon.event(sign).means == Some(cause));
        let left = if prints_more && !is_meant { LACKS_AN_ERROR } else { 1.0 };
        Some(Scored {
            cause,
            score: matched.iter().map(gain).sum::<f64>() * left,
            matched,
            sample,
            prints_more,
            is_meant,
        })
    }

    /// For a log of echoes alone, a run of echoes alone. Then that which prints most of the log and least else,
    /// then that which has its very lines, then that on the log's stack, then that in its words.
    fn nearest(&self, cause: CauseKind) -> Option<&'a Sample> {
        let has_echo = self.weights.keys().any(|&sign| self.study.lexicon.event(sign).role == Role::Echo);
        let is_all_echo = self.weights.keys().all(|&sign| self.study.lexicon.event(sign).role >= Role::Echo);
        let fit = |sample: &Sample| {
            let printed = self.weights.iter().filter_map(|(&sign, weight)| {
                Some(weight.share * worth(printed_likeness(self.study, sign, sample)?))
            });
            let stack = sample.setup.stack.as_str();
            (
                !is_all_echo || !sample.signs.is_empty() && self.lacking(sample, Role::Vague) == 0,
                (printed.sum::<f64>() * 1e4) as u64,
                self.lacking(sample, Role::Error) == 0,
                self.verbatim(sample),
                self.stacks.iter().any(|other| family(other) == family(stack)),
                std::cmp::Reverse(self.lacking(sample, if has_echo { Role::Echo } else { Role::Effect })),
                self.stacks.contains(&stack),
            )
        };
        let samples: Vec<_> = self
            .study
            .samples
            .iter()
            .filter(|sample| sample.cause == cause)
            .map(|sample| (fit(sample), sample))
            .collect();
        let best = samples.iter().map(|&(fit, _)| fit).max()?;
        let fittest = samples.into_iter().filter(|&(fit, _)| fit == best).map(|(_, sample)| sample);
        fittest.min_by_key(|sample| {
            std::cmp::Reverse(words(sample.blocks.iter().flatten()).intersection(&self.words).count())
        })
    }
}
