//! The public [`Scenario`]: a file's definition and the user's own Rust, run together to give a [`Report`].

mod property;
mod transport;
mod user_code;

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use rankfall_models::{Budget, CutShort, Inputs, Observation, Property, Recorder, Vocabulary};
use rankfall_stacks::Model;
use toml_edit::DocumentMut;

pub use self::property::Judgement;
pub use self::transport::{Packet, Transport, Wire};
use self::user_code::UserCode;
use crate::error::cut_short;
use crate::report::Answers;
use crate::scenario::{BUILT_INS, BuiltIn, Checked, Definition, Override};
use crate::text::{quote, suggest};
use crate::{Error, MpiError, Rank, Report, files};

/// A cluster, a job and the faults that it meets. Cloning one is cheap.
///
/// Changes are checked together when it first runs, so they may be made in any order.
///
/// ```
/// use rankfall::{Outcome, Scenario};
///
/// let scenario = Scenario::parse("job.stack = 'intel-2021.11'")?.set("cluster.nodes", 4);
/// assert_eq!(scenario.run(1)?.outcome(), Outcome::Completed);
/// # Ok::<(), rankfall::Error>(())
/// ```
#[derive(Clone)]
pub struct Scenario {
    definition: Definition,
    code: UserCode,
}

impl Scenario {
    /// Reads and checks a scenario file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::unchecked_file(path.as_ref())?.vetted()
    }

    /// Checks the text of a scenario file.
    pub fn parse(toml: &str) -> Result<Self, Error> {
        files::within_limit(toml.len(), "the scenario")?;
        Self::unchecked("scenario.toml", toml.to_owned()).vetted()
    }

    /// One of the scenarios that `rankfall list` shows.
    pub fn built_in(name: &str) -> Result<Self, Error> {
        let unknown = || {
            Error::input(format!("no built-in scenario is named {}", quote(name)))
                .help(suggest(name, BUILT_INS.iter().map(|built_in| built_in.name)))
        };
        BuiltIn::named(name).ok_or_else(unknown)?.scenario().vetted()
    }

    /// Chooses a `[[variant]]`, as `--variant` does. It applies before the other changes.
    #[must_use]
    pub fn variant(self, name: &str) -> Self {
        Self { definition: self.definition.with_variant(name), ..self }
    }

    /// Gives a dotted key a value, as `--set` does. The value is TOML, and a string needs no quotes.
    #[must_use]
    pub fn set(self, key: &str, value: impl Display) -> Self {
        self.changed(Override::set(key, &value.to_string()))
    }

    /// Drops a dotted key, as `--unset` does.
    #[must_use]
    pub fn unset(self, key: &str) -> Self {
        self.changed(Override::unset(key))
    }

    /// Gives the job a variable, as `--env` does.
    #[must_use]
    pub fn env(self, name: &str, value: impl Display) -> Self {
        self.changed(Override::env(name, &value.to_string()))
    }

    /// Makes every rank run this async function in place of the scenario's steps.
    ///
    /// It is called once `MPI_Init` has returned. When it gives `Ok` the rank calls `MPI_Finalize`; when it gives
    /// an error the rank exits with status 1. It must be deterministic, and may await nothing but the calls of
    /// [`Rank`] and [`Comm`](crate::Comm).
    ///
    /// Runs are then judged by two more properties. `no-panic` breaks when the program panics, as a failed
    /// `assert!` does. `recovers` breaks when, under ULFM, it gives up on a dead rank or a revoked communicator.
    ///
    /// ```
    /// use rankfall::Scenario;
    ///
    /// let scenario = Scenario::parse("cluster.nodes = 4\njob.stack = 'mpich-4.0'")?.program(|rank| async move {
    ///     let world = rank.world();
    ///     assert_eq!(world.allreduce_sum(world.rank()).await?, 0 + 1 + 2 + 3);
    ///     Ok(())
    /// });
    /// scenario.run(1)?.assert();
    /// # Ok::<(), rankfall::Error>(())
    /// ```
    #[must_use]
    pub fn program<F>(self, main: impl Fn(Rank) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), MpiError>> + 'static,
    {
        self.with_code(|code| code.program = Some(Arc::new(move |rank| Box::pin(main(rank)))))
    }

    /// Carries every message between two nodes over a [`Transport`] of your own. `new` makes one for each rank.
    #[must_use]
    pub fn transport<T: Transport>(self, new: impl Fn() -> T + Send + Sync + 'static) -> Self {
        self.with_code(|code| code.transport = Some(transport::maker(new)))
    }

    /// Adds a property, by which every run is judged once it has ended.
    ///
    /// It breaks when `judge` panics, as a failed `assert!` does, or gives a [`Judgement`] that says so.
    ///
    /// ```
    /// use rankfall::{Outcome, Scenario};
    ///
    /// let scenario = Scenario::parse("job.stack = 'reference'")?
    ///     .property("is-quick", |report| report.time().as_secs() < 5)
    ///     .property("is-quiet", |report| (report.outcome() == Outcome::Completed).then(|| report.log().is_empty()));
    /// assert_eq!(scenario.run(1)?.violations(), []);
    /// # Ok::<(), rankfall::Error>(())
    /// ```
    #[must_use]
    pub fn property<J: Judgement>(
        self,
        name: &'static str,
        judge: impl Fn(&Report) -> J + Send + Sync + 'static,
    ) -> Self {
        self.with_code(|code| code.properties.push((name, property::judge(judge))))
    }

    /// Runs the job once. A job that aborts or hangs gives a report too.
    ///
    /// # Errors
    ///
    /// When a change made the scenario invalid, or the run passed the default limits on events or memory.
    pub fn run(&self, seed: u64) -> Result<Report, Error> {
        let checked = self.checked()?;
        self.attempt(&checked.model, checked.inputs(seed), Budget::default(), None).map_err(cut_short)
    }

    /// [Runs](Self::run) the job with the scenario's own `seed`, which repeats a saved failure.
    pub fn replay(&self) -> Result<Report, Error> {
        self.run(self.checked()?.seed)
    }
}

