//! Failure rate over one or two keys, and the edge in it.
//!
//! A [`ParameterSpace`] numbers its runs. Each [`Unit`] runs on its own, on any thread or machine, and gives a [`Sample`].
//! A [`Sweep`] that is given the samples in order comes to the same answer however they were made.

mod axis;
mod bisect;
mod chart;
mod export;
mod line;
mod plot;
mod point;
mod sample;
mod scale;
mod trend;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering};

use rankfall_models::CutShort;
use rayon::prelude::*;

pub(crate) use self::axis::Axis;
use self::axis::Value;
use self::line::Line;
use self::point::Point;
pub(crate) use self::sample::Sample;
use self::sample::{Mark, Measured};
use super::workers::Workers;
use crate::error::why_cut_short;
use crate::text::{quote, thousands};
use crate::{Error, Scenario};

const MOST_POINTS: u64 = 20_000;
const MOST_BISECTIONS: u64 = 256;
const NONE_VALID: &str = "each value of --vary is tried as a --set, and none is valid";

/// An index into each axis. With one key, the second is 0.
type Position = [u64; 2];

/// One run: a point, and which of its seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unit {
    position: Position,
    nth_seed: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Every seed at every point.
    Grid,
    /// What runs next depends on what has run, so the units have no numbers.
    Bisect,
}

pub(crate) struct ParameterSpace {
    scenario: Scenario,
    axes: Vec<Axis>,
    /// The axis along which edges are sought: the ordered one with most values.
    along: usize,
    seeds: u32,
    method: Method,
}

impl ParameterSpace {
    /// Each point runs the scenario's own seed and those after it.
    pub fn new(scenario: Scenario, mut axes: Vec<Axis>, seeds: u32, method: Method) -> Result<Self, Error> {
        let weight = |axis: &Axis| (axis.len() > 1, axis.scale.is_some(), axis.len());
        let along = match &axes[..] {
            [_] => 0,
            [a, b] if a.key == b.key => {
                return Err(Error::input(format!("--vary names {} twice", quote(&a.key))));
            }
            [a, b] => usize::from(weight(b) > weight(a)),
            _ => return Err(Error::input("a sweep takes --vary once or twice")),
        };
        if method == Method::Bisect {
            axes[along].sort();
        }
        let space = Self { scenario, axes, along, seeds: seeds.max(1), method };
        space.vet().map(|()| space)
    }

    fn vet(&self) -> Result<(), Error> {
        let past = |what: &str, most: u64| {
            Error::input(format!("the sweep passes the limit of {} {what}", thousands(most)))
        };
        match self.method {
            Method::Grid if self.points() > MOST_POINTS => Err(past("points", MOST_POINTS)
                .help("add --bisect, or take longer steps, as in `2..100000*2` or `0..100000+1000`")),
            Method::Bisect if self.along().scale.is_none() => Err(Error::input(
                "--bisect needs a key whose values have an order, as in `cluster.nodes=2..1000`",
            )),
            Method::Bisect if self.lines() > MOST_BISECTIONS => Err(past("bisections", MOST_BISECTIONS)
                .help("there is one for each value of the shorter key; take longer steps in that")),
            _ => Ok(()),
        }
    }

    /// Without running anything, fails when no point of a grid is valid. Gives the first valid one's warnings.
    pub fn vet_values(&self) -> Result<Vec<String>, Error> {
        let warnings = |point: u64| {
            let values = self.values(self.unit(point * u64::from(self.seeds)).position);
            self.scenario_at(&values).checked().map(|checked| checked.warnings.clone())
        };
        let valid = (0..self.points()).find_map(|point| warnings(point).ok());
        valid.map_or_else(|| warnings(0).map_err(|error| error.help(NONE_VALID)), Ok)
    }

    /// How many units a grid has.
    pub fn units(&self) -> u64 {
        self.points().saturating_mul(self.seeds.into())
    }

