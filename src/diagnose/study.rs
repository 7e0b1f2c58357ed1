//! Learning what each cause prints, by running every fault scenario on every stack.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::spec::{LauncherChoice, UcxRelease};
use rankfall_models::{Budget, CauseKind, Extras};
use rankfall_stacks::Model;
use rayon::prelude::*;

use super::evidence::Reader;
use super::lexicon::{Clue, Lexicon, Sign};
use super::pattern::Index;
use super::stack::{Marks, family, real_stacks};
use crate::scenario::{BUILT_INS, BuiltIn, Checked, Runs};
use crate::{Error, Scenario};

/// For a scenario whose expectations say that a race decides what it prints.
const SEEDS_OF_A_RACE: u64 = 6;

/// What a scenario's job runs on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    pub stack: String,
    pub ucx: UcxRelease,
    pub launcher: LauncherChoice,
}

/// A run that had a cause and printed something.
pub struct Sample {
    /// With its variant, on the stack that it names itself.
    pub scenario: Scenario,
    pub setup: Setup,
    pub seed: u64,
    pub cause: CauseKind,
    /// The lines, by the messages that they form.
    pub blocks: Vec<Vec<String>>,
    pub signs: BTreeSet<Sign>,
}

pub struct Study {
    pub lexicon: Lexicon,
    pub marks: Marks,
    pub index: Index<Clue>,
    pub samples: Vec<Sample>,
}

impl Study {
    pub fn of_built_ins() -> Result<Self, Error> {
        Self::of(BUILT_INS.iter().filter(|built_in| built_in.group == BuiltIn::FAULTS).map(BuiltIn::scenario))
    }

    pub fn of(scenarios: impl Iterator<Item = Scenario>) -> Result<Self, Error> {
        let mut cases = Vec::new();
        for scenario in scenarios {
            cases.push(scenario.clone());
            cases.extend(
                scenario.checked()?.variants.iter().map(|variant| scenario.clone().variant(&variant.name)),
            );
        }
        let samples: Vec<Vec<Sample>> = cases.par_iter().map(samples_of).collect::<Result<_, _>>()?;
        let mut samples: Vec<Sample> = samples.into_iter().flatten().collect();
        let (mut lexicon, marks) = (Lexicon::new(), Marks::new());
        learn_wording(&mut lexicon, &marks, &samples);
        let index = lexicon.index(&marks);
        samples.par_iter_mut().for_each(|sample| {
            let mut reader = Reader::new(&lexicon, &index);
            let lines = (1..).zip(sample.blocks.iter().flatten());
            sample.signs = lines.filter_map(|(number, line)| reader.read(number, line.as_bytes())).collect();
        });
        Ok(Self { lexicon, marks, index, samples })
    }
}

impl Setup {
    fn of(checked: &Checked) -> Self {
        let job = &checked.model.spec().job;
        Self { stack: job.stack.clone(), ucx: job.ucx, launcher: job.launcher }
    }

    /// Every stack as it is set up here, and each library's first with the other UCX and the other launcher.
    fn and_others(&self) -> Vec<Self> {
        let on = |stack: &str| Self { stack: stack.into(), ..self.clone() };
        let mut setups = vec![self.clone()];
        setups.extend(real_stacks().filter(|&stack| stack != self.stack).map(on));
        let mut families = BTreeSet::new();
        let firsts = [self.stack.as_str()].into_iter().chain(real_stacks().map(|stack| -> &str { stack }));
        for stack in firsts.filter(|stack| families.insert(family(stack))) {
            if self.ucx != UcxRelease::V1_8 {
                setups.push(Self { ucx: UcxRelease::V1_8, ..on(stack) });
            }
            if self.launcher != LauncherChoice::Srun {
                setups.push(Self { launcher: LauncherChoice::Srun, ..on(stack) });
            }
        }
        setups
    }
}

