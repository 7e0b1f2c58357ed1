//! Fault plans as a proptest strategy.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::any;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use rankfall_models::Budget;

use super::{Check, FaultPlan, Regressions};
use crate::Error;
use crate::error::why_cut_short;
use crate::search::check::{Case, Search, simpler_plans};

/// A proptest strategy that gives [`FaultPlan`]s; see [`Check::plans`].
pub struct FaultPlans {
    source: Result<Source, Error>,
    regressions: Regressions,
    given: AtomicUsize,
}

struct Source {
    search: Search,
    budget: Budget,
    saved: Vec<Case>,
}

impl Check {
    /// The plans that this check draws from, as a proptest strategy, to combine with inputs and assertions of your own.
    ///
    /// A plan shrinks to fewer choices, and fewer faults with plainer triggers; the job keeps its size. With a folder of
    /// [regressions](Self::regressions), the plans that it holds come first, and one that fails is saved there
    /// once it is shrunk. How many plans are tried, and which, is for proptest's own settings to say.
    ///
    /// ```
    /// use rankfall::proptest::prelude::*;
    /// use rankfall::{Outcome, Scenario};
    ///
    /// let job = "cluster.nodes = 2\njob.stack = 'reference'\nstep = [{ op = 'ring', size = '1MB' }]";
    /// let scenario = Scenario::parse(job)?;
    /// proptest!(|(plan in scenario.check().kinds(["kill"]).plans())| {
    ///     prop_assert_ne!(plan.run()?.outcome(), Outcome::Hung);
    /// });
    /// # Ok::<(), rankfall::Error>(())
    /// ```
    pub fn plans(&self) -> FaultPlans {
        let source = self.search().and_then(|(search, budget)| {
            let saved = self.regressions.load(&self.scenario)?.into_iter().map(|(_, case)| case).collect();
            Ok(Source { search, budget, saved })
        });
        FaultPlans { source, regressions: self.regressions.clone(), given: AtomicUsize::new(0) }
    }
}

impl Strategy for FaultPlans {
    type Tree = Box<dyn ValueTree<Value = FaultPlan>>;
    type Value = FaultPlan;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let Source { search, budget, saved } = self.source.as_ref().map_err(Error::to_string)?;
        let drawn = any::<u64>().new_tree(runner)?.current();
        let saved = saved.get(self.given.fetch_add(1, Ordering::Relaxed));
        let case = match saved {
            Some(case) => case.clone(),
            None => search
                .case(search.distinct_cases().map_or(drawn, |cases| drawn % cases), *budget)
                .map_err(why_cut_short)?,
        };
        let regressions = if saved.is_some() { Regressions::default() } else { self.regressions.clone() };
        Ok(Box::new(Tree { best: case, candidate: None, untried: None, budget: *budget, regressions }))
    }
}

impl fmt::Debug for FaultPlans {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultPlans").finish_non_exhaustive()
    }
}

struct Tree {
    best: Case,
    /// A simpler case, which the test is trying.
    candidate: Option<Case>,
    /// `None` until proptest asks for a simpler case, which it does only of one that failed.
    untried: Option<std::vec::IntoIter<Case>>,
    budget: Budget,
    regressions: Regressions,
}

impl ValueTree for Tree {
    type Value = FaultPlan;

    fn current(&self) -> FaultPlan {
        FaultPlan { case: self.candidate.as_ref().unwrap_or(&self.best).clone().into(), budget: self.budget }
    }

    fn simplify(&mut self) -> bool {
        if let Some(failed) = self.candidate.take() {
            (self.best, self.untried) = (failed, None);
        }
        self.candidate = self.untried.get_or_insert_with(|| simpler_plans(&self.best).into_iter()).next();
        self.candidate.is_some()
    }

    fn complicate(&mut self) -> bool {
        self.candidate.take().is_some()
    }
}

impl Drop for Tree {
    /// Proptest tells a strategy nothing else of the end of its shrinking.
    fn drop(&mut self) {
        const TITLE: &str = "A plan that failed a test";
        match self
            .untried
            .as_ref()
            .map(|_| self.regressions.save(&self.best, "plan", &self.best.to_toml(TITLE)))
        {
            Some(Ok(Some(path))) => eprintln!("rankfall: the failing plan is saved as {}", path.display()),
            Some(Err(error)) => eprintln!("{error}"),
            _ => {}
        }
    }
}