    /// Seeds count fastest, then the last key.
    pub fn unit(&self, number: u64) -> Unit {
        let (point, width) = (number / u64::from(self.seeds), self.axes.get(1).map_or(1, Axis::len));
        Unit { position: [point / width, point % width], nth_seed: (number % u64::from(self.seeds)) as u32 }
    }

    /// One sample for each unit, in their order. `progress` is called as each is done.
    pub fn run(&self, units: &[Unit], workers: &Workers, progress: &(impl Fn() + Sync)) -> Vec<Sample> {
        let points = units.par_chunk_by(|a, b| a.position == b.position);
        workers.install(|| points.flat_map_iter(|units| self.run_point(units, workers, progress)).collect())
    }

    /// Runs all of it here.
    pub fn run_all(&self, workers: &Workers, progress: &(impl Fn() + Sync)) -> Sweep<'_> {
        /// Bounds the samples that are held at once.
        const BATCH: u64 = 4096;
        let (mut sweep, mut done) = (Sweep::new(self), 0);
        loop {
            let units: Vec<_> = match self.method {
                Method::Grid => {
                    (done..self.units().min(done + BATCH)).map(|number| self.unit(number)).collect()
                }
                Method::Bisect => bisect::next(&sweep).take(BATCH as usize).collect(),
            };
            if units.is_empty() {
                return sweep;
            }
            done += units.len() as u64;
            for (&unit, sample) in units.iter().zip(self.run(&units, workers, progress)) {
                sweep.add(unit, sample);
            }
        }
    }

    fn run_point(&self, units: &[Unit], workers: &Workers, progress: &(impl Fn() + Sync)) -> Vec<Sample> {
        let scenario = self.scenario_at(&self.values(units[0].position));
        let checked = scenario.checked();
        // A run that is out of budget is the dearest there is, so the seeds after it are not tried.
        let first_marked = AtomicU32::new(u32::MAX);
        let sample = |&Unit { nth_seed, .. }: &Unit| {
            let checked = match &checked {
                Err(error) => return Sample::Marked(Mark::Invalid(error.message().into())),
                Ok(_) if nth_seed > first_marked.load(Ordering::Relaxed) => return Sample::Skipped,
                Ok(checked) => checked,
            };
            let seed = checked.seed.wrapping_add(nth_seed.into());
            let keep = |run| Sample::Ran(Box::new(Measured::of(&run, checked, nth_seed == 0)));
            workers.run(&checked.model, checked.inputs(seed), keep).unwrap_or_else(|cause| {
                first_marked.fetch_min(nth_seed, Ordering::Relaxed);
                Sample::Marked(match cause {
                    CutShort::Program(why) => Mark::Invalid(why),
                    cause => Mark::OverBudget(why_cut_short(cause)),
                })
            })
        };
        let mut samples: Vec<_> = units.par_iter().map(sample).inspect(|_| progress()).collect();
        // Which of the later seeds ran all the same was a race.
        let after_mark = samples.iter_mut().skip_while(|sample| !matches!(sample, Sample::Marked(_))).skip(1);
        after_mark.for_each(|sample| *sample = Sample::Skipped);
        samples
    }

    fn points(&self) -> u64 {
        self.along().len().saturating_mul(self.lines())
    }

    fn lines(&self) -> u64 {
        self.across().map_or(1, Axis::len)
    }

    fn along(&self) -> &Axis {
        &self.axes[self.along]
    }

    /// The other key, each of whose values has a line of its own.
    fn across(&self) -> Option<&Axis> {
        self.axes.get(1 - self.along)
    }

    fn position(&self, line: u64, index: u64) -> Position {
        if self.along == 0 { [index, line] } else { [line, index] }
    }

    fn values(&self, position: Position) -> Vec<Value> {
        self.axes.iter().zip(position).map(|(axis, index)| axis.get(index)).collect()
    }

    fn scenario_at(&self, values: &[Value]) -> Scenario {
        let set =
            |scenario: Scenario, (axis, value): (&Axis, &Value)| scenario.set(&axis.key, &value.literal);
        self.axes.iter().zip(values).fold(self.scenario.clone(), set)
    }
}

