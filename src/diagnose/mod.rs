//! Which simulated causes print a real job's log.
//!
//! Each line is reduced to a sign, which is what failed and how ([`lexicon`]). The fault scenarios are run on
//! every stack and their logs reduced in the same way ([`study`]). Causes score by the signs that they share with
//! the log ([`scoring`]), and get votes from logs in like words whose causes are known ([`precedents`]).
//! [`ranking`] adds the two.

mod advice;
mod evidence;
mod excerpt;
mod lexicon;
mod lines;
mod pattern;
mod precedents;
mod ranking;
mod report;
mod rivals;
mod scoring;
mod stack;
mod study;
mod terms;
#[cfg(test)]
mod tests;
mod weights;
mod wording;

use std::collections::BTreeSet;
use std::io::Read;

use rankfall_models::CauseKind;
use toml_edit::{ArrayOfTables, Table, value};

use self::advice::Advice;
use self::evidence::{Evidence, LONGEST_AFTERWORD, Quote, Reader};
use self::lexicon::{Role, Sign};
use self::precedents::Votes;
use self::rivals::Experiment;
use self::scoring::Scored;
use self::study::Study;
use crate::{Error, Scenario, files};

pub struct Diagnosis {
    lines: u64,
    /// Whether the job outlived its errors.
    went_on: bool,
    /// The releases that fit the log best, all of one library.
    stacks: Vec<&'static str>,
    first_errors: Vec<Quote>,
    /// The launcher's lines about the job's end.
    echoes: Vec<Quote>,
    /// Best first.
    pub candidates: Vec<Candidate>,
    /// Whether no known line says what failed, so that the candidates go by the call in which it did, or by precedents.
    is_guess: bool,
    /// The best candidate and those that the same lines point to, if there are such.
    rivals: Vec<CauseKind>,
    experiments: Vec<Experiment>,
    unexplained: Vec<Quote>,
    unexplained_omitted: u64,
}

pub struct Candidate {
    pub cause: CauseKind,
    /// The log's lines that its replay prints.
    printed: Vec<Quote>,
    /// Those that tell of this cause in other words.
    akin: Vec<Quote>,
    /// Whether it also prints an error that the log lacks.
    prints_more: bool,
    scenario: Scenario,
    seed: u64,
    advice: Advice,
    /// The addresses of reports in like words that are labelled with this cause, the likest first.
    reports: Vec<String>,
    /// Where its scenario was written.
    pub saved_as: Option<String>,
}

/// `name` stands for the log in messages.
pub fn diagnose(log: impl Read, name: &str) -> Result<Diagnosis, Error> {
    Diagnosis::new(&Study::of_built_ins()?, log, name)
}

