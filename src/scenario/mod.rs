//! From a file to a checked scenario.
//!
//! The text is parsed ([`source`]), changed by a variant and by flags ([`overrides`]), read into flat
//! tables ([`file`]) and checked table by table ([`checked`]). Each stage reports a problem by its dotted
//! key, which [`draft`] traces back to a line or a flag.

mod attempt;
mod built_in;
mod checked;
mod cluster;
mod draft;
mod expect;
mod fault;
mod file;
mod hosts;
mod job;
mod network;
mod overrides;
mod path;
mod problem;
mod ranks;
#[cfg(feature = "cli")]
mod schema;
mod source;
mod step;
mod targets;
mod values;
mod write;

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rankfall_models::Budget;

pub(crate) use self::built_in::{BUILT_INS, BuiltIn};
pub(crate) use self::checked::{Checked, violations};
pub(crate) use self::expect::{Expectation, Miss, Runs};
use self::overrides::{Origin, Override};
#[cfg(feature = "cli")]
pub(crate) use self::schema::json_schema;
use self::source::Source;
pub(crate) use self::write::{fault_table, number};
pub(crate) use self::{fault::keys as fault_keys, job::stack_named, ranks::is, step::OpName, values::whole};
use crate::error::over_budget;
use crate::text::{quote, shell_word, suggest};
use crate::user_code::UserCode;
use crate::{Error, Report, files};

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
    source: Arc<Source>,
    variant: Option<String>,
    overrides: Vec<Override>,
    code: UserCode,
    checked: Arc<OnceLock<Result<Checked, Error>>>,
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
        Self { variant: Some(name.into()), checked: Arc::default(), ..self }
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

    /// Runs the job once. A job that aborts or hangs gives a report too.
    ///
    /// # Errors
    ///
    /// When a change made the scenario invalid, or the run passed the default limits on events or memory.
    pub fn run(&self, seed: u64) -> Result<Report, Error> {
        let checked = self.checked()?;
        self.attempt(&checked.model, checked.inputs(seed), Budget::default(), None).map_err(over_budget)
    }

    /// [Runs](Self::run) the job with the scenario's own `seed`, which repeats a saved failure.
    pub fn replay(&self) -> Result<Report, Error> {
        self.run(self.checked()?.seed)
    }

    /// `name` stands for it in messages and in commands to paste.
    pub(crate) fn unchecked(name: &str, text: impl Into<Cow<'static, str>>) -> Self {
        let source = Arc::new(Source { name: name.into(), text: text.into() });
        Self {
            source,
            variant: None,
            overrides: Vec::new(),
            code: UserCode::default(),
            checked: Arc::default(),
        }
    }

    pub(crate) fn unchecked_file(path: &Path) -> Result<Self, Error> {
        Ok(Self::unchecked(&path.display().to_string(), files::read_text(path)?))
    }

    /// It is worked out once, and shared by clones.
    pub(crate) fn checked(&self) -> Result<&Checked, Error> {
        self.checked
            .get_or_init(|| self.code.vet().and_then(|()| Checked::new(self)))
            .as_ref()
            .map_err(Error::clone)
    }

    /// Its path, or its name as a built-in.
    pub(crate) fn name(&self) -> &str {
        &self.source.name
    }

    /// As it was read, without its changes.
    pub(crate) fn text(&self) -> &str {
        &self.source.text
    }

    pub(crate) fn chosen_variant(&self) -> Option<&str> {
        self.variant.as_deref()
    }

    /// Whether `set`, `unset` or `env` has changed it.
    pub(crate) fn is_overridden(&self) -> bool {
        !self.overrides.is_empty()
    }

    /// What follows `rankfall run` to name this scenario with its changes, quoted for a shell.
    pub(crate) fn arguments(&self) -> String {
        [vec![shell_word(self.name())], self.flags()].concat().join(" ")
    }

    /// The variant and the overrides as flags, each with its argument.
    pub(crate) fn flags(&self) -> Vec<String> {
        let flags = self.overrides.iter().filter_map(|change| match &change.origin {
            Origin::Flag(flag) => Some(flag.clone()),
            Origin::Variant(_) => None,
        });
        self.variant.as_deref().map(draft::variant_flag).into_iter().chain(flags).collect()
    }

    fn vetted(self) -> Result<Self, Error> {
        self.checked()?;
        Ok(self)
    }

    fn changed(mut self, change: Override) -> Self {
        self.overrides.push(change);
        Self { checked: Arc::default(), ..self }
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