/// The tally of a plan's samples.
pub(crate) struct Sweep<'a> {
    space: &'a ParameterSpace,
    points: BTreeMap<Position, Point>,
}

impl<'a> Sweep<'a> {
    pub fn new(space: &'a ParameterSpace) -> Self {
        Self { space, points: BTreeMap::new() }
    }

    /// A point's seeds must come in order.
    pub fn add(&mut self, unit: Unit, sample: Sample) {
        self.points
            .entry(unit.position)
            .or_insert_with(|| Point::new(self.space.values(unit.position)))
            .add(sample);
    }

    /// Fails when no point is valid, which means that the key or the scenario is wrong.
    pub fn vet(&self) -> Result<(), Error> {
        let any_valid = self.points.values().any(|point| !matches!(point.mark, Some(Mark::Invalid(_))));
        match self.points.values().next().filter(|_| !any_valid) {
            Some(first) => {
                let checked = self.space.scenario_at(&first.values).checked().map(drop);
                checked.map_err(|error| error.help(NONE_VALID))
            }
            None => Ok(()),
        }
    }

    pub fn ran_out_of_budget(&self) -> bool {
        self.points.values().any(|point| matches!(point.mark, Some(Mark::OverBudget(_))))
    }

    /// Safety properties that were broken, which is a defect in the simulator.
    pub fn breaches(&self) -> Vec<String> {
        let breach = |point: &Point| Some(format!("at {}, {}", self.name(point), point.breach.as_ref()?));
        self.points.values().filter_map(breach).collect()
    }

    /// Each of the scenario's warnings, once.
    pub fn warnings(&self) -> BTreeSet<&str> {
        self.points.values().flat_map(|point| &point.warnings).map(String::as_str).collect()
    }

    /// `cluster.nodes=11`
    fn name(&self, point: &Point) -> String {
        let pairs = self.space.axes.iter().zip(&point.values);
        pairs.map(|(axis, value)| format!("{}={}", axis.label(), value.label())).collect::<Vec<_>>().join(" ")
    }

    /// For each value of the other key, the points by their index along the main one.
    fn by_line(&self) -> Vec<BTreeMap<u64, &Point>> {
        let mut lines = vec![BTreeMap::new(); self.space.lines() as usize];
        for (position, point) in &self.points {
            lines[position[1 - self.space.along] as usize].insert(position[self.space.along], point);
        }
        lines
    }

    fn lines(&self) -> Vec<Line<'_>> {
        let line = |(index, points): (u64, BTreeMap<u64, _>)| {
            Line::new(self.space, index, points.into_values().collect())
        };
        (0..).zip(self.by_line()).map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use rankfall_models::Budget;

    use super::*;

    #[test]
    fn units_that_ran_apart_and_were_written_down_tally_to_the_same_answer() {
        let job = "time_limit = '5m'\njob.stack = 'reference'\nstep = [{ op = 'compute', time = '1m..6m' }]";
        let axes = ["cluster.nodes=0..4", "job.ranks_per_node=2,1"].map(|axis| Axis::parse(axis).unwrap());
        let space = ParameterSpace::new(Scenario::parse(job).unwrap(), axes.into(), 5, Method::Grid).unwrap();
        let workers = Workers::new(rayon::ThreadPoolBuilder::new().build().unwrap(), Budget::default());
        let alone =
            |number| serde_json::to_string(&space.run(&[space.unit(number)], &workers, &|| ())[0]).unwrap();
        let backwards: Vec<_> = (0..space.units()).rev().map(alone).collect();
        let mut sweep = Sweep::new(&space);
        for (number, written) in (0..).zip(backwards.iter().rev()) {
            sweep.add(space.unit(number), serde_json::from_str(written).unwrap());
        }
        assert_eq!(sweep.runs(), 40);
        assert_eq!(sweep.json(), space.run_all(&workers, &|| ()).json());
    }
}
