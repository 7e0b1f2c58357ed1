//! Reading profiles, and laying each over the one that it inherits from.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::Deserialize;
use toml::{Table, Value};

use super::POLICIES;
use crate::SpecError;
use crate::wording::Words;
use rankfall_models::profile::{Profile, Provider, Selection};
use rankfall_models::spec::{Job, LauncherChoice, UcxRelease};
use rankfall_models::{Vocabulary, vocabulary};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("releases/", $name, ".toml")))),*] };
}

const STACKS: &[(&str, &str)] = files![
    "intel-2019.0",
    "intel-2019.4",
    "intel-2019.12",
    "intel-2021.1",
    "intel-2021.4",
    "intel-2021.5",
    "intel-2021.10",
    "intel-2021.11",
    "intel-2021.19",
    "mpich-4.0",
    "mpich-5.0",
    "mvapich-4.1",
    "cray-mpich-8.1",
    "openmpi-4.1",
    "openmpi-5.0",
    "reference",
];
const PARTS: &[(&str, &str)] = files!["common", "ucx-1.8", "ucx-1.13", "ucx-1.22", "srun"];

vocabulary! {
    pub enum Source {
        /// Seen on the real release
        Observed = "observed",
        /// Read in its source, its binary or its manual
        Upstream = "upstream",
        /// Neither
        Assumed = "assumed",
    }
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub key: String,
    pub value: String,
    pub source: Source,
    /// The profile that set it.
    pub from: &'static str,
}

#[derive(Clone, Debug)]
pub struct Description {
    pub summary: String,
    pub inherits: Option<String>,
    pub settings: Vec<Setting>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    summary: String,
    inherits: Option<String>,
    /// The release of UCX that it has, unless a scenario says otherwise.
    ucx: Option<UcxRelease>,
    /// Given for a stack that has no launcher of its own.
    launcher: Option<LauncherChoice>,
    /// Whether srun only starts the stack's own proxies, which then watch the ranks as they always do.
    #[serde(default)]
    keeps_launcher: bool,
    #[serde(default)]
    observed: Table,
    #[serde(default)]
    upstream: Table,
    #[serde(default)]
    assumed: Table,
}

/// How a release behaves, and how it speaks.
#[derive(Clone)]
pub struct Release {
    pub profile: Profile,
    pub words: Words,
}

/// Values by dotted key.
#[derive(Default)]
struct Layers(BTreeMap<String, (Value, Source, &'static str)>);

pub fn names() -> Vec<&'static str> {
    STACKS.iter().map(|&(name, _)| name).collect()
}

/// Whether the stack's own launcher watches the ranks.
pub fn has_own_launcher(stack: &str, launcher: LauncherChoice) -> bool {
    launcher == LauncherChoice::Mpirun || file_of(stack).is_some_and(|file| file.keeps_launcher)
}

/// The release of UCX that a stack has, unless a scenario says otherwise.
pub fn usual_ucx(stack: &str) -> UcxRelease {
    file_of(stack).and_then(|file| file.ucx).unwrap_or(UcxRelease::V1_13)
}

pub fn usual_launcher(stack: &str) -> LauncherChoice {
    file_of(stack).and_then(|file| file.launcher).unwrap_or(LauncherChoice::Mpirun)
}

fn file_of(stack: &str) -> Option<&'static File> {
    static READ: [OnceLock<Option<File>>; STACKS.len()] = [const { OnceLock::new() }; STACKS.len()];
    let place = STACKS.iter().position(|&(name, _)| name == stack)?;
    READ[place].get_or_init(|| Some(read(STACKS, stack)?.1)).as_ref()
}

/// The stacks on which a call can return an error.
pub fn returning_errors() -> Vec<&'static str> {
    let returns = |name: &&str| {
        let layers = Layers::of(name, UcxRelease::V1_13, LauncherChoice::Mpirun);
        layers.release().is_ok_and(|release| release.profile.library.returns_errors)
    };
    names().into_iter().filter(returns).collect()
}

/// The values of the components that a stack can use.
pub fn describe(name: &str) -> Option<Description> {
    let file = file_of(name)?;
    let layers = Layers::of(name, usual_ucx(name), LauncherChoice::Mpirun);
    let profile = layers.release().ok()?.profile;
    let settings =
        layers.0.into_iter().filter(|(key, _)| can_use(&profile, key)).map(|(key, (value, source, from))| {
            Setting {
                key,
                value: value.as_str().map_or_else(|| value.to_string(), str::to_owned),
                source,
                from,
            }
        });
    Some(Description {
        summary: file.summary.clone(),
        inherits: file.inherits.clone(),
        settings: settings.collect(),
    })
}

