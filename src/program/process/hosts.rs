//! Starting a job's fork servers, and lending them to one run after another.

use std::env;
use std::fs::File;
use std::io::{self, IsTerminal, Seek};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rankfall_libmpi::host::{Host, Libraries, Pinned, Refusal};
use tempfile::TempDir;

use super::relay::Relays;
use super::scratch::{PREFIX, fill};
use super::source::Sources;
use super::{Launch, Part, Place, Runner, Unrunnable, locked, variables};

const STANDARD_INPUT: &str = "/proc/self/fd/0";
const MPI4PY_ABI: &str = "MPI4PY_MPIABI";

/// The fields are dropped in this order: the processes go before their folder does.
pub struct Ready {
    pub host: Host,
    pub sources: Sources,
    launch: Arc<Launch>,
    /// The file that rank 0 of every run reads.
    input: Option<File>,
    scratch: Option<TempDir>,
    _libraries: Vec<Libraries>,
    _relays: Relays,
}

/// For one run. Whatever is left of the run is killed when it is dropped.
pub struct Lease {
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
        let mut ready =
            idle.filter(|ready| ready.launch == *launch).map_or_else(|| self.start(launch), Ok)?;
        ready.rewind_input();
        if let Some(scratch) = &ready.scratch {
            fill(scratch.path(), &launch.copies)?;
        }
        Ok(Lease { runner: self.clone(), _pinned: ready.host.core.pin(), ready: Some(ready) })
    }

    fn start(&self, launch: &Arc<Launch>) -> Result<Ready, String> {
        let failed = |cause: io::Error| format!("cannot prepare to run a program: {cause}");
        let scratch = (self.place == Place::Scratch || !launch.copies.is_empty())
            .then(|| TempDir::with_prefix(PREFIX))
            .transpose()
            .map_err(failed)?;
        let has_terminal = self.place != Place::Scratch && io::stdin().is_terminal();
        let is_file = Path::new(STANDARD_INPUT).is_file() && self.place == Place::Scratch;
        let (mut relays, input) =
            (Relays::default(), is_file.then(|| File::open(STANDARD_INPUT).ok()).flatten());
        let (mut host, mut kept) = (Host::new(self.patience, has_terminal).map_err(failed)?, Vec::new());
        for part in &launch.parts {
            let binary = self.binary(part).map_err(|unrunnable| unrunnable.why)?;
            let libraries = Libraries::standing_in_for(binary.replaced()).map_err(failed)?;
            let mut command =
                self.command(&binary.path, part, &libraries, scratch.as_ref().map(TempDir::path));
            self.connect(&mut command, input.as_ref(), &mut relays).map_err(failed)?;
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
        Ok(Ready {
            host,
            sources: Sources::new(scratch.as_ref().map(TempDir::path)),
            launch: launch.clone(),
            input,
            scratch,
            _libraries: kept,
            _relays: relays,
        })
    }

    fn command(&self, program: &Path, part: &Part, libraries: &Libraries, scratch: Option<&Path>) -> Command {
        let mut command = Command::new(program);
        // Python looks for itself by this name, which has to lead there from any folder.
        let has_moved = scratch.is_some() || part.folder.is_some();
        command
            .arg0(if has_moved { program.as_os_str() } else { &part.words[0] })
            .args(&part.words[1..])
            .envs(&part.env);
        // The user's own come first, so that a profiling library still sees the calls. AddressSanitizer would insist
        // on being loaded before ours.
        for (name, ours) in
            [("LD_PRELOAD", libraries.preload()), ("ASAN_OPTIONS", "verify_asan_link_order=0".into())]
        {
            let theirs = part.env.get(name).cloned().or_else(|| env::var(name).ok());
            command.env(name, theirs.into_iter().chain([ours]).collect::<Vec<_>>().join(":"));
        }
        command.envs(variables::NAMES.map(|name| (name, "")));
        if let Some(folder) = scratch.or(part.folder.as_deref()) {
            command.current_dir(folder).env("PWD", std::path::absolute(folder).unwrap_or(folder.into()));
        }
        command
    }

    fn connect(&self, command: &mut Command, input: Option<&File>, relays: &mut Relays) -> io::Result<()> {
        let output = match self.place {
            Place::Here => relays.leading_to(io::stdout().as_fd())?,
            Place::HereAside => relays.leading_to(io::stderr().as_fd())?,
            Place::Scratch => {
                // Fortran refuses to open /dev/null while a standard stream has it, and programs silence ranks that way.
                let nowhere = || File::options().write(true).open("/dev/zero");
                command
                    .stdin(input.map(File::try_clone).transpose()?.map_or(Stdio::null(), Stdio::from))
                    .stdout(nowhere()?)
                    .stderr(nowhere()?);
                return Ok(());
            }
        };
        command.stdout(output).stderr(relays.leading_to(io::stderr().as_fd())?);
        Ok(())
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

impl Ready {
    fn rewind_input(&mut self) {
        self.input.iter_mut().for_each(|input| _ = input.rewind());
    }
}

impl Lease {
    pub fn ready(&mut self) -> &mut Ready {
        self.ready.as_mut().expect("it is kept until the lease is dropped")
    }

    /// With no process left, and its folder as they left it.
    pub fn emptied(mut self) -> Option<Self> {
        let ready = self.ready();
        ready.rewind_input();
        ready.host.end_run().ok().map(|()| self)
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
