//! Weighing a log's signs against what each cause printed in the simulator.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::CauseKind;

use super::evidence::Evidence;
use super::lexicon::{Likeness, Role, Sign};
use super::lines;
use super::stack::family;
use super::study::{Sample, Study};

/// A cause is listed if it scores this share of the best.
const WORTH_LISTING: f64 = 0.55;
/// What the first, second and later of an event's usual causes gain, as a share of the sign's weight.
const USUAL: [f64; 4] = [0.24, 0.16, 0.10, 0.06];
/// What is left of a score when the cause's nearest run printed an error that the log lacks.
const LACKS_AN_ERROR: f64 = 0.85;

pub struct Ranked<'a> {
    pub cause: CauseKind,
    /// The log's signs that it prints.
    pub matched: BTreeMap<Sign, Likeness>,
    /// Its run that is most like the log.
    pub sample: &'a Sample,
    /// Whether that run has an error that the log lacks.
    pub prints_more: bool,
    score: f64,
}

struct Scales<'a> {
    study: &'a Study,
    weights: BTreeMap<Sign, f64>,
    /// The least likeness that counts: a remote one only for a sign that has no better.
    least: BTreeMap<Sign, Option<Likeness>>,
    /// The releases that may have printed the log.
    stacks: &'a [&'a str],
    words: BTreeSet<Vec<u8>>,
}

/// Best first.
pub fn rank<'a>(study: &'a Study, evidence: &Evidence, stacks: &'a [&'a str]) -> Vec<Ranked<'a>> {
    let quotes = evidence.signs.values().flatten().map(|quote| &quote.text);
    let least = |&sign: &Sign| {
        let simulated = study.samples.iter().flat_map(|sample| &sample.signs);
        let best = simulated.filter_map(|&simulated| study.lexicon.likeness(sign, simulated)).max();
        (sign, Some(best.map_or(Likeness::Akin, |best| best.min(Likeness::Akin))))
    };
    let least = evidence.signs.keys().map(least).collect();
    let scales = Scales { study, weights: weights(study, evidence), least, stacks, words: words(quotes) };
    let role = |sign: &Sign| study.lexicon.event(*sign).role;
    let says = |wanted| scales.weights.keys().any(|sign| role(sign) == wanted);
    // The launcher's echo of a failure that is not understood must not pass for a failure of its own.
    let weakest = match () {
        () if says(Role::Foreign) => Role::Error,
        () if says(Role::Error) || says(Role::Effect) => Role::Effect,
        () if says(Role::Vague) => Role::Vague,
        () => Role::Echo,
    };
    let mut ranked: Vec<_> = scales
        .matches()
        .into_iter()
        .filter(|(_, matched)| matched.keys().any(|sign| role(sign) <= weakest && scales.weights[sign] > 0.0))
        .filter_map(|(cause, matched)| scales.weigh(cause, matched))
        .filter(|ranked| weakest != Role::Echo || scales.lacking(ranked.sample, Role::Vague) == 0)
        .collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    let best = ranked.first().map_or(0.0, |best| best.score);
    ranked.retain(|ranked| ranked.score >= best * WORTH_LISTING);
    ranked
}

/// An event weighs by its role, and less when another of that role came before it. Its signs share the weight.
fn weights(study: &Study, evidence: &Evidence) -> BTreeMap<Sign, f64> {
    let mut signs: Vec<_> = evidence.signs.iter().map(|(&sign, quotes)| (quotes[0].line, sign)).collect();
    signs.sort();
    let role = |sign| study.lexicon.event(sign).role;
    let is_all_vague = signs.iter().all(|&(_, sign)| role(sign) >= Role::Vague);
    let weigh = |&(_, sign): &(u64, Sign)| {
        let first = signs.iter().find(|&&(_, other)| role(other) == role(sign));
        let is_first = first.is_some_and(|(_, first)| first.event == sign.event);
        let weight = match role(sign) {
            Role::Error => 1.0,
            Role::Effect => 0.35,
            Role::Vague if is_all_vague && !study.lexicon.event(sign).usually.is_empty() => 0.2,
            Role::Echo => 0.08,
            Role::Foreign | Role::Vague | Role::Chatter => 0.0,
        };
        let sharers = signs.iter().filter(|(_, other)| other.event == sign.event).count();
        (sign, weight * if is_first { 1.0 } else { 0.6 } / sharers as f64)
    };
    signs.iter().map(weigh).collect()
}

fn worth(likeness: Likeness) -> f64 {
    match likeness {
        Likeness::Same => 1.0,
        Likeness::Near => 0.9,
        Likeness::Akin => 0.75,
        Likeness::Remote => 0.5,
    }
}

fn words<'t>(texts: impl Iterator<Item = &'t String>) -> BTreeSet<Vec<u8>> {
    let (mut words, mut cleaned) = (BTreeSet::new(), Vec::new());
    for text in texts {
        lines::clean(text.as_bytes(), &mut cleaned);
        words.extend(lines::words(&cleaned).map(<[u8]>::to_vec));
    }
    words
}

impl<'a> Scales<'a> {
    fn likeness(&self, sign: Sign, sample: &Sample) -> Option<Likeness> {
        sample.signs.iter().filter_map(|&simulated| self.study.lexicon.likeness(sign, simulated)).max()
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

    /// How many signs of this role or a stronger one the sample has and the log lacks.
    fn lacking(&self, sample: &Sample, weakest: Role) -> usize {
        let lexicon = &self.study.lexicon;
        let is_in_log = |simulated| {
            self.weights.keys().any(|&real| lexicon.likeness(real, simulated) >= self.least[&real])
        };
        sample.signs.iter().filter(|&&sign| lexicon.event(sign).role <= weakest && !is_in_log(sign)).count()
    }

    fn weigh(&self, cause: CauseKind, matched: BTreeMap<Sign, Likeness>) -> Option<Ranked<'a>> {
        let sample = self.nearest(cause)?;
        let gain = |(&sign, &likeness): (&Sign, &Likeness)| {
            let place = self.study.lexicon.event(sign).usually.iter().position(|&usual| usual == cause);
            self.weights[&sign]
                * worth(likeness)
                * (1.0 + place.map_or(0.0, |place| USUAL[place.min(USUAL.len() - 1)]))
        };
        let prints_more = self.lacking(sample, Role::Error) > 0;
        let left = if prints_more { LACKS_AN_ERROR } else { 1.0 };
        Some(Ranked {
            cause,
            score: matched.iter().map(gain).sum::<f64>() * left,
            matched,
            sample,
            prints_more,
        })
    }

    /// For a log of echoes alone, a run of echoes alone. Then that which prints most of the log and least else,
    /// then that on the log's stack, then that in its words.
    fn nearest(&self, cause: CauseKind) -> Option<&'a Sample> {
        let has_echo = self.weights.keys().any(|&sign| self.study.lexicon.event(sign).role == Role::Echo);
        let is_all_echo = self.weights.keys().all(|&sign| self.study.lexicon.event(sign).role >= Role::Echo);
        let fit = |sample: &Sample| {
            let printed = self
                .weights
                .iter()
                .filter_map(|(&sign, weight)| Some(weight * worth(self.likeness(sign, sample)?)));
            let stack = sample.setup.stack.as_str();
            (
                !is_all_echo || self.lacking(sample, Role::Vague) == 0,
                (printed.sum::<f64>() * 1e4) as u64,
                self.lacking(sample, Role::Error) == 0,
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
