//! Starting a job's fork servers, and lending them to one run after another.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use rankfall_libmpi::host::{Host, Libraries, Pinned, Refusal};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::source::Sources;
use super::{Launch, Part, Place, Runner, Unrunnable, locked, variables};

const MPI4PY_ABI: &str = "MPI4PY_MPIABI";

/// The fields are dropped in this order: the processes go before their folder does.
pub(super) struct Ready {
    pub host: Host,
    pub sources: Sources,
    launch: Arc<Launch>,
    scratch: Option<TempDir>,
    _libraries: Vec<Libraries>,
}

/// For one run. Whatever is left of the run is killed when it is dropped.
pub(super) struct Lease {
    runner: Arc<Runner>,
    ready: Option<Ready>,
    _pinned: Pinned,
}

impl Runner {
    pub(super) fn lease(self: &Arc<Self>, launch: &Arc<Launch>) -> Result<Lease, String> {
        let idle = {
            let mut idle = locked(&self.idle);
            let place = idle.iter().position(|ready| ready.launch == *launch).or(idle.len().checked_sub(1));
            place.map(|place| idle.swap_remove(place))
        };
        // One for another launch makes way, so that there are never more than runs at once.
        let ready = idle.filter(|ready| ready.launch == *launch).map_or_else(|| self.start(launch), Ok)?;
        if let Some(scratch) = &ready.scratch {
            refill(scratch.path(), &launch.copies)?;
        }
        Ok(Lease { runner: self.clone(), _pinned: ready.host.core.pin(), ready: Some(ready) })
    }

    fn start(&self, launch: &Arc<Launch>) -> Result<Ready, String> {
        let failed = |cause: io::Error| format!("cannot prepare to run a program: {cause}");
        let scratch = (self.place == Place::Scratch || !launch.copies.is_empty())
            .then(|| TempDir::with_prefix("rankfall-"))
            .transpose()
            .map_err(failed)?;
        let has_terminal = self.place != Place::Scratch && io::stdin().is_terminal();
        let (mut host, mut kept) = (Host::new(self.patience, has_terminal).map_err(failed)?, Vec::new());
        for part in &launch.parts {
            let binary = self.binary(part).map_err(|unrunnable| unrunnable.why)?;
            let libraries = Libraries::standing_in_for(binary.replaced()).map_err(failed)?;
            let mut command =
                self.command(&binary.path, part, &libraries, scratch.as_ref().map(TempDir::path));
            // mpi4py chooses its build by the symbols that it finds, and ours has every ABI's.
            if binary.has_mpich_beside()
                && !part.env.contains_key(MPI4PY_ABI)
                && env::var_os(MPI4PY_ABI).is_none()
            {
                command.env(MPI4PY_ABI, "mpich");
            }
            host.serve(command, scratch.as_ref().map(TempDir::path))
                .map_err(|refusal| self.refused(part, refusal))?;
            kept.push(libraries);
        }
        Ok(Ready { host, sources: Sources::default(), launch: launch.clone(), scratch, _libraries: kept })
    }

    fn command(&self, program: &Path, part: &Part, libraries: &Libraries, scratch: Option<&Path>) -> Command {
        let mut command = Command::new(program);
        // Python looks for itself by this name, which has to lead there from any folder.
        let has_moved = scratch.is_some() || part.folder.is_some();
        command
            .arg0(if has_moved { program.as_os_str() } else { &part.words[0] })
            .args(&part.words[1..])
            .envs(&part.env);
        let others = part.env.get("LD_PRELOAD").cloned().or_else(|| env::var("LD_PRELOAD").ok());
        // The user's own come first, so that a profiling library still sees the calls.
        command
            .env("LD_PRELOAD", others.into_iter().chain([libraries.preload()]).collect::<Vec<_>>().join(":"));
        command.envs(variables::NAMES.map(|name| (name, "")));
        if let Some(folder) = scratch.or(part.folder.as_deref()) {
            command.current_dir(folder).env("PWD", std::path::absolute(folder).unwrap_or(folder.into()));
        }
        match self.place {
            Place::Here => {}
            Place::HereAside => _ = command.stdout(io::stderr()),
            Place::Scratch => _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()),
        }
        command
    }

    fn refused(&self, part: &Part, refusal: Refusal) -> String {
        let (status, why) = match refusal {
            Refusal::Io(cause) => (Unrunnable::CANNOT_RUN, cause.to_string()),
            Refusal::Silent => {
                (Unrunnable::CANNOT_RUN, "it has not loaded rankfall's library in time".into())
            }
            Refusal::Exited(status) if status.code() == Some(Unrunnable::NOT_FOUND.into()) => {
                (Unrunnable::NOT_FOUND, "the loader lacks a library or a symbol that it needs".into())
            }
            Refusal::Exited(status) => {
                (Unrunnable::CANNOT_RUN, format!("it ended without loading rankfall's library ({status})"))
            }
        };
        *locked(&self.refusal) = Some(status);
        format!("cannot run {}: {why}", part.words[0].display())
    }
}

impl Lease {
    pub fn ready(&mut self) -> &mut Ready {
        self.ready.as_mut().expect("it is kept until the lease is dropped")
    }

    pub fn parts(&self) -> &[Part] {
        self.ready.as_ref().map_or(&[], |ready| &ready.launch.parts)
    }

    pub fn patience(&self) -> Duration {
        self.runner.patience
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.ready().host.end_run().is_ok() && self.runner.place == Place::Scratch {
            locked(&self.runner.idle).extend(self.ready.take());
        }
    }
}

/// A path below the current folder keeps its place. Any other comes by its last name.
fn refill(scratch: &Path, copies: &[PathBuf]) -> Result<(), String> {
    let clear = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())
        } else {
            fs::remove_file(entry.path())
        }
    };
    let cleared = fs::read_dir(scratch).and_then(|mut entries| entries.try_for_each(clear));
    cleared.map_err(|cause| format!("cannot clear {}: {cause}", scratch.display()))?;
    for source in copies {
        let relative =
            env::current_dir().ok().and_then(|here| source.strip_prefix(here).ok()).unwrap_or(source);
        let is_below =
            relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let place = if is_below { relative } else { source.file_name().unwrap_or_default().as_ref() };
        copy(source, &scratch.join(place), scratch)
            .map_err(|cause| format!("cannot copy {}: {cause}", source.display()))?;
    }
    Ok(())
}

/// Links are followed, so that no run can write through one.
fn copy(source: &Path, target: &Path, scratch: &Path) -> io::Result<()> {
    let is_scratch = |entry: &walkdir::DirEntry| entry.file_name() == scratch.file_name().unwrap_or_default();
    for entry in WalkDir::new(source).follow_links(true).into_iter().filter_entry(|entry| !is_scratch(entry))
    {
        let entry = entry?;
        let copy: PathBuf =
            target.iter().chain(entry.path().strip_prefix(source).unwrap_or("".as_ref())).collect();
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if entry.file_type().is_file() {
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