impl Sample {
    /// The scenario with the overrides that put it on this sample's stack, less the variables that this ignores.
    pub fn set_up(&self) -> Result<Scenario, Error> {
        let (own, setup) = (Setup::of(self.scenario.checked()?), &self.setup);
        let changes = [
            ("job.stack", own.stack, setup.stack.clone()),
            ("job.ucx", own.ucx.to_string(), setup.ucx.to_string()),
            ("job.launcher", own.launcher.to_string(), setup.launcher.to_string()),
        ];
        let changes = changes.into_iter().filter(|(_, own, wanted)| own != wanted);
        let moved =
            changes.fold(self.scenario.clone(), |scenario, (key, _, wanted)| scenario.set(key, wanted));
        let model = &moved.checked()?.model;
        let is_ignored = |name: &&String| model.warnings().iter().any(|warning| warning.starts_with(*name));
        let ignored = model.spec().job.env.keys().filter(is_ignored);
        Ok(ignored.fold(moved.clone(), |scenario, name| scenario.unset(&format!("job.env.{name}"))))
    }
}

/// A scenario that completes as it is written shows a cure, and is passed over.
fn samples_of(scenario: &Scenario) -> Result<Vec<Sample>, Error> {
    let checked = scenario.checked()?;
    let own = checked.run(checked.seed, Budget::default())?;
    if own.cause_kind().is_none() && own.log().lines.is_empty() {
        return Ok(Vec::new());
    }
    let is_race = checked.expectations.iter().any(|block| block.runs != Runs::Every);
    let seeds = if is_race { SEEDS_OF_A_RACE } else { 1 };
    let mut samples = Vec::new();
    for setup in Setup::of(checked).and_others() {
        let mut spec = checked.model.spec().clone();
        (spec.job.stack, spec.job.ucx, spec.job.launcher) = (setup.stack.clone(), setup.ucx, setup.launcher);
        // Some stacks lack what a scenario asks for.
        let Ok(model) = Model::compile(spec) else { continue };
        for seed in (0..seeds).map(|offset| checked.seed.wrapping_add(offset)) {
            let run = model
                .run(checked.inputs(seed), Budget::default(), Extras::default())
                .map_err(crate::error::cut_short)?;
            let lines = run.log().lines;
            let Some(cause) = run.cause_kind().filter(|_| !lines.is_empty()) else { continue };
            let blocks = lines.chunk_by(|a, b| a.block == b.block);
            let blocks = blocks.map(|block| block.iter().map(|line| line.text.clone()).collect()).collect();
            samples.push(Sample {
                scenario: scenario.clone(),
                setup: setup.clone(),
                seed,
                cause,
                blocks,
                signs: BTreeSet::new(),
            });
        }
    }
    Ok(samples)
}

/// A message that reports no known event becomes one, by its first line. Other unknown lines are details.
fn learn_wording(lexicon: &mut Lexicon, marks: &Marks, samples: &[Sample]) {
    let blocks = samples.iter().flat_map(|sample| &sample.blocks);
    let distinct: BTreeMap<Vec<_>, _> =
        blocks.map(|block| (block.iter().map(|line| template(line)).collect(), block)).collect();
    let index = lexicon.index(marks);
    let (mut events, mut details) = (BTreeSet::new(), BTreeSet::new());
    for (templates, block) in distinct {
        let mut reader = Reader::new(lexicon, &index);
        let signs: Vec<_> =
            (1..).zip(block).map(|(number, line)| reader.read(number, line.as_bytes())).collect();
        if signs.iter().all(Option::is_none) {
            events.extend(templates.iter().flatten().next().cloned());
        }
        details.extend(reader.finish().unknown.iter().filter_map(|quote| template(&quote.text)));
    }
    events.into_iter().for_each(|pattern| lexicon.learn_event(pattern));
    details.into_iter().for_each(|pattern| lexicon.learn_detail(pattern));
}

/// A line's pattern, with `*` for the words that hold a digit. `None` if too little is left to know it by.
fn template(line: &str) -> Option<String> {
    const FEWEST_LETTERS: usize = 16;
    let words: Vec<_> = line.split_whitespace().collect();
    let pieces = words.split(|word| word.contains(|c: char| c.is_ascii_digit() || c == '*'));
    let pieces: Vec<_> = pieces.filter(|piece| !piece.is_empty()).map(|piece| piece.join(" ")).collect();
    let pattern = pieces.join("*");
    (pattern.chars().filter(char::is_ascii_alphabetic).count() >= FEWEST_LETTERS).then_some(pattern)
}
