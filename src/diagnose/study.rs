//! Learning what each cause prints, by running every fault scenario on every stack.

use std::collections::{BTreeMap, BTreeSet};

use rankfall_models::spec::{LauncherChoice, UcxRelease};
use rankfall_models::{Budget, CauseKind, Extras};
use rankfall_stacks::Model;
use rayon::prelude::*;

use super::evidence::Reader;
use super::lexicon::{Clue, Lexicon, Role, Sign};
use super::lines;
use super::pattern::Index;
use super::precedents::{Case, Precedents, Source};
use super::stack::{Marks, family, real_stacks};
use super::wording::is_same_line;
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

/// A run that had a cause.
pub struct Sample {
    /// With its variant, on the stack that it names itself.
    pub scenario: Scenario,
    pub setup: Setup,
    pub seed: u64,
    pub cause: CauseKind,
    /// The lines, by the messages that they form.
    pub blocks: Vec<Vec<String>>,
    /// With the lines that report each.
    pub signs: BTreeMap<Sign, BTreeSet<String>>,
}

pub struct Study {
    pub lexicon: Lexicon,
    pub marks: Marks,
    pub index: Index<Clue>,
    pub samples: Vec<Sample>,
    pub precedents: Precedents,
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
        let usual =
            real_stacks().map(|stack| Ok((stack, Setup::usual(stack)?))).collect::<Result<_, Error>>()?;
        let samples: Vec<Vec<Sample>> =
            cases.par_iter().map(|case| samples_of(case, &usual)).collect::<Result<_, _>>()?;
        let mut samples: Vec<Sample> = samples.into_iter().flatten().collect();
        let (mut lexicon, marks) = (Lexicon::new(), Marks::new());
        learn_wording(&mut lexicon, &marks, &samples);
        let index = lexicon.index(&marks);
        samples.par_iter_mut().for_each(|sample| {
            let mut reader = Reader::new(&lexicon, &index);
            for (number, line) in (1..).zip(sample.blocks.iter().flatten()) {
                let is_telling = |&sign: &Sign| lexicon.event(sign).role != Role::Noise;
                if let Some(sign) = reader.read(number, line.as_bytes()).filter(is_telling) {
                    sample.signs.entry(sign).or_default().insert(line.clone());
                }
            }
        });
        let precedents = Precedents::new(Case::built_in().chain(samples.iter().map(Sample::case)));
        Ok(Self { lexicon, marks, index, samples, precedents })
    }
}

impl Setup {
    fn of(checked: &Checked) -> Self {
        let job = &checked.model.spec().job;
        Self { stack: job.stack.clone(), ucx: job.ucx, launcher: job.launcher }
    }

    fn keys(&self) -> [(&'static str, String); 3] {
        let Self { stack, ucx, launcher } = self;
        [("job.stack", stack.clone()), ("job.ucx", ucx.to_string()), ("job.launcher", launcher.to_string())]
    }

    /// That of a scenario that names only its stack.
    fn usual(stack: &str) -> Result<Self, Error> {
        Ok(Self::of(Scenario::parse(&format!("job.stack = '{stack}'"))?.checked()?))
    }

    /// Every stack with what is chosen here, and each library's first with the other UCX and the other launcher.
    fn and_others(&self, usual: &BTreeMap<&str, Self>) -> Vec<Self> {
        let own = usual.get(self.stack.as_str()).unwrap_or(self);
        let on = |stack: &str| {
            let other = usual.get(stack).unwrap_or(self);
            Self {
                stack: stack.into(),
                ucx: if self.ucx == own.ucx { other.ucx } else { self.ucx },
                launcher: if self.launcher == own.launcher { other.launcher } else { self.launcher },
            }
        };
        let mut setups = vec![self.clone()];
        setups.extend(real_stacks().filter(|&stack| stack != self.stack).map(on));
        let mut families = BTreeSet::new();
        let firsts = [self.stack.as_str()].into_iter().chain(real_stacks().map(|stack| -> &str { stack }));
        for stack in firsts.filter(|stack| families.insert(family(stack))) {
            if self.ucx != UcxRelease::V1_8 {
                setups.push(Self { ucx: UcxRelease::V1_8, ..on(stack) });
            }
            if on(stack).launcher != LauncherChoice::Srun {
                setups.push(Self { launcher: LauncherChoice::Srun, ..on(stack) });
            }
        }
        setups
    }
}

impl Sample {
    pub fn case(&self) -> Case {
        let lines = self.blocks.iter().flatten().map(|line| lines::cleaned(line)).collect();
        Case { source: Source::Simulator, causes: vec![self.cause], lines }
    }

    pub fn prints(&self, sign: Sign, line: &str) -> bool {
        self.signs.get(&sign).into_iter().flatten().any(|simulated| is_same_line(line, simulated))
    }

    /// The scenario with the overrides that put it on this sample's stack, less the variables that this ignores.
    pub fn set_up(&self) -> Result<Scenario, Error> {
        let mut moved = self.scenario.clone();
        // In turn, since a stack brings its own defaults for the others.
        for (index, (key, wanted)) in self.setup.keys().into_iter().enumerate() {
            if Setup::of(moved.checked()?).keys()[index].1 != wanted {
                moved = moved.set(key, wanted);
            }
        }
        let model = &moved.checked()?.model;
        let is_ignored = |name: &&String| model.warnings().iter().any(|warning| warning.starts_with(*name));
        let ignored = model.spec().job.env.keys().filter(is_ignored);
        Ok(ignored.fold(moved.clone(), |scenario, name| scenario.unset(&format!("job.env.{name}"))))
    }
}

/// A scenario that completes as it is written shows a cure, and is passed over. So is a stack on which it fails for another
/// reason, such as a provider that this lacks, since that would make a misleading replay.
fn samples_of(scenario: &Scenario, usual: &BTreeMap<&str, Setup>) -> Result<Vec<Sample>, Error> {
    let checked = scenario.checked()?;
    let own = checked.run(checked.seed, Budget::default())?;
    let own_cause = own.cause_kind();
    if own_cause.is_none() && own.log().lines.is_empty() {
        return Ok(Vec::new());
    }
    let is_race = checked.expectations.iter().any(|block| block.runs != Runs::Every);
    let seeds = if is_race { SEEDS_OF_A_RACE } else { 1 };
    let mut samples = Vec::new();
    for setup in Setup::of(checked).and_others(usual) {
        let mut spec = checked.model.spec().clone();
        (spec.job.stack, spec.job.ucx, spec.job.launcher) = (setup.stack.clone(), setup.ucx, setup.launcher);
        // Some stacks lack what a scenario asks for.
        let Ok(model) = Model::compile(spec) else { continue };
        for seed in (0..seeds).map(|offset| checked.seed.wrapping_add(offset)) {
            let run = model
                .run(checked.inputs(seed), Budget::default(), Extras::default())
                .map_err(crate::error::cut_short)?;
            let is_own = |&cause: &CauseKind| own_cause.is_none_or(|own| own == cause);
            let Some(cause) = run.cause_kind().filter(is_own) else { continue };
            let lines = run.log().lines;
            let blocks = lines.chunk_by(|a, b| a.block == b.block);
            let blocks = blocks.map(|block| block.iter().map(|line| line.text.clone()).collect()).collect();
            samples.push(Sample {
                scenario: scenario.clone(),
                setup: setup.clone(),
                seed,
                cause,
                blocks,
                signs: BTreeMap::new(),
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