impl Diagnosis {
    fn new(study: &Study, log: impl Read, name: &str) -> Result<Self, Error> {
        let mut reader = Reader::new(&study.lexicon, &study.index);
        let lines = lines::each(log, |number, line| _ = reader.read(number, line))
            .map_err(|cause| files::unreadable(name, cause))?;
        let evidence = reader.finish();
        let event = |sign: Sign| study.lexicon.event(sign);
        let stacks = study.marks.best_fits(&evidence.marks);
        let votes = study.precedents.vote(&evidence.excerpt.lines());
        let went_on = went_on(study, &evidence, &votes, lines);
        let has_errors = evidence.has_own_error || !evidence.signs.is_empty();
        let mut ranked = if evidence.is_a_jobs() && has_errors && !went_on {
            ranking::rank(study, &evidence, &stacks, &votes)
        } else {
            Vec::new()
        };

        // The lines that decide: those of the strongest role that the best candidate prints.
        let deciding =
            ranked.first().and_then(|best| best.matched.keys().map(|&sign| event(sign).role).min());
        let decisive = |ranked: &Scored| -> BTreeSet<Sign> {
            ranked.matched.keys().copied().filter(|&sign| Some(event(sign).role) == deciding).collect()
        };
        let is_guess = !ranked.is_empty() && deciding.is_none_or(|role| role == Role::Vague);
        if is_guess {
            ranked.truncate(ranking::SHORT_LIST);
        }
        // A crash or an echo reads alike whatever its cause, so it would find reports that tell nothing.
        let first_hand = quotes(&evidence, |sign, _| event(sign).role == Role::Error);
        let errors = if first_hand.is_empty() { &evidence.unknown } else { &first_hand };
        let mut reports = study.precedents.reports_like(errors.iter().map(|quote| quote.text.as_str()));
        let mut advice = advice::by_cause();
        let mut candidates = Vec::new();
        for ranked in &ranked {
            let weakest = deciding.max(Some(Role::Effect));
            let telling = |sign| ranked.matched.contains_key(&sign) && Some(event(sign).role) <= weakest;
            let is_printed = |sign, quote: &Quote| ranked.sample.prints(sign, &quote.text);
            candidates.push(Candidate {
                cause: ranked.cause,
                printed: quotes(&evidence, |sign, quote| telling(sign) && is_printed(sign, quote)),
                akin: quotes(&evidence, |sign, quote| telling(sign) && !is_printed(sign, quote)),
                scenario: ranked.sample.set_up()?,
                prints_more: ranked.prints_more,
                seed: ranked.sample.seed,
                advice: advice.remove(&ranked.cause).unwrap_or_default(),
                reports: reports.remove(&ranked.cause).unwrap_or_default(),
                saved_as: None,
            });
        }
        let rivals = ranked.iter().zip(&candidates).filter(|(other, _)| {
            deciding.is_some()
                && decisive(other) == decisive(&ranked[0])
                && other.prints_more <= ranked[0].prints_more
        });
        let rivals: Vec<_> = rivals.map(|(_, candidate)| candidate).collect();
        let rivals = if rivals.len() > 1 { rivals } else { Vec::new() };

        let is_echo = |sign| event(sign).role >= Role::Echo;
        let is_explained = |sign| {
            ranked.iter().any(|ranked| ranked.matched.contains_key(&sign))
                || !ranked.is_empty() && (is_echo(sign) || event(sign).role == Role::Vague)
        };
        let mut unexplained = quotes(&evidence, |sign, _| !is_explained(sign));
        unexplained.extend(evidence.unknown.iter().cloned());
        unexplained.sort_by_key(|quote| quote.line);
        let strongest = evidence.signs.keys().map(|&sign| event(sign).role).min();
        Ok(Self {
            lines,
            went_on,
            first_errors: quotes(&evidence, |sign, _| Some(event(sign).role) == strongest && !is_echo(sign)),
            echoes: quotes(&evidence, |sign, _| is_echo(sign)),
            experiments: rivals::experiments(&rivals),
            rivals: rivals.iter().map(|rival| rival.cause).collect(),
            candidates,
            is_guess,
            unexplained,
            unexplained_omitted: evidence.unknown_omitted,
            stacks: stacks.clone(),
        })
    }

    /// Of releases that fit alike, the middle one.
    fn stack(&self) -> Option<&'static str> {
        self.stacks.get(self.stacks.len().saturating_sub(1) / 2).copied()
    }
}

impl Candidate {
    /// A scenario file that replays it, and that `test` holds to its cause.
    pub fn to_toml(&self) -> Result<String, Error> {
        let mut document = self.scenario.to_document()?;
        document.remove("variant");
        document["seed"] = value(self.seed as i64);
        let expect =
            Table::from_iter([("runs", "some"), ("cause", rankfall_models::Vocabulary::name(self.cause))]);
        document["expect"] = ArrayOfTables::from_iter([expect]).into();
        Ok(document.to_string())
    }
}

/// Whether the job outlived its errors. Where all may be survived and it reads as healthy, two more lines show that.
fn went_on(study: &Study, evidence: &Evidence, votes: &Votes, lines: u64) -> bool {
    let may_be_healthy = evidence.signs.keys().all(|&sign| study.lexicon.event(sign).survivable);
    let longest = if may_be_healthy && votes.share(None) > 0.5 { 1 } else { LONGEST_AFTERWORD };
    !evidence.has_ended && lines - evidence.last_bad_line > longest
}

/// In the log's order.
fn quotes(evidence: &Evidence, wanted: impl Fn(Sign, &Quote) -> bool) -> Vec<Quote> {
    let all = evidence.signs.iter().flat_map(|(&sign, quotes)| quotes.iter().map(move |quote| (sign, quote)));
    let mut quotes: Vec<_> =
        all.filter(|&(sign, quote)| wanted(sign, quote)).map(|(_, quote)| quote.clone()).collect();
    quotes.sort_by_key(|quote| quote.line);
    quotes
}