/// The job's profile with its policies, and a warning for each policy that the stack cannot use.
pub fn resolve(job: &Job) -> Result<(Release, Vec<String>), SpecError> {
    // Reading a profile costs more than running a small job.
    const UCXS: usize = UcxRelease::ALL.len();
    static READ: [[[OnceLock<Release>; 2]; UCXS]; STACKS.len()] =
        [const { [const { [const { OnceLock::new() }; 2] }; UCXS] }; STACKS.len()];
    let place = STACKS.iter().position(|&(name, _)| name == job.stack);
    let place = place.ok_or_else(|| SpecError::new("job.stack", "there is no such stack"))?;
    let layers = || Layers::of(&job.stack, job.ucx, job.launcher);
    let mut release = READ[place][job.ucx as usize][job.launcher as usize]
        .get_or_init(|| layers().release().expect("the built-in profiles are whole"))
        .clone();
    if job.policy.is_empty() {
        return Ok((release, Vec::new()));
    }
    let mut layers = layers();
    let mut warnings = Vec::new();
    for (key, text) in &job.policy {
        let wrong = |message: &str| SpecError::new(format!("job.policy.{key}"), message);
        if POLICIES.iter().all(|(known, _)| known != key) {
            return Err(wrong("there is no such policy"));
        }
        let value = match layers.0.get(key) {
            Some((Value::Boolean(_), ..)) => text
                .trim()
                .to_lowercase()
                .parse()
                .map(Value::Boolean)
                .map_err(|_| wrong("it is true or false"))?,
            Some((Value::Integer(_), ..)) => {
                text.trim().parse().map(Value::Integer).map_err(|_| wrong("it is a whole number"))?
            }
            _ => Value::String(text.clone()),
        };
        layers.0.insert(key.clone(), (value, Source::Assumed, "job.policy"));
        release = layers.release().map_err(|error| wrong(error.message()))?;
        if !can_use(&release.profile, key) {
            warnings
                .push(format!("the policy {key} has no effect: {} does not use that component", job.stack));
        }
    }
    Ok((release, warnings))
}

fn can_use(profile: &Profile, key: &str) -> bool {
    let (selection, ships) =
        (profile.library.selection, |provider| profile.library.providers.contains(&provider));
    match key.split('.').next() {
        Some("shm") => selection != Selection::Ucx || profile.library.shm_beside_ucx,
        Some("ucx") => matches!(selection, Selection::Ucx | Selection::Pml) || ships(Provider::Mlx),
        Some("btl") => selection == Selection::Pml,
        Some("session") => selection == Selection::Session,
        head => Provider::ALL.iter().all(|&provider| head != Some(provider.key()) || ships(provider)),
    }
}

fn read(among: &[(&'static str, &str)], name: &str) -> Option<(&'static str, File)> {
    let &(name, text) = among.iter().find(|&&(known, _)| known == name)?;
    Some((
        name,
        toml::from_str(text)
            .unwrap_or_else(|error| panic!("the built-in profile {name} is not valid: {error}")),
    ))
}

impl Layers {
    fn of(stack: &str, ucx: UcxRelease, launcher: LauncherChoice) -> Self {
        let mut layers = Self::default();
        layers.lay("common");
        layers.lay(&format!("ucx-{ucx}"));
        layers.lay(stack);
        if !has_own_launcher(stack, launcher) && usual_launcher(stack) != LauncherChoice::Srun {
            layers.lay("srun");
        }
        layers
    }

    fn lay(&mut self, name: &str) {
        let (name, file) = read(STACKS, name)
            .or_else(|| read(PARTS, name))
            .expect("a profile inherits from one that exists");
        if let Some(parent) = &file.inherits {
            self.lay(parent);
        }
        for (table, source) in [
            (file.assumed, Source::Assumed),
            (file.upstream, Source::Upstream),
            (file.observed, Source::Observed),
        ] {
            self.flatten("", table, source, name);
        }
    }

    fn flatten(&mut self, prefix: &str, table: Table, source: Source, from: &'static str) {
        for (key, value) in table {
            match value {
                Value::Table(inner) => self.flatten(&format!("{prefix}{key}."), inner, source, from),
                value => _ = self.0.insert(format!("{prefix}{key}"), (value, source, from)),
            }
        }
    }

    fn release(&self) -> Result<Release, toml::de::Error> {
        let mut root = Table::new();
        self.0.iter().for_each(|(key, (value, ..))| nest(&mut root, key, value));
        let words = root.remove("words").unwrap_or_else(|| Table::new().into());
        Ok(Release { profile: root.try_into()?, words: words.try_into()? })
    }
}

fn nest(table: &mut Table, key: &str, value: &Value) {
    let Some((head, rest)) = key.split_once('.') else {
        table.insert(key.into(), value.clone());
        return;
    };
    if let Value::Table(inner) = table.entry(head).or_insert_with(|| Table::new().into()) {
        nest(inner, rest, value);
    }
}
