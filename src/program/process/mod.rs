//! A user's own MPI binary. Its ranks are real processes, which load `libmpi` and run one at a time.

mod audit;
mod binary;
mod collectives;
mod debugger;
mod driver;
mod hosts;
mod listener;
mod orders;
mod rank;
mod registry;
mod relay;
mod room;
mod scratch;
mod source;
mod store;
mod trace;
mod trial;
mod variables;
mod verdicts;
mod wishes;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rankfall_models::Rank;
use rankfall_models::spec::{Environment, Job};
use rankfall_stacks::Processes;

pub use self::binary::{Binary, Unrunnable};
use self::hosts::Ready;
pub use self::scratch::fill;
use self::trial::Trials;
use super::{Permit, Place, Rules};

/// One program of a job, which may have several.
#[derive(Clone, Default, PartialEq)]
pub struct Part {
    pub words: Vec<OsString>,
    /// `None` is all that are left.
    pub ranks: Option<u32>,
    pub env: Environment,
    pub folder: Option<PathBuf>,
}

/// Runs the programs of one command, and keeps their fork servers from run to run.
pub struct Runner {
    place: Place,
    /// The real time that a rank may take between two calls.
    patience: Duration,
    /// In place of the scenario's command, which can name only one program.
    parts: Vec<Part>,
    /// The rank that is put under gdb.
    debugged: Option<Rank>,
    idle: Mutex<Vec<Ready>>,
    binaries: Mutex<BTreeMap<(OsString, Environment), Arc<Binary>>>,
    /// The status that a shell would have given for a program that could not be run.
    refusal: Mutex<Option<u8>>,
}

/// All that a job's fork servers depend on.
#[derive(PartialEq)]
pub struct Launch {
    parts: Vec<Part>,
    copies: Vec<PathBuf>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runner {
    pub fn new(place: Place, patience: Duration, parts: Vec<Part>) -> Self {
        let (idle, binaries, refusal) = Default::default();
        Self { place, patience, parts, debugged: None, idle, binaries, refusal }
    }

    /// A person at a debugger may take any time.
    pub fn debugging(self, rank: Option<Rank>) -> Self {
        Self { debugged: rank, patience: rank.map_or(self.patience, |_| Duration::MAX), ..self }
    }

    pub fn binary(&self, part: &Part) -> Result<Arc<Binary>, Unrunnable> {
        let searches = |(name, _): &(&String, &String)| ["PATH", "LD_LIBRARY_PATH"].contains(&name.as_str());
        let env: Environment =
            part.env.iter().filter(searches).map(|(name, value)| (name.clone(), value.clone())).collect();
        let has_path = part.words[0].as_encoded_bytes().contains(&b'/');
        let elsewhere = part
            .folder
            .as_ref()
            .map(|folder| folder.join(&part.words[0]))
            .filter(|path| has_path && path.exists());
        let program = &elsewhere.map_or(part.words[0].clone(), OsString::from);
        let (key, mut binaries) = ((program.clone(), env), locked(&self.binaries));
        if !binaries.contains_key(&key) {
            let binary = Binary::inspect(program, &key.1)
                .inspect_err(|it| *locked(&self.refusal) = Some(it.status))?;
            binaries.insert(key.clone(), Arc::new(binary));
        }
        Ok(binaries[&key].clone())
    }

    pub fn refusal(&self) -> Option<u8> {
        *locked(&self.refusal)
    }

    /// Why runs may differ on this machine.
    pub fn warning() -> Option<&'static str> {
        let text = "this system does not let addresses be fixed, so a program that prints or sorts them will not repeat";
        (!rankfall_libmpi::host::Host::can_fix_addresses()).then_some(text)
    }
}

impl Permit for Runner {
    fn processes(
        self: Arc<Self>,
        job: &Job,
        copies: Vec<PathBuf>,
        rules: Rules,
    ) -> Result<Arc<dyn Processes>, String> {
        room::admit(job.ranks)?;
        if let Some(rank) = self.debugged.filter(|rank| rank.0 >= job.ranks) {
            return Err(format!("--gdb: the job has no rank {rank}"));
        }
        let mut parts = self.parts.clone();
        if parts.is_empty() {
            parts.push(Part { words: job.command.iter().map(OsString::from).collect(), ..Part::default() });
        }
        for part in &mut parts {
            part.env = job.env.clone().into_iter().chain(part.env.clone()).collect();
        }
        Ok(Arc::new(Trials::new(self, Launch { parts, copies }, rules)))
    }
}