/// For the commands and the search.
impl Scenario {
    /// `name` stands for it in messages and in commands to paste.
    pub(crate) fn unchecked(name: &str, text: impl Into<Cow<'static, str>>) -> Self {
        Self { definition: Definition::new(name, text), code: UserCode::default() }
    }

    pub(crate) fn unchecked_file(path: &Path) -> Result<Self, Error> {
        Ok(Self::unchecked(&path.display().to_string(), files::read_text(path)?))
    }

    /// Another file in its place, with no variant or override.
    pub(crate) fn rewritten(&self, name: &str, text: String) -> Self {
        Self { code: self.code.clone(), definition: self.definition.rewritten(name, text) }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn with_program(
        self,
        program: crate::scenario::GivenProgram,
        permit: Arc<dyn crate::program::Permit>,
    ) -> Self {
        Self { definition: self.definition.with_program(program, permit), ..self }
    }

    /// One run with other inputs than the file's. `model` is this scenario's, already compiled.
    pub(crate) fn attempt(
        &self,
        model: &Model,
        inputs: Inputs,
        budget: Budget,
        mut recorder: Option<Recorder<'_>>,
    ) -> Result<Report, CutShort> {
        let mut answers = Answers::awaiting(&inputs.choices.made);
        let (run, notes) = if inputs.choices.made.is_empty() {
            self.code.run(model, inputs, budget, recorder)?
        } else {
            let mut both = |time, observation: &Observation| {
                answers.observe(observation);
                recorder.iter_mut().for_each(|recorder| recorder(time, observation));
            };
            self.code.run(model, inputs, budget, Some(&mut both))?
        };
        let mut report = Report { notes, answers, ..Report::new(self.definition.clone(), run) };
        self.code.judge(&mut report);
        Ok(report)
    }

    pub(crate) fn checked(&self) -> Result<&Checked, Error> {
        self.code.vet()?;
        self.definition.checked()
    }

    pub(crate) fn definition(&self) -> &Definition {
        &self.definition
    }

    pub(crate) fn name(&self) -> &str {
        self.definition.name()
    }

    pub(crate) fn chosen_variant(&self) -> Option<&str> {
        self.definition.chosen_variant()
    }

    pub(crate) fn arguments(&self) -> String {
        self.definition.arguments()
    }

    pub(crate) fn to_document(&self) -> Result<DocumentMut, Error> {
        self.definition.to_document()
    }

    pub(crate) fn exec_flag(&self) -> &'static str {
        self.definition.exec_flag()
    }

    /// Whether it runs Rust that no file holds.
    pub(crate) fn has_own_code(&self) -> bool {
        !self.code.is_empty()
    }

    pub(crate) fn code(&self) -> &UserCode {
        &self.code
    }

    /// The names of those that its runs are judged by.
    pub(crate) fn properties(&self) -> Vec<&'static str> {
        let job = self.definition.checked().ok().map(|checked| &checked.model.spec().job);
        let applies = |property: Property| job.is_some_and(|job| property.applies_to(job));
        let built_in = Property::ALL.iter().filter(|&&it| applies(it) && self.code.is_judged_by(it));
        built_in.map(|property| property.name()).chain(self.code.properties()).collect()
    }

    fn vetted(self) -> Result<Self, Error> {
        self.checked()?;
        Ok(self)
    }

    fn changed(self, change: Override) -> Self {
        Self { definition: self.definition.with_override(change), ..self }
    }

    fn with_code(mut self, change: impl FnOnce(&mut UserCode)) -> Self {
        change(&mut self.code);
        self
    }
}

impl BuiltIn {
    pub fn scenario(&self) -> Scenario {
        Scenario::unchecked(self.name, self.text)
    }
}

impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scenario").field(&self.arguments()).finish()
    }
}
